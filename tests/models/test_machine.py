"""GPUs and the Hub's kernels, on a machine that need have neither."""

import json
import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
import transformers
from tiny_models import finished
from transformers.integrations import hub_kernels

from jlt_nb import Predictor, UserError
from jlt_nb.batch.local import worker_environments
from jlt_nb.models import networks
from jlt_nb.models.devices import pick_device
from jlt_nb.models.networks import load_network

without_cuda = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")


@pytest.fixture
def two_gpus(tmp_path, monkeypatch):
    """A driver that lists two GPUs."""
    program = tmp_path / "nvidia-smi"
    program.write_text("#!/bin/sh\necho GPU-a\necho GPU-b\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.mark.parametrize(("workers", "shares"), [(2, "ab"), (4, "abab"), (5, "ababa")])
def test_workers_share_the_gpus_evenly(two_gpus, workers, shares):
    given = [share["CUDA_VISIBLE_DEVICES"] for share in worker_environments(workers)]
    assert given == [f"GPU-{name}" for name in shares]


@without_cuda
@pytest.mark.parametrize("device", ["auto", "cuda", "cuda:1", "spread"])
def test_a_gpu_that_torch_cannot_use_is_refused_with_both_ways_on(two_gpus, small, device):
    with pytest.raises(UserError, match=r"cannot use: .*(CUDA|driver).*torch build.*device=cpu"):
        finished(**small(device=device))


@without_cuda
def test_the_refusal_gives_torchs_own_cause(two_gpus, monkeypatch):
    def too_old():
        raise RuntimeError(
            "The NVIDIA driver on your system is too old (found version 12040). More"
        )

    monkeypatch.setattr(torch.cuda, "init", too_old)
    with pytest.raises(UserError, match=r"too old \(found version 12040\)\. Install"):
        pick_device("auto")


@without_cuda
def test_a_gpu_can_be_declined_or_hidden(two_gpus, monkeypatch):
    assert pick_device("cpu").type == "cpu"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert pick_device("auto").type != "cuda"


@pytest.fixture
def fetched(monkeypatch):
    """Every attempt to fetch a kernel, or to swap layers for fetched ones."""
    attempts = []
    monkeypatch.setenv("USE_HUB_KERNELS", "YES")

    def note(*words, **options):
        attempts.append(words)
        raise FileNotFoundError

    monkeypatch.setattr(hub_kernels, "get_kernel_hub", note)
    monkeypatch.setattr(
        transformers.modeling_utils, "kernelize", lambda *a, **k: attempts.append(a)
    )
    return attempts


def test_no_kernel_is_swapped_in_by_default(small, tiny, tmp_path, fetched, monkeypatch):
    transformers.AutoModel.from_pretrained(tiny("llama"), use_kernels=True)
    assert fetched.pop() and not fetched
    finished(**small("llama")).predictor().save(tmp_path)
    monkeypatch.setenv("USE_HUB_KERNELS", "YES")
    Predictor.load(tmp_path)
    assert hub_kernels.lazy_load_kernel("finegrained-fp8", {}) is None  # as in a forward pass
    assert not fetched


@pytest.mark.parametrize("key", ["attn_implementation", "_attn_implementation"])
def test_a_kernel_that_a_models_config_names_is_not_fetched(small, tiny, tmp_path, fetched, key):
    config = Path(shutil.copytree(tiny("llama"), tmp_path / "model"), "config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {key: "nobody/kernel"}))
    assert finished(**small(backbone=str(config.parent))).record.status == "finished"
    assert not fetched


def test_an_architecture_that_fetches_its_own_kernel_is_refused(tmp_path, monkeypatch):
    transformers.RwkvConfig().save_pretrained(tmp_path)
    monkeypatch.setattr(networks, "find_spec", lambda name: name == "kernels" or find_spec(name))
    with pytest.raises(UserError, match="would fetch and run a kernel"):
        load_network(transformers.AutoModel, tmp_path)
