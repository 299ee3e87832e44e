"""A setting left alone gives the published method, on the same weights, with nothing lost."""

import dataclasses
import json
import random
import shutil
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import peft
import pytest
import torch
import transformers
from places import TESTS
from tiny_models import TRAINING_METHODS, assert_reloads, finished, trained
from torch import nn

from jlt_nb import Method, Run, UserError, load_results, load_study
from jlt_nb.batch.status import status_text
from jlt_nb.batch.summary import summary
from jlt_nb.config import hub
from jlt_nb.config.catalogue import BACKBONES, COMMITS, KLDA_SIGMA, METHODS, location
from jlt_nb.config.settings import Settings
from jlt_nb.methods.anchored_replay import AnchoredReplay
from jlt_nb.methods.clser import Clser
from jlt_nb.models import precision
from jlt_nb.models.trial_passes import close
from jlt_nb.results.identity import identity

FILES = TESTS / "files"


def test_methods_with_no_options_are_the_published_ones(live):
    assert live("bert", method="seq_star").method.heads.cosine
    clser = live(method="clser", learnt=2).method
    assert clser.evaluated is clser.model
    anchored = Settings.of(method="anchored_replay", dataset="topic3")
    assert (anchored.epochs, anchored.batch_size, anchored.lr) == (1, 16, 5e-5)
    assert Settings.of(method="anchored_replay", epochs=5, lr=1e-5).epochs == 5


def test_a_subclass_has_its_parents_defaults(tiny):
    settings = Run(backbone=tiny(), method=type("Own", (AnchoredReplay,), {}), lr=1e-5).settings
    assert (settings.epochs, settings.batch_size, settings.lr) == (1, 16, 1e-5)
    settings = Run(backbone=tiny(), method=type("Own", (Clser,), {})).settings
    assert settings.method_options["evaluate"] == "working"


def test_an_almost_constant_feature_is_not_magnified(live):
    head = live("bert", method="anchored_replay", method_options={"features": 0}).method.head
    features = torch.randn(50, 32, generator=torch.Generator().manual_seed(0))
    features[:, 0] *= 1e-8
    head.standardize(features, Settings.of(method="anchored_replay").method_options["least_scale"])
    woken = features + 0.01
    assert (head.standardized(woken) - head.standardized(features)).abs().max() < 0.11 / 32**0.5


def test_identity_does_not_move_with_any_default(monkeypatch):
    runs = [Settings.of(backbone="pythia-14m", method=name) for name in TRAINING_METHODS]
    stored = [settings.stored() for settings in (*runs, Settings.of(lora={}))]
    before = [identity(Settings.of(**values)) for values in stored]

    class Later(Settings):
        seed: int = 1
        tasks: int | None = 2
        jlt_in_training: bool = True

    class LaterOptions(METHODS["er"].options):
        per_class: int = 5

    monkeypatch.setitem(METHODS, "er", dataclasses.replace(METHODS["er"]))
    vars(METHODS["er"])["options"] = LaterOptions
    assert [identity(Later.of(**values)) for values in stored] == before
    assert identity(Settings.of(backbone="pythia-14m", method="er")) not in before
    assert identity(Later.of(backbone="pythia-14m")) not in before


@pytest.fixture
def fake_hub(tiny, tmp_path, monkeypatch):
    """A Hub cache that holds two commits of owner/model. The Hub cannot be reached."""
    repository = tmp_path / "hub/models--owner--model"
    (repository / "refs").mkdir(parents=True)
    for commit, spread in (("a" * 40, 0.1), ("b" * 40, 0.2)):
        shutil.copytree(tiny("bert", initializer_range=spread), repository / "snapshots" / commit)
    (repository / "refs/main").write_text("a" * 40)
    (repository / "refs/step1").write_text("b" * 40)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    return repository


def test_another_commit_is_another_backbone_and_no_network_is_needed(small, fake_hub, tmp_path):
    values = small(backbone="owner/model", tasks=1, results=tmp_path / "results")
    first, tagged = finished(**values), finished(**values, revision="step1")
    assert [run.record.model["revision"] for run in (first, tagged)] == ["a" * 40, "b" * 40]
    assert first.folder != tagged.folder and not first.losses().equals(tagged.losses())
    assert Run(**values, revision="a" * 40).folder == first.folder
    (fake_hub / "refs/main").write_text("b" * 40)
    assert Run(**values).folder == tagged.folder
    finished(**values, seed=1)
    with pytest.warns(UserWarning, match="its backbone has changed since"):
        assert first.folder.name not in set(load_results(tmp_path / "results")["run"])


def test_a_short_name_and_its_hub_id_are_one_pinned_backbone():
    unpinned = {name for name in BACKBONES if location(name) not in COMMITS}
    assert unpinned == {f"pythia-{size}-deduped" for size in ("1.4b", "2.8b", "6.9b")}
    for name in BACKBONES.keys() - unpinned:
        assert hub.commit(name, None) == hub.commit(location(name), None) == COMMITS[location(name)]


