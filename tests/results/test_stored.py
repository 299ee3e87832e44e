"""A stored result is never stale, mixed or lost."""

import json
import shutil
import sys
import types
import warnings
from pathlib import Path

import pandas as pd
import pytest
import yaml
from places import TESTS
from tiny_models import finished

from jlt_nb import Method, Predictor, Run, UserError, load_results, load_study
from jlt_nb.batch.jobs import plan
from jlt_nb.cli import main
from jlt_nb.config import hashing
from jlt_nb.report import read_results
from jlt_nb.results import revisions
from jlt_nb.run.experiment import Experiment
from jlt_nb.scores import Score

pytestmark = pytest.mark.filterwarnings("ignore:Left out")

FORMAT_1 = TESTS / "format_1"
MINE = """
from jlt_nb import Method
SHARE = 1.0
class Mine(Method):
    def begin_task(self, task, rows):
        return rows[: int(SHARE * len(rows))]
"""


@pytest.fixture
def here(small, tmp_path, monkeypatch):
    """Runs and a study that share `results/s`, and a module `mine` with a method."""
    monkeypatch.chdir(tmp_path)
    mine = types.ModuleType("mine")
    exec(MINE, vars(mine))
    monkeypatch.setitem(sys.modules, "mine", mine)
    usual = small("bert", tasks=2, clustering=["kmeans"])

    def run(tasks=None, results="results/s", **changes):
        made = Run(results=results, **usual | changes)
        for task in made.tasks[:tasks]:
            made.learn(task)
            made.measure(task)
        made._execution.store.close()  # as when its process ends
        return made

    def study(**changes):
        Path("s.yaml").write_text(yaml.safe_dump({"settings": usual | changes}))
        return load_study("s.yaml")

    def statuses(**changes):
        return study(**changes).status()["status"].tolist()

    return types.SimpleNamespace(run=run, study=study, statuses=statuses, mine=mine, usual=usual)


def contents(folder):
    return {
        p: (p.read_bytes(), p.stat().st_mtime_ns) for p in Path(folder).rglob("*") if p.is_file()
    }


def stored(results="results/s", **where):
    table = load_results(results)
    for column, value in where.items():
        table = table[table[column] == value]
    return table[list(Score._fields)].reset_index(drop=True)


def forbid_training(monkeypatch):
    monkeypatch.setattr(Experiment, "__init__", lambda *_: pytest.fail("a model was loaded"))


def test_a_study_means_one_version_of_a_method(here, capsys):
    mine = {"method": "mine:Mine"}
    old = [here.run(seed=seed, **mine) for seed in (0, 1)]
    assert here.statuses(seed=[0, 1], **mine) == ["finished"] * 2
    here.mine.SHARE = 0.5  # in memory, which no reader can see until it has run
    new = here.run(seed=0, **mine)
    assert here.statuses(seed=[0, 1], **mine) == ["finished", "stale"]
    with pytest.warns(UserWarning, match=old[1].folder.name):
        assert set(read_results("s.yaml").scores["run"]) == {new.folder.name}
    with pytest.warns(UserWarning, match=old[1].folder.name):
        assert set(load_results("results/s")["run"]) == {new.folder.name}
    assert [job.settings.seed for job in plan(load_study("s.yaml"))[0]] == [1]
    main(["status", "s.yaml"])
    printed = capsys.readouterr().out
    assert all(f"stale    {run.folder}:" in printed for run in old)
    here.mine.SHARE = 1.0
    assert here.run(seed=0, **mine)._execution.experiment is None
    assert here.statuses(seed=[0, 1], **mine) == ["finished"] * 2
    assert set(load_results("results/s")["run"]) == {run.folder.name for run in old}


def test_a_value_edited_between_two_tasks_holds_the_run_until_it_is_changed_back(here):
    run = Run(results="results/s", method="mine:Mine", **here.usual)
    run.learn(run.tasks[0])
    here.mine.SHARE = 0.5
    with pytest.raises(UserError, match="has changed since this Run"):
        run.finish()
    here.mine.SHARE = 1.0
    run.finish()
    assert run.scores.equals(here.run(method="mine:Mine", results=None).scores)


