import pytest
from invented_results import first_two_features, invent
from places import ROOT
from stepping import by_hand
from tiny_models import finished

from jlt_nb import report
from jlt_nb.report import explorer as exploring
from jlt_nb.report import widgets
from jlt_nb.report.matrices import heat_maps


def explorer_of(folder):
    return report.Explorer(report.read_results(None, folder))


@pytest.fixture(autouse=True)
def unrendered(request, monkeypatch):
    if "changes_the_picture" not in request.node.name:
        monkeypatch.setattr(exploring, "rendered", lambda *_, **__: b"png")


def offered(explorer, name):
    return [label for label, _ in explorer.controls[name].options]


def test_unchanged_it_finds_every_shipped_study_and_names_arms_as_the_exports_do(monkeypatch):
    monkeypatch.chdir(ROOT)
    explorer = by_hand("explore").shown
    shipped = {f"params/{name}.yaml" for name in (ROOT / "params/shipped.txt").read_text().split()}
    assert shipped | {"results/full", "results/leaderboard"} <= set(offered(explorer, "study"))

    explorer.controls["study"].value = "params/official_code.yaml"
    explorer.controls["other study"].value = "params/leaderboard.yaml"
    assert offered(explorer, "run")[0].startswith("Base (LM loss), seed 0, Pythia-70m")
    rivals = offered(explorer, "compare")
    joint = "Joint with our head†, seed 0, order 1, MPNet, HWU64, CIL"
    explorer.controls["compare"].index = rivals.index(joint)
    assert explorer.figure().axes[1].get_title().startswith("Joint with our head†")
    assert "† Not fair: it learns all classes at once." in explorer.notes.value


def test_filters_narrow_the_runs_and_a_label_starts_with_what_differs(tmp_path):
    for values in (
        {"lr": 0.1},
        {"lr": 0.2},
        {"dataset": "en/data.csv"},
        {"dataset": "de/data.csv"},
        {"method": "seq_star"},
        {"method": "seq_star", "method_options": {"cosine": False}},
    ):
        invent(tmp_path / "mine", **values)
    explorer = report.Explorer(tmp_path)
    assert sorted(offered(explorer, "run")) == [
        "Base (lr 0.1), seed 0, MiniLM, CLINC150, CIL",
        "Base (lr 0.2), seed 0, MiniLM, CLINC150, CIL",
        "Base, seed 0, MiniLM, de/data.csv, CIL",
        "Base, seed 0, MiniLM, en/data.csv, CIL",
        "SEQ* (cosine off), seed 0, MiniLM, CLINC150, CIL",
        "SEQ*, seed 0, MiniLM, CLINC150, CIL",
    ]
    explorer.controls["method"].value = "seq_star"
    assert len(offered(explorer, "run")) == 2 and offered(explorer, "dataset") == [
        "any",
        "CLINC150",
    ]


def test_a_run_with_predictions_gets_its_confusion_picture(small, tmp_path):
    finished(**small("bert", keep_snapshots=False), results=tmp_path)
    invent(tmp_path, n_tasks=3, method="er")
    explorer = explorer_of(tmp_path)
    explorer.controls["run"].index, explorer.controls["compare"].index = 1, 1
    explorer.trained.value = 2
    first, other = explorer.figure().axes[2:4]
    assert first.collections[0].get_array().sum(axis=1).tolist() == [100, 100]
    assert other.get_title() == "no predictions are stored"


def test_two_runs_stand_side_by_side_on_one_scale_with_numbers_at_15_tasks(tmp_path):
    invent(tmp_path, n_tasks=15)
    other = invent(tmp_path, n_tasks=15, method="er", lr=0.5).path.name
    explorer = explorer_of(tmp_path)
    explorer.controls["compare"].value = other
    explorer.controls["method"].value = "base"  # the second run stays
    left, right, bar = explorer.figure().axes
    assert left.get_title().startswith("Base") and right.get_title().startswith("ER")
    assert left.collections[0].get_clim() == right.collections[0].get_clim() == bar.get_ylim()
    assert len(left.texts) == len(right.texts) == 16 * 15
    assert "<th>lr</th>" in explorer.settings.value and "<td>0.5</td>" in explorer.settings.value
    assert "seed" not in explorer.settings.value


@pytest.mark.parametrize("tasks", [4, 15, 40])
def test_every_matrix_has_numbers_or_a_colour_bar(here, tasks):
    invent("r", n_tasks=tasks)
    diagram = by_hand("figure_01", study=None, results="r").exhibit.figure
    for figure in (heat_maps(report.read_results(None, "r").scores, tasks), diagram):
        matrices = [axes for axes in figure.axes if axes.get_xlabel() == "task tested"]
        assert len(matrices) == 3
        assert all(len(axes.texts) > tasks**2 or axes.collections[0].colorbar for axes in matrices)


def test_each_control_changes_the_picture(tmp_path, monkeypatch):
    monkeypatch.setattr(exploring, "layouts", first_two_features)
    invent(tmp_path, snapshots=True)
    other = invent(tmp_path, noise=2, method="er").path.name
    explorer = explorer_of(tmp_path)
    controls, pictures = explorer.controls | {"trained": explorer.trained}, [explorer.image.value]
    changes = {"level": "backbone", "variant": "kmeans", "trained": 1, "compare": other}
    for name, value in (changes | {"run": other}).items():
        controls[name].value = value
        pictures.append(explorer.image.value)
    assert len(set(map(bytes, pictures))) == 6


def test_live_controls_come_with_a_copy_that_needs_no_kernel(tmp_path, monkeypatch):
    shown = []
    monkeypatch.delenv("JLT_PLAIN_PROGRESS")
    monkeypatch.setattr(widgets, "display", lambda bundle, raw: shown.append(bundle))
    invent(tmp_path)
    by_hand("explore", results=str(tmp_path)).shown._ipython_display_()
    live, still = shown
    assert "application/vnd.jupyter.widget-view+json" in live
    assert list(still) == ["text/html"] and live["image/png"] in still["text/html"]
