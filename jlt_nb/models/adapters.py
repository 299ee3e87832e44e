"""LoRA through peft, over pretrained weights that all copies of a model share.

Those weights become buffers that are not persistent. So `parameters()` and `state_dict()` hold
only what is trained, and optimizers, averages and checkpoints need not know about adapters.
"""

import copy
import sys
import warnings
from collections.abc import Iterator
from typing import Any, Self

import torch
from torch import nn

from jlt_nb.config.settings import Lora
from jlt_nb.errors import UserError, unknown

EVERY_LAYER = "all-linear"  # peft's name


class Shared(nn.Parameter):
    """A pretrained weight that never changes."""

    checksum: int

    def __deepcopy__(self, memo: dict) -> Self:
        return self


def share(network: nn.Module) -> None:
    """Freeze a network's weights, and have every copy of the network share them."""
    for weight in network.requires_grad_(False).parameters():
        weight.__class__ = Shared
        weight.checksum = checksum(weight)  # type: ignore[attr-defined]


def usual_targets(backbone: Any) -> list[str] | str:
    """The layers that peft adapts in this architecture, or EVERY_LAYER if it names none."""
    from peft.utils import TRANSFORMERS_MODELS_TO_LORA_TARGET_MODULES_MAPPING as targets

    architecture = backbone.config.get_text_config().model_type
    return list(targets[architecture]) if architecture in targets else EVERY_LAYER


def _targets(backbone: Any, lora: Lora) -> list[str] | str:
    if lora.targets is None:
        return usual_targets(backbone)
    if lora.targets == (EVERY_LAYER,):
        return EVERY_LAYER
    modules = dict(backbone.named_modules())
    for target in lora.targets:  # peft would be content if any one of them matched
        if not any(f".{name}".endswith(f".{target}") for name in modules):
            layers = [name for name in modules if modules[name]._parameters and "." in name]
            raise unknown("lora target", target, sorted({name.split(".")[-1] for name in layers}))
    return list(lora.targets)


def adapt(backbone: Any, lora: Lora, tokens: range) -> list[str]:
    """Add adapters, and trainable embeddings for `tokens`. Returns the adapted layers' names."""
    import peft

    config = peft.LoraConfig(
        r=lora.r,
        lora_alpha=lora.alpha,  # type: ignore[arg-type]
        lora_dropout=lora.dropout,
        target_modules=_targets(backbone, lora),
        trainable_token_indices=list(tokens) or None,
    )
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "fan_in_fan_out")  # peft puts it right by itself
            peft.inject_adapter_in_model(config, backbone)
    except ValueError as error:
        cause = " ".join(str(error).split())[:200]
        raise UserError(f"peft cannot adapt these layers. Set lora's targets. ({cause})") from None
    for module, name, weight in _shared(backbone):
        delattr(module, name)
        module.register_buffer(name, weight, persistent=False)
    modules = backbone.named_modules()
    adapted = [name for name, layer in modules if isinstance(layer, peft.tuners.lora.LoraLayer)]
    return sorted({name.split(".")[-1] for name in adapted})


def merged(backbone: Any) -> Any:
    """The backbone with peft's adapters merged into its weights. The original is not changed."""
    if "peft" not in sys.modules:
        return backbone
    import peft

    if isinstance(backbone, peft.PeftModel):
        backbone = backbone.get_base_model()
    wrapper = peft.utils.other.AuxiliaryTrainingWrapper
    replacements: dict[int, Any] = {id(weight): weight for weight in backbone.parameters()}
    for module in backbone.modules():
        if isinstance(module, wrapper | peft.tuners.tuners_utils.BaseTunerLayer):
            layer = _with_parameters(copy.deepcopy(module), clone=True)
            if isinstance(layer, wrapper):
                layer = layer.unload_and_optionally_merge_module(True, False, None)
            else:
                if not (layer.merged or layer.disable_adapters):
                    layer.merge()
                layer = layer.get_base_layer()
            replacements[id(module)] = layer.cpu()
    plain = _with_parameters(copy.deepcopy(backbone, replacements), clone=False)
    plain._hf_peft_config_loaded = False  # or transformers would save only adapters
    return plain


def _with_parameters(network: Any, clone: bool) -> Any:
    """Turn the shared weights back into ordinary parameters."""
    for module, name, weight in _shared(network):
        data = weight.data.clone() if clone else weight.data
        setattr(module, name, nn.Parameter(data, requires_grad=False))
    return network


def _shared(network: nn.Module) -> Iterator[tuple[nn.Module, str, Shared]]:
    for module in network.modules():
        for name, weight in (module._parameters | module._buffers).items():
            if isinstance(weight, Shared):
                yield module, name, weight


def check_shared_unchanged(backbone: nn.Module) -> None:
    if any(checksum(weight) != weight.checksum for *_, weight in _shared(backbone)):
        raise UserError(
            "The method changed a pretrained weight, as merging an adapter does. With `lora` those "
            "are shared with teachers and left out of checkpoints. Leave `lora` unset, and add "
            "peft's adapters in the method's `setup`."
        )


def checksum(tensor: torch.Tensor) -> int:
    """A number that almost any change to the tensor changes."""
    return int(tensor.detach().float().view(torch.int32).sum(dtype=torch.int32))