def test_a_value_edited_before_the_first_task_moves_the_run_and_spares_the_stored_one(here):
    first = here.run(method="mine:Mine").folder
    run, before = Run(results="results/s", method="mine:Mine", **here.usual), contents(first)
    here.mine.SHARE = 0.5
    run.finish()
    assert run.folder != first and contents(first) == before
    assert here.statuses(method="mine:Mine") == ["finished"]


def test_changed_data_makes_the_other_seeds_stale(here):
    Path("a.csv").write_text("text,label\none,x\ntwo,x\n")
    own = {"dataset": "a.csv", "tasks": 1}
    for seed in (0, 1):
        finished(results="results/s", **here.usual | own, seed=seed)
    Path("a.csv").write_text("text,label\none,x\nthree,x\n")
    finished(results="results/s", **here.usual | own)
    assert here.statuses(seed=[0, 1], **own) == ["finished", "stale"]
    assert set(load_results("results/s")["seed"]) == {0}
    assert load_results("results/s")["run"].nunique() == 1


def test_every_reader_sees_an_edit_to_the_data_whichever_arm_was_trained_again(here):
    def write(*texts):
        Path("a.csv").write_text(
            "text,label,split\n" + "".join(f"{text},x,train\n" for text in texts) + "t,x,test\n"
        )

    def finished_arms():
        study = here.study(train_per_class=[2, 3], **data)
        statuses = study.status()["status"] == "finished"
        said = [arm for arm, is_finished in zip((2, 3), statuses, strict=True) if is_finished]
        assert said == sorted(set(load_results("results/s")["train_per_class"]))
        assert said == sorted({2, 3} - {job.settings.train_per_class for job in plan(study)[0]})
        return said

    data = {"dataset": "a.csv", "tasks": 1, "classes_per_task": 1}
    write("one", "two", "three")
    for arm in (2, 3):
        finished(**here.usual | data | {"train_per_class": arm}, results="results/s")
    write("one", "two", "three")
    assert finished_arms() == [2, 3]
    write("four", "five", "six")
    assert finished_arms() == []
    finished(**here.usual | data | {"train_per_class": 2}, results="results/s")
    assert finished_arms() == [2]
    write("one", "two", "three")
    assert finished_arms() == [2, 3]


@pytest.mark.parametrize("writer", ["Run", "jlt-nb run"])
def test_the_next_writer_completes_a_change_that_a_kill_left_half_done(here, writer):
    run = here.run()
    whole = {name: (run.folder / name).read_bytes() for name in ("run.json", "scores.csv")}
    (run.folder / "incoming").mkdir()
    (run.folder / "run.json").rename(run.folder / "incoming/run.json")
    (run.folder / "run.json").write_text("{}")
    assert stored().equals(run.scores)
    if writer == "Run":
        here.run()
    else:
        assert plan(here.study()) == ([], [])
    assert not (run.folder / "incoming").exists()
    assert whole == {name: (run.folder / name).read_bytes() for name in whole}


def test_correcting_a_built_in_method_makes_its_runs_and_its_subclasses_stale(here, monkeypatch):
    methods = ["base", "er", "mine:Mine"]
    old = [here.run(method=method).folder for method in methods]
    monkeypatch.setitem(revisions.REVISIONS, "base", 2)
    assert here.statuses(method=methods) == ["stale", "finished", "stale"]
    assert "base" not in set(load_results("results/s")["method"])
    before = contents(old[0])
    assert here.run().folder != old[0] and contents(old[0]) == before
    assert here.statuses() == ["finished"]


def test_correcting_a_measure_recomputes_it_and_trains_nothing(here, monkeypatch):
    whole = here.run(probe=True).scores
    monkeypatch.setitem(revisions.REVISIONS, "backbone/kmeans", 2)
    forbid_training(monkeypatch)
    assert (here.statuses(), here.statuses(clustering=[])) == (["stale"], ["finished"])
    assert set(stored()["level"]) == {"classifier", "probe"}
    assert here.run().scores.equals(whole) and stored().equals(whole)


