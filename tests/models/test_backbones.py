"""Any architecture either works as it does in transformers, or is refused with the cause."""

import io
import json
import shutil
from pathlib import Path

import pytest
import sentencepiece
import torch
import transformers
from tiny_models import assert_reloads, assert_resumes, finished, packs, trained

from jlt_nb import Predictor, UserError, load_stream
from jlt_nb.config.hub import reaching
from jlt_nb.data.stream import Example, Stream, Task
from jlt_nb.models import suitability, trial_passes
from jlt_nb.models.forms import EncoderForm
from jlt_nb.models.generation import generate
from jlt_nb.models.networks import load_network
from jlt_nb.models.rows import Row
from jlt_nb.speed.cpu import packing

ENCODERS = ("bert", "roberta", "albert", "distilbert", "deberta-v2", "modernbert", "xlnet")
DECODERS = ("gpt_neox", "llama", "qwen2", "qwen3", "qwen3_5", "gpt2", "opt", "bloom", "mamba")
DECODERS += ("gemma2", "gemma3", "granite", "cohere", "mixtral")
SHORT = {"tasks": 2, "train_per_class": 2, "test_per_class": 2}
LONG = "pack my box with five dozen liquor jugs " * 40

pytestmark = pytest.mark.filterwarnings("ignore:.*attends to later")


@pytest.mark.parametrize("architecture", ENCODERS + DECODERS)
def test_it_trains_measures_resumes_and_is_saved(small, tmp_path, capsys, architecture):
    settings = small(architecture, **SHORT, jlt=["per_task", "anchored"])
    run = assert_resumes(tmp_path, capsys, **settings)
    assert run.record.model["kind"] == ("encoder" if architecture in ENCODERS else "decoder")
    assert (run.features(0).values != run.features(2).values).any()
    assert_reloads(run, tmp_path / "saved", "anchored")


@pytest.mark.parametrize("architecture", DECODERS)
def test_a_decoder_has_its_own_loss_gradient_and_continuation(live, tiny, architecture):
    experiment = live(architecture, **SHORT)
    model, rows = experiment.method.model, experiment.rows["train"][0][1:3]
    network = transformers.AutoModelForCausalLM.from_pretrained(tiny(architecture))

    def own(ids):
        return network(input_ids=torch.tensor([ids]), use_cache=False).logits[0]

    logits = torch.cat([own(row.ids)[row.start :] for row in rows])
    scores = model(rows)
    torch.testing.assert_close(scores.logits, logits, atol=1e-4, rtol=1e-4)
    (scores.cross_entropy() + torch.nn.functional.cross_entropy(logits, scores.targets)).backward()
    torch.testing.assert_close(model.head.weight.grad, network.get_output_embeddings().weight.grad)

    prompts = [list(rows[0].ids[:9]), list(rows[1].ids[5:8])]
    for prompt, written in zip(
        prompts, generate(model, list(map(Row.opening, prompts)), 3), strict=True
    ):
        assert written and written == own(prompt + written).argmax(1)[len(prompt) - 1 : -1].tolist()


@pytest.mark.parametrize(
    ("architecture", "method"),
    [("opt", "klda"), ("opt", "pcll"), ("gemma3", "lamol_t"), ("qwen3_5", "seq_star")],
)
def test_methods_that_need_the_width_of_a_state_get_it(small, architecture, method):
    options = {"klda": {"features": 16}, "seq_star": {}}.get(method, {"sample_ratio": 0.25})
    settings = small(architecture, **SHORT, method=method, method_options=options)
    assert finished(**settings).record.status == "finished"


def test_seq_stars_warm_up_has_the_cap_and_its_linear_heads_do_not(live):
    method = live("gemma2", method="seq_star", method_options={"cosine": False}).method
    form = live("gemma2").method.model.form
    warming = method.pretrained.assemble(method.model.backbone, method._lm_head, form)
    states, tasks = 100 * torch.randn(2, 32), torch.zeros(2, dtype=torch.long)
    assert (
        warming.logits(states, tasks).max() <= 1 < method.model.logits(states, tasks, seen=3).max()
    )


def test_a_head_that_is_more_than_a_linear_layer_is_refused(live):
    with pytest.raises(UserError, match="modernbert-decoder does not get its logits from one"):
        live("modernbert-decoder")


def test_a_decoder_that_reads_ahead_is_an_encoder(live, tiny):
    backbone = tiny("gemma3_text", use_bidirectional_attention=True)
    with pytest.warns(UserWarning, match="used as an encoder"):
        assert not live(backbone=backbone).method.model.form.writes_labels
    with pytest.raises(UserError, match="needs a decoder"):
        live(backbone=backbone, method="lamol_g")


def test_an_encoder_whose_feature_cannot_see_the_text_is_refused(live, tiny):
    with pytest.raises(UserError, match="causal encoder"):
        live(backbone=tiny("bert", is_decoder=True))


def test_a_model_that_needs_more_than_text_is_refused_with_the_cause(live):
    with pytest.raises(UserError, match="xmod model, cannot be run on plain text.*language"):
        live("xmod")


@pytest.mark.parametrize("architecture", ["convbert", "fnet"])
def test_where_padding_would_change_a_row_each_row_passes_alone(live, architecture):
    experiment = live(architecture, learnt=1, **SHORT)
    model, rows = experiment.method.model, experiment.rows["test"][0]
    alone = [model.backbone(torch.tensor([row.ids])).last_hidden_state[0, 0] for row in rows]
    torch.testing.assert_close(model.encode(rows).features, torch.stack(alone))


def test_packing_is_given_up_where_it_disagrees_and_only_there(live, monkeypatch):
    model = live("llama").method.model
    generate(model, [Row.opening([5, 6])], 1)
    assert packs(model) and model.extractor.traits.supports_kv_cache
    monkeypatch.setattr(packing, "PACKABLE", ("mamba",))  # which cannot take a tree's mask
    assert not packs(live("mamba").method.model)


