"""A trained backbone and one head, for labelling new texts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from torch import nn

from jlt_nb import predictor_files
from jlt_nb.data import pairs
from jlt_nb.errors import UserError, warn
from jlt_nb.methods.kernel_discriminant import Ensemble
from jlt_nb.models.forms import DecoderForm
from jlt_nb.models.generation import generate
from jlt_nb.models.heads import LinearHead, TaskHeads
from jlt_nb.models.model import Model
from jlt_nb.models.rows import Row


class Predictor:
    """Made by `Run.predictor` or `Predictor.load`. It does not change when its run trains on."""

    def __init__(self, model: Model, classes: Sequence[str]) -> None:
        self._model = model
        self.classes = tuple(classes)

    @classmethod
    def of(cls, model: Model, head: nn.Module | None, classes: Sequence[str]) -> "Predictor":
        """A predictor that holds a copy of a model.

        Args:
            model: The trained model.
            head: A JLT head, or None for the model's own.
            classes: Each class's name.

        Returns:
            The predictor.
        """
        model = model.frozen_copy()
        model.head = _for_prediction(model.head if head is None else head, model)
        return cls(model, classes)

    def predict(self, texts: str | Sequence[Any], task: int | None = None) -> list[str]:
        """Label some texts.

        Args:
            texts: One text, or several. If the model reads pairs of texts, a list of pairs.
            task: In TIL, the texts' task, counted from 0.

        Returns:
            A class name for each text. If an LM head writes something that is no label, it is given
            as written.
        """
        model = self._model
        form = model.form
        if model.til and task not in range(int(model.seen)):
            raise UserError(f"In TIL, pass task: an index from 0 to {int(model.seen) - 1}.")
        if not model.til:
            task = None
        texts = self._checked([texts] if isinstance(texts, str) else list(texts))
        if not texts:
            return []
        truncated = sum(form.length(text, task or 0) > form.max_length for text in texts)
        if truncated:
            warn(
                f"{truncated:,} of {len(texts):,} texts lose their ends to fit "
                f"{form.max_length} tokens."
            )
        rows = [form.unlabelled_row(text, task) for text in texts]
        if model.as_head().over_tokens:
            return self._written(rows, task)
        labels = model.choose(model.infer(rows), task).tolist()
        return [self.classes[label] if label >= 0 else "" for label in labels]

    def save(self, folder: str | Path) -> None:
        """Write the backbone, the tokenizer, the prompt and the head.

        peft's adapters are merged into the weights. What would not load as it is, is refused.

        Args:
            folder: A new or empty folder.
        """
        predictor_files.save(Path(folder), self._model, self.classes)

    @classmethod
    def load(cls, folder: str | Path) -> "Predictor":
        """Read what `save` wrote. If its head is a module of your own, import that class first.

        Args:
            folder: The folder that was saved to.

        Returns:
            The predictor, on the CPU.
        """
        return cls(*predictor_files.load(Path(folder)))

    def _checked(self, texts: list[Any]) -> list[str]:
        columns = self._model.form.wording.pair_columns
        if not columns:
            if not all(map(_is_text, texts)):
                raise UserError("Each text must be a string that is not empty.")
            return texts
        for pair in texts:
            if not (isinstance(pair, list | tuple) and len(pair) == 2 and all(map(_is_text, pair))):
                raise UserError(f"This model reads pairs. Pass a list of ({', '.join(columns)}).")
        return [pairs.joined(*pair) for pair in texts]

    def _written(self, rows: list[Row], task: int | None) -> list[str]:
        model = self._model
        form = cast(DecoderForm, model.form)
        names = {
            targets[:-1]: name
            for targets, name, class_task in zip(
                form.targets, self.classes, form.class_tasks, strict=True
            )
            if task in (None, class_task)
        }
        written = generate(model, rows, form.max_length - form.room, head=model.head)
        return [names.get(tuple(ids)) or form.decode_answer(ids) for ids in written]


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _for_prediction(head: nn.Module, model: Model) -> nn.Module:
    """A head that makes the same choices, without what only learning needs."""
    seen_classes = int(model.class_mask[: int(model.seen)].sum())
    if isinstance(head, TaskHeads):
        return LinearHead.of_task_heads(head, seen_classes)
    if isinstance(head, nn.Linear) and model.form.writes_labels:
        return LinearHead.of_layer(head, len(head.weight), of_classes=False)
    if isinstance(head, nn.Linear):
        return LinearHead.of_layer(head, seen_classes, of_classes=True)
    if type(head) is Ensemble:
        return Ensemble.for_prediction(head.state_dict())
    return head
