"""The committed results, and the exhibits that were drawn from them."""

import re

import pytest
from matplotlib.text import Text
from places import ROOT
from stepping import NUMBERED, Session, reading_once, without_rendering

from jlt_nb import load_study, report
from jlt_nb.batch.exhibits import chosen
from jlt_nb.config.catalogue import BACKBONES
from jlt_nb.report.notes import provenance

STUDIES = (ROOT / "params/shipped.txt").read_text().split()
EXHIBITS = [
    pytest.param(study, path.stem, parameters, id=f"{study}-{path.stem}")
    for study in STUDIES
    for path, parameters in chosen(load_study(ROOT / f"params/{study}.yaml"), [], {}).items()
]
CODE_NAMES = [*BACKBONES, "per_task", "seq_star", "klda_e", "anchored_replay", "derpp", "clinc150"]
# These print the names of models, files and classes as they are.
VERBATIM = ("compare_settings", "table_03_datasets", "forgetting_classes")


@pytest.fixture(scope="module", autouse=True)
def in_the_project():
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(ROOT)
        reading_once(patch)
        without_rendering(patch)
        patch.setattr(report, "texts_of", lambda _: None)  # which would download them
        yield


@pytest.mark.parametrize("study", STUDIES)
def test_every_run_of_a_shipped_study_is_stored(study):
    """A new setting or option must not part a study from the results that it already has."""
    assert set(load_study(f"params/{study}.yaml").status()["status"]) == {"finished"}


def test_git_keeps_the_results_and_figures_of_the_shipped_studies_and_no_others():
    studies = [load_study(f"params/{study}.yaml") for study in STUDIES]
    folders = {folder.as_posix() for study in studies for folder in (study.results, study.figures)}
    assert set(re.findall(r"^!/(\w+/\w+)/$", (ROOT / ".gitignore").read_text(), re.M)) == folders


def test_the_papers_exhibits_are_all_in_one_study_on_which_their_notebooks_open():
    names = [*NUMBERED, "claims"]
    assert [path.stem for path in chosen(load_study("params/full.yaml"), [], {})] == names
    assert all('study = "params/full.yaml"' in Session(name).parameters for name in names)


@pytest.mark.parametrize(("study", "name", "parameters"), EXHIBITS)
def test_a_notebook_gives_the_committed_exhibit_with_no_code_name_in_it(
    study, name, parameters, monkeypatch
):
    """Its values and words, that is. A picture's bytes depend on the machine's font renderer."""
    written = {}
    monkeypatch.setattr(
        "jlt_nb.report.exporting.write", lambda file, contents: written.update({file: contents})
    )
    session = Session(name, study=f"params/{study}.yaml", export="final", **parameters)
    session.run()

    committed = {*session["stored"].figures.glob(f"{name}*")}
    assert {file for file in written if file.suffix != ".bib"} == committed, "Run `make figures`."
    for file, contents in written.items():
        if file.suffix not in (".pdf", ".png"):
            assert _without_size(contents) == _without_size(file.read_bytes()), (
                "Run `make figures`."
            )

    for exhibit in session.exhibits.values():
        texts = [exhibit.caption, exhibit.key]
        texts += [table.markdown().replace("\\", "") for table in exhibit.tables]
        if exhibit.figure:
            texts += [text.get_text() for text in exhibit.figure.findobj(Text)]
        printed = re.sub("LAMOL_|A_T", "", " ".join(texts))
        if exhibit.name not in VERBATIM:
            assert [code for code in (*CODE_NAMES, "_") if code in printed] == []


def _without_size(contents):
    """A float's width and its span come from the rendered picture."""
    return re.sub(rb"figure\*|\\resizebox\{.*?\\fi\}", lambda found: found[0][:6], contents)


@pytest.mark.parametrize(("dataset", "is_unscored"), [("hwu64", True), ("banking77", False)])
def test_both_tables_of_jlt_say_why_a_first_token_has_no_score(dataset, is_unscored, tmp_path):
    session = Session("table_02_jlt", datasets=[dataset], figures=str(tmp_path))
    session.run()
    keys = [exhibit.key for exhibit in session.exhibits.values()]
    assert ["labels start alike" in key for key in keys] == [is_unscored, is_unscored]


def exported_tables(file):
    blocks = (ROOT / "figures" / file).read_text("utf-8").split("\n\n")
    return [block for block in blocks if block.startswith("| ")]


def test_the_readme_has_the_verdicts_that_the_claims_notebook_exported():
    (table,) = exported_tables("full/claims.md")
    assert table in (ROOT / "README.md").read_text("utf-8")


def test_the_docs_have_the_leaderboard_that_the_compare_notebook_exported():
    page = (ROOT / "docs/leaderboard.md").read_text("utf-8")
    tables = exported_tables("leaderboard/compare_leaderboard.md")
    assert [table in page for table in tables] == [True, True]


@pytest.mark.parametrize("study", STUDIES)
def test_what_an_exhibit_rests_on_reads_the_same_in_any_order_of_runs(study):
    stored = report.read_results(f"params/{study}.yaml", overrides={})
    assert provenance(stored, stored.table) == provenance(stored, stored.table[::-1])
