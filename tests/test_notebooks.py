"""Every notebook but `run`, executed for real."""

import itertools

import nbformat
import pytest
import yaml
from invented_results import invent

from jlt_nb import UserError
from jlt_nb.cli import main
from jlt_nb.notebooks import Kernels, available
from jlt_nb.report import widgets
from jlt_nb.report.results import read_results

GRID = [
    {"backbone": ["roberta-base"], "method": ["base", "er", "derpp"], "scenario": ["cil", "til"]},
    {"backbone": ["pythia-160m", "pythia-410m"], "method": ["base", "lamol_g", "pcll"]},
]


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for block in GRID:
        for values in itertools.product(*block.values()):
            invent("results/s", noise=2, snapshots=True, **dict(zip(block, values, strict=True)))
    (tmp_path / "s.yaml").write_text(
        yaml.safe_dump({"settings": {"dataset": "clinc150"}, "grid": GRID})
    )
    return tmp_path


def test_every_exhibit_notebook_exports_its_files(study):
    assert main(["figures", "s.yaml", "algorithm=kmeans"]) == 0
    for name in available().keys() - {"run", "tour", "explore"}:
        kinds = {".pdf", ".png"} if name.startswith("figure") else {".tex"}
        assert {path.suffix for path in study.glob(f"figures/s/{name}.*")} == {
            ".csv",
            ".md",
            *kinds,
        }
    (plotted,) = study.glob("figures/s/figure_02*.csv")
    assert "kmeans" in plotted.read_text()


def test_a_failed_exhibit_is_named_and_spares_the_others(study, capsys):
    assert main(["figures", "s.yaml", "figure_02", "table_08", "algorithm=nearest"]) == 1
    failed, drawn, _ = capsys.readouterr().out.splitlines()
    assert failed.startswith("figure_02_bwt_fwt_cil failed") and "'nearest'" in failed
    assert drawn.endswith(".csv .md .tex")


def test_an_exhibit_refuses_a_misspelt_parameter(study):
    with pytest.raises(UserError, match="Did you mean 'algorithm'"):
        Kernels().execute(
            available()["figure_02_bwt_fwt_cil"], study / "out.ipynb", {"algoritm": "gmm"}, {}
        )


def last_output(study, name, **parameters):
    Kernels().execute(available()[name], study / "out.ipynb", parameters, {})
    assert "vnd.jupyter.widget" not in (study / "out.ipynb").read_text()
    return nbformat.read(study / "out.ipynb", as_version=4).cells[-1].outputs[-1].data


def test_the_tour_ends_with_the_readers_sentence_labelled(study, tiny):
    shown = last_output(
        study, "tour", backbone=tiny("bert"), epochs=1, train_per_class=3, sentence="<wake me>"
    )
    assert "&lt;wake me&gt;" in shown["text/html"] and "anchored head: " in shown["text/html"]


def test_in_batch_the_explorer_is_a_picture(study):
    for snapshot in study.glob("results/s/*/snapshots/*"):  # the tour has paid for compiling UMAP
        snapshot.unlink()
    assert "image/png" in last_output(study, "explore", results="results/s")


def test_each_of_the_explorers_controls_changes_the_picture(study, monkeypatch):
    monkeypatch.setattr(
        widgets,
        "layouts",
        lambda kept: {t: f._replace(values=f.values[:, :2] / 5) for t, f in kept.items()},
    )
    explorer = widgets.Explorer(read_results(None, "results/s"))
    pictures, other = [explorer.image.value], explorer.run.options[1]
    for control, value in (
        ("level", "backbone"),
        ("variant", "kmeans"),
        ("trained", 1),
        ("compare", other),
        ("run", other),
    ):
        getattr(explorer, control).value = value
        pictures.append(explorer.image.value)
    assert len(set(map(bytes, pictures))) == 6
