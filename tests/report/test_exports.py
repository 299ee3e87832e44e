"""A researcher's own paper: the table of metrics, any figure or frame, and the references."""

import re
from pathlib import Path

import matplotlib as mpl
import pandas as pd
import pytest
import seaborn as sns
import seaborn.objects as so
from invented_results import invent, invent_study
from matplotlib import pyplot
from matplotlib.figure import Figure
from pytest import approx
from stepping import by_hand, files

from jlt_nb import UserError, load_metrics, load_study, report
from jlt_nb.config.catalogue import BACKBONES, BENCHMARKS, METHODS
from jlt_nb.report.labels import family_of
from jlt_nb.report.references import known_references

FRAME = pd.DataFrame({"method": ["a", "b"], "score": [1.0, 20.04]})
AWKWARD = "=50%_off & co $^{[<b>]"


def test_load_metrics_has_a_row_for_each_run_and_level(here):
    invent("results/s", right=[[True] * 30, [False] * 10], stages={("probe", "", "acc"): None})
    invent("results/s", method="er", score_on="validation")
    metrics = load_metrics("results/s")
    assert metrics[["arm", "dataset", "level"]].values.tolist() == [
        *(["Base", "clinc150", level] for level in ("classifier", "backbone", "jlt/anchored")),
        *(
            ["ER", "clinc150 (validation)", level]
            for level in ("classifier", "probe", "backbone", "jlt/anchored")
        ),
    ]
    assert metrics.loc[0, ["A_T", "BWT", "pooled"]].tolist() == [50, 5, 75]
    assert metrics.loc[1, ["measure", "A_T", "pooled"]].tolist() == [
        "backbone (spectral ACC)",
        70,
        67.5,
    ]
    assert metrics["pooled"][3:].isna().all()  # that run has no predictions
    assert [name for name in metrics if not re.search(rf"\b{name}[:,]", load_metrics.__doc__)] == []


def test_load_metrics_takes_a_study_and_has_its_names(here):
    invent_study(here, [{"name": "Ours", "method": ["er"]}])
    invent("results/s", method="derpp")
    assert load_metrics("s.yaml").equals(load_metrics(load_study("s.yaml")))
    assert set(load_metrics("s.yaml")["arm"]) == {"Ours"}
    for wrong, said in (("gone", "no results folder"), ("gone.yaml", "Cannot read"), (3, "a path")):
        with pytest.raises(UserError, match=said):
            load_metrics(wrong)


DRAWINGS = {
    "figure": lambda: Figure(figsize=(2, 1)).subplots().figure,
    "axes": lambda: sns.barplot(FRAME, x="method", y="score", ax=Figure(figsize=(2, 1)).subplots()),
    "grid": lambda: sns.relplot(FRAME, x="score", y="score", hue="method", height=2),
    "objects": lambda: so.Plot(FRAME, x="method", y="score").add(so.Dot()),
}


@pytest.mark.parametrize("kind", DRAWINGS)
def test_any_figure_is_exported_and_matplotlibs_settings_stay(tmp_path, kind):
    drawing = DRAWINGS[kind]()
    before = dict(mpl.rcParams)
    report.export(drawing, "mine", "50% of it.", folder=tmp_path)
    assert dict(mpl.rcParams) == before
    pyplot.close("all")
    written = files(tmp_path)
    assert written.keys() == {"mine.md", "mine.pdf", "mine.png", "mine.tex"}
    assert written["mine.pdf"].startswith(b"%PDF") and b"/Type3" not in written["mine.pdf"]
    assert rb"\caption{50\% of it.}\label{fig:mine}" in written["mine.tex"]


@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        (FRAME.iloc[::-1], [["method", "score"], ["b", "20.0"], ["a", "1.0"]]),
        (FRAME.set_index("method")["score"], [["method", "score"], ["a", "1.0"], ["b", "20.0"]]),
        (
            pd.DataFrame({"lr": [1e-5, -0.25, None], "n": [1, 2, 3]}),
            [["lr", "n"], ["1e-05", "1"], ["−0.25", "2"], ["–", "3"]],
        ),
        (
            FRAME.groupby("method").agg(["min", "max"]),
            [
                ["", "score", "score"],
                ["method", "min", "max"],
                ["a", "1.0", "1.0"],
                ["b", "20.0", "20.0"],
            ],
        ),
    ],
)
def test_any_frame_is_exported_as_a_table(tmp_path, frame, expected):
    (table,) = report.export(frame, "mine", "Mine.", tmp_path).tables
    assert [*table.headers(), *table.entries.values.tolist()] == expected
    assert files(tmp_path).keys() == {"mine.csv", "mine.md", "mine.tex"}


def test_a_column_of_words_is_text_even_if_each_starts_with_a_digit():
    frame = pd.DataFrame({"claim": ["1. It forgets"], "size": ["3 MB"], "score": ["↓ 5.1 ± 0.2"]})
    assert report.table(frame).text_columns == [0]


@pytest.mark.parametrize(
    ("content", "name", "said"),
    [
        (FRAME, "../up", "name cannot be"),
        (FRAME, "50% off", "name cannot be"),
        (FRAME.head(0), "mine", "table is empty"),
        ([1, 2], "mine", "A list cannot be exported"),
        (None, "mine", "A NoneType cannot be exported"),
    ],
)
def test_what_cannot_be_exported_is_refused(tmp_path, content, name, said):
    with pytest.raises(UserError, match=said):
        report.export(content, name, "Mine.", tmp_path / "inner")
    assert not files(tmp_path)


def test_a_users_text_stays_text(tmp_path):
    exhibit = report.export(pd.DataFrame({AWKWARD: [AWKWARD]}), "mine", AWKWARD, tmp_path)
    tex = (tmp_path / "mine.tex").read_text()
    assert tex.count(r"=50\%\_off \& co \$\textasciicircum{}\{{[}\textless{}b") == 3
    assert (tmp_path / "mine.csv").read_text().splitlines() == [f"'{AWKWARD}"] * 2
    assert "<b>]" not in exhibit._repr_mimebundle_()["text/html"]
    assert "<b>" not in (tmp_path / "mine.md").read_text()


def test_own_figure_draws_with_seaborn_and_exports_a_figure_and_a_table(here):
    for seed in (0, 1):
        invent("r", 2, dataset="banking77", seed=seed)
    session = by_hand("own_figure", study="r")
    heights = [bars[0].get_height() for bars in session["grid"].ax.containers]
    pyplot.close("all")
    assert heights == approx(
        pd.read_csv("figures/own_figure/final_accuracy_table.csv").iloc[0, 1:], 1e-5
    )
    assert "(minilm, banking77)" in Path("figures/own_figure/final_accuracy.tex").read_text()


def test_the_references_are_those_of_what_the_study_used(here):
    invent("r", method="ranpac", dataset="hwu64", backbone="pythia-70m-deduped")
    by_hand("table_03", study=None, results="r", export="final")
    keys = re.findall(r"@\w+\{(.*),", Path("figures/r/exhibits.bib").read_text())
    assert keys == [
        "anonymous-transfer",
        "mcdonnell2023ranpac",
        "liu2019benchmarking",
        "biderman2023pythia",
    ]


def test_every_published_method_dataset_and_backbone_has_a_reference():
    cited = {name for names, _ in known_references() for name in names}
    known = {*METHODS, *BENCHMARKS, *map(family_of, BACKBONES)}
    assert known - cited == {"base", "joint", "checkpoints", "anchored_replay", "demo"}
    assert cited - known == {"always", "lora", "adamw"}
