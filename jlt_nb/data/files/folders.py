"""Which files of a folder, or of a pattern's matches, hold which task and split."""

import re
from pathlib import Path

from jlt_nb.data.corpus import listed
from jlt_nb.data.files import plain_text
from jlt_nb.data.files.columns import SPLITS, natural
from jlt_nb.data.files.reading import Reading, Table
from jlt_nb.data.files.tables import LINE_SUFFIXES, SUFFIXES, read_tables
from jlt_nb.errors import UserError


def visible(paths: list[Path]) -> list[Path]:
    """Without what the system and open programs leave behind."""
    return sorted(p for p in paths if not re.match(r"[.~]|__(MACOSX|pycache__)$", p.name))


def task_folders(entries: list[Path], reading: Reading) -> dict[str, Path]:
    """The subfolders by name, unless the entries are the splits or the classes of one dataset."""
    folders = sorted((e for e in entries if e.is_dir()), key=lambda folder: natural(folder.name))
    if not folders or "train" in _split_files(entries) or _split_folders(entries):
        return {}
    if _has_class_folders(entries):
        return {}
    if len({folder.name for folder in folders}) < len(folders):
        raise UserError(f"Each task's folder needs a name of its own: {listed(map(str, folders))}.")
    _leave_out(entries, folders, "each subfolder is a task", reading)
    return {folder.name: folder for folder in folders}


def dataset(where: str, entries: list[Path], reading: Reading, prefix: str = "") -> list[Table]:
    """One dataset's tables: its split files, its split or class folders, or its only file."""
    splits = _split_files(entries)
    if "train" not in splits and not _split_folders(entries) and _has_class_folders(entries):
        return _class_folders(entries, reading, prefix)
    readable = [entry for entry in entries if _readable(entry)]
    if not splits and len(readable) == 1 and not _split_folders(entries):
        _leave_out(entries, readable, "not a file that can be read", reading, prefix)
        return read_tables(readable[0], reading, prefix)
    if "train" not in splits:
        splits = _split_folders(entries)
    if "train" not in splits:
        raise UserError(
            f"{where} needs files named for their split, such as train.csv and test.csv; "
            "train/seq.in beside train/label; or a subfolder for each task or class. "
            f"It has {listed(entry.name for entry in entries) or 'nothing'}."
        )
    tables = []
    for split, own in splits.items():
        texts = [path for path in own if _words(path) & {"text", "texts"}]
        labels = [path for path in own if path not in texts and _words(path) & {"label", "labels"}]
        if len(texts) == len(labels) == 1 and [path.suffix for path in own] == [".txt"] * 2:
            table = plain_text.line_for_line(texts[0], labels[0], reading, prefix)
            tables.append(table._replace(split=split))
            continue
        if len({re.sub(r"\d+-of-\d+", "", str(path)) for path in own}) > 1:  # other than shards
            raise UserError(
                f"Several files could be the {split} split: {listed(map(str, own))}. "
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
    return path.suffix.lower() in SUFFIXES + LINE_SUFFIXES and path.is_file()


def _words(path: Path) -> set[str]:
    return set(re.findall("[a-z]+", path.name.lower()))


def _split_files(entries: list[Path]) -> dict[str, list[Path]]:
    files: dict[str, list[Path]] = {}
    for file in filter(_readable, entries):
        splits = {SPLITS[word] for word in _words(file) if word in SPLITS}
        if len(splits) == 1:
            files.setdefault(splits.pop(), []).append(file)
    return files


def _split_folders(entries: list[Path]) -> dict[str, list[Path]]:
    """Those named for a split, alone or after a shared stem, as in `news-train` and `news-test`."""
    names = {entry.name.lower(): entry for entry in entries if entry.is_dir()}
    stems = (name[:-5] for name in names if name.endswith("train") and f"{name[:-5]}test" in names)
    stem = "" if "train" in names else next(stems, "")
    folders: dict[str, list[Path]] = {}
    for word, split in SPLITS.items():
        if stem + word in names:
            folders.setdefault(split, []).append(names[stem + word])
    return folders


def _split_folder(folder: Path, reading: Reading, prefix: str) -> list[Table]:
    """`seq.in` and `label`, line for line, or a folder for each class."""
    prefix, files = f"{prefix}{folder.name}/", [folder / "seq.in", folder / "label"]
    entries = visible([path for path in folder.iterdir() if path.name != "seq.out"])  # slot tags
    if all(file.is_file() for file in files):
        _leave_out(entries, files, "only seq.in and label are read", reading, prefix)
        return [plain_text.line_for_line(files[0], files[1], reading, prefix)]
    if _has_class_folders(entries, least=1):
        return _class_folders(entries, reading, prefix)
    raise UserError(
        f"{folder} is named for a split, so it needs a folder of text files for each class, or the "
        "files seq.in and label. Put a table beside it, as train.csv or test.csv."
    )


def _is_document(path: Path) -> bool:
    about = path.stem.lower() in ("readme", "license")
    return path.is_file() and not about and bool(re.fullmatch(r"(?i)|\.txt|\.\d+", path.suffix))


def _has_class_folders(entries: list[Path], least: int = 2) -> bool:
    """Whether no subfolder is a dataset, and one has at `least` so many text files."""
    insides = [visible(list(entry.iterdir())) for entry in entries if entry.is_dir()]
    return any(sum(map(_is_document, own)) >= least for own in insides) and not any(
        0 < len(_split_files(own).get("train", ())) < 3
        or any(path.is_dir() or (_readable(path) and path.suffix.lower() != ".txt") for path in own)
        for own in insides
    )


def _class_folders(entries: list[Path], reading: Reading, prefix: str) -> list[Table]:
    folders = [entry for entry in entries if entry.is_dir()]
    _leave_out(entries, folders, "each subfolder is a class", reading, prefix)
    inside = [path for folder in folders for path in visible(list(folder.iterdir()))]
    files = list(filter(_is_document, inside))
    if empty := {folder.name for folder in folders} - {file.parent.name for file in files}:
        raise UserError(
            f"Each subfolder is a class, but {listed(sorted(empty))} has no text files."
        )
    _leave_out(inside, files, "a text's file ends in .txt or has no suffix", reading, prefix)
    return plain_text.documents(files, reading, prefix)


def _leave_out(
    entries: list[Path], used: list[Path], reason: str, reading: Reading, prefix: str = ""
) -> None:
    if others := [prefix + entry.name for entry in sorted(set(entries) - set(used))]:
        reading.notes.append(f"Left out {listed(others)}: {reason}.")
