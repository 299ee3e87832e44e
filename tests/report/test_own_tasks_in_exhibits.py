"""Exhibits of DIL, of the settings that cut a user's own tasks, and of runs that are left out."""

import json
import re
import warnings
from statistics import mean

import pytest
from invented_results import TASKS, invent, invent_study
from pytest import approx
from stepping import by_hand, reading_once, whole_name, without_rendering

from jlt_nb import UserError, load_study, report
from jlt_nb.batch import exhibits
from jlt_nb.batch.summary import summary

SHOPS = {"dataset": "shops.csv", "task_column": "shop"}
DIL = SHOPS | {"scenario": "dil"}
RUNS = {"backbone": ["roberta-base", "pythia-160m"], "method": ["base", "er"]}
OF_CIL = [f"figure_{n:02}" for n in (1, 2, 3, 4, 5, 9, 10, 11)] + [
    f"table_{n:02}" for n in (1, 4, 5, 7)
]


def block(**values):
    return RUNS | {key: [value] for key, value in values.items()}


@pytest.fixture(autouse=True)
def blank_pictures(monkeypatch):
    without_rendering(monkeypatch)


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    """A folder with a study of DIL alone, and one whose study has CIL and TIL as well."""
    grids = {"alone": [block(**DIL)], "mixed": [block(**DIL), block(), block(scenario="til")]}
    folders = {name: tmp_path_factory.mktemp(name) for name in grids}
    for name, folder in folders.items():
        invent_study(folder, grids[name])
    return folders


@pytest.fixture
def within(studies, monkeypatch):
    """Enter a study's folder. Gives what notebooks export from then on."""
    written = {}

    def write(file, contents):
        written[file.name] = contents.decode(errors="replace")

    def enter(name):
        monkeypatch.chdir(studies[name])
        monkeypatch.setattr("jlt_nb.report.exporting.write", write)
        reading_once(monkeypatch)
        return written

    return enter


def as_the_command(name, **overrides):
    study = load_study("s.yaml", **overrides)
    (given,) = exhibits.chosen(study, [name], overrides).values()
    return by_hand(name, study="s.yaml", overrides=overrides, **given)


def final_accuracy(folder):
    last = [s for s in folder.scores() if s.level == "classifier" and s.trained == TASKS]
    return mean(score.value for score in last)


@pytest.mark.parametrize("short", OF_CIL)
def test_an_exhibit_of_cil_is_drawn_for_dil_under_a_true_name_and_without_the_paper(
    within, monkeypatch, short
):
    written = within("mixed")
    method = {"method": "er"} if short == "table_05" else {}
    monkeypatch.setattr(report, "MIN_POINTS", 2)
    values = by_hand(short, study="s.yaml", scenario="dil", **method)
    name = whole_name(short).removesuffix("_cil") + "_dil"
    assert {file.partition(".")[0] for file in written} == {name}
    assert set(values["runs"]["scenario"]) == {"dil"}
    assert "domain-incremental learning (DIL)" in written[f"{name}.md"]
    assert not re.search("CIL|CLINC|paper's|paper,|claims", "".join(written.values()))


@pytest.mark.parametrize(
    ("study", "name", "scenario"),
    [
        ("alone", "figure_02_bwt_fwt_dil", "DIL"),
        ("mixed", "figure_02_bwt_fwt_cil", "CIL"),
        ("alone", "table_02_jlt", "DIL"),
        ("mixed", "table_02_jlt", "CIL"),
    ],
)
def test_the_default_is_dil_only_where_there_is_no_cil(within, study, name, scenario):
    written = within(study)
    as_the_command(exhibits.short_name(name))
    assert set(re.findall("[CDT]IL", written[f"{name}.md"])) == {scenario}


def test_cil_runs_that_are_still_to_finish_keep_the_default(within):
    within("alone")
    with pytest.raises(UserError, match="Missing: CIL runs.*unfinished"):
        by_hand("figure_02", study="s.yaml", overrides={"scenario": ["cil", "dil"]})


def test_the_scenario_til_selects_runs_and_leaves_cils_exhibits_in_cil(within):
    written = within("mixed")
    with pytest.raises(UserError, match="Missing: CIL runs.*scenarios til"):
        as_the_command("figure_02", scenario="til")
    as_the_command("table_02", scenario="til")
    assert "in TIL" in written["table_02_jlt.md"]


def test_claims_leave_dil_out(within):
    written = within("mixed")
    by_hand("claims", study="s.yaml")
    assert not re.search("DIL|shops", "".join(written.values()))


def test_compare_keeps_each_scenario_and_protocol_apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    order = ["toys", "书", "food", "games"]
    setup = "MiniLM, shops.csv, {}".format
    variants = {
        (setup("DIL"), "ER"): DIL,
        (setup("DIL"), "ER (LoRA r 8)"): DIL | {"lora": {"r": 8}},
        (setup("DIL"), "ER (task order [toys, 书, food, games])"): DIL | {"task_order": order},
        (setup("TIL"), "ER"): SHOPS | {"scenario": "til"},
    }
    runs = {key: invent("r", 4, method="er", **values) for key, values in variants.items()}
    made = by_hand("compare", study=None, results="r").exhibits
    table = made["compare_details"].data.set_index(["setup", "arm"])["A_T"].to_dict()
    assert table == approx({key: final_accuracy(folder) for key, folder in runs.items()})
    assert set(made["compare_ablation"].tables[0].entries["LoRA"]) == {"none", "r 8"}


