"""From a run's settings to models on its pretrained backbone."""

import copy
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import torch
from torch import nn

from jlt_nb.config import hub
from jlt_nb.config.catalogue import location
from jlt_nb.config.combinations import check_backbone_kind
from jlt_nb.config.settings import Settings
from jlt_nb.data.stream import Stream
from jlt_nb.errors import UserError, warn
from jlt_nb.models import adapters, networks, precision, suitability, trial_passes
from jlt_nb.models.blocks import evenly_spaced
from jlt_nb.models.devices import pick_device
from jlt_nb.models.extractor import FeatureExtractor
from jlt_nb.models.forms import Form, Wording
from jlt_nb.models.heads import TaskHeads
from jlt_nb.models.model import Model
from jlt_nb.models.withholding import visible_stream
from jlt_nb.speed import speed_up

# In tokens. It leaves room for generated texts, and for longer texts that a predictor is given.
LEAST_AUTOMATIC_LENGTH = 128
TRIED_TEXTS = 20  # on which bfloat16 is compared with float32

F = TypeVar("F", bound=Form)
M = TypeVar("M", bound=Model)


class Pretrained:
    """The pretrained backbone that a run's settings name. Loading it also checks it.

    A method can read this object, so `stream` hides its examples.
    A method that `sees_all_data` may read the training ones.
    """

    def __init__(self, settings: Settings, stream: Stream) -> None:
        self.settings = settings
        self.stream = visible_stream(stream, settings.traits.sees_all_data)
        self.device = pick_device(settings.device)
        name = settings.backbone
        commit = hub.commit(name, settings.revision)
        self.folder: Path = hub.folder_of(name, commit)
        with hub.reaching(name, commit):
            config = networks.load_config(self.folder)
            self.kind = networks.declared_kind(name, config)
            check_backbone_kind(settings, self.kind)
            self.tokenizer = networks.load_tokenizer(self.folder)
        self.config = config.get_text_config()
        suitability.check_vocabulary(name, self.tokenizer, stream)
        self._whole_stream: Stream | None = stream  # until `drop_examples`
        with trial_passes.trying(
            f"{name}, a {config.model_type} model, cannot be run on plain text."
        ):
            network, self._length_limit = self._checked_network(stream)
            self.extractor = self._checked_extractor(network)
        self._unused_networks = [network]
        self._shared_networks: dict[int, Any] = {}  # under LoRA, by the number of added tokens
        self._forms: dict[type, Any] = {}
        self._float32_attention = False
        # Each module's original tensors and attributes, to tell later what a method has added.
        self.pretrained_tensors: WeakKeyDictionary[nn.Module, list[str]] = WeakKeyDictionary()
        self.loaded_attributes: dict[type, set[str]] = {}
        self.about: dict[str, Any] = {
            "id": location(name),
            "kind": self.kind,
            "parameters": network.num_parameters(),
            "revision": commit or hub.fingerprint(name),
        }

    @property
    def width(self) -> int:
        """The width of the backbone's last states."""
        return self.extractor.traits.width

    @cached_property
    def classes_by_task(self) -> Sequence[range]:
        """The classes that each task brings. In DIL the first task brings them all."""
        tasks = self.stream.tasks[:1] if self.settings.shares_labels else self.stream.tasks
        return [task.classes for task in tasks]

    def drop_examples(self) -> None:
        """Call once the model is built, so that a method cannot reach the examples through this.

        Until then they are needed to set a form's `max_length`.
        """
        self._whole_stream = None

    def form(self, kind: type[F]) -> F:
        """An input form for this stream. Unless `max_length` is set, it fits the longest text."""
        if kind not in self._forms:
            form = self._form_of_length(kind, self._length_limit)
            if self.settings.max_length is None:
                form = self._form_of_length(
                    kind, min(self._automatic_length(form), form.max_length)
                )
            self._check_labels_differ(form)
            self._forms[kind] = form
        return self._forms[kind]

    def model(self, form: Form, depths: int = 1) -> Model:
        """A model with the pretrained weights, and with the head that `form` calls for.

        `depths` is a number of evenly spaced blocks, the last one included. Each state is the
        concatenation of their outputs.
        """
        lora = self.settings.lora
        network = self._network_for(form)
        backbone = network.base_model
        if form.writes_labels:
            head = network.get_output_embeddings()
            if lora or self.settings.jlt_in_training:
                _untie(head)
        else:
            head = self.task_heads()
        if lora:
            added = range(len(form.tokenizer), len(form.tokenizer) + form.added_tokens)
            self.about["lora_targets"] = adapters.adapt(backbone, lora, added)
        blocks = evenly_spaced(backbone, depths)
        extractor = trial_passes.with_inner_blocks(self.extractor, backbone, self.tokenizer, blocks)
        return self.assemble(backbone, head, form, extractor=extractor)

    def task_heads(self) -> TaskHeads:
        return TaskHeads(self.width, list(map(len, self.classes_by_task))).to(self.device)

    def assemble(
        self,
        backbone: nn.Module,
        head: nn.Module,
        form: Form,
        extractor: FeatureExtractor | None = None,
    ) -> Model:
        """A model made of parts that exist already."""
        extractor = extractor or self.extractor
        model = Model(
            backbone, head, form, extractor=extractor, til=self.settings.tells_task
        ).eval()
        if self._float32_attention:
            precision.keep_attention_in_float32(backbone)
        elif extractor.autocast and self._whole_stream:
            examples = [example for task in self._whole_stream.tasks for example in task.train]
            texts = [example.text for example in suitability.sample_of(examples, TRIED_TEXTS)]
            rows = [form.unlabelled_row(text) for text in texts]
            name = self.settings.backbone
            self._float32_attention = precision.needs_float32_attention(model, rows, name)
        for module in model.modules():
            self.pretrained_tensors.setdefault(module, [*module._parameters, *module._buffers])
            self.loaded_attributes.setdefault(type(module), set()).update(vars(module))
        config = model.backbone.config
        self.loaded_attributes.setdefault(type(config), set()).update(vars(config))
        return model

    def as_class(self, model: Model, kind: type[M]) -> M:
        """A model's parts, in a model of another class."""
        parts = model.backbone, model.head, model.form
        rebuilt = kind(*parts, extractor=model.extractor, til=model.til).eval()
        self.pretrained_tensors[rebuilt] = list(model._buffers)
        return rebuilt

    def load(self, folder: Path) -> tuple[Any, list[str]]:
        """A network of the backbone's kind, and the weights that its files lack."""
        device_map = "balanced" if self.settings.device == "spread" else None
        with hub.reaching(self.settings.backbone):
            return networks.load_for_kind(folder, self.kind, device_map=device_map)

    def on_device(self, network: Any) -> Any:
        if self.settings.device == "spread":
            return network
        return network.to(self.device)

    def _checked_network(self, stream: Stream) -> tuple[Any, int]:
        """The network, checked to be an encoder or a decoder, and its limit on a row's length."""
        name = self.settings.backbone
        tokenizer = self.tokenizer
        texts = list({example.text for task in stream.tasks for example in task.train + task.test})
        wanted = self.settings.max_length or self._more_than_any_row(texts)
        stated = suitability.stated_length(self.config, tokenizer) or wanted
        network, missing = self.load(self.folder)
        if tokenizer.vocab_size > len(network.get_input_embeddings().weight):
            raise UserError(f"The tokenizer of {name} has more tokens than its model has.")
        # Near the length limit, test on the CPU: an index error on a GPU breaks the CUDA context.
        if 2 * wanted < stated:
            self.on_device(network)
        if self.kind == "decoder" and suitability.reads_ahead(network, tokenizer):
            self.kind = "encoder"
            check_backbone_kind(self.settings, self.kind)
            warn(f"{name} attends to later tokens, so it is used as an encoder.")
            del network
            return self._checked_network(stream)
        if missing:
            raise UserError(f"{name} lacks weights, such as {missing[0]}.")
        if self.kind == "encoder":
            suitability.check_encoder(name, network, tokenizer)
        longest_text = max(map(len, texts))
        length = suitability.usable_length(network, tokenizer, min(wanted, stated), longest_text)
        if self.settings.max_length and length < wanted:
            raise UserError(f"{name} reads at most {length} tokens. Lower max_length.")
        return self.on_device(network), length

    def _more_than_any_row(self, texts: list[str]) -> int:
        """A number of tokens that is enough for any form."""

        def most_tokens(strings: Sequence[str]) -> int:
            return max(map(len, self.tokenizer(list(strings), verbose=False)["input_ids"]))

        tokens = most_tokens(texts)
        if self.stream.relations:  # the prompt repeats the entities, which may be most of the text
            tokens *= 2
        tokens += most_tokens(self.stream.label_texts) + LEAST_AUTOMATIC_LENGTH
        if self.settings.prompt or self.settings.chat:
            return max(tokens, suitability.stated_length(self.config, self.tokenizer) or 4 * tokens)
        return tokens

    def _checked_extractor(self, network: Any) -> FeatureExtractor:
        settings = self.settings
        is_decoder = self.kind == "decoder"
        extractor = trial_passes.checked_extractor(
            network.base_model, self.tokenizer, is_decoder=is_decoder, speedups=settings.speedups
        )
        if is_decoder:
            transform = trial_passes.find_logit_transform(
                settings.backbone, network, self.tokenizer
            )
            traits = replace(extractor.traits, logit_transform=transform)
            extractor = replace(extractor, traits=traits)
        elif settings.pair_columns and settings.prompt is None:
            extractor = replace(extractor, separator=suitability.pair_separator(self.tokenizer))
        return replace(extractor, autocast=settings.dtype == "bfloat16")

    def _form_of_length(self, kind: type[F], length: int) -> F:
        settings = self.settings
        stream = self.stream
        class_tasks = [task for task, classes in enumerate(self.classes_by_task) for _ in classes]
        task_names = [task.name or str(task.index + 1) for task in stream.tasks]
        wording = Wording(settings.prompt, settings.chat, settings.pair_columns, task_names)
        return kind(
            self.tokenizer, stream.label_texts, class_tasks, length, stream.relations, wording
        )

    def _automatic_length(self, form: Form) -> int:
        if self._whole_stream is None:
            return max(known.max_length for known in self._forms.values())
        lengths = [
            form.length(example.text, form.class_tasks[example.label])
            for task in self._whole_stream.tasks
            for example in task.train + task.test
        ]
        return max(LEAST_AUTOMATIC_LENGTH, *lengths)

    def _check_labels_differ(self, form: Form) -> None:
        """Only in TIL may two tasks have labels with the same tokens."""
        tasks = form.class_tasks if self.settings.tells_task else [0] * len(form.targets)
        keys = list(zip(tasks, form.targets, strict=True))
        for key, count in Counter(keys).items():
            if count > 1:
                names = [
                    name for label, name in enumerate(self.stream.classes) if keys[label] == key
                ]
                raise UserError(f"A decoder would write the labels {names} alike. Rename one.")

    def _network_for(self, form: Form) -> Any:
        """A network with the pretrained weights. Under LoRA, all such networks share them."""
        if not self.settings.lora:
            return self._prepared(form)
        if form.added_tokens not in self._shared_networks:
            network = self._prepared(form)
            adapters.share(network)
            self._shared_networks[form.added_tokens] = network
        return copy.deepcopy(self._shared_networks[form.added_tokens])

    def _prepared(self, form: Form) -> Any:
        if self._unused_networks:
            network = self._unused_networks.pop()
        else:
            network = self.on_device(self.load(self.folder)[0])
        if self.settings.gradient_checkpointing:
            # transformers renamed this method during version 5.
            renamed = getattr(network, "activation_checkpointing_enable", None)
            with trial_passes.trying(f"{self.settings.backbone} has no gradient_checkpointing."):
                (renamed or network.gradient_checkpointing_enable)()
        if form.added_tokens:
            _add_tokens(network, form)
        if self.settings.speedups:
            speed_up(network)
        return network


