"""A user's method, written against the docs of commit 1153307."""

from jlt_nb import Method


class Rehearsal(Method):
    def setup(self):
        self.memory = []

    def loss(self, batch):
        loss = self.model(batch).cross_entropy()
        if self.memory:
            old = self.rng.choices(self.memory, k=len(batch))
            loss = loss + self.options.get("weight", 0.5) * self.model(old).cross_entropy()
        return loss

    def end_task(self, task, rows):
        self.memory += [next(row for row in rows if row.label == label) for label in task.classes]
