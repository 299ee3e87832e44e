"""Speed-ups on a CPU. Each gives what plain torch would, up to rounding. See docs/speed.md."""
