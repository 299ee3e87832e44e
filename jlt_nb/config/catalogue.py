"""The names that settings accept, with the facts about each that need no torch."""

import ast
import json
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, NamedTuple

from jlt_nb.config.declarations import (
    CheckedValues,
    Declaration,
    Traits,
    defaults_of,
    options_from_schema,
)
from jlt_nb.config.hashing import syntax_hash

Kind = Literal["encoder", "decoder"]


class Backbone(NamedTuple):
    hub_id: str
    kind: Kind
    family: str

    @property
    def title(self) -> str:
        """Its name in print."""
        name = self.hub_id.partition("/")[2].removesuffix("-cased")
        if name.startswith("all-"):
            return self.family
        if self.kind == "encoder":
            return self.family + name[len(self.family) :]
        return name[0].upper() + name[1:]


BACKBONES = {
    "minilm": Backbone("sentence-transformers/all-MiniLM-L6-v2", "encoder", "MiniLM"),
    "mpnet": Backbone("sentence-transformers/all-mpnet-base-v2", "encoder", "MPNet"),
    "bart-base": Backbone("facebook/bart-base", "encoder", "BART"),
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
    **{
        f"qwen3-{size}b-base": Backbone(f"Qwen/Qwen3-{size}B-Base", "decoder", "Qwen3-Base")
        for size in ("0.6", "1.7", "4", "8")
    },
}

_COMMITS = files("jlt_nb.config").joinpath("commits.txt").read_text("utf-8").splitlines()[1:]
COMMITS: dict[str, str] = dict(map(str.split, _COMMITS))  # by Hub id

# KLDA's authors give σ for these families. Their MiniLM is paraphrase-MiniLM, not this one.
KLDA_SIGMA = {
    BACKBONES[name].hub_id: sigma
    for name, sigma in {
        "minilm": 1e-2,
        "bert-base": 5e-3,
        "roberta-large": 5e-3,
        "bart-base": 1e-4,
    }.items()
}


def location(backbone: str) -> str:
    """The Hub id or the folder that a backbone's name stands for."""
    if backbone in BACKBONES:
        return BACKBONES[backbone].hub_id
    return backbone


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
    if architecture.endswith("ForCausalLM"):
        return "decoder"
    return None


class Benchmark(NamedTuple):
    """How the paper trains on a dataset. `data.READERS` has each one's function."""

    epochs: int = 5  # for each task
    max_length: int | None = None  # tokens; None fits the texts


BENCHMARKS = {
    "demo": Benchmark(max_length=64),
    "clinc150": Benchmark(max_length=64),
    "banking77": Benchmark(max_length=64),
    "hwu64": Benchmark(max_length=64),
    "fewrel": Benchmark(max_length=128),
    "tacred": Benchmark(max_length=128),
    "topic3": Benchmark(epochs=3, max_length=256),
}

JLT_LR, JLT_EPOCHS = 5e-4, 3  # the paper's Table 8


class JltHead(NamedTuple):
    """A built-in JLT head, as the exhibits describe it."""

    title: str
    saw: str  # the data that it was fitted on
    fair: bool  # in CIL
    fitted_by: str | None = None  # None for a by-product of another head, which `jlt` cannot name
    path: str = ""  # module:Class, under jlt_nb.measures.jlt


_TUNED, _REGRESSED = "this recipe, on the first token", "logistic regression, on all label tokens"
_WHOLE = "this recipe, on all label tokens"
_OLD, _ROW = "task id and old data", "one stored row a class"
JLT_HEADS = {
    "per_task": JltHead("per-task JLT", _OLD, False, _TUNED, "tuned:PerTask"),
    "per_task_label": JltHead("per-task JLT on labels", _OLD, False, _WHOLE, "tuned:PerTaskLabel"),
    "per_task_untrained": JltHead("untrained control", _OLD, False, _TUNED, "tuned:Untrained"),
    "current": JltHead("last-task JLT", "current task only", True, _TUNED, "tuned:Current"),
    "post_hoc": JltHead("post-hoc JLT", _ROW, True, _WHOLE, "tuned:PostHoc"),
    "seen": JltHead("all-data head", "all old data", False, _REGRESSED, "regressed:Seen"),
    "replay": JltHead("replay head", _ROW, True, _REGRESSED, "regressed:Replay"),
    "anchored": JltHead(
        "anchored head", f"statistics and {_ROW}", True, "linear discriminant", "anchored:Anchored"
    ),
    "anchored_0": JltHead("anchored head without anchors", "statistics only", True),
    "frozen": JltHead("frozen baseline", "statistics of the untrained backbone", True),
}
JLT_PROTOCOLS = tuple(name for name, head in JLT_HEADS.items() if head.fitted_by)


