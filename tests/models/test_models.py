import json
import shutil
from pathlib import Path

import pytest
import torch
import transformers
from tiny_models import DECODERS, ENCODERS, finished, packs, plain_logits

from jlt_nb import Run, UserError
from jlt_nb.config.hub import reaching
from jlt_nb.measures.classifier import accuracy
from jlt_nb.models.forms import DecoderForm
from jlt_nb.models.generation import generate
from jlt_nb.models.generative_forms import LamolTaskForm, PcllForm
from jlt_nb.models.rows import Row
from jlt_nb.speed.cpu.packing import tree_of

LONG = "pack my box with five dozen liquor jugs ☃ " * 30


@pytest.mark.parametrize("architecture", ENCODERS + DECODERS)
def test_a_rows_states_do_not_depend_on_its_batch_mates(live, tiny, architecture):
    experiment = live(backbone=tiny(architecture, hidden_size=128))  # wide enough to be packed
    model, rows = experiment.method.model, experiment.rows["train"][0]
    alone = [model.backbone(input_ids=torch.tensor([r.ids])).last_hidden_state[0] for r in rows]
    expected = torch.cat([h[r.start :][: len(r.targets)] for h, r in zip(alone, rows, strict=True)])
    torch.testing.assert_close(model.encode(rows).states, expected, atol=1e-4, rtol=1e-4)
    hidden, _ = model.hidden(rows)  # padded
    torch.testing.assert_close(hidden[0, : len(rows[0].ids)], alone[0], atol=1e-4, rtol=1e-4)
    assert architecture in ENCODERS or packs(model) and tree_of([row.ids for row in rows[:3]], 128)
    few = model.states(rows[:3])
    torch.testing.assert_close(few, expected[: len(few)], atol=1e-4, rtol=1e-4)


def test_the_prompt_is_the_papers_and_the_space_belongs_to_the_label(live):
    form = live().method.model.form
    row = form.row("wake me", 0)
    assert form.tokenizer.decode(row.ids[: row.start + 1]) == "Input sentence: wake me\n The Label:"
    assert form.tokenizer.decode(row.targets) == " set alarm</s>"


def test_the_relation_prompt_names_both_entities_and_drops_the_markers(live):
    form = DecoderForm(live().method.model.form.tokenizer, ["spouse"], [0], 64, relations=True)
    text = "[E21] Bo [E22] wed [E11] Al [E12] ."
    cue = "\n The relationship between Al and Bo is"
    assert form.tokenizer.decode(form.prompt(text)) == f"Input sentence: Bo wed Al .{cue}"
    assert form.tokenizer.decode(form.prompt(LONG + text)).endswith(cue)


def test_with_no_pad_token_eos_takes_loss_and_padding_does_not(live):
    experiment = live()
    model, rows = experiment.method.model, experiment.rows["train"][0]
    assert model.form.tokenizer.pad_token is None
    scores = model(rows)
    assert (scores.targets == model.form.eos).sum() == len(rows)
    logits = torch.cat([plain_logits(model, row) for row in rows])
    targets = torch.tensor([target for row in rows for target in row.targets])
    torch.testing.assert_close(
        scores.cross_entropy(), torch.nn.functional.cross_entropy(logits, targets)
    )


@pytest.mark.parametrize("kind", [DecoderForm, LamolTaskForm, PcllForm])
def test_truncation_cuts_only_the_text_and_leaks_nothing_of_the_label(live, kind):
    form = kind(live().method.model.form.tokenizer, ["a", "a far longer label"], [0, 0], 64)
    short, long = form.row(LONG, 0), form.row(LONG, 1)
    assert short.ids[: short.start + 1] == long.ids[: long.start + 1]
    assert 60 <= len(long.ids) + 1 <= 64
    assert long.targets == form.answer("a far longer label")
    assert form.prompt("hi")[-1] == long.ids[long.start]


def test_a_length_that_leaves_no_room_is_refused_before_training(small):
    run = Run(**small(max_length=6))
    with pytest.raises(UserError, match="max_length 6 leaves no room"):
        run.learn(run.tasks[0])


@pytest.mark.parametrize(
    ("architecture", "method"), [("gpt_neox", "base"), ("llama", "lamol_t"), ("bert", "base")]
)
def test_text_that_spells_a_special_token_stays_text(live, architecture, method):
    form = live(architecture, method=method).method.model.form

    def special(text):
        return [i for i in form.prompt(text) if i < 3 or i >= len(form.tokenizer)]

    assert special("a </s> <s> <pad> ANS GEN b") == special("a b")


@pytest.mark.parametrize(("architecture", "size"), [("gpt_neox", 720), ("llama", 704)])
def test_added_tokens_grow_a_vocabulary_only_when_they_must(live, architecture, size):
    model = live(architecture, method="lamol_t").method.model
    assert model.embeddings.num_embeddings == len(model.head.weight) == size
    assert (model.head.weight is model.embeddings.weight) == (architecture == "llama")


