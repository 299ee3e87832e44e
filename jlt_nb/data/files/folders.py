"""Working out which files of a folder hold which task, split or class.

`entries` are a folder's files and subfolders, or the matches of a pattern. `prefix` is the path
that stands before their names in messages.
"""

import re
from collections.abc import Iterable
from pathlib import Path

from jlt_nb.data.corpus import listed
from jlt_nb.data.files.formats import SUFFIXES, read_tables
from jlt_nb.data.files.names import SPLITS, natural_order, split_named
from jlt_nb.data.files.plain_text import read_documents, read_line_for_line
from jlt_nb.data.files.reading import Reading
from jlt_nb.data.files.table import Table
from jlt_nb.errors import UserError

HIDDEN_NAME = re.compile(r"[.~]|__(MACOSX|pycache__)$")
SHARD_NUMBER = re.compile(r"\d+-of-\d+")
DOCUMENT_SUFFIX = re.compile(r"|\.txt|\.\d+", re.IGNORECASE)  # or none

PathsBySplit = dict[str, list[Path]]


def visible(paths: Iterable[Path]) -> list[Path]:
    """The paths in order, without the files that the system and open programs leave behind."""
    return sorted(path for path in paths if not HIDDEN_NAME.match(path.name))


def task_folders(entries: list[Path], reading: Reading) -> dict[str, Path]:
    """Each task's folder by name. Empty if the entries are the splits or classes of one dataset."""
    folders = [entry for entry in entries if entry.is_dir()]
    folders.sort(key=lambda folder: natural_order(folder.name))
    if not folders or _has_splits(entries) or _has_class_folders(entries):
        return {}
    if len({folder.name for folder in folders}) < len(folders):
        raise UserError(f"Each task's folder needs a name of its own: {listed(map(str, folders))}.")
    _note_left_out(entries, folders, "each subfolder is a task", reading)
    return {folder.name: folder for folder in folders}


def read_dataset(name: str, entries: list[Path], reading: Reading, prefix: str = "") -> list[Table]:
    """One dataset's tables: from its split files, its split or class folders, or its only file."""
    if not _has_splits(entries):
        if _has_class_folders(entries):
            return _read_class_folders(entries, reading, prefix)
        readable = [entry for entry in entries if _is_readable(entry)]
        if len(readable) == 1 and not _split_files(entries):
            _note_left_out(entries, readable, "not a file that can be read", reading, prefix)
            return read_tables(readable[0], reading, prefix)

    paths_by_split = _split_files(entries)
    if "train" not in paths_by_split:
        paths_by_split = _split_folders(entries)
    if "train" not in paths_by_split:
        raise UserError(
            f"{name} needs files named for their split, such as train.csv and test.csv; "
            "train/seq.in beside train/label; or a subfolder for each task or class. "
            f"It has {listed(entry.name for entry in entries) or 'nothing'}."
        )
    tables = []
    used = []
    for split, paths in paths_by_split.items():
        for table in _read_split(split, paths, reading, prefix):
            if table.split and split_named(table.split) != split:
                reading.notes.append(f"{table.name} is read as {split} rows, like its file.")
            tables.append(table._replace(split=split))
        used += paths
    reason = "a split's file has train, val, dev or test in its name, and a known format"
    _note_left_out(entries, used, reason, reading, prefix)
    return tables


def _read_split(split: str, paths: list[Path], reading: Reading, prefix: str) -> list[Table]:
    """One split's tables: from a file or its shards, a folder, or texts beside their labels."""
    text_files = [path for path in paths if _words(path) & {"text", "texts"}]
    other_files = [path for path in paths if path not in text_files]
    label_files = [path for path in other_files if _words(path) & {"label", "labels"}]
    suffixes = [path.suffix for path in paths]
    if len(text_files) == len(label_files) == 1 and suffixes == [".txt", ".txt"]:
        return [read_line_for_line(text_files[0], label_files[0], reading, prefix)]

    if len({SHARD_NUMBER.sub("", str(path)) for path in paths}) > 1:
        raise UserError(
            f"Several files could be the {split} split: {listed(map(str, paths))}. "
            "Pick one dataset's with a pattern, such as data/hwu_*.csv."
        )
    tables = []
    for path in paths:
        if path.is_file():
            tables += read_tables(path, reading, prefix)
        else:
            tables += _read_split_folder(path, reading, prefix)
    return tables


