"""The speed-ups on a CPU."""
