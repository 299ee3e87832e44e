"""Small continual-learning methods, each of which holds its state in another way.

The state always reaches the loss. Where it does so only in the last task, the steps that a
resumed run takes again cannot show that it was lost.
"""

import functools
import heapq
import itertools
import json
import random
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegression
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.data import DataLoader, Dataset

from jlt_nb import Method

LAST_TASK = 2
WIDTH = 32
MEMORY = []


def is_last(batch):
    return batch[0].task == LAST_TASK


def features(model, rows):
    with torch.no_grad():
        return model.states(rows)


def last_matrix(model):
    return [weight for weight in model.backbone.parameters() if weight.ndim == 2][-1]


def last_norm(model):
    return [part for part in model.backbone.modules() if isinstance(part, torch.nn.LayerNorm)][-1]


class Penalised(Method):
    """Adds `penalty` to the cross-entropy."""

    def loss(self, batch):
        return self.model(batch).cross_entropy() + self.penalty(batch)


class Weighted(Method):
    """Multiplies the cross-entropy by `weight`."""

    def loss(self, batch):
        return self.weight(batch) * self.model(batch).cross_entropy()


class Replay(Method):
    """Adds `old_rows` to each batch."""

    def loss(self, batch):
        return self.model([*batch, *self.old_rows(batch)]).cross_entropy()


class PrivateAttributes(Replay):
    def setup(self):
        self._memory = []
        self.__steps = 0

    def after_step(self):
        self.__steps += 1

    def old_rows(self, batch):
        return self._memory if self.__steps % 10 == 0 else []

    def end_task(self, task, rows):
        self._memory += self.rng.sample(rows, 2)


class ChangedOption(Weighted):
    def weight(self, batch):
        return self.options.get("weight", 1.0) if is_last(batch) else 1

    def end_task(self, task, rows):
        self.options["weight"] = self.options.get("weight", 1.0) / 2


class ReplacedSettings(Weighted):
    def weight(self, batch):
        return self.settings.head_lr if is_last(batch) else 1

    def end_task(self, task, rows):
        self.settings = self.settings.model_copy(update={"head_lr": self.settings.head_lr / 2})


class Ring(Replay):
    def setup(self):
        self.recent = deque(maxlen=20)

    def old_rows(self, batch):
        self.recent.append(batch[0])
        return [self.recent[0]] if is_last(batch) else []


class Heap(Replay):
    def setup(self):
        self.highest = []
        self.tickets = 0

    def old_rows(self, batch):
        return [row for *_, row in self.highest] if is_last(batch) else []

    def end_task(self, task, rows):
        for row, score in zip(rows, features(self.model, rows)[:, 0].tolist(), strict=True):
            self.tickets += 1
            heapq.heappush(self.highest, (score, self.tickets, row))
        while len(self.highest) > 4:
            heapq.heappop(self.highest)


class SetOfTokens(Weighted):
    def setup(self):
        self.seen = set()

    def weight(self, batch):
        novel = {token for row in batch for token in row.ids} - self.seen
        return 1 + len(novel) / 50 if is_last(batch) else 1

    def end_task(self, task, rows):
        self.seen.update(token for row in rows for token in row.ids)


class Counters(Weighted):
    def setup(self):
        self.labels = Counter()
        self.tokens = defaultdict(lambda: defaultdict(int))

    def weight(self, batch):
        for row in batch:
            self.labels[row.label] += 1
            self.tokens[row.label][row.ids[1]] += 1
        variety = sum(len(counts) for counts in self.tokens.values())
        return variety / self.labels.total() if is_last(batch) else 1


class KeyedByIdentity(Replay):
    """Replays the stored row that has been replayed least."""

    def setup(self):
        self.memory = []
        self.uses = {}

    def old_rows(self, batch):
        if not is_last(batch):
            return []
        row = min(self.memory, key=lambda row: self.uses.get(id(row), 0))
        self.uses[id(row)] = self.uses.get(id(row), 0) + 1
        return [row]

    def end_task(self, task, rows):
        for row in rows[:2]:
            self.memory.append(row)
            self.uses[id(row)] = len(row.ids)


