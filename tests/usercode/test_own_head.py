"""A JLT head of one's own."""

import re
import sys
from pathlib import Path

import pytest
import torch
import yaml
from places import ROOT
from tiny_models import finished, identical, trained, weights
from torch import nn

from jlt_nb import JLTHead, Predictor, Run, UserError, load_results, load_study
from jlt_nb.run.experiment import Experiment

pytestmark = pytest.mark.filterwarnings("ignore:The classifier scores 0", "ignore:Left out")


class Nearest(nn.Module):
    def __init__(self, means):
        super().__init__()
        self.register_buffer("means", means)

    def forward(self, features):
        return -torch.cdist(features, self.means)


class Means(JLTHead):
    """Keeps some rows of each class, and takes the nearest of their means."""

    class Options(JLTHead.Options):
        per_class: int = 2

    def setup(self):
        self._rows = []

    def end_task(self, task, rows):
        for label in task.classes:
            self._rows.append([row for row in rows if row.label == label][: self.options.per_class])

    def fit(self, task):
        return Nearest(torch.stack([self.features(rows).mean(dim=0) for rows in self._rows]))


def accuracies(run, variant):
    return run.scores.query("variant == @variant and score == 'acc'").set_index(
        ["trained", "tested"]
    )["value"]


@pytest.mark.parametrize(
    ("architecture", "method"),
    [
        ("bert", "base"),
        ("gpt_neox", "lamol_t"),
        ("bert", "ncm"),
        ("bert", "routed_lora"),
        ("gpt_neox", "joint"),
    ],
)
def test_it_scores_as_its_formula_does_over_any_method(small, architecture, method):
    run = finished(**small(architecture, method=method, jlt=[{Means: {"per_class": 5}}]))
    train, test = (run.features(3, split) for split in ("train", "test"))
    means = torch.stack(
        [torch.from_numpy(train.values[train.labels == label]).mean(dim=0) for label in range(6)]
    )
    is_right = (
        torch.cdist(torch.from_numpy(test.values), means).argmin(dim=1).numpy() == test.labels
    )
    expected = [100 * is_right[test.tasks == task].mean() for task in range(3)]
    assert accuracies(run, "Means(per_class=5)")[3].tolist() == pytest.approx(expected)


def test_several_values_of_an_option_share_one_training_which_they_leave_alone(small, tmp_path):
    run = finished(
        **small("bert", jlt=[{Means: {"per_class": [1, 3]}}, "anchored"]), results=tmp_path
    )
    assert {"Means(per_class=1)", "Means(per_class=3)", "anchored"} <= set(
        load_results(tmp_path)["variant"]
    )
    assert len(list(tmp_path.iterdir())) == 1
    assert identical(weights(trained(run)), weights(trained(finished(**small("bert")))))
    assert run.kept()["rows kept by Means(per_class=3)"].tolist() == [6, 12, 18]
    assert run.record.declared["heads"]["Means(per_class=1)"]["options"] == {"per_class": 1}


def test_it_resumes_and_its_predictor_is_saved(small, tmp_path, capsys):
    settings = small("bert", jlt=[Means], keep_model=True)
    next(Run(**settings, results=tmp_path / "results").steps())
    run = finished(**settings, results=tmp_path / "results")
    assert "Resuming after task 1" in capsys.readouterr().out
    assert run.scores.equals(finished(**settings).scores)
    Run(**settings, results=tmp_path / "results").predictor(Means).save(tmp_path / "saved")
    test = run.stream.test_rows()
    is_right = test["label"] == Predictor.load(tmp_path / "saved").predict(test["text"])
    assert (100 * is_right.groupby(test["tested"]).mean()).tolist() == accuracies(run, "Means")[
        3
    ].tolist()


