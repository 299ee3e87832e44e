"""The CUDA paths, checked against the CPU's. They are skipped where there is no GPU."""

import pytest
import torch
from tiny_models import (
    DECODERS,
    ENCODERS,
    TRAINING_METHODS,
    assert_reloads,
    finished,
    small_options,
    weights,
)

from jlt_nb import Method, Predictor, Run, UserError
from jlt_nb.config.catalogue import JLT_PROTOCOLS, METHODS

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

MEASURED = {"probe": True, "clustering": ["kmeans"], "jlt": list(JLT_PROTOCOLS)}
CASES = [("gpt_neox", "cil", name) for name in TRAINING_METHODS] + [
    ("bert", "til", name) for name in TRAINING_METHODS if not METHODS[name].traits.generative
]


def mean_gap(*runs):
    first, second = (run.scores.set_index(list(run.scores.columns[:-1]))["value"] for run in runs)
    assert first.index.equals(second.index)
    return (first - second).abs().mean()


@pytest.mark.parametrize("architecture", ENCODERS + DECODERS)
@pytest.mark.parametrize("device", ["cuda", "spread"])
def test_training_on_a_gpu_matches_the_cpu(small, tiny, architecture, device):
    # The two devices draw different dropout masks.
    exact = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
    backbone = tiny(architecture, **exact) if architecture in ENCODERS else tiny(architecture)
    settings = small(backbone=backbone, method="derpp", lr=1e-4, **MEASURED)
    cpu, gpu = (finished(**settings | {"device": name}) for name in ("cpu", device))
    assert gpu.record.hardware["device"] == torch.cuda.get_device_name(0)
    torch.testing.assert_close(gpu.features(3).values, cpu.features(3).values, atol=2e-3, rtol=0)
    assert mean_gap(cpu, gpu) < 1


@pytest.mark.parametrize(("architecture", "scenario", "method"), CASES)
@pytest.mark.parametrize(
    "lean", [{}, {"dtype": "bfloat16", "gradient_checkpointing": True}], ids=len
)
def test_every_method_resumes_on_a_gpu(small, tmp_path, architecture, scenario, method, lean):
    options = small_options(method)
    settings = small(architecture, device="cuda", scenario=scenario, method=method, **MEASURED)
    settings |= {"method_options": options, **lean}
    stopped = Run(**settings, results=tmp_path)
    for task in stopped.tasks[:2]:
        stopped.learn(task)
        stopped.measure(task)
    runs = finished(**settings), finished(**settings, results=tmp_path)
    whole, resumed = (weights(run._execution.experiment.method.evaluated) for run in runs)
    gaps = torch.cat([(whole[name] - resumed[name]).abs().flatten() for name in whole])
    assert gaps.is_cuda and gaps.quantile(0.99) < 1e-4
    assert mean_gap(*runs) < 1


@pytest.mark.parametrize(("first", "second"), [("cuda", "cpu"), ("cpu", "cuda")])
@pytest.mark.parametrize("method", ["derpp", "pcll"])
def test_a_run_resumes_on_the_other_device(small, tmp_path, capsys, first, second, method):
    settings = small(method=method, results=tmp_path, **MEASURED)
    next(Run(**settings | {"device": first}).steps())
    assert finished(**settings | {"device": second}).record.status == "finished"
    assert "Resuming after task 1" in capsys.readouterr().out


@pytest.mark.parametrize("architecture", ["bert", "llama"])
@pytest.mark.parametrize("jlt", [None, "current", "replay", "anchored"])
def test_a_gpu_runs_predictor_reloads_on_the_cpu(small, tmp_path, architecture, jlt):
    run = finished(**small(architecture, device="cuda", jlt_in_training=True, **MEASURED))
    texts = [row.text for task in run.tasks for row in task.test]
    run.predictor(jlt).save(tmp_path)
    assert Predictor.load(tmp_path).predict(texts) == run.predictor(jlt).predict(texts)


@pytest.mark.parametrize("device", ["cuda", "spread"])
@pytest.mark.parametrize(("architecture", "method"), [("bert", "clser"), ("gemma2", "l2kd")])
def test_lora_on_a_gpu_gives_a_predictor_for_the_cpu(small, tmp_path, device, architecture, method):
    settings = small(architecture, device=device, method=method, lora={"r": 2}, **MEASURED)
    assert_reloads(finished(**settings, gradient_checkpointing=True), tmp_path)


def test_a_row_past_the_last_position_is_refused_and_the_gpu_still_works(small, tiny):
    settings = small(backbone=tiny("roberta", max_position_embeddings=130), device="cuda")
    with pytest.raises(UserError, match="at most 128 tokens"):
        finished(**settings, max_length=130)
    assert finished(**settings, max_length=128).record.status == "finished"


def test_really_running_out_of_memory_names_the_settings_to_change(small):
    class Greedy(Method):
        def loss(self, batch):
            return torch.empty(2**40, device="cuda")

    with pytest.raises(UserError, match="gradient_checkpointing"):
        finished(**small(method=Greedy, device="cuda"))