@dataclass
class Reservoir:
    size: int
    offered: int = 0
    rows: list = field(default_factory=list)
    generator: random.Random = field(default_factory=lambda: random.Random(1))

    def offer(self, row):
        self.offered += 1
        if len(self.rows) < self.size:
            self.rows.append(row)
        elif (place := self.generator.randrange(self.offered)) < self.size:
            self.rows[place] = row


class DataClass(Replay):
    def setup(self):
        self.reservoir = Reservoir(3)

    def old_rows(self, batch):
        self.reservoir.offer(batch[0])
        return self.reservoir.rows if is_last(batch) else []


@dataclass(frozen=True, slots=True)
class Anchor:
    centre: torch.Tensor
    strength: float


class FrozenSlots(Penalised):
    def setup(self):
        self.anchors = []

    def penalty(self, batch):
        if not is_last(batch):
            return 0
        states = self.model.states(batch)
        return sum(one.strength * (states - one.centre).pow(2).mean() for one in self.anchors)

    def end_task(self, task, rows):
        self.anchors.append(Anchor(features(self.model, rows).mean(0), 0.1))


class Experience(NamedTuple):
    rows: list
    logits: torch.Tensor


class NamedTuples(Penalised):
    def setup(self):
        self.experiences = []

    def penalty(self, batch):
        if not is_last(batch):
            return 0
        first = self.experiences[0]
        return self.model(first.rows).squared_error(first.logits)

    def end_task(self, task, rows):
        with torch.no_grad():
            self.experiences.append(Experience(rows[:2], self.model(rows[:2]).logits))


class Curator(list):
    def __init__(self, owner):
        super().__init__()
        self.owner = owner

    def keep(self, rows):
        self.append(self.owner.rng.choice(rows))


class BackReference(Replay):
    def setup(self):
        self.curator = Curator(self)

    def old_rows(self, batch):
        return self.curator if is_last(batch) else []

    def end_task(self, task, rows):
        self.curator.keep(rows)


class Rows(Dataset):
    def __init__(self):
        self.rows = []

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, place):
        return self.rows[place]


class TorchDataset(Replay):
    def setup(self):
        self.memory = Rows()

    def old_rows(self, batch):
        if not is_last(batch):
            return []
        return next(iter(DataLoader(self.memory, 2, shuffle=True, collate_fn=list)))

    def end_task(self, task, rows):
        self.memory.rows += rows[:3]


class Views(Penalised):
    """Writes through slices of one tensor, and reads the whole."""

    def setup(self):
        self.centres = torch.zeros(3, WIDTH)
        self.slices = list(self.centres)

    def penalty(self, batch):
        states = self.model.states(batch)
        self.slices[batch[0].task].lerp_(states.detach().mean(0), 0.1)
        return (states @ self.centres.T).pow(2).mean() / 100 if is_last(batch) else 0


class ObjectArray(Replay):
    def setup(self):
        self.memory = np.empty(4, dtype=object)
        self.generator = np.random.default_rng(0)

    def old_rows(self, batch):
        return self.generator.choice(self.memory, 2) if is_last(batch) else []

    def end_task(self, task, rows):
        for label in task.classes:
            self.memory[label % 4] = rows[self.generator.integers(len(rows))]


class AttributeOnWeight(Penalised):
    def penalty(self, batch):
        weight = last_matrix(self.model)
        return (weight - weight.anchor).pow(2).sum() if is_last(batch) else 0

    def end_task(self, task, rows):
        weight = last_matrix(self.model)
        if not hasattr(weight, "anchor"):
            weight.anchor = weight.detach().clone()


class AttributeOnTensor(Weighted):
    def setup(self):
        self.total = torch.zeros(())
        self.total.tasks = 0

    def weight(self, batch):
        return self.total.tasks / self.total if is_last(batch) else 1

    def end_task(self, task, rows):
        self.total += len(rows[0].ids)
        self.total.tasks += 1


class Gem(Method):
    """A-GEM against a gradient that is kept from the end of the previous task."""

    def setup(self):
        self.reference = None
        self.optimizers[0].register_step_pre_hook(self.project)

    def project(self, *_):
        if self.reference is not None:
            gradient = last_matrix(self.model).grad
            overlap = (gradient * self.reference).sum().clamp(max=0)
            gradient -= overlap / self.reference.pow(2).sum() * self.reference

    def end_task(self, task, rows):
        self.model(rows).cross_entropy().backward()
        self.reference = last_matrix(self.model).grad.clone()


