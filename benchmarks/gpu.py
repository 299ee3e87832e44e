"""Training steps and a whole run on a GPU, beside plain loops.

    python benchmarks/gpu.py [--device cuda] [--steps 120] [--whole-run] BACKBONE ...

Each way takes the same number of steps on Banking77 at batch 4, in one invocation:

- paper: the recipe of the paper's code base. Rows are padded to 64 tokens, AdamW has torch's
  defaults, and every loss is read.
- plain: a tuned Transformers loop. Rows are padded to the longest, AdamW is fused, nothing waits.
- eager: jlt_nb with `speedups: false`.
- ours, and ours with `dtype: tf32`.

`--whole-run` then times Base with the measures of params/table_2.yaml, stage by stage.
"""

import argparse
import gc
import random
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from experiments import experiment_of, now, seconds
from torch import nn

from jlt_nb import Run, load_stream, load_study
from jlt_nb.config import hub
from jlt_nb.models.forms import CLASSIFICATION_PROMPT
from jlt_nb.models.networks import declared_kind, load_config, load_tokenizer
from jlt_nb.training import Loop

BATCH_SIZE = 4
PASSES = 3  # over the same batches. The first is not timed, since it meets each shape
TABLE_2 = Path(__file__).parents[1] / "params/table_2.yaml"


class PassTimer:
    """A saver that gives a training loop a few passes over its first batches, and times them."""

    def __init__(self, steps: int) -> None:
        self.steps = steps
        self.ends: list[float] = []

    def for_loop(self, owner: Any, name: str) -> "PassTimer":
        return self

    @contextmanager
    def watching(self, loop: Loop) -> Iterator[None]:
        loop.epochs.drawn = [loop.epochs.drawn[0][: self.steps]] * PASSES
        loop.epochs.count = PASSES
        self.ends = []
        yield

    def after_step(self, loop: Loop) -> None:
        if (len(loop.losses) + len(loop.unread_losses)) % self.steps == 0:
            self.ends.append(now())


def ours(backbone: str, device: str, steps: int, method: str = "base", **settings: Any) -> float:
    """The seconds of a step in task 2, where a method has its teacher."""
    quiet = {"probe": False, "clustering": [], "jlt": [], "tasks": 2}
    experiment = experiment_of(
        backbone=backbone, dataset="banking77", device=device, method=method, **quiet | settings
    )
    first, second = experiment.stream.tasks
    experiment.learn(first, PassTimer(1))
    timer = PassTimer(steps)
    report, _ = experiment.learn(second, timer)
    if "eager_because" in report.get("cuda_graphs", {}):
        print(f"  It ran eagerly: {report['cuda_graphs']['eager_because']}")
    return (timer.ends[-1] - timer.ends[0]) / (PASSES - 1) / steps


def transformers_loop(backbone: str, device: str, steps: int, is_tuned: bool) -> float:
    folder = hub.folder_of(backbone, hub.commit(backbone, None))
    config = load_config(folder)
    is_decoder = declared_kind(backbone, config) == "decoder"
    auto = transformers.AutoModelForCausalLM if is_decoder else transformers.AutoModel
    network: Any = auto.from_pretrained(folder, dtype=torch.float32).to(device).train()
    head = nn.Linear(config.hidden_size, 77).to(device)
    weights = [*network.parameters(), *head.parameters()]
    optimizer = torch.optim.AdamW(weights, 1e-5, fused=is_tuned or None)
    batches = plain_batches(folder, steps, is_decoder, is_tuned)
    if device != "cpu":
        batches = [
            {name: values.pin_memory() for name, values in batch.items()} for batch in batches
        ]

    def one_pass() -> None:
        for batch in batches:
            inputs = {
                name: values.to(device, non_blocking=is_tuned) for name, values in batch.items()
            }
            if is_decoder:
                loss = network(**inputs, use_cache=False).loss
            else:
                labels = inputs.pop("labels")
                loss = nn.functional.cross_entropy(head(network(**inputs)[0][:, 0]), labels)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            if not is_tuned:
                loss.item()

    times = [seconds(one_pass) for _ in range(PASSES)]
    return sum(times[1:]) / (PASSES - 1) / steps


def plain_batches(folder: Path, steps: int, is_decoder: bool, is_tuned: bool) -> list[dict]:
    stream = load_stream("banking77")
    examples = random.Random(0).sample(stream.tasks[1].train, BATCH_SIZE * steps)
    tokenizer = load_tokenizer(folder)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    padding = {"padding": is_tuned or "max_length", "max_length": 64, "truncation": True}
    batches = []
    for start in range(0, len(examples), BATCH_SIZE):
        texts, labels = zip(*examples[start : start + BATCH_SIZE], strict=True)
        if is_decoder:
            prompts = [CLASSIFICATION_PROMPT.format(text=text) for text in texts]
            answers = [stream.label_texts[label] + tokenizer.eos_token for label in labels]
            texts = tuple(map(" ".join, zip(prompts, answers, strict=True)))
        batch = dict(tokenizer(list(texts), return_tensors="pt", **padding))
        batch["labels"] = torch.tensor(labels)
        if is_decoder:
            batch["labels"] = batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)
        batches.append(batch)
    return batches


def peak_memory() -> str:
    """Since it was last asked for."""
    gc.collect()
    if not torch.cuda.is_initialized():
        return ""
    peak = torch.cuda.max_memory_reserved()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    return f", peak {peak / 1e9:.1f} GB"


def compare_steps(backbone: str, device: str, steps: int) -> None:
    ways: dict[str, Callable[..., float]] = {
        "paper": partial(transformers_loop, is_tuned=False),
        "plain": partial(transformers_loop, is_tuned=True),
        "eager": partial(ours, speedups=False),
        "ours": ours,
        "ours, tf32": partial(ours, dtype="tf32"),
        "ours, DER++": partial(ours, method="derpp"),
    }
    step_seconds = {}
    for name, way in ways.items():
        step_seconds[name] = way(backbone, device, steps)
        line = f"{backbone}, {name}: {1000 * step_seconds[name]:.1f} ms a step{peak_memory()}"
        if name not in ("paper", "plain"):
            fastest_loop = min(step_seconds["paper"], step_seconds["plain"])
            line += f", {fastest_loop / step_seconds[name]:.1f}× the faster plain loop"
        print(line, flush=True)


def whole_run(backbone: str, device: str, **cuts: int) -> None:
    study = load_study(TABLE_2).only({"method": "base", "classifier": "lm"})
    settings = study.runs[0].stored() | {"backbone": backbone, "device": device} | cuts
    with tempfile.TemporaryDirectory() as results:
        run = Run(**settings, results=results)
        whole = seconds(run.finish)
    stages = [f"{stage} {took / whole:.0%}" for stage, took in run.record.seconds.items()]
    print(f"{backbone}, a whole run: {whole / 60:.1f} minutes{peak_memory()}: {', '.join(stages)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("backbones", nargs="+", metavar="BACKBONE")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--steps", type=int, default=120)
    parser.add_argument("--whole-run", action="store_true")
    parser.add_argument("--train-per-class", type=int, help="cut the whole run, to try it")
    arguments = parser.parse_args()
    for backbone in arguments.backbones:
        compare_steps(backbone, arguments.device, arguments.steps)
        if arguments.whole_run:
            rows = arguments.train_per_class
            whole_run(backbone, arguments.device, train_per_class=rows, test_per_class=rows)
