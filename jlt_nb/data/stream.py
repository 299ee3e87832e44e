"""A stream of tasks.

In CIL and TIL each task takes the next block of `Stream.classes`. TIL's tasks may share a label.
It is then a separate class in each task, so a name may occur twice. In DIL a label is one class,
and every task has all of the stream's classes.
"""

import hashlib
import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any, NamedTuple

from jlt_nb.data import pairs

if TYPE_CHECKING:
    import pandas as pd

EXAMPLES_SHOWN = 3  # of each finding of the audit
CHARACTERS_SHOWN = 100  # of each example


class Example(NamedTuple):
    text: str  # for a pair of texts, `pairs.joined` of the two
    label: int  # index into Stream.classes


@dataclass(frozen=True)
class Task:
    index: int  # from 0
    classes: range  # indices into Stream.classes
    names: tuple[str, ...]  # the labels that occur in the task's rows
    train: tuple[Example, ...] = field(repr=False)
    test: tuple[Example, ...] = field(repr=False)
    name: str = ""  # from the task's folder, or from task_column


def normalized(text: str) -> str:
    """The form in which texts are compared, so that case and spacing make no difference."""
    parts = [" ".join(part.casefold().split()) for part in pairs.parts(text)]
    return pairs.SEPARATOR.join(parts)