def _untie(head: nn.Module) -> None:
    """Give an LM head weights of its own, so that training it leaves the embeddings alone."""
    for name, weight in list(head.named_parameters()):
        setattr(head, name, nn.Parameter(weight.detach().clone()))


@torch.no_grad()
def _add_tokens(network: Any, form: Form) -> None:
    """Make embeddings for LAMOL's ANS and generation tokens.

    The embedding matrix grows only if it has too few spare rows.
    """
    first = len(form.tokenizer)
    end = first + form.added_tokens
    known_count = min(first, network.get_input_embeddings().num_embeddings)
    if end > network.get_input_embeddings().num_embeddings:
        network.resize_token_embeddings(end, mean_resizing=False)
    generator = torch.Generator().manual_seed(0)
    for layer in (network.get_output_embeddings(), network.get_input_embeddings()):
        known = layer.weight[:known_count]
        noise = torch.randn(end - first, known.shape[1], generator=generator).to(known.device)
        layer.weight[first:end] = known.mean(dim=0) + 0.1 * known.std(dim=0) * noise
        # ANS starts as a copy of the newline's embedding, since both end a text.
        # Started from the mean embedding, ANS needs long training to be among the top k tokens.
        # After a short first task, no sample would contain it.
        layer.weight[first] = known[form.tokens("\n")[-1]]