def test_editing_a_users_measure_recomputes_it_and_trains_nothing(here, monkeypatch):
    exec("UNIT = 1\ndef size(train, test): return [UNIT * len(test.labels)] * 2", vars(here.mine))
    own = {"measures": ["mine:size"]}
    old = [here.run(seed=seed, **own).scores for seed in (0, 1)][0]
    here.mine.UNIT = 2
    forbid_training(monkeypatch)
    new = here.run(**own).scores
    assert set(new.query("variant == 'size'")["value"]) == {32}
    assert new.query("variant != 'size'").equals(old.query("variant != 'size'"))
    assert here.statuses(seed=[0, 1], **own) == ["finished", "stale"]
    assert stored(seed=1, variant="size").empty and not stored(seed=1).empty


def lines(change):
    return lambda text: "".join(change(text.splitlines(True)))


def swapped(text, header):
    rows = [line.split(",") for line in text.splitlines()]
    rows[header:] = [[*row[:3], row[4], row[3], row[5]] for row in rows[header:]]
    return "".join(",".join(row) + "\n" for row in rows)


def retyped(text, **settings):
    record = json.loads(text)
    return json.dumps(record | {"settings": record["settings"] | settings})


def in_model(text, **values):
    record = json.loads(text)
    return json.dumps(record | {"model": record["model"] | values})


DAMAGE = {
    "deleted": ("scores.csv", None),
    "header only": ("scores.csv", lines(lambda own: own[:1])),
    "row missing": ("scores.csv", lines(lambda own: own[:3] + own[4:])),
    "last row missing": ("scores.csv", lines(lambda own: own[:-1])),
    "cut in a value": ("scores.csv", lambda text: text[: text.rindex(".") - 1]),
    "doubled": ("scores.csv", lines(lambda own: own + own[1:])),
    "reordered": ("scores.csv", lines(lambda own: own[:1] + own[:0:-1])),
    "conflicted": ("scores.csv", lines(lambda own: [*own[:2], "=======\n", *own[1:]])),
    "columns swapped under their names": ("scores.csv", lambda text: swapped(text, 1)),
    "null": ("run.json", lambda text: json.dumps(json.loads(text) | {"updated": None})),
    "no data": ("run.json", lambda text: json.dumps(json.loads(text) | {"data": {}})),
    "null measures": ("run.json", lambda text: retyped(text, measures=None)),
    "a number for a commit": ("run.json", lambda text: in_model(text, revision=5)),
    "a list for a model's id": ("run.json", lambda text: in_model(text, id=[])),
    "another lr": ("run.json", lambda text: retyped(text, lr=0.5)),
    "cut record": ("run.json", lambda text: text[:200]),
    "a list": ("run.json", lambda text: "[]"),
    "no record": ("run.json", None),
}
HARMLESS = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "blank lines": lambda text: text + "\n\n",
    "BOM": lambda text: "\ufeff" + text,
}


def edit(file, change):
    if change is None:
        file.unlink()
    else:
        file.write_bytes(change(file.read_text()).encode())


def test_damage_is_named_and_local_and_running_repairs_it(here, capsys):
    good, bad = (here.run(seed=seed) for seed in (0, 1))
    study = here.study(seed=[0, 1])
    for kind, (name, change) in DAMAGE.items():
        edit(bad.folder / name, change)
        with pytest.warns(UserWarning, match=bad.folder.name):
            assert stored().equals(good.scores), kind
        assert [run.folder.path for run in read_results("s.yaml").runs] == [good.folder]
        assert main(["status", "s.yaml"]) == 0
        printed = capsys.readouterr().out
        assert "1 finished" in printed and f"damaged  {bad.folder}: " in printed, kind
        assert [job.folder.path for job in plan(study)[0]] == [bad.folder]
        again = here.run(seed=1)
        assert again.scores.equals(bad.scores) and stored(seed=1).equals(bad.scores), kind
        assert (again._execution.experiment is None) == (
            kind in ("row missing", "doubled", "reordered", "conflicted")
        ), kind
    assert len(list(bad.folder.glob("earlier/*/*"))) > len(DAMAGE)


