"""Measuring models that were trained elsewhere."""

import gc
import json
import shutil

import peft
import pytest
import torch
import transformers
from tiny_models import finished

from jlt_nb import Run, UserError, load_results, load_stream, load_study
from jlt_nb.run.experiment import Experiment

STREAM = load_stream(tasks=3, classes_per_task=2, train_per_class=5, test_per_class=5)
EVERYTHING = {"probe": True, "clustering": ["kmeans"], "jlt": ["per_task", "anchored"]}
EVERYTHING |= {"layers": [1], "measures": ["drift"], "test_per_class": 5}
LABELS = ["other", *reversed(STREAM.classes)]  # in another order than the stream's
pytestmark = pytest.mark.filterwarnings("ignore:The classifier scores 0", "ignore:Left out")


def new_network(backbone, kind):
    if kind == "decoder":
        return transformers.AutoModelForCausalLM.from_pretrained(backbone)
    if kind == "headless":
        return transformers.AutoModel.from_pretrained(backbone)
    names = {"id2label": dict(enumerate(LABELS))}
    return transformers.AutoModelForSequenceClassification.from_pretrained(backbone, **names)


def loss_of(network, tokenizer, kind, text, label):
    if kind == "decoder":
        text = f"Input sentence: {text}\n The Label: {STREAM.label_texts[label]}</s>"
        ids = tokenizer(text, return_tensors="pt")["input_ids"]
        return network(input_ids=ids, labels=ids).loss
    inputs = tokenizer(text, return_tensors="pt")
    if kind == "headless":
        return network(**inputs).last_hidden_state[0, 0, label].neg()
    return network(**inputs, labels=torch.tensor([LABELS.index(STREAM.classes[label])])).loss


def answer_of(network, tokenizer, kind, text):
    if kind == "classifier":
        return LABELS[int(network(**tokenizer(text, return_tensors="pt")).logits.argmax())]
    ids = tokenizer(f"Input sentence: {text}\n The Label:", return_tensors="pt")["input_ids"]
    written = network.generate(input_ids=ids, max_new_tokens=8, do_sample=False, pad_token_id=2)
    return (
        tokenizer.decode(written[0, ids.shape[1] :]).removesuffix("</s>").strip().replace(" ", "_")
    )


@pytest.fixture(scope="module")
def trained_elsewhere(tiny, tmp_path_factory):
    """A backbone and its checkpoints, and each checkpoint's own accuracy on each task."""
    made = {}

    def train(kind, is_adapter=False):
        if (kind, is_adapter) in made:
            return made[kind, is_adapter]
        backbone = tiny("llama" if kind == "decoder" else "roberta")
        tokenizer = transformers.AutoTokenizer.from_pretrained(backbone)
        torch.manual_seed(0)
        network = new_network(backbone, kind)
        if is_adapter:
            task_type = {"decoder": "CAUSAL_LM", "classifier": "SEQ_CLS"}.get(kind)
            config = peft.LoraConfig(target_modules="all-linear", task_type=task_type)
            network = peft.get_peft_model(network, config)
        optimizer = torch.optim.Adam(network.eval().parameters(), lr=3e-3)
        folders = []
        accuracies = []
        for task in STREAM.tasks:
            for example in [*task.train[::2], *task.train[1::2]] * 6:
                loss_of(network, tokenizer, kind, *example).backward()
                optimizer.step()
                optimizer.zero_grad()
            folders.append(tmp_path_factory.mktemp("after"))
            network.save_pretrained(folders[-1])
            network.config.save_pretrained(folders[-1])
            for tested in STREAM.tasks if kind != "headless" else ():
                right = [
                    answer_of(network, tokenizer, kind, text) == STREAM.classes[label]
                    for text, label in tested.test
                ]
                accuracies.append(100 * sum(right) / len(right))
        made[kind, is_adapter] = {"backbone": backbone, "checkpoints": folders}, accuracies
        return made[kind, is_adapter]

    return train


@pytest.mark.parametrize("is_adapter", [False, True], ids=["whole", "adapter"])
@pytest.mark.parametrize("kind", ["decoder", "classifier"])
def test_the_accuracies_are_the_models_own_and_every_measure_is_given(
    small, trained_elsewhere, tmp_path, kind, is_adapter
):
    given, accuracies = trained_elsewhere(kind, is_adapter)
    settings = small(**given | EVERYTHING)
    next(Run(**settings, results=tmp_path).steps())
    run = finished(**settings, results=tmp_path)
    ours = run.scores.query("level == 'classifier' and score == 'acc' and trained > 0")
    assert ours["value"].tolist() == accuracies
    assert any(accuracies) or is_adapter
    assert set(run.scores["variant"]) == {"", "kmeans", "drift", "per_task", "anchored", "frozen"}
    assert len(run.layers()) and len(run.predictions()) and run.losses().empty
    assert run.kept()["rows kept"].isna().all()
    assert run.scores.equals(finished(**settings).scores)
    assert run.predictor("anchored").predict("wake me")[0] in STREAM.classes


