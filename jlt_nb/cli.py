"""The `jlt-nb` command. Each subcommand imports what it needs, so that the rest start quickly."""

import argparse
import io
import json
import os
import shutil
import signal
import sys
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from jlt_nb.config.settings import Settings
from jlt_nb.config.yaml_values import parse_yaml
from jlt_nb.errors import UserError, unknown
from jlt_nb.results.reading import described
from jlt_nb.results.study import Study, load_study

TEXT_KEYS = ("results", "figures", "backbone", "revision", "dataset")  # and the columns' names


def run(args: argparse.Namespace) -> int:
    """Execute the run notebook for each unfinished run of a study."""
    study = _study(args)
    if args.jobs is not None and args.jobs < 1:
        raise UserError("--jobs must be 1 or more.")
    from jlt_nb.batch.exhibits import chosen
    from jlt_nb.batch.jobs import download_models, plan
    from jlt_nb.batch.local import run_locally

    if study.exhibits:
        chosen(study, [], {})  # a mistake there should not wait until the training is over
    jobs, blocked = plan(study)
    for cause in dict.fromkeys(cause for _, cause in blocked):
        names = [name for name, its_cause in blocked if its_cause == cause]
        more = f" and {len(names) - 1} more" if len(names) > 1 else ""
        print(f"{names[0]}{more} cannot start: {cause}")
    done = len(study.runs) - len(jobs) - len(blocked)
    print(f"{len(study.runs)} runs: {done} finished, {len(jobs)} to do.", flush=True)
    failed = len(blocked)
    by_models = {
        (job.settings.backbone, job.settings.revision, job.settings.checkpoints): job
        for job in jobs
    }
    for job in by_models.values():
        with suppress(UserError):  # each run stores the cause
            download_models(job.settings)  # here, where its progress shows
    if args.slurm and jobs:
        from jlt_nb.batch.slurm import submit

        print(submit(study, jobs, args.jobs))
        return int(failed > 0)
    if jobs:
        failed += run_locally(jobs, args.jobs or 1)
    if failed < len(study.runs):
        from jlt_nb.batch.summary import summary

        print(f"\n{summary(study)}\n\nScores and executed notebooks: {study.results}/*/")
    if failed:
        print(
            f"{failed} of {len(study.runs)} runs failed. `jlt-nb status` shows why.",
            file=sys.stderr,
        )
    return int(failed > 0)


def figures(args: argparse.Namespace) -> int:
    """Execute a study's exhibit notebooks, and export the figures and tables."""
    from jlt_nb.batch import exhibits

    overrides = _overrides([word for word in args.words if "=" in word])
    parameters = exhibits.parameter_names() - set(Settings.model_fields) if overrides else set()
    settings = {key: value for key, value in overrides.items() if key not in parameters}
    study = load_study(args.study, **settings)
    single = {key: value for key, value in overrides.items() if not isinstance(value, list)}
    notebooks = exhibits.chosen(study, [word for word in args.words if "=" not in word], single)
    stored, left_out = study.survey()
    for line in map(described, left_out):
        print(line)
    if not any(run and run.record.measures for run in stored):
        raise UserError(
            f"{study.results} has no finished run of this study. "
            f"Run `jlt-nb run {args.study}` first, with the same overrides."
        )
    failed = exhibits.draw(study, notebooks, {"study": args.study, "overrides": settings})
    exhibits.write_document(study)
    print(
        f"Figures and tables: {study.figures}/ "
        f"({exhibits.DOCUMENT} inputs them all; executed notebooks are in notebooks/)"
    )
    return int(failed > 0)


def status(args: argparse.Namespace) -> int:
    """List how far each run of a study is, and the stale and damaged folders."""
    from jlt_nb.batch.status import status_text

    print(status_text(_study(args)))
    return 0


def estimate(args: argparse.Namespace) -> int:
    """Time a small run for each kind of unfinished run, and print its cost. No run is stored."""
    from jlt_nb.batch.costs import print_costs

    return int(print_costs(_study(args)) > 0)


