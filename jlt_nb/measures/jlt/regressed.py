"""Heads that are fitted by logistic regression, on all of a label's tokens."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from torch import nn

from jlt_nb.measures.jlt.fitter import HeadFitter
from jlt_nb.measures.linear import fit_linear
from jlt_nb.measures.snapshot import Snapshot
from jlt_nb.models.encoded import Encoded
from jlt_nb.models.model import Model
from jlt_nb.models.rows import Row


class Seen(HeadFitter):
    """Fitted on all tasks so far, which makes it an upper bound."""

    def head(self, snapshot: Snapshot, task: int) -> nn.Module:
        tasks = [snapshot.whole_labels(learnt) for learnt in range(snapshot.trained)]
        return _regressed(snapshot.model, Encoded.joined(tasks))


class Replay(HeadFitter):
    """Fitted on the method's buffer, with one stored row for any class that the buffer lacks."""

    def after_task(self, snapshot: Snapshot, tasks: range, method_buffer: Sequence[Row]) -> None:
        rows = [*getattr(self.state, "buffer", ()), *self.one_row_per_class(snapshot, tasks)]
        self.state.buffer = _completed(method_buffer, rows)

    def head(self, snapshot: Snapshot, task: int) -> nn.Module:
        return _regressed(snapshot.model, snapshot.encode(self.state.buffer))


def _completed(method_buffer: Sequence[Row], spare_rows: Sequence[Row]) -> list[Row]:
    """The method's buffer, and one of the spare rows for each class that it lacks.

    A buffer with fewer rows than there are classes is not used.
    """
    spares = {(row.task, row.label): row for row in spare_rows}
    stored = [row for row in method_buffer if (row.task, row.label) in spares]
    if len(stored) < len(spares):
        stored = []
    covered = {(row.task, row.label) for row in stored}
    return stored + [row for key, row in spares.items() if key not in covered]


def buffer_report(snapshot: Snapshot, method_buffer: Sequence[Row]) -> dict[str, Any]:
    """For run.json: how many rows the replay head gets. Empty if each class has one."""
    learnt = [row for rows in snapshot.rows["train"][: snapshot.trained] for row in rows]
    counts = Counter((row.task, row.label) for row in _completed(method_buffer, learnt))
    sizes = set(counts.values())
    if sizes == {1}:
        return {}
    per_class = sizes.pop() if len(sizes) == 1 else None
    return {"replay_head": {"rows": counts.total(), "per_class": per_class}}


def _regressed(model: Model, train: Encoded) -> nn.Module:
    states = train.states.to(model.device)
    targets = train.targets.to(model.device)
    return fit_linear(states, targets, of_classes=not model.form.writes_labels)
