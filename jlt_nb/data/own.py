"""A user's data: a file, a folder, a Hub dataset, or a table in memory."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jlt_nb.data import zheng
from jlt_nb.data.columns import SPLITS, Columns, corpus_of
from jlt_nb.data.corpus import Corpus
from jlt_nb.data.tables import SUFFIXES, Table, from_arrow, read_tables
from jlt_nb.errors import UserError
from jlt_nb.settings import Settings


def read(settings: Settings, table: Any = None) -> Corpus:
    columns, path = Columns(settings), Path(settings.dataset).expanduser()
    if table is not None:
        return corpus_of(_in_memory(table), columns, "a table in memory")
    if (path / zheng.DATA).is_file():
        return zheng.read(path)
    if path.is_dir():
        return corpus_of(_folder(path, columns), columns, f"the folder {path.resolve().name}")
    if path.is_file():
        return corpus_of(read_tables(path, columns.recognize), columns, f"the file {path.name}")
    on_hub = re.fullmatch(r"\w[\w.-]*/[\w.-]+(:[\w.-]+)?", settings.dataset)
    if not on_hub or path.suffix.lower() in SUFFIXES or path.parent.is_dir():
        raise UserError(
            f"There is no file or folder {settings.dataset} (looked from {Path.cwd()})."
        )
    return corpus_of(
        _in_memory(from_hub(settings.dataset)), columns, f"the Hub's {settings.dataset}"
    )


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


def _folder(folder: Path, columns: Columns) -> list[Table]:
    tables = []
    files: dict[str, list[Path]] = {}
    for file in sorted(folder.iterdir()):
        words = {SPLITS[word] for word in re.findall("[a-z]+", file.stem.lower()) if word in SPLITS}
        if len(words) == 1 and file.suffix.lower() in SUFFIXES and file.name[0] not in ".~":
            files.setdefault(words.pop(), []).append(file)
    if "train" not in files:
        raise UserError(
            f"{folder} needs files named for their split, such as train.csv and test.csv."
        )
    for split, own in files.items():
        if len({re.sub(r"\d+-of-\d+", "", file.name) for file in own}) > 1:  # other than shards
            raise UserError(f"Several files could be the {split} split: {[f.name for f in own]}.")
        for file in own:
            tables += [t._replace(split=split) for t in read_tables(file, columns.recognize)]
    return tables


def _in_memory(value: Any, split: str | None = None) -> list[Table]:
    name = f"the {split} table" if split else "the table"
    if isinstance(value, Mapping) and split is None:
        return [table for key, part in value.items() for table in _in_memory(part, str(key))]
    if hasattr(value, "with_format"):  # a datasets.Dataset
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
