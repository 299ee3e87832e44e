"""The sentences under an exhibit. Each is made from the rows that the exhibit shows."""

from collections import defaultdict

import pandas as pd

from jlt_nb.config.naming import setting_text, told_apart
from jlt_nb.config.scenarios import SCENARIOS
from jlt_nb.config.settings import Settings
from jlt_nb.report.arms import differences_within_arms
from jlt_nb.report.averaging import in_order
from jlt_nb.report.hyperparameters import hyperparameters, in_words, is_option
from jlt_nb.report.labels import LEVELS, counted, in_prose, method_title, short_title, span
from jlt_nb.report.results import Results
from jlt_nb.report.run_table import is_slice
from jlt_nb.results.record import Record, warnings_of
from jlt_nb.scores import OWN_UNIT


def basis(stored: Results, runs: pd.DataFrame) -> str:
    """For a caption: some rows' backbones, data and seeds, and where an arm's settings vary."""
    runs = runs.drop_duplicates("run")
    backbones = in_prose(in_order(runs, "backbone_title"))
    sentence = f"From {backbones} on {_data(stored, runs)}, with {_repeats(runs)}."
    return " ".join([sentence, *differences_within_arms(runs, stored.settings)])


def _data(stored: Results, runs: pd.DataFrame) -> str:
    is_cut = runs["run"].map(lambda run: is_slice(stored.records[run])).astype(bool)
    phrases = []
    if not is_cut.all():
        phrases.append(in_prose(in_order(runs[~is_cut], "dataset_title")))
    if is_cut.any():
        names = [title.replace(" slice", "") for title in in_order(runs[is_cut], "dataset_title")]
        streams = [stored.records[run].data for run in runs.loc[is_cut, "run"]]
        classes = span(len(stream["classes"]) for stream in streams)
        texts = span(stream["train"] / len(stream["classes"]) for stream in streams)
        slices = "a slice" if len(names) == 1 else "slices"
        phrases.append(
            f"{slices} of {in_prose(names)} ({classes} classes, {texts} training texts a class)"
        )
    return " and on ".join(phrases)


def _repeats(runs: pd.DataFrame) -> str:
    arms = runs.groupby(["setup", "arm"])
    seeds = arms["seed"].nunique()
    orders = arms["order"].nunique()
    words = counted(seeds.max(), "seed")
    if seeds.min() < seeds.max():
        words = f"{seeds.min()} to {words}"
    if orders.min() < orders.max():
        words += f" and up to {counted(orders.max(), 'shuffled class order')}"
    elif orders.max():
        words += f" and {counted(orders.max(), 'shuffled class order')}"
    return words


def provenance(stored: Results, runs: pd.DataFrame) -> str:
    """For the notes: the runs behind some rows, how their data departs, and their warnings."""
    records = [stored.records[run] for run in sorted(set(runs["run"]))]
    sentences = [
        f"Runs: {len(records)}.",
        f"Arms: {in_prose(in_order(runs, 'arm'))}.",
        f"Seeds: {in_prose(map(str, sorted(runs['seed'])))}.",
    ]
    if (runs["scenario"] == "dil").any():
        sentences.append(
            "In domain-incremental learning (DIL), tasks share their labels, and the model is not "
            "told the task."
        )
    shared = _shared_changes(stored, runs)
    if shared:
        sentences.append(f"Every run has {in_words(shared)}.")
    departures = _departures(stored, runs)
    if departures:
        sentences.append(f"Not the paper's streams ({'; '.join(departures)}).")

    named = [(record.asked_by().name(), record) for record in records]
    named.sort(key=lambda pair: (pair[0], pair[1].warnings))  # runs may share a name
    return " ".join([*sentences, *warnings_of(named)])


def _shared_changes(stored: Results, runs: pd.DataFrame) -> dict:
    """The training settings that all these runs have changed from the defaults in the same way."""
    first, *others = (stored.settings[run].changed() for run in runs["run"].unique())
    return {
        key: value
        for key, value in first.items()
        if key != "method"
        and not is_option(key)
        and all(key in other and other[key] == value for other in others)
    }


