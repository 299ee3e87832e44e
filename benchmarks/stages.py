"""One side of a race against the first release: `python stages.py BACKBONE DTYPE`.

It loads all of Banking77 at the paper's protocol. Then, for each stage and round named on its
standard input, it prints the seconds taken. Whichever jlt_nb is on the path is the one timed.
"""

import random
import sys
import time

from jlt_nb import Run
from jlt_nb.measures.classifier import accuracy
from jlt_nb.measures.snapshot import Snapshot
from jlt_nb.measures.tuning import tuned_head
from jlt_nb.training import fit

STEPS, HEAD_ROWS = 4, 200
SHARE = 10  # a pass takes this part of one task's rows


def step(turn: int) -> float:
    """The mean of a few training steps on task 1."""
    method.model.train()
    chosen = batches[turn * STEPS : (turn + 1) * STEPS]
    start = time.perf_counter()
    fit(method.loss, chosen, method.optimizers[0], "steps")
    return (time.perf_counter() - start) / STEPS


def snapshot_of(turn: int, train: int, test: int) -> Snapshot:
    """Some of task 1's rows, which are neighbours as they are in a pass over all of them."""
    sizes = {"train": train, "test": test}
    ordered = {split: sorted(experiment.rows[split][0]) for split in sizes}
    part = {s: [ordered[s][turn % SHARE * n :][:n]] for s, n in sizes.items()}
    return Snapshot(method.model, part, 1)


def scoring(turn: int) -> float:
    """The pass for the classifier's scores and both splits' features."""
    snapshot = snapshot_of(turn, *(len(experiment.rows[s][0]) // SHARE for s in ("train", "test")))
    start = time.perf_counter()
    accuracy(snapshot, 0)
    snapshot.features("train")
    return time.perf_counter() - start


def head(turn: int) -> float:
    """One `per_task` head, its copying included."""
    train = snapshot_of(turn, HEAD_ROWS, 1).of("train", 0)
    start = time.perf_counter()
    tuned_head(method.model, train, 4, 0)
    return time.perf_counter() - start


if __name__ == "__main__":
    run = Run(backbone=sys.argv[1], dtype=sys.argv[2], dataset="banking77", device="cpu")
    run._start()
    experiment, method = run._experiment, run._experiment.method
    method.model.seen.fill_(1)
    method.rng = random.Random(0)
    batches = method.batches(experiment.rows["train"][0])
    for line in sys.stdin:
        stage, turn = line.split()
        print(globals()[stage](int(turn)), flush=True)
