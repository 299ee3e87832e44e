"""The paper's JLT: a copy of the head, tuned by AdamW. The protocols differ in the rows."""

import copy
import random
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from jlt_nb.config.catalogue import JLT_EPOCHS, JLT_LR
from jlt_nb.measures.classifier import accuracy
from jlt_nb.measures.jlt.protocol import Protocol
from jlt_nb.measures.snapshot import Snapshot
from jlt_nb.models.forms import Row, one_per_class
from jlt_nb.models.model import Encoded, Model
from jlt_nb.models.staging import knowing
from jlt_nb.results.scores import Score
from jlt_nb.speed import AdamW, subnormals_flushed
from jlt_nb.training import fit, seeded


class PerTask(Protocol):
    """The paper's appendix: on the first tokens of the scored task's rows, or the last task's."""

    per_task = True

    def head(self, snapshot: Snapshot, task: int) -> nn.Module:
        task, settings = min(task, snapshot.trained - 1), self.settings

        def tuned() -> nn.Module:
            train = snapshot.of("train", task)
            return tuned_head(snapshot.model, train, settings.batch_size, settings.seed)

        # `Current` has the last task's head too.
        return snapshot.once("tuned head", tuned) if task == snapshot.trained - 1 else tuned()


class Current(PerTask):
    """The paper's main text: tuned on the task just learnt."""

    per_task = False

    def head(self, snapshot: Snapshot, task: int) -> nn.Module:
        return super().head(snapshot, snapshot.trained - 1)


class PerTaskLabel(PerTask):
    """`PerTask` on all of a label's tokens and EOS, to set beside baselines that must write it."""

    def head(self, snapshot: Snapshot, task: int) -> nn.Module:
        train = snapshot.whole_labels(min(task, snapshot.trained - 1))
        return tuned_head(snapshot.model, train, self.settings.batch_size, self.settings.seed)


class PostHoc(Protocol):
    """The authors' later, fair form: one head, on the whole label of one stored row a class."""

    def after_task(self, snapshot: Snapshot, tasks: range, method_buffer: Sequence[Row]) -> None:
        rows = list(getattr(self.state, "post_hoc", ()))
        for task in tasks:
            rng = random.Random(f"{self.settings.seed} {task}")
            rows += one_per_class(snapshot.rows["train"][task], rng)
        self.state.post_hoc = rows

    def head(self, snapshot: Snapshot, task: int) -> nn.Module:
        train = snapshot.encode(self.state.post_hoc)
        return tuned_head(snapshot.model, train, self.settings.batch_size, self.settings.seed)


class Untrained(Protocol):
    """The control: `PerTask` on the pretrained model. What it scores, no task has taught."""

    has_head = False

    def before_task(self, snapshot: Snapshot) -> None:
        if snapshot.trained:
            return
        self.state.untrained, tasks, settings = [], snapshot.tasks, self.settings
        for task in range(tasks):
            train = snapshot.of("train", task)
            head = tuned_head(
                snapshot.model, train, settings.batch_size, settings.seed, seen=task + 1
            )
            # A task's head scores it from then on, and scores the next task once.
            cells = {task: range(task + 1, tasks + 1), task + 1: [task + 1]}
            self.state.untrained += [
                Score("jlt", "per_task_untrained", name, trained, tested + 1, value)
                for tested in cells.keys() - {tasks}
                for name, value in accuracy(snapshot, tested, head).items()
                for trained in cells[tested]
            ]

    def baseline(self, trained: int) -> Iterable[Score]:
        return (score for score in self.state.untrained if score.trained == trained)


def tuned_head(
    model: Model,
    train: Encoded,
    batch_size: int,
    seed: int,
    epochs: int = JLT_EPOCHS,
    seen: int | None = None,
) -> nn.Module:
    """A copy of the head, tuned by AdamW to give each of `train`'s targets from its state.

    Copying unties an LM head from the input embeddings, and leaves the model's own untouched.
    """
    head, seen = copy.deepcopy(model.head).requires_grad_(True), seen or int(model.seen)
    states, targets, tasks = (
        x.to(model.device) for x in (train.states, train.targets, train.tasks[train.rows])
    )

    met = train.tasks.unique().tolist()

    def loss(positions: Tensor) -> Tensor:
        logits = model.logits(states[positions], knowing(tasks[positions], met), head, seen)
        return nn.functional.cross_entropy(logits, targets[positions])

    of_row = torch.arange(len(states), device=model.device).split(train.rows.bincount().tolist())
    with seeded(seed):
        orders = [torch.randperm(len(of_row)) for _ in range(epochs)]
    batches = [
        torch.cat([of_row[row] for row in rows.tolist()])
        for order in orders
        for rows in order.split(batch_size)
    ]
    with subnormals_flushed(model.speedups):
        fit(loss, batches, AdamW(head.parameters(), lr=JLT_LR), "JLT")
    return head.requires_grad_(False)