def _departures(stored: Results, runs: pd.DataFrame) -> list[str]:
    """For each dataset, how its streams depart from the paper's. What they share is said once."""
    phrases = []
    for title in in_order(runs, "dataset_title"):
        names = runs.loc[runs["dataset_title"] == title, "run"]
        streams = sorted({tuple(stored.records[run].data["departures"]) for run in names})
        shared = [words for words in streams[0] if all(words in stream for stream in streams)]
        others = {words for stream in streams for words in stream if words not in shared}
        departures = [*shared, *(f"in some runs {words}" for words in sorted(others))]
        if departures:
            phrases.append(f"{title}: {', '.join(departures)}")
    return phrases


def unfair_note(rows: pd.DataFrame) -> str:
    """What a dagger means on these `rows` of `stored.table`. Empty if all of them are fair."""
    reasons = rows.loc[~rows["fair"], "unfair"]
    if reasons.empty:
        return ""
    return f"† Not fair: it {in_prose(reasons, 'or')}."


def unit_note(rows: pd.DataFrame) -> str:
    """A sentence on the unit of BWT and FWT in these `rows`."""
    with_own_unit = rows.loc[rows["score"] == OWN_UNIT, "measure"]
    if with_own_unit.empty:
        return "Values are in percentage points."
    return f"The values of the {in_prose(with_own_unit)} are in that measure's own unit."


def what_heads_saw(rows: pd.DataFrame) -> dict[str, str]:
    """For each JLT head in these `rows`, what it saw. Where runs differ in that, each is named."""
    heads = rows[rows["level"] == "jlt"].sort_values("measure_place", kind="stable")
    saw = {}
    for head, runs in heads.groupby("head", sort=False):
        arms = runs["arm"]
        if runs["scenario"].nunique() > 1:
            arms = arms + " in " + runs["scenario"].str.upper()
        phrases = [f"{words} for {in_prose(names)}" for words, names in arms.groupby(runs["saw"])]
        saw[str(head)] = " and ".join(phrases) if len(phrases) > 1 else runs["saw"].iloc[0]
    return saw


def absent_levels(points: pd.DataFrame) -> list[str]:
    """A phrase for each level that some or all of `points`, from `over_seeds`, lack."""
    total = len(points.drop_duplicates(["setup", "arm"]))
    phrases = []
    for level in LEVELS:
        absent = total - (points["level"] == level).sum()
        if absent:
            phrases.append(f"the {level} level for {absent} of {total} points")
    return phrases


def describe(record: Record) -> str:
    """A run in one line, from its `record`: what it is, and each setting that is no default."""
    settings = record.asked_by()
    line = (
        f"{method_title(settings.method)} on {short_title(settings.backbone)}, "
        f"{short_title(settings.dataset)}, {settings.scenario.upper()}, seed {settings.seed}"
    )
    changed = hyperparameters(record).changed()
    del changed["method"]
    if isinstance(settings.class_order, int):
        changed["class_order"] = settings.class_order
    if settings.score_on != "test":
        changed["score_on"] = settings.score_on
    if changed:
        line += f" ({in_words(changed)})"
    return line


def stream_notes(records: list[Record]) -> dict[str, str]:
    """How each stream in these `records` was cut, by its hash. No two of a dataset read alike."""
    by_dataset: dict[str, dict[str, Record]] = defaultdict(dict)
    for record in records:
        by_dataset[record.settings["dataset"]][record.data["hash"]] = record
    notes: dict[str, str] = {}
    for streams in by_dataset.values():
        described: list[tuple[str, dict]] = []
        for record in streams.values():
            cut = {key: record.settings.get(key) for key in Settings.marked("data")}
            described.append((_stream_note(record), cut | {"method_options": {}}))
        notes |= dict(zip(streams, told_apart(described), strict=True))
    return notes


def _stream_note(record: Record) -> str:
    classes = record.data["classes"]
    phrases = list(record.data["departures"]) or ["whole"]
    if SCENARIOS[record.settings["scenario"]].shares_labels:
        phrases.append("domain-incremental (DIL): the tasks share their classes")
    elif len(set(classes)) < len(classes):
        phrases.append(
            f"the tasks share {len(set(classes))} labels, which count as classes of each"
        )
    task_names = record.data.get("task_names", ())
    if any(task_names):
        phrases.append(f"tasks {setting_text('task_names', task_names)}")
    return "; ".join(phrases)