def test_the_checks_move_no_random_stream(live):
    model = live("xlnet").method.model
    model.backbone.register_forward_hook(lambda *_: (torch.rand(1), None)[1])
    before = torch.get_rng_state()
    trial_passes.checked_extractor(model.backbone, model.form.tokenizer, is_decoder=False)
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize(
    ("architecture", "positions", "limit"), [("roberta", 130, 128), ("gpt2", 70, 70)]
)
def test_the_limit_on_length_is_the_true_one(live, tiny, architecture, positions, limit):
    backbone = tiny(architecture, max_position_embeddings=positions)
    for length in (limit + 1, positions + 50):
        with pytest.raises(UserError, match=f"at most {limit} tokens"):
            live(backbone=backbone, max_length=length)
    model = live(backbone=backbone, max_length=limit).method.model
    assert model.encode([model.form.row(LONG, 0)]).states.isfinite().all()


def without_tokenizer(folder, copy):
    return Path(shutil.copytree(folder, copy, ignore=shutil.ignore_patterns("tokenizer*")))


@pytest.mark.parametrize("architecture", ["bert", "roberta", "deberta-v2", "gpt_neox", "gemma2"])
def test_a_folder_with_no_tokenizer_is_refused(live, tiny, tmp_path, architecture):
    with pytest.raises(UserError, match="tokenizer"):
        live(backbone=str(without_tokenizer(tiny(architecture), tmp_path / "model")))


def test_a_tokenizer_that_knows_few_words_gets_a_warning():
    words = {
        word: i for i, word in enumerate(["[UNK]", "[CLS]", "[SEP]", "[PAD]", "[MASK]", "wake"])
    }
    task = Task(0, range(1), ("a",), (Example("wake", 0), Example("будить", 0)), ())
    stream = Stream("x", ("a",), ("a",), (task,))
    with pytest.warns(UserWarning, match="knows 40%"):
        suitability.check_vocabulary("x", transformers.BertTokenizer(vocab=words), stream)


def test_another_models_tokenizer_is_refused(live, tiny):
    with pytest.raises(UserError, match="more tokens than its model"):
        live(backbone=tiny("bert", vocab_size=600))


def test_a_tokenizer_with_no_offsets_cuts_a_text_to_fit(tmp_path):
    letters = "abcdefghijklmnopqrstuvwxyz"
    (tmp_path / "vocab").write_text("".join(f"{c} 1\n{c}@@ 1\n" for c in letters))
    (tmp_path / "codes").write_text("")
    tokenizer = transformers.BertweetTokenizer(str(tmp_path / "vocab"), str(tmp_path / "codes"))
    ids = EncoderForm(tokenizer, ["a"], [0], 11).prompt(LONG)
    assert ids == tokenizer("pack my box")["input_ids"] and len(ids) == 11


def test_deberta_v3s_sentencepiece_file_is_a_tokenizer(small, tiny, tmp_path):
    folder, model = without_tokenizer(tiny("deberta-v2"), tmp_path / "model"), io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(row.text for task in load_stream("demo").tasks for row in task.train),
        model_writer=model,
        vocab_size=200,
        minloglevel=2,
        num_threads=1,
    )
    (folder / "spm.model").write_bytes(model.getvalue())
    (folder / "tokenizer_config.json").write_text('{"vocab_type": "spm"}')
    form = trained(finished(**small(backbone=str(folder), **SHORT))).form
    assert form.tokenizer.decode(form.tokens("wake me up")) == "wake me up"


def test_a_repository_with_only_pickled_weights_is_refused_and_not_converted(monkeypatch):
    utils, asked = transformers.modeling_utils, []
    monkeypatch.setattr(utils, "is_offline_mode", lambda: False)
    monkeypatch.setattr(utils, "cached_file", lambda *_, **__: None)
    monkeypatch.setattr(utils, "auto_conversion", lambda *_, **__: asked.append(1) or (None,) * 3)
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    monkeypatch.setattr("jlt_nb.models.networks._check_files", lambda *_: None)
    config = transformers.BertConfig()
    with pytest.raises(OSError):
        transformers.BertModel.from_pretrained("a/b", config=config, use_safetensors=True)
    assert asked.pop()
    with pytest.raises(UserError, match="weights as safetensors"), reaching("a/b"):
        load_network(transformers.BertModel, "a/b", config=config)
    assert not asked


def test_a_pickle_that_a_config_names_is_not_read(live, tiny, tmp_path):
    config = Path(shutil.copytree(tiny(), tmp_path / "model"), "config.json")
    torch.save({}, config.with_name("adapter_model.bin"))
    named = {"transformers_weights": "adapter_model.bin"}
    config.write_text(json.dumps(json.loads(config.read_text()) | named))
    with pytest.raises(UserError, match="not safetensors"):
        live(backbone=str(config.parent))


def test_a_pickle_that_an_index_names_is_not_read(live, tiny, tmp_path):
    folder = shutil.copytree(tiny(), tmp_path / "model")
    (folder / "model.safetensors").rename(folder / "part.bin")
    index = {"metadata": {}, "weight_map": {"embed_out.weight": "part.bin"}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    with pytest.raises(UserError, match="not safetensors"):
        live(backbone=str(folder))


def test_a_predictor_that_has_lost_its_tokenizer_is_refused(small, tmp_path):
    finished(**small("bert", **SHORT)).predictor().save(tmp_path / "saved")
    with pytest.raises(UserError, match="lacks its tokenizer"):
        Predictor.load(without_tokenizer(tmp_path / "saved", tmp_path / "copy"))