@pytest.fixture
def released(tmp_path, monkeypatch):
    """What commit 1153307 wrote: a finished run, a run stopped after task 1, and a predictor."""
    monkeypatch.chdir(shutil.copytree(FORMAT_1, tmp_path / "released"))
    (folder,) = Path("results").glob("*_seed0_*")
    return folder, yaml.safe_load(Path("study.yaml").read_text())["settings"]


def test_format_1_opens_whole_and_resumes(released, capsys):
    folder, settings = released
    written = pd.read_csv(folder / "scores.csv").fillna("")
    assert load_study("study.yaml").status()["status"].tolist() == ["finished", "partial"]
    assert stored("results").equals(written)
    added = finished(**settings | {"clustering": ["gmm"]}, results="results")
    assert added._execution.experiment is None and len(stored("results").merge(written)) == len(
        written
    )
    assert added.predictor().predict("wake me") == Predictor.load("predictor").predict("wake me")
    for _ in range(2):  # the second time as if it had been killed in task 2
        resumed = Run(**settings, seed=1, results="results")
        resumed.learn(resumed.tasks[0])
        assert "Resuming after task 1" in capsys.readouterr().out
    resumed.finish()
    assert load_study("study.yaml").status()["status"].tolist() == ["finished"] * 2


def test_format_1s_runs_of_a_users_method_open_whole_and_resume(released, monkeypatch, capsys):
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setitem(sys.modules, "mine", None)
    del sys.modules["mine"]
    study = load_study("own_method.yaml")
    assert study.status()["status"].tolist() == ["finished", "partial"]
    (file,) = study.results.glob("*/scores.csv")
    with pytest.warns(UserWarning, match="An earlier release"):
        assert stored(study.results).equals(pd.read_csv(file, keep_default_na=False))
    runs = [finished(**settings.stored(), results=study.results) for settings in study.runs]
    assert runs[0].folder == file.parent and runs[0]._execution.experiment is None
    assert "Resuming after task 1" in capsys.readouterr().out
    assert runs[1].scores.equals(finished(**study.runs[1].stored()).scores)
    assert study.status()["status"].tolist() == ["finished"] * 2 and not study.survey().left_out


def test_damage_shows_in_format_1_too_which_has_no_checksums(released):
    folder, _ = released
    for kind, (name, change) in DAMAGE.items():
        whole = (folder / name).read_bytes()
        edit(folder / name, change)
        with pytest.warns(UserWarning, match=folder.name):
            assert load_results("results").empty, kind
        (folder / name).write_bytes(whole)


def test_a_harmless_change_reads_like_the_clean_file(here, released):
    for folder in (released[0], here.run().folder):
        clean = stored(folder.parent)
        for name in ("scores.csv", "run.json"):
            whole = (folder / name).read_bytes()
            moved = [lambda text: swapped(text, 0)] if name == "scores.csv" else []
            for change in (*HARMLESS.values(), *moved):
                edit(folder / name, change)
                with warnings.catch_warnings(action="error"):
                    assert stored(folder.parent).equals(clean)
                (folder / name).write_bytes(whole)


def test_a_later_format_is_left_alone(here):
    folder = here.run().folder
    edit(folder / "run.json", lambda text: text.replace('"format": 4', '"format": 9'))
    before = (folder / "run.json").read_bytes()
    with pytest.raises(UserError, match="Upgrade"):
        here.run()
    assert (folder / "run.json").read_bytes() == before


def zeroed(file):
    content = bytearray(file.read_bytes())
    middle = len(content) // 2
    content[middle : middle + 400] = b"\1" * 400
    file.write_bytes(content)


