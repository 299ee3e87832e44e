"""The faults of earlier releases that gave wrong scores, and the stored runs that they touch.

A fault that touches every run of a method or a measure is a number in `revisions` instead.
"""

import json
from typing import Any

from jlt_nb.config import hub
from jlt_nb.config.catalogue import BACKBONES, KLDA_SIGMA
from jlt_nb.results.record import Record
from jlt_nb.scores import LAYERS, MeasureKey

# Format 1 took every model to be causal or not as its name says, to be unmoved by padding, and to
# leave its logits as they are. That holds for these architectures.
PLAIN = (
    *("albert", "bert", "bloom", "deberta-v2", "distilbert", "gpt2", "gpt_neox", "llama"),
    *("mistral", "mixtral", "modernbert", "mpnet", "qwen2", "qwen3", "roberta", "xlm-roberta"),
)
# In these, routed LoRA adapted the same layers up to format 3 as it does today.
SAME_ADAPTED_LAYERS = (
    *("bart", "bert", "bloom", "electra", "falcon", "gemma", "gemma2", "gpt_neox", "llama"),
    *("mistral", "mixtral", "opt", "qwen2", "qwen3", "roberta", "xlm-roberta"),
)
FAMILY_ARCHITECTURES = {
    "MiniLM": "bert",
    "Pythia": "gpt_neox",
    "SmolLM2": "llama",
    "Qwen2.5": "qwen2",
}


def known_faults(record: Record) -> dict[str, str]:
    """Why some measures cannot be used, by their names, or the whole run, under `method`."""
    architecture = _architecture(record)
    causes = [
        _of_method(record, architecture),
        _of_rows(record),
        _of_backbone(record, architecture),
    ]
    faults = {}
    for cause in filter(None, causes):
        faults["method"] = cause
    if "mamba" in (architecture or ""):
        for name in record.measures:
            if MeasureKey(name).level == LAYERS:
                faults[name] = "its layers were counted one off"
    return faults


def _of_method(record: Record, architecture: str | None) -> str | None:
    method = record.declared["extends"]
    if method in ("klda", "klda_e"):
        return _of_klda(record)
    if method == "ranpac" and record.settings["method_options"].get("ridge") is None:
        return "its RanPAC chose the ridge on the latest task alone"
    if method == "routed_lora" and architecture not in (None, *SAME_ADAPTED_LAYERS):
        return f"its adapters were on other layers of a {architecture} model"
    return None


def _of_klda(record: Record) -> str | None:
    options = record.settings["method_options"]
    published = KLDA_SIGMA.get(record.model["id"])
    used = record.method[0].get("sigma", published) if record.method else published
    if published and not options.get("sigma") and used != published:
        return f"its KLDA has σ {used:.2g}, where this backbone's is {published}"
    rank = record.data["train"] - len(record.data["classes"])
    if record.trained_in == 1 and not 0 < rank < options.get("features", 5000):
        return (
            "format 1's KLDA could be wrong with one row a class, or with more rows than features"
        )
    return None


def _of_rows(record: Record) -> str | None:
    classes = len(record.data["classes"])
    if record.model.get("first_tokens") == 1 and classes > 1:
        return "all of its labels had the same first token"
    is_cut = classes < record.data.get("whole", {}).get("classes", classes)
    if is_cut and isinstance(record.settings["class_order"], int):
        return "its class order also decided which classes were kept"
    return None


def _of_backbone(record: Record, architecture: str | None) -> str | None:
    if architecture in ("t5", "mt5", "umt5"):
        return "its features came from T5's decoder"
    if record.trained_in >= 3:
        return None
    if not _family(record) and hub.stored_file(
        record.model["id"], hub.ADAPTER_CONFIG, record.commit
    ):
        return "its backbone holds a peft adapter, so it was frozen"
    if record.settings.get("dtype") == "bfloat16" and architecture == "gpt_neox":
        return "its attention ran in bfloat16, which spoils this backbone's features"
    if record.trained_in == 1 and architecture not in (None, "bart", *PLAIN):
        return f"format 1 did not check how a {architecture} model pads, attends and scales logits"
    return None


def _family(record: Record) -> str | None:
    """Of a backbone that has a short name."""
    families = {backbone.hub_id: backbone.family for backbone in BACKBONES.values()}
    return families.get(record.model["id"])


def _architecture(record: Record) -> str | None:
    """The backbone's `model_type`. It is None where the model is not at hand."""
    family = _family(record)
    if family:
        family = family.partition("-")[0]
        return FAMILY_ARCHITECTURES.get(family, family.lower())
    try:
        file = hub.stored_file(record.model["id"], "config.json", record.commit)
        config: Any = json.loads(file.read_bytes()) if file else {}
        return config.get("model_type")
    except (OSError, ValueError, AttributeError):
        return None
