"""Stream folders of Zheng et al.'s code base for incremental learning with language models."""

from pathlib import Path
from typing import Any

from jlt_nb.data.corpus import Corpus, Texts
from jlt_nb.data.files.reading import parse_json, read_bytes
from jlt_nb.data.relations import has_markers
from jlt_nb.errors import UserError

DATA, CONFIG = "continual_data.json", "continual_config.json"
FIELDS = ("input", "target", "label_idx_cil", "label_idx_til")


def read(folder: Path) -> Corpus:
    data, config = (parse_json(read_bytes(folder / name), folder / name) for name in (DATA, CONFIG))
    try:
        return _corpus(data, config, folder.resolve().name)
    except UserError as error:
        raise UserError(f"{folder}: {error}") from None
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise UserError(
            f"{folder} is not a whole stream ({type(error).__name__}: {error})."
        ) from None


def _corpus(data: dict[str, Any], config: dict[str, Any], name: str) -> Corpus:
    names = config["idx2label"]
    if not names or any("target" not in task["train"] for task in data.values()):
        raise UserError("this is a tagging or question-answering stream, not a classification one.")
    sizes, starts = config["CUR_NUM_CLASS"], config["PRE_ACCUM_NUM_CLASS"]
    if len(set(names)) < len(names) or starts != [sum(sizes[:i]) for i in range(len(sizes))]:
        raise UserError("a class is repeated. Tasks must have disjoint classes.")
    if len(data) != len(sizes) or len(names) != sum(sizes):
        raise UserError(f"{DATA} and {CONFIG} disagree on the number of tasks or classes.")
    splits: dict[str, Texts] = {"train": {}, "dev": {}, "test": {}}
    for task in range(len(sizes)):
        for split, texts in splits.items():
            rows = zip(*(data[str(task)][split][field] for field in FIELDS), strict=True)
            for number, (text, target, label, local) in enumerate(rows, start=1):
                place = f"task {task}, {split} row {number}"
                if label != starts[task] + local or not 0 <= local < sizes[task]:
                    raise UserError(f"{place}: its global and local class ids disagree.")
                if target != names[label]:
                    raise UserError(f"{place}: the target {target!r} is not {names[label]!r}.")
                if not text.strip():
                    raise UserError(f"{place}: the text is empty.")
                texts.setdefault(target, []).append(text)
    return Corpus(
        f"the stream folder {name}",
        {name: name for name in names},
        splits["train"],
        splits["test"],
        splits["dev"],
        task_sizes=sizes,
        relations=all(has_markers(text) for rows in splits["train"].values() for text in rows),
        departures=["a supplied stream, not checked against the paper's"],
    )
