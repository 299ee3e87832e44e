"""The intent streams: CLINC150, Banking77, HWU64 and the bundled demo corpus."""

import csv
import io
from collections.abc import Iterable
from functools import cache

import yaml

from jlt_nb.config.settings import Settings
from jlt_nb.data.benchmarks.downloads import bundled, pinned
from jlt_nb.data.corpus import Corpus, Texts, by_class, hold_out
from jlt_nb.data.files.reading import parse_json


@cache
def _demo_texts() -> Texts:
    return yaml.safe_load(bundled("demo.yaml"))


def demo(settings: Settings) -> Corpus:
    texts = _demo_texts()
    train, test = hold_out(texts, "test", share=1 / 3)
    return Corpus(
        source="the bundled demo corpus (model-written and model-labelled)",
        classes=_label_texts(texts),
        train=train,
        test=test,
        classes_per_task=4,
        departures=["not one of the paper's datasets"],
    )


def clinc150(settings: Settings) -> Corpus:
    departures: list[str] = []
    splits = parse_json(pinned("clinc150/data_full.json", departures), "data_full.json")
    return Corpus(
        source="CLINC150 (Larson et al. 2019), without its out-of-scope rows",
        classes=_label_texts(bundled("clinc150_order.txt").split()),
        train=by_class(splits["train"]),
        test=by_class(splits["test"]),
        validation=by_class(splits["val"]),
        classes_per_task=10,
        departures=departures,
    )


def banking77(settings: Settings) -> Corpus:
    departures: list[str] = []
    order = parse_json(pinned("banking77/categories.json", departures), "categories.json")
    return Corpus(
        source="Banking77 (Casanueva et al. 2020)",
        classes=_label_texts(order),
        train=_banking77_split("train", departures),
        test=_banking77_split("test", departures),
        classes_per_task=11,
        departures=departures,
    )


def _banking77_split(split: str, departures: list[str]) -> Texts:
    text = pinned(f"banking77/{split}.csv", departures).decode("utf-8-sig")
    rows = csv.DictReader(io.StringIO(text, newline=""))
    return by_class((row["text"].strip(), row["category"]) for row in rows)


def hwu64(settings: Settings) -> Corpus:
    departures = ["not one of the paper's datasets"]
    train = _hwu64_split("train", departures)
    return Corpus(
        source="HWU64 (Liu et al. 2019), as split by Zhang et al.",
        classes=_label_texts(train),
        train=train,
        test=_hwu64_split("test", departures),
        validation=_hwu64_split("valid", departures),
        classes_per_task=8,
        departures=departures,
    )


def _hwu64_split(split: str, departures: list[str]) -> Texts:
    texts = pinned(f"hwu64/{split}/seq.in", departures).decode("utf-8-sig")
    labels = pinned(f"hwu64/{split}/label", departures).decode("utf-8-sig")
    return by_class(zip(texts.splitlines(), labels.splitlines(), strict=True))


def _label_texts(names: Iterable[str]) -> dict[str, str]:
    """An intent's label text is its name, with spaces for the underscores."""
    return {name: name.replace("_", " ") for name in names}
