"""A stream of tasks with disjoint classes."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Example(NamedTuple):
    text: str
    label: int  # index into Stream.classes


@dataclass(frozen=True)
class Task:
    index: int  # from 0
    classes: range  # indices into Stream.classes; each task takes the next block
    names: tuple[str, ...]
    train: tuple[Example, ...] = field(repr=False)
    test: tuple[Example, ...] = field(repr=False)


@dataclass(frozen=True)
class Stream:
    name: str
    classes: tuple[str, ...]  # names, as the data spells them
    label_texts: tuple[str, ...]  # what a decoder must write for each class
    tasks: tuple[Task, ...]
    relations: bool = False  # texts hold entity markers, and decoders get the relation prompt
    source: str = ""  # what was read, in words and without paths
    departures: tuple[str, ...] = ()  # each way in which this is not the paper's stream

    def digest(self) -> str:
        """A hash of everything that a run reads."""
        rows = [(task.train, task.test) for task in self.tasks]
        text = json.dumps([self.classes, self.label_texts, self.relations, rows])
        return hashlib.sha256(text.encode()).hexdigest()

    def summary(self) -> dict[str, Any]:
        """What run.json keeps under `data`."""
        return {
            "hash": self.digest(),
            "source": self.source,
            "departures": list(self.departures),
            "train": sum(len(task.train) for task in self.tasks),
            "test": sum(len(task.test) for task in self.tasks),
            "classes": list(self.classes),
            "tasks": [list(task.names) for task in self.tasks],
        }
