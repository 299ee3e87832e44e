"""A study's style, and exports that LaTeX sets as they are."""

import re
import shutil
import subprocess
from itertools import product

import pandas as pd
import pytest
from invented_results import invent_study
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.markers import MarkerStyle
from places import ROOT
from stepping import by_hand

from jlt_nb import UserError, load_study, report
from jlt_nb.batch.exhibits import chosen
from jlt_nb.report.latex.floats import document
from jlt_nb.report.looks import SHAPES
from jlt_nb.report.page import page_of
from jlt_nb.report.references import known_references
from jlt_nb.report.style import rendered

GRID = [{"method": ["base", "er", "derpp"], "scenario": ["cil", "til"]}]
AWKWARD = "50%_off & café #1 $^{[<b>]~\\ --x"
PAGES = [("iclr", 2), ("acl", 1)]
needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")


@pytest.fixture
def styled(here):
    """Invents a study with a style. Calling the result runs a notebook on it."""

    def study(grid=GRID, **style):
        invent_study(here, grid, style=style)
        return lambda name, **more: by_hand(name, study="s.yaml", **more)

    return study


def test_a_method_has_its_place_label_and_look_in_every_exhibit(styled):
    drawn = styled(order=["derpp", "er"], labels={"er": "Replay"}, colours={"derpp": "#123456"})
    names = ["DER++", "Replay", "Base"]
    axes = drawn("figure_03").exhibit.figure.axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == names
    assert list(drawn("table_02").exhibit.tables[0].entries["", "Method"][:3]) == names

    curves = drawn("compare", scenario="cil").exhibits["compare_curves"].figure.axes[0].lines
    assert to_hex(curves[0].get_color()) == "#123456"
    dots = drawn("figure_09", methods=["Replay", "base"]).exhibit.figure.axes[0].lines
    assert [dot.get_marker() for dot in dots] == [line.get_marker() for line in curves[1:]]


def test_every_point_of_a_correlation_has_a_look_of_its_own(styled):
    drawn = styled([{"method": ["base", "er"], "dataset": ["fewrel", "topic3"]}])
    figure = drawn("figure_09").exhibit.figure
    assert len({(dot.get_marker(), dot.get_fillstyle()) for dot in figure.axes[2].lines}) == 4
    assert [text.get_text() for text in figure.legends[0].texts] == [
        "Base",
        "ER",
        "FewRel",
        "Topic3",
    ]


@pytest.mark.parametrize("marker", SHAPES)
def test_no_marker_is_cut_off_at_the_edge_of_a_panel_an_inch_wide(here, marker):
    invent_study(here, [{"method": ["base", "er"]}])
    stored = report.read_results("s.yaml")
    points = stored.table.drop_duplicates("arm").assign(x=[0, 1], y=[0, 1])
    marks = report.Marks(stored, points)
    marks.looks = {arm: look._replace(marker=marker) for arm, look in marks.looks.items()}
    axes = Figure(figsize=(1, 1)).add_axes((0, 0, 1, 1))
    marks.scatter(axes, points, "x", "y")
    axes.figure.draw_without_rendering()

    assert len(axes.lines) == 2
    for dot in axes.lines:
        outline = MarkerStyle(marker).get_path().transformed(MarkerStyle(marker).get_transform())
        reach = (outline.vertices * dot.get_markersize()) * axes.figure.dpi / 72
        corners = axes.transData.transform(dot.get_xydata()) + reach
        assert all(axes.bbox.padded(-1).contains(*corner) for corner in corners)


@pytest.mark.parametrize(
    ("style", "width", "kind"),
    [
        ({"venue": "neurips", "columns": 1}, 5.5, "figure"),
        ({"venue": "icml"}, 6.75, "figure*"),
        ({"venue": "acl", "columns": 1}, 7.7 / 2.54, "figure"),
    ],
)
def test_a_figure_is_drawn_at_the_venues_width(tmp_path, monkeypatch, style, width, kind):
    monkeypatch.chdir(tmp_path)
    invent_study(tmp_path, [{"seed": [0]}], style=style)
    (given,) = chosen(load_study("s.yaml"), ["figure_09"], {}).values()
    figure = by_hand("figure_09", study="s.yaml", export="final", **given).exhibit.figure
    assert figure.get_figwidth() == pytest.approx(width, abs=1e-3)
    assert f"\\begin{{{kind}}}" in next(tmp_path.glob("figures/s/*.tex")).read_text()


@pytest.mark.parametrize(
    ("style", "said"),
    [
        ({"venue": "emnlp"}, "'acl'"),
        ({"columns": 3}, "1 or 2"),
        ({"colors": {}}, "Did you mean 'colours'"),
        ({"order": ["ER"]}, "Did you mean 'er'"),
        ({"labels": {"minilmm": "M"}}, "Did you mean 'minilm'"),
        ({"colours": {"er": "#12"}}, "er's colour"),
    ],
)
def test_a_wrong_style_is_refused(styled, style, said):
    styled([{"seed": [0]}], **style)
    with pytest.raises(UserError, match=said):
        load_study("s.yaml")


@pytest.mark.parametrize(
    ("dataset", "style"), [("mine.csv", {}), ("fewrel", {"paper_rows": False})], ids=["own", "off"]
)
def test_the_papers_rows_stay_out_of_other_peoples_exhibits(styled, tmp_path, dataset, style):
    drawn = styled([GRID[0] | {"dataset": [dataset], "epochs": [1, 2]}], **style)
    for name in ("table_01", "table_02", "table_03", "table_04", "table_06", "figure_09"):
        exhibit = drawn(name).exhibit
        assert "paper" not in exhibit.files()[".tex"].decode() + exhibit.notes[0], name


