"""Tiny random models, and small helpers for comparing them."""

from functools import cache

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from jlt_nb import Run, load_stream

ENCODERS = ("bert", "roberta")
DECODERS = ("gpt_neox", "llama", "qwen2", "qwen3")
SPECIAL = ["<s>", "<pad>", "</s>"]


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


def save_tiny(folder, architecture, dtype="float32", **changes):
    """Decoders have no pad token. GPT-NeoX's vocabulary is padded, and the other three are tied."""
    core, encoder = Tokenizer.from_str(_vocabulary()), architecture in ENCODERS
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
    if architecture in DECODERS[1:]:
        values |= {"num_key_value_heads": 1, "head_dim": 16}
    torch.manual_seed(0)
    auto = transformers.AutoModelForMaskedLM if encoder else transformers.AutoModelForCausalLM
    model = auto.from_config(transformers.AutoConfig.for_model(architecture, **values | changes))
    model.to(getattr(torch, dtype)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def weights(module):
    return {name: value.detach().clone() for name, value in module.named_parameters()}


def identical(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[k], second[k]) for k in first)


def finished(**settings):
    run = Run(**settings)
    run.finish()
    return run


def plain_logits(model, row):
    """One row's logits at its target positions, straight from the backbone and the head."""
    hidden = model.backbone(input_ids=torch.tensor([row.ids])).last_hidden_state[0]
    return model.head(hidden[row.start : row.start + len(row.targets)])