class AccumulatedGradient(Weighted):
    """Sums the loss's sensitivity to a gate in its `grad`, over all tasks."""

    def setup(self):
        self.gate = torch.ones(WIDTH)

    def weight(self, batch):
        return 1 / (1 + self.gate.grad.norm()) if is_last(batch) else 1

    def end_task(self, task, rows):
        self.gate.requires_grad_(True)
        (features(self.model, rows) * self.gate).pow(2).mean().backward()
        self.gate.requires_grad_(False)


class Teacher(Penalised):
    def setup(self):
        self.teachers = []

    def penalty(self, batch):
        if not is_last(batch):
            return 0
        with torch.no_grad():
            logits = self.teachers[0](batch).logits
        return self.model(batch).distillation(logits, 2.0)

    def end_task(self, task, rows):
        self.teachers.append(self.model.frozen_copy())


class MovingAverage(Penalised):
    def setup(self):
        self.average = AveragedModel(last_norm(self.model), multi_avg_fn=get_ema_multi_avg_fn(0.9))
        self.average.requires_grad_(False)

    def after_step(self):
        self.average.update_parameters(last_norm(self.model))

    def penalty(self, batch):
        drift = last_norm(self.model).weight - self.average.module.weight
        return drift.abs().sum() if is_last(batch) else 0


class AttributeOnBackbone(Weighted):
    def weight(self, batch):
        return 1 / sum(last_norm(self.model).sizes) if is_last(batch) else 1

    def end_task(self, task, rows):
        norm = last_norm(self.model)
        norm.sizes = [*getattr(norm, "sizes", []), len(rows)]


class PrivateOnBackbone(Weighted):
    def weight(self, batch):
        return 1 / self.model.backbone._rows_seen if is_last(batch) else 1

    def end_task(self, task, rows):
        backbone = self.model.backbone
        backbone._rows_seen = getattr(backbone, "_rows_seen", 0) + len(rows)


class CountInConfig(Weighted):
    def weight(self, batch):
        return 1 / self.model.backbone.config.rows_seen if is_last(batch) else 1

    def end_task(self, task, rows):
        config = self.model.backbone.config
        config.rows_seen = getattr(config, "rows_seen", 0) + len(rows)


class SecondOptimizer(Penalised):
    def setup(self):
        self.centre = torch.nn.Parameter(torch.randn(WIDTH))
        self.optimizer = torch.optim.SGD([self.centre], lr=0.1, momentum=0.9)

    def penalty(self, batch):
        return (self.model.states(batch) - self.centre).pow(2).mean() if is_last(batch) else 0

    def end_task(self, task, rows):
        self.optimizer.zero_grad()
        (features(self.model, rows) - self.centre).pow(2).mean().backward()
        self.optimizer.step()


class Scheduler(Method):
    def setup(self):
        self.scheduler = torch.optim.lr_scheduler.StepLR(self.optimizers[0], 10, gamma=0.5)

    def after_step(self):
        self.scheduler.step()


class OwnGenerators(Weighted):
    def setup(self):
        self.python = random.Random(0)
        self.numpy = np.random.RandomState(0)
        self.torch = torch.Generator().manual_seed(0)

    def weight(self, batch):
        noise = self.python.gauss() + self.numpy.randn() + torch.randn((), generator=self.torch)
        return 1 + noise / 10 if is_last(batch) else 1


class Closure(Weighted):
    def setup(self):
        steps = 0

        def decay():
            nonlocal steps
            steps += 1
            return steps**-0.5

        self.decay = decay

    def weight(self, batch):
        weight = self.decay()
        return weight if is_last(batch) else 1


class ClosureAfterTask(Weighted):
    def setup(self):
        self.weights = []

    def weight(self, batch):
        return self.weights[0](batch) if is_last(batch) else 1

    def end_task(self, task, rows):
        length = len(rows[0].ids)
        self.weights.append(lambda batch: len(batch[0].ids) / length)


class ClosureMadeAgain(Weighted):
    def setup(self):
        self.weights = []

    def resumed(self):
        self.weights = [self.relative_to(0) for _ in range(self.task_number)]

    @staticmethod
    def relative_to(length):
        return lambda batch: len(batch[0].ids) / length

    def weight(self, batch):
        return self.weights[0](batch) if is_last(batch) else 1

    def end_task(self, task, rows):
        self.weights.append(self.relative_to(len(rows[0].ids)))


