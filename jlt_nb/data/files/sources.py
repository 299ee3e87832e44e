"""A user's data: a file, a folder, a pattern, a Hub dataset, or a table in memory."""

import glob
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jlt_nb.config.settings import Settings
from jlt_nb.data.corpus import Corpus, listed
from jlt_nb.data.files import folders, zheng
from jlt_nb.data.files.columns import Columns, corpus_of
from jlt_nb.data.files.reading import Reading, Table, opening
from jlt_nb.data.files.tables import SUFFIXES, from_arrow, read_tables
from jlt_nb.errors import UserError, unknown


def read(settings: Settings, table: Any = None) -> Corpus:
    path = Path(settings.dataset).expanduser()
    if table is None and (path / zheng.DATA).is_file():
        if settings.task_column:
            raise UserError(f"{path} is a stream folder, which has no columns. Remove task_column.")
        return zheng.read(path)
    reading = Reading(Columns(settings).recognize, settings.encoding, settings.header, [])
    if table is not None:
        tables, source = _in_memory(table), "a table in memory"
    elif path.is_file():
        tables, source = read_tables(path, reading), f"the file {path.name}"
    elif (path / "dataset_dict.json").is_file() or any(path.glob("data-*-of-*.arrow")):
        tables, source = _in_memory(_saved_to_disk(path)), f"the dataset {path.resolve().name}"
    elif path.is_dir():
        tables = _entries(list(path.iterdir()), settings, reading)
        source = f"the folder {path.resolve().name}"
    elif matches := glob.glob(str(path)):  # noqa: PTH207 (Path.glob takes no absolute pattern)
        tables = _entries(list(map(Path, matches)), settings, reading)
        source = f"the files {path.name}"
    else:
        tables, source = _in_memory(_named_on_hub(settings, path)), f"the Hub's {settings.dataset}"
    for own in () if settings.header else tables:
        if own.columns[:1] != ["1"]:
            raise UserError(
                f"`header: false` applies to text tables and sheets, not to {own.name}."
            )
    return corpus_of(tables, settings, source, reading.notes)


def _entries(paths: list[Path], settings: Settings, reading: Reading) -> list[Table]:
    entries = folders.visible(paths)
    tasks = folders.task_folders(entries, reading)
    if not tasks:
        return folders.dataset(settings.dataset, entries, reading)
    if settings.task_column:
        raise UserError(f"Each subfolder of {settings.dataset} is a task. Remove task_column.")
    tables = []
    # A folder that task_order leaves out is not read, so it need not be a dataset.
    for name in dict.fromkeys(settings.task_order or tasks):
        if name not in tasks:
            raise unknown("task in task_order", name, tasks)
        inside = folders.visible(list(tasks[name].iterdir()))
        own = folders.dataset(str(tasks[name]), inside, reading, f"{name}/")
        if not any(table.rows for table in own):
            raise UserError(f"{tasks[name]} has no rows.")
        tables += [table._replace(task=name) for table in own]
    if others := [name for name in tasks if name not in (settings.task_order or tasks)]:
        reading.notes.append(f"Left out the tasks {listed(others)}: not in task_order.")
    return tables


def _named_on_hub(settings: Settings, path: Path) -> Any:
    on_hub = re.fullmatch(r"\w[\w.-]*/[\w.-]+(:[\w.-]+)?", settings.dataset)
    if not on_hub or path.suffix.lower() in SUFFIXES or path.parent.is_dir():
        raise UserError(
            f"There is no file or folder {settings.dataset} (looked from {Path.cwd()})."
        )
    return from_hub(settings.dataset)


def _saved_to_disk(folder: Path) -> Any:
    import datasets

    with opening(folder):
        return datasets.load_from_disk(str(folder))


def from_hub(name: str, revision: str | None = None) -> Any:
    """A Hub dataset, named `owner/name` or `owner/name:config`. `datasets` runs no scripts."""
    import datasets

    repository, _, config = name.partition(":")
    try:
        return datasets.load_dataset(repository, config or None, revision=revision)
    except Exception as error:  # its failures share no narrower base
        reason = str(error).strip().partition("\n")[0][:200]
        raise UserError(
            f"Cannot load {name} from the Hub ({reason}). Check the name and the network, "
            "name a configuration as owner/name:config, or download the files yourself."
        ) from None


def _in_memory(value: Any, split: str | None = None) -> list[Table]:
    name = f"the {split} table" if split else "the table"
    if isinstance(value, Mapping) and split is None:
        return [table for key, part in value.items() for table in _in_memory(part, str(key))]
    if hasattr(value, "with_format"):  # a datasets.Dataset
        if not hasattr(value, "__len__"):
            raise UserError(
                "A streaming dataset has no end to split at. Load it without streaming=True, or "
                "pass a part: datasets.Dataset.from_list(list(stream.take(10_000)))."
            )
        arrow = value.with_format("arrow")[:]
        return [
            from_arrow(
                arrow.replace_schema_metadata(value.features.arrow_schema.metadata), name, split
            )
        ]
    if hasattr(value, "itertuples"):  # a pandas.DataFrame
        cells = value.astype(object).where(value.notna(), None).itertuples(index=False, name=None)
        return [Table(name, list(map(str, value.columns)), list(enumerate(cells, 1)), split)]
    raise UserError(
        "dataset must be a name, a path, a DataFrame, a `datasets` object, or a dict of those "
        f"tables by split; got a {type(value).__name__}."
    )
