"""How arms are named, and what is said where one arm's settings differ."""

import pytest
import yaml
from invented_results import invent

from jlt_nb import load_study, report
from jlt_nb.config.naming import setting_text
from jlt_nb.config.settings import Settings
from jlt_nb.report.hyperparameters import short_value
from jlt_nb.report.notes import basis, provenance

DIL = {"dataset": "shops.csv", "task_column": "shop", "scenario": "dil"}
OWN = {"method": "mine:Own"}


def study_of(folder, *grid):
    (folder / "s.yaml").write_text(
        yaml.safe_dump({"settings": {"dataset": "clinc150"}, "grid": grid})
    )
    for settings in load_study("s.yaml").runs:
        invent("results/s", **settings.stored())
    return report.read_results("s.yaml")


@pytest.mark.parametrize(
    "arms",
    [
        {"ER": {}, "ER (lr 0.001)": {"lr": 1e-3}},
        {"ER (epochs 1)": {"epochs": 1}, "ER (epochs 2)": {"epochs": 2}},
        {"ER": {"lr": 0.1}, "Base": {"method": "base", "lr": 0.1}},
        # However many methods share a value, it is said if it varies and is no default.
        {
            "ER (lr 0.1)": {"lr": 0.1},
            "DER++ (lr 0.1)": {"method": "derpp", "lr": 0.1},
            "Base": {"method": "base"},
        },
        {
            "ER": {},
            "ER (LoRA r 8)": {"lora": {"r": 8}},
            "ER (LoRA r 8, alpha 16.0, targets [q, v])": {
                "lora": {"alpha": 16, "targets": ["q", "v"]}
            },
        },
        {
            "ER (class order shuffled)": {"class_order": 3},
            "ER (class order [a, b, c])": {"class_order": ["a", "b", "c"]},
            "ER (class order [[a, b], [c]])": {"class_order": [["a", "b"], ["c"]]},
        },
        {"ER (task column shop)": DIL, "ER (task column year)": DIL | {"task_column": "year"}},
        {"KLDA (features 256)": {"method": "klda", "method_options": {"features": 256}}},
        {"ER [er]": {}, "ER [mine:ER]": {"method": "mine:ER"}},
        {
            "Own (a 1)": OWN | {"method_options": {"a": 1, "same": 0}},
            "Own (a 1, option lr 2)": OWN | {"method_options": {"a": 1, "lr": 2, "same": 0}},
            "Own": OWN | {"method_options": {"same": 0}},
        },
        {
            "Base": {"method": "base", "backbone": "pythia-70m"},
            "Base (classifier cosine)": {
                "method": "base",
                "backbone": "pythia-70m",
                "classifier": "cosine",
            },
        },
    ],
)
def test_an_arm_is_named_by_the_settings_that_vary(tmp_path, arms):
    runs = {arm: invent(tmp_path, **{"method": "er"} | given).name for arm, given in arms.items()}
    table = report.read_results(None, tmp_path).table
    assert dict(zip(table["arm"], table["run"], strict=True)) == runs


def test_a_setting_that_reports_have_never_heard_of_names_an_arm_and_is_listed(here, monkeypatch):
    training = Settings.training

    def with_warmup(settings):
        return training(settings) | {"warmup": settings.seed / 10}

    for seed in (0, 1):
        invent("r", seed=seed, dataset="new.csv")
    monkeypatch.setattr(Settings, "training", with_warmup)
    stored = report.read_results(None, "r")
    settings = report.settings_table(stored, stored.table).query("setting == 'warmup'")
    assert settings["value"].tolist() == ["0.0", "0.1"]
    assert settings["arm"].iloc[1] == "Base (warmup 0.1)"


def test_arms_are_in_numeric_order(tmp_path):
    for per_class in (20, 5, 100):
        invent(tmp_path, method="er", method_options={"per_class": per_class})
    table = report.read_results(None, tmp_path).table
    assert report.in_order(table, "arm") == [f"ER (per class {n})" for n in (5, 20, 100)]


def test_runs_that_differ_in_a_setting_that_their_method_does_not_use_are_one_run(tmp_path):
    for lr in (1e-3, 1e-5):
        invent(tmp_path, method="ncm", lr=lr)
    table = report.read_results(None, tmp_path).table
    assert set(table["arm"]) == {"NCM"} and table["run"].nunique() == 1


def test_a_named_arm_with_another_rate_on_each_dataset_is_one_arm_with_a_note(here):
    stored = study_of(
        here,
        {"name": "Ours", "method": "er", "lr": 0.01},
        {"name": "Ours", "method": "er", "lr": 0.02, "dataset": "fewrel"},
        {"method": "base", "dataset": ["clinc150", "topic3"]},  # whose default epochs differ
    )
    assert set(stored.table["arm"]) == {"Ours", "Base"}
    assert basis(stored, stored.table).endswith(
        "seed. Ours has lr 0.01 on CLINC150; 0.02 on FewRel."
    )
    assert "lr" not in basis(stored, stored.select(dataset="fewrel"))


def test_arms_that_change_alike_between_backbones_share_a_note(here):
    both = {"method": ["base", "er"]}
    stored = study_of(here, both | {"lr": 0.1}, both | {"backbone": "mpnet"})
    assert "Base and ER have lr 0.1 on MiniLM; 1e-05 on MPNet." in basis(stored, stored.table)


def test_a_name_that_covers_a_sweep_is_never_averaged_over_it(here):
    stored = study_of(here, {"name": "Ours", "method": "er", "method_options.per_class": [1, 4]})
    assert report.in_order(stored.table, "arm") == ["Ours", "Ours (per class 4)"]


def test_what_every_run_has_changed_is_said_once(tmp_path):
    invent(tmp_path, lora={"r": 4})
    stored = report.read_results(None, tmp_path)
    notes = provenance(stored, stored.table)
    assert "Arms: Base. " in notes and "Every run has LoRA r 4." in notes


def test_long_values_that_differ_at_their_ends_get_short_labels_that_differ():
    start = [f"intent_{n}" for n in range(100)]
    labels = {setting_text("class_order", [*start, *end]) for end in ("ab", "ba")}
    labels |= {short_value("prompt", "\n".join(start) + end) for end in "ab"}
    assert len(labels) == 4 and all(len(label) < 60 and "\n" not in label for label in labels)
