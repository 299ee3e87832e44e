"""A step's time and the peak memory, with LoRA and without: `python benchmarks/lora.py [BACKBONE]`.

Each side has a process of its own. The peak includes loading and the libraries.
"""

import json
import sys
import time
from itertools import pairwise
from statistics import median

from speed import measured, show

SIDES = {"full": None, "lora": {"r": 8}}
STEPS, WARM_UP = 6, 2


def steps(backbone: str, side: str) -> dict[str, float]:
    from experiments import experiment_of

    from jlt_nb.training import fit

    experiment = experiment_of(backbone=backbone, lora=SIDES[side], device="cpu")
    method = experiment.method
    method.model.train().seen.fill_(1)
    batches = method.batches(experiment.rows["train"][0])[: WARM_UP + STEPS]
    marks = []

    def mark(batches: object) -> None:
        marks.append((time.perf_counter(), time.process_time()))

    fit(method.loss, batches, method.optimizers[0], side, after_step=mark)
    wall, cpu = (
        median(end - start for start, end in pairwise(times[WARM_UP - 1 :]))
        for times in zip(*marks, strict=True)
    )
    trained = sum(weight.numel() for weight in method.model.parameters())
    return {"seconds": wall, "CPU seconds": cpu, "million weights trained": trained / 1e6}


if __name__ == "__main__":
    backbone, *side = sys.argv[1:] or ["pythia-410m"]
    if side:
        print(json.dumps(steps(backbone, *side)))
    else:
        show(f"A step of {backbone}", **{s: measured(__file__, backbone, s) for s in SIDES})
