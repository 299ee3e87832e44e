"""Importing a user's `module:name`."""

import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from jlt_nb.errors import UserError
from jlt_nb.origin import cause_of, remember_sources
from jlt_nb.usercode.recording import Recorder, recorder_of


def imported(name: str, what: str) -> Any:
    """`what` says what kind of thing the name stands for, in a message."""
    module, _, attribute = name.partition(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        if module not in sys.modules:
            recorder = Recorder(notes_modules=False)
            with recorder.recording():
                import_module(module)
            recorder_of(module).take_over(recorder)
            remember_sources()
        return getattr(sys.modules[module], attribute)
    except (Exception, SystemExit) as error:
        message = f"Cannot import the {what} {name}: {cause_of(error)}."
        if isinstance(error, ImportError) and f"{module}.".startswith(f"{error.name}."):
            message += " Its module must be in the working directory or installed."
        raise UserError(message) from error
