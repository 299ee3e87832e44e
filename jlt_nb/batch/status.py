"""How far a study is, and how long the rest may take."""

from collections import Counter
from statistics import mean

from jlt_nb.run.ledger import run_status
from jlt_nb.settings import Settings
from jlt_nb.store import Record
from jlt_nb.study import Study

STATUSES = ("finished", "partial", "failed", "pending")
ALIKE = ("backbone", "dataset", "method")  # by how much each says about a run's time


def status_text(study: Study) -> str:
    runs = [(settings, stored and stored.record) for settings, stored in study.stored()]
    lines = []
    for name, (settings, record) in zip(study.names(), runs, strict=True):
        status, detail = run_status(settings, record), ""
        if record and status == "failed":
            detail = ": " + (record.error or "").partition("\n")[0]
        elif record and status == "partial" and record.status == "finished":
            detail = f": lacks {', '.join(sorted(settings.asked() - set(record.measures)))}"
        elif record and status == "partial":
            detail = f": {record.trained} of {len(record.data.get('tasks', ()))} tasks"
        lines.append(f"{status:9}{name}{detail}")
    counts = Counter(run_status(*run) for run in runs)
    lines.append(", ".join(f"{counts[status]} {status}" for status in STATUSES))
    if counts["finished"] < len(runs):
        left = seconds_left(runs)
        if left is None:
            lines.append("No estimate of the time left until a run has finished.")
        else:
            span = f"{left / 3600:.1f} hours" if left > 5400 else f"{left / 60:.1f} minutes"
            lines.append(f"About {span} left on one worker, judging by the finished runs.")
    return "\n".join(lines)


def seconds_left(runs: list[tuple[Settings, Record | None]]) -> float | None:
    """Each unfinished run is expected to take as long as the finished ones most like it."""
    finished = [
        (settings, sum(record.seconds.values()))
        for settings, record in runs
        if record and run_status(settings, record) == "finished"
    ]
    if not finished:
        return None
    total = 0.0
    for settings, record in runs:
        if run_status(settings, record) != "finished":
            likeness = [[getattr(s, k) == getattr(settings, k) for k in ALIKE] for s, _ in finished]
            best = max(likeness)
            took = [t for (_, t), like in zip(finished, likeness, strict=True) if like == best]
            underway = record and record.data and record.status != "finished"
            done = record.trained / len(record.data["tasks"]) if record and underway else 0
            total += mean(took) * (1 - done)
    return total
