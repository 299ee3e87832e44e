"""The predictions and accuracy of a head: either the model's own, or a JLT head."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from jlt_nb.errors import warn
from jlt_nb.measures.snapshot import Snapshot
from jlt_nb.models.encoded import Encoded
from jlt_nb.models.rows import Row
from jlt_nb.scores import CLASSIFIER, NO_CLASS, Score

Tokens = tuple[int, ...]
Choose = Callable[[Tensor], Tensor]  # gives the top token for each state


class Answers(NamedTuple):
    """One entry for each of a task's test rows."""

    predicted: Tensor  # a class, or NO_CLASS
    labels: Tensor
    first_token_is_right: Tensor | None = None  # for a head over tokens

    def accuracy(self) -> dict[str, float]:
        """Percent right: `acc` and, for a head over tokens, `first_token`."""
        are_right = {"acc": self.predicted == self.labels}
        if self.first_token_is_right is not None:
            are_right["first_token"] = self.first_token_is_right
        return {name: 100 * int(right.sum()) / len(right) for name, right in are_right.items()}


def accuracy(snapshot: Snapshot, task: int, head: nn.Module | None = None) -> dict[str, float]:
    return answers(snapshot, task, head, decode_wrong_answers=False).accuracy()


def answers(
    snapshot: Snapshot, task: int, head: nn.Module | None = None, decode_wrong_answers: bool = True
) -> Answers:
    """The class that a head predicts for each of a task's test rows.

    Without `decode_wrong_answers`, decoding stops at the first wrong token, which is quicker.
    Such a row usually gets NO_CLASS.

    A decoder's states come from feeding it the gold label. Greedy decoding writes that label and
    EOS exactly when the top token at each of those positions is the gold one, so nothing has to be
    generated. A user's code is never fed the gold label, and does generate.
    """
    model = snapshot.model
    form = model.form
    rows = snapshot.rows["test"][task]
    labels = torch.tensor([row.label for row in rows])
    scorer = model.as_head(head)
    if not scorer.knows_any(labels.tolist()):
        return Answers(torch.full_like(labels, NO_CLASS), labels)
    first = snapshot.first_choices(task, head)
    if not scorer.over_tokens:
        return Answers(first, labels)
    classes = {
        tokens: label
        for label, tokens in enumerate(form.targets)
        if form.class_tasks[label] == task or not model.til
    }
    if snapshot.is_blind_for(head):
        written = snapshot.written(task, head)
    else:
        choose = partial(model.choose, task=task if model.til else None, head=head)
        written = _written(snapshot.of("test", task), first, choose)
        if decode_wrong_answers:
            _finish_answers(snapshot, rows, written, list(classes), choose)
    predicted = torch.tensor([classes.get(tokens, NO_CLASS) for tokens in written])
    if not _first_tokens_differ(rows):
        return Answers(predicted, labels)
    return Answers(predicted, labels, first == torch.tensor([row.targets[0] for row in rows]))


def warn_of_unlearnt_tasks(scores: Iterable[Score]) -> None:
    """A task that was never learnt cannot be forgotten, which makes BWT look better."""
    tasks = [
        str(score.tested)
        for score in scores
        if score.key == CLASSIFIER and score.score == "acc" and score.trained == score.tested
        if score.value == 0
    ]
    if tasks:
        warn(
            f"The classifier scores 0 on task {', '.join(tasks)} just after learning it. What was "
            "never learnt cannot be forgotten, so BWT looks better than it is."
        )


def _first_tokens_differ(rows: list[Row]) -> bool:
    """If all of a task's labels start alike, a score on the first token would mean nothing."""
    return len({row.label for row in rows}) == 1 or len({row.targets[0] for row in rows}) > 1


def _written(fed: Encoded, first: Tensor, choose: Choose) -> list[Tokens]:
    """What greedy decoding writes, up to the first top token that differs from the fed one."""
    needs_choice = (first == fed.targets[fed.first])[fed.rows]  # a row that starts wrong is done
    needs_choice[fed.first] = False
    chosen = first[fed.rows]
    chosen[needs_choice] = choose(fed.states[needs_choice])
    tokens = chosen.tolist()
    is_wrong = (chosen != fed.targets).tolist()
    written = []
    for start, end in pairwise([*fed.first.tolist(), len(tokens)]):
        last = next((index for index in range(start, end) if is_wrong[index]), end - 1)
        written.append(tuple(tokens[start : last + 1]))
    return written


def _finish_answers(
    snapshot: Snapshot, rows: list[Row], written: list[Tokens], labels: list[Tokens], choose: Choose
) -> None:
    """Continue each wrong answer until it is a whole label, or until no label starts with it.

    This is speculative decoding, so that one pass checks several tokens. The draft is the rest of
    a label that starts with the answer. Most wrong answers are the same few labels, so the most
    frequent is tried first.
    """
    counts = snapshot.cached("labels written", Counter)  # shared by all tasks
    while True:
        # The most frequent label comes last, so it overwrites the others in `endings`.
        by_frequency = sorted(labels, key=counts.__getitem__)
        endings = {label[:n]: label[n:] for label in by_frequency for n in range(1, len(label))}
        unfinished = [index for index, tokens in enumerate(written) if tokens in endings]
        if not unfinished:
            return
        fed = []
        for index in unfinished:
            so_far = rows[index].first_target().ids + written[index]
            ending = endings[written[index]]
            ids = so_far + ending[:-1]
            fed.append(rows[index]._replace(ids=ids, start=len(so_far) - 1, targets=ending))
        encoded = snapshot.encode(fed)
        continuations = _written(encoded, choose(encoded.features), choose)
        for index, tokens in zip(unfinished, continuations, strict=True):
            written[index] += tokens
            counts[written[index]] += 1
