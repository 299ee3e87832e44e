"""How far a study is, and how long the rest may take."""

from collections import Counter, defaultdict
from statistics import fmean

from jlt_nb.config.settings import Settings
from jlt_nb.results.matching import run_status
from jlt_nb.results.reading import described
from jlt_nb.results.record import warnings_of
from jlt_nb.results.stored_run import StoredRun
from jlt_nb.results.study import Study

STATUSES = ("finished", "partial", "failed", "pending")


def status_text(study: Study) -> str:
    stored, left_out = study.survey()
    lines = []
    counts = Counter(dict.fromkeys(STATUSES, 0))
    for name, settings, run in zip(study.names(), study.runs, stored, strict=True):
        status = run_status(settings, run)
        counts[status] += 1
        detail = _detail(settings, run, status) if run else ""
        lines.append(f"{status:9}{name}: {detail}" if detail else f"{status:9}{name}")
    lines.append(", ".join(f"{count} {status}" for status, count in counts.items()))
    lines += _time_left(seconds_left(list(zip(study.runs, stored, strict=True))))
    named = zip(study.names(), stored, strict=True)
    lines += warnings_of((name, run.record) for name, run in named if run)
    if left_out:
        lines += ["", "Left out of the results, whole or in the measure named, and kept on disk:"]
        lines += map(described, left_out)
    return "\n".join(lines)


def _detail(settings: Settings, run: StoredRun, status: str) -> str:
    if status == "finished":
        return ""
    latest = run.latest_training()
    if latest.status == "finished":
        return f"lacks {', '.join(sorted(run.missing(settings)))}"
    if status == "partial":
        return f"{latest.record.trained} of {len(latest.record.data.get('tasks', ()))} tasks"
    return latest.error.partition("\n")[0]


def _time_left(seconds_by_run: list[float | None]) -> list[str]:
    known = [seconds for seconds in seconds_by_run if seconds is not None]
    lines = []
    if known:
        lines.append(
            f"About {duration(sum(known))} left on one worker for {len(known)} of "
            f"{len(seconds_by_run)} runs, judging by finished ones of another seed or order."
        )
    if len(known) < len(seconds_by_run):
        lines.append("`jlt-nb estimate` times the runs that have no finished one like them.")
    return lines


def duration(seconds: float) -> str:
    if seconds > 5400:
        return f"{seconds / 3600:.1f} hours"
    return f"{seconds / 60:.1f} minutes"


def seconds_left(runs: list[tuple[Settings, StoredRun | None]]) -> list[float | None]:
    """For each unfinished run, judging by the finished ones of the same cost, if there are any."""
    finished_seconds = defaultdict(list)
    unfinished = []
    for settings, run in runs:
        if run and run_status(settings, run) == "finished":
            finished_seconds[settings.cost_group()].append(sum(run.record.seconds.values()))
            continue
        share_left = 1.0
        if run and run.record.data and run.status in ("partial", "failed"):
            share_left -= run.record.trained / len(run.record.data["tasks"])
        unfinished.append((settings.cost_group(), share_left))
    return [
        fmean(finished_seconds[group]) * share_left if finished_seconds[group] else None
        for group, share_left in unfinished
    ]
