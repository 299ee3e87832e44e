"""What commit ac21e8a stored opens whole."""

import json
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from places import TESTS

from jlt_nb import Predictor, Run, load_layers, load_predictions, load_results, load_study
from jlt_nb.scores import Score

STUDY = load_study(TESTS / "format_3/study.yaml")
FINISHED, KEPT_MODEL, BETWEEN_TASKS, WITHIN_A_TASK = 0, 2, 1, 3  # the runs' seeds


def entries(*seeds):
    runs = [run for run in STUDY.runs if run.seed in seeds]
    return [pytest.param(run, id=f"{run.method}-{run.seed}") for run in runs]


@pytest.fixture(autouse=True)
def released(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(TESTS / "format_3", tmp_path / "released"))
    shutil.copytree(TESTS / "format_1/model", "model")
    monkeypatch.syspath_prepend(Path.cwd())
    yield
    sys.modules.pop("mine", None)


def folder_of(settings, results="results"):
    (folder,) = Path(results).glob(f"{settings.name()}_*")
    return folder


def written_scores(folder):
    scores = pd.read_csv(folder / "scores.csv", keep_default_na=False)
    return scores[scores["level"] != "layers"].reset_index(drop=True)


def reopened(settings):
    run = Run(results="results", **settings.stored())
    assert run.folder == folder_of(settings)
    run.finish()
    return run


def test_the_study_finds_every_run_and_leaves_none_out():
    study = load_study("study.yaml")
    expected = ["finished" if run.seed in (0, 2) else "partial" for run in study.runs]
    assert study.status()["status"].tolist() == expected
    assert study.survey().left_out == []


def test_every_finished_score_prediction_and_layer_loads():
    scores = load_results("results").set_index("run")[list(Score._fields)]
    folders = [file.parent for file in Path("results").glob("*/scores.csv")]
    assert len(folders) == scores.index.nunique() == 5
    for folder in folders:
        loaded = scores.loc[folder.name].reset_index(drop=True)
        pd.testing.assert_frame_equal(loaded, written_scores(folder))
    assert load_predictions("results").groupby("run").size().tolist() == [4 * 18] * 5
    assert set(load_layers("results")["level"]) == {"probe", "backbone"}


@pytest.mark.parametrize("settings", entries(FINISHED, KEPT_MODEL))
def test_a_finished_run_is_read_back(settings):
    record = json.loads((folder_of(settings) / "run.json").read_bytes())
    run = reopened(settings)
    assert run.record.seconds == record["seconds"]
    pd.testing.assert_frame_equal(run.scores, written_scores(run.folder), check_dtype=False)
    assert len(run.kept()) == 3


@pytest.mark.parametrize("settings", entries(BETWEEN_TASKS, WITHIN_A_TASK))
def test_an_interrupted_run_resumes_to_the_scores_of_an_unbroken_one(settings, capsys):
    run = reopened(settings)
    printed = capsys.readouterr().out
    assert "Resuming" in printed and "again" not in printed
    assert ("after step 2" in printed) == (settings.seed == WITHIN_A_TASK)
    unbroken = folder_of(settings, "unbroken")
    pd.testing.assert_frame_equal(run.scores, written_scores(unbroken), check_dtype=False)
    if settings.method != "ncm":  # which has no loss
        losses = pd.read_csv(unbroken / "losses.csv")
        pd.testing.assert_frame_equal(run.losses(), losses, rtol=1e-3)


@pytest.mark.parametrize("settings", entries(KEPT_MODEL))
def test_a_kept_model_predicts_as_it_did(settings):
    labels = json.loads(Path("predictions.json").read_bytes())[settings.method]
    predictor = reopened(settings).predictor("anchored" if settings.jlt else None)
    assert predictor.predict(list(labels)) == list(labels.values())


def test_the_saved_predictor_with_routed_lora_predicts_as_it_did():
    labels = json.loads(Path("predictions.json").read_bytes())["routed_lora"]
    assert Predictor.load("predictor").predict(list(labels)) == list(labels.values())
