"""`prompt`, `chat` and pairs of texts."""

import re
import shutil
import string

import pandas as pd
import pytest
import torch
import transformers
from places import TESTS
from tiny_models import CHAT_TEMPLATE, TRAINING_METHODS, assert_reloads, finished, small_options

from jlt_nb import Predictor, Run, UserError
from jlt_nb.config.catalogue import METHODS

PROMPT = "Request: {text}\nIntent:"
WHOLE = {"tasks": None, "classes_per_task": 2}


def text_of(experiment, row):
    return experiment.method.model.form.tokenizer.decode(row.ids + row.targets[-1:])


def table(texts, labels="abcd"):
    rows = [
        (f"{text} {number}", label) for label in labels for number, text in enumerate(texts * 5)
    ]
    return pd.DataFrame(
        [(f"{label} {text}", label) for text, label in rows], columns=["text", "label"]
    )


@pytest.fixture
def pairs():
    rows = [
        (f"{label} is {number} " + "so " * number, f"why {label}", label)
        for label in "abcd"
        for number in range(8)
    ]
    return {
        "dataset": pd.DataFrame(rows, columns=["claim", "question", "label"]),
        "text_column": ["claim", "question"],
        **WHOLE,
    }


@pytest.fixture(scope="module")
def chatting(tiny, tmp_path_factory):
    folder = shutil.copytree(tiny("llama"), tmp_path_factory.mktemp("chat") / "model")
    (folder / "chat_template.jinja").write_text(CHAT_TEMPLATE)
    return str(folder)


def test_a_decoder_reads_the_prompt_and_then_the_label_after_a_space(live):
    experiment = live(prompt=PROMPT)
    row = experiment.rows["train"][0][0]
    assert text_of(experiment, row) == f"Request: {row.text}\nIntent: set alarm</s>"


def test_an_encoder_reads_the_prompt(live):
    experiment = live("bert", prompt="query: {text}")
    row = experiment.rows["train"][0][0]
    assert experiment.method.model.form.tokenizer.decode(row.ids) == f"<s>query: {row.text}</s>"


def test_the_papers_prompt_is_the_default(small):
    spelt_out = finished(**small(prompt="Input sentence: {text}\n The Label:"))
    assert spelt_out.losses().equals(finished(**small()).losses())


def test_braces_in_a_text_stay_text(live):
    experiment = live(prompt="{{{text}}}:", dataset=table(["{text} {0} {"]), **WHOLE)
    row = experiment.rows["train"][0][0]
    assert text_of(experiment, row).startswith("{" + row.text + "}:")


def test_only_the_text_is_truncated(live):
    with pytest.warns(UserWarning, match="lose their ends"):
        experiment = live(prompt=PROMPT, dataset=table(["so " * 50]), max_length=24, **WHOLE)
    for row in experiment.rows["train"][0]:
        assert len(row.ids) < 24
        assert text_of(experiment, row).startswith("Request: ") and "\nIntent: " in text_of(
            experiment, row
        )
    with pytest.raises(UserError, match="leaves no room for any text"):
        live(prompt="so " * 50 + PROMPT, max_length=24)


def test_til_may_name_the_task_and_its_labels_and_cil_may_not(live, small):
    prompt = "Task {task}, one of {labels}: {text}"
    experiment = live(prompt=prompt, scenario="til")
    for split in ("train", "test"):
        text = text_of(experiment, experiment.rows[split][1][0])
        assert text.startswith("Task 2, one of weather forecast, play music: ")
    for field in ("{task}", "{labels}"):
        with pytest.raises(UserError, match="needs scenario til"):
            Run(**small(prompt=field + "{text}"))