def test_only_this_runs_own_whole_checkpoint_resumes(here, capsys):
    expected, name = here.run(results=None).scores, "checkpoint.safetensors"
    others = [here.run(1, seed=1).folder / name, next(FORMAT_1.glob(f"results/*_seed1_*/{name}"))]
    for case, other in enumerate([None, *others]):
        file = here.run(1, results=str(case)).folder / name
        shutil.copyfile(other, file) if other else zeroed(file)
        assert here.run(results=str(case)).scores.equals(expected)
        assert ("another run's" if other else "is damaged") in capsys.readouterr().out


def test_a_damaged_snapshot_or_loss_is_not_used(here):
    run = here.run()
    zeroed(run.folder / "snapshots/01_test.safetensors")
    edit(run.folder / "losses.csv", lines(lambda own: own[:-1]))
    with pytest.warns(UserWarning, match="losses.csv is damaged"):
        assert here.run().losses().empty
    both = {"clustering": ["kmeans", "agglomerative"]}
    assert here.run(**both).scores.equals(here.run(results=None, **both).scores)


def test_scores_of_two_different_trainings_are_never_mixed(here, monkeypatch, capsys):
    here.run(jlt=["replay"])
    monkeypatch.setattr(Method, "begin_task", lambda self, task, rows: rows[::2])  # as on a GPU
    here.run(jlt=["seen"], clustering=[])
    assert "did not repeat" in capsys.readouterr().out
    both = {"jlt": ["replay", "seen"]}
    expected = here.run(results=None, **both).scores
    assert stored().equals(expected.query("level != 'backbone'").reset_index(drop=True))
    forbid_training(monkeypatch)
    assert here.run(**both).scores.equals(expected)


def test_reading_changes_nothing_and_needs_no_write_access(here, monkeypatch):
    first = here.run()
    (first.folder / ".lock").unlink(missing_ok=True)
    study, before = here.study(), contents("results")
    # Permissions do not bind root, as which the tests may run.
    monkeypatch.setattr(
        "jlt_nb.results.locks.FileLock", lambda *_, **__: pytest.fail("a lock was taken")
    )
    again = finished(results="results/s", **here.usual, keep_snapshots=False)
    assert again.scores.equals(first.scores) and len(again.features(1).labels) == 16
    assert plan(study) == ([], []) and main(["status", "s.yaml"]) == main(["run", "s.yaml"]) == 0
    assert len(read_results("s.yaml").runs) == 1 and contents("results") == before


def test_a_copied_folder_counts_once_and_a_partial_copied_over_it_is_named(here):
    run = here.run()
    copy = shutil.copytree(run.folder, f"{run.folder} (1)")
    with pytest.warns(UserWarning, match="the same run as"):
        assert stored().equals(run.scores)
    shutil.rmtree(copy)
    shutil.copytree(here.run(1, results="other").folder, run.folder, dirs_exist_ok=True)
    assert here.statuses() == ["damaged"]


def test_merging_keeps_the_more_complete_twin_and_overwrites_nothing(here, monkeypatch, capsys):
    here.run(1, results="a", seed=0), here.run(results="b", seed=0)
    here.run(results="a", seed=1), here.run(1, results="b", seed=1)
    here.run(results="a", seed=2), here.run(results="b", seed=2, clustering=["gmm"])
    here.run(results="b", seed=3)
    sources = contents("a") | contents("b")
    assert main(["merge", "a", "b", "results/s"]) == 0
    assert here.statuses(seed=[0, 1, 2, 3]) == ["finished"] * 4
    assert stored(seed=2).equals(
        here.run(results=None, seed=2, clustering=["kmeans", "gmm"]).scores
    )
    assert len(list(Path("results/s/replaced").glob("*/*/checkpoint.safetensors"))) == 1

    merged = {path: own for path, own in contents("results").items() if path.name != ".lock"}
    monkeypatch.setattr(Method, "begin_task", lambda self, task, rows: rows[::2])
    here.run(results="c", seed=3, probe=True)
    (here.run(results="c", seed=4).folder / "scores.csv").unlink()
    capsys.readouterr()
    assert main(["merge", "a", "b", "c", "results/s"]) == 1
    printed = capsys.readouterr().out
    assert "scores differ" in printed and "it is damaged" in printed
    assert {p: own for p, own in contents("results").items() if p.name != ".lock"} == merged
    assert contents("a") | contents("b") == sources
    assert main(["merge", "absent", "results/s"]) == 2


