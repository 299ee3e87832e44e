"""What the paper prints and which backbones it used, to set beside ours."""

from importlib.resources import files

import pandas as pd

from jlt_nb.config.catalogue import BACKBONES
from jlt_nb.report.averaging import in_order
from jlt_nb.report.labels import algorithm_title, in_prose, short_title
from jlt_nb.report.parameters import one_of
from jlt_nb.report.results import Results
from jlt_nb.scores import CLUSTERINGS, OWN_UNIT, is_clustering

# Those of its Table 1, and those that only its size study and its Table 2 have.
PAPER_BACKBONES = [
    "bert-base",
    "bert-large",
    "roberta-base",
    "roberta-large",
    "pythia-70m",
    "pythia-160m",
    "pythia-410m",
    "qwen2-0.5b",
    "qwen2.5-0.5b",
    "qwen3-0.6b",
    "pythia-1.4b",
    "pythia-2.8b",
    "pythia-6.9b",
    "llama3.2-1b",
    "llama3.2-3b",
    "llama3.1-8b",
    "qwen3-1.7b",
    "qwen3-4b",
    "qwen3-8b",
]


def as_in_paper(backbone: str) -> str:
    """The paper's name for a `backbone`. Its code uses the deduplicated Pythias."""
    return backbone.removesuffix("-deduped")


def printed_table(number: int) -> pd.DataFrame:
    with files("jlt_nb.report").joinpath(f"paper/table{number}.csv").open() as file:
        table = pd.read_csv(file)
    columns = {"algorithm": "variant", "average_accuracy": "A_T", "bwt": "BWT", "fwt": "FWT"}
    return table.rename(columns=columns).fillna({"variant": ""})


def _comparable(stored: Results, runs: pd.DataFrame) -> pd.DataFrame:
    """The runs beside which the paper may be shown: those on its benchmarks, if the study asks."""
    if not stored.style.paper_rows:
        return runs.iloc[:0]
    return runs[runs["dataset"].isin(printed_table(3)["dataset"]) & (runs["scenario"] != "dil")]


def paper_table(stored: Results, number: int, runs: pd.DataFrame) -> pd.DataFrame:
    """The values that the paper prints, as far as they can be set beside ours.

    Args:
        stored: The results, whose study may have turned `paper_rows` off.
        number: Of the paper's table.
        runs: Ours. The table is empty unless some are on its benchmarks and in its scenario.
    """
    table = printed_table(number)
    runs = _comparable(stored, runs)
    if number == 6:
        runs = runs[runs["scenario"] == "til"]
    elif number != 3:
        runs = runs[runs["scenario"] == "cil"]
    if runs.empty:
        return table.iloc[:0]
    if "variant" in table:
        # Where our runs have the published form of a measure, that is the paper's.
        measured = set(runs["variant"])
        if "gmm_published" in measured:
            table.loc[table["variant"] == "gmm", "variant"] = "gmm_published"
        if "published" in measured:
            table.loc[table["level"] == "probe", "variant"] = "published"
    if "dataset" in table:
        return table[table["dataset"].isin(runs["dataset"])]
    return table


def stand_ins(stored: Results, runs: pd.DataFrame, paper_backbone: str | None = None) -> str:
    """For a caption: which of our backbones stand in for the paper's.

    Args:
        stored: The results. Nothing is said of runs that are not shown beside the paper.
        runs: The rows that the exhibit shows.
        paper_backbone: The one in the paper's exhibit. Without it, any of the paper's will do.
    """
    if _comparable(stored, runs).empty:
        return ""
    sentences = []
    for kind, rows in runs.groupby("kind", sort=False):
        if paper_backbone is None:
            papers, described = PAPER_BACKBONES, f"{kind}s"
        else:
            papers, described = [paper_backbone], short_title(paper_backbone)
        others = in_order(rows[~rows["backbone"].map(as_in_paper).isin(papers)], "backbone_title")
        if others:
            verb = "stands" if len(others) == 1 else "stand"
            sentences.append(f"{in_prose(others)} {verb} in for the paper's {described}.")
    if sentences:
        return " ".join(sentences)
    if runs["backbone"].nunique() == 1:
        return "The paper uses this backbone too."
    return "The paper uses these backbones too."


def nearest_backbones(runs: pd.DataFrame, paper_backbone: str) -> list[str]:
    """Our backbones of the same kind as one of the paper's, with the best stand-in first.

    Args:
        runs: Rows of `stored.table`. The backbone with most pairs of an arm and a dataset is best.
        paper_backbone: It comes first among equals.
    """
    runs = runs[runs["kind"] == BACKBONES[paper_backbone].kind]
    points = runs.drop_duplicates(["setup", "arm"]).groupby("backbone", sort=False).size()
    return sorted(
        points.index, key=lambda name: (-points[name], as_in_paper(name) != paper_backbone)
    )


def table_2_backbone(name: object) -> str:
    """The backbone of the paper's Table 2 that has this `name`. Any other is refused."""
    backbones = list(printed_table(2)["backbone"].unique())
    aliases = {short_title(backbone): backbone for backbone in backbones}
    aliases |= {known: as_in_paper(known) for known in BACKBONES if as_in_paper(known) in backbones}
    return one_of("paper_backbone", name, backbones, aliases)


def with_measure_names(rows: pd.DataFrame) -> pd.DataFrame:
    """The `rows` in the paper's order of measures, with its columns `Level`, `Form` and `Score`."""
    rows = rows.sort_values("measure_place", kind="stable")
    scores = rows["score"].str.upper().mask(rows["score"] == OWN_UNIT, "")
    return rows.assign(Level=rows["level"], Form=rows["variant"].map(algorithm_title), Score=scores)


def deduplication_note(rows: pd.DataFrame) -> str:
    """If only some Pythias in `rows` are the deduplicated ones, a sentence that says so."""
    pythias = rows[rows["family"] == "Pythia"]
    is_deduplicated = pythias["backbone"].str.endswith("-deduped")
    if is_deduplicated.all() or not is_deduplicated.any():
        return ""
    others = in_order(pythias[~is_deduplicated], "backbone_title")
    return (
        f"The Pythias count as one family, although {in_prose(others)} had a training corpus that "
        "was not deduplicated."
    )


def absent_clusterings(runs: pd.DataFrame) -> list[str]:
    """A phrase for each of the paper's clusterings that none of `runs` has."""
    measured = {variant.partition("_")[0] for variant in runs["variant"] if is_clustering(variant)}
    return [f"{algorithm_title(name)} clustering" for name in CLUSTERINGS if name not in measured]
