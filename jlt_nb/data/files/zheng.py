"""Stream folders of Zheng et al.'s code base for incremental learning with language models."""

from pathlib import Path
from typing import Any

from jlt_nb.data.corpus import Corpus, Texts
from jlt_nb.data.files.reading import parse_json, read_bytes
from jlt_nb.data.relations import has_markers
from jlt_nb.errors import UserError

DATA_FILE = "continual_data.json"
CONFIG_FILE = "continual_config.json"
# A row's text, its class's name, and its class's number in the stream and within its task.
FIELDS = ("input", "target", "label_idx_cil", "label_idx_til")


def is_stream_folder(path: Path) -> bool:
    return (path / DATA_FILE).is_file()


def read_stream_folder(folder: Path) -> Corpus:
    data = parse_json(read_bytes(folder / DATA_FILE), folder / DATA_FILE)
    config = parse_json(read_bytes(folder / CONFIG_FILE), folder / CONFIG_FILE)
    try:
        return _corpus(data, config, folder.resolve().name)
    except UserError as error:
        raise UserError(f"{folder}: {error}") from None
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise UserError(
            f"{folder} is not a whole stream ({type(error).__name__}: {error})."
        ) from None


def _corpus(data: dict[str, Any], config: dict[str, Any], folder_name: str) -> Corpus:
    classes = config["idx2label"]
    if not classes or any("target" not in task["train"] for task in data.values()):
        raise UserError("this is a tagging or question-answering stream, not a classification one.")
    sizes = config["CUR_NUM_CLASS"]
    starts = [sum(sizes[:task]) for task in range(len(sizes))]
    if len(set(classes)) < len(classes) or config["PRE_ACCUM_NUM_CLASS"] != starts:
        raise UserError("a class is repeated. Tasks must have disjoint classes.")
    if len(data) != len(sizes) or len(classes) != sum(sizes):
        raise UserError(
            f"{DATA_FILE} and {CONFIG_FILE} disagree on the number of tasks or classes."
        )

    splits: dict[str, Texts] = {"train": {}, "dev": {}, "test": {}}
    for task in range(len(sizes)):
        for split, texts in splits.items():
            columns = [data[str(task)][split][field] for field in FIELDS]
            rows = zip(*columns, strict=True)
            for number, (text, target, label, label_in_task) in enumerate(rows, start=1):
                place = f"task {task}, {split} row {number}"
                if label != starts[task] + label_in_task or not 0 <= label_in_task < sizes[task]:
                    raise UserError(f"{place}: its global and local class ids disagree.")
                if target != classes[label]:
                    raise UserError(f"{place}: the target {target!r} is not {classes[label]!r}.")
                if not text.strip():
                    raise UserError(f"{place}: the text is empty.")
                texts.setdefault(target, []).append(text)
    training_texts = [text for texts in splits["train"].values() for text in texts]
    return Corpus(
        source=f"the stream folder {folder_name}",
        classes={name: name for name in classes},
        train=splits["train"],
        test=splits["test"],
        validation=splits["dev"],
        task_sizes=sizes,
        relations=all(map(has_markers, training_texts)),
        departures=["a supplied stream, not checked against the paper's"],
    )
