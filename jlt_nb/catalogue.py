"""The names that settings accept, with the facts about each that need no torch."""

import json
import operator
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

Kind = Literal["encoder", "decoder"]


class Backbone(NamedTuple):
    hub_id: str
    kind: Kind
    family: str


BACKBONES = {
    "minilm": Backbone("sentence-transformers/all-MiniLM-L6-v2", "encoder", "MiniLM"),
    "bert-base": Backbone("google-bert/bert-base-cased", "encoder", "BERT"),
    "bert-large": Backbone("google-bert/bert-large-cased", "encoder", "BERT"),
    "roberta-base": Backbone("FacebookAI/roberta-base", "encoder", "RoBERTa"),
    "roberta-large": Backbone("FacebookAI/roberta-large", "encoder", "RoBERTa"),
    **{
        f"pythia-{size}": Backbone(f"EleutherAI/pythia-{size}", "decoder", "Pythia")
        for size in ("14m", "31m", "70m", "160m", "410m", "1.4b", "2.8b", "6.9b")
    },
    **{
        f"pythia-{size}-deduped": Backbone(
            f"EleutherAI/pythia-{size}-deduped", "decoder", "Pythia-deduped"
        )
        for size in ("70m", "160m", "410m", "1.4b", "2.8b", "6.9b")
    },
    "smollm2-135m": Backbone("HuggingFaceTB/SmolLM2-135M", "decoder", "SmolLM2"),
    "llama3.2-1b": Backbone("meta-llama/Llama-3.2-1B", "decoder", "Llama"),
    "llama3.2-3b": Backbone("meta-llama/Llama-3.2-3B", "decoder", "Llama"),
    "llama3.1-8b": Backbone("meta-llama/Llama-3.1-8B", "decoder", "Llama"),
    "qwen2-0.5b": Backbone("Qwen/Qwen2-0.5B", "decoder", "Qwen2"),
    "qwen2.5-0.5b": Backbone("Qwen/Qwen2.5-0.5B", "decoder", "Qwen2.5"),
    **{
        f"qwen3-{size}b": Backbone(f"Qwen/Qwen3-{size}B", "decoder", "Qwen3")
        for size in ("0.6", "1.7", "4", "8")
    },
}


def known_kind(backbone: str) -> Kind | None:
    """A backbone's kind, if its name or its folder's config settles that without loading it."""
    if backbone in BACKBONES:
        return BACKBONES[backbone].kind
    for entry in BACKBONES.values():
        if entry.hub_id == backbone:
            return entry.kind
    try:
        architecture = json.loads(Path(backbone, "config.json").read_bytes())["architectures"][0]
    except (OSError, ValueError, LookupError, TypeError):
        return None
    if architecture.endswith(("ForMaskedLM", "BertModel", "RobertaModel")):
        return "encoder"
    return "decoder" if architecture.endswith("ForCausalLM") else None


# Epochs per task and maximum length in the paper. Other data gets OWN_DATA_PROTOCOL.
PROTOCOLS = {
    "demo": (5, 64),
    "clinc150": (5, 64),
    "banking77": (5, 64),
    "fewrel": (5, 128),
    "tacred": (5, 128),
    "topic3": (3, 256),
}
OWN_DATA_PROTOCOL = (5, 128)

CLUSTERINGS = ("kmeans", "gmm", "spectral", "agglomerative", "deep")

JLT_LR, JLT_EPOCHS = 5e-4, 3  # the paper's Table 8

# What each JLT head was allowed to see, and whether that is fair in CIL. `frozen` is the
# baseline that is stored beside `anchored`.
JLT_PROTOCOLS = ("per_task", "current", "seen", "replay", "anchored")
JLT_SAW = {
    "per_task": ("task id and old data", False),
    "current": ("current task only", True),
    "seen": ("all old data", False),
    "replay": ("one stored row a class", True),
    "anchored": ("statistics and one stored row a class", True),
    "anchored_0": ("statistics only", True),
    "frozen": ("statistics of the untrained backbone", True),
}


class Options(BaseModel):
    """A method's hyper-parameters. Each method's docstring gives the paper's symbols."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class DerppOptions(Options):
    logit_weight: float = Field(0.5, ge=0)
    replay_weight: float = Field(0.5, ge=0)


class ClserOptions(Options):
    logit_weight: float = Field(0.1, ge=0)
    fast_probability: float = Field(0.9, ge=0, le=1)
    slow_probability: float = Field(0.7, ge=0, le=1)
    decay: float = Field(0.999, ge=0, le=1)
    evaluate: Literal["slow", "working"] = "slow"


class SamplingOptions(Options):
    sample_ratio: float = Field(0.2, ge=0)
    top_k: int = Field(20, ge=1)


class LamolOptions(SamplingOptions):
    lm_weight: float = Field(0.25, ge=0)


class DistillingOptions(LamolOptions):
    temperature: float = Field(2.0, gt=0)


class PcllOptions(SamplingOptions):
    top_p: float = Field(0.95, gt=0, le=1)
    vae_weight: float = Field(1.0, ge=0)


class SeqStarOptions(Options):
    standardize: bool = True
    # Stored only when on. A default that is stored would change the identity of existing runs.
    cosine: bool = Field(False, exclude_if=operator.not_)


class KldaOptions(Options):
    sigma: float | None = Field(None, gt=0)
    features: int = Field(5000, ge=1)


class KldaEnsembleOptions(KldaOptions):
    members: int = Field(5, ge=1)


class MethodEntry(NamedTuple):
    title: str
    path: str  # module:Class, under jlt_nb.methods
    options: type[Options] = Options
    generative: bool = False  # needs a decoder and CIL
    frozen: bool = False  # its backbone does not change from task to task
    has_head: bool = True  # JLT needs one


METHODS = {
    "base": MethodEntry("Base", "base:Method"),
    "joint": MethodEntry("Joint", "joint:Joint"),
    "er": MethodEntry("ER", "er:ER"),
    "derpp": MethodEntry("DER++", "derpp:Derpp", DerppOptions),
    "clser": MethodEntry("CLS-ER", "clser:Clser", ClserOptions),
    "lamol_g": MethodEntry("LAMOL_g", "lamol:LamolG", LamolOptions, generative=True),
    "lamol_t": MethodEntry("LAMOL_t", "lamol:LamolT", LamolOptions, generative=True),
    "l2kd": MethodEntry("L2KD", "l2kd:L2KD", DistillingOptions, generative=True),
    "lamol_kd": MethodEntry("LAMOL_KD", "lamol_kd:LamolKD", DistillingOptions, generative=True),
    "pcll": MethodEntry("PCLL", "pcll:PCLL", PcllOptions, generative=True),
    "seq_star": MethodEntry("SEQ*", "seq_star:SeqStar", SeqStarOptions, frozen=True),
    "klda": MethodEntry("KLDA", "klda:KLDA", KldaOptions, frozen=True, has_head=False),
    "klda_e": MethodEntry("KLDA-E", "klda:KLDA", KldaEnsembleOptions, frozen=True, has_head=False),
}
