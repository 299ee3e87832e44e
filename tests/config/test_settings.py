import dataclasses
import hashlib
from pathlib import Path

import pytest
from places import ROOT

from jlt_nb import UserError, load_study
from jlt_nb.batch.exhibits import chosen
from jlt_nb.config import catalogue, unstated
from jlt_nb.config.settings import Settings
from jlt_nb.results.identity import identity
from jlt_nb.scores import CLUSTERINGS


def study(tmp_path, text, **overrides):
    (tmp_path / "mine.yaml").write_text(text)
    return load_study(tmp_path / "mine.yaml", **overrides)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"epocs": 1}, "Did you mean 'epochs'"),
        ({"backbone": "pythia70m"}, "Did you mean 'pythia-70m'"),
        ({"method": "derp"}, "Did you mean 'derpp'"),
        ({"dataset": "clinc15"}, "Did you mean 'clinc150'"),
        ({"clustering": ["kmean"]}, "Did you mean 'kmeans'"),
        ({"method": "klda", "method_options": {"sigm": 1}}, "Did you mean 'sigma'"),
        ({"method": "klda", "method_options": {"sigma": -1}}, "sigma"),
        ({"method_options": {"sigma": 1}}, "Unknown Base option"),
        ({"method": "clser", "method_options": {"per_class": True}}, "expected a number"),
        ({"epochs": 0}, "epochs"),
        ({"epochs": True}, "expected a number"),
        ({"lr": float("nan")}, "lr"),
        ({"lr": 0}, "lr"),
        ({"method": "lamol_t", "backbone": "bert-base"}, "needs a decoder"),
        ({"method": "pcll", "backbone": "pythia-14m", "scenario": "til"}, "needs scenario cil"),
        ({"method": "er", "batch_size": 1}, "batch_size 2"),
    ],
)
def test_a_mistake_is_named(values, message):
    with pytest.raises(UserError, match=message):
        Settings.of(**values)


def test_defaults_are_the_papers_protocol_for_the_dataset():
    filled = [Settings.of(dataset=name) for name in ("clinc150", "fewrel", "topic3")]
    assert [(s.epochs, s.max_length) for s in filled] == [(5, 64), (5, 128), (3, 256)]
    assert {(s.batch_size, s.lr, s.head_lr) for s in filled} == {(4, 1e-5, 1e-3)}


def test_identity_follows_training_and_ignores_measures_and_machine():
    plain = identity(Settings.of())
    assert identity(Settings.of(probe=False, jlt=[], device="cpu", keep_model=True)) == plain
    changes = [{"seed": 1}, {"lr": 2e-5}, {"class_order": 0}, {"jlt_in_training": True}]
    assert len({plain, *(identity(Settings.of(**change)) for change in changes)}) == 5


def test_identity_is_stable_across_releases():
    assert identity(Settings.of(dataset="clinc150"), dataset="abc") == "1b08c79f2040"


def test_every_released_methods_identity_is_the_releases():
    names = "base joint er derpp clser lamol_g lamol_t l2kd lamol_kd pcll seq_star klda klda_e"
    former = {"clser": {"evaluate": "slow"}, "seq_star": {"standardize": True, "cosine": False}}
    runs = [
        Settings.of(backbone="pythia-70m", method=name, method_options=former.get(name))
        for name in names.split()
    ]
    unusual = {"class_order": 0, "tasks": 2}
    runs.append(Settings.of(method="seq_star", method_options={"standardize": True}, **unusual))
    digest = hashlib.sha256(" ".join(map(identity, runs)).encode()).hexdigest()
    assert digest[:12] == "4e957c74d8a1"  # as computed by commit 1153307


def test_a_new_setting_or_option_changes_an_identity_only_away_from_its_unstated_value(monkeypatch):
    class Later(Settings):
        warm_up: int = 3

    class LaterOptions(catalogue.METHODS["derpp"].options):
        margin: int = 1

    before = identity(Settings.of(method="derpp"))
    entry = dataclasses.replace(catalogue.METHODS["derpp"])
    vars(entry)["options"] = LaterOptions
    monkeypatch.setitem(catalogue.METHODS, "derpp", entry)
    monkeypatch.setitem(unstated.SETTINGS, "warm_up", 0)
    monkeypatch.setitem(unstated.OPTIONS["derpp"], "margin", 0)
    for warm_up, margin in ((0, 0), (3, 0), (0, 1)):  # the last two have a new default
        later = Later.of(method="derpp", warm_up=warm_up, method_options={"margin": margin})
        assert (identity(later) == before) == (warm_up == margin)


