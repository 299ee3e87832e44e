"""Selecting runs, their cost, workers' shares, and what other machines do differently."""

import json
import os
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import torch
import yaml
from invented_results import invent
from places import ROOT
from tiny_models import assert_resumes

from jlt_nb import Run, UserError, load_study
from jlt_nb.batch import local
from jlt_nb.cli import main
from jlt_nb.config.settings import Settings
from jlt_nb.models.devices import pick_device
from jlt_nb.results import writing
from jlt_nb.run import within_task

TABLE_2 = str(ROOT / "params/paper_jlt.yaml")


def test_only_selects_runs_where_a_bare_setting_overrides(capsys):
    wanted = [
        "method=base",
        "seed=[0,1]",
        "dataset=banking77",
        "backbone=qwen3-0.6b",
        "classifier=lm",
    ]
    assert main(["status", TABLE_2, "epochs=1", "--only", *wanted]) == 0
    said = capsys.readouterr().out.splitlines()
    assert [line[-5:] for line in said[:2]] == ["seed0", "seed1"] and "2 pending" in said[2]
    assert main(["status", TABLE_2, "method=base"]) == 2
    assert "--only" in capsys.readouterr().err
    for wrong, cause in (("method=er", "Those left have: base, l2kd"), ("sead=1", "'seed'")):
        assert main(["status", TABLE_2, "--only", wrong]) == 2 and cause in capsys.readouterr().err
    assert len(load_study(TABLE_2).only({"method_options.cosine": False}).runs) == 45


def test_status_judges_the_time_left_only_by_runs_of_the_same_kind(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    grid = {"dataset": "clinc150", "backbone": ["minilm", "bert-large"], "seed": [0, 1]}
    Path("s.yaml").write_text(yaml.safe_dump({"grid": grid}))
    invent("results/s")  # 139 seconds
    main(["status", "s.yaml"])
    said = capsys.readouterr().out
    assert "About 2.3 minutes left on one worker for 1 of 3 runs" in said and "estimate" in said


def test_the_estimate_command_stores_nothing(small, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    grid = [{"seed": [0, 1]}, {"backbone": "no/such-model"}]
    Path("s.yaml").write_text(yaml.safe_dump({"settings": small(), "grid": grid}))
    assert main(["estimate", "s.yaml"]) == 1
    _, timed, failed, total = capsys.readouterr().out.splitlines()
    assert timed.startswith(
        "2 × gpt_neox_base_demo_cil: each 9 steps"
    ) and "GB of memory" in timed.replace("MB of", "GB of")
    assert "cannot be timed" in failed and total.startswith("In all, for 2 runs")
    assert list(Path().iterdir()) == [Path("s.yaml")]


def test_threads_follow_the_allocation_and_a_spread_run_sees_every_gpu(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "6")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    (alone,), (_, second) = local.worker_environments(1), local.worker_environments(2)
    assert (alone["OMP_NUM_THREADS"], second["OMP_NUM_THREADS"]) == ("6", "3")
    for device, sees in (("auto", "1"), ("spread", None), ("cuda:1", None)):
        job = SimpleNamespace(settings=Settings.of(device=device))
        assert local.environment_of(job, second).get("CUDA_VISIBLE_DEVICES") == sees


def test_a_mac_gets_its_cpu_unless_it_asks_and_an_old_gpu_is_called_one(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert pick_device("auto").type == "cpu"

    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", no_kernel)
    with pytest.raises(UserError, match="too old for it .*no kernel image"):
        pick_device("auto")


def test_a_resumed_run_does_not_announce_its_old_tasks_again(small, tmp_path, capsys):
    run = Run(**small(), results=tmp_path)
    steps = run.steps()
    next(steps)
    job = SimpleNamespace(folder=run._execution.store.folder, tasks=3, settings=run.settings)
    progress = local._ProgressDisplay([job])
    next(steps)
    progress.look_at(job)
    assert capsys.readouterr().out.count("task") == 1


@pytest.fixture
def as_on_windows(monkeypatch):
    """No file that this process has open or mapped can be renamed, replaced or removed."""

    def refusing(real):
        def call(*paths, **options):
            process = psutil.Process()
            held = [own.path for own in (*process.open_files(), *process.memory_maps())]
            for path in map(os.path.abspath, paths):
                if any(own == path or own.startswith(path + os.sep) for own in held):
                    raise PermissionError(13, "The file is being used by another process", path)
            return real(*paths, **options)

        return call

    for name in ("replace", "rename", "unlink"):
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))


@pytest.mark.skipif(not psutil.LINUX, reason="reads the process's mapped files")
def test_a_run_resumes_where_an_open_file_cannot_be_replaced(
    small, tmp_path, capsys, monkeypatch, as_on_windows
):
    monkeypatch.setattr(writing, "PATIENCE", 0)
    settings = small(method="derpp", tasks=2, keep_snapshots=False, train_per_class=4)
    whole = assert_resumes(tmp_path, capsys, **settings)
    monkeypatch.setattr(within_task, "SECONDS", 0)
    monkeypatch.setattr(within_task, "MOST_SHARE", 1e9)
    run = Run(**settings, results=tmp_path / "within")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("jlt_nb.methods.er.ER.end_task", lambda *_: exec("raise KeyboardInterrupt"))
        run.finish()
    run.finish()
    assert run.scores.equals(whole.scores) and not list(run.folder.glob("*.safetensors"))


def test_a_rename_waits_for_a_reader_to_let_go(tmp_path, monkeypatch):
    refusals, real = [PermissionError] * 2, os.replace
    monkeypatch.setattr(
        os, "replace", lambda *a: exec("raise r", {"r": refusals.pop()}) if refusals else real(*a)
    )
    with writing.replacing(tmp_path / "run.json") as file:
        file.write_text("{}")
    assert json.loads((tmp_path / "run.json").read_text()) == {}
