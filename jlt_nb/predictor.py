"""A trained backbone and one head, for labelling new sentences."""

import copy
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import nn

from jlt_nb.errors import UserError, warn
from jlt_nb.methods.kernel_discriminant import Ensemble
from jlt_nb.models.adapters import merged
from jlt_nb.models.checks import (
    ROUNDING,
    close,
    ordinary_ids,
    passes,
    probe_width_and_batching,
    read_at_depths,
    trying,
)
from jlt_nb.models.fitted_heads import ClassGaussians, NearestMean, RandomRelu
from jlt_nb.models.forms import FORMS, DecoderForm
from jlt_nb.models.generation import generate
from jlt_nb.models.heads import LinearHead, TaskHeads
from jlt_nb.models.lifted_head import LiftedHead
from jlt_nb.models.loading import load_network, quietly
from jlt_nb.models.model import Model
from jlt_nb.models.routed import RoutedModel
from jlt_nb.models.task_adapters import with_active_merged

FORMAT = 1
FITTED = (LiftedHead, NearestMean, RandomRelu, ClassGaussians)
HEADS = (LinearHead, Ensemble, *FITTED)
ROUTING = "routing.safetensors"
TRIED_ROWS = 8  # on which a saved backbone is compared with the one in memory


class Predictor:
    """Made by `Run.predictor` or `Predictor.load`. It does not change when its run trains on."""

    def __init__(self, model: Model, classes: Sequence[str]) -> None:
        self._model, self.classes = model, tuple(classes)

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
        head = model.head if head is None else head
        if isinstance(head, TaskHeads):
            head = LinearHead.like(head, int(model.class_mask[: int(model.seen)].sum()))
        elif isinstance(head, nn.Linear):
            head = LinearHead.like(head)
        elif type(head) is Ensemble:
            head = Ensemble.for_prediction(head.state_dict())
        model.head, model.feature_cache = head, None
        return cls(model, classes)

    def predict(self, texts: str | Sequence[str], task: int | None = None) -> list[str]:
        """Label some texts.

        Args:
            texts: One text, or several.
            task: In TIL, the texts' task, counted from 0.

        Returns:
            A class name for each text. If an LM head writes something that is no label, it is given
            as written.
        """
        model, form = self._model, self._model.form
        texts = [texts] if isinstance(texts, str) else list(texts)
        if model.til and task not in range(int(model.seen)):
            raise UserError(f"In TIL, pass task: an index from 0 to {int(model.seen) - 1}.")
        if not all(isinstance(text, str) and text.strip() for text in texts):
            raise UserError("Each text must be a string that is not empty.")
        if not texts:
            return []
        task = task if model.til else None
        if cut := sum(form.length(text) > form.max_length for text in texts):
            warn(
                f"{cut:,} of {len(texts):,} texts lose their ends to fit {form.max_length} tokens."
            )
        rows = [form.question(text, task) for text in texts]
        if not form.writes_labels or getattr(model.head, "of_classes", False):
            return [self.classes[label] for label in model.choose(model.infer(rows), task).tolist()]
        assert isinstance(form, DecoderForm)
        written = generate(model, rows, form.max_length - form.room, head=model.head)
        known = zip(form.targets, self.classes, form.class_tasks, strict=True)
        names = {targets[:-1]: n for targets, n, own in known if not model.til or own == task}
        return [names.get(tuple(ids)) or form.decode(ids) for ids in written]

    def save(self, folder: str | Path) -> None:
        """Write the backbone, the tokenizer and the head. peft's adapters are merged into the
        weights. What would not load as it is, is refused.

        Args:
            folder: A new or empty folder.
        """
        folder, model, form = Path(folder), self._model, self._model.form
        if type(model.head) not in HEADS or type(form).__name__ not in FORMS:
            raise UserError("Only a built-in head on a built-in input form can be saved.")
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise UserError(f"{folder} is in use. Save to a new or empty folder.")
        try:
            with trying(f"This predictor cannot be saved in {folder}."):
                backbone = with_active_merged(merged(model.backbone))
                self._write(folder, backbone)
                self._compare(folder, _addition(model, backbone))
        except UserError:
            for file in folder.glob("*"):
                if file.is_file():
                    file.unlink()
            raise

    def _compare(self, folder: Path, added: str | None) -> None:
        model, form = self._model.exact(), self._model.form
        labels = range(0, len(form.labels), -(-len(form.labels) // TRIED_ROWS))
        texts = ["a " * i + form.labels[label] for i, label in enumerate(labels)]
        texts.append("one more row, for a stream of one class")
        texts = [f"[E11] {t} [E12] [E21] a [E22]" for t in texts] if form.relations else texts
        rows = [form.question(text, 0 if model.til else None) for text in texts]
        own = model.infer(rows)
        # Merging adapters rounds. A part that is not saved must have next to no effect.
        within = ROUNDING / 100 if added else ROUNDING
        if not passes(lambda: close(self.load(folder)._model.infer(rows), own, within)):
            raise UserError(
                "This predictor cannot be saved: it would load with other predictions, because of "
                f"{added or 'a hook, a prompt or some other change to the backbone'}. Only the "
                "pretrained architecture is saved, with the peft adapters that merge into it."
            )

    def _write(self, folder: Path, backbone: Any) -> None:
        model, form = self._model, self._model.form
        with quietly():
            backbone.save_pretrained(folder)
            form.tokenizer.save_pretrained(folder)
        head = {key: value.cpu().contiguous() for key, value in model.head.state_dict().items()}
        save_file(head, folder / "head.safetensors")
        if isinstance(model, RoutedModel):
            save_file(
                {k: own.cpu().contiguous() for k, own in model.added().items()}, folder / ROUTING
            )
        about = {
            "format": FORMAT,
            "classes": self.classes,
            "til": model.til,
            "routed": isinstance(model, RoutedModel),
            "seen": int(model.seen),
            "depths": 1 + len(model.inner_blocks),
            "form": type(form).__name__,
            "arguments": [form.labels, form.class_tasks, form.max_length, form.relations],
        }
        (folder / "predictor.json").write_text(json.dumps(about, indent=1), encoding="utf-8")

    @classmethod
    def load(cls, folder: str | Path) -> "Predictor":
        """Read what `save` wrote.

        Args:
            folder: The folder that was saved to.

        Returns:
            The predictor, on the CPU.
        """
        try:
            about = json.loads(Path(folder, "predictor.json").read_bytes())
            head = _head_of(load_file(Path(folder, "head.safetensors")))
            with quietly():
                tokenizer = transformers.AutoTokenizer.from_pretrained(
                    folder, trust_remote_code=False
                )
            backbone, lacking = load_network(transformers.AutoModel, folder)
            if lacking or not ordinary_ids(tokenizer, 1):
                raise ValueError(f"it lacks {lacking[0] if lacking else 'its tokenizer'}")
            form = FORMS[about["form"]](tokenizer, *about["arguments"])
            routing = load_file(Path(folder, ROUTING)) if about.get("routed") else None
        except (OSError, ValueError, KeyError, SafetensorError) as error:
            raise UserError(f"{folder} does not hold a saved predictor: {error}") from None
        model = probe_width_and_batching(Model(backbone, head, form, til=about["til"]).eval())
        model = read_at_depths(model, about.get("depths", 1))
        model = RoutedModel.around(model, routing) if routing else model
        model.seen.fill_(about["seen"])
        return cls(model, about["classes"])


def _head_of(tensors: dict[str, torch.Tensor]) -> nn.Module:
    if "0.sigma" in tensors:
        return Ensemble.for_prediction(tensors)
    kinds: dict[frozenset, Any] = {frozenset(kind.__annotations__): kind for kind in FITTED}
    return kinds.get(frozenset(tensors), LinearHead)(**tensors)


def _addition(model: Model, backbone: Any) -> str | None:
    """The first part that the pretrained architecture does not have."""
    if type(model) not in (Model, RoutedModel):
        return f"its class, {type(model).__name__}"
    with torch.device("meta"), quietly():
        plain = transformers.AutoModel.from_config(
            copy.deepcopy(backbone.config), trust_remote_code=False
        )
    usual = dict(plain.named_modules())
    for name, part in backbone.named_modules():
        if not isinstance(part, type(usual.get(name))):
            return f"the {type(part).__name__} at backbone.{name}"
    return None
