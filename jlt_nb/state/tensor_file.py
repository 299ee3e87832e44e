"""A JSON tree and its tensors as one safetensors file, with a digest of all that it holds."""

import hashlib
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from jlt_nb.errors import UserError
from jlt_nb.results.writing import replacing


class Unusable(UserError):
    """A checkpoint that can never be used, so that the run must go back to before it."""


def write(path: Path, tree: Any, tensors: dict[str, Tensor]) -> str:
    """Returns the digest."""
    stored = {"tree": torch.frombuffer(bytearray(json.dumps(tree).encode()), dtype=torch.uint8)}
    addresses = set()
    for name, tensor in tensors.items():
        # safetensors refuses tensors that share memory.
        is_shared = (
            tensor.untyped_storage().nbytes() != tensor.nbytes or tensor.data_ptr() in addresses
        )
        addresses.add(tensor.data_ptr())
        stored[name] = tensor.detach().to("cpu", copy=is_shared).contiguous()
    digest = _digest(stored, stored.__getitem__)
    with replacing(path) as file:
        save_file(stored, file, {"sha256": digest})
    return digest


def read(path: Path) -> tuple[Any, Any, str | None]:
    """The tree, the open file for its tensors, and the digest if the file has one."""
    try:
        file = safe_open(path, "pt")
        metadata = file.metadata()
        if metadata and metadata.get("sha256") != _digest(file.keys(), file.get_tensor):
            raise ValueError("its contents are not those that were written")
        tree = json.loads(file.get_tensor("tree").numpy().tobytes())
        return tree, file, (metadata or {}).get("sha256")
    except OSError as error:
        raise UserError(f"Cannot read {path} ({error}). It is kept: run this again.") from error
    except (SafetensorError, ValueError) as error:
        raise Unusable(f"The checkpoint {path} is damaged ({error}).") from error


def _digest(names: Iterable[str], tensor_of: Callable[[str], Tensor]) -> str:
    digest = hashlib.sha256()
    for name in sorted(names):
        tensor = tensor_of(name)
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()
