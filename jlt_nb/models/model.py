"""A backbone, a head and an input form. Encoders and decoders differ only in those parts."""

import copy
import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple, Self, TypeVar

import torch
from torch import Tensor, nn

from jlt_nb.models import staging
from jlt_nb.models.blocks import outputs_of
from jlt_nb.models.forms import Form, Row
from jlt_nb.models.heads import LinearHead, TaskHeads
from jlt_nb.models.outputs import Outputs
from jlt_nb.speed import by_prefix, can_pack, pruning, steady_weights, tree_of
from jlt_nb.training import progress, unfilled
from jlt_nb.usercode.hooks import has_user_hooks_or_modules

TOKENS_PER_PASS = 1024  # at inference
POSITIONS_PER_PASS = 256  # whose logits over a vocabulary are in memory at once

M = TypeVar("M", bound="Model")


class Encoded(NamedTuple):
    """Rows after one pass through the backbone, on the CPU."""

    states: Tensor  # [positions, width]
    targets: Tensor  # [positions]
    rows: Tensor  # [positions]; the row that each position belongs to
    first: Tensor  # [rows]; each row's first position
    labels: Tensor  # [rows]
    tasks: Tensor  # [rows]

    @classmethod
    def of(cls, states: Tensor, rows: Sequence[Row]) -> "Encoded":
        sizes = torch.tensor([len(row.targets) for row in rows])
        return cls(
            states,
            targets=torch.tensor([target for row in rows for target in row.targets]),
            rows=torch.repeat_interleave(sizes),
            first=sizes.cumsum(0) - sizes,
            labels=torch.tensor([row.label for row in rows]),
            tasks=torch.tensor([row.task for row in rows]),
        )

    @property
    def features(self) -> Tensor:
        """h, the state from which each row's first target is predicted."""
        return self.states[self.first]


