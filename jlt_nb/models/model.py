"""A model: a backbone with its feature extractor, a head and an input form.

Encoders and decoders differ only in those parts, and CIL and TIL only by a mask over the logits.
"""

import copy
import itertools
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from typing import Any, Self

import torch
from torch import Tensor, nn

from jlt_nb.models import staging
from jlt_nb.models.encoded import Encoded
from jlt_nb.models.extractor import FeatureExtractor
from jlt_nb.models.forms import Form
from jlt_nb.models.heads import Head, PlainHead
from jlt_nb.models.hooks import has_user_code
from jlt_nb.models.outputs import Outputs
from jlt_nb.models.rows import Row
from jlt_nb.origin import is_user_module, mark_as_user_code
from jlt_nb.progress_bars import progress_bar
from jlt_nb.speed import cached_weight_casts

# The positions whose logits over a vocabulary are in memory at once.
CPU_POSITIONS_PER_PASS = 256
GPU_POSITIONS_PER_PASS = 1024


class Model(nn.Module):
    """`model(rows)` gives `Outputs`. A subclass may override `states`."""

    seen: Tensor  # how many tasks it has met; in CIL, it chooses among their classes
    class_mask: Tensor  # [tasks, classes]; true for each task's classes
    output_mask: Tensor  # like `class_mask`; for an LM head, true for the tokens of a task's labels

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        mark_as_user_code(cls)

    def __init__(
        self, backbone: Any, head: nn.Module, form: Form, *, extractor: FeatureExtractor, til: bool
    ) -> None:
        super().__init__()
        self.backbone = backbone
        self.head = head
        self.form = form
        self.extractor = extractor
        self.til = til
        self.width = extractor.traits.width + extractor.inner_width  # of a state
        # The measured feature is state[:feature_width]. Any further entries are for the head only.
        # None means the whole state.
        self.feature_width = extractor.traits.width if extractor.inner_blocks else None
        class_mask = _class_mask(form)
        output_mask = class_mask
        if form.writes_labels:
            vocabulary = getattr(head, "out_features", len(self.embeddings.weight))
            output_mask = _token_mask(form, vocabulary)
        self.register_buffer("seen", torch.tensor(0))
        self.register_buffer("class_mask", class_mask.to(self.device), persistent=False)
        self.register_buffer("output_mask", output_mask.to(self.device), persistent=False)

    @property
    def device(self) -> torch.device:
        """Where the head is. A backbone that is spread over several GPUs moves its own inputs."""
        tensors = itertools.chain(self.head.parameters(), self.head.buffers())
        return next(tensors, self.embeddings.weight).device

    @property
    def embeddings(self) -> nn.Embedding:
        return self.backbone.get_input_embeddings()

    def forward(self, rows: Sequence[Row], shift: Tensor | None = None) -> Outputs:
        return self.apply_head(self.states(rows, shift), rows)

    def each(self, *batches: Sequence[Row]) -> list[Outputs]:
        """The outputs of several batches, from one forward pass. A batch may be empty."""
        outputs = self([row for batch in batches for row in batch])
        return outputs.split([sum(len(row.targets) for row in batch) for batch in batches])

    def states(self, rows: Sequence[Row], shift: Tensor | None = None) -> Tensor:
        """The states at the target positions, row after row: [positions, width].

        `shift` [rows, width] is added to each of a row's input embeddings.
        """
        if not rows:
            return torch.zeros(0, self.width, device=self.device)
        if shift is None and not self.form.mean_pooled:
            packed = self.extractor.packed_states(self.backbone, rows)
            if packed is not None:
                return packed
        hidden, is_token = self.hidden(rows, shift)
        if self.form.mean_pooled:
            return (hidden * is_token[..., None]).sum(dim=1) / is_token.sum(dim=1, keepdim=True)
        return hidden.flatten(0, 1).index_select(0, self.collated(rows).positions)

    def hidden(self, rows: Sequence[Row], shift: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The states of all tokens [rows, tokens, width], and which tokens are not padding."""
        batch = self.collated(rows)
        if self.extractor.traits.can_batch or len(rows) == 1:
            states = self.extractor.token_states(self.backbone, batch.ids, batch.is_token, shift)
            return states.to(self.device), batch.is_token
        shifts = [None] * len(rows) if shift is None else shift.split(1)
        alone = [self.hidden([row], shifts[index])[0][0] for index, row in enumerate(rows)]
        return nn.utils.rnn.pad_sequence(alone, batch_first=True), batch.is_token

    def collated(self, rows: Sequence[Row]) -> staging.Collated:
        """The rows as tensors on the model's device."""
        length = max((len(row.ids) for row in rows), default=0)
        if self.extractor.avoids_waiting(self.device) and not is_user_module(type(self).__module__):
            rounded_up = length + -length % staging.LENGTH_STEP
            length = max(length, min(rounded_up, self.form.max_length))
        return staging.collated(tuple(rows), self.extractor.pad_token, length, self.device)

    def apply_head(
        self, states: Tensor, rows: Sequence[Row], head: nn.Module | None = None
    ) -> Outputs:
        """Put the rows' hidden states through the model's head, or through another."""
        batch = self.collated(rows)
        logits = self.logits(states.to(self.device), batch.tasks, head)
        groups = batch.tasks if self.til else torch.zeros_like(batch.tasks)
        return Outputs(logits, batch.targets, groups)

    def as_head(self, module: nn.Module | None = None) -> Head:
        """The model's head, or another module, with the interface that all heads have."""
        if module is None:
            module = self.head
        if isinstance(module, Head):
            return module
        return PlainHead(module, self.form.writes_labels, self.extractor.traits.logit_transform)

    def logits(
        self, states: Tensor, tasks: Tensor, head: nn.Module | None = None, seen: int | None = None
    ) -> Tensor:
        """A head's logits, with -inf at each output that may not be chosen.

        TIL allows the outputs of each state's task, and CIL those of the first `seen` tasks.
        """
        scorer = self.as_head(head)
        if self.til:
            logits = scorer.logits(states, staging.task_set(tasks))
            mask = self.output_mask if scorer.over_tokens else self.class_mask
            return logits.masked_fill(~scorer.columns_of(mask[tasks]), -torch.inf)
        if seen is None:
            seen = int(self.seen)
        logits = scorer.logits(states, range(seen))
        if not scorer.needs_mask:
            return logits
        return logits.masked_fill(~self.class_mask[:seen].any(dim=0), -torch.inf)

    @torch.no_grad()
    def choose(
        self,
        states: Tensor,
        task: int | None,
        head: nn.Module | None = None,
        seen: int | Tensor | None = None,
    ) -> Tensor:
        """The top output for each state, on the CPU. It is -1 where the head has none to offer.

        Only TIL gives a `task`. In CIL, `seen` may be a tensor with a number for each state.
        """
        scorer = self.as_head(head)
        size = CPU_POSITIONS_PER_PASS if self.device.type == "cpu" else GPU_POSITIONS_PER_PASS
        most_seen = int(seen.max()) if isinstance(seen, Tensor) else seen
        choices = []
        for start in range(0, len(states), size):
            chunk = states[start : start + size].to(self.device)
            tasks = torch.full((len(chunk),), task or 0, device=self.device)
            logits = self.logits(chunk, staging.with_task_set(tasks, [task or 0]), head, most_seen)
            if isinstance(seen, Tensor) and scorer.needs_mask:
                allowed = self.class_mask.cumsum(dim=0) > 0
                last_task = seen[start : start + size].clamp(max=len(allowed)) - 1
                logits = logits.masked_fill(~allowed[last_task.to(self.device)], -torch.inf)
            best, columns = _row_maxima(logits)
            choices.append(scorer.outputs_at(columns).where(best.isfinite(), -1))
        if not choices:
            return torch.zeros(0, dtype=torch.long)
        return torch.cat(choices).cpu()

    def infer(self, rows: Sequence[Row]) -> Tensor:
        """`states` of any number of rows, on the CPU, without dropout or gradients."""
        batches = self.extractor.batches(self.backbone, rows, may_pack=not self.form.mean_pooled)
        parts = []
        with self.inference(), ExitStack() as contexts:
            if len(batches) > 1 and not self.runs_user_code():
                contexts.enter_context(cached_weight_casts(self.backbone))
            for batch in progress_bar(batches, "reading texts"):
                parts.append(self.states([rows[index] for index in batch]))
        row_order = [index for batch in batches for index in batch]
        row_of_state = torch.tensor([index for index in row_order for _ in rows[index].targets])
        return torch.cat(parts).cpu()[row_of_state.argsort(stable=True)]

    def encode(self, rows: Sequence[Row]) -> Encoded:
        """`infer`, with the rows' targets, labels and tasks beside their states."""
        return Encoded.of(self.infer(rows), rows)

    def freeze_backbone(self) -> None:
        self.backbone.requires_grad_(False)

    def frozen_copy(self) -> Self:
        """A teacher: a copy that takes no gradient and uses no dropout."""
        return copy.deepcopy(self).requires_grad_(False).eval()

    def sharing_backbone(self, like: "Model | None" = None, **extractor_changes: Any) -> Self:
        """A second model on the very same backbone.

        It has the head and the form of `like`, if that is given, and any changes to its extractor.
        """
        like = like or self
        model = copy.copy(self)
        model._modules = self._modules | {"head": like.head}
        model._buffers = self._buffers | {"output_mask": like.output_mask}
        model.form = like.form
        model.extractor = replace(self.extractor, **extractor_changes)
        return model

    def runs_user_code(self) -> bool:
        """Whether a user wrote its class, its form, a layer or a hook, or patched a function."""
        has_replaced_method = any(callable(getattr(Model, name, None)) for name in vars(self))
        return (
            has_replaced_method or is_user_module(type(self.form).__module__) or has_user_code(self)
        )

    def precision(self) -> AbstractContextManager:
        """The context in which the backbone runs, which may be autocast."""
        return self.extractor.precision(self.device)

    @contextmanager
    def inference(self) -> Iterator[None]:
        """No dropout and no gradients."""
        was_training = self.training
        try:
            with torch.no_grad():
                self.eval()
                yield
        finally:
            self.train(was_training)


def _class_mask(form: Form) -> Tensor:
    class_tasks = torch.tensor(form.class_tasks)
    return class_tasks == torch.arange(max(form.class_tasks) + 1)[:, None]


def _token_mask(form: Form, vocabulary: int) -> Tensor:
    mask = torch.zeros(max(form.class_tasks) + 1, vocabulary, dtype=torch.bool)
    for task, targets in zip(form.class_tasks, form.targets, strict=True):
        mask[task, list(targets)] = True
    return mask


def _row_maxima(logits: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's maximum and its column. On a CPU, NumPy finds them several times as fast."""
    if not logits.is_cpu:
        return logits.max(dim=-1)
    columns = torch.from_numpy(logits.float().numpy().argmax(axis=-1))
    return logits.gather(1, columns[:, None])[:, 0], columns