# Each built-in method's title, and its `module:Class` under jlt_nb.methods.
METHOD_CLASSES = {
    "base": ("Base", "base:Method"),
    "joint": ("Joint", "joint:Joint"),
    "er": ("ER", "er:ER"),
    "derpp": ("DER++", "derpp:Derpp"),
    "clser": ("CLS-ER", "clser:Clser"),
    "lamol_g": ("LAMOL_g", "lamol:LamolG"),
    "lamol_t": ("LAMOL_t", "lamol:LamolT"),
    "l2kd": ("L2KD", "l2kd:L2KD"),
    "lamol_kd": ("LAMOL_KD", "lamol_kd:LamolKD"),
    "pcll": ("PCLL", "pcll:PCLL"),
    "seq_star": ("SEQ*", "seq_star:SeqStar"),
    "klda": ("KLDA", "klda:KLDA"),
    "klda_e": ("KLDA-E", "klda:KLDAEnsemble"),
    "ewc": ("EWC", "ewc:EWC"),
    "lwf": ("LwF", "lwf:LwF"),
    "olora": ("O-LoRA", "olora:OLora"),
    "routed_lora": ("Routed LoRA", "routed_lora:RoutedLora"),
    "ncm": ("NCM", "ncm:NCM"),
    "ranpac": ("RanPAC", "ranpac:RanPAC"),
    "fecam": ("FeCAM", "fecam:FeCAM"),
    "anchored_replay": ("Anchored replay", "anchored_replay:AnchoredReplay"),
    "checkpoints": ("Checkpoints", "checkpoints:Checkpoints"),
}
METHODS_PACKAGE = "jlt_nb.methods"
# What those classes declare, and a hash of each one's source. `make index` writes it.
INDEX_FILE = Path(__file__).with_name("methods.json")
_INDEX = json.loads(INDEX_FILE.read_bytes())


@dataclass(frozen=True)
class MethodEntry:
    """A built-in method, as the index has it."""

    name: str
    title: str
    traits: Traits
    option_schemas: dict[str, Any]

    @cached_property
    def options(self) -> type[CheckedValues]:
        return options_from_schema(self.option_schemas)

    @cached_property
    def declaration(self) -> Declaration:
        return Declaration(self.name, self.traits, defaults_of(self.options))


METHODS = {
    name: MethodEntry(name, METHOD_CLASSES[name][0], Traits(**entry["traits"]), entry["options"])
    for name, entry in _INDEX["methods"].items()
}


def class_path(method: str) -> str:
    """A built-in method's whole `module:Class`."""
    return f"{METHODS_PACKAGE}.{METHOD_CLASSES[method][1]}"


def method_syntax(module: str) -> list[ast.stmt]:
    """The statements of a module of jlt_nb.methods, which is not imported."""
    file = Path(__file__).parents[1] / "methods" / f"{module.rpartition('.')[2]}.py"
    return ast.parse(file.read_bytes()).body


@cache
def is_edited(module: str) -> bool:
    """Whether a module of jlt_nb.methods, or another that it imports, is not as it was shipped."""
    if not module.startswith(f"{METHODS_PACKAGE}."):
        return False
    statements = method_syntax(module)
    if syntax_hash(statements) != _INDEX["sources"].get(module):
        return True
    imports = [node.module or "" for node in statements if isinstance(node, ast.ImportFrom)]
    return any(is_edited(imported) for imported in imports)