def as_format(number, folder):
    old = {"format": number, "trained_in": number} | (
        {"identity": "", "revisions": {}} if number == 1 else {}
    )
    edit(folder / "run.json", lambda text: json.dumps(json.loads(text) | old))


def test_format_1s_klda_is_stale_with_one_row_a_class_or_more_rows_than_features(here):
    klda = {"method": "klda", "method_options": {"features": 8}}
    for rows in (1, 2, 5):
        as_format(1, here.run(train_per_class=rows, **klda).folder)
    assert here.statuses(train_per_class=[1, 2, 5], **klda) == ["stale", "finished", "stale"]
    here.run(train_per_class=1, **klda)
    assert here.statuses(train_per_class=1, **klda) == ["finished"]


@pytest.mark.parametrize(
    ("architecture", "dtype", "number", "status"),
    [
        ("gemma2", "float32", 1, "stale"),
        ("gemma2", "float32", 2, "finished"),
        ("gpt_neox", "bfloat16", 2, "stale"),
        ("bert", "bfloat16", 2, "finished"),
    ],
)
def test_a_run_that_met_an_earlier_releases_fault_is_stale(
    here, tiny, architecture, dtype, number, status
):
    own = {"backbone": tiny(architecture), "dtype": dtype, "method": "base"}
    as_format(number, here.run(**own).folder)
    assert here.statuses(**own) == [status]


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({"method": "ranpac", "method_options": {"features": 8}}, "stale"),
        ({"method": "ranpac", "method_options": {"features": 8, "ridge": 1}}, "finished"),
        ({"method": "routed_lora", "backbone": "mpnet"}, "stale"),
        ({"method": "routed_lora", "backbone": "llama"}, "finished"),
        ({"backbone": "mamba", "layers": [1]}, "stale"),
        ({"backbone": "mamba"}, "finished"),
        ({"class_order": 1}, "stale"),
    ],
    ids=str,
)
def test_a_run_that_met_a_fault_of_format_3_is_stale(here, tiny, changes, status):
    changes = changes | {"backbone": tiny(changes.get("backbone", "bert"))}
    as_format(3, here.run(**changes).folder)
    assert here.statuses(**changes) == [status]


@pytest.mark.parametrize("method", ["lwf", "ewc", "olora"])
def test_the_runs_of_a_baseline_from_before_its_published_loss_are_stale(here, monkeypatch, method):
    with monkeypatch.context() as patch:
        patch.setattr(revisions, "REVISIONS", {})
        here.run(method=method)
    assert here.statuses(method=method) == ["stale"]


def test_a_subclass_with_no_head_finishes_a_study_that_asks_for_jlt(here):
    exec("from jlt_nb.methods.klda import KLDA\nclass Kernel(KLDA): pass", vars(here.mine))
    own = {"method": "mine:Kernel", "method_options": {"features": 8}, "jlt": ["anchored"]}
    here.run(**own)
    assert here.statuses(**own) == ["finished"] and plan(here.study(**own)) == ([], [])


def test_a_subclass_of_joint_is_not_shown_as_fair(here):
    exec("from jlt_nb.methods.joint import Joint\nclass Pooled(Joint): pass", vars(here.mine))
    here.run(method="mine:Pooled"), here.run(method="mine:Mine")
    results = read_results(None, "results/s")
    fair = results.table["fair"]
    assert set(results.table["method"][fair]) == {"mine:Mine"}
    assert set(results.levels("kmeans", "acc")["method"]) == {"mine:Mine"}


