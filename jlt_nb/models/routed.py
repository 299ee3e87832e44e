"""A model that reads each text with the adapter and the head of the task that it is routed to."""

from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor, nn

from jlt_nb.models.heads import LinearHead
from jlt_nb.models.model import Model
from jlt_nb.models.rows import Row
from jlt_nb.models.task_adapters import TaskLora, activate, adapters_of, add_adapters


class RoutedModel(Model):
    """A state is a feature, followed by one number: the task that the row was routed to.

    Training and TIL give a row's task. Otherwise the module `routes` picks it, from the feature
    that the row has with no adapter.
    """

    def __init__(self, *parts: Any, **options: Any) -> None:
        super().__init__(*parts, **options)
        self.feature_width = self.width
        self.width += 1

    def frozen_features(self, rows: Sequence[Row]) -> Tensor:
        """The features with no adapter."""
        activate(self.backbone, ())
        return super().states(rows)

    def tasks_for(self, rows: Sequence[Row]) -> list[int]:
        if self.training or self.til:
            return [row.task for row in rows]
        if "routes" not in self._modules:  # no task has been learnt
            return [0] * len(rows)
        router = cast(LinearHead, self.get_submodule("routes"))
        return router.outputs_at(router(self.frozen_features(rows)).argmax(dim=1)).tolist()

    def states(self, rows: Sequence[Row], shift: Tensor | None = None) -> Tensor:
        if not rows:
            return super().states(rows)
        tasks = self.tasks_for(rows)
        states: dict[int, Tensor] = {}
        for task in sorted(set(tasks)):
            indices = [index for index in range(len(rows)) if tasks[index] == task]
            activate(self.backbone, [task])
            features = super().states([rows[index] for index in indices])
            with_task = nn.functional.pad(features, (0, 1), value=task)
            states |= dict(zip(indices, with_task, strict=True))
        if not self.training:
            activate(self.backbone, ())
        return torch.stack([states[index] for index in range(len(rows))])

    def logits(
        self, states: Tensor, tasks: Tensor, head: nn.Module | None = None, seen: int | None = None
    ) -> Tensor:
        logits = super().logits(states[:, :-1], tasks, head, seen)
        if head is not None:  # a JLT head chooses among all of its classes
            return logits
        allowed = self.class_mask[states[:, -1].long(), : logits.shape[1]]
        return logits.masked_fill(~allowed, -torch.inf)

    def adapted_layers(self) -> list[str]:
        modules = self.backbone.named_modules()
        return [name for name, module in modules if isinstance(module, TaskLora)]

    def routing_tensors(self) -> dict[str, Tensor]:
        """The router and the adapters, for a saved predictor."""
        layers = adapters_of(self.backbone)
        named = nn.ModuleList(layers).state_dict().items()
        tensors = {name: tensor for name, tensor in named if ".base." not in name}
        tasks = len(layers[0].down)
        rank = len(layers[0].down[0])
        tensors["sizes"] = torch.tensor([tasks, rank, layers[0].scale])
        return tensors | self.get_submodule("routes").state_dict(prefix="routes.")

    def load_routing(self, layers: Sequence[str], tensors: dict[str, Tensor]) -> None:
        """Add the adapters and the router that `routing_tensors` gave."""
        tasks, rank, scale = tensors["sizes"].tolist()
        add_adapters(self.backbone, layers, int(tasks), int(rank), scale * rank, dropout=0.0)
        nn.ModuleList(adapters_of(self.backbone)).load_state_dict(tensors, strict=False)
        names = [name for name in tensors if name.startswith("routes.")]
        buffers = {name.removeprefix("routes."): tensors[name] for name in names}
        self.add_module("routes", LinearHead(**buffers))
