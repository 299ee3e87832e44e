"""A user's methods, written against the docs of commit ac21e8a."""

import torch
from torch import nn

from jlt_nb import Method
from jlt_nb.methods.derpp import Derpp
from jlt_nb.models.model import Model


class Shifted(Model):
    def states(self, rows, shift=None):
        return super().states(rows, shift) + self.offset


class Rehearsal(Method):
    model_class = Shifted

    def setup(self):
        self.memory = []
        self.model.offset = nn.Parameter(torch.zeros(self.model.width))

    def loss(self, batch):
        loss = self.model(batch).cross_entropy()
        if self.memory:
            old = self.rng.choices(self.memory, k=len(batch))
            loss = loss + self.options.get("weight", 0.5) * self.model(old).cross_entropy()
        return loss

    def end_task(self, task, rows):
        self.memory += [next(row for row in rows if row.label == label) for label in task.classes]


class Doubled(Derpp):
    def loss(self, batch):
        return self.options.get("factor", 2) * super().loss(batch)