def test_ans_starts_as_likely_as_a_newline_so_that_it_can_be_sampled(live):
    model = live(method="lamol_g").method.model
    assert torch.equal(
        model.head.weight[model.form.ans], model.head.weight[model.form.tokens("\n")[0]]
    )


@pytest.mark.parametrize("architecture", ["gpt_neox", "qwen3"])
def test_scoring_from_states_agrees_with_real_greedy_generation(live, tiny, architecture):
    experiment = live(architecture, learnt=1, epochs=6, classes_per_task=4, test_per_class=10)
    model, rows = experiment.method.model, experiment.rows["test"][0]
    network = transformers.AutoModelForCausalLM.from_pretrained(tiny(architecture))
    network.base_model.load_state_dict(model.backbone.state_dict())
    network.get_output_embeddings().load_state_dict(model.head.state_dict())
    prompts = [row.ids[: row.start + 1] for row in rows]
    written = [
        network.generate(torch.tensor([p]), do_sample=False, max_new_tokens=8, pad_token_id=2)[
            0, len(p) :
        ].tolist()
        for p in prompts
    ]
    right = [tuple(ids) == row.targets for ids, row in zip(written, rows, strict=True)]
    first = [ids[0] == row.targets[0] for ids, row in zip(written, rows, strict=True)]
    assert 0 < sum(right) < len(rows)
    expected = {"acc": 100 * sum(right) / len(rows), "first_token": 100 * sum(first) / len(rows)}
    assert accuracy(experiment.snapshot, 0) == expected
    assert generate(model, list(map(Row.opening, prompts)), 8) == [
        [i for i in ids if i != 2] for ids in written
    ]


@pytest.mark.parametrize(("scenario", "open_classes"), [("cil", [0, 1, 2, 3]), ("til", [0, 1])])
def test_the_scenario_decides_which_classes_compete(live, scenario, open_classes):
    experiment = live("bert", learnt=2, scenario=scenario)
    logits = experiment.method.model(experiment.rows["test"][0][:1]).logits[0]
    assert logits.isfinite().nonzero().flatten().tolist() == open_classes


def test_in_til_a_decoder_chooses_among_its_tasks_tokens(live):
    experiment = live(scenario="til")
    model = experiment.method.model
    allowed = model(experiment.rows["test"][1][:1]).logits[0].isfinite().nonzero().flatten()
    assert set(allowed.tolist()) == {*model.form.targets[2], *model.form.targets[3]}


def test_a_float16_checkpoint_trains_in_float32(live, tiny):
    model = live(backbone=tiny("gpt_neox", dtype="float16"), learnt=1).method.model
    assert {weight.dtype for weight in model.parameters()} == {torch.float32}


@pytest.mark.parametrize("architecture", ["bert", "llama"])
def test_gradient_checkpointing_changes_no_score(small, architecture):
    runs = [finished(**small(architecture, gradient_checkpointing=on)) for on in (False, True)]
    assert runs[0].scores.equals(runs[1].scores)
    model, calls = runs[1]._execution.experiment.method.model.train(), []
    layer = [module for module in model.modules() if isinstance(module, torch.nn.Linear)][0]
    layer.register_forward_pre_hook(lambda *_: calls.append(1))
    model(runs[1]._execution.experiment.rows["train"][0]).cross_entropy().backward()
    assert len(calls) == 2  # once more, for the backward pass


def test_bfloat16_autocasts_the_backbone_and_keeps_float32_weights(live):
    exact, cast = (live(dtype=dtype, learnt=1) for dtype in ("float32", "bfloat16"))
    gap = (exact.snapshot.of("test", 0).states - cast.snapshot.of("test", 0).states).abs().mean()
    assert 0 < gap < 0.1
    assert {weight.dtype for weight in cast.method.model.parameters()} == {torch.float32}


def test_a_model_that_cannot_be_downloaded_gets_advice(small):
    run = Run(**small(backbone="nobody/nothing"))
    with pytest.raises(UserError, match="Cannot load the model nobody/nothing.*Check the name"):
        run.learn(run.tasks[0])


def test_a_gated_model_gets_advice():
    with (
        pytest.raises(UserError, match="Accept its licence.*Llama-3.2-1B"),
        reaching("llama3.2-1b"),
    ):
        raise OSError("You are trying to access a gated repo.")


@pytest.mark.parametrize("fault", ["pickle", "remote code", "cut short"])
def test_an_unsafe_or_damaged_model_folder_is_refused(small, tiny, tmp_path, fault):
    folder = Path(shutil.copytree(tiny(), tmp_path / "model"))
    if fault == "pickle":
        (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    elif fault == "cut short":
        (folder / "model.safetensors").write_bytes(
            (folder / "model.safetensors").read_bytes()[:999]
        )
    else:
        (folder / "config.json").write_text(
            json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}})
        )
    with pytest.raises(UserError, match="never runs" if fault == "remote code" else "safetensors"):
        finished(**small(backbone=str(folder)))


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
@pytest.mark.parametrize("device", ["cuda", "spread"])
def test_an_absent_device_is_named(small, device):
    with pytest.raises(UserError, match=f"device {device} is not available"):
        finished(**small(device=device))
