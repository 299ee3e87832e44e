"""How rows pass through a backbone: in which batches, at what precision, and by which shortcut."""

import inspect
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.func import functional_call

from jlt_nb.models import staging
from jlt_nb.models.blocks import outputs_of
from jlt_nb.models.hooks import has_user_code, is_spread
from jlt_nb.models.rows import Row
from jlt_nb.speed import Graphs, by_prefix, can_pack, tree_of

CPU_TOKENS_PER_PASS = 1024  # at inference
GPU_TOKENS_PER_PASS = 8192


@dataclass(frozen=True)
class BackboneTraits:
    """What a few trial passes find out about a backbone when it is loaded."""

    width: int  # of its last layer's states
    can_batch: bool = True  # False if other rows in its batch would change a row's states
    supports_kv_cache: bool = False
    logit_transform: Callable[[Tensor], Tensor] | None = None  # its cap or scale on the logits


@dataclass(frozen=True)
class FeatureExtractor:
    """Runs rows through the backbone that it is given, and returns their hidden states.

    It holds no weights, so it also works with any copy of that backbone.
    """

    traits: BackboneTraits
    pad_token: int = 0
    # The token id after which token_type_ids are 1. None if the backbone gets no token types.
    separator: int | None = None
    autocast: bool = False  # to bfloat16
    speedups: bool = True
    inner_blocks: tuple[str, ...] = ()  # their outputs are concatenated to each state
    inner_width: int = 0  # of all those outputs
    graphs: Graphs | None = None  # set during a training loop on a GPU

    def __deepcopy__(self, memo: dict) -> Self:
        return replace(self, graphs=None)

    def precision(self, device: torch.device) -> AbstractContextManager:
        # A CUDA graph cannot use the casts that autocast has cached.
        is_cached = self.graphs is None
        return torch.autocast(device.type, torch.bfloat16, self.autocast, cache_enabled=is_cached)

    def avoids_waiting(self, device: torch.device) -> bool:
        """Whether to shape batches so that the CPU never has to synchronize with the GPU."""
        return self.speedups and self.traits.can_batch and device.type != "cpu"

    def token_states(
        self, backbone: Any, ids: Tensor, is_token: Tensor, shift: Tensor | None = None
    ) -> Tensor:
        """The states [rows, tokens, width] of a padded batch.

        `shift` [rows, width] is added to each of a row's input embeddings.
        """
        embeddings = backbone.get_input_embeddings()
        device = embeddings.weight.device
        ids = ids.to(device)
        is_token = is_token.to(device)
        inputs = staging.decoder_inputs(backbone.config, ids)
        if self.avoids_waiting(device) and staging.takes_whole_mask(backbone.config):
            inputs["attention_mask"] = staging.whole_mask(backbone.config, is_token)
        else:
            inputs["attention_mask"] = is_token.long()
        if self.separator is not None:
            inputs["token_type_ids"] = staging.segment_ids(ids, self.separator)
        run = partial(self._run, backbone, ids.shape, device)
        if shift is not None:
            return run(inputs | {"inputs_embeds": embeddings(ids) + shift[:, None].to(device)}, {})
        if self.graphs is not None:
            return self.graphs.states(backbone, run, inputs | {"input_ids": ids})
        return run(inputs | {"input_ids": ids}, {})

    def _run(
        self,
        backbone: Any,
        shape: torch.Size,
        device: torch.device,
        inputs: dict[str, Tensor],
        weights: dict[str, Tensor],
    ) -> Tensor:
        """One pass, with any `weights` in place of the backbone's own of the same names."""
        with self.precision(device), outputs_of(backbone, self.inner_blocks) as inner:
            if weights:
                output = functional_call(backbone, weights, (), {**inputs, "use_cache": False})
            else:
                output = backbone(**inputs, use_cache=False)
        last = output.last_hidden_state.reshape(*shape, -1).float()
        if not inner:
            return last
        parts = [states.reshape(*shape, -1).float().to(last.device) for states in inner]
        return torch.cat([last, *parts], dim=-1)

    def packs(self, backbone: Any) -> bool:
        """Whether a batch can run as one sequence, in which shared prefixes are computed once.

        That is called packing. It is off for a user's code, which expects a padded batch.
        """
        if not (self.speedups and self.traits.can_batch) or self.inner_blocks:
            return False
        if not can_pack(backbone.config, backbone.get_input_embeddings().weight.device):
            return False
        drops_out = any(isinstance(layer, nn.Dropout) and layer.p for layer in backbone.modules())
        return not drops_out and not has_user_code(backbone)

    def packed_states(self, backbone: Any, rows: Sequence[Row]) -> Tensor | None:
        """The states at the rows' target positions, or None if a padded batch is the better way."""
        if not self.packs(backbone):
            return None
        tree = tree_of([row.ids for row in rows], self.traits.width)
        if tree is None:
            return None
        nodes = []
        for row, path in zip(rows, tree.paths, strict=True):
            nodes += path[row.start : row.start + len(row.targets)]
        with self.precision(torch.device("cpu")):
            return tree.states(backbone).index_select(0, torch.tensor(nodes)).float()

    def batches(self, backbone: Any, rows: Sequence[Row], may_pack: bool) -> list[list[int]]:
        """The indices of any number of rows, in the batches that are quickest for inference."""
        if may_pack and self.packs(backbone):
            return list(by_prefix([row.ids for row in rows]))
        if self.avoids_waiting(backbone.get_input_embeddings().weight.device):
            return list(_by_length(rows, GPU_TOKENS_PER_PASS))
        return list(_by_length(rows, CPU_TOKENS_PER_PASS))

    def why_no_cuda_graphs(self, backbone: Any) -> str | None:
        """Why a backbone's passes cannot run from CUDA graphs, if they cannot."""
        if not (self.traits.can_batch and staging.takes_whole_mask(backbone.config)):
            return f"a {backbone.config.model_type} model may wait for the device within a pass"
        if any(map(is_spread, backbone.modules())):
            return "the model is spread over several GPUs"
        return None

    def continuation(
        self, backbone: Any, prompts: Sequence[Sequence[int]], shift: Tensor | None = None
    ) -> Generator[Tensor, Tensor, None]:
        """Yields each prompt's last state, and is sent each prompt's next token.

        The prompts are padded on the left. With the key-value cache, a step computes one token.
        """
        embeddings = backbone.get_input_embeddings()
        device = embeddings.weight.device
        longest = max(map(len, prompts))
        ids = torch.tensor([[self.pad_token] * (longest - len(p)) + list(p) for p in prompts])
        is_token = torch.tensor([[0] * (longest - len(p)) + [1] * len(p) for p in prompts]).to(
            device
        )
        # transformers renamed this argument during version 5.
        is_renamed = "cache" in inspect.signature(backbone.forward).parameters
        cache_name = "cache" if is_renamed else "past_key_values"
        cache = None
        while True:
            inputs = embeddings(ids.to(device))
            if shift is not None:
                inputs = inputs + shift[:, None].to(device)
            positions = (is_token.cumsum(dim=1) - 1).clamp(min=0)
            with self.precision(device):
                output = backbone(
                    inputs_embeds=inputs,
                    attention_mask=is_token,
                    position_ids=positions[:, -ids.shape[1] :],
                    use_cache=True,
                    **{cache_name: cache},
                )
            next_tokens = yield output.last_hidden_state[:, -1].float()
            ids = next_tokens[:, None]
            is_token = nn.functional.pad(is_token, (0, 1), value=1)
            cache = output[cache_name]


def _by_length(rows: Sequence[Row], tokens_per_pass: int) -> Iterator[list[int]]:
    """Batches of indices, longest rows first, each with little padding."""
    batch: list[int] = []
    for index in sorted(range(len(rows)), key=lambda i: -len(rows[i].ids)):
        if batch:
            longest = len(rows[batch[0]].ids)
            is_full = longest * (len(batch) + 1) > tokens_per_pass
            is_large = longest * len(batch) > tokens_per_pass // 4
            if is_full or (is_large and len(rows[index].ids) < 0.9 * longest):
                yield batch
                batch = []
        batch.append(index)
    yield batch
