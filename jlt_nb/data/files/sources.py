"""A user's data: a file, a folder, a pattern, a Hub dataset, or a table in memory."""

import glob
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from jlt_nb.config.settings import Settings
from jlt_nb.data.corpus import Corpus, listed
from jlt_nb.data.files import folders, zheng
from jlt_nb.data.files.arrow import from_arrow
from jlt_nb.data.files.columns import ColumnFinder
from jlt_nb.data.files.formats import TABLE_SUFFIXES, read_tables
from jlt_nb.data.files.grouping import corpus_from_tables
from jlt_nb.data.files.reading import Reading, opening
from jlt_nb.data.files.table import Table
from jlt_nb.errors import UserError, unknown

HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+(:[\w.-]+)?")  # owner/name or owner/name:config


def read_corpus(settings: Settings, data: Any = None) -> Corpus:
    """Read the data that `settings.dataset` names, or else `data`, which is already in memory."""
    path = Path(settings.dataset).expanduser()
    if data is None and zheng.is_stream_folder(path):
        no_columns = f"{path} is a stream folder, which has no columns."
        if settings.task_column:
            raise UserError(f"{no_columns} Remove task_column.")
        if isinstance(settings.text_column, tuple):
            raise UserError(f"{no_columns} Remove text_column.")
        return zheng.read_stream_folder(path)

    reading = Reading(ColumnFinder(settings), settings.encoding, settings.header, notes=[])
    if data is None:
        tables, source = _read_dataset(path, settings, reading)
    else:
        tables, source = _tables_in_memory(data), "a table in memory"
    for table in tables:
        has_numbered_columns = table.columns[:1] == ["1"]
        if not settings.header and not has_numbered_columns:
            raise UserError(
                f"`header: false` applies to text tables and sheets, not to {table.name}."
            )
    return corpus_from_tables(tables, source, settings, reading)


def _read_dataset(path: Path, settings: Settings, reading: Reading) -> tuple[list[Table], str]:
    """The tables that `settings.dataset` names, and their source in words."""
    if path.is_file():
        return read_tables(path, reading), f"the file {path.name}"
    if (path / "dataset_dict.json").is_file() or any(path.glob("data-*-of-*.arrow")):
        return _tables_in_memory(_load_from_disk(path)), f"the dataset {path.resolve().name}"
    if path.is_dir():
        return _read_entries(path.iterdir(), settings, reading), f"the folder {path.resolve().name}"
    matches = glob.glob(str(path))  # noqa: PTH207 (Path.glob takes no absolute pattern)
    if matches:
        return _read_entries(map(Path, matches), settings, reading), f"the files {path.name}"
    looks_local = path.suffix.lower() in TABLE_SUFFIXES or path.parent.is_dir()
    if HUB_NAME.fullmatch(settings.dataset) and not looks_local:
        return _tables_in_memory(from_hub(settings.dataset)), f"the Hub's {settings.dataset}"
    raise UserError(f"There is no file or folder {settings.dataset} (looked from {Path.cwd()}).")


def _read_entries(paths: Iterable[Path], settings: Settings, reading: Reading) -> list[Table]:
    """Read a folder's entries or a pattern's matches: one dataset, or one for each task."""
    entries = folders.visible(paths)
    task_folders = folders.task_folders(entries, reading)
    if not task_folders:
        return folders.read_dataset(settings.dataset, entries, reading)
    if settings.task_column:
        raise UserError(f"Each subfolder of {settings.dataset} is a task. Remove task_column.")

    # A folder that task_order leaves out is not read, so it need not be a dataset.
    tasks = list(dict.fromkeys(settings.task_order or task_folders))
    tables = []
    for task in tasks:
        if task not in task_folders:
            raise unknown("task in task_order", task, task_folders)
        folder = task_folders[task]
        task_entries = folders.visible(folder.iterdir())
        task_tables = folders.read_dataset(str(folder), task_entries, reading, f"{task}/")
        if not any(table.rows for table in task_tables):
            raise UserError(f"{folder} has no rows.")
        tables += [table._replace(task=task) for table in task_tables]
    left_out = [task for task in task_folders if task not in tasks]
    if left_out:
        reading.notes.append(f"Left out the tasks {listed(left_out)}: not in task_order.")
    return tables


def _load_from_disk(folder: Path) -> Any:
    import datasets

    with opening(folder):
        return datasets.load_from_disk(str(folder))


def from_hub(name: str, revision: str | None = None) -> Any:
    """A Hub dataset, named `owner/name` or `owner/name:config`. `datasets` runs no scripts."""
    import datasets

    repository, _, config = name.partition(":")
    try:
        return datasets.load_dataset(repository, config or None, revision=revision)
    except Exception as error:  # its failures share no narrower base class
        reason = str(error).strip().partition("\n")[0][:200]
        raise UserError(
            f"Cannot load {name} from the Hub ({reason}). Check the name and the network, "
            "name a configuration as owner/name:config, or download the files yourself."
        ) from None


def _tables_in_memory(data: Any) -> list[Table]:
    """The tables of a DataFrame, a `datasets` object, or a mapping of those by split."""
    if isinstance(data, Mapping):
        return [
            _table_in_memory(part, f"the {split} table", str(split)) for split, part in data.items()
        ]
    return [_table_in_memory(data, "the table", split=None)]


def _table_in_memory(data: Any, name: str, split: str | None) -> Table:
    # Both kinds are known by their methods, since importing their libraries takes seconds.
    if hasattr(data, "with_format"):  # a datasets.Dataset
        if not hasattr(data, "__len__"):
            raise UserError(
                "A streaming dataset has no end to split at. Load it without streaming=True, or "
                "pass a part: datasets.Dataset.from_list(list(stream.take(10_000)))."
            )
        arrow_table = data.with_format("arrow")[:]
        metadata = data.features.arrow_schema.metadata  # which has the names of the classes
        return from_arrow(arrow_table.replace_schema_metadata(metadata), name, split)
    if hasattr(data, "itertuples"):  # a pandas.DataFrame
        frame = data.astype(object).where(data.notna(), None)
        rows = frame.itertuples(index=False, name=None)
        return Table(name, list(map(str, data.columns)), list(enumerate(rows, start=1)), split)
    raise UserError(
        "dataset must be a name, a path, a DataFrame, a `datasets` object, or a dict of those "
        f"tables by split; got a {type(data).__name__}."
    )
