"""Refusing settings that are each valid, but make no sense together."""

from pathlib import Path
from typing import TYPE_CHECKING

from jlt_nb.config import catalogue
from jlt_nb.config.templates import check_template
from jlt_nb.errors import UserError

if TYPE_CHECKING:
    from jlt_nb.config.settings import Settings


def check_combination(settings: "Settings") -> None:
    if settings.revision and Path(catalogue.location(settings.backbone)).is_dir():
        raise UserError(f"revision applies to a model on the Hub; {settings.backbone} is a folder.")
    if settings.layers and not (settings.probe or settings.clustering):
        raise UserError("layers repeats the probe and the clusterings, and both are off.")
    if settings.prompt is not None:
        check_template(settings.prompt, settings.pair_columns, settings.tells_task)
    check_backbone_kind(settings, catalogue.known_kind(settings.backbone))
    _check_checkpoints(settings)
    _check_scenario(settings)
    _check_form(settings)
    _check_training(settings)


def check_backbone_kind(settings: "Settings", kind: str | None) -> None:
    """Refuse what needs a decoder, if the backbone is known to be an encoder."""
    if kind != "encoder":
        return
    encoder = f"{settings.backbone} is an encoder"
    if settings.traits.generative:
        raise UserError(f"{settings.title} generates text, so it needs a decoder; {encoder}.")
    if settings.traits.needs_decoder:
        raise UserError(f"{settings.title} needs a decoder; {encoder}.")
    if settings.chat:
        raise UserError(f"`chat` needs a decoder to write the reply; {encoder}.")
    if settings.classifier != "lm":
        raise UserError(
            f"`classifier` replaces a decoder's LM head; {encoder}, which has linear heads anyway."
        )


def _check_checkpoints(settings: "Settings") -> None:
    if settings.method == "checkpoints" and not settings.checkpoints:
        raise UserError("Give `checkpoints`: one folder or Hub id for each task.")
    if not settings.checkpoints:
        return
    if settings.method not in ("checkpoints", catalogue.class_path("checkpoints")):
        raise UserError(f"A run on `checkpoints` trains nothing, so it takes no {settings.method}.")
    if settings.lora or settings.jlt_in_training or settings.classifier != "lm":
        raise UserError(
            "A run on `checkpoints` trains nothing, so it takes no lora, jlt_in_training or "
            "classifier. Adapters and heads are read from the checkpoints."
        )


def _check_scenario(settings: "Settings") -> None:
    if settings.traits.generative and settings.scenario == "til":
        raise UserError(
            f"{settings.title} needs scenario cil or dil: a generated label may belong to no task."
        )
    if settings.shares_labels and not settings.traits.shares_labels:
        raise UserError(
            f"{settings.title} needs each class to belong to one task, and in DIL the tasks "
            "share them."
        )


def _check_form(settings: "Settings") -> None:
    uses = {
        "`prompt`": settings.prompt is not None,
        "`chat`": settings.chat,
        "pair in `text_column`": bool(settings.pair_columns),
    }
    for name, is_used in uses.items():
        if is_used and settings.traits.own_form:
            raise UserError(
                f"{settings.title} has an input form of its own, so it takes no {name}."
            )


def _check_training(settings: "Settings") -> None:
    traits = settings.traits
    title = settings.title
    if traits.adapts and (settings.lora or settings.jlt_in_training):
        raise UserError(
            f"{title} trains adapters of its own, so it takes neither lora nor jlt_in_training."
        )
    if settings.jlt_in_training and traits.frozen:
        raise UserError(f"jlt_in_training needs a backbone that trains, unlike {title}.")
    if settings.jlt_in_training and not traits.has_head:
        raise UserError(f"jlt_in_training needs a head that trains, unlike {title}.")
    if settings.lora and traits.frozen and not traits.has_head:
        raise UserError(f"lora needs a method that trains the backbone, unlike {title}.")
    has_own_head = traits.generative or traits.frozen or not traits.has_head
    if settings.classifier != "lm" and has_own_head:
        raise UserError(f"{title} has a head of its own, so it takes no `classifier`.")
    if traits.replays and settings.batch_size < 2:
        raise UserError(f"{settings.method} needs batch_size 2 or more: half a batch is replayed.")
