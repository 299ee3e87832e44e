"""Why KLDA-E on Pythia-410m differs from the paper: its σ, or its backbone?

jlt-nb run params/four_cells.yaml && python benchmarks/klda_gap.py [pythia | bart]

These are test scores, for diagnosis only. No setting is chosen by them. The `pythia` part reads
the runs' snapshots, which are not committed: delete the KLDA-E folders to have them made again.
"""

import sys
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from transformers import AutoModel, AutoTokenizer

from jlt_nb import load_stream
from jlt_nb.methods.kernel_discriminant import Ensemble, KernelDiscriminant
from jlt_nb.report.reading import read_results

Split = tuple[Tensor, Tensor]  # features and labels
FEATURES, MEMBERS = 5000, 5
BART, BART_SIGMA = "facebook/bart-base", 1e-4  # the defaults in KLDA's own code


class Reference(KernelDiscriminant):
    """A plain solve, which is what its authors' code comes to with more rows than D."""

    def _solve(self) -> Tensor:
        return torch.linalg.solve(self.scatter.double(), self.means.T.double()).float()


def accuracy(train: Split, test: Split, sigma: float, members: int) -> float:
    """All classes at once, which equals the end of the stream."""
    width, classes = train[0].shape[1], int(train[1].max()) + 1
    ensemble = Ensemble(Reference(width, classes, FEATURES, seed) for seed in range(members))
    for member in ensemble:
        member.sigma.fill_(sigma)
        member.add(*train)
    return 100 * float((ensemble(test[0]).argmax(dim=1) == test[1]).float().mean())


def pythia() -> Iterator[tuple[str, str, float]]:
    for folder, record in read_results("params/four_cells.yaml").runs:
        if record.settings["method"] == "klda_e":
            stored = (folder.features(0, split) for split in ("train", "test"))
            train, test = ((torch.tensor(f.values), torch.tensor(f.labels)) for f in stored)
            dataset, sigma = record.settings["dataset"], record.method[0]["sigma"]
            for factor in (1 / 16, 1 / 4, 1, 4, 16):
                yield (
                    dataset,
                    f"one member, σ × {factor:g}",
                    accuracy(train, test, factor * sigma, 1),
                )


def bart() -> Iterator[tuple[str, str, float]]:
    tokenizer, model = AutoTokenizer.from_pretrained(BART), AutoModel.from_pretrained(BART)

    @torch.no_grad()
    def pooled(examples: Sequence[tuple[str, int]]) -> Split:
        texts, labels = zip(
            *sorted(examples, key=lambda e: len(tokenizer(e[0]).input_ids)), strict=True
        )
        parts = []
        for start in range(0, len(texts), 64):
            batch = tokenizer(list(texts[start : start + 64]), padding=True, return_tensors="pt")
            real = batch.attention_mask[..., None]
            states = model(**batch, use_cache=False).last_hidden_state
            parts.append((states * real).sum(dim=1) / real.sum(dim=1))
        return torch.cat(parts), torch.tensor(labels)

    for dataset in ("clinc150", "banking77"):
        tasks = load_stream(dataset).tasks
        train = pooled([example for task in tasks for example in task.train])
        test = pooled([example for task in tasks for example in task.test])
        yield dataset, "KLDA-E", accuracy(train, test, BART_SIGMA, MEMBERS)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("pythia", "bart"):
        for dataset, variant, value in {"pythia": pythia, "bart": bart}[part]():
            print(f"{part}, {dataset}, {variant}: {value:.2f}", flush=True)
