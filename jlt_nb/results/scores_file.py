"""The rows of scores.csv, and whether they are those that were written."""

import csv
import hashlib
import io
import math
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise

from jlt_nb.results.record import Record
from jlt_nb.results.upgrade import cells_of_format_1
from jlt_nb.scores import STORED_LEVELS, MeasureKey, Score

NAME = "scores.csv"


def encoded(scores: Iterable[Score]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([Score._fields, *sorted(scores)])
    return text.getvalue().encode()


def decoded(content: bytes) -> list[Score]:
    """Columns are read by name. Raises `ValueError`, naming the line at fault."""
    reader = csv.reader(content.decode("utf-8-sig").splitlines())
    scores = []
    try:
        header = next(reader, [])
        if sorted(header) != sorted(Score._fields):
            raise ValueError(f"the columns are not {', '.join(Score._fields)}")
        columns = [header.index(name) for name in Score._fields]
        for row in reader:
            if not "".join(row).strip():
                continue
            if len(row) != len(columns):
                raise ValueError("it is not a whole row")
            level, variant, score, trained, tested, value = (row[column] for column in columns)
            scores.append(Score(level, variant, score, int(trained), int(tested), float(value)))
    except (ValueError, csv.Error) as error:
        raise ValueError(f"line {max(reader.line_num, 1)}: {error}") from None
    return scores


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def by_measure(scores: Iterable[Score]) -> dict[MeasureKey, list[Score]]:
    groups = defaultdict(list)
    for score in scores:
        groups[score.key].append(score)
    return dict(groups)


def checksums(scores: list[Score]) -> dict[str, str]:
    """Of the whole file, and of each measure's rows, so that damage to one spares the others."""
    values = {str(key): checksum(encoded(rows)) for key, rows in by_measure(scores).items()}
    return values | {NAME: checksum(encoded(scores))}


def damage(content: bytes, record: Record) -> str | None:
    """What is wrong with the file, if anything."""
    if record.checksums.get(NAME) == checksum(content):
        return None
    try:
        scores = decoded(content)
    except ValueError as error:
        return f"{NAME}, {error}"
    if len({score[:-1] for score in scores}) < len(scores):
        return f"{NAME} has a cell twice"
    extra = by_measure(scores).keys() - listed(record)
    if extra:
        return (
            f"{NAME} holds {min(extra)}, which run.json does not list, as after copying over a run"
        )
    lacking = listed(record) - intact(scores, record).keys()
    if lacking:
        return f"{NAME} has lost or changed rows of {', '.join(sorted(lacking))}"
    if any(first > second for first, second in pairwise(scores)):
        return f"{NAME} has its rows out of order"
    if NAME not in record.checksums and not content.endswith((b"\n", b"\r")):
        return f"{NAME} ends without a line break, so its last value may be cut"
    return None


def listed(record: Record) -> set[MeasureKey]:
    """The keys that should have rows."""
    if NAME not in record.checksums:
        return row_keys(record.measures)
    keys = map(MeasureKey, record.checksums)
    return {key for key in keys if key.level in STORED_LEVELS}


def row_keys(measures: Iterable[str]) -> set[MeasureKey]:
    return {key for name in measures for key in MeasureKey(name).row_keys()}


def intact(scores: list[Score], record: Record) -> dict[MeasureKey, list[Score]]:
    """The rows of each measure that is whole, in order and each once."""
    keys = listed(record)
    groups = by_measure(sorted(set(scores))).items()
    return {key: rows for key, rows in groups if key in keys and _is_whole(key, rows, record)}


def _is_whole(key: MeasureKey, rows: list[Score], record: Record) -> bool:
    if NAME in record.checksums:
        return record.checksums[key] == checksum(encoded(rows))
    if not all(math.isfinite(row.value) and abs(row.value) < 100.001 for row in rows):
        return False
    # A task with one class has no ARI and no NMI.
    tasks_with_ari = {row.tested for row in rows if row.score in ("ari", "nmi")}
    expected = [
        (score, trained, tested)
        for score, trained, tested in cells_of_format_1(key, record)
        if score not in ("ari", "nmi") or tested in tasks_with_ari
    ]
    return [(row.score, row.trained, row.tested) for row in rows] == expected