def _read_split_folder(folder: Path, reading: Reading, prefix: str) -> list[Table]:
    """A split's folder holds `seq.in` and `label`, or a subfolder for each class."""
    prefix = f"{prefix}{folder.name}/"
    # seq.out holds an intent set's slot tags. It is expected there, so it needs no note.
    entries = visible(path for path in folder.iterdir() if path.name != "seq.out")
    text_file = folder / "seq.in"
    label_file = folder / "label"
    if text_file.is_file() and label_file.is_file():
        reason = "only seq.in and label are read"
        _note_left_out(entries, [text_file, label_file], reason, reading, prefix)
        return [read_line_for_line(text_file, label_file, reading, prefix)]
    if _has_class_folders(entries, min_documents=1):
        return _read_class_folders(entries, reading, prefix)
    raise UserError(
        f"{folder} is named for a split, so it needs a folder of text files for each class, or the "
        "files seq.in and label. Put a table beside it, as train.csv or test.csv."
    )


def _read_class_folders(entries: list[Path], reading: Reading, prefix: str) -> list[Table]:
    folders = [entry for entry in entries if entry.is_dir()]
    _note_left_out(entries, folders, "each subfolder is a class", reading, prefix)
    contents = [path for folder in folders for path in visible(folder.iterdir())]
    documents = [path for path in contents if _is_document(path)]
    empty_classes = {folder.name for folder in folders} - {path.parent.name for path in documents}
    if empty_classes:
        raise UserError(
            f"Each subfolder is a class, but {listed(sorted(empty_classes))} has no text files."
        )
    reason = "a text's file ends in .txt or has no suffix"
    _note_left_out(contents, documents, reason, reading, prefix)
    return read_documents(documents, reading, prefix)


def _has_splits(entries: list[Path]) -> bool:
    return "train" in _split_files(entries) or bool(_split_folders(entries))


def _split_files(entries: list[Path]) -> PathsBySplit:
    """The readable files whose names mention exactly one split."""
    files: PathsBySplit = {}
    for file in filter(_is_readable, entries):
        splits = {SPLITS[word] for word in _words(file) if word in SPLITS}
        if len(splits) == 1:
            files.setdefault(splits.pop(), []).append(file)
    return files


def _split_folders(entries: list[Path]) -> PathsBySplit:
    """The folders that are named for a split, as `train` is, or `news-train` beside `news-test`."""
    folders_by_name = {entry.name.lower(): entry for entry in entries if entry.is_dir()}
    stem = _shared_stem(list(folders_by_name))
    folders: PathsBySplit = {}
    for word, split in SPLITS.items():
        if stem + word in folders_by_name:
            folders.setdefault(split, []).append(folders_by_name[stem + word])
    return folders


def _shared_stem(folder_names: list[str]) -> str:
    """What stands before the split in the folders' names, such as `news-`. It may be empty."""
    if "train" in folder_names:
        return ""
    for name in folder_names:
        stem = name.removesuffix("train")
        if name.endswith("train") and f"{stem}test" in folder_names:
            return stem
    return ""


def _has_class_folders(entries: list[Path], min_documents: int = 2) -> bool:
    """Whether no subfolder is a dataset, and one has at least `min_documents` text files."""
    subfolders = [visible(entry.iterdir()) for entry in entries if entry.is_dir()]
    if any(map(_is_dataset, subfolders)):
        return False
    return any(sum(map(_is_document, contents)) >= min_documents for contents in subfolders)


def _is_dataset(entries: list[Path]) -> bool:
    """Whether a folder holds a dataset, and not the documents of one class."""
    # A dataset has train.txt, or train_text.txt and train_labels.txt. More are documents.
    if len(_split_files(entries).get("train", [])) in (1, 2):
        return True
    has_table = any(_is_readable(path) and path.suffix.lower() != ".txt" for path in entries)
    return has_table or any(path.is_dir() for path in entries)


def _is_readable(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and path.is_file()


def _is_document(path: Path) -> bool:
    """Whether a file in a class's folder is one of its texts."""
    if path.stem.lower() in ("readme", "license"):
        return False
    return path.is_file() and DOCUMENT_SUFFIX.fullmatch(path.suffix) is not None


def _words(path: Path) -> set[str]:
    return set(re.findall("[a-z]+", path.name.lower()))


def _note_left_out(
    entries: list[Path], used: list[Path], reason: str, reading: Reading, prefix: str = ""
) -> None:
    names = [prefix + entry.name for entry in sorted(set(entries) - set(used))]
    if names:
        reading.notes.append(f"Left out {listed(names)}: {reason}.")