@pytest.mark.parametrize("prompt", [None, "One of {labels}: {text}"])
def test_the_length_that_an_error_asks_for_is_enough_in_any_task(live, prompt):
    rows = [(f"{label} {number}", label) for label in "ab" for number in range(5)]
    for ending in "cd":
        rows += [("so " * 60 + f"{ending} {number}", "y " * 9 + ending) for number in range(5)]
    settings = {"dataset": pd.DataFrame(rows, columns=["text", "label"]), **WHOLE}
    settings |= {"scenario": "til", "prompt": prompt}
    with pytest.raises(UserError, match="are the same input") as refusal:
        live("bert", max_length=48, **settings)
    needed = int(re.search(r"which needs (\d+)", str(refusal.value))[1])
    experiment = live("bert", max_length=needed, **settings)
    form = experiment.method.model.form
    assert max(form.length(row.text, 1) for row in experiment.rows["train"][1]) == needed


@pytest.mark.parametrize(
    ("prompt", "said"),
    [
        ("{txet}", "Did you mean 'text'"),
        ("no text", "must have {text}"),
        ("{text} {", "plain brace"),
        ("{text.__class__}", "Unknown field"),
    ],
)
def test_a_wrong_prompt_is_refused(small, prompt, said):
    with pytest.raises(UserError, match=said):
        Run(**small(prompt=prompt))


@pytest.mark.parametrize("method", TRAINING_METHODS)
def test_a_method_takes_a_prompt_a_chat_and_a_pair_or_refuses_by_name(
    small, chatting, pairs, method
):
    settings = small(backbone=chatting, method=method, method_options=small_options(method))
    for wording in ({"prompt": PROMPT}, {"chat": True}, pairs):
        if METHODS[method].traits.own_form:
            with pytest.raises(UserError, match=f"{METHODS[method].title} has an input form"):
                Run(**settings | wording)
    if not METHODS[method].traits.own_form:
        run = finished(**settings | pairs, prompt="{question}? {claim}", chat=True)
        experiment = run._execution.experiment
        assert text_of(experiment, experiment.rows["train"][0][0]).startswith(
            "<s>user\nwhy a? a is"
        )


def test_a_chat_is_the_tokenizers_own_template(live, chatting):
    experiment = live(backbone=chatting, chat=True, prompt="{text}")
    tokenizer = experiment.method.model.form.tokenizer
    row = experiment.rows["train"][0][0]
    messages = [{"role": "user", "content": row.text}]
    asked = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
    messages.append({"role": "assistant", "content": "set alarm"})
    answered = tokenizer.apply_chat_template(messages)["input_ids"]
    assert list(row.first_target().ids) == asked
    assert [*asked, *row.targets] == answered[: len(asked) + len(row.targets)]
    assert tokenizer.decode(row.targets) == "set alarm</s>"


def test_a_chat_needs_a_decoder_with_a_template(small):
    with pytest.raises(UserError, match="has none"):
        finished(**small(chat=True))
    with pytest.raises(UserError, match="needs a decoder"):
        finished(**small("bert", chat=True))


def test_a_saved_predictor_keeps_its_prompt_and_its_chat(small, chatting, tmp_path):
    run = finished(**small(backbone=chatting, chat=True, prompt=PROMPT, epochs=10))
    assert_reloads(run, tmp_path)
    last = run.predictions().merge(run.stream.test_rows()).query("trained == 3").dropna()
    assert (
        len(last) and Predictor.load(tmp_path).predict(last["text"]) == last["predicted"].tolist()
    )


