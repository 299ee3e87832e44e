"""A saved predictor's folder: a Transformers model, a head, and predictor.json."""

import copy
import json
import math
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from jlt_nb.data import pairs
from jlt_nb.errors import UserError
from jlt_nb.methods.kernel_discriminant import Ensemble
from jlt_nb.models import forms, generative_forms, networks, trial_passes
from jlt_nb.models.adapters import merged
from jlt_nb.models.blocks import evenly_spaced
from jlt_nb.models.fitted_heads import ClassGaussians, NearestMean, RandomRelu
from jlt_nb.models.heads import LinearHead, UserHead
from jlt_nb.models.model import Model
from jlt_nb.models.random_feature_head import RandomFeatureHead
from jlt_nb.models.routed import RoutedModel
from jlt_nb.models.rows import Row
from jlt_nb.models.task_adapters import with_active_merged
from jlt_nb.state import tensor_file
from jlt_nb.state.kinds import Context
from jlt_nb.state.reader import Reader
from jlt_nb.state.writer import Writer

FORMAT = 2
DESCRIPTION = "predictor.json"
HEAD = "head.safetensors"
ROUTING = "routing.safetensors"
FITTED_HEADS = (RandomFeatureHead, NearestMean, RandomRelu, ClassGaussians)
HEADS = (LinearHead, Ensemble, UserHead, *FITTED_HEADS)
FORMS: dict[str, Any] = {
    name: value
    for module in (forms, generative_forms)
    for name, value in vars(module).items()
    if isinstance(value, type) and issubclass(value, forms.Form)
}
TRIED_ROWS = 8  # on which a saved model is compared with the one in memory
CPU = torch.device("cpu")


def save(folder: Path, model: Model, classes: Sequence[str]) -> None:
    if type(model.head) not in HEADS or type(model.form) not in FORMS.values():
        raise UserError(
            "Only a built-in head or a JLT head, on a built-in input form, can be saved."
        )
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} is in use. Save to a new or empty folder.")
    try:
        with trial_passes.trying(f"This predictor cannot be saved in {folder}."):
            backbone = with_active_merged(merged(model.backbone))
            _write(folder, model, backbone, classes)
            _check_loads_alike(folder, model, _addition(model, backbone))
    except UserError:
        for file in folder.glob("*"):
            if file.is_file():
                file.unlink()
        raise


def load(folder: Path) -> tuple[Model, list[str]]:
    """The model, on the CPU, and the name of each class."""
    try:
        about = json.loads((folder / DESCRIPTION).read_bytes())
        if about["format"] > FORMAT:
            raise ValueError("a later release saved it. Upgrade jlt-nb")
        tokenizer = networks.load_tokenizer(folder)
        backbone, missing = _load_backbone(folder)
        if missing or not trial_passes.ordinary_ids(tokenizer, 1):
            raise ValueError(f"it lacks {missing[0] if missing else 'its tokenizer'}")
        about = _upgraded(about, backbone)
        head = _load_head(folder, about["users_head"])
        form = FORMS[about["form"]](
            tokenizer, *about["arguments"], forms.Wording(**about["wording"])
        )
        routing = load_file(folder / ROUTING) if about["adapted_layers"] else None
    except (OSError, ValueError, KeyError, SafetensorError) as error:
        raise UserError(f"{folder} does not hold a saved predictor: {error}") from None
    is_decoder = isinstance(form, forms.DecoderForm)
    extractor = trial_passes.checked_extractor(backbone, tokenizer, is_decoder=is_decoder)
    extractor = replace(extractor, separator=about["separator"])
    blocks = evenly_spaced(backbone, about["depths"])
    extractor = trial_passes.with_inner_blocks(extractor, backbone, tokenizer, blocks)
    model: Model
    if routing:
        model = RoutedModel(backbone, head, form, extractor=extractor, til=about["til"])
        model.load_routing(about["adapted_layers"], routing)
    else:
        model = Model(backbone, head, form, extractor=extractor, til=about["til"])
    model.seen.fill_(about["seen"])
    return model.eval(), about["classes"]


def _upgraded(about: dict[str, Any], backbone: nn.Module) -> dict[str, Any]:
    """The description of a format 1 folder, as today's would have it."""
    if about["format"] == FORMAT:
        return about
    layers = []
    if about.get("routed"):
        pattern = r".*\.(query|value|[qv](_proj|_lin)?|query_key_value|qkv_proj|Wqkv)"
        modules = backbone.named_modules()
        layers = [
            name
            for name, layer in modules
            if re.fullmatch(pattern, name) and isinstance(layer, nn.Linear)
        ]
    unstated = {"depths": 1, "separator": None, "users_head": None, "adapted_layers": layers}
    return unstated | {"wording": {"shared_start_in_prompt": False}} | about


