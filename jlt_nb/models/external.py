"""Models and peft adapters that were trained elsewhere. Only their safetensors are read."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file
from torch import Tensor

from jlt_nb.config import hub
from jlt_nb.config.catalogue import location
from jlt_nb.errors import UserError
from jlt_nb.models import networks, staging
from jlt_nb.models.heads import LinearHead
from jlt_nb.models.model import Model
from jlt_nb.models.pretrained import Pretrained
from jlt_nb.models.rows import Row
from jlt_nb.models.trial_passes import trying
from jlt_nb.models.withholding import labels_of

ARCHITECTURE = ("model_type", "hidden_size", "num_hidden_layers")
TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json")
PEFT_PREFIX = "base_model.model."  # of the names in an adapter's file


class ExternalCheckpoint:
    """The model after some task. The constructor makes every check that needs no weights."""

    def __init__(self, name: str, pretrained: Pretrained, task_index: int) -> None:
        self.name = name
        self._pretrained = pretrained
        self.folder = hub.folder_of(name, hub.commit(name, None))
        self._adapter: dict[str, Any] | None = None  # its config
        self.labels: list[str] | None = None  # of an encoder's classification head
        with hub.reaching(name):
            if (self.folder / hub.ADAPTER_CONFIG).is_file():
                self._adapter = json.loads((self.folder / hub.ADAPTER_CONFIG).read_bytes())
                has_head = self._check_adapter(self._adapter or {})
            else:
                has_head = self._check_architecture()
            self._check_tokenizer()
            if has_head:
                self.labels = self._read_labels(task_index)

    def load(self) -> Any:
        """The network, with any adapter merged into its weights."""
        pretrained = self._pretrained
        folder = pretrained.folder if self._adapter else self.folder
        with hub.reaching(self.name):
            if self.labels is None:
                network, missing = pretrained.load(folder)
            else:
                auto = transformers.AutoModelForSequenceClassification
                network, missing = networks.load_network(auto, folder, num_labels=len(self.labels))
        if self._adapter:
            tensors = load_file(self.folder / hub.ADAPTER_WEIGHTS)
            missing = [name for name in missing if PEFT_PREFIX + name not in tensors]
            with trying(f"The adapter {self.name} does not fit {pretrained.settings.backbone}."):
                network = self._with_adapter(network, tensors)
        if missing:
            raise UserError(f"The checkpoint {self.name} lacks weights, such as {missing[0]}.")
        if len(network.get_input_embeddings().weight) < pretrained.tokenizer.vocab_size:
            raise self._other_tokenizer()
        return network.eval()

    def classes_of(self, label: str) -> list[int]:
        """The stream's classes that match this label of the checkpoint's head.

        In TIL there may be several.
        """
        stream = self._pretrained.stream
        names = zip(stream.classes, stream.label_texts, strict=True)
        return [index for index, spellings in enumerate(names) if label in spellings]

    def _check_adapter(self, config: dict[str, Any]) -> bool:
        """Returns whether the adapter has a classification head."""
        if not (self.folder / hub.ADAPTER_WEIGHTS).is_file():
            raise UserError(f"{self.name} has no {hub.ADAPTER_WEIGHTS}. Only safetensors are read.")
        base = config.get("base_model_name_or_path") or ""
        backbone = location(self._pretrained.settings.backbone)
        are_hub_ids = all(
            name.count("/") == 1 and not Path(name).is_dir() for name in (base, backbone)
        )
        if are_hub_ids and Path(base).name.lower() != Path(backbone).name.lower():
            raise UserError(f"The adapter {self.name} is for {base}, and `backbone` is {backbone}.")
        return config.get("task_type") == "SEQ_CLS"

    def _check_architecture(self) -> bool:
        """Returns whether the model has a classification head."""
        config = networks.load_config(self.folder)
        for key in ARCHITECTURE:
            found = getattr(config.get_text_config(), key, None)
            expected = getattr(self._pretrained.config, key, None)
            if found != expected:
                raise UserError(
                    f"The checkpoint {self.name} has {key} {found}, and the backbone has "
                    f"{expected}. Set `backbone` to the model that the training started from."
                )
        return any("ForSequenceClassification" in name for name in config.architectures or ())

    def _check_tokenizer(self) -> None:
        """Texts are read with the backbone's tokenizer. A checkpoint's may only add tokens."""
        if any((self.folder / name).is_file() for name in TOKENIZER_FILES):
            theirs = networks.load_tokenizer(self.folder).get_vocab()
            if not self._pretrained.tokenizer.get_vocab().items() <= theirs.items():
                raise self._other_tokenizer()

    def _other_tokenizer(self) -> UserError:
        backbone = self._pretrained.settings.backbone
        return UserError(f"The checkpoint {self.name} has another tokenizer than {backbone}.")

    def _read_labels(self, task_index: int) -> list[str]:
        """The head's labels. Every class of the tasks that it has learnt must be among them."""
        pretrained = self._pretrained
        if pretrained.kind == "decoder" or networks.is_t5_like(pretrained.config):
            raise UserError(
                f"{self.name} has a classification head on a decoder. A decoder is scored by its "
                "LM head, so its checkpoints must be causal language models."
            )
        if not (self.folder / "config.json").is_file():
            raise UserError(
                f"The adapter {self.name} has a head, and no config.json to name its labels. "
                "Save one beside it, with model.config.save_pretrained."
            )
        names = networks.load_config(self.folder).id2label
        labels = [str(names[index]) for index in sorted(names)]
        matched = {index for label in labels for index in self.classes_of(label)}
        stream = pretrained.stream
        for task in stream.tasks[: task_index + 1]:
            for index in labels_of(task, stream):
                if index not in matched:
                    raise UserError(
                        f"The head of {self.name} has no label {stream.classes[index]!r}, which is "
                        f"a class of task {task.index + 1}. Its labels start with {labels[:3]}. "
                        "Set id2label in its config.json to the classes' names."
                    )
        return labels

    def _with_adapter(self, network: Any, tensors: dict[str, Tensor]) -> Any:
        import peft

        config: Any = peft.PeftConfig.from_pretrained(str(self.folder))
        if config.is_prompt_learning:
            raise UserError(f"{self.name} is a learnt prompt, which cannot be merged into weights.")
        config.task_type = None  # so that peft needs nothing of the network but its layers
        config.megatron_config = None  # which would import a module that the file names
        config.base_model_name_or_path = None
        if network.base_model is network:
            # An adapter that was trained with a head has a prefix, such as "roberta.", to remove.
            inner_prefix = f"{PEFT_PREFIX}{network.base_model_prefix}."
            tensors = {name.replace(inner_prefix, PEFT_PREFIX): tensors[name] for name in tensors}
        if networks.is_t5_like(network.config):  # whose decoder is not loaded
            tensors = {name: tensors[name] for name in tensors if ".decoder." not in name}
        adapted = peft.get_peft_model(network, config)
        outcome: Any = peft.set_peft_model_state_dict(adapted, tensors)
        unused = outcome.unexpected_keys
        if unused:
            raise ValueError(f"it has no layer for {unused[0]}")
        return adapted.merge_and_unload()


