"""A run's record, which is run.json."""

from collections import defaultdict
from collections.abc import Iterable, Set
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

from jlt_nb.config.catalogue import COMMITS
from jlt_nb.config.declarations import Declaration, Traits
from jlt_nb.config.settings import Lora, Settings
from jlt_nb.scores import variant_of

FORMAT = 4
# These settings are only names. What they stand for is in a run's identity.
NAMES = ("backbone", "revision", "method", "dataset", "checkpoints")
MEASURE_LISTS = ("clustering", "measures", "jlt")  # these grow as more measures are stored
COMMIT_LENGTH = 40


@dataclass
class Code:
    """The version of a user's method, JLT head or measure. `usercode` says what these hold."""

    version: str  # empty until the run is first asked for, if an earlier release stored it
    reads: dict[str, str]
    former_version: str = ""  # as that release computed it


class Alias(NamedTuple):
    """The NAMES by which a run has been asked for, and when it last was."""

    names: dict[str, Any]
    since: str


@dataclass
class Record:
    """The contents of run.json. docs/results.md describes every field."""

    settings: dict[str, Any]
    format: int = FORMAT
    status: str = "partial"  # or finished, or failed
    measures: list[str] = field(default_factory=list)  # those that are whole in scores.csv
    trained: int = 0
    error: str | None = None
    data: dict[str, Any] = field(default_factory=dict)
    model: dict[str, Any] = field(default_factory=dict)
    declared: dict[str, Any] = field(default_factory=dict)  # by the method and by a user's heads
    method: list[dict[str, Any]] = field(default_factory=list)  # one report for each task
    versions: dict[str, str] = field(default_factory=dict)
    hardware: dict[str, Any] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    began: str = ""  # when its training did
    updated: str = ""
    identity: str = ""
    former_identity: str = ""  # as an earlier release computed it, if that differs
    revisions: dict[str, str] = field(default_factory=dict)
    code: dict[str, Code] = field(default_factory=dict)
    directory: str | None = None  # where it was run, as a path from the results folder
    data_files: str | None = None  # a hash of their names, sizes and times, if they are local
    checksums: dict[str, str] = field(default_factory=dict)
    names: list[dict[str, Any]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    trained_in: int = FORMAT  # the format of the release that began its training
    faults: dict[str, str] = field(default_factory=dict)  # of that release, by the part they spoil

    @property
    def commit(self) -> str | None:
        """Of a backbone from the Hub. A folder's `revision` is a longer hash, of its files."""
        revision = self.model.get("revision") or ""
        return revision if len(revision) == COMMIT_LENGTH else None

    @property
    def revision(self) -> str | None:
        """The `revision` that asks for this run: its commit, if the backbone's pin is another."""
        if self.settings.get("revision"):
            return self.settings["revision"]
        pinned = COMMITS.get(self.model.get("id", ""), self.commit)
        return None if pinned == self.commit else self.commit

    @property
    def declaration(self) -> Declaration | None:
        """What its method's class declared. It is None if training has not begun."""
        if not self.declared:
            return None
        traits = Traits(**self.declared["traits"])
        return Declaration(self.declared["extends"], traits, self.declared["defaults"])

    def asked_by(self) -> Settings:
        """Its settings, unchecked: the files that they name may be absent."""
        lora = self.settings.get("lora")
        values: dict[str, Any] = self.settings | {"lora": lora and Lora.model_construct(**lora)}
        settings = Settings.model_construct(**values)
        settings._declaration = self.declaration
        return settings

    def aliases(self) -> list[Alias]:
        entries = self.names or [self.settings | {"since": self.updated}]
        return [Alias(names_in(entry), entry.get("since", "")) for entry in entries]

    def set_aliases(self, aliases: Iterable[Alias]) -> None:
        self.names = [alias.names | {"since": alias.since} for alias in aliases]

    def add_alias(self, settings: Settings) -> None:
        """Note the names that it is now asked for by."""
        names = names_in(settings.stored())
        others = [alias for alias in self.aliases() if alias.names != names]
        self.set_aliases([*others, Alias(names, now())])

    def under_each_alias(self) -> list["Record"]:
        return [
            replace(self, settings=self.settings | alias.names, updated=alias.since)
            for alias in self.aliases()
        ]

    def add_measures_of(self, other: "Record") -> None:
        """Take in the measures that only another record of the same training has."""
        self.measures = sorted({*self.measures, *other.measures})
        self.revisions = other.revisions | self.revisions
        self.code = other.code | self.code
        self.checksums = other.checksums | self.checksums
        self.warnings = list(dict.fromkeys(self.warnings + other.warnings))
        for key in MEASURE_LISTS:
            ours = self.settings.get(key, ())
            latest = {variant_of(name): name for name in (*other.settings.get(key, ()), *ours)}
            if set(latest.values()) != set(ours):
                self.settings = self.settings | {key: list(latest.values())}
        other_heads = other.declared.get("heads", {})
        if other_heads.keys() - self.declared.get("heads", {}).keys():
            self.declared = self.declared | {"heads": other_heads | self.declared.get("heads", {})}
            pairs = zip(self.method, other.method, strict=True)
            self.method = [
                ours | {"heads": theirs.get("heads", {}) | ours.get("heads", {})}
                for ours, theirs in pairs
            ]

    def without(self, measures: Set[str]) -> "Record":
        """This record as a reader may use it, if some of its measures are stale or damaged."""
        return replace(
            self,
            measures=[name for name in self.measures if name not in measures],
            checksums={
                name: value for name, value in self.checksums.items() if name not in measures
            },
        )

    def go_on_with(self, hardware: dict[str, Any]) -> None:
        """Note the machine that trains the remaining tasks, beside those that trained the rest."""
        last = dict(self.hardware)
        earlier = last.pop("earlier", [])
        if not self.trained:
            earlier = []
        trained_before = max((machine["last_task"] for machine in earlier), default=0)
        if last and last != hardware and self.trained > trained_before:
            earlier.append(last | {"last_task": self.trained})
        self.hardware = dict(hardware)
        if earlier:
            self.hardware["earlier"] = earlier

    def devices(self) -> str:
        """The device that trained this run, or each of them if it resumed on another."""
        machines = [*self.hardware.get("earlier", []), self.hardware]
        return " + ".join(dict.fromkeys(machine.get("device", "unknown") for machine in machines))


def names_in(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: settings.get(key) for key in NAMES}


def declared_by(declaration: Declaration) -> dict[str, Any]:
    """A method's declaration, as a record has it."""
    traits = declaration.traits._asdict()
    return {"extends": declaration.extends, "traits": traits, "defaults": declaration.defaults}


def warnings_of(runs: Iterable[tuple[str, Record]]) -> list[str]:
    """Each warning that some named runs have stored, said once."""
    names_by_warning = defaultdict(list)
    for name, record in runs:
        for warning in record.warnings:
            names_by_warning[warning].append(name)
    lines = []
    for warning, (first, *others) in names_by_warning.items():
        subject = f"{first} and {len(others)} more" if others else first
        lines.append(f"Warning for {subject}: {warning}")
    return lines


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")
