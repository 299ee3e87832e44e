"""Making a request to stop wait until the work is saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class DeferredSignals:
    """While this is `deferring`, SIGTERM and Ctrl-C are only noted. A second Ctrl-C is obeyed."""

    def __init__(self) -> None:
        self.received: int | None = None
        self._handlers: dict[int, Any] = {}

    @contextmanager
    def deferring(self) -> Iterator[None]:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT):
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    self._handlers[number] = signal.signal(number, self._note)
        try:
            yield
        finally:
            self.obey()

    def obey(self) -> None:
        """Put the handlers back, and pass on any signal that came."""
        while self._handlers:
            signal.signal(*self._handlers.popitem())
        received = self.received
        self.received = None
        if received:
            signal.raise_signal(received)

    def _note(self, number: int, _: Any) -> None:
        is_second_interrupt = self.received == number == signal.SIGINT
        self.received = number
        if is_second_interrupt:
            self.obey()
