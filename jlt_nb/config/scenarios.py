"""What each scenario tells a model, and what its tasks share."""

from typing import NamedTuple


class Scenario(NamedTuple):
    title: str
    tells_task: bool = False  # the model is told which task a text is from
    shares_labels: bool = False  # a label is one class in every task, and so they share a head

    @property
    def stored_for(self) -> str:
        """What a buffer keeps its rows for, in words."""
        if self.shares_labels:
            return "a class and task"
        return "a class"


SCENARIOS = {
    "cil": Scenario("class-incremental"),
    "til": Scenario("task-incremental", tells_task=True),
    "dil": Scenario("domain-incremental", shares_labels=True),
}