@pytest.mark.parametrize("is_adapter", [False, True], ids=["whole", "adapter"])
def test_with_no_head_the_classifiers_level_is_absent(
    small, trained_elsewhere, tmp_path, is_adapter
):
    given, _ = trained_elsewhere("headless", is_adapter)
    run = finished(**small(**given | EVERYTHING), results=tmp_path)
    assert set(load_results(tmp_path)["level"]) == {"probe", "backbone", "jlt"}
    assert (
        run.scores.query("variant == 'drift' and trained == 3 and tested == 1")["value"].item() > 0
    )
    assert finished(**small(**given | EVERYTHING), results=tmp_path)._execution.experiment is None
    for ask in (run.predictions, run.predictor):
        with pytest.raises(UserError, match="have no head"):
            ask()


def test_the_contents_and_not_the_paths_are_the_runs_identity(small, trained_elsewhere, tmp_path):
    given, _ = trained_elsewhere("classifier")
    copies = [
        shutil.copytree(folder, tmp_path / str(index))
        for index, folder in enumerate(given["checkpoints"])
    ]
    settings = small(**given, results=tmp_path / "results")
    first = finished(**settings)
    assert finished(**settings | {"checkpoints": copies}).folder == first.folder
    study = {
        "results": str(tmp_path / "results"),
        "settings": small(**given) | {"checkpoints": list(map(str, copies))},
    }
    (tmp_path / "study.yaml").write_text(json.dumps(study))
    assert load_study(tmp_path / "study.yaml").status()["status"].tolist() == ["finished"]
    shutil.copy(copies[0] / "model.safetensors", copies[2])
    assert finished(**settings | {"checkpoints": copies}).folder != first.folder


def test_one_model_is_in_memory_at_a_time(small, trained_elsewhere, monkeypatch):
    given, _ = trained_elsewhere("decoder")
    load = transformers.AutoModelForCausalLM.from_pretrained

    def count_networks():
        gc.collect()
        return sum(type(value) is transformers.LlamaModel for value in gc.get_objects())

    def counting(*arguments, **options):
        counts.append(count_networks() - others)
        return load(*arguments, **options)

    counts = []
    others = count_networks()
    monkeypatch.setattr(transformers.AutoModelForCausalLM, "from_pretrained", counting)
    finished(**small(**given, jlt=["anchored"]))
    assert set(counts) == {0}


def without_labels(folder, tiny):
    config = json.loads((folder / "config.json").read_text())
    config["id2label"] = {index: f"LABEL_{index}" for index in config["id2label"]}
    (folder / "config.json").write_text(json.dumps(config))


def of_another_architecture(folder, tiny):
    shutil.copytree(tiny("bert"), folder, dirs_exist_ok=True)


def with_another_tokenizer(folder, tiny):
    transformers.BertTokenizer(vocab={"[UNK]": 0, "a": 1}).save_pretrained(folder)


def pickled(folder, tiny):
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (without_labels, "has no label 'set_alarm'"),
        (of_another_architecture, "has model_type bert"),
        (with_another_tokenizer, "another tokenizer"),
        (pickled, "safetensors"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused_before_any_measuring(
    small, tiny, trained_elsewhere, tmp_path, monkeypatch, spoil, said
):
    given, _ = trained_elsewhere("classifier")
    last = shutil.copytree(given["checkpoints"][2], tmp_path / "last")
    spoil(last, tiny)
    monkeypatch.setattr(Experiment, "classifier_scores", None)
    with pytest.raises(UserError, match=said):
        finished(**small(**given | {"checkpoints": [*given["checkpoints"][:2], last]}))


@pytest.mark.parametrize(
    ("changes", "said"),
    [({"tasks": 2}, "has 3 entries, and the stream has 2"), ({"method": "er"}, "trains nothing")],
)
def test_settings_that_do_not_fit_are_refused(small, trained_elsewhere, changes, said):
    with pytest.raises(UserError, match=said):
        finished(**small(**trained_elsewhere("classifier")[0] | changes))