def merge(args: argparse.Namespace) -> int:
    """Copy the runs of other results folders into one, overwriting nothing."""
    from jlt_nb.results.merge import merge_into

    return int(merge_into(Path(args.into), [Path(source) for source in args.sources]) > 0)


def data(args: argparse.Namespace) -> int:
    """Show what is read from a benchmark, a file, a folder or a Hub dataset."""
    from jlt_nb.data import stream_for

    stream = stream_for(Settings.of(**_overrides(args.words) | {"dataset": args.dataset}))
    print(json.dumps(stream.summary() | stream.audit(), indent=1) if args.json else stream)
    return 0


def init(args: argparse.Namespace) -> int:
    """Copy the notebooks and study files into a folder, overwriting nothing."""
    from jlt_nb.notebooks import bundled

    copied = kept = 0
    for name in ("notebooks", "params"):
        Path(args.folder, name).mkdir(parents=True, exist_ok=True)
        sources = [file for file in bundled(name).iterdir() if file.is_file()]
        # Half of a pair is never added: syncing would let it overwrite the user's half.
        present = {file.stem for file in Path(args.folder, name).iterdir()}
        for source in sources:
            if source.stem in present:
                kept += 1
            else:
                shutil.copyfile(source, Path(args.folder, name, source.name))
                copied += 1
    print(f"Copied {copied} files into {args.folder}; left {kept} that were already there.")
    return 0


def _study(args: argparse.Namespace) -> Study:
    overrides = _overrides(args.words)
    try:
        study = load_study(args.study, **overrides)
    except UserError as error:
        if "method" in overrides and " option" in str(error):
            hint = "A bare method= changes every run. To select some, put --only before it."
            raise UserError(f"{error} {hint}") from None
        raise
    return study.only(_overrides(args.only))


def _overrides(words: list[str]) -> dict[str, Any]:
    values = {}
    for word in words:
        key, equals, text = word.partition("=")
        if not equals:
            raise UserError(f"Expected key=value, such as epochs=1; got {word!r}.")
        is_list = text.startswith("[") and text.endswith("]")
        literal = (key in TEXT_KEYS or key.endswith("_column")) and not is_list
        values[key] = text if literal else parse_yaml(text, word)
    return values


COMMANDS = {
    command.__name__: command for command in (run, figures, status, estimate, merge, data, init)
}


def _parser(name: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"jlt-nb {name}", description=COMMANDS[name].__doc__)
    if name == "init":
        parser.add_argument("folder", metavar="DIR")
        return parser
    if name == "merge":
        parser.add_argument("sources", nargs="+", metavar="SOURCE")
        parser.add_argument("into", metavar="INTO")
        return parser
    if name == "data":
        parser.add_argument("dataset", metavar="NAME_OR_PATH")
        parser.add_argument("--json", action="store_true", help="print JSON")
    else:
        parser.add_argument("study", metavar="STUDY.yaml")
    words = "NAME | key=value" if name == "figures" else "key=value"
    parser.add_argument("words", nargs="*", default=[], metavar=words, help="override a setting")
    if name in ("run", "status", "estimate"):
        selects = "select the runs that have these settings"
        parser.add_argument(
            "--only", nargs="+", action="extend", default=[], metavar="key=value", help=selects
        )
    if name == "run":
        parser.add_argument("--jobs", type=int, metavar="N", help="execute N runs at once")
        parser.add_argument("--slurm", action="store_true", help="submit job arrays and return")
    return parser


def main(argv: list[str] | None = None) -> int:
    name, *rest = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if name in ("-h", "--help"):
        print("usage: jlt-nb COMMAND ...   (jlt-nb COMMAND --help says more)\n")
        print("\n".join(f"  {key:9}{command.__doc__}" for key, command in COMMANDS.items()))
        return 0
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console may lack a label's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if name not in COMMANDS:
            raise unknown("command", name, COMMANDS)
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(message, file=sys.stderr)
            return COMMANDS[name](_parser(name).parse_intermixed_args(rest))
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (UserError, OSError) as error:
        print(f"jlt-nb: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\nInterrupted. The same command goes on from the last checkpoint.", file=sys.stderr)
        return 130
    finally:
        signal.signal(signal.SIGTERM, previous)
