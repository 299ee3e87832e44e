"""Stepping through a run, storing it, and resuming it."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import torch
from places import ROOT
from tiny_models import (
    DECODERS,
    ENCODERS,
    STEPLESS,
    TRAINING_METHODS,
    finished,
    identical,
    small_options,
    weights,
)

from jlt_nb import Method, Run, UserError, load_results
from jlt_nb.config.catalogue import JLT_PROTOCOLS, METHODS
from jlt_nb.report import read_results
from jlt_nb.results.scores_file import damage, encoded
from jlt_nb.run.experiment import Experiment
from jlt_nb.scores import CLUSTERINGS

MEASURED = {"probe": True, "clustering": ["kmeans"], "jlt": list(JLT_PROTOCOLS)}
CASES = [("gpt_neox", "cil", name) for name in TRAINING_METHODS] + [
    (architecture, "til", name)
    for name in TRAINING_METHODS
    for architecture in ("bert", "llama")
    if not METHODS[name].traits.generative
]


def forbid_training(monkeypatch):
    monkeypatch.setattr(Experiment, "__init__", lambda *_: pytest.fail("a model was loaded"))


def stopped_after(count, **settings):
    run = Run(**settings)
    for task in run.tasks[:count]:
        run.learn(task)
        run.measure(task)
    return run


@pytest.mark.parametrize(("architecture", "scenario", "method"), CASES)
def test_every_method_takes_every_measure_and_resumes_bit_identically(
    small, tmp_path, capsys, architecture, scenario, method
):
    options = small_options(method)
    settings = small(
        architecture, scenario=scenario, method=method, method_options=options, **MEASURED
    )
    whole = finished(**settings)
    stopped_after(1, **settings, results=tmp_path)
    stopped_after(2, **settings, results=tmp_path)
    resumed = finished(**settings, results=tmp_path)
    assert "Resuming after task 2" in capsys.readouterr().out
    assert resumed.scores.equals(whole.scores) and resumed.record.method == whole.record.method
    assert identical(
        *(weights(run._execution.experiment.method.evaluated) for run in (whole, resumed))
    )
    assert resumed.losses().equals(whole.losses()) and whole.losses().empty == (method in STEPLESS)
    stored = {f"{level}/{variant}" for level, variant in whole.scores[["level", "variant"]].values}
    assert stored - {"jlt/frozen"} == whole.settings.asked()
    assert not resumed._execution.store.folder.checkpoint.exists()


@pytest.mark.parametrize(
    ("sittings", "earlier", "devices"),
    [  # a sitting's device and threads, and the tasks done at its end
        ([("A", 1, 1), ("A", 1, 3)], [], "A"),
        ([("A", 1, 2), ("A", 2, 3)], [("A", 1, 2)], "A"),
        ([("A", 1, 1), ("B", 1, 2), ("A", 1, 3)], [("A", 1, 1), ("B", 1, 2)], "A + B"),
        ([("A", 1, 1), ("B", 1, 1), ("C", 1, 3)], [("A", 1, 1)], "A + C"),
        ([("A", 1, 1), ("B", 1, 2), ("lost", 1, 3)], [], "lost"),
    ],
)
def test_a_resumed_run_names_all_the_hardware_that_trained_it(
    small, tmp_path, monkeypatch, sittings, earlier, devices
):
    for device, threads, done in sittings:
        machine = {"device": device, "threads": threads}
        monkeypatch.setattr(Experiment, "machine", lambda _, machine=machine: machine)
        for checkpoint in tmp_path.glob("*/checkpoint.*") if device == "lost" else ():
            checkpoint.unlink()
        run = stopped_after(done, **small(), results=tmp_path)
    stored = run._execution.store.folder.record()
    found = stored.hardware.get("earlier", [])
    assert [(own["device"], own["threads"], own["last_task"]) for own in found] == earlier
    assert stored.hardware.items() >= machine.items()
    costs = read_results(None, tmp_path).costs(pd.DataFrame({"run": [run.folder.name]}))
    assert costs["device"].tolist() == [devices]


@pytest.mark.parametrize(
    ("capabilities", "device"), [({"cpu_name": "Zen 5"}, "Zen 5"), ({"cpu_name": ""}, "cpu")]
)
def test_a_run_names_its_processor(small, tmp_path, monkeypatch, capabilities, device):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities)
    run = stopped_after(1, **small(device="cpu"), results=tmp_path)
    assert run.record.devices() == device


@pytest.mark.parametrize("architecture", ENCODERS + DECODERS)
def test_every_architecture_learns(small, architecture):
    method = "derpp" if architecture in ENCODERS else "lamol_kd"
    run = Run(**small(architecture, method=method, epochs=8, tasks=2, jlt=["per_task"]))
    run.finish()
    model, rows = run._execution.experiment.method.model, run._execution.experiment.rows["train"][1]
    untrained = Experiment(run._execution.components, run.stream, {}).method.model
    untrained.seen.fill_(2)
    assert model(rows).cross_entropy() < 0.75 * untrained(rows).cross_entropy()
    assert run.record.status == "finished"


def test_learning_twice_or_out_of_order_harms_nothing(small, capsys):
    run = Run(**small())
    with pytest.raises(UserError, match="task 1 is next"):
        run.learn(run.tasks[1])
    with pytest.raises(UserError, match="before measuring"):
        run.measure(run.tasks[0])
    with pytest.raises(UserError, match="own tasks"):
        run.learn(0)
    run.learn(run.tasks[0])
    run.learn(run.tasks[0])
    assert "already learnt" in capsys.readouterr().out
    run.learn(run.tasks[1])  # measures task 1 on the way
    assert run.measure(run.tasks[0]).table.equals(run.measure(run.tasks[0]).table)
    run.finish()
    assert run.scores.equals(finished(**small()).scores)


@pytest.mark.parametrize("architecture", ["bert", "gpt_neox"])
@pytest.mark.parametrize(
    "shape",
    [
        {"tasks": 1},
        {"classes_per_task": 1, "scenario": "til"},
        {"classes_per_task": 1, "tasks": 2},
        {"train_per_class": 1, "test_per_class": 1},
    ],
    ids=str,
)
def test_the_smallest_streams_work(small, architecture, shape):
    run = finished(
        **small(architecture, method="er", **MEASURED | {"clustering": CLUSTERINGS} | shape)
    )
    assert run.scores["value"].between(-100, 100).all()
    later = ("per_task_label", "per_task_untrained")  # than format 1
    measures = [name for name in run.record.measures if not name.endswith(later)]
    as_format_1 = replace(run.record, checksums={}, measures=measures)
    scores = [score for score in run._execution.progress.scores if score.variant not in later]
    assert damage(encoded(scores), as_format_1) is None
    assert run.transfer()["BWT"].isna().all() == (shape == {"tasks": 1})
    assert "nan" not in run._repr_html_().lower()
    assert run.heat_maps()._repr_mimebundle_()["image/png"]


def test_the_stored_format(small, tmp_path):
    run = finished(**small(**MEASURED), results=tmp_path)
    text = (run.folder / "run.json").read_text()
    record = json.loads(text)
    assert re.fullmatch(r"gpt_neox_base_demo_cil_seed0_[0-9a-f]{12}", run.folder.name)
    assert (record["format"], record["status"], record["settings"]["max_length"]) == (
        4,
        "finished",
        64,
    )
    assert (
        all(record[key] for key in ("versions", "hardware", "seconds"))
        and record["model"]["revision"]
    )
    assert (
        (run.folder / "scores.csv")
        .read_text()
        .startswith("level,variant,score,trained,tested,value\n")
    )
    table = load_results(tmp_path)
    pd.testing.assert_frame_equal(table[run.scores.columns], run.scores)
    assert table.query("level == 'probe'")[["trained", "tested"]].values.tolist() == [
        [t, i] for t in range(4) for i in (1, 2, 3)
    ]


@pytest.mark.parametrize(
    ("most", "steps", "means"), [(100, [1, 2, 3], [1, 2, 3]), (2, [2, 3], [1.5, 3])]
)
def test_losses_are_stored_by_task_and_step(small, tmp_path, monkeypatch, most, steps, means):
    class Counting(Method):
        calls = 0

        def loss(self, batch):
            self.calls += 1
            return 0 * super().loss(batch) + self.calls

    monkeypatch.setattr("jlt_nb.results.losses_file.ROWS_PER_TASK", most)
    settings = small(method=Counting, tasks=2, results=tmp_path)
    expected = [[t + 1, s, m + 3 * t] for t in (0, 1) for s, m in zip(steps, means, strict=True)]
    assert finished(**settings).losses().values.tolist() == expected
    again = finished(**settings | {"clustering": ["kmeans"]})  # trains nothing
    assert again.losses().values.tolist() == expected
    (again.folder / "losses.csv").unlink()
    assert list(again.losses()) == ["task", "step", "loss"] and again.losses().empty


def test_a_finished_run_is_read_back_and_a_new_clustering_trains_nothing(
    small, tmp_path, monkeypatch
):
    first = finished(**small(clustering=["kmeans"]), results=tmp_path)
    expected = finished(**small(clustering=["kmeans", "gmm"])).scores
    forbid_training(monkeypatch)
    assert finished(**small(clustering=["kmeans"]), results=tmp_path).scores.equals(first.scores)
    added = finished(**small(clustering=["gmm"]), results=tmp_path)
    assert added.scores.equals(expected) and added.record.settings["clustering"] == [
        "kmeans",
        "gmm",
    ]
    published = finished(**small(clustering=["gmm"], gmm_dims=None), results=tmp_path)
    assert set(published.scores["variant"]) == {"", "kmeans", "gmm", "gmm_published"}


@pytest.mark.parametrize("extra", [{"jlt": ["replay"]}, {"probe": True}, {"clustering": ["gmm"]}])
def test_a_measure_that_needs_training_again_leaves_the_old_scores_until_it_is_whole(
    small, tmp_path, capsys, extra
):
    old = finished(**small(clustering=["kmeans"], keep_snapshots=False), results=tmp_path)
    assert not (old.folder / "snapshots").exists()
    again = stopped_after(1, **small(**extra), results=tmp_path)
    assert "Training again" in capsys.readouterr().out
    assert len(load_results(tmp_path)) == len(old.scores)
    again.finish()
    assert len(again.scores.merge(old.scores)) == len(old.scores) < len(again.scores)


def test_the_folder_follows_contents_and_not_paths(small, tiny, tmp_path):
    table = pd.DataFrame({"text": [f"row {i}" for i in range(12)], "label": list("ab") * 6})
    table.to_csv(tmp_path / "a.csv")
    first = finished(**small(dataset=tmp_path / "a.csv", tasks=1), results=tmp_path).folder
    moved = {
        "dataset": (tmp_path / "a.csv").rename(tmp_path / "b.csv"),
        "backbone": shutil.copytree(tiny(), tmp_path / "copy"),
    }
    assert Run(**small(tasks=1, **moved), results=tmp_path).folder == first
    assert Run(**small(tasks=1, dataset=table), results=tmp_path).folder == first
    assert (
        Run(**small(tasks=1, dataset=table.replace("row 3", "other")), results=tmp_path).folder
        != first
    )
    shutil.copy(Path(tiny("gpt_neox", dtype="float16"), "model.safetensors"), moved["backbone"])
    assert Run(**small(tasks=1, **moved), results=tmp_path).folder != first


def test_a_truncated_checkpoint_is_reported_and_the_run_starts_again(small, tmp_path, capsys):
    file = stopped_after(2, **small(), results=tmp_path)._execution.store.folder.checkpoint
    file.write_bytes(file.read_bytes()[:-100])
    assert finished(**small(), results=tmp_path).scores.equals(finished(**small()).scores)
    assert "is damaged" in capsys.readouterr().out


def test_a_full_disk_is_reported_and_harms_nothing(small, tmp_path, monkeypatch):
    def full(tensors, path, metadata):
        path.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    run = stopped_after(1, **small(), results=tmp_path)
    with monkeypatch.context() as patch, pytest.raises(UserError, match="No space left"):
        patch.setattr("jlt_nb.state.tensor_file.save_file", full)
        run.finish()
    assert not list(run.folder.rglob("*.tmp"))
    assert finished(**small(), results=tmp_path).scores.equals(finished(**small()).scores)


def test_a_kept_model_is_always_the_final_one_and_outlives_training_again(small, tmp_path):
    expected = weights(
        finished(**small(), results=tmp_path)._execution.experiment.method.model.backbone
    )
    stopped_after(1, **small(keep_model=True), results=tmp_path)
    for extra in ({"keep_model": True}, {"jlt": ["replay"]}):
        finished(**small(**extra), results=tmp_path)
        kept = finished(**small(), results=tmp_path).predictor()
        assert identical(expected, weights(kept._model.backbone))


def test_a_newer_run_in_the_same_process_takes_over(small, tmp_path):
    older, _ = (stopped_after(1, **small(), results=tmp_path) for _ in range(2))
    with pytest.raises(UserError, match="taken over"):
        older.learn(older.tasks[1])


def manuals_examples():
    return re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/own_method.md").read_text("utf-8"), re.S
    )


@pytest.mark.parametrize("architecture", ["bert", "gpt_neox"])
def test_the_manuals_prompt_is_learnt_on_an_encoder_and_on_a_decoder(small, architecture):
    namespace = {"__name__": "manual"}
    exec(manuals_examples()[1], namespace)
    run = finished(**small(architecture, method=namespace["PromptTuning"], lr=0.05, epochs=3))
    model = run._execution.experiment.method.model
    assert not torch.equal(model.prompt, model.embeddings.weight[:8])
    assert run.kept()["bytes kept"].tolist() == [8 * 32 * 4] * 3
    assert abs(run.features(0).values - run.features(3).values).max() > 0.01


def test_the_manuals_own_method_runs_from_a_module_and_resumes(small, tmp_path, monkeypatch):
    (tmp_path / "my_methods.py").write_text(manuals_examples()[0])
    monkeypatch.chdir(tmp_path)
    settings = small(method="my_methods:Rehearsal", method_options={"per_class": 2})
    stopped_after(2, **settings, results="out")
    resumed = finished(**settings, results="out")
    assert resumed.kept()["rows kept"].tolist() == [4, 8, 12]
    assert resumed.scores.equals(finished(**settings).scores)


def test_a_method_whose_state_cannot_be_stored_still_finishes(small, tmp_path):
    class Odd(Method):
        def setup(self):
            self.thing = object()

    with pytest.warns(UserWarning, match="cannot resume"):
        assert finished(**small(method=Odd), results=tmp_path).record.status == "finished"
