"""The committed results, and the tables that were drawn from them."""

import json
from pathlib import Path

import pytest

from jlt_nb import load_results, load_study
from jlt_nb.exhibits import chosen

ROOT = Path(__file__).parents[1]
EXHIBITS = chosen(load_study(ROOT / "params/cpu.yaml"), [], {})
TABLES = {path.stem: own for path, own in EXHIBITS.items() if not path.stem.startswith("figure")}
POINTED = {path.stem: own["backbone"] for path, own in EXHIBITS.items() if "backbone" in own}


def test_the_committed_results_open_whole_as_format_1():
    scores = load_results(ROOT / "results/cpu")
    files = sorted(ROOT.glob("results/cpu/*/scores.csv"))
    assert files
    assert scores.groupby("run").size().to_dict() == {
        file.parent.name: len(file.read_text().splitlines()) - 1 for file in files
    }
    assert {json.loads(file.with_name("run.json").read_bytes())["format"] for file in files} == {1}


@pytest.mark.parametrize("name", TABLES)
def test_a_committed_table_matches_the_committed_results(name, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    source = (ROOT / f"notebooks/{name}.py").read_text(encoding="utf-8")
    before, imports, after = source.partition("\nfrom jlt_nb")
    values = {}
    exec(before, values)
    exec(imports + after, values | TABLES[name] | {"figures": str(tmp_path)})
    for suffix in (".tex", ".md"):
        drawn, committed = (
            folder / f"{name}{suffix}" for folder in (tmp_path, ROOT / "figures/cpu")
        )
        assert drawn.read_bytes() == committed.read_bytes(), "Run `make figures`."


@pytest.mark.parametrize("name", sorted(POINTED.keys() - TABLES.keys()))
def test_a_committed_figure_shows_the_backbone_that_the_study_names(name):
    data = (ROOT / f"figures/cpu/{name}.csv").read_text(encoding="utf-8")
    assert POINTED[name] in data
