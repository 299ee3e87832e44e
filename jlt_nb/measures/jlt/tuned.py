"""The paper's JLT: a copy of the head, tuned by AdamW. Its variants differ in the rows they use."""

import copy
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from jlt_nb.config.catalogue import JLT_EPOCHS, JLT_LR
from jlt_nb.measures.classifier import accuracy
from jlt_nb.measures.jlt.fitter import HeadFitter
from jlt_nb.measures.small_steps import train_head
from jlt_nb.measures.snapshot import Snapshot
from jlt_nb.models.encoded import Encoded
from jlt_nb.models.model import Model
from jlt_nb.models.rows import Row
from jlt_nb.models.staging import with_task_set
from jlt_nb.scores import Score
from jlt_nb.seeding import seeded
from jlt_nb.speed import AdamW


class Tuned(HeadFitter):
    def tuned_on(self, snapshot: Snapshot, train: Encoded, seen: int | None = None) -> nn.Module:
        settings = self.settings
        return tuned_head(snapshot.model, train, settings.batch_size, settings.seed, seen=seen)


class PerTask(Tuned):
    """The paper's appendix: tuned on the scored task's training rows, on each label's first token.

    A task that is not learnt yet is scored with the latest task's head.
    """

    per_task = True

    def head(self, snapshot: Snapshot, task: int) -> nn.Module:
        latest = snapshot.trained - 1
        if task < latest:
            return self.tuned_on(snapshot, snapshot.of("train", task))
        # Cached, because the class `Current` asks for the same head.
        train = snapshot.of("train", latest)
        return snapshot.cached("tuned head", lambda: self.tuned_on(snapshot, train))


class Current(PerTask):
    """The paper's main text: tuned on the task just learnt."""

    per_task = False

    def head(self, snapshot: Snapshot, task: int) -> nn.Module:
        return super().head(snapshot, snapshot.trained - 1)


class PerTaskLabel(PerTask):
    """`PerTask` on the whole label and EOS, so that it compares with methods that write labels."""

    def head(self, snapshot: Snapshot, task: int) -> nn.Module:
        return self.tuned_on(snapshot, snapshot.whole_labels(min(task, snapshot.trained - 1)))


class PostHoc(Tuned):
    """A fair variant, from the authors' code: one head, tuned on one stored row of each class."""

    def after_task(self, snapshot: Snapshot, tasks: range, method_buffer: Sequence[Row]) -> None:
        earlier_rows = getattr(self.state, "post_hoc", ())
        self.state.post_hoc = [*earlier_rows, *self.one_row_per_class(snapshot, tasks)]

    def head(self, snapshot: Snapshot, task: int) -> nn.Module:
        return self.tuned_on(snapshot, snapshot.encode(self.state.post_hoc))


class Untrained(Tuned):
    """The control: `PerTask` on the pretrained backbone, with no fine-tuning.

    It shows what the head alone achieves.
    """

    is_control = True

    def before_task(self, snapshot: Snapshot) -> None:
        if snapshot.trained:
            return
        scores = []
        for task in range(snapshot.tasks):
            head = self.tuned_on(snapshot, snapshot.of("train", task), seen=task + 1)
            number = task + 1
            # The backbone never changes, so this task's score is the same after every later task.
            # This head also scores the next task, which FWT needs.
            for name, value in accuracy(snapshot, task, head).items():
                for trained in range(number, snapshot.tasks + 1):
                    scores.append(Score("jlt", "per_task_untrained", name, trained, number, value))
            if number < snapshot.tasks:
                for name, value in accuracy(snapshot, task + 1, head).items():
                    scores.append(
                        Score("jlt", "per_task_untrained", name, number, number + 1, value)
                    )
        self.state.untrained = scores

    def further_scores(self, trained: int) -> Iterable[Score]:
        return [score for score in self.state.untrained if score.trained == trained]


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
    head = copy.deepcopy(model.head).requires_grad_(True)
    seen = seen or int(model.seen)
    states = train.states.to(model.device)
    tasks = train.tasks[train.rows].to(model.device)
    task_values = train.tasks.unique().tolist()

    def logits(positions: Tensor) -> Tensor:
        batch_tasks = with_task_set(tasks[positions], task_values)
        return model.logits(states[positions], batch_tasks, head, seen)

    row_positions = torch.arange(len(states)).split(train.rows.bincount().tolist())
    with seeded(seed):
        orders = [torch.randperm(len(row_positions)) for _ in range(epochs)]
    batches = [
        torch.cat([row_positions[row] for row in rows.tolist()])
        for order in orders
        for rows in order.split(batch_size)
    ]
    optimizer = AdamW(head.parameters(), lr=JLT_LR)
    may_speed_up = model.extractor.speedups and not (
        model.device.type != "cpu" and model.runs_user_code()
    )
    train_head(logits, train.targets.to(model.device), batches, optimizer, "JLT", may_speed_up)
    return head.requires_grad_(False)
