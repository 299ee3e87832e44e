"""The machine's NVIDIA GPUs, found without torch."""

import os
import shutil
import subprocess


def installed_gpus() -> list[str]:
    """What the driver lists, whether or not torch can use it."""
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    listed = subprocess.run(query, capture_output=True, text=True, check=False)
    return listed.stdout.split() if listed.returncode == 0 else []


def visible_gpus() -> list[str]:
    """Those that this process is offered, as CUDA_VISIBLE_DEVICES would name them."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return installed_gpus()
    return [gpu for gpu in visible.split(",") if gpu.strip() not in ("", "-1")]