class AttributeOnFunction(Weighted):
    def setup(self):
        def decay():
            decay.steps += 1
            return decay.steps**-0.5

        decay.steps = 0
        self.decay = decay

    def weight(self, batch):
        weight = self.decay()
        return weight if is_last(batch) else 1


class HookWithState(Method):
    """Scales a gradient by its running size, which only the hook holds."""

    def setup(self):
        size = torch.zeros(())

        def scale(gradient):
            size.add_(gradient.norm())
            return gradient / (1 + size)

        last_matrix(self.model).register_hook(scale)


class LateHook(Method):
    """Sums a gradient's squares in a hook, which damps the gradient in the last task."""

    def setup(self):
        importance = torch.zeros_like(last_matrix(self.model))

        def damp(gradient):
            importance.add_(gradient.pow(2))
            return gradient / (1 + 100 * importance) if self.is_damping else gradient

        last_matrix(self.model).register_hook(damp)

    def begin_task(self, task, rows):
        self.is_damping = is_last(rows)


class RemovedHook(Method):
    """Holds half of a weight still during the first task."""

    def setup(self):
        weight = last_matrix(self.model)
        free = weight < 0
        self.handle = weight.register_hook(lambda gradient: gradient * free)

    def end_task(self, task, rows):
        self.handle.remove()


class Generator(Weighted):
    def setup(self):
        self.weights = (step**-0.5 for step in itertools.count(1))

    def weight(self, batch):
        weight = next(self.weights)
        return weight if is_last(batch) else 1


class ScikitModel(Weighted):
    def setup(self):
        self.probe = LogisticRegression()

    def weight(self, batch):
        if not is_last(batch):
            return 1
        return float(self.probe.predict_proba(features(self.model, batch).numpy()).max())

    def end_task(self, task, rows):
        if 0 in task.classes:
            self.probe.fit(features(self.model, rows).numpy(), [row.label for row in rows])


class Frame(Weighted):
    def setup(self):
        self.history = pd.DataFrame({"length": []})

    def weight(self, batch):
        return 10 / self.history["length"].mean() if is_last(batch) else 1

    def end_task(self, task, rows):
        self.history.loc[len(self.history)] = len(rows[0].ids)


class GlobalList(Replay):
    def old_rows(self, batch):
        return MEMORY if is_last(batch) else []

    def end_task(self, task, rows):
        MEMORY.append(rows[0])


class ClassAttribute(Weighted):
    tasks_seen = 0

    def weight(self, batch):
        return 1 / (1 + self.tasks_seen) if is_last(batch) else 1

    def end_task(self, task, rows):
        type(self).tasks_seen += 1


class DefaultArgument(Replay):
    def remember(self, rows, memory=[]):  # noqa: B006
        memory += rows
        return memory

    def old_rows(self, batch):
        return self.remember([]) if is_last(batch) else []

    def end_task(self, task, rows):
        self.remember(rows[:1])


class Cache(Penalised):
    """Anchors a weight where it was when it was first asked for."""

    @functools.lru_cache  # noqa: B019
    def anchor(self):
        return last_matrix(self.model).detach().clone()

    def penalty(self, batch):
        return (last_matrix(self.model) - self.anchor()).pow(2).sum() if is_last(batch) else 0

    def end_task(self, task, rows):
        self.anchor()


class JsonFile(Weighted):
    def setup(self):
        self.path = Path(__file__).with_suffix(".json")
        self.path.write_text("[1]")

    def weight(self, batch):
        return 1 / sum(json.loads(self.path.read_text())) if is_last(batch) else 1

    def end_task(self, task, rows):
        sizes = json.loads(self.path.read_text())
        self.path.write_text(json.dumps([*sizes, len(rows)]))


class TorchFile(Penalised):
    """Keeps its anchor on disk, to spare memory."""

    def setup(self):
        self.path = f"{__file__}.pt"
        torch.save(last_matrix(self.model).detach(), self.path)

    def penalty(self, batch):
        if not is_last(batch):
            return 0
        return (last_matrix(self.model) - torch.load(self.path)).pow(2).sum()

    def end_task(self, task, rows):
        if 0 in task.classes:
            torch.save(last_matrix(self.model).detach(), self.path)
