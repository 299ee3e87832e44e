"""The committed results, and the tables that were drawn from them."""

import json
import re
from functools import cache

import pytest
from matplotlib.text import Text
from places import ROOT
from stepping import by_hand

from jlt_nb import load_results, load_study, report
from jlt_nb.batch.exhibits import chosen
from jlt_nb.config.catalogue import BACKBONES
from jlt_nb.report import choices, notes, read_results
from jlt_nb.report.style import Picture

STUDIES = [
    "cpu",
    "full",
    "forgetting",
    "four_cells",
    "encoder_seeds",
    "anchored_search",
    "anchored",
    "anchored_head",
    "high_rate",
    "leaderboard",
    "official_code",
    "sizes",
]
EXHIBITS = [
    pytest.param(study, path.stem, parameters, id=f"{study}-{path.stem}")
    for study in STUDIES
    for path, parameters in chosen(load_study(ROOT / f"params/{study}.yaml"), [], {}).items()
]
CODE_NAMES = [*BACKBONES, "per_task", "seq_star", "klda_e", "anchored_replay", "derpp", "clinc150"]
read_once = cache(read_results)


@pytest.mark.parametrize(("study", "formats"), [("cpu", {1}), ("four_cells", {1, 2})])
def test_the_committed_results_of_format_1_open_whole(study, formats):
    scores = load_results(ROOT / "results" / study)
    files = sorted(ROOT.glob(f"results/{study}/*/scores.csv"))
    assert files
    assert scores.groupby("run").size().to_dict() == {
        file.parent.name: len(file.read_text().splitlines()) - 1 for file in files
    }
    records = [json.loads(file.with_name("run.json").read_bytes()) for file in files]
    assert {record["format"] for record in records} == formats


@pytest.mark.parametrize("study", STUDIES)
def test_every_run_of_a_shipped_study_is_stored(study, monkeypatch):
    """A new setting or option must not part a study from the results that it already has."""
    monkeypatch.chdir(ROOT)
    assert set(load_study(f"params/{study}.yaml").status()["status"]) == {"finished"}


@pytest.mark.parametrize(("study", "name", "parameters"), EXHIBITS)
def test_a_notebook_gives_the_committed_exhibit_with_no_code_name_in_it(
    study, name, parameters, monkeypatch
):
    """Its values and words, that is. A picture's bytes depend on the machine's font renderer."""
    written, printed = {}, []

    def write(stem, files):
        written.update({stem.name + suffix: contents for suffix, contents in files.items()})
        printed.extend(
            re.sub(r"\\(label|includegraphics)\{.*?\}", "", files[".tex"].decode()).split()
        )

    def saved(figure, **_):
        printed.extend(own.get_text() for own in figure.findobj(Text))
        return b""

    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(choices, "read_results", lambda study, *_: read_once(study))
    monkeypatch.setattr(choices, "write", write)
    monkeypatch.setattr(Picture, "_saved", saved)
    monkeypatch.setattr(report, "texts_of", lambda _: None)  # which would download them
    by_hand(name, study=f"params/{study}.yaml", export="final", **parameters)
    committed = {path.name: path.read_bytes() for path in ROOT.glob(f"figures/{study}/{name}*")}
    assert written.keys() == committed.keys()
    for file in (file for file in written if not file.endswith((".pdf", ".png"))):
        assert written[file] == committed[file], "Run `make figures`."
    text = " ".join(printed).replace("\\_", "_").replace("LAMOL_", "")
    text = re.sub(r"\S+\.(csv|txt)\b", "", text)  # Table 3 names the files that were read
    assert [name for name in (*CODE_NAMES, "_") if name in text] == []


def test_the_readme_has_the_verdicts_that_the_claims_notebook_exported():
    exported = (ROOT / "figures/full/claims.md").read_text("utf-8").split("\n\n")[1]
    assert exported.startswith("| Claim |") and exported in (ROOT / "README.md").read_text("utf-8")


def test_the_docs_have_the_leaderboard_that_the_compare_notebook_exported():
    parts = (ROOT / "figures/leaderboard/compare_leaderboard.md").read_text("utf-8").split("\n\n")
    page = (ROOT / "docs/leaderboard.md").read_text("utf-8")
    assert [part in page for part in parts if part.startswith("| Method |")] == [True, True]


def test_a_slice_is_called_one():
    text = (ROOT / "figures/cpu/table_02_jlt.tex").read_text("utf-8")
    assert "From Pythia-14m and Pythia-70m on slices of Banking77, CLINC150" in text
    assert "slice" not in (ROOT / "figures/full/table_02_jlt.tex").read_text("utf-8")


@pytest.mark.parametrize("study", STUDIES)
def test_what_an_exhibit_rests_on_reads_the_same_in_any_order_of_runs(study, monkeypatch):
    monkeypatch.chdir(ROOT)
    stored = read_once(f"params/{study}.yaml")
    records = list(stored.records.values())
    forwards, backwards = (
        notes.scale(stored.table, stored.table, order, stored.title)
        for order in (records, records[::-1])
    )
    assert forwards == backwards
