"""Which files of a folder, or of a pattern's matches, hold which task and split."""

import re
from pathlib import Path

from jlt_nb.data.columns import SPLITS, natural
from jlt_nb.data.corpus import some
from jlt_nb.data.tables import SUFFIXES, Reading, Table, read_tables, text_of
from jlt_nb.errors import UserError


def visible(paths: list[Path]) -> list[Path]:
    """Without what the system and open programs leave behind."""
    return sorted(p for p in paths if not re.match(r"[.~]|__(MACOSX|pycache__)$", p.name))


def task_folders(entries: list[Path], reading: Reading) -> dict[str, Path]:
    """The subfolders by name, unless the entries are the splits of one dataset."""
    folders = sorted((e for e in entries if e.is_dir()), key=lambda folder: natural(folder.name))
    if not folders or "train" in _split_files(entries) or _split_folders(entries):
        return {}
    if len({folder.name for folder in folders}) < len(folders):
        raise UserError(f"Each task's folder needs a name of its own: {some(map(str, folders))}.")
    _leave_out(entries, folders, "each subfolder is a task", reading)
    return {folder.name: folder for folder in folders}


def dataset(where: str, entries: list[Path], reading: Reading, prefix: str = "") -> list[Table]:
    """One dataset's tables: its split files, its split folders, or its only file."""
    splits = _split_files(entries)
    readable = [entry for entry in entries if _readable(entry)]
    if not splits and len(readable) == 1 and not _split_folders(entries):
        _leave_out(entries, readable, "not a file that can be read", reading, prefix)
        return read_tables(readable[0], reading, prefix)
    if "train" not in splits:
        splits = _split_folders(entries)
    if "train" not in splits:
        raise UserError(
            f"{where} needs files named for their split, such as train.csv and test.csv; "
            "train/seq.in beside train/label; or a subfolder for each task. "
            f"It has {some(entry.name for entry in entries) or 'nothing'}."
        )
    tables = []
    for split, own in splits.items():
        if len({re.sub(r"\d+-of-\d+", "", str(path)) for path in own}) > 1:  # other than shards
            raise UserError(
                f"Several files could be the {split} split: {some(map(str, own))}. "
                "Pick one dataset's with a pattern, such as data/hwu_*.csv."
            )
        for path in own:
            for table in (read_tables if path.is_file() else _split_folder)(path, reading, prefix):
                if table.split and SPLITS.get(table.split.strip().lower()) != split:
                    reading.notes.append(f"{table.name} is read as {split} rows, like its file.")
                tables.append(table._replace(split=split))
    used = [path for own in splits.values() for path in own]
    reason = "a split's file has train, val, dev or test in its name, and a known format"
    _leave_out(entries, used, reason, reading, prefix)
    return tables


def _readable(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and path.is_file()


def _split_files(entries: list[Path]) -> dict[str, list[Path]]:
    files: dict[str, list[Path]] = {}
    for file in filter(_readable, entries):
        words = {SPLITS[word] for word in re.findall("[a-z]+", file.stem.lower()) if word in SPLITS}
        if len(words) == 1:
            files.setdefault(words.pop(), []).append(file)
    return files


def _split_folders(entries: list[Path]) -> dict[str, list[Path]]:
    folders: dict[str, list[Path]] = {}
    for entry in entries:
        if entry.name.lower() in SPLITS and entry.is_dir():
            folders.setdefault(SPLITS[entry.name.lower()], []).append(entry)
    return folders


def _split_folder(folder: Path, reading: Reading, prefix: str) -> list[Table]:
    """`seq.in` and `label`, line for line."""
    prefix, files = f"{prefix}{folder.name}/", [folder / "seq.in", folder / "label"]
    if not all(file.is_file() for file in files):
        raise UserError(
            f"{folder} is named for a split, so it needs the files seq.in and label. "
            "Put a table beside it, as train.csv or test.csv."
        )
    texts, labels = (text_of(f, reading, prefix + f.name).rstrip("\n").split("\n") for f in files)
    if len(texts) != len(labels):
        raise UserError(f"{folder}: seq.in has {len(texts):,} lines, and label {len(labels):,}.")
    others = visible([path for path in folder.iterdir() if path.name != "seq.out"])  # slot tags
    _leave_out(others, files, "only seq.in and label are read", reading, prefix)
    rows = enumerate(zip(texts, labels, strict=True), 1)
    return [Table(f"{prefix}seq.in", ["text", "label"], list(rows), unit="line")]


def _leave_out(
    entries: list[Path], used: list[Path], reason: str, reading: Reading, prefix: str = ""
) -> None:
    if others := [prefix + entry.name for entry in entries if entry not in used]:
        reading.notes.append(f"Left out {some(others)}: {reason}.")
