"""A user's code gains nothing from a test row's label, or from its task outside TIL."""

import pytest
import torch
from tiny_models import finished

from jlt_nb import Method, Run, UserError
from jlt_nb.models.model import Model

KINDS = ["bert", "gpt_neox"]
FIELDS = {
    "task": lambda row, rows: row.task,
    "label": lambda row, rows: row.label,
    "targets": lambda row, rows: row.targets[0],
    "label's length": lambda row, rows: len(row.targets),
    "label's ids": lambda row, rows: sum(row.ids[row.start + 1 :]) % 7,
    "batch's size": lambda row, rows: len(rows),
    "place in the batch": lambda row, rows: rows.index(row),
}


def peeking(field, fallback=False):
    """A method whose states move by what `field` reads of each row."""

    class Peeking(Model):
        def states(self, rows, shift=None):
            values = [field(row, rows) for row in rows for _ in row.targets]
            values = [value or 0 for value in values] if fallback else values
            states = super().states(rows, shift)
            return states + torch.sin(torch.tensor(values)[:, None] * torch.arange(self.width))

    return type("Peeks", (Method,), {"model_class": Peeking})


def assert_scores_are_the_predictors(run):
    predictor, til = run.predictor(), run.settings.scenario == "til"
    stored = run.scores.query("level == 'classifier' and score == 'acc' and trained == 3")
    for task, value in zip(run.tasks, stored["value"], strict=True):
        said = predictor.predict([row.text for row in task.test], task.index if til else None)
        right = [a == run.stream.classes[row.label] for a, row in zip(said, task.test, strict=True)]
        assert value == pytest.approx(100 * sum(right) / len(right))
    return stored["value"].mean()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("field", ["task", "label", "targets"])
def test_a_model_that_needs_a_withheld_field_is_stopped_before_training(small, kind, field):
    run = Run(**small(kind, method=peeking(FIELDS[field])))
    with pytest.raises(UserError, match="`label` and `targets` are None"):
        run.finish()
    assert run.record.trained == 0


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("field", list(FIELDS)[:5])
def test_a_model_that_uses_a_field_if_it_can_scores_what_its_predictor_does(small, kind, field):
    if kind == "bert" and field == "label's ids":
        pytest.skip("an encoder's ids are its text")
    method = peeking(FIELDS[field], fallback=True)
    assert_scores_are_the_predictors(finished(**small(kind, method=method, epochs=4)))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("field", list(FIELDS)[5:])
def test_a_model_that_reads_its_batch_is_stopped(small, kind, field):
    with pytest.raises(UserError, match="would not be its predictor's"):
        finished(**small(kind, method=peeking(FIELDS[field])))


@pytest.mark.parametrize("kind", KINDS)
def test_in_til_a_model_may_use_the_task(small, kind):
    run = finished(**small(kind, method=peeking(FIELDS["task"]), scenario="til", epochs=12))
    assert assert_scores_are_the_predictors(run) > 0


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("way", ["model_class", "__class__", "attribute"])
def test_no_measure_shows_a_test_rows_answer_or_its_tasks_order(small, kind, way):
    shown = []

    class Watching(Model):
        def states(self, rows, shift=None):
            shown.append(rows)
            return Model.states(self, rows, shift)

    class Watches(Method):
        model_class = Watching if way == "model_class" else Model

        def setup(self):
            if way == "__class__":
                self.model.__class__ = Watching
            elif way == "attribute":
                self.model.states = Watching.states.__get__(self.model)

    every = {"probe": True, "clustering": ["kmeans"], "measures": ["knn"]}
    every["jlt"] = ["per_task", "current", "seen", "replay", "anchored"]
    run = finished(**small(kind, method=Watches, **every))
    tasks = {row.text: task.index for task in run.tasks for row in task.test}
    rows = [row for batch in shown for row in batch if row.text in tasks]
    assert {row.text for row in rows} == set(tasks)
    assert {(row.task, row.label, row.targets) for row in rows} == {(None, None, (None,))}
    assert all(len(row.ids) == row.start + 1 for row in rows if kind == "gpt_neox")
    first = next(batch for batch in shown if len(batch) > 8 and batch[0].text in tasks)
    order = [tasks[row.text] for row in first]
    assert order != sorted(order)


@pytest.mark.parametrize("kind", KINDS)
def test_scoring_blind_changes_no_honest_score(small, kind):
    class Plain(Model):
        pass

    values = small(kind, epochs=12, jlt=["seen", "anchored"], probe=True)
    own = finished(**values, method=type("Same", (Method,), {"model_class": Plain}))
    assert (
        type(own._execution.experiment.method.model) is Plain
        and own._execution.experiment.snapshot.blind
    )
    assert own.scores.equals(finished(**values).scores)
    assert assert_scores_are_the_predictors(own) > 0


def test_a_patch_that_does_not_show_in_the_model_is_caught_against_the_predictor(
    small, monkeypatch
):
    plain = Model.states

    def patched(self, rows, shift=None):
        tasks = [row.task or 0 for row in rows for _ in row.targets]
        return plain(self, rows, shift) + torch.tensor(tasks)[:, None]

    class Patches(Method):
        def setup(self):
            monkeypatch.setattr(Model, "states", patched)

    with pytest.raises(UserError, match="would not be its predictor's"):
        finished(**small("bert", method=Patches))


@pytest.mark.parametrize(
    "rows",
    [lambda self, task: task.test, lambda self, task: self.pretrained.stream.tasks[-1].test],
)
def test_a_method_cannot_read_test_rows(small, rows):
    class Reads(Method):
        def begin_task(self, task, own):
            list(rows(self, task))

    with pytest.raises(UserError, match="cannot read test rows"):
        finished(**small(method=Reads))


def test_a_model_class_must_be_a_model(small):
    with pytest.raises(UserError, match="model_class must be a subclass"):
        Run(**small(method=type("Wrong", (Method,), {"model_class": torch.nn.Linear})))
