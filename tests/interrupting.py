"""Stopping a run as a person or a scheduler would."""

import itertools
import signal

from tiny_models import finished
from torch.optim.optimizer import register_optimizer_step_post_hook


def unless_interrupted(steps, **settings):
    """Press Ctrl-C within some optimizer's step. Returns the run if it finished before that."""
    count = itertools.count(1)

    def press(*_):
        if next(count) == steps:
            signal.raise_signal(signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with register_optimizer_step_post_hook(press):
            return finished(**settings)
    except KeyboardInterrupt:
        return None
    finally:
        signal.signal(signal.SIGINT, previous)