def test_each_name_in_the_catalogue_has_its_own_function():
    from jlt_nb.data import READERS
    from jlt_nb.measures.clustering import ALGORITHMS
    from jlt_nb.measures.jlt.heads import JLT

    assert list(READERS) == list(catalogue.BENCHMARKS)
    assert tuple(ALGORITHMS) == CLUSTERINGS
    every = Settings.of(jlt=catalogue.JLT_PROTOCOLS)
    assert len(set(map(type, JLT(every)._fitters.values()))) == len(catalogue.JLT_PROTOCOLS)


def test_a_name_is_safe_as_a_file_name():
    name = Settings.of(dataset="../my {data}; $(rm).csv", method="a.b:C").name()
    assert name == "minilm_a.b-C_my-data-rm_cil_seed0"


def test_a_grid_is_a_product_in_which_measures_are_single_values(tmp_path):
    loaded = study(
        tmp_path,
        """
        settings: {lr: 1e-5, class_order: [no, yes]}
        grid:
          - {method: [base, er], seed: [0, 1], clustering: [gmm, deep]}
          - {method: "m:Own", method_options: {weight: 5e-3}}
        """,
    )
    assert [(s.method, s.seed) for s in loaded.runs[:4]] == [
        ("base", 0),
        ("base", 1),
        ("er", 0),
        ("er", 1),
    ]
    assert (loaded.runs[0].clustering, loaded.runs[0].class_order) == (
        ("gmm", "deep"),
        ("no", "yes"),
    )
    assert (loaded.runs[0].lr, loaded.runs[4].method_options) == (1e-5, {"weight": 0.005})
    assert (loaded.results, loaded.figures) == (Path("results/mine"), Path("figures/mine"))


def test_an_override_beats_the_grid_and_merges_what_it_makes_equal(tmp_path):
    loaded = study(tmp_path, "grid: [{seed: [0, 1, 2]}]", seed=7, results="elsewhere")
    assert ([s.seed for s in loaded.runs], loaded.results) == ([7], Path("elsewhere"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gird: []", "Did you mean 'grid'"),
        ("grid: []", "empty"),
        ("grid: [{seed: []}]", "empty list"),
        ("settings: {lr: 1, lr: 2}", "duplicate key"),
        ("settings: {1: 2}", "valid string"),
        ("grid: [", "not valid YAML"),
        ("- a", "mapping"),
        ("slurm: {minuets: 3}", "Did you mean 'minutes'"),
        ("grid: [{backbone: minilm, method: [base, lamol_g]}]", "needs a decoder"),
    ],
)
def test_a_bad_study_file_is_refused(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        study(tmp_path, text)


@pytest.mark.parametrize("path", sorted(ROOT.glob("params/*.yaml")), ids=lambda path: path.stem)
def test_every_shipped_study_is_valid(path):
    loaded = load_study(path)
    assert loaded.runs
    assert len(chosen(loaded, [], {})) >= len(loaded.exhibits or ())


def test_the_papers_grids_share_results_and_use_its_protocol():
    studies = [load_study(path) for path in ROOT.glob("params/paper_*.yaml")]
    assert {s.results for s in studies} == {Path("results/paper")}
    assert sum(len(s.runs) for s in studies if s.name.startswith("paper_cil")) == 960
    runs = [run for s in studies for run in s.runs]
    assert {(r.probe, r.gmm_dims, r.batch_size, r.lr, r.tasks) for r in runs} == {
        ("published", None, 4, 1e-5, None)
    }
    asked = {}  # a shared run must not need training again for another study's measures
    assert all(asked.setdefault(identity(r), r.asked()) == r.asked() for r in runs)


def test_the_manual_describes_every_setting():
    manual = (ROOT / "docs/settings.md").read_text()
    assert [name for name in Settings.model_fields if f"`{name}`" not in manual] == []
