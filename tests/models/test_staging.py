"""A training step never waits for its device. torch's meta device, which has no values, stands in
for a GPU: whatever would read one back fails on it."""

from contextlib import nullcontext

import pytest
import torch
from tiny_models import STEPLESS, TRAINING_METHODS
from torch.utils._python_dispatch import TorchDispatchMode

from jlt_nb.config.catalogue import METHODS
from jlt_nb.methods.weights import contents_of
from jlt_nb.models import staging
from jlt_nb.models.extractor import FeatureExtractor
from jlt_nb.models.model import Model

META = torch.device("meta")
TRAINING = [name for name in TRAINING_METHODS if name not in STEPLESS]
CASES = [("gpt_neox", "cil", name) for name in TRAINING]
CASES += [("bert", "til", name) for name in TRAINING if not METHODS[name].traits.generative]
CASES += [(name, "cil", "base") for name in ("roberta", "llama", "qwen2", "qwen3")]


class Traffic(TorchDispatchMode):
    """Counts the copies to the device, and the operations that mix its tensors with the host's."""

    def __init__(self):
        super().__init__()
        self.copies, self.mixed = 0, []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        given = [own for own in torch.utils._pytree.tree_leaves(args) if torch.is_tensor(own)]
        from_host = any(own.is_cpu and own.dim() for own in given)
        if from_host and getattr(result, "is_meta", False):
            self.copies += "copy" in str(operation)
            self.mixed += [operation] * ("copy" not in str(operation))
        return result


@pytest.fixture(autouse=True)
def no_autocast(monkeypatch):
    """The meta device has none, not even to switch off."""
    monkeypatch.setattr(FeatureExtractor, "precision", lambda *_: nullcontext())


def onto_meta(method):
    def moved(value):
        if type(value) is dict:
            return {key: moved(own) for key, own in value.items()}
        return value.to(META) if torch.is_tensor(value) else value

    for value in list(contents_of(vars(method).values())):
        if isinstance(value, torch.nn.Module):
            seen = getattr(value, "seen", None)
            value.to(META)
            if isinstance(value, Model):
                value.seen = seen
    vars(method).update({key: moved(own) for key, own in vars(method).items()})


@pytest.mark.parametrize(("architecture", "scenario", "name"), CASES)
def test_a_step_reads_nothing_back_and_copies_each_batch_once(live, architecture, scenario, name):
    options = {"features": 8} if name == "anchored_replay" else {}
    experiment = live(architecture, 1, method=name, scenario=scenario, method_options=options)
    method, rows = experiment.method, experiment.rows["train"][1]
    if METHODS[name].traits.generative:
        method.sample = lambda tasks: [("a b c", "a")] * len(tasks)
    method.task_number = int(method.model.seen.fill_(2))
    rows = method.begin_task(experiment.tasks[1], rows) or rows
    batch = max(
        method.epochs(rows, 1).drawn[0], key=lambda batch: len({row.replayed for row in batch})
    )
    method.model.train()
    onto_meta(method)
    staging.collated.cache_clear()
    with Traffic() as traffic:
        method.loss(batch).backward()
        method.after_step()
    # A teacher may read a part of the batch, and PCLL reads each half in three forms.
    batches = {"derpp": 2, "clser": 2, "l2kd": 2, "lamol_kd": 2, "pcll": 7}.get(name, 1)
    batches += name == "lwf" and scenario == "til"  # the same rows, under the old task's head
    assert (traffic.copies, traffic.mixed) == (batches, [])


def test_the_meta_device_does_catch_a_wait(live):
    experiment = live("bert", speedups=False)  # so that transformers looks at the padding mask
    onto_meta(experiment.method)
    with pytest.raises((RuntimeError, NotImplementedError), match="(?i)meta"):
        experiment.method.loss(experiment.rows["train"][0])


@pytest.mark.parametrize(
    "architecture", ["bert", "roberta", "mpnet", "gpt_neox", "llama", "qwen3", "gemma2"]
)
def test_few_widths_and_whole_masks_change_no_state_or_gradient(live, monkeypatch, architecture):
    experiment = live(architecture)
    model, rows = experiment.method.model, experiment.rows["train"][0]
    model.seen.fill_(1)
    monkeypatch.setattr(FeatureExtractor, "packs", lambda *_: False)

    def step():
        model.zero_grad()
        (outputs := model(rows)).cross_entropy().backward()
        return outputs.logits, model.embeddings.weight.grad.clone()

    plain = step()
    monkeypatch.setattr(FeatureExtractor, "avoids_waiting", lambda *_: True)
    torch.testing.assert_close(step(), plain, atol=1e-4, rtol=1e-4)
    every = [row for task in experiment.rows["train"] for row in task]
    assert {model.collated([row]).ids.shape[1] for row in every} <= {16, 32, 48, 64}