def test_the_papers_rows_are_those_of_our_benchmarks_and_scenario(styled):
    drawn = styled()
    assert set(drawn("table_02").exhibit.data["dataset"]) == {"clinc150"}
    assert set(drawn("table_02").exhibit.data["source"]) == {"ours", "paper"}
    assert set(drawn("table_02", scenario="til").exhibit.data["source"]) == {"ours"}


def export_table(file, rows, groups, name="name", **page):
    """A table in which every number is different. Returns its LaTeX."""
    columns = [(f"{name} {group}", metric) for group in range(groups) for metric in ("A_T", "BWT")]
    frame = pd.DataFrame(
        [[f"−{row}.{column:02} ± 10.0" for column in range(2 * groups)] for row in range(rows)],
        pd.Index([f"{name} {row}" for row in range(rows)], name="Method"),
        pd.MultiIndex.from_tuples(columns),
    )
    tables = [
        report.table(frame, name, bold=frame == "−0.00 ± 10.0"),
        report.table(frame[:0], name),
    ]
    report.export(tables, file.stem, f"{name}.", file.parent, key=name, **page)
    return file.read_text("utf-8")


@pytest.mark.parametrize(
    ("rows", "groups", "kind"),
    [(3, 1, "table"), (3, 4, "table*"), (9, 20, "table*"), (90, 2, "longtable")],
)
def test_a_table_of_any_size_is_one_float_with_every_entry_once(tmp_path, rows, groups, kind):
    tex = export_table(tmp_path / "table.tex", rows, groups, venue="acl", columns=1)
    assert re.findall(r"\\begin\{(\w*table\*?)\}", tex) == [kind]
    expected = [f"{r}.{c:02}" for r in range(rows) for c in range(2 * groups)]
    assert sorted(re.findall(r"textminus\{\}([\d.]+)", tex)) == sorted(expected)
    assert re.findall(r"textbf\{\D*([\d.]+)", tex) == ["0.00"]


def compile_cleanly(folder, name):
    engine = (folder / name).read_text().split()[3].strip(",")  # which its first line names
    command = [engine, "-interaction=nonstopmode", "-halt-on-error", name]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert not re.findall(r"Overfull.*|Float too large.*|\S+\.\d+pk", done.stdout)  # pk is Type 3


@needs_latex
@pytest.mark.parametrize(("venue", "columns"), PAGES)
def test_awkward_tables_and_oversized_figures_compile_and_fit(tmp_path, venue, columns):
    page = {"venue": venue, "columns": columns}
    for number, (name, size) in enumerate(product((AWKWARD, "W" * 90), ((2, 1), (40, 5)))):
        export_table(tmp_path / f"table_{number}.tex", *size, name, **page)
    for number, size in enumerate(((9, 2), (2, 12))):
        report.export(Figure(size).subplots(), f"figure_{number}", AWKWARD, tmp_path, **page)
    wide = pd.DataFrame([[10.5] * 40], columns=pd.MultiIndex.from_product([["all"], range(40)]))
    report.export(wide, "wide", "One heading.", tmp_path, **page)
    (tmp_path / "all.tex").write_text(document(sorted(tmp_path.glob("*.tex")), page_of(**page)))
    compile_cleanly(tmp_path, "all.tex")


@pytest.mark.parametrize(
    ("name", "engine"),
    [("λ ≥ 1, Łódź, Ğ, 5 µs × 2", "pdflatex"), ("Tiếng Việt ở đây, λ", "xelatex")],
)
def test_a_label_compiles_with_the_engine_that_is_named(tmp_path, name, engine):
    tex = export_table(tmp_path / "table.tex", 2, 1, name)
    (tmp_path / "all.tex").write_text(document([tmp_path / "table.tex"], page_of("iclr", 2)))
    assert (tmp_path / "all.tex").read_text().startswith(f"% Compile with {engine}")
    assert ("XeLaTeX" in tex) == (engine == "xelatex")
    if shutil.which(engine):
        compile_cleanly(tmp_path, "all.tex")


@needs_latex
@pytest.mark.parametrize("study", ["full", "leaderboard"])
def test_the_shipped_exports_compile_from_another_folder(tmp_path, study):
    shutil.copytree(ROOT / "figures" / study, tmp_path / study)
    text = (tmp_path / study / "exhibits.tex").read_text()
    (tmp_path / "paper.tex").write_text(text.replace("\\input{", f"\\input{{{study}/"))
    compile_cleanly(tmp_path, "paper.tex")


@pytest.mark.skipif(not shutil.which("bibtex"), reason="bibtex is not installed")
def test_bibtex_reads_every_reference(tmp_path):
    entries = [entry for _, entry in known_references()]
    (tmp_path / "all.bib").write_text("\n".join(entries))
    (tmp_path / "all.aux").write_text("\\citation{*}\n\\bibstyle{plain}\n\\bibdata{all}\n")
    done = subprocess.run(["bibtex", "all"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "Warning" not in done.stdout, done.stdout
    assert (tmp_path / "all.bbl").read_text().count("\\bibitem") == len(entries)


@pytest.mark.parametrize("values", [[1e-3, 10], [0.2, 0.6]])
def test_a_logarithmic_axis_prints_numbers(values):
    with report.styled():
        figure = report.picture(2)
        figure.subplots().loglog(values, values)
    rendered(figure, "png", dpi=30)
    ticks = [label.get_text() for label in figure.axes[0].get_yticklabels(which="both")]
    assert len([float(text.replace("−", "-")) for text in ticks if text]) > 1