class Model(nn.Module):
    """`model(rows)` gives `Outputs`. CIL and TIL differ by a mask over the outputs."""

    seen: Tensor  # how many tasks it has met; in CIL, it chooses among their classes
    class_mask: Tensor  # [tasks, classes]
    output_mask: Tensor  # [tasks, outputs]
    # Set where a state goes on after its feature, with what its head needs.
    feature_width: int | None = None
    inner_blocks: tuple[str, ...] = ()  # whose outputs a state has, after the last block's

    def __init__(
        self,
        backbone: Any,
        head: nn.Module,
        form: Form,
        *,
        til: bool,
        autocast: bool = False,
        width: int | None = None,
    ) -> None:
        super().__init__()
        self.backbone, self.head, self.form = backbone, head, form
        self.til, self.autocast = til, autocast
        self.feature_cache: dict[tuple[Row, ...], Tensor] | None = None
        # What loading finds out by trying the backbone.
        self.width: int = width or backbone.config.get_text_config().hidden_size  # of a state
        self.logit_transform: Callable[[Tensor], Tensor] | None = (
            None  # its cap or scale on the logits
        )
        self.can_batch = True  # or padding, packing or pruning would change a row's states
        self.supports_kv_cache: bool | None = None  # in generation; tried when first needed
        self.adapter_dropout, self.speedups = False, True
        class_tasks = torch.tensor(form.class_tasks)
        class_mask = class_tasks == torch.arange(int(class_tasks.max()) + 1)[:, None]
        output_mask = class_mask
        if form.writes_labels:
            size = getattr(head, "out_features", len(self.embeddings.weight))
            output_mask = torch.zeros(len(class_mask), size, dtype=torch.bool)
            for task, targets in zip(form.class_tasks, form.targets, strict=True):
                output_mask[task, list(targets)] = True
        self.register_buffer("seen", torch.tensor(0))
        self.register_buffer("class_mask", class_mask.to(self.device), persistent=False)
        self.register_buffer("output_mask", output_mask.to(self.device), persistent=False)

    @property
    def device(self) -> torch.device:
        """Where the head is. A spread backbone moves its own inputs."""
        return next(itertools.chain(self.head.parameters(), self.head.buffers())).device

    @property
    def embeddings(self) -> nn.Embedding:
        return self.backbone.get_input_embeddings()

    @property
    def packs(self) -> bool:
        plain = self.form.mean_pooled or self.adapter_dropout or not self.can_batch
        packs = self.speedups and can_pack(self.backbone.config, self.device) and not plain
        return packs and not self.inner_blocks and not has_user_hooks_or_modules(self.backbone)

    def rebuilt_as(self, kind: type[M]) -> M:
        """The same backbone, head and form in a model of another class."""
        given: dict[str, Any] = {"til": self.til, "autocast": self.autocast, "width": self.width}
        model = kind(self.backbone, self.head, self.form, **given).eval()
        for name in (
            "feature_cache",
            "logit_transform",
            "can_batch",
            "adapter_dropout",
            "speedups",
        ):
            setattr(model, name, getattr(self, name))
        if self.inner_blocks:
            model.inner_blocks, model.feature_width = self.inner_blocks, self.feature_width
        return model

    def with_head_of(self, other: "Model") -> Self:
        """This backbone, and not a copy, under another model's head and input form."""
        model = copy.copy(self)
        model._modules = self._modules | {"head": other.head}
        model._buffers = self._buffers | {"output_mask": other.output_mask}
        model.form, model.logit_transform = other.form, other.logit_transform
        model.feature_cache = None
        return model

    def runs_user_code(self) -> bool:
        """Whether its class, its form, or any layer, hook or method of it is a user's."""
        replaced = any(callable(getattr(Model, name, None)) for name in vars(self))
        own_form = type(self.form).__module__ != Form.__module__
        return replaced or own_form or has_user_hooks_or_modules(self, spread_counts=False)

    def forward(self, rows: Sequence[Row], shift: Tensor | None = None) -> Outputs:
        return self.scores(self.states(rows, shift), rows)

    def each(self, *batches: Sequence[Row]) -> list[Outputs]:
        """The scores of several batches, from one forward pass. A batch may be empty."""
        scores = self([row for batch in batches for row in batch])
        ends = itertools.accumulate((sum(len(r.targets) for r in b) for b in batches), initial=0)
        return [scores.part(slice(start, end)) for start, end in itertools.pairwise(ends)]

    @property
    def off_cpu(self) -> bool:
        """Whether the host hands its work to a device, and would lose time by waiting for it."""
        return self.speedups and self.device.type != "cpu"

    def staged(self, rows: Sequence[Row]) -> staging.Staged:
        """The rows as tensors on the model's device."""
        width = max((len(row.ids) for row in rows), default=0)
        if self.off_cpu and self.can_batch and type(self) is Model:
            width = max(width, min(width + -width % staging.WIDTH_STEP, self.form.max_length))
        return staging.staged(
            tuple(rows), self.form.tokenizer.pad_token_id or 0, width, self.device
        )

    def hidden(
        self, rows: Sequence[Row], shift: Tensor | None = None, wanted: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Last-layer states [rows, tokens, width], and which of them are real tokens.

        `shift` [rows, width] is added to each of a row's input embeddings. `wanted` has the flat
        indices of the only states that the caller will read: by default, the real ones.
        """
        if not self.can_batch and len(rows) > 1:
            shifts = [None] * len(rows) if shift is None else shift.split(1)
            alone = [self.hidden([row], one) for row, one in zip(rows, shifts, strict=True)]
            hidden, real = (
                nn.utils.rnn.pad_sequence([one[0] for one in part], batch_first=True)
                for part in zip(*alone, strict=True)
            )
            return hidden, real
        device, (ids, real, *_) = self.embeddings.weight.device, self.staged(rows)
        inputs = {"input_ids": ids.to(device)}
        if shift is not None:
            inputs = {"inputs_embeds": self.embeddings(ids.to(device)) + shift[:, None].to(device)}
        inputs |= staging.decoder_inputs(self.backbone.config, ids.to(device))
        whole = self.off_cpu and self.can_batch
        mask = staging.attention_mask(self.backbone.config, real.to(device), whole)
        wanted = wanted if self.can_batch else None
        with (
            self.precision(),
            pruning(self.backbone, real.flatten(), wanted),
            outputs_of(self.backbone, self.inner_blocks) as inner,
        ):
            last = self.backbone(**inputs, attention_mask=mask, use_cache=False).last_hidden_state
        parts = [own.reshape(*ids.shape, -1).float().to(self.device) for own in (last, *inner)]
        return torch.cat(parts, dim=-1) if inner else parts[0], real

    def states(self, rows: Sequence[Row], shift: Tensor | None = None) -> Tensor:
        """The states at the target positions, row after row: [positions, width]."""
        if not rows:
            return torch.zeros(0, self.width, device=self.device)
        if shift is None and self.packs and (tree := tree_of(rows, self.width)):
            with self.precision():
                return tree.states(self.backbone, rows).float()
        if self.form.mean_pooled:
            hidden, real = self.hidden(rows, shift)
            return (hidden * real[..., None]).sum(dim=1) / real.sum(dim=1, keepdim=True)
        wanted = self.staged(rows).positions
        hidden, _ = self.hidden(rows, shift, wanted)
        return hidden.flatten(0, 1).index_select(0, wanted)

    def scores(self, states: Tensor, rows: Sequence[Row], head: nn.Module | None = None) -> Outputs:
        """Put states through the head, or through a copy of it."""
        *_, targets, tasks = self.staged(rows)
        logits = self.logits(states.to(self.device), tasks, head)
        return Outputs(logits, targets, tasks if self.til else torch.zeros_like(tasks))

    def logits(
        self, states: Tensor, tasks: Tensor, head: nn.Module | None = None, seen: int | None = None
    ) -> Tensor:
        """The head's logits, with -inf at each output that may not be chosen."""
        head = self.head if head is None else head
        seen = int(self.seen) if seen is None else seen
        of_classes = not self.form.writes_labels
        if isinstance(head, LinearHead):
            logits, of_classes = head(states), bool(head.of_classes)
        elif isinstance(head, TaskHeads):
            logits = head(states, active=staging.distinct(tasks) if self.til else range(seen))
        else:
            logits = (
                head(states) if self.logit_transform is None else self.logit_transform(head(states))
            )
        # In CIL an LM head may write anything, and a fitted head holds only what it was shown.
        if not self.til and (isinstance(head, LinearHead) or not of_classes):
            return logits
        mask = (self.class_mask if of_classes else self.output_mask).to(logits.device)
        allowed = mask[tasks] if self.til else mask[:seen].any(dim=0)
        if isinstance(head, LinearHead):
            allowed = allowed[..., head.outputs]
        return logits.masked_fill(~allowed, -torch.inf)

    @torch.no_grad()
    def choose(
        self,
        states: Tensor,
        task: int | None,
        head: nn.Module | None = None,
        seen: int | None = None,
    ) -> Tensor:
        """The top output for each state, on the CPU; -1 where the head has none to offer.

        Only TIL gives a `task`. In CIL it chooses among the first `seen` tasks' classes.
        """
        head = self.head if head is None else head
        choices = []
        for chunk in states.split(POSITIONS_PER_PASS):
            tasks = torch.full((len(chunk),), task or 0, device=self.device)
            best, index = _top(self.logits(chunk.to(self.device), tasks, head, seen))
            index = head.outputs[index] if isinstance(head, LinearHead) else index
            choices.append(index.where(best.isfinite(), -1).cpu())
        return torch.cat(choices)

    def encode(self, rows: Sequence[Row]) -> Encoded:
        """`infer`, with the rows' targets, labels and tasks beside their states."""
        return Encoded.of(self.infer(rows), rows)

    def infer(self, rows: Sequence[Row]) -> Tensor:
        """`states` of any number of rows, on the CPU, without dropout or gradients."""
        key = tuple(rows)
        if self.feature_cache is not None and key in self.feature_cache:
            return self.feature_cache[key]
        first = list(itertools.accumulate((len(row.targets) for row in rows), initial=0))
        states = unfilled(first[-1], self.width)
        batches = list(by_prefix(rows) if self.packs else by_length(rows))
        steady = len(batches) > 1 and not self.runs_user_code()
        with self.inference(), steady_weights() if steady else nullcontext():
            for batch in progress(batches, "reading texts"):
                places = [place for i in batch for place in range(first[i], first[i + 1])]
                states[places] = self.states([rows[i] for i in batch]).cpu()
        if self.feature_cache is not None:
            self.feature_cache[key] = states
        return states

    def freeze_backbone(self) -> None:
        """Freeze it for good. From now on `encode` computes each set of rows once."""
        self.backbone.requires_grad_(False)
        self.feature_cache = {} if self.feature_cache is None else self.feature_cache

    def frozen_copy(self) -> Self:
        """A teacher: a copy that takes no gradient and uses no dropout."""
        return copy.deepcopy(self).requires_grad_(False).eval()

    def exact(self) -> Self:
        """The same weights with no autocast, for comparing two ways to compute a state."""
        model = copy.copy(self)
        model.autocast, model.feature_cache = False, None
        return model

    def precision(self) -> AbstractContextManager:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.autocast)

    @contextmanager
    def inference(self) -> Iterator[None]:
        was_training = self.training
        try:
            with torch.no_grad():
                self.eval()
                yield
        finally:
            self.train(was_training)


def _top(logits: Tensor) -> tuple[Tensor, Tensor]:
    """`max` of each row. On a CPU, numpy finds it several times as fast."""
    if not logits.is_cpu:
        return logits.max(dim=-1)
    index = torch.from_numpy(logits.float().numpy().argmax(axis=-1))
    return logits.gather(1, index[:, None])[:, 0], index


def by_length(rows: Sequence[Row]) -> Iterator[list[int]]:
    """Batches of indices, longest rows first, each with little padding."""
    batch: list[int] = []
    for index in sorted(range(len(rows)), key=lambda i: -len(rows[i].ids)):
        longest = len(rows[batch[0]].ids) if batch else 0
        full = longest * (len(batch) + 1) > TOKENS_PER_PASS
        ragged = len(rows[index].ids) < 0.9 * longest and longest * len(batch) > 256
        if batch and (full or ragged):
            yield batch
            batch = []
        batch.append(index)
    yield batch
