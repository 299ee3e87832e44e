"""What a method's class declares, what it may see, and what is counted as kept."""

import numpy as np
import pytest
import torch
from pydantic import Field
from tiny_models import finished
from torch import nn
from torch.utils.data import Dataset

from jlt_nb import Method, Run, Traits, UserError
from jlt_nb.config.catalogue import INDEX_FILE, METHODS
from jlt_nb.methods.derpp import Derpp
from jlt_nb.methods.index import index_text
from jlt_nb.methods.registry import built_in_class, declaration_of
from jlt_nb.models.model import Model
from jlt_nb.run.experiment import Experiment

pytestmark = pytest.mark.filterwarnings("ignore:The classifier scores 0")


def test_the_index_of_the_built_in_methods_is_current():
    assert INDEX_FILE.read_text("utf-8") == index_text(), "run `make index`"
    for name, entry in METHODS.items():
        assert entry.declaration == declaration_of(built_in_class(name))


class Declared(Derpp):
    class Options(Derpp.Options):
        width: float = Field(0.3, gt=0)

    def end_task(self, task, rows):
        self.notes["width"] = self.options.width
        super().end_task(task, rows)


class Undeclared(Method):
    def end_task(self, task, rows):
        self.notes["width"] = self.options.get("width", 0.3)


@pytest.mark.parametrize("method", [Declared, Undeclared])
def test_the_default_of_an_option_is_recorded(small, tmp_path, method):
    run = finished(**small(method=method, tasks=1), results=tmp_path)
    record = run._execution.store.folder.record()
    assert record.declared["options"]["width"] == record.method[0]["width"] == 0.3
    assert record.declaration.traits.replays == (method is Declared)


class OwnOptionsOnly(Derpp):
    class Options(Method.Options):
        width: float = 0.3


@pytest.mark.parametrize(
    ("method", "options", "said"),
    [
        (Declared, {"widht": 1}, "Did you mean 'width'"),
        (Declared, {"width": 0}, "greater than 0"),
        (OwnOptionsOnly, {}, r"Write `class Options\(Derpp.Options\)"),
        (type("Mine", (Method,), {"los": lambda self, batch: 0}), {}, "Did you mean `loss`"),
        (type("Mine", (Derpp,), {"end_taks": lambda *_: 0}), {}, "Did you mean `end_task`"),
        (type("Mine", (Method,), {"trait": Traits()}), {}, "Did you mean `traits`"),
        (type("Mine", (Method,), {"traits": {"frozen": True}}), {}, "must be a jlt_nb.Traits"),
        (type("Mine", (Method,), {"traits": Traits(settings={"rl": 1})}), {}, "Unknown setting"),
        (type("Mine", (Method,), {"traits": Traits(needs_decoder=True)}), {}, "needs a decoder"),
    ],
)
def test_a_mistake_in_a_class_is_refused_before_a_model_is_loaded(
    small, monkeypatch, method, options, said
):
    monkeypatch.setattr(Experiment, "__init__", None)
    with pytest.raises(UserError, match=said):
        Run(**small("bert", method=method, method_options=options))


def test_a_helper_that_is_used_may_have_a_name_like_a_hooks(small):
    class Mine(Method):
        def losses(self, batch):
            return [super().loss(batch)]

        def loss(self, batch):
            return sum(self.losses(batch))

    assert finished(**small(method=Mine)).losses().equals(finished(**small()).losses())


def test_a_method_cannot_read_another_tasks_rows_unless_it_declares_so(small):
    class Retrains(Method):
        def end_task(self, task, rows):
            self.notes["rows"] = sum(len(other.train) for other in self.pretrained.stream.tasks)

    class Declares(Retrains):
        traits = Traits(sees_all_data=True)

    with pytest.raises(UserError, match="sees_all_data"):
        finished(**small(method=Retrains))
    assert finished(**small(method=Declares)).record.declaration.traits.sees_all_data


class Texts(Dataset):
    def __init__(self, rows):
        self.texts = [row.text for row in rows]


class Memory(nn.Module):
    def __init__(self, rows):
        super().__init__()
        self.texts = {row.text for row in rows}


def padded_ids(rows):
    return nn.utils.rnn.pad_sequence(
        [torch.tensor(row.ids) for row in rows], batch_first=True, padding_value=1
    )


