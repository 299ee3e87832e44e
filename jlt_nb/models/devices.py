"""From the setting `device` to a device that works."""

import torch

from jlt_nb.errors import UserError, first_line, is_out_of_memory
from jlt_nb.models.gpus import installed_gpus, visible_gpus


def pick_device(name: str) -> torch.device:
    """The name "spread" divides a model among all GPUs. Its device is then the first."""
    wants_cuda = name not in ("cpu", "mps")
    if wants_cuda and not torch.cuda.is_available() and visible_gpus() and installed_gpus():
        raise UserError(
            f"This machine has a GPU that torch {torch.__version__} cannot use: {_why_no_cuda()} "
            "Install a torch build that suits the driver (https://pytorch.org/get-started), "
            "or set device=cpu."
        )
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name.replace("spread", "cuda"))
    counts = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    if device.type != "cpu" and (device.index or 0) >= counts[device.type]:
        raise UserError(f"device {name} is not available to torch here. Use device=auto or cpu.")
    try:
        torch.ones(1, device=device).add(1).item()
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise
        raise UserError(
            f"torch {torch.__version__} cannot run on this GPU, which may be too old for it "
            f"({first_line(error)}). Install a build that has its architecture, or set device=cpu."
        ) from None
    return device


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    if device.type == "cpu":
        return torch.cpu.get_capabilities().get("cpu_name") or "cpu"
    return device.type


def _why_no_cuda() -> str:
    try:
        torch.cuda.init()
    except (AssertionError, RuntimeError) as error:  # the first is from a build without CUDA
        return f"{str(error).partition('. ')[0].rstrip('.')}."
    return "CUDA finds no device."
