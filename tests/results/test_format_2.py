"""What commit 80981e0 stored opens whole."""

import json
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from places import TESTS

from jlt_nb import Predictor, Run, load_results, load_study
from jlt_nb.results.folder import RunFolder
from jlt_nb.scores import Score

STUDY = load_study(TESTS / "format_2/study.yaml")


def entries(*seeds):
    return [
        pytest.param(run, id=f"{run.method}-{run.seed}") for run in STUDY.runs if run.seed in seeds
    ]


@pytest.fixture(autouse=True)
def released(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(TESTS / "format_2", tmp_path / "released"))
    shutil.copytree(TESTS / "format_1/model", "model")
    monkeypatch.syspath_prepend(Path.cwd())
    yield
    sys.modules.pop("mine", None)


def written(settings, name="scores.csv", results="results"):
    (folder,) = Path(results).glob(f"{settings.name()}_*")
    return pd.read_csv(folder / name, keep_default_na=False)


def reopened(settings):
    """A run with the settings that the record has."""
    (folder,) = Path("results").glob(f"{settings.name()}_*")
    run = Run(results="results", **RunFolder(folder).record().settings)
    assert run.folder == folder
    return run


def test_every_finished_score_loads():
    scores = load_results("results").set_index("run")[list(Score._fields)]
    files = list(Path("results").glob("*/scores.csv"))
    assert len(files) == scores.index.nunique() == 7
    for file in files:
        own = scores.loc[file.parent.name].reset_index(drop=True)
        pd.testing.assert_frame_equal(own, pd.read_csv(file, keep_default_na=False))


@pytest.mark.parametrize("settings", entries(0, 2))
def test_a_finished_run_is_read_back(settings):
    run = reopened(settings)
    run.finish()
    assert run._execution.experiment is None
    pd.testing.assert_frame_equal(run.scores, written(settings), check_dtype=False)
    assert run.losses().equals(written(settings, "losses.csv"))
    assert len(run.kept()) == 3


@pytest.mark.parametrize("settings", entries(1))
def test_an_interrupted_run_resumes_to_the_scores_of_an_unbroken_one(settings, capsys):
    run = reopened(settings)
    run.finish()
    assert "Resuming after task 1" in capsys.readouterr().out
    whole = written(settings, results="unbroken")
    pd.testing.assert_frame_equal(run.scores, whole, check_dtype=False)
    if settings.method != "klda":  # which has no loss
        losses = written(settings, "losses.csv", "unbroken")
        pd.testing.assert_frame_equal(run.losses(), losses, rtol=1e-2)


def test_the_kept_model_and_the_saved_predictor_predict_as_they_did():
    said = json.loads(Path("predictions.json").read_bytes())
    run = reopened(next(settings for settings in STUDY.runs if settings.keep_model))
    run.finish()
    for predictor in (run.predictor("anchored"), Predictor.load("predictor")):
        assert predictor.predict(list(said)) == list(said.values())


def test_snapshots_give_a_further_measure_with_no_training():
    run = Run(results="results", **STUDY.runs[0].stored() | {"clustering": ["gmm"]})
    run.finish()
    assert run._execution.experiment is None
    assert len(run.scores.merge(written(STUDY.runs[0]))) == len(run.scores)
    assert {"gmm", "kmeans"} <= set(run.scores["variant"])


@pytest.mark.parametrize("settings", entries(0))
def test_a_run_at_an_old_default_never_passes_for_one_at_the_new(settings):
    changed = settings.method in ("seq_star", "clser", "anchored_replay", "mine:Frozen")
    assert Run(results="results", **settings.stored()).folder.exists() != changed
    found = load_study("study.yaml").survey().runs[STUDY.runs.index(settings)]
    assert (found is None) == changed


def test_an_old_run_of_a_users_method_is_kept_with_a_warning_and_then_follows_edits():
    settings = next(run for run in STUDY.runs if run.method == "mine:Rehearsal")
    with pytest.warns(UserWarning, match="without its code's source"):
        reopened(settings).finish()
    assert load_study("study.yaml").survey().left_out == []
    Path("mine.py").write_text(Path("mine.py").read_text().replace("loss + self", "loss - self"))
    left_out = load_study("study.yaml").survey().left_out
    assert [run.record.settings["method"] for run in left_out] == ["mine:Rehearsal"] * 2
