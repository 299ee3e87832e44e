"""The machine's NVIDIA GPUs, found without torch."""

import os
import shutil
import subprocess


def installed_gpus() -> list[str]:
    """The GPUs that the driver lists, whether or not torch can use them."""
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    listed = subprocess.run(query, capture_output=True, text=True, check=False)
    if listed.returncode != 0:
        return []
    return listed.stdout.split()


def visible_gpus() -> list[str]:
    """The GPUs that this process may use, as CUDA_VISIBLE_DEVICES would name them."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None:
        return installed_gpus()
    return [gpu for gpu in visible.split(",") if gpu.strip() not in ("", "-1")]