def test_klda_has_one_sigma_under_both_names_of_a_backbone(small, fake_hub, monkeypatch):
    monkeypatch.setitem(BACKBONES, "short", BACKBONES["minilm"]._replace(hub_id="owner/model"))
    monkeypatch.setitem(KLDA_SIGMA, "owner/model", 0.0123)
    for name in ("short", "owner/model"):
        run = finished(**small(backbone=name, method="klda", method_options={"features": 16}))
        assert run.record.method[0]["sigma"] == 0.0123


def test_a_folder_has_no_revision(tiny):
    with pytest.raises(UserError, match="is a folder"):
        Settings.of(backbone=tiny(), revision="main")


def long_texts(words):
    rows = [(f"{label} {i} " + "so " * words, label) for label in "ab" for i in range(5)]
    return pd.DataFrame(rows, columns=["text", "label"])


WHOLE = {"tasks": None, "classes_per_task": None}


@pytest.mark.filterwarnings("error:.*lose their ends")
@pytest.mark.parametrize("kind", ["bert", "gpt_neox"])
def test_the_length_fits_a_users_texts(small, kind):
    run = finished(**small(kind, dataset=long_texts(150), **WHOLE))
    form = trained(run).form
    assert form.max_length > 128 and run.record.model["texts_cut"] == 0
    assert all(form.prompt(row.text) == form.untruncated(row.text) for row in run.tasks[0].test)


@pytest.mark.parametrize(("words", "length", "limit"), [(400, None, 300), (100, 64, 64)])
def test_cuts_are_counted_and_shown(small, words, length, limit):
    with pytest.warns(UserWarning, match=f"10 of 10 texts lose their ends to fit {limit} tokens"):
        run = finished(**small("bert", dataset=long_texts(words), max_length=length, **WHOLE))
    assert run.record.model["texts_cut"] == 10 and "lose their ends" in run.record.warnings[0]


@pytest.mark.parametrize("kind", ["bert", "gpt_neox"])
def test_a_cut_that_makes_classes_alike_is_refused(small, kind):
    values = small(kind, dataset=str(FILES / "long_opening.csv"), **WHOLE)
    with pytest.raises(UserError, match="are the same input"):
        finished(**values, max_length=40)
    assert finished(**values).record.model["texts_cut"] == 0


def test_a_folder_with_an_adapter_is_refused_by_name(small, tiny, tmp_path):
    folder = shutil.copytree(tiny(), tmp_path / "model")
    network = transformers.AutoModelForCausalLM.from_pretrained(folder)
    peft.get_peft_model(network, peft.LoraConfig(r=2)).save_pretrained(folder)
    with pytest.raises(UserError, match="holds a peft adapter"):
        finished(**small(backbone=str(folder)))


@pytest.fixture
def large_keys(tiny, tmp_path):
    """As in a trained Pythia, queries and keys have a large part in common."""
    folder = shutil.copytree(tiny(rotary_pct=0.0), tmp_path / "model")
    network = transformers.AutoModelForCausalLM.from_pretrained(folder)
    for layer in network.gpt_neox.layers:
        layer.attention.query_key_value.bias.data.view(2, 3, 16)[:, 1] = 500.0
    network.save_pretrained(folder)
    return str(folder)


def test_bfloat16_is_made_safe_or_refused(live, large_keys, monkeypatch):
    experiment = live(backbone=large_keys, dtype="bfloat16")
    model, rows = experiment.method.model, experiment.rows["test"][0]
    assert close(
        model.infer(rows), model.sharing_backbone(autocast=False).infer(rows), precision.HARMLESS
    )
    monkeypatch.setattr(precision, "keep_attention_in_float32", lambda module: None)
    with pytest.raises(UserError, match="bfloat16 moves the features"):
        live(backbone=large_keys, dtype="bfloat16")


READS = [
    lambda method: method.options["lam"],
    lambda method: method.options.get("lam", 1),
    lambda method: (lambda lam: lam)(**method.options),
    lambda method: dict(method.options)["lam"],
    lambda method: method.settings.method_options["lam"],
]


def reading(read):
    class Weighted(Method):
        def loss(self, batch):
            return super().loss(batch) * (read(self) if self.task_number == 2 else 1)

    return Weighted


@pytest.mark.parametrize("read", READS)
def test_an_option_may_be_read_in_any_way_and_at_any_time(small, read):
    assert finished(**small(method=reading(read), method_options={"lam": 2})).record.trained == 3


@pytest.mark.parametrize(
    ("read", "message"), [(READS[1], "never read the option 'lambda'"), (READS[0], "'lambda'")]
)
def test_a_misspelt_option_stores_no_score(small, tmp_path, read, message):
    with pytest.raises(UserError, match=message):
        finished(**small(method=reading(read), method_options={"lambda": 2}), results=tmp_path)
    assert not list(tmp_path.glob("*/scores.csv"))


def test_an_option_read_before_a_resume_counts(small, tmp_path):
    values = small(method=reading(READS[1]), method_options={"lam": 2}, results=tmp_path)
    steps = Run(**values).steps()
    next(steps), next(steps)
    assert finished(**values).record.status == "finished"