@dataclass(frozen=True, repr=False)
class Stream:
    name: str
    classes: tuple[str, ...]  # names, as the data spells them
    label_texts: tuple[str, ...]  # what a decoder must write for each class
    tasks: tuple[Task, ...]
    relations: bool = False  # texts hold entity markers, and decoders get the relation prompt
    source: str = ""  # what was read, in words and without paths
    departures: tuple[str, ...] = ()  # each way in which this is not the paper's stream
    whole: tuple[int, ...] = ()  # the dataset's classes, training rows and test rows before any cut
    notes: tuple[str, ...] = ()  # on how the files were read, and what was left out
    columns: tuple[tuple[str, tuple[str, ...]], ...] = ()  # each role, with the columns used for it
    pair_columns: tuple[str, ...] = ()  # for pairs of texts, their columns as the user named them

    def readable(self, text: str) -> str:
        """An example's text as it is shown to people. Each text of a pair follows its column."""
        if not self.pair_columns:
            return text
        named_parts = zip(self.pair_columns, pairs.parts(text), strict=True)
        return " | ".join(f"{column}: {part}" for column, part in named_parts)

    def digest(self) -> str:
        """A hash of all the classes and rows that a run reads."""
        return self._digest

    @cached_property
    def _digest(self) -> str:
        rows = [(task.train, task.test) for task in self.tasks]
        text = json.dumps([self.classes, self.label_texts, self.relations, rows])
        return hashlib.sha256(text.encode()).hexdigest()

    def summary(self) -> dict[str, Any]:
        """What run.json keeps under `data`."""
        return {
            "hash": self.digest(),
            "source": self.source,
            "departures": list(self.departures),
            "notes": list(self.notes),
            "columns": {role: list(names) for role, names in self.columns},
            "train": sum(len(task.train) for task in self.tasks),
            "test": sum(len(task.test) for task in self.tasks),
            "whole": dict(zip(("classes", "train", "test"), self.whole, strict=False)),
            "classes": list(self.classes),
            "tasks": [list(task.names) for task in self.tasks],
            "task_names": [task.name for task in self.tasks],
        }

    def audit(self) -> dict[str, list]:
        """Texts that are in both train and test, and texts that have more than one label."""
        train_texts = {normalized(row.text) for task in self.tasks for row in task.train}
        test_texts = {normalized(row.text) for task in self.tasks for row in task.test}
        labels_by_text: dict[str, set[str]] = defaultdict(set)
        for task in self.tasks:
            for row in task.train + task.test:
                labels_by_text[normalized(row.text)].add(self.classes[row.label])
        conflicts = [text for text, labels in labels_by_text.items() if len(labels) > 1]
        return {
            "in_train_and_test": [self.readable(text) for text in sorted(train_texts & test_texts)],
            "conflicting_labels": [
                {"text": self.readable(text), "labels": sorted(labels_by_text[text])}
                for text in sorted(conflicts)
            ],
        }

    def test_rows(self) -> "pd.DataFrame":
        """The test texts, with the columns `tested`, `row` and `label` to merge predictions on."""
        import pandas as pd

        rows = [
            (task.index + 1, number, self.classes[row.label], self.readable(row.text))
            for task in self.tasks
            for number, row in enumerate(task.test)
        ]
        return pd.DataFrame(rows, columns=["tested", "row", "label", "text"])

    def test_rows_in_training(self) -> int:
        """How many test rows repeat a training row's text and label."""
        train = {(normalized(row.text), row.label) for task in self.tasks for row in task.train}
        test = [(normalized(row.text), row.label) for task in self.tasks for row in task.test]
        return sum(row in train for row in test)

    def __repr__(self) -> str:
        lines = self._heading()
        for task in self.tasks:
            counts = f"{len(task.train):,} train, {len(task.test):,} test"
            lines.append(f"Task {_title(task)}: {counts}; {self._class_list(task)}")
        return "\n".join(lines + self._audit_lines())

    def _repr_html_(self) -> str:
        rows = "<tr><th>task</th><th>train</th><th>test</th><th>classes</th></tr>"
        for task in self.tasks:
            rows += (
                f"<tr><td>{escape(_title(task))}</td>"
                f"<td>{len(task.train):,}</td><td>{len(task.test):,}</td>"
                f"<td style='text-align:left'>{escape(self._class_list(task))}</td></tr>"
            )
        heading = "<br>".join(map(escape, self._heading()))
        audit = "<br>".join(map(escape, self._audit_lines()))
        body = f"<p>{heading}</p><table>{rows}</table><p>{audit}</p>"
        return f"<div class='tex2jax_ignore mathjax_ignore'>{body}</div>"

    def _class_list(self, task: Task) -> str:
        """A task's classes. Each is shown with its row counts, unless all have the same."""
        train = Counter(self.classes[row.label] for row in task.train)
        test = Counter(self.classes[row.label] for row in task.test)
        sizes = {(train[name], test[name]) for name in task.names}
        if len(sizes) == 1:
            return ", ".join(task.names)
        return ", ".join(
            f"{name} ({train[name]:,} train, {test[name]:,} test)" for name in task.names
        )

    def _heading(self) -> list[str]:
        """The lines above the tasks: the source, the notes, the totals and the departures."""
        source = f"Read {self.source}."
        if self.columns:
            roles = [f"{role} {', '.join(map(repr, names))}" for role, names in self.columns]
            source += f" Columns used: {'; '.join(roles)}."
        lines = [source]
        lines += [f"Note: {note}" for note in self.notes]

        tasks = f"{len(self.tasks)} tasks"
        if len(self.tasks) == 1:
            tasks = "1 task"
        summary = self.summary()
        lines.append(
            f"{tasks}, {len(self.classes)} classes, "
            f"{summary['train']:,} training rows and {summary['test']:,} test rows."
        )
        if self.departures:
            lines.append(f"Not the paper's stream: {'; '.join(self.departures)}.")
        return lines

    def _audit_lines(self) -> list[str]:
        audit = self.audit()
        lines = [f"Texts in both train and test: {len(audit['in_train_and_test'])}"]
        for text in audit["in_train_and_test"][:EXAMPLES_SHOWN]:
            lines.append(f"  {text[:CHARACTERS_SHOWN]!r}")
        lines.append(f"Texts with conflicting labels: {len(audit['conflicting_labels'])}")
        for conflict in audit["conflicting_labels"][:EXAMPLES_SHOWN]:
            text = conflict["text"][:CHARACTERS_SHOWN]
            lines.append(f"  {text!r}: {', '.join(conflict['labels'])}")
        return lines


def _title(task: Task) -> str:
    """A task's number, from 1, and its name if it has one."""
    if task.name:
        return f"{task.index + 1} ({task.name})"
    return str(task.index + 1)