def _write(folder: Path, model: Model, backbone: Any, classes: Sequence[str]) -> None:
    form = model.form
    with networks.quietly():
        backbone.save_pretrained(folder)
        form.tokenizer.save_pretrained(folder)
    adapted_layers = []
    if isinstance(model, RoutedModel):
        adapted_layers = model.adapted_layers()
        _save_tensors(model.routing_tensors(), folder / ROUTING)
    about = {
        "format": FORMAT,
        "classes": classes,
        "til": model.til,
        "seen": int(model.seen),
        "depths": 1 + len(model.extractor.inner_blocks),
        "separator": model.extractor.separator,
        "adapted_layers": adapted_layers,
        "users_head": _save_head(folder, model.head),
        "form": type(form).__name__,
        "arguments": [form.labels, form.class_tasks, form.max_length, form.relations],
        "wording": form.wording._asdict(),
    }
    (folder / DESCRIPTION).write_text(json.dumps(about, indent=1), encoding="utf-8")


def _save_tensors(tensors: dict[str, Tensor], file: Path) -> None:
    save_file({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}, file)


def _save_head(folder: Path, head: nn.Module) -> dict[str, Any] | None:
    """A user's module is stored as a checkpoint stores it. Returns what else such a head has."""
    if not isinstance(head, UserHead):
        _save_tensors(head.state_dict(), folder / HEAD)
        return None
    writer = Writer(Context(CPU))
    writer.add_value("head", head.module)
    if writer.problem():
        raise UserError(f"This predictor cannot be saved: {writer.problem()}.")
    writer.save(folder / HEAD, FORMAT)
    sizes = {"width": head.width, "outputs": head.outputs, "over_tokens": head.over_tokens}
    _load_head(folder, sizes)  # which refuses a module that holds a function
    return sizes


def _load_head(folder: Path, users_head: dict[str, Any] | None) -> nn.Module:
    if users_head:
        tree, file, _ = tensor_file.read(folder / HEAD)
        return UserHead(Reader(tree, file, Context(CPU)).value("head"), **users_head)
    tensors: dict[str, Any] = load_file(folder / HEAD)
    if "0.sigma" in tensors:
        return Ensemble.for_prediction(tensors)
    for kind in FITTED_HEADS:
        if kind.__annotations__.keys() == tensors.keys():
            return kind(**tensors)
    return LinearHead(**tensors)


def _load_backbone(folder: Path) -> tuple[Any, list[str]]:
    config = networks.load_config(folder)
    if networks.is_t5_like(config) and not config.is_encoder_decoder:
        return networks.load_for_kind(folder, "encoder")
    return networks.load_backbone(folder)


def _check_loads_alike(folder: Path, model: Model, addition: str | None) -> None:
    rows = _tried_rows(model)
    states = model.sharing_backbone(autocast=False).infer(rows)
    # Merging adapters rounds. A part that is not saved must have next to no effect.
    within = trial_passes.ROUNDING / 100 if addition else trial_passes.ROUNDING
    if not trial_passes.succeeds(
        lambda: trial_passes.close(load(folder)[0].infer(rows), states, within)
    ):
        raise UserError(
            "This predictor cannot be saved: it would load with other predictions, because of "
            f"{addition or 'a hook, a prompt or some other change to the backbone'}. Only the "
            "pretrained architecture is saved, with the peft adapters that merge into it."
        )


def _tried_rows(model: Model) -> list[Row]:
    form = model.form
    labels = form.labels[:: math.ceil(len(form.labels) / TRIED_ROWS)]
    texts = ["a " * length + label for length, label in enumerate(labels)]
    texts.append("one more row, for a stream of one class")
    if form.relations:
        texts = [f"[E11] {text} [E12] [E21] a [E22]" for text in texts]
    if form.wording.pair_columns:
        texts = [pairs.joined(text, "a") for text in texts]
    return [form.unlabelled_row(text, 0 if model.til else None) for text in texts]


def _addition(model: Model, backbone: Any) -> str | None:
    """The first part that the pretrained architecture does not have."""
    if type(model) not in (Model, RoutedModel):
        return f"its class, {type(model).__name__}"
    with torch.device("meta"), networks.quietly():
        plain = transformers.AutoModel.from_config(
            copy.deepcopy(backbone.config), trust_remote_code=False
        )
    usual = dict(plain.named_modules())
    for name, part in backbone.named_modules():
        if name and not isinstance(part, type(usual.get(name))):
            return f"the {type(part).__name__} at backbone.{name}"
    return None
