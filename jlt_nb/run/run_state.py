"""The state of a run's method and JLT heads: storing it, sizing it, and keeping test rows out."""

from typing import Any

from jlt_nb.data.stream import Stream
from jlt_nb.measures.features import PastFeatures
from jlt_nb.measures.jlt.heads import JLT
from jlt_nb.methods.base import Method, TaskLog
from jlt_nb.scores import MeasureKey, variant_of
from jlt_nb.state.kept import UNKNOWN, KeptCounter
from jlt_nb.state.kinds import Context
from jlt_nb.state.outside import OutsideState
from jlt_nb.state.owners import Owner, add_state, restore_state, state_of
from jlt_nb.state.reader import Reader
from jlt_nb.state.rollback import Rollback
from jlt_nb.state.writer import Writer
from jlt_nb.usercode.version import UserCode


class RunState:
    def __init__(
        self,
        method: Method,
        jlt: JLT,
        past: PastFeatures,
        stream: Stream,
        code: dict[str, UserCode],
    ) -> None:
        self._method = method
        self._settings = method.settings
        self._jlt = jlt
        self._past = past
        self._counter = KeptCounter(method.pretrained, stream)
        self._heads = {
            MeasureKey.of("jlt", variant_of(name)): fitter.users_head
            for name, fitter in jlt.users.items()
        }
        self._outside = {
            part: OutsideState(code[part])
            for part in code
            if part == "method" or part in self._heads
        }
        self._rollback: Rollback | None = None

    def context(self) -> Context:
        return Context.of(self._method)

    def remember_before_measuring(self) -> None:
        """Call if a user's code is in the model, where test rows will pass through it."""
        outside = self._outside.get("method")
        self._rollback = Rollback(self._method, outside.variables() if outside else ())

    def undo_measuring(self) -> None:
        if self._rollback:
            self._rollback.undo()

    def forget_measuring(self) -> None:
        """Call before the method trains again."""
        self.undo_measuring()
        self._rollback = None

    def outside_self(self) -> str | None:
        """Why no checkpoint would be whole, if the user's code keeps something outside `self`."""
        if self._method.settings is not self._settings:
            return "it has replaced self.settings, which is not stored"
        for outside in self._outside.values():
            for name in outside.changed():
                return f"it has put something in {name}, which is outside `self`"
        return None

    def add_to(self, writer: Writer) -> None:
        self.undo_measuring()
        add_state(writer, "method", self._method)
        writer.add_attributes("jlt", vars(self._jlt.state))
        writer.add_value("past", self._past.values)
        for part, head in self._heads.items():
            add_state(writer, part, head)

    def restore_from(self, reader: Reader) -> None:
        self._rollback = None
        restore_state(reader, "method", self._method)
        reader.restore("jlt", self._jlt.state)
        self._past.values = reader.value("past")
        for part, head in self._heads.items():
            restore_state(reader, part, head)

    def method_report(self, log: TaskLog) -> dict[str, Any]:
        """What the method keeps after a task, and how much it trained."""
        if self._method.settings.checkpoints:  # we cannot know what their training kept
            return {"kept": dict(UNKNOWN)}
        return {
            "kept": self._kept("method", self._method),
            "weights_trained": sum(log.trained_sizes.values()),
            "bytes_tuned": self._counter.tuned_bytes(log.trained_sizes),
        }

    def heads_report(self) -> dict[str, Any]:
        """What each of the user's JLT heads keeps."""
        if not self._heads:
            return {}
        kept = {key.variant: {"kept": self._kept(key, head)} for key, head in self._heads.items()}
        return {"heads": kept}

    def _kept(self, part: str, owner: Owner) -> dict[str, int | None]:
        if part in self._outside and self._outside[part].changed():
            return dict(UNKNOWN)
        return self._counter.kept(state_of(owner, self.context()))
