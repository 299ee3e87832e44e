"""CUDA graphs on a CPU, as far as a program can tell.

Like the real one, this graph records operations on fixed memory, and a replay writes over the
outputs of its capture. It also spoils the memory of the other graphs in its pool.
"""

from collections import defaultdict
from contextlib import nullcontext
from types import SimpleNamespace

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from jlt_nb.models.extractor import FeatureExtractor


def tensors_in(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]


def address(tensor):
    return tensor.untyped_storage().data_ptr()


class Recorder(TorchDispatchMode):
    def __init__(self, graph):
        super().__init__()
        self.graph = graph

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        options = options or {}
        graph = self.graph
        inputs = tensors_in(arguments, options)
        if operation is torch.ops.aten._local_scalar_dense.default and inputs[0].dim():
            raise RuntimeError("operation not permitted when stream is capturing")
        for schema, value in zip(operation._schema.arguments, arguments, strict=False):
            if schema.alias_info and schema.alias_info.is_write:
                graph.before += [(tensor, tensor.clone()) for tensor in tensors_in(value)]
        result = operation(*arguments, **options)
        read = {address(tensor) for tensor in inputs}
        is_view = not operation._schema.is_mutable and read & set(map(address, tensors_in(result)))
        if not is_view:
            graph.operations.append((operation, arguments, options, result))
            graph.read |= read
            graph.made += [tensor for tensor in tensors_in(result) if address(tensor) not in read]
        return result


class Graph:
    pools = defaultdict(list)
    replays = 0

    def __init__(self):
        self.operations = []
        self.before = []
        self.made = []
        self.read = set()

    def capture_begin(self, pool):
        self.pool = self.pools[pool]
        self.pool.append(self)
        self.generator = torch.get_rng_state()
        self.recorder = Recorder(self).__enter__()

    def capture_end(self):
        """A capture computes nothing, and draws nothing."""
        self.recorder.__exit__(None, None, None)
        torch.set_rng_state(self.generator)
        for tensor, values in reversed(self.before):
            tensor.data.copy_(values)
        self.spoil(spared=())

    def spoil(self, spared):
        for tensor in self.made:
            if tensor.is_floating_point() and address(tensor) not in spared:
                tensor.data.fill_(torch.nan)

    def replay(self):
        Graph.replays += 1
        for other in self.pool:
            other.spoil(spared=self.read)
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            for operation, arguments, options, outputs in self.operations:
                results = operation(*arguments, **options)
                for output, result in zip(tensors_in(outputs), tensors_in(results), strict=True):
                    if output is not result:
                        output.data.copy_(result)


def pretend_to_have_graphs(monkeypatch):
    """Make a run on the CPU take the paths that it takes on a GPU."""
    stream = SimpleNamespace(wait_stream=lambda _: None)
    generator = SimpleNamespace(clone_state=lambda: None, graphsafe_set_state=lambda _: None)
    stand_ins = {
        "CUDAGraph": Graph,
        "graph_pool_handle": object,
        "Stream": lambda device: stream,
        "current_stream": lambda device: stream,
        "stream": nullcontext,
        "synchronize": lambda device: None,
        "empty_cache": lambda: None,
        "get_rng_state": lambda device: torch.get_rng_state(),
        "set_rng_state": lambda state, device: torch.set_rng_state(state),
        "default_generators": [generator],
    }
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    monkeypatch.setattr(Graph, "pools", defaultdict(list))
    monkeypatch.setattr(Graph, "replays", 0)
    monkeypatch.setattr(FeatureExtractor, "packs", lambda *_: False)
    monkeypatch.setattr(FeatureExtractor, "avoids_waiting", lambda *_: True)
    monkeypatch.setattr("jlt_nb.methods.base.skip_unused_embeddings", lambda *_: None)
    for module in ("methods.cuda_graphs", "measures.small_steps"):
        monkeypatch.setattr(f"jlt_nb.{module}.has_graphs", lambda _: True)
