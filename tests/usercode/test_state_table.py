"""However a method holds its state, a stopped run ends as an unbroken one does."""

import ast
import importlib
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from interrupting import unless_interrupted
from pandas.testing import assert_frame_equal
from tiny_models import finished

from jlt_nb import Run

SOURCE = Path(__file__).with_name("ways_to_hold_state.py")
STATEMENTS = ast.parse(SOURCE.read_text(encoding="utf-8")).body
DOCS = Path(__file__).parents[2] / "docs" / "own_method.md"
RESUMES = "resumes"
STARTS_AGAIN = "starts again"
EPOCHS = 6
STEPS_PER_TASK = 2 * EPOCHS
STOPPED_STEP = 9  # within an epoch, and after the 8 steps that prove the first task's checkpoint


class Way(NamedTuple):
    method: str
    kind: str  # the words for this state in the docs' table
    outcome: str
    made_again: bool = False  # whether `setup` or `resumed` makes its functions


WAYS = [
    Way("PrivateAttributes", "rows", RESUMES),
    Way("ChangedOption", "Numbers", RESUMES),
    Way("ReplacedSettings", "Any other object", STARTS_AGAIN),
    Way("Ring", "containers", RESUMES),
    Way("Heap", "containers", RESUMES),
    Way("SetOfTokens", "containers", RESUMES),
    Way("Counters", "of a lambda", STARTS_AGAIN),
    Way("KeyedByIdentity", "id()", STARTS_AGAIN),
    Way("DataClass", "your own classes", RESUMES),
    Way("FrozenSlots", "__slots__", STARTS_AGAIN),
    Way("NamedTuples", "your own classes", RESUMES),
    Way("BackReference", "a subclass of", STARTS_AGAIN),
    Way("TorchDataset", "your own classes", RESUMES),
    Way("Views", "tensors", RESUMES),
    Way("ObjectArray", "Any other object", STARTS_AGAIN),
    Way("AttributeOnWeight", "tensors", RESUMES),
    Way("AttributeOnTensor", "tensors", RESUMES),
    Way("Gem", "a hook", RESUMES, made_again=True),
    Way("AccumulatedGradient", "tensors", RESUMES),
    Way("Teacher", "modules", RESUMES),
    Way("MovingAverage", "modules", RESUMES),
    Way("AttributeOnBackbone", "modules", RESUMES),
    Way("PrivateOnBackbone", "modules", RESUMES),
    Way("CountInConfig", "Numbers", RESUMES),
    Way("SecondOptimizer", "optimizers", RESUMES),
    Way("Scheduler", "schedulers", RESUMES),
    Way("OwnGenerators", "random generators", RESUMES),
    Way("Closure", "A function", RESUMES, made_again=True),
    Way("ClosureAfterTask", "A function", STARTS_AGAIN),
    Way("ClosureMadeAgain", "A function", RESUMES, made_again=True),
    Way("AttributeOnFunction", "A function", RESUMES, made_again=True),
    Way("HookWithState", "a hook", RESUMES, made_again=True),
    Way("LateHook", "a hook", RESUMES, made_again=True),
    Way("RemovedHook", "a hook", STARTS_AGAIN),
    Way("Generator", "Any other object", STARTS_AGAIN),
    Way("ScikitModel", "a scikit-learn model", STARTS_AGAIN),
    Way("Frame", "Any other object", STARTS_AGAIN),
    Way("GlobalList", "a global", STARTS_AGAIN),
    Way("ClassAttribute", "a class attribute", STARTS_AGAIN),
    Way("DefaultArgument", "a global", STARTS_AGAIN),
    Way("Cache", "a cache", STARTS_AGAIN),
    Way("JsonFile", "a file", STARTS_AGAIN),
    Way("TorchFile", "a file", STARTS_AGAIN),
]
each_way = pytest.mark.parametrize("way", WAYS, ids=lambda way: way.method)


def excerpt(method):
    """The module without the definitions that a method does not use. Small ones run faster."""
    needed = {method}
    kept = []
    for node in reversed(STATEMENTS):
        if not isinstance(node, ast.ClassDef | ast.FunctionDef) or node.name in needed:
            needed |= {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
            kept.insert(0, ast.unparse(node))
    return "\n".join(kept)


def between_tasks(**settings):
    """The second task proves the first one's checkpoint."""
    run = Run(**settings)
    for task in run.tasks[:2]:
        run.learn(task)
        run.measure(task)


def within_a_task(**settings):
    """Every optimizer's steps are counted, and one method has a second optimizer."""
    extra_steps = 1 if settings["method"].__name__ == "SecondOptimizer" else 0
    assert unless_interrupted(STEPS_PER_TASK + STOPPED_STEP + extra_steps, **settings) is None


RESUMING = {
    between_tasks: "Resuming after task 1 of 3.",
    within_a_task: f"Resuming task 2's training after step {STOPPED_STEP}.",
}


@pytest.fixture(scope="module")
def unbroken_runs():
    return {}


@pytest.fixture
def new_process(way, small, tiny, tmp_path, monkeypatch):
    """Settings whose method is imported afresh from a folder, which also holds the results."""

    def settings(name):
        folder = tmp_path / name
        if not folder.exists():
            folder.mkdir()
            (folder / SOURCE.name).write_text(excerpt(way.method), encoding="utf-8")
        monkeypatch.syspath_prepend(folder)
        sys.modules.pop(SOURCE.stem, None)
        return small(
            "bert",
            backbone=tiny("bert", num_hidden_layers=1),
            method=getattr(importlib.import_module(SOURCE.stem), way.method),
            epochs=EPOCHS,
            batch_size=5,
            test_per_class=1,
            results=folder / "results",
        )

    yield settings
    sys.modules.pop(SOURCE.stem, None)


@pytest.mark.filterwarnings("ignore:No checkpoint", "ignore:The classifier scores 0")
@pytest.mark.parametrize("stop", RESUMING)
@each_way
def test_a_stopped_run_ends_as_an_unbroken_one(way, stop, new_process, unbroken_runs, capsys):
    if way not in unbroken_runs:
        unbroken = finished(**new_process("unbroken"))
        unbroken_runs[way] = unbroken.losses(), unbroken.scores
    losses, scores = unbroken_runs[way]

    stop(**new_process("stopped"))
    capsys.readouterr()
    run = finished(**new_process("stopped"))
    printed = capsys.readouterr().out

    assert_frame_equal(run.losses(), losses, check_exact=True)
    assert_frame_equal(run.scores, scores, check_exact=True)
    resumed = "Resuming" in printed and "starts again" not in printed
    assert (RESUMES if resumed else STARTS_AGAIN) == way.outcome, printed
    if resumed:
        assert RESUMING[stop] in printed


@each_way
def test_the_docs_predict_the_outcome(way):
    section = DOCS.read_text(encoding="utf-8").split("## State and resuming")[1]
    table = [line.split("|")[1:3] for line in section.splitlines() if line.startswith("| ")]
    (promise,) = [promise.strip() for state, promise in table if way.kind in state]
    outcomes = {
        "Restored": RESUMES,
        "No code is stored": RESUMES if way.made_again else STARTS_AGAIN,
        "No checkpoint is written": STARTS_AGAIN,
    }
    assert [outcomes[words] for words in outcomes if promise.startswith(words)] == [way.outcome]