def test_an_edit_fits_it_again_and_leaves_the_other_measures(small, tmp_path, monkeypatch):
    def write(sign):
        source = Path(__file__).read_text().partition("def accuracies")[0]
        Path("edited_head.py").write_text(source.replace("-torch.cdist", f"{sign}torch.cdist"))
        sys.modules.pop("edited_head", None)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    settings = small("bert", jlt=["edited_head:Means(per_class=3)", "replay"])
    Path("s.yaml").write_text(yaml.safe_dump({"settings": settings}))
    write("-")
    first = finished(**settings, results="results/s")
    assert load_study("s.yaml").status()["status"].tolist() == ["finished"]
    write("+")
    assert load_study("s.yaml").status()["status"].tolist() == ["stale"]
    assert set(load_results("results/s")["variant"]) == {"", "replay"}
    second = finished(**settings, results="results/s")
    assert second.folder == first.folder
    assert not accuracies(second, "Means(per_class=3)").equals(
        accuracies(first, "Means(per_class=3)")
    )
    sys.modules.pop("edited_head")


class Peeks(Means):
    def fit(self, task):
        self.training_rows(0)
        return super().fit(task)


class PeeksAhead(Peeks):
    sees_old_data = True

    def end_task(self, task, rows):
        self.training_rows(task.index + 1)


class ReadsTest(Means):
    def end_task(self, task, rows):
        len(task.test)


class ReturnsFunction(Means):
    def fit(self, task):
        return lambda features: features


class Misspelt(Means):
    def end_taks(self, task, rows):
        pass


class ComparesRows(Means):
    class Centred(Nearest):
        def forward(self, features):
            return super().forward(features - features.mean(dim=0))

    def fit(self, task):
        return self.Centred(super().fit(task).means)


@pytest.mark.parametrize(
    ("head", "said"),
    [
        (Peeks, "declare `sees_old_data = True`"),
        (PeeksAhead, "tasks 0 to 0, and not 1"),
        (ReadsTest, "cannot read test rows"),
        (ReturnsFunction, "must return a torch module"),
        (ComparesRows, "must not depend on a batch's other rows"),
    ],
)
def test_it_is_held_to_what_it_may_see(small, head, said):
    with pytest.raises(UserError, match=said):
        finished(**small("bert", jlt=[head]))


@pytest.mark.parametrize(
    ("head", "said"),
    [
        (Misspelt, "Did you mean `end_task`"),
        ({Means: {"per_clas": 1}}, "Did you mean 'per_class'"),
        ({Means: {"per_class": "many"}}, "per_class = 'many'"),
        (Nearest, "must be a subclass of jlt_nb.JLTHead"),
    ],
    ids=range(4),
)
def test_a_mistake_is_refused_before_training(small, monkeypatch, head, said):
    monkeypatch.setattr(Experiment, "__init__", None)
    with pytest.raises(UserError, match=said):
        Run(**small("bert", jlt=[head]))


class TunedOnTheTask(JLTHead):
    sees_old_data = True
    told_task = True
    over_tokens = True

    def fit(self, task):
        head = self.model_head()
        rows = self.training_rows(task.index)
        features = self.features(rows)
        optimizer = torch.optim.Adam(head.parameters(), lr=0.05)
        for _ in range(50):
            optimizer.zero_grad()
            nn.functional.cross_entropy(
                head(features), torch.tensor([row.targets[0] for row in rows])
            ).backward()
            optimizer.step()
        return head


def test_a_head_may_tune_the_lm_head_for_each_task_as_the_papers_does(small):
    run = finished(**small(jlt=[TunedOnTheTask, "per_task"]))
    ours, papers = (
        run.scores.query("variant == @name and score == 'first_token'")
        for name in ("TunedOnTheTask", "per_task")
    )
    assert (
        ours[["trained", "tested"]].values.tolist() == papers[["trained", "tested"]].values.tolist()
    )
    assert ours.query("trained == 3")["value"].min() > 0
    assert run.record.declared["heads"]["TunedOnTheTask"]["told_task"]


def test_the_manuals_head_runs(small):
    example = re.findall(r"```python\n(.*?)```", (ROOT / "docs/jlt.md").read_text("utf-8"), re.S)[1]
    namespace = {"__name__": "manual"}
    exec(example, namespace)
    run = finished(**small("bert", jlt=[{namespace["NearestMean"]: {"per_class": 2}}, Means]))
    assert accuracies(run, "NearestMean(per_class=2)").equals(accuracies(run, "Means"))
