"""The `measures` setting: the four built-in ones, and a user's function."""

import random
import sys

import numpy as np
import pytest
import torch
from pytest import approx
from sklearn.metrics import calinski_harabasz_score
from tiny_models import finished, identical, weights

from jlt_nb import Method, Run, UserError, load_study
from jlt_nb.config.settings import Settings
from jlt_nb.measures import separation
from jlt_nb.measures.features import feature_scores
from jlt_nb.run.components import Components
from jlt_nb.run.experiment import Experiment
from jlt_nb.scores import MEASURES, Features

ALL = list(MEASURES)


def on_a_circle(degrees, labels, tasks=None):
    """Rows of unlike lengths, which no measure may notice."""
    angles, labels = np.radians(degrees), np.array(labels)
    values = np.c_[np.cos(angles), np.sin(angles)] * np.arange(1, len(labels) + 1)[:, None]
    return Features(values, labels, labels // 2 if tasks is None else np.array(tasks))


def scored(train, test, *measures, scenario="cil"):
    settings = Settings.of(measures=measures, scenario=scenario, probe=False, clustering=[])
    features = {"train": train, "test": test}.get
    scores = feature_scores(
        features,
        0,
        settings,
        settings.asked(),
        Components.of(settings, {"measures": measures}).measures,
    )
    return {score.tested: score.value for score in scores}


def length(train, test):
    return [np.linalg.norm(test.values[test.tasks == t], axis=1).mean() for t in set(test.tasks)]


@pytest.mark.parametrize("name", ["nearest_mean", "knn"])
def test_a_row_may_be_lost_to_another_tasks_class_only_in_cil(name):
    train = on_a_circle([-5, 5, 85, 95, 175, 185, 265, 275], [0, 0, 1, 1, 2, 2, 3, 3])
    test = on_a_circle([10, 140, 200, 260], [0, 1, 2, 3])
    assert scored(train, test, name) == {1: 50, 2: 100}
    assert scored(train, test, name, scenario="til") == {1: 100, 2: 100}


def test_knn_and_nearest_mean_equal_plain_loops():
    rng, labels = np.random.default_rng(0), np.repeat(np.arange(4), 25)
    train, test = (
        Features(rng.normal(size=(100, 6)) + np.eye(4, 6)[labels], labels, labels // 2)
        for _ in range(2)
    )
    known, asked = (f.values / np.linalg.norm(f.values, axis=1)[:, None] for f in (train, test))
    voted, nearest = [], []
    for row in asked:
        distances = np.linalg.norm(known - row, axis=1)
        ten = distances.argsort()[:10]
        voted.append(np.bincount(labels[ten], 1 / distances[ten]).argmax())
        means = [known[labels == label].mean(0) for label in range(4)]
        nearest.append(np.argmax([row @ mean / np.linalg.norm(mean) for mean in means]))
    for function, chosen in ((separation.knn, voted), (separation.nearest_mean, nearest)):
        assert function(train, test) == approx(100 * (chosen == labels).reshape(2, 50).mean(1))


@pytest.mark.parametrize("scenario", ["cil", "til"])
def test_silhouette_and_fisher_by_hand(scenario):
    test = on_a_circle([0, 60, 180, 240, 0, 0, 90, 90], [0, 0, 1, 1, 2, 2, 3, 3])
    # In task 1 a row is at cosine distance 0.5 from its mate, and 2 and 1.5 from the other class.
    silhouettes = {1: 100 * (1 - 0.5 / 1.75), 2: 100}
    assert scored(None, test, "silhouette", scenario=scenario) == approx(silhouettes)
    # Its class means have length cos 30°, about a mean of 0.
    assert scored(None, test, "fisher", scenario=scenario) == approx({1: 75, 2: 100})


def test_fisher_agrees_with_calinski_harabasz_on_unequal_classes():
    labels = np.repeat([0, 1, 2], [3, 8, 19])
    values = np.random.default_rng(0).normal(size=(30, 5)) + np.eye(3, 5)[labels]
    unit = values / np.linalg.norm(values, axis=1)[:, None]
    ratio = calinski_harabasz_score(unit, labels) * 2 / 27
    assert separation.fisher(Features(values, labels, 0 * labels)) == approx(
        [100 / (1 + 1 / ratio)]
    )


@pytest.mark.parametrize("name", ["silhouette", "fisher"])
def test_an_undefined_value_is_missing(name):
    """One class; one row a class; a task that is fine; rows that are all alike."""
    labels, tasks = [0, 0, 1, 2, 3, 3, 4, 5, 5, 6], [0, 0, 1, 1, 2, 2, 2, 3, 3, 3]
    test = on_a_circle([0, 9, 20, 40, 60, 65, 90, 0, 0, 0], labels, tasks)
    assert list(scored(None, test, name)) == [3]


@pytest.mark.parametrize(
    ("measures", "said"),
    [
        (["silhuette"], "Did you mean 'silhouette'.*nearest_mean, knn, silhouette, fisher"),
        (["xyz"], "Choose from: nearest_mean, knn, silhouette, fisher"),
        (["kmeans"], "belongs under `clustering`"),
        (["a:score", "b:Score"], "under one name"),
        *(([f"a:{name}"], "built-in") for name in ("KNN", "gmm", "gmm_8d_cap50", "per_task")),
        ([3], "A measure is a name"),
    ],
)
def test_a_bad_name_is_refused_when_the_study_is_read(tmp_path, measures, said):
    (tmp_path / "s.yaml").write_text(f"settings: {{measures: {measures}}}")
    with pytest.raises(UserError, match=said):
        load_study(tmp_path / "s.yaml")


def test_a_function_is_stored_by_its_name_and_so_needs_one_of_its_own():
    def made():
        def score(train, test): ...

        return score

    settings = Settings.of(measures=["knn", length, "knn", "a:kmeans_purity"])
    assert settings.measures == ("knn", f"{__name__}:length", "a:kmeans_purity")
    for given in (length, f"{__name__}:length"):
        components = Components.of(Settings.of(measures=given), {"measures": given})
        assert components.measures == {"length": length}
    for measures, said in (([lambda a, b: 0], "`def`"), ([made(), made()], "under one name")):
        with pytest.raises(UserError, match=said):
            Settings.of(measures=measures)


@pytest.mark.parametrize(
    ("source", "said"),
    [
        (None, "No module named.*working directory"),
        ("x = 1", "has no attribute 'score'"),
        ("score = 1", "must be a function"),
        ("\ndef score(:", r"theirs.py, line 2"),
        ("\nimport absent_library", r"absent_library.*theirs.py, line 2"),
        ("def score(test): ...", r"theirs.py, line 1.*TypeError"),
        ("def score(a, b):\n  pass\n  b.values.reshape(7)", r"ValueError.*theirs.py, line 3"),
        *(
            (f"\ndef score(a, b): return {value}", r"theirs.py, line 2\) must return a list of 3")
            for value in (
                "None",
                "0.5",
                "[1, 2]",
                "[1, 2, float('nan')]",
                "[1, 2, float('inf')]",
                "['1', '2', '3']",
                "{0: 5, 1: 5, 2: 5}",
                "b.values[:3, :1]",
            )
        ),
    ],
)
def test_a_faulty_function_is_named_before_any_training(small, tmp_path, monkeypatch, source, said):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(Experiment, "learn", None)
    if source:
        (tmp_path / "theirs.py").write_text(source)
    with pytest.raises(UserError, match=said):
        finished(**small("bert", measures=["theirs:score"]))
    sys.modules.pop("theirs", None)


@pytest.mark.parametrize(
    "form", [tuple, iter, np.float32, torch.tensor, lambda v: [*torch.tensor(v)]]
)
def test_values_may_come_in_any_usual_form(form):
    def score(train, test):
        return form([0.5, 2])

    rows = on_a_circle([0, 90], [0, 2])
    assert scored(rows, rows, score) == {1: 0.5, 2: 2}


def test_a_measure_changes_neither_training_nor_another_measure(small):
    class Careless(Method):
        def loss(self, batch):
            return super().loss(batch) * (random.random() + np.random.rand())  # noqa: NPY002

    def vandal(train, test):
        for array in (*train, *test):
            array[:] = 0
        torch.set_grad_enabled(False)
        torch.set_default_dtype(torch.float64)
        return [random.random(), np.random.rand(), torch.rand(())]  # noqa: NPY002

    runs = []
    for first in ([], [vandal]):
        random.seed(0)
        np.random.seed(0)  # noqa: NPY002
        values = small("bert", method=Careless, jlt=["anchored"], measures=[*first, *ALL, length])
        runs.append(finished(**values))
    assert identical(*(weights(run._execution.experiment.method.model) for run in runs))
    without, beside = (run.scores for run in runs)
    assert beside.query("variant != 'vandal'").reset_index(drop=True).equals(without)
    assert beside.query("variant == 'vandal'")["value"].nunique() == 3  # one seed throughout


@pytest.mark.parametrize("method", ["base", "joint", "seq_star", "klda"])
def test_measures_are_added_to_a_finished_run_with_no_model(small, tmp_path, monkeypatch, method):
    options = {"features": 20} if method == "klda" else {}
    values = small("bert", method=method, method_options=options, probe=True)
    live = finished(**values, measures=[*ALL, length])
    finished(**values, results=tmp_path)
    monkeypatch.setattr(Experiment, "__init__", None)

    def faulty(train, test):
        raise KeyError

    with pytest.raises(UserError, match="faulty"):
        finished(**values, results=tmp_path, measures=[faulty])
    added = finished(**values, results=tmp_path, measures=[*ALL, length])
    assert added.scores.equals(live.scores)
    assert set(added.scores["variant"]) == {"", *ALL, "length"} - {"drift"}  # too few rows for that


def test_without_the_probe_only_what_reads_training_rows_trains_again(small, tmp_path, capsys):
    values = small("bert", results=tmp_path)
    for measures, again in (([], False), (["silhouette", "fisher"], False), (["knn"], True)):
        finished(**values, measures=measures)
        assert ("Training again" in capsys.readouterr().out) == again


def test_a_run_shows_each_measure_in_its_own_unit(small):
    def tiny_steps(train, test):
        return np.array([1, 2, 3]) * 1e-5

    run = Run(**small("bert", measures=["knn", "silhouette", tiny_steps]))
    *_, last = run.steps()
    titles = ["backbone (k-NN ACC)", "backbone (silhouette ×100)", "backbone (tiny_steps)"]
    assert run.transfer().loc[titles, ["BWT", "FWT"]].notna().all(axis=None)
    assert "backbone (tiny_steps) 0.0000200" in repr(last)
    assert "<td>0.0000200</td>" in run._repr_html_()
    assert f"unit of their own: {titles[1]}, {titles[2]}." in last._repr_html_()
    drawn = {axes.get_title().split("\n")[0]: axes for axes in run.heat_maps().axes}
    assert drawn[titles[0]].collections[0].get_clim() == (0, 100)
    assert drawn[titles[2]].collections[0].get_clim() == approx((1e-5, 3e-5))