def test_an_error_in_a_users_module_fails_only_its_run_and_gives_the_line(here):
    Path("faulty.py").write_text("x = 1\nundefined\n")
    jobs, [(_, cause)] = plan(here.study(method=["base", "faulty:Mine"]))
    assert len(jobs) == 1 and "NameError" in cause and "faulty.py, line 2" in cause
    assert here.statuses(method="faulty:Mine") == ["failed"]


def test_a_measure_that_is_added_to_an_interrupted_run_does_not_restart_it(here, capsys):
    here.run(1)
    both = {"clustering": ["agglomerative"], "measures": ["fisher"]}
    assert here.run(**both).scores.equals(here.run(results=None, **both).scores)
    assert "Resuming after task 1" in capsys.readouterr().out


def test_a_checkpoint_that_cannot_be_read_stops_the_run_and_stays(here, monkeypatch, capsys):
    file = here.run(1).folder / "checkpoint.safetensors"
    before = file.read_bytes()

    def failing(*_):
        raise OSError(5, "Input/output error")

    with monkeypatch.context() as patch, pytest.raises(UserError, match="Input/output error"):
        patch.setattr("jlt_nb.state.tensor_file.safe_open", failing)
        here.run()
    assert file.read_bytes() == before
    here.run()
    assert "Resuming after task 1" in capsys.readouterr().out


def test_training_again_changes_no_stored_file_until_it_is_whole(here):
    first = here.run(keep_model=True)
    before = {path: own for path, own in contents(first.folder).items() if path.name != ".lock"}
    here.run(1, jlt=["replay"], keep_snapshots=False)
    assert before.items() <= contents(first.folder).items()
    assert here.statuses(jlt=["replay"]) == ["partial"] and here.statuses() == ["finished"]
    assert here.run(keep_model=True).predictor().predict("a") == first.predictor().predict("a")
    again = here.run(jlt=["replay"], keep_snapshots=False)
    assert len(again.features(1).labels) == 16 and again.predictor("replay").predict("a")
    assert not (first.folder / "again").exists()


def test_what_a_kill_leaves_is_cleaned_up_and_files_have_the_umasks_mode(here):
    folder = here.run(1).folder
    modes = {(folder / name).stat().st_mode for name in ("run.json", "checkpoint.safetensors")}
    Path("plain").touch()
    assert modes == {Path("plain").stat().st_mode}
    (folder / ".0a.tmp").mkdir()
    for name in (".tmpAbC123", ".0a.tmp/.tmpAbC123"):
        (folder / name).touch()
    here.run()
    assert not list(folder.rglob("*tmp*"))


def test_merging_completes_a_copy_that_broke_off(here):
    whole = here.run(results="a", keep_model=True).folder
    half = shutil.copytree(whole, Path("half", whole.name))
    shutil.rmtree(half / "snapshots")
    (half / "checkpoint.safetensors").write_bytes(
        (whole / "checkpoint.safetensors").read_bytes()[:99]
    )
    assert main(["merge", "half", "results/s"]) == main(["merge", "a", "results/s"]) == 0
    for file in (file for file in whole.rglob("[!.]*.*") if file.name != "run.json"):
        assert Path("results/s", file.relative_to("a")).read_bytes() == file.read_bytes()


def test_merging_never_changes_which_version_is_in_force(here):
    ours = here.run(method="mine:Mine")
    here.mine.SHARE = 0.5
    here.run(method="mine:Mine", results="newer")
    assert main(["merge", "newer", "results/s"]) == 0
    assert len(list(Path("results/s").iterdir())) == 2
    assert set(load_results("results/s")["run"]) == {ours.folder.name}
    assert here.run(method="mine:Mine")._execution.experiment is None


def test_a_model_folder_is_hashed_once_for_a_study(here, monkeypatch):
    monkeypatch.setattr(hashing, "LARGE_FILE", 0)
    hashing._large_file_hash.cache_clear()
    assert len(plan(here.study(seed=list(range(9))))[0]) == 9
    assert hashing._large_file_hash.cache_info().misses == len(
        list(Path(here.usual["backbone"]).iterdir())
    )
