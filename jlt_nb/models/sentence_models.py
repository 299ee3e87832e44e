"""A warning if a run ignores a sentence-transformers model's pooling, layers or prompt."""

import json
from pathlib import Path
from typing import Any

from jlt_nb.errors import warn
from jlt_nb.models.forms import Form
from jlt_nb.models.pretrained import Pretrained


def warn_of_unused_declarations(pretrained: Pretrained, form: Form) -> None:
    has_prompt = form.wording.template is not None
    unused = unused_declarations(pretrained.folder, form.mean_pooled, has_prompt)
    if unused:
        warn(
            f"{pretrained.settings.backbone} is published with {' and '.join(unused)}, which this "
            "run does not apply. So its features are not that model's sentence embeddings."
        )


def unused_declarations(folder: Path, is_mean_pooled: bool, has_prompt: bool) -> list[str]:
    """In words, each thing that sets the model's published embedding apart from our feature."""
    unused = []
    for module in _read(folder / "modules.json") or []:
        kind = module["type"].rpartition(".")[2]
        if kind == "Pooling":
            modes = _pooling_modes(_read(folder / module["path"] / "config.json") or {})
            if is_mean_pooled and modes != ["mean"]:
                unused.append(f"{' and '.join(modes)} pooling")
        elif kind not in ("Transformer", "Normalize"):
            unused.append(f"a {kind} layer")
    prompts = (_read(folder / "config_sentence_transformers.json") or {}).get("prompts") or {}
    declared = [prompt for prompt in prompts.values() if prompt]
    if declared and not has_prompt:
        unused.append(f"a prompt, such as {declared[0]!r}")
    return unused


def _pooling_modes(config: dict[str, Any]) -> list[str]:
    """The config has one flag for each mode or, in later versions, the modes' names."""
    modes = config.get("pooling_mode")
    if isinstance(modes, str):
        return [modes]
    flags = [key for key, is_on in config.items() if key.startswith("pooling_mode_") and is_on]
    return modes or [flag.split("_")[2] for flag in flags]


def _read(file: Path) -> Any:
    if not file.is_file():
        return None
    return json.loads(file.read_bytes())
