import os

# Set before torch loads. The tests need no network, and two workers share the cores.
os.environ.update(HF_HUB_OFFLINE="1", OMP_NUM_THREADS="1", JLT_PLAIN_PROGRESS="1")

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def unflushed(monkeypatch):
    """No test cuts the power, so none need wait for the disk."""
    monkeypatch.setattr(os, "fsync", lambda _: None)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a tiny random model of some architecture, made on first use."""
    from tiny_models import save_tiny

    root = tmp_path_factory.mktemp("models")

    def folder(architecture="gpt_neox", **changes):
        path = root / "-".join([architecture, *(f"{k}{v}" for k, v in changes.items())])
        if not path.exists():
            save_tiny(path, architecture, **changes)
        return str(path)

    return folder


@pytest.fixture
def small(tiny):
    """Settings for a run of about a second: three tasks of two classes, and only the classifier."""

    def values(architecture="gpt_neox", **changes):
        return {
            "backbone": tiny(architecture),
            "device": "cpu",
            "tasks": 3,
            "classes_per_task": 2,
            "train_per_class": 5,
            "test_per_class": 4,
            "epochs": 1,
            "lr": 3e-3,
            "probe": False,
            "clustering": [],
            "jlt": [],
        } | changes

    return values


@pytest.fixture
def live(small):
    """An experiment that has learnt its first `learnt` tasks."""
    from jlt_nb import Run
    from jlt_nb.run.experiment import Experiment

    def build(architecture="gpt_neox", learnt=0, **changes):
        run = Run(**small(architecture, **changes))
        components = run._execution.components
        experiment = Experiment(components, run.stream, components.versioned(None))
        experiment.tasks = run.tasks
        for task in run.tasks[:learnt]:
            experiment.learn(task)
        return experiment

    return build


@pytest.fixture
def data_root(tmp_path, monkeypatch):
    """An empty $JLT_DATA and an empty cache."""
    (tmp_path / "data").mkdir()
    monkeypatch.setenv("JLT_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "data"
