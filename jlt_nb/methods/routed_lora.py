"""Routed LoRA, after EPI (Wang et al. 2023)."""

import torch

from jlt_nb.data.stream import Task
from jlt_nb.measures.jlt.statistics import Statistics, statistics_of
from jlt_nb.methods.olora import TaskAdapters
from jlt_nb.models.forms import PooledForm, Row
from jlt_nb.models.model import Model
from jlt_nb.models.routed import RoutedModel
from jlt_nb.models.task_adapters import activate


class RoutedLora(TaskAdapters):
    """A LoRA and a head for each task. A text goes to the task of its nearest class, by Mahalanobis
    distance on the frozen backbone's mean-pooled features.

    Stores the adapters, the class means and one covariance. Departures from EPI: LoRA in place of
    prefixes, no start from earlier tasks' weights, and a shrunk covariance for a pseudo-inverse.
    """

    model_class = RoutedModel
    statistics: Statistics | None = None

    def build_model(self) -> Model:
        return self.pretrained.model(self.pretrained.form(PooledForm))

    def begin_task(self, task: Task, rows: list[Row]) -> list[Row]:
        self.model.head.get_submodule("heads")[: task.index].requires_grad_(False)  # type: ignore[index]
        return super().begin_task(task, rows)

    def end_task(self, task: Task, rows: list[Row]) -> None:
        model = self.model
        activate(model.backbone, ())
        frozen = model.rebuilt_as(Model)
        frozen.width -= 1
        encoded = frozen.encode(rows)
        new = statistics_of(encoded.features, encoded.labels)
        self.statistics = new if self.statistics is None else self.statistics.plus(new)
        routes = self.statistics.head(self.statistics.factor(self.options["shrinkage"]))
        routes.outputs = torch.tensor(model.form.class_tasks)[routes.outputs]
        model.add_module("routes", routes.to(model.device))