WAYS_TO_KEEP = {
    "rows": lambda task, rows: rows,
    "pairs": lambda task, rows: [(row.text, row.label) for row in rows],
    "task.train": lambda task, rows: task.train,
    "the task": lambda task, rows: task,
    "keys": lambda task, rows: {row.text: row.label for row in rows},
    "a Dataset": lambda task, rows: Texts(rows),
    "a module": lambda task, rows: Memory(rows),
    "one string": lambda task, rows: "\n".join(row.text for row in rows),
    "upper case": lambda task, rows: [row.text.upper() for row in rows],
    "bytes": lambda task, rows: [row.text.encode() for row in rows],
    "tokens": lambda task, rows: [list(row.ids) for row in rows],
    "a tensor of tokens": lambda task, rows: padded_ids(rows),
    "an array of tokens": lambda task, rows: padded_ids(rows).numpy(),
    "a closure": lambda task, rows: lambda: rows,
}
UNKNOWN_WAYS = {
    "an array of strings": lambda task, rows: np.array([row.text for row in rows]),
    "an iterator": lambda task, rows: iter(rows),
}


@pytest.mark.parametrize("way", WAYS_TO_KEEP | UNKNOWN_WAYS)
def test_kept_texts_are_counted_or_unknown_and_never_0(small, way):
    keep = (WAYS_TO_KEEP | UNKNOWN_WAYS)[way]

    class Keeps(Method):
        def end_task(self, task, rows):
            self._kept = keep(task, rows)

    kept = finished(**small("bert", method=Keeps, tasks=1)).record.method[0]["kept"]
    if way in UNKNOWN_WAYS:
        assert kept == {"rows": None, "bytes": None}
    else:
        assert kept["rows"] == 10 and kept["bytes"] > 300


def test_texts_that_are_kept_outside_self_are_unknown(small):
    outside = []

    class Keeps(Method):
        def end_task(self, task, rows):
            outside.extend(rows)

    assert finished(**small("bert", method=Keeps, tasks=1)).kept().iloc[0, :2].isna().all()


class GathersActivations(Method):
    def setup(self):
        self.sizes = []
        self.total = torch.zeros(())
        self.model.embeddings.register_forward_hook(self.gather)

    def gather(self, module, inputs, output):
        self.sizes.append(output.numel())
        self.total += output.detach().sum()

    def loss(self, batch):
        return super().loss(batch) * (1 + len(self.sizes) % 7 + self.total.sin())


class RunningMean(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner
        self.register_buffer("mean", torch.zeros(32))

    def forward(self, states):
        self.mean = 0.9 * self.mean + 0.1 * states.detach().mean(dim=(0, 1))
        return self.inner(states + self.mean if self.training else states)


class KeepsRunningMean(Method):
    def setup(self):
        output = self.model.backbone.encoder.layer[0].attention.output
        output.dense = RunningMean(output.dense)


@pytest.mark.parametrize("method", [GathersActivations, KeepsRunningMean])
def test_measuring_leaves_no_trace_in_a_method(small, tmp_path, method):
    measured = Run(
        **small("bert", method=method, test_per_class=9, probe=True, jlt=["anchored"]),
        results=tmp_path,
    )
    for measurement in measured.steps():
        measured.features(measurement.trained, "train")
    assert measured.losses().equals(finished(**small("bert", method=method)).losses())


def test_a_hook_that_changes_a_weight_while_it_is_measured_is_refused(small):
    class Adapts(Method):
        def setup(self):
            self.model.embeddings.register_forward_hook(
                lambda module, *_: module.weight.data[3].add_(1) is None or None
            )

    with pytest.raises(UserError, match="Measuring the model changed a weight"):
        finished(**small("bert", method=Adapts))


def test_a_frozen_backbone_with_a_prompt_has_the_scores_of_each_checkpoint(small):
    class Prompted(Model):
        def states(self, rows, shift=None):
            return super().states(rows, self.prompt.expand(len(rows), -1))

    class Prompting(Method):
        model_class = Prompted

        def setup(self):
            self.model.freeze_backbone()
            self.model.prompt = nn.Parameter(torch.zeros(32))

    run = finished(**small("bert", method=Prompting, lr=0.1, measures=["fisher"]))
    assert run.scores.query("variant == 'fisher' and tested == 1")["value"].nunique() == 4


@pytest.mark.parametrize("tasks", [2, 10])
def test_a_model_with_a_users_hook_is_scored_in_one_pass_however_many_tasks(live, tasks):
    class Hooked(Method):
        def setup(self):
            self.model.embeddings.register_forward_hook(lambda _, inputs, output: output)

    experiment = live("bert", 1, method=Hooked, tasks=tasks, test_per_class=10)
    counts = []
    experiment.method.model.head.register_forward_hook(
        lambda _, inputs, output: counts.append(len(output))
    )
    experiment.classifier_scores()
    assert sum(counts) <= 2 * 20 * tasks + 3 * 32  # for learnt and for future tasks, and the check
