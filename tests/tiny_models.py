"""Tiny random models, and small helpers for comparing them."""

import shutil
from functools import cache

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

from jlt_nb import Predictor, Run, load_stream
from jlt_nb.config.catalogue import METHODS

ENCODERS = ("bert", "roberta")
DECODERS = ("gpt_neox", "llama", "qwen2", "qwen3")
SPECIAL = ["<s>", "<pad>", "</s>"]
CHAT_TEMPLATE = (
    "{% for message in messages %}<s>{{ message.role }}\n{{ message.content }}</s>\n{% endfor %}"
    "{% if add_generation_prompt %}<s>assistant\n{% endif %}"
)
GROUPED = {"num_key_value_heads": 1, "head_dim": 16}
# What each architecture needs to be tiny, and to show what sets it apart.
OWN = dict.fromkeys(("llama", "qwen2", "qwen3", "mistral"), GROUPED) | {
    "albert": {"embedding_size": 16},
    "convbert": {"embedding_size": 32},
    "distilbert": {"hidden_dim": 64},
    "modernbert": {"local_attention": 8, "cls_token_id": 0, "sep_token_id": 2},
    "modernbert-decoder": {"cls_token_id": 0, "sep_token_id": 2, "pad_token_id": 1},
    "xlnet": {"d_head": 16, "d_inner": 64, "max_position_embeddings": ...},
    "opt": {"word_embed_proj_dim": 16, "ffn_dim": 64, "do_layer_norm_before": False},
    "gemma2": GROUPED | {"final_logit_softcapping": 1.0, "sliding_window": 8},
    "gemma3_text": GROUPED | {"sliding_window": 8},
    "granite": {"logits_scaling": 8.0, "embedding_multiplier": 12.0},
    "mixtral": GROUPED | {"num_local_experts": 3},
    "mamba": {"state_size": 4},
    "qwen3_5_text": GROUPED
    | {
        "layer_types": ["linear_attention", "full_attention"],
        "linear_key_head_dim": 8,
        "linear_value_head_dim": 8,
        "linear_num_key_heads": 2,
        "linear_num_value_heads": 2,
    },
}
VISION = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
WITH_VISION = {
    "gemma3": VISION | {"num_hidden_layers": 1, "image_size": 28, "patch_size": 14},
    "qwen3_5": {"hidden_size": 16, "intermediate_size": 16, "num_heads": 2, "depth": 1},
}


@cache
def _vocabulary():
    stream = load_stream("demo")
    texts = [row.text for task in stream.tasks for row in task.train]
    core = Tokenizer(models.BPE())
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=700, special_tokens=SPECIAL, initial_alphabet=pre_tokenizers.ByteLevel.alphabet()
    )
    core.train_from_iterator(
        texts + ["Input sentence: The Label: " + " ".join(stream.label_texts)] * 20, trainer
    )
    return core.to_str()


TRAINING_METHODS = [name for name in METHODS if name != "checkpoints"]
STEPLESS = ("klda", "klda_e", "ncm", "ranpac", "fecam")  # these take no gradient step


def save_tiny(folder, architecture, dtype="float32", **changes):
    """Decoders have no pad token. GPT-NeoX's vocabulary is padded, and the others are tied."""
    core = Tokenizer.from_str(_vocabulary())
    encoder = architecture in MODEL_FOR_MASKED_LM_MAPPING_NAMES
    if encoder or architecture == "llama":
        core.post_processor = processors.TemplateProcessing(
            single="<s> $A </s>" if encoder else "<s> $A", special_tokens=[("<s>", 0), ("</s>", 2)]
        )
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=core,
        bos_token="<s>",
        eos_token="</s>",
        pad_token="<pad>" if encoder else None,
    )
    values = {
        "vocab_size": 720 if architecture == "gpt_neox" else 700,
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "max_position_embeddings": 300,
        "bos_token_id": 0,
        "eos_token_id": 2,
        "pad_token_id": 1 if encoder else None,
        "initializer_range": 0.1,
        "tie_word_embeddings": architecture != "gpt_neox",
    }
    values |= OWN.get(architecture, OWN.get(f"{architecture}_text", {})) | changes
    values = {key: value for key, value in values.items() if value is not ...}
    if architecture in WITH_VISION:
        values = {"text_config": values, "vision_config": WITH_VISION[architecture]}
    torch.manual_seed(0)
    auto = transformers.AutoModelForMaskedLM if encoder else transformers.AutoModelForCausalLM
    auto = transformers.AutoModelForSeq2SeqLM if architecture == "t5" else auto
    auto = transformers.AutoModelForImageTextToText if architecture in WITH_VISION else auto
    model = auto.from_config(transformers.AutoConfig.for_model(architecture, **values))
    model.to(getattr(torch, dtype)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def weights(module):
    return {name: value.detach().clone() for name, value in module.named_parameters()}


def identical(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[k], second[k]) for k in first)


def small_options(method):
    """Few random features, and samples enough for a tiny task."""
    fields = getattr(METHODS[method].options, "model_fields", {})
    return {k: own for k, own in {"features": 32, "sample_ratio": 1}.items() if k in fields}


def finished(**settings):
    run = Run(**settings)
    run.finish()
    return run


def plain_logits(model, row):
    """One row's logits at its target positions, straight from the backbone and the head."""
    hidden = model.backbone(input_ids=torch.tensor([row.ids])).last_hidden_state[0]
    return model.head(hidden[row.start : row.start + len(row.targets)])


def assert_resumes(results, capsys, after=1, **settings):
    """Finish a run, and a copy of its folder as it was after some tasks. Returns the second."""
    whole = Run(**settings, results=results / "whole")
    for number, _ in enumerate(whole.steps(), 1):
        if number == after:
            shutil.copytree(results / "whole", results / "copy")
    again = finished(**settings, results=results / "copy")
    assert f"Resuming after task {after}" in capsys.readouterr().out
    assert whole.scores.equals(again.scores)
    assert identical(weights(trained(whole)), weights(trained(again)))
    return again


def packs(model):
    return model.extractor.packs(model.backbone)


def trained(run):
    return run._execution.experiment.method.evaluated


def assert_reloads(run, folder, jlt=None):
    """The saved predictor has the same features and predictions."""
    texts = [row.text for task in run.tasks for row in task.test[:1]]
    predictor = run.predictor(jlt)
    predictor.save(folder)
    loaded = Predictor.load(folder)
    assert loaded.predict(texts) == predictor.predict(texts)
    rows = run._execution.experiment.rows["test"][0]
    states = (model.encode(rows).states for model in (loaded._model, trained(run)))
    torch.testing.assert_close(*states, atol=1e-3, rtol=1e-3)
