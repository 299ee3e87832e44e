"""A backbone's forward and backward passes, replayed from CUDA graphs.

The head, the loss and the optimizer stay eager, so no method has to know of this.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from jlt_nb.errors import first_line, is_out_of_memory
from jlt_nb.speed.cuda.capture import agree, capturing, generator_kept, on_recording_stream

Named = dict[str, Tensor]
# A pass through a backbone: from its inputs, and tensors to use in place of its weights, to states.
Pass = Callable[[Named, Named], Tensor]


class Recording:
    """A forward pass at one shape and, if there are `weights` to train, its backward pass.

    Raises `RuntimeError` if the capture fails, or if its replay differs from an eager pass.
    """

    def __init__(
        self, run: Pass, inputs: Named, weights: Named, gradient_buffers: Named, pool: Any
    ) -> None:
        self.inputs = {name: tensor.clone() for name, tensor in inputs.items()}
        self.forward = torch.cuda.CUDAGraph()
        self.backward = torch.cuda.CUDAGraph()
        self.gradients: list[Tensor | None] = []
        device = next(iter(inputs.values())).device

        def forward_pass() -> tuple[Tensor, list[Tensor]]:
            # New leaves on the same memory. The real ones may be in this step's autograd graph
            # already, on the default stream, and a capture may not touch that stream.
            leaves = {name: weight.detach().requires_grad_() for name, weight in weights.items()}
            return run(self.inputs, leaves), list(leaves.values())

        def backward_pass(states: Tensor, leaves: list[Tensor]) -> list[Tensor | None]:
            if not leaves:
                return []
            return list(torch.autograd.grad(states, leaves, self.incoming, allow_unused=True))

        # The eager pass is also the warm-up that a capture needs.
        with generator_kept(device), on_recording_stream(device):
            states, leaves = forward_pass()
            self.incoming = torch.randn_like(states)
            eager = _summary(states, backward_pass(states, leaves))
            with capturing(self.forward, pool, device):
                states, leaves = forward_pass()
            if weights:
                with capturing(self.backward, pool, device):
                    self._copy_into(gradient_buffers, backward_pass(states, leaves))
        self.states = states.detach()
        with generator_kept(device):
            states = self.replay(inputs)
            if weights:
                self.backward.replay()
        if not agree(_summary(states, self.gradients), eager):
            raise RuntimeError("a replayed pass differed from the eager one")

    def _copy_into(self, buffers: Named, gradients: list[Tensor | None]) -> None:
        """All shapes write to one set of buffers. Otherwise each would keep a model's worth."""
        pairs = list(zip(buffers.values(), gradients, strict=True))
        self.gradients = [None if gradient is None else buffer for buffer, gradient in pairs]
        targets = [buffer for buffer in self.gradients if buffer is not None]
        torch._foreach_copy_(targets, [gradient for gradient in gradients if gradient is not None])

    def replay(self, inputs: Named) -> Tensor:
        for name, tensor in inputs.items():
            self.inputs[name].copy_(tensor)
        self.forward.replay()
        return self.states.clone()


def _summary(states: Tensor, gradients: list[Tensor | None]) -> list[Tensor]:
    """The states and each gradient's norm, which are enough to compare two passes."""
    present = [gradient for gradient in gradients if gradient is not None]
    if not present:
        return [states.detach()]
    return [states.detach(), torch.stack(torch._foreach_norm(present))]


class _Replayed(torch.autograd.Function):
    """The weights are inputs, so `.grad`, hooks and `torch.autograd.grad` work as usual."""

    @staticmethod
    def forward(context: Any, recording: Recording, inputs: Named, *weights: Tensor) -> Tensor:
        context.recording = recording
        context.is_used = False
        return recording.replay(inputs)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, incoming: Tensor) -> tuple[Tensor | None, ...]:
        if context.is_used:  # the first backward pass has overwritten the activations
            raise RuntimeError(
                "A replayed pass can be differentiated only once. Declare cuda_graphs=False."
            )
        context.is_used = True
        recording = context.recording
        recording.incoming.copy_(incoming)
        recording.backward.replay()
        gradients = [None if buffer is None else buffer.detach() for buffer in recording.gradients]
        return None, None, *gradients


class Graphs:
    """The recordings of one training loop. Each is made when its shape is first met.

    After any failure the loop goes on eagerly, and `failure` says why.
    """

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.failure: str | None = None
        self.recorded = 0
        self._steps = 0
        self._recordings: dict[tuple, Recording] = {}
        self._weights: dict[nn.Module, Named] = {}
        self._gradient_buffers: dict[tuple, Named] = {}
        self._pools: dict[tuple, Any] = defaultdict(torch.cuda.graph_pool_handle)
        self._calls: Counter[nn.Module] = Counter()

    def step(self, compute_gradients: Callable[[], Tensor]) -> Tensor:
        """Run a step's passes. If they lack memory, free the recordings and run them again."""
        self._steps += 1
        if self.failure:
            self.release()
            return compute_gradients()
        generator_state = torch.cuda.get_rng_state(self.device)
        try:
            return compute_gradients()
        except RuntimeError as error:
            if not (is_out_of_memory(error) and self._gradient_buffers):
                raise
        self.failure = "the graphs left too little memory"
        self.release()
        torch.cuda.set_rng_state(generator_state, self.device)
        return compute_gradients()

    def next_batch(self) -> None:
        """Call before each batch's loss, once the last batch's backward pass is over."""
        self._calls.clear()
        for (backbone, _), buffers in self._gradient_buffers.items():
            for name, buffer in buffers.items():
                weight = self._weights[backbone][name]
                # While gradients accumulate, the next replay must not overwrite the sum so far.
                if weight.grad is not None and weight.grad.data_ptr() == buffer.data_ptr():
                    weight.grad = weight.grad.clone()

    def states(self, backbone: nn.Module, run: Pass, inputs: Named) -> Tensor:
        """What `run` gives for these inputs, from a replay if that is possible."""
        # The first step is eager, so that the optimizer's state gets its memory before we do.
        if self.failure or self._steps <= 1:
            return run(inputs, {})
        if backbone not in self._weights:
            named = backbone.named_parameters()
            self._weights[backbone] = {
                name: weight for name, weight in named if weight.requires_grad
            }
        weights = self._weights[backbone] if torch.is_grad_enabled() else {}
        # A loss may call the student twice before one backward pass. So each call has a slot: its
        # own memory, which all shapes share. Passes with no gradient share slot 0.
        slot = backbone, 0
        if weights:
            self._calls[backbone] += 1
            slot = backbone, self._calls[backbone]
        key = slot, inputs["input_ids"].shape, backbone.training
        if key not in self._recordings:
            try:
                self._recordings[key] = self._record(slot, run, inputs, weights)
            except RuntimeError as error:
                self.failure = first_line(error)
        if self.failure:
            return run(inputs, {})
        if not weights:
            return self._recordings[key].replay(inputs)
        return _Replayed.apply(self._recordings[key], inputs, *weights.values())

    def _record(self, slot: tuple, run: Pass, inputs: Named, weights: Named) -> Recording:
        if slot not in self._gradient_buffers:
            buffers = {name: torch.empty_like(weight) for name, weight in weights.items()}
            self._gradient_buffers[slot] = buffers
        recording = Recording(run, inputs, weights, self._gradient_buffers[slot], self._pools[slot])
        self.recorded += 1
        return recording

    def release(self) -> None:
        """Free the recordings' memory. Call between two steps."""
        if self._gradient_buffers:
            torch.cuda.synchronize(self.device)
            self._recordings.clear()
            self._gradient_buffers.clear()
            torch.cuda.empty_cache()