def test_table_3_tells_a_datasets_streams_apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    invent("r", **DIL)
    invent("r", **SHOPS, scenario="til")
    for order in ([["a", "b"], ["c"]], [["a"], ["b", "c"]]):
        invent("r", dataset="own.csv", class_order=order)
    exhibit = by_hand("table_03", study=None, results="r").exhibit
    tasks = "tasks [books, toys, food, games]"
    assert exhibit.data.query("source == 'ours, as run'").set_index("note")[
        "classes"
    ].to_dict() == {
        f"whole; domain-incremental (DIL): the tasks share their classes; {tasks}": 2,
        f"whole; the tasks share 2 labels, which count as classes of each; {tasks}": 8,
        "invented (class_order [[a, b], [c]])": 4,
        "invented (class_order [[a], [b, c]])": 4,
    }
    assert exhibit.notes[0].startswith("4 of our 4 streams have all")


def test_in_dil_rows_are_stored_for_each_class_and_task(within):
    written = within("alone")
    for name in ("figure_05", "table_02", "table_08"):
        as_the_command(name)
    for text in (summary(load_study("s.yaml")), *(written[f] for f in written if ".md" in f)):
        assert not re.search("a class(?! and task)", text)
    assert "a class and task" in written["figure_05_jlt_dil.csv"]
    within("mixed")
    rows = report.read_results("s.yaml").table
    saw = report.what_heads_saw(rows[rows["method"] == "er"])
    one = "statistics and one stored row a class"
    assert (
        saw["anchored head"]
        == f"{one} for ER in CIL and ER in TIL and {one} and task for ER in DIL"
    )
    assert saw["per-task JLT"] == "task id and old data"


@pytest.fixture
def spoilt(tmp_path, monkeypatch):
    """A DIL study whose seeds are: whole, stale, damaged in two ways, and not started."""
    monkeypatch.chdir(tmp_path)
    invent_study(tmp_path, [{key: [value] for key, value in DIL.items()} | {"seed": [0, 1, 2, 3]}])
    _, stale, cut, unread = folders = sorted((tmp_path / "results/s").iterdir())
    record = json.loads((stale / "run.json").read_text()) | {"revisions": {"method": "other"}}
    (stale / "run.json").write_text(json.dumps(record))
    (cut / "scores.csv").unlink()
    (unread / "run.json").write_text("{")
    return [folder.name for folder in folders]


@pytest.mark.filterwarnings("ignore:Left out")
def test_what_is_missing_is_called_stale_damaged_or_unfinished(spoilt):
    name = "minilm_base_shops_dil_seed{}".format
    stored = report.read_results("s.yaml", overrides={"seed": [0, 1, 2, 3, 4]})
    assert stored.missing() == [
        f"stale runs {name(1)}",
        f"damaged runs {name(2)} and {name(3)}",
        f"unfinished runs {name(4)}",
    ]
    assert "Unfinished: 1. Left out:" in repr(stored)
    sweep = report.read_results("s.yaml", overrides={"seed": 3, "lr": [1e-5, 0.1]})
    assert sweep.missing()[0].startswith("damaged or unfinished runs")
    assert report.read_results(None, "results/s").missing() == [
        f"damaged runs {spoilt[3]} and {spoilt[2]}",
        f"stale runs {spoilt[1]}",
    ]


@pytest.mark.parametrize("study", ["s.yaml", None])
def test_the_warning_names_each_folder_and_no_path(spoilt, tmp_path, study):
    with pytest.warns(UserWarning) as caught:
        report.read_results(study, tmp_path / "results/s")
    (warning,) = caught
    shown = warnings.formatwarning(
        warning.message, warning.category, warning.filename, warning.lineno
    )
    assert all(name in shown for name in spoilt[1:]) and "/" not in shown


@pytest.mark.filterwarnings("ignore:Left out")
def test_the_explorer_shows_dil_and_names_what_it_leaves_out(spoilt):
    invent("results/s", **DIL, lora={"r": 8})
    explorer = report.Explorer(report.read_results(None, "results/s"))
    assert {label for label, _ in explorer.controls["run"].options} == {
        f"{arm}, seed 0, MiniLM, shops.csv, DIL" for arm in ("Base", "Base (LoRA r 8)")
    }
    assert ("DIL", "dil") in explorer.controls["scenario"].options
    explorer.controls["level"].value = "jlt"
    explorer.controls["variant"].value = "anchored"
    assert "a class and task" in explorer.figure().get_suptitle()
    notes = explorer.notes.value
    assert "1 books, 2 toys" in notes and f"{spoilt[1]} (stale" in notes
    assert f"{spoilt[2]} (damaged" in notes and f"{spoilt[3]} (damaged" in notes