def test_an_encoder_reads_a_pair_as_its_tokenizer_frames_one(live, tiny, pairs, tmp_path):
    folder = shutil.copytree(tiny("bert"), tmp_path / "model")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"abcd01234567", "is", "so", "why"]
    for file in folder.glob("tokenizer*"):
        file.unlink()
    tokenizer = transformers.BertTokenizer(vocab={word: index for index, word in enumerate(words)})
    tokenizer.save_pretrained(folder)
    experiment = live(backbone=folder, **pairs)
    model = experiment.method.model
    rows = experiment.rows["test"][0]
    inputs = tokenizer(*rows[0].text.split("\x1f"), return_tensors="pt")
    assert inputs["token_type_ids"].any()
    expected = model.backbone(**inputs).last_hidden_state[0, 0]
    torch.testing.assert_close(model.infer(rows)[0], expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("architecture", ["bert", "gpt_neox"])
def test_a_predictor_of_pairs_takes_pairs(small, pairs, tmp_path, architecture):
    run = finished(**small(architecture, **pairs))
    run.predictor().save(tmp_path)
    texts = [("a is 1", "why a"), ("d is 2", "why d")]
    assert Predictor.load(tmp_path).predict(texts) == run.predictor().predict(texts)
    with pytest.raises(UserError, match=r"list of \(claim, question\)"):
        run.predictor().predict("a is 1")


def test_of_a_pair_the_longer_text_is_truncated_first(live, pairs):
    with pytest.warns(UserWarning, match="lose their ends"):
        experiment = live(**pairs, prompt="{claim}|{question}|", max_length=16)
    assert all(
        "|why a|" in text_of(experiment, row)
        for row in experiment.rows["train"][0]
        if row.label == 0
    )


def test_numbers_as_labels_get_a_first_token_that_tells_them_apart(small):
    """The tiny tokenizer, like Qwen's, writes the space before a digit as a token of its own."""
    run = finished(
        **small(dataset=table(["so"], labels="3456"), jlt=["per_task"], lr=1e-9, **WHOLE)
    )
    form = run._execution.experiment.method.model.form
    assert [form.decode(targets[:1]) for targets in form.targets] == list("3456")
    assert run.record.model["first_tokens"] == 4


def test_a_task_whose_labels_all_start_alike_has_no_first_token_score(small):
    labels = ["card lost", "card found", "music", "weather"]
    run = finished(
        **small(dataset=table(["so"], labels), class_order=labels, jlt=["per_task"], **WHOLE)
    )
    assert set(run.scores.query("score == 'first_token'")["tested"]) == {2}


def test_a_task_in_a_script_that_the_tokenizer_does_not_know_is_refused(small, tiny, tmp_path):
    settings = {"dataset": TESTS / "files/unknown_script.csv", "task_column": "topic"}
    letters = string.ascii_lowercase + "!?"
    words = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        *letters,
        *(f"##{letter}" for letter in letters),
    ]
    folder = shutil.copytree(tiny("bert"), tmp_path / "model")
    for file in folder.glob("tokenizer*"):
        file.unlink()
    transformers.BertTokenizer(
        vocab={word: index for index, word in enumerate(words)}
    ).save_pretrained(folder)
    with pytest.raises(UserError, match="does not know the words of the class '(parcel|card)_am'"):
        finished(**small(backbone=folder, tasks=None, classes_per_task=None, **settings))


def test_a_pad_token_that_was_added_to_the_tokenizer_alone_does_no_harm(small, tiny, tmp_path):
    folder = shutil.copytree(tiny("llama"), tmp_path / "model")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.add_special_tokens({"pad_token": "[PAD]"})
    tokenizer.save_pretrained(folder)
    assert finished(**small(backbone=folder)).scores.equals(finished(**small("llama")).scores)
    assert finished(**small(backbone=folder, method="lamol_t")).record.status == "finished"


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"1_Pooling/config.json": '{"pooling_mode_cls_token": true}'}, "cls pooling"),
        ({"modules.json": '[{"type": "sentence_transformers.models.Dense"}]'}, "a Dense layer"),
        ({"config_sentence_transformers.json": '{"prompts": {"query": "query: "}}'}, "a prompt"),
    ],
)
def test_what_a_sentence_model_declares_and_the_run_does_not_apply_is_said(
    live, tiny, tmp_path, files, said
):
    folder = shutil.copytree(tiny("bert"), tmp_path / "model")
    (folder / "1_Pooling").mkdir()
    modules = '[{"type": "sentence_transformers.models.Pooling", "path": "1_Pooling"}]'
    usual = {"modules.json": modules, "1_Pooling/config.json": '{"pooling_mode_mean_tokens": true}'}
    for name, content in (usual | files).items():
        (folder / name).write_text(content)
    with pytest.warns(UserWarning, match=f"is published with {said}"):
        live(backbone=folder, method="ncm")
