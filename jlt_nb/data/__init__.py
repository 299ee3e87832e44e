"""Task streams: the benchmarks, users' data and the bundled demo corpus."""

import csv
from pathlib import Path
from typing import Any

from jlt_nb.config.settings import IN_MEMORY, Settings
from jlt_nb.data.benchmarks import fewrel_tacred, intents, topic3
from jlt_nb.data.corpus import Corpus
from jlt_nb.data.cutting import cut
from jlt_nb.data.files.sources import read_corpus
from jlt_nb.data.stream import Stream
from jlt_nb.errors import UserError

READERS = {
    "demo": intents.demo,
    "clinc150": intents.clinc150,
    "banking77": intents.banking77,
    "hwu64": intents.hwu64,
    "fewrel": fewrel_tacred.fewrel,
    "tacred": fewrel_tacred.tacred,
    "topic3": topic3.topic3,
}
OWN_DATA_SETTINGS = (
    "text_column",
    "label_column",
    "split_column",
    "task_column",
    "combined_labels",
    "encoding",
    "header",
)


def load_stream(dataset: Any = "demo", **settings: Any) -> Stream:
    """Read the tasks that a run would learn. No model is loaded.

    Args:
        dataset: A benchmark's name, a path, a Hub dataset, a DataFrame or a `datasets` object.
        **settings: The settings that shape the stream, such as `tasks` or `label_column`.

    Returns:
        The stream. Showing it gives each task's classes and counts, and how it was read.
    """
    if isinstance(dataset, str | Path):
        return stream_for(Settings.of(dataset=dataset, **settings))
    return stream_for(Settings.of(dataset=IN_MEMORY, **settings), dataset)


def stream_for(settings: Settings, table: Any = None) -> Stream:
    """The stream of a run with these settings. `table` is its data, if that is in memory."""
    try:
        return cut(_corpus(settings, table), settings)
    except MemoryError:
        raise UserError(f"{settings.dataset} does not fit in memory once unpacked.") from None


def _corpus(settings: Settings, table: Any) -> Corpus:
    name = settings.dataset
    if settings.sources is not None and name not in ("fewrel", "topic3"):
        raise UserError(f"`sources` applies to fewrel and topic3, not to {name}.")
    if name not in READERS:
        return read_corpus(settings, table)
    for setting in OWN_DATA_SETTINGS:
        if getattr(settings, setting) != Settings.model_fields[setting].default:
            raise UserError(f"{setting} applies to your own data, not to {name}.")
    try:
        return READERS[name](settings)
    except UserError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, csv.Error) as error:
        raise UserError(
            f"The {name} files in $JLT_DATA are not in their published form "
            f"({type(error).__name__}: {error})."
        ) from error
