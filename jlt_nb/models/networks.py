"""Loading a transformers network from a folder. Only safetensors are read, and no code is run."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.models.auto import modeling_auto

from jlt_nb.config import hub
from jlt_nb.config.catalogue import Kind, known_kind
from jlt_nb.errors import UserError
from jlt_nb.seeding import seeded


@contextmanager
def quietly() -> Iterator[None]:
    """Hide the loader's progress bars, and its notes on the pretraining heads that go unused."""
    logging = transformers.logging
    verbosity = logging.get_verbosity()
    had_bars = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()


def load_config(folder: Path) -> Any:
    with quietly():
        return transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)


def load_tokenizer(folder: Path) -> Any:
    with quietly():
        return transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)


def declared_kind(name: str, config: Any) -> Kind:
    """Whether a backbone's config makes it an encoder or a decoder."""
    model_type = config.model_type
    if is_t5_like(config):
        return "encoder"
    if getattr(config, "is_encoder_decoder", False):
        if model_type in modeling_auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES:
            return "encoder"  # it writes no label here, and has class heads as an encoder does
    else:
        kind = known_kind(name)
        if kind:
            return kind
        if model_type in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES:
            return "encoder"
        if model_type in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
            return "decoder"
    raise UserError(f"{name} is a {model_type} model; use a model of plain text.")


def is_t5_like(config: Any) -> bool:
    """Whether it is an encoder-decoder whose encoder is published for use on its own."""
    return (
        config.model_type in modeling_auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES
        and config.model_type in modeling_auto.MODEL_FOR_TEXT_ENCODING_MAPPING_NAMES
    )


def load_for_kind(folder: Path, kind: Kind, **options: Any) -> tuple[Any, list[str]]:
    """A decoder with its LM head, or an encoder with no head. Of T5, only the encoder is loaded."""
    if kind == "decoder":
        return load_network(transformers.AutoModelForCausalLM, folder, **options)
    if is_t5_like(load_config(folder)):
        options["is_encoder_decoder"] = False
        return load_network(transformers.AutoModelForTextEncoding, folder, **options)
    return load_backbone(folder, **options)


def load_backbone(folder: Path, **options: Any) -> tuple[Any, list[str]]:
    """A network with no head, and without BERT's pooler, which no feature uses."""
    network, missing = load_network(transformers.AutoModel, folder, **options)
    if getattr(network, "pooler", None) is not None:
        network.pooler = None
    return network, [name for name in missing if "pooler" not in name]


def load_network(auto: Any, folder: Path, **options: Any) -> tuple[Any, list[str]]:
    """A network in float32, and the names of the weights that its files lack.

    transformers must not download code, such as compiled kernels from the Hub. It would do so in
    three cases: on CUDA, if config.json names a kernel, or for certain architectures.
    Nor must it ask the Hub to convert pickled weights to safetensors.
    """
    os.environ.update(USE_HUB_KERNELS="NO", DISABLE_SAFETENSORS_CONVERSION="1")
    # Loading uses random numbers, and how many depends on the device. With a seed of its own, that
    # does not change the run's later random numbers.
    with quietly(), seeded(0):
        _check_files(folder)
        network, report = auto.from_pretrained(
            folder,
            dtype=torch.float32,
            use_safetensors=True,
            trust_remote_code=False,
            use_kernels=False,
            attn_implementation=None,
            experts_implementation=None,
            output_loading_info=True,
            **options,
        )
    return network, sorted(report["missing_keys"])


def _check_files(folder: Path) -> None:
    """Refuse peft adapters, weights that are not safetensors, and kernels from the Hub."""
    if (folder / hub.ADAPTER_CONFIG).is_file():
        raise UserError(
            f"The model holds a peft adapter ({hub.ADAPTER_CONFIG}), with which nothing would "
            "train. Merge it with peft's merge_and_unload and save it to a new folder, or move it "
            "out. To measure adapters, give them as `checkpoints`."
        )
    config = load_config(folder)
    if not all(name.endswith(".safetensors") for name in _weight_files(folder, config)):
        raise OSError("some weights are not safetensors")
    if find_spec("kernels"):
        code = find_spec(config.__module__.replace("configuration_", "modeling_"))
        if code and " get_kernel(" in Path(code.origin or "").read_text("utf-8"):
            raise UserError(
                f"A {config.model_type} model would fetch and run a kernel from the Hub. "
                "Uninstall the package `kernels`, and it runs without."
            )


def _weight_files(folder: Path, config: Any) -> list[str]:
    """The files that the config or an index names for the weights, if either does."""
    name = getattr(config, "transformers_weights", None) or hub.WEIGHTS_INDEX
    if not name.endswith(".index.json"):
        return [name]
    if not (folder / name).is_file():
        return []
    return list(json.loads((folder / name).read_bytes()).get("weight_map", {}).values())
