"""What a head answers, the model's own or a tuned one, and how often it is right."""

from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from jlt_nb.measures import blind
from jlt_nb.measures.snapshot import Snapshot
from jlt_nb.models.forms import Row
from jlt_nb.models.heads import LinearHead
from jlt_nb.models.lifted_head import LiftedHead
from jlt_nb.models.model import Encoded
from jlt_nb.results.predictions import NO_CLASS
from jlt_nb.speed import Prefixes

Tokens = tuple[int, ...]
Choose = Callable[[Tensor], Tensor]  # the top token for each state


class Answers(NamedTuple):
    """For each of a task's test rows."""

    predicted: Tensor  # a class, or NO_CLASS
    labels: Tensor
    first_right: Tensor | None = None  # for a head over tokens

    def accuracy(self) -> dict[str, float]:
        """Percent right: `acc`, and for a head over tokens `first_token`."""
        right = {"acc": self.predicted == self.labels, "first_token": self.first_right}
        return {k: 100 * int(own.sum()) / len(own) for k, own in right.items() if own is not None}


def accuracy(snapshot: Snapshot, task: int, head: nn.Module | None = None) -> dict[str, float]:
    return answers(snapshot, task, head, name_errors=False).accuracy()


def answers(
    snapshot: Snapshot, task: int, head: nn.Module | None = None, name_errors: bool = True
) -> Answers:
    """Without `name_errors`, a decoder's wrong answer counts as no class, which costs less.

    A decoder's states come from feeding the gold label. Greedy decoding writes that label and EOS
    exactly when the top token at each of its positions is the gold one, so nothing is generated. A
    model that runs a user's code is never fed the gold label, and does generate.
    """
    model, rows = snapshot.model, snapshot.rows["test"][task]
    labels = torch.tensor([row.label for row in rows])
    if isinstance(model.head, LiftedHead) and not model.head.holds_any(labels.tolist()):
        return Answers(torch.full_like(labels, NO_CLASS), labels)  # with no pass at all
    prompts = Prefixes(model.backbone, rows)
    with prompts.recorded() if name_errors and model.form.writes_labels else nullcontext():
        test = snapshot.of("test", task)
    first = snapshot.first_choices(task, head)
    if not model.form.writes_labels or (isinstance(head, LinearHead) and head.of_classes):
        return Answers(first, labels)
    first_right, form = first == test.targets[test.first], model.form
    offered = zip(form.targets, form.class_tasks, strict=True)
    classes = {ids: k for k, (ids, own) in enumerate(offered) if own == task or not model.til}
    if snapshot.blind:
        written = blind.written(model, rows, head)
    else:
        choose = partial(model.choose, task=task if model.til else None, head=head)
        written = _written(test, first, choose)
        if name_errors:
            _write_on(snapshot, rows, written, list(classes), prompts, choose)
    predicted = torch.tensor([classes.get(ids, NO_CLASS) for ids in written])
    return Answers(predicted, labels, first_right)


def _written(fed: Encoded, first: Tensor, choose: Choose) -> list[Tokens]:
    """What greedy decoding writes for certain: the top tokens, up to the first that was not fed."""
    later = (first == fed.targets[fed.first])[fed.rows]  # a row that starts wrong needs no more
    later[fed.first] = False
    chosen = first[fed.rows]
    chosen[later] = choose(fed.states[later])
    tokens, wrong = chosen.tolist(), (chosen != fed.targets).tolist()
    written = []
    for start, end in pairwise([*fed.first.tolist(), len(tokens)]):
        last = next((i for i in range(start, end) if wrong[i]), end - 1)
        written.append(tuple(tokens[start : last + 1]))
    return written


def _write_on(
    snapshot: Snapshot,
    rows: list[Row],
    written: list[Tokens],
    labels: list[Tokens],
    prompts: Prefixes,
    choose: Choose,
) -> None:
    """Go on with each answer until it is a label or starts none, by feeding one that it starts.

    Errors gather on few labels, so the one that has been written most is tried first.
    """
    model, counts = snapshot.model, snapshot.once("labels written", Counter)
    while True:
        likeliest_last = sorted(labels, key=counts.__getitem__)
        rest = {ids[:n]: ids[n:] for ids in likeliest_last for n in range(1, len(ids))}
        going = [i for i, ids in enumerate(written) if ids in rest]
        if not going:
            return
        fed = []
        for i in going:
            so_far, targets = rows[i].first_target().ids + written[i], rest[written[i]]
            fed.append(
                rows[i]._replace(ids=so_far + targets[:-1], start=len(so_far) - 1, targets=targets)
            )
        with model.inference(), model.precision():
            encoded = Encoded.of(prompts.states(fed) if prompts else model.infer(fed), fed)
        more = _written(encoded, choose(encoded.features), choose)
        for i, own in zip(going, more, strict=True):
            written[i] += own
            counts[written[i]] += 1
