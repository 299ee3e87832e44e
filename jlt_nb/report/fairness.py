"""What a score was allowed to see: the facts about a JLT head, and whether a run is fair."""

from typing import NamedTuple

from jlt_nb.config.catalogue import JLT_HEADS
from jlt_nb.config.scenarios import SCENARIOS
from jlt_nb.results.record import Record

# With no limit on texts, a run that keeps more than this share of them is an upper bound.
LARGEST_FAIR_SHARE = 0.5


class HeadFacts(NamedTuple):
    title: str
    saw: str  # what it was fitted on, in words
    fair: bool  # it had neither the task's id nor the old tasks' data
    fitted_by: str = ""
    texts: int = 0  # the training texts that it stores, beside those of the run's method


def head_facts(name: str, record: Record | None = None) -> HeadFacts:
    """The facts about a JLT head. Every report reads them here.

    Args:
        name: The head, as the column `variant` has it. One that is not known is not fair.
        record: The run that fitted it. Without one, the facts are those of a usual CIL run.
    """
    if record is not None and name in record.declared.get("heads", {}):
        return _users_head_facts(name, record)
    if name not in JLT_HEADS:
        return HeadFacts(title=name, saw="unknown data", fair=False)
    head = JLT_HEADS[name]
    facts = HeadFacts(head.title, head.saw, head.fair, head.fitted_by or "")
    if record is None or "stored row" not in head.saw:
        return facts

    stored_for = SCENARIOS[record.settings["scenario"]].stored_for
    saw = head.saw.replace("a class", stored_for)
    texts = _classes(record)
    if name == "replay":  # it reads the method's buffer, and adds only the classes that are absent
        saw = _replay_buffer(record, stored_for) or saw
        texts = max(texts - (texts_kept(record) or 0), 0)
    return facts._replace(saw=saw, texts=texts)


def _users_head_facts(name: str, record: Record) -> HeadFacts:
    """They follow from what its class declares, and from the texts that it was seen to keep."""
    traits = record.declared["heads"][name]
    texts = _most_rows([report.get("heads", {}).get(name, {}) for report in record.method])
    privileges = []
    if traits["told_task"] and not SCENARIOS[record.settings["scenario"]].tells_task:
        privileges.append("task id")
    if traits["sees_old_data"]:
        privileges.append("old data")
    if privileges:
        return HeadFacts(name, " and ".join(privileges), fair=False)
    if texts is None:
        return HeadFacts(name, "an unknown number of stored rows", fair=False)
    saw = f"{texts:,} stored rows" if texts else "no stored rows"
    return HeadFacts(name, saw, fair=True, texts=texts)


def _replay_buffer(record: Record, stored_for: str) -> str:
    """The replay head's buffer in words, or nothing if it had one row a class."""
    buffers = [report["replay_head"] for report in record.method if "replay_head" in report]
    if not buffers:
        return ""
    sizes = {buffer["per_class"] for buffer in buffers}
    if len(sizes) == 1 and None not in sizes and len(buffers) == len(record.method):
        return f"{sizes.pop()} stored rows {stored_for}"
    return f"up to {max(buffer['rows'] for buffer in buffers)} stored rows"


def _classes(record: Record) -> int:
    """A label that several tasks share counts once for each, as it does in a buffer."""
    return sum(len(labels) for labels in record.data.get("tasks", ()))


def texts_kept(record: Record) -> int | None:
    """The most training texts that a run's method kept after any task. None means unknown."""
    return _most_rows(record.method)


def _most_rows(reports: list[dict]) -> int | None:
    counts = [(report.get("kept") or {}).get("rows") for report in reports]
    known = [count for count in counts if count is not None]
    if not counts or len(known) < len(counts):
        return None
    return max(known)


def why_unfair(record: Record, head: str = "", texts_per_class: int | None = None) -> str:
    """Why a run's score is not fair, or an empty string if it is. Every report asks this.

    Fair means that the run was not told the task, and kept few training texts. In TIL every run is
    told the task, so there that is held against none.

    Args:
        record: The run.
        head: The JLT head that was scored, or nothing for the run's own.
        texts_per_class: The most texts that it may keep for each class. With None, it may keep
            up to half of its training texts.
    """
    if record.settings.get("checkpoints"):
        return "was trained elsewhere, on data that is not known"
    if record.asked_by().traits.trains_once or len(record.data["tasks"]) == 1:
        return "learns all classes at once"
    if record.asked_by().traits.sees_all_data:
        return "may read every task's training rows"

    texts = texts_kept(record)
    if texts is None:
        return "keeps an unknown number of texts"
    if head:
        facts = head_facts(head, record)
        if not facts.fair:
            return "has a head that may see the task id or old data"
        texts += facts.texts

    if texts_per_class is not None and texts > texts_per_class * _classes(record):
        return "keeps more texts than the limit"
    if texts > LARGEST_FAIR_SHARE * record.data["train"]:
        return "keeps most of its training texts"
    return ""
