"""`report_to`, with real event files and Weights & Biases offline."""

import json

import pytest
from tiny_models import finished

from jlt_nb import Run, UserError
from jlt_nb.run import trackers


def so_far(run):
    own = run.scores.query("score == 'acc' and tested <= trained")
    return own.groupby("trained")["value"].mean().to_dict()


def test_tensorboard_gets_each_loss_and_score_once_across_a_resume(small, tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    settings = small(results=tmp_path, report_to="tensorboard")
    next(Run(**settings).steps())
    run = finished(**settings)
    (curve,) = (run.folder / "tensorboard").iterdir()
    read = events.EventAccumulator(str(curve)).Reload()
    assert [own.step for own in read.Scalars("loss")] == list(range(1, 10))
    assert [own.value for own in read.Scalars("loss")] == pytest.approx(
        run.losses()["loss"].tolist()
    )
    assert {own.step: own.value for own in read.Scalars("classifier/acc")} == pytest.approx(
        so_far(run)
    )
    assert finished(**settings | {"report_to": None}).folder == run.folder


def test_wandb_gets_them_offline(small, tmp_path, monkeypatch):
    wandb = pytest.importorskip("wandb")
    for name in ("DIR", "CACHE_DIR", "CONFIG_DIR", "DATA_DIR"):
        monkeypatch.setenv(f"WANDB_{name}", str(tmp_path))
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    run = finished(**small(results=tmp_path / "results", report_to="wandb"))
    wandb.teardown()
    (log,) = tmp_path.glob("wandb/offline-run-*/*.wandb")
    written = log.read_bytes()
    assert b"classifier/acc" in written and b"tasks learnt" in written
    assert all(json.dumps(loss).encode() in written for loss in run.losses()["loss"])


def test_a_trackers_failure_is_said_once_and_harms_nothing(small, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(trackers, "find_spec", bool)
    monkeypatch.setattr(trackers.Tracker, "_to_wandb", lambda *_: 1 / 0)
    run = finished(**small(results=tmp_path, report_to="wandb"))
    assert capsys.readouterr().out.count("Nothing more goes to wandb") == 1
    assert run.scores.equals(finished(**small()).scores)
    assert not any("wandb" in warning for warning in run.record.warnings)


def test_a_tracker_that_is_not_installed_is_refused_before_training(small, monkeypatch):
    monkeypatch.setattr(trackers, "find_spec", lambda _: None)
    with pytest.raises(UserError, match="pip install wandb"):
        Run(**small(report_to="wandb"))
