"""Topic3: AG News, DBpedia and Yahoo Answers (Zhang, Zhao and LeCun 2015) as one stream."""

import csv
import io
import random
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import yaml

from jlt_nb.config.settings import Settings
from jlt_nb.data.benchmarks.downloads import bundled, pinned, supplied
from jlt_nb.data.corpus import Corpus, Texts, by_class, count_rows, shuffled
from jlt_nb.data.files.arrow import read_parquet
from jlt_nb.data.files.reading import read_bytes
from jlt_nb.data.files.sources import from_hub
from jlt_nb.errors import UserError, unknown


class Source(NamedTuple):
    """One of the three datasets, as topic3.yaml describes it."""

    classes: list[str]  # in the order of their label numbers
    rows: dict[str, int]  # in each split of the whole dataset
    text_columns: list[str]
    label_column: str


SOURCES = {name: Source(**facts) for name, facts in yaml.safe_load(bundled("topic3.yaml")).items()}
YAHOO_LEFT_OUT = ("Sports", "Business & Finance", "Science & Mathematics")  # AG News has them
ROWS_PER_CLASS = {"train": 3000, "test": 2000}
DBPEDIA_ON_HUB = "fancyzhx/dbpedia_14:dbpedia_14"
DBPEDIA_COMMIT = "9abd46cf7fc8b4c64290f26993c540b92aa145ac"


def topic3(settings: Settings) -> Corpus:
    sources = settings.sources or tuple(SOURCES)
    for source in sources:
        if source not in SOURCES:
            raise unknown("Topic3 source", source, SOURCES)
    if "yahoo" in sources and not supplied("topic3/yahoo/train*"):
        raise UserError(
            "Yahoo Answers needs a data sharing agreement, so it is not downloaded. Put its "
            "train and test files (CSV or Parquet) in $JLT_DATA/topic3/yahoo/, "
            "or leave it out with sources=[ag_news,dbpedia]."
        )
    departures = [f"no {source}" for source in SOURCES if source not in sources]
    train: Texts = {}
    test: Texts = {}
    for source in SOURCES:
        if source in sources:
            train |= _sample(source, "train", departures)
            test |= _sample(source, "test", departures)
    order = [name for source in SOURCES for name in _classes_used(source)]
    random.Random(1).shuffle(order)
    return Corpus(
        source=f"Topic3: {', '.join(sources)} (Zhang, Zhao and LeCun 2015)",
        classes={name: _label_text(name) for name in order if name in train},
        train=train,
        test=test,
        classes_per_task=5,
        departures=departures,
    )


def _classes_used(source: str) -> list[str]:
    classes = SOURCES[source].classes
    if source == "yahoo":
        return [name for name in classes if name not in YAHOO_LEFT_OUT]
    return classes


def _sample(source: str, split: str, departures: list[str]) -> Texts:
    """A fixed sample of each class, from one split of one source."""
    texts = by_class(_rows(source, split, departures))
    row_count = count_rows(texts)
    published_count = SOURCES[source].rows[split]
    if row_count != published_count:
        departures.append(f"{source} {split} has {row_count:,} rows, not {published_count:,}")
    return {
        name: shuffled(texts.get(name, []), f"{split} {name}")[: ROWS_PER_CLASS[split]]
        for name in _classes_used(source)
    }


def _rows(source: str, split: str, departures: list[str]) -> Iterator[tuple[str, str]]:
    """Each row's text and class name, from a supplied file or else from a download."""
    stem = f"topic3/{source}/{split}"
    paths = supplied(f"{stem}.csv", f"{stem}*.parquet")
    if paths and paths[0].suffix == ".parquet":
        import pyarrow

        table = pyarrow.concat_tables(map(read_parquet, paths))
        return _arrow_rows(table, SOURCES[source])
    if source == "ag_news":
        return _csv_rows(pinned(f"{stem}.csv", departures), SOURCES[source])
    if paths:
        return _csv_rows(read_bytes(paths[0]), SOURCES[source])
    if source == "dbpedia":
        table = from_hub(DBPEDIA_ON_HUB, DBPEDIA_COMMIT)[split].data
        return _arrow_rows(table, SOURCES[source])
    raise UserError(f"$JLT_DATA/{stem}.csv is missing.")


def _csv_rows(data: bytes, source: Source) -> Iterator[tuple[str, str]]:
    """Zhang et al.'s files have no header. A row is a class's number, from 1, and then texts."""
    class_names = dict(enumerate(source.classes, start=1))
    for row in csv.reader(io.StringIO(data.decode("utf-8-sig"), newline="")):
        if row:
            yield _one_text(row[1:]), class_names[int(row[0])]


def _arrow_rows(table: Any, source: Source) -> Iterator[tuple[str, str]]:
    """The Hub's tables number the classes from 0."""
    class_names = dict(enumerate(source.classes))
    labels = table[source.label_column].to_pylist()
    text_columns = [table[name].to_pylist() for name in source.text_columns]
    for label, *texts in zip(labels, *text_columns, strict=True):
        yield _one_text(texts), class_names[label]


def _one_text(texts: Iterable[str | None]) -> str:
    """Join a row's title, body and any other texts."""
    return " ".join(text.strip() for text in texts if text and text.strip())


def _label_text(name: str) -> str:
    """Spell a class's name as words: `MeanOfTransportation` is "Mean of Transportation"."""
    name = name.replace("Sci/Tech", "Science and Technology").replace("&", "and")
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return words.replace(" Of ", " of ")
