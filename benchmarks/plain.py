"""The baseline: the recipe of the code base that the paper builds on, in our own words.

Every row is padded to 50 tokens, logits cover the whole vocabulary at every position, AdamW is
torch's default, scoring calls `generate`, and features take a second pass. Batches hold 4 rows.
"""

import copy
import random

import torch
import transformers

from jlt_nb.data.stream import Example, Stream

LENGTH, BATCH = 50, 4


def batches(rows: list, size: int = BATCH) -> list[list]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


class PlainDecoder:
    def __init__(self, name: str, stream: Stream) -> None:
        self.labels = stream.label_texts
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side="left")
        self.model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), lr=1e-5, weight_decay=5e-4)

    def padded(self, batch: list[Example], answers: list[str] | None = None) -> dict:
        endings = answers or [""] * len(batch)
        texts = [
            f"Input sentence: {row.text}\n The Label:{end}"
            for row, end in zip(batch, endings, strict=True)
        ]
        return self.tokenizer(
            texts, padding="max_length", max_length=LENGTH, truncation=True, return_tensors="pt"
        )

    def step(self, batch: list[Example]) -> None:
        answers = [f" {self.labels[row.label]}{self.tokenizer.eos_token}" for row in batch]
        inputs = self.padded(batch, answers)
        labels = inputs["input_ids"].clone()
        for row, answer in zip(labels, self.tokenizer(answers)["input_ids"], strict=True):
            row[: -len(answer)] = -100
        self.model.train()(**inputs, labels=labels).loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()

    @torch.no_grad()
    def score(self, rows: list[Example]) -> float:
        right = 0
        for batch in batches(rows):
            ids = self.model.eval().generate(
                **self.padded(batch),
                max_new_tokens=10,
                do_sample=False,
                pad_token_id=self.tokenizer.eos_token_id,
            )
            written = self.tokenizer.batch_decode(ids[:, LENGTH:], skip_special_tokens=True)
            right += sum(
                w.strip() == self.labels[r.label] for w, r in zip(written, batch, strict=True)
            )
        return 100 * right / len(rows)

    @torch.no_grad()
    def features(self, rows: list[Example]) -> torch.Tensor:
        outputs = (
            self.model.eval()(**self.padded(b), output_hidden_states=True) for b in batches(rows)
        )
        return torch.cat([output.hidden_states[-1][:, -1] for output in outputs])

    def run(self, stream: Stream, epochs: int) -> None:
        """Base, scored after each task on the tasks so far and the next, and probed."""
        train = [row for task in stream.tasks for row in task.train]
        test = [row for task in stream.tasks for row in task.test]
        for task in stream.tasks:
            for _ in range(epochs):
                for batch in batches(random.Random(0).sample(task.train, len(task.train))):
                    self.step(batch)
            for scored in stream.tasks[: task.index + 2]:
                self.score(list(scored.test))
            features, labels = self.features(train), torch.tensor([row.label for row in train])
            probe = torch.nn.Linear(features.shape[1], len(self.labels), bias=False)
            tune(probe, features, labels, torch.optim.Adam(probe.parameters()), 20, 128)
            probe(self.features(test)).argmax(dim=1)

    def tuned_head(self, features: torch.Tensor, targets: torch.Tensor) -> torch.nn.Module:
        head = copy.deepcopy(self.model.get_output_embeddings())
        tune(head, features, targets, torch.optim.AdamW(head.parameters(), lr=5e-4), 3, BATCH)
        return head


def tune(
    layer: torch.nn.Module,
    features: torch.Tensor,
    targets: torch.Tensor,
    optimizer: torch.optim.Optimizer,
    epochs: int,
    size: int,
) -> None:
    for _ in range(epochs):
        for rows in torch.randperm(len(targets)).split(size):
            torch.nn.functional.cross_entropy(layer(features[rows]), targets[rows]).backward()
            optimizer.step()
            optimizer.zero_grad()


class PlainEncoder:
    def __init__(self, name: str, stream: Stream) -> None:
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self.model = transformers.AutoModel.from_pretrained(name).train()
        self.head = torch.nn.Linear(self.model.config.hidden_size, len(stream.tasks[0].classes))
        self.optimizer = torch.optim.AdamW(
            [*self.model.parameters(), *self.head.parameters()], lr=1e-5
        )

    def step(self, batch: list[Example]) -> None:
        inputs = self.tokenizer(
            [row.text for row in batch],
            padding="max_length",
            max_length=LENGTH,
            return_tensors="pt",
        )
        logits = self.head(self.model(**inputs).last_hidden_state[:, 0])
        torch.nn.functional.cross_entropy(
            logits, torch.tensor([row.label for row in batch])
        ).backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