class ClassifierModel(Model):
    """An encoder with a classification head of its own. A row's state is that head's logits."""

    network: Any

    def states(self, rows: Sequence[Row], shift: Tensor | None = None) -> Tensor:
        if len(rows) > 1 and not self.extractor.traits.can_batch:
            return torch.cat([self.states([row]) for row in rows])
        batch = self.collated(rows)
        inputs = {"input_ids": batch.ids, "attention_mask": batch.is_token.long()}
        if self.extractor.separator is not None:
            inputs["token_type_ids"] = staging.segment_ids(batch.ids, self.extractor.separator)
        with self.precision():
            return self.network(**inputs).logits.float()


def classifier_model(network: Any, source: ExternalCheckpoint, like: Model) -> ClassifierModel:
    """The checkpoint's own head, over all its labels.

    Predicting a label that the stream lacks counts as a wrong answer.
    """
    labels = source.labels or []
    columns = []
    classes = []
    for column, label in enumerate(labels):
        for index in source.classes_of(label) or [-1]:
            columns.append(column)
            classes.append(index)
    selection = torch.eye(len(labels))[columns]
    head = LinearHead(selection, torch.zeros(len(columns)), torch.tensor(classes), of_classes=True)
    head = head.to(like.device)
    model = ClassifierModel(like.backbone, head, like.form, extractor=like.extractor, til=like.til)
    model.network = network
    model.width = len(labels)
    model.seen.copy_(like.seen)
    return model.eval()
