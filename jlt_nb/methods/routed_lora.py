"""Routed LoRA, after EPI (Wang et al. 2023)."""

import torch
from pydantic import Field

from jlt_nb.config.declarations import Traits
from jlt_nb.data.stream import Task
from jlt_nb.measures.jlt.statistics import Statistics, statistics_of
from jlt_nb.methods.task_adapters import TaskAdapters
from jlt_nb.models.forms import PooledForm
from jlt_nb.models.model import Model
from jlt_nb.models.routed import RoutedModel
from jlt_nb.models.rows import Row
from jlt_nb.models.task_adapters import activate


class RoutedLora(TaskAdapters):
    """A LoRA and a head for each task. A text goes to the task of its nearest class.

    The distance is Mahalanobis's, on the frozen backbone's mean-pooled features. Keeps the
    adapters, the class means and one covariance.

    Departures from EPI: LoRA in place of prefixes, no start from earlier tasks' weights, no dropout
    before the head, and a shrunk covariance in place of a pseudo-inverse.
    """

    class Options(TaskAdapters.Options):
        shrinkage: float = Field(0.01, gt=0, le=1)
        """The share of the router's covariance that is replaced by a multiple of the identity."""

    traits = Traits(
        has_head=False,  # a router picks among several heads, so the built-in JLT heads do not fit
        own_form=True,
        adapts=True,
        shares_labels=False,
        settings={"batch_size": 8, "lr": 1e-3},
    )
    model_class = RoutedModel
    statistics: Statistics | None = None

    def build_model(self) -> Model:
        return self.pretrained.model(self.pretrained.form(PooledForm))

    def end_task(self, task: Task, rows: list[Row]) -> None:
        model = self.model
        activate(model.backbone, ())
        encoded = self.pretrained.as_class(model, Model).encode(rows)
        statistics = statistics_of(encoded.features, encoded.labels)
        if self.statistics is not None:
            statistics = self.statistics.plus(statistics)
        self.statistics = statistics
        router = statistics.head(statistics.cholesky_factor(self.options.shrinkage))
        router.outputs = torch.tensor(model.form.class_tasks)[router.outputs]
        model.add_module("routes", router.to(model.device))