@pytest.mark.parametrize("where", ["method", "model", "backbone", "method and backbone"])
def test_what_a_method_adds_is_counted_once_wherever_it_hangs(small, where):
    class Adds(Method):
        def setup(self):
            self.model.requires_grad_(False)
            self.adapters = []
            self.model.head.requires_grad_(True)

        def begin_task(self, task, rows):
            adapter = nn.Linear(32, 4, bias=False)
            owners = {"method": self, "model": self.model, "backbone": self.model.backbone}
            for name in where.split(" and "):
                setattr(owners[name], f"adapter{task.index}", adapter)

    run = finished(**small("bert", method=Adds))
    assert run.kept()["bytes kept"].tolist() == [512, 1024, 1536]
    assert run.kept()["weights trained"].tolist() == [6 * 33 + 128 * n for n in (1, 2, 3)]


def test_a_warning_is_stored_and_shown_wherever_the_scores_are(small, tmp_path, monkeypatch):
    (tmp_path / "noisy.py").write_text(
        "import warnings, jlt_nb\n"
        "class Noisy(jlt_nb.Method):\n"
        "    def end_task(self, task, rows):\n"
        "        warnings.warn('the buffer is short')\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.delitem(sys.modules, "noisy", raising=False)
    values = small(method="noisy:Noisy")
    Path("study.yaml").write_text(json.dumps({"results": "results", "settings": values}))
    for _ in ("trained", "read back"):
        with pytest.warns(UserWarning, match="the buffer is short"):
            run = finished(**values, results="results")
    study = load_study("study.yaml")
    assert run.record.warnings.count("the buffer is short") == 1
    for text in (status_text(study), summary(study), run._repr_html_()):
        assert "the buffer is short" in text
    with pytest.warns(UserWarning, match="the buffer is short"):
        load_results("results")


def test_our_warnings_are_stored_even_when_they_are_silenced(small):
    split = long_texts(1)
    with warnings.catch_warnings(action="ignore"):
        run = finished(**small(dataset={"train": split, "test": split[3:7]}, **WHOLE))
    assert run.record.warnings == ["In the data's own split, 4 test rows repeat a training row."]


def test_added_tokens_without_embeddings_are_named(small, tiny, tmp_path):
    folder = shutil.copytree(tiny("bert"), tmp_path / "model")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.add_tokens(["osxyz"])
    tokenizer.save_pretrained(folder)
    table = long_texts(1).assign(text=lambda own: own["text"] + "osxyz")
    with pytest.raises(UserError, match="'osxyz' has no embedding"):
        finished(**small(backbone=str(folder), dataset=table, **WHOLE))


def test_a_cls_token_that_is_never_added_is_named(small, tiny, tmp_path):
    folder = shutil.copytree(tiny("bert"), tmp_path / "model")
    transformers.AutoTokenizer.from_pretrained(tiny(), cls_token="<s>").save_pretrained(folder)
    with pytest.raises(UserError, match="declares <s> and never adds it"):
        finished(**small(backbone=str(folder)))


@pytest.mark.parametrize("off", [torch.no_grad, torch.inference_mode])
def test_gradients_that_are_off_outside_a_run_change_nothing(small, off):
    values = small(jlt=["per_task"], probe=True)
    with off():
        scores = finished(**values).scores
    assert scores.equals(finished(**values).scores)


def test_a_method_that_exits_is_a_failed_run(small, tmp_path):
    class Exits(Method):
        def end_task(self, task, rows):
            sys.exit(0)

    run = Run(**small(method=Exits), results=tmp_path)
    with pytest.raises(UserError, match="tried to end the program"):
        run.finish()
    assert run.record.status == "failed"


def test_a_method_that_uses_the_global_generators_repeats(small):
    class Draws(Method):
        def loss(self, batch):
            return super().loss(batch) * (random.random() + np.random.rand())  # noqa: NPY002

    assert finished(**small(method=Draws)).losses().equals(finished(**small(method=Draws)).losses())


def test_a_huge_study_file_is_refused_unread(tmp_path):
    with (tmp_path / "study.yaml").open("wb") as file:
        file.truncate(3 * 2**30)
    with pytest.raises(UserError, match="500"):
        load_study(tmp_path / "study.yaml")


def test_a_reopened_run_gives_its_predictor_or_says_what_it_lacks(small, tmp_path):
    texts, values = ["wake me at six", "play a song"], small("bert", results=tmp_path)
    said = finished(**values, keep_model=True).predictor().predict(texts)
    assert Run(**values, keep_model=True).predictor().predict(texts) == said
    finished(**values, seed=1)
    with pytest.raises(UserError, match="keep_model"):
        Run(**values, seed=1).predictor()


@pytest.mark.parametrize("method", ["klda", "klda_e"])
def test_kldas_predictor_is_saved(small, tmp_path, method):
    run = finished(**small("bert", method=method, method_options={"features": 64}))
    assert_reloads(run, tmp_path / "saved")
