"""From a backbone's name to a `Model`. Only safetensors are read, and no remote code is run."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import torch
import transformers
from torch import nn
from transformers.models.auto import modeling_auto

from jlt_nb.catalogue import Kind, known_kind
from jlt_nb.data.stream import Stream
from jlt_nb.errors import UserError
from jlt_nb.models.fast.linear import speed_up
from jlt_nb.models.forms import Form
from jlt_nb.models.gpus import installed_gpus, visible_gpus
from jlt_nb.models.heads import TaskHeads
from jlt_nb.models.hub import location, reaching, revision
from jlt_nb.models.model import Model
from jlt_nb.settings import Settings
from jlt_nb.training import seeded


def pick_device(name: str) -> torch.device:
    """The device for a setting. A spread model starts on the first GPU."""
    wants_cuda = name not in ("cpu", "mps")
    if wants_cuda and not torch.cuda.is_available() and visible_gpus() and installed_gpus():
        raise UserError(
            f"This machine has a GPU that torch {torch.__version__} cannot use: {_why_no_cuda()} "
            "Install a torch build that suits the driver (https://pytorch.org/get-started), "
            "or set device=cpu."
        )
    if name == "auto":
        name = "mps" if torch.backends.mps.is_available() else "cpu"
        name = "cuda" if torch.cuda.is_available() else name
    device = torch.device("cuda" if name == "spread" else name)
    gpus = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    if device.type != "cpu" and (device.index or 0) >= gpus[device.type]:
        raise UserError(f"device {name} is not available to torch here. Use device=auto or cpu.")
    return device


def _why_no_cuda() -> str:
    try:
        torch.cuda.init()
    except (AssertionError, RuntimeError) as error:  # the first is from a build without CUDA
        return f"{str(error).partition('. ')[0].rstrip('.')}."
    return "CUDA finds no device."


@contextmanager
def quietly() -> Iterator[None]:
    """Hide the loader's progress bars, and its notes on the pretraining heads that go unused."""
    logging = transformers.logging
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


def load_network(auto: Any, where: Any, **options: Any) -> Any:
    """Float32 weights from safetensors, with none of the code that transformers can fetch.

    Compiled kernels are such code. They come by default on CUDA, when config.json names one, and
    when certain architectures are built or run. The variable outlives loading for the last case.
    """
    os.environ["USE_HUB_KERNELS"] = "NO"
    refusal = FileNotFoundError("jlt_nb runs no kernel from the Hub")
    fetcher = "transformers.integrations.hub_kernels.get_kernel"
    with quietly(), patch(fetcher, side_effect=refusal, create=True):
        return auto.from_pretrained(
            where,
            dtype=torch.float32,
            use_safetensors=True,
            trust_remote_code=False,
            use_kernels=False,
            attn_implementation=None,
            experts_implementation=None,
            **options,
        )


class Pretrained:
    """The pretrained backbone that settings name, and models built on it for one stream."""

    def __init__(self, settings: Settings, stream: Stream) -> None:
        self.settings, self.stream = settings, stream
        self.device = pick_device(settings.device)
        self.config = self._load(transformers.AutoConfig)
        self.kind = self._kind()
        settings.check_kind(self.kind)
        self.tokenizer = self._load(transformers.AutoTokenizer)
        limit = min(
            getattr(self.config, "max_position_embeddings", None) or 10**9,
            self.tokenizer.model_max_length,
        )
        if settings.max_length > limit:
            raise UserError(f"{settings.backbone} reads at most {limit} tokens. Lower max_length.")
        self.about: dict[str, Any] = {"id": location(settings.backbone), "kind": self.kind}

    def form(self, kind: type[Form]) -> Form:
        stream = self.stream
        class_tasks = [task.index for task in stream.tasks for _ in task.classes]
        form = kind(
            self.tokenizer,
            stream.label_texts,
            class_tasks,
            self.settings.max_length,
            stream.relations,
        )
        til = self.settings.scenario == "til"  # where tasks may share a label
        keys = [(t if til else 0, own) for t, own in zip(class_tasks, form.targets, strict=True)]
        for key, count in Counter(keys).items():
            if count > 1:
                same = [n for n, k in zip(stream.classes, keys, strict=True) if k == key]
                raise UserError(f"A decoder would write the labels {same} alike. Rename one.")
        return form

    def model(self, form: Form) -> Model:
        """The pretrained weights, in float32, with the head that `form` calls for."""
        spread = self.settings.device == "spread"
        auto = (
            transformers.AutoModelForCausalLM if self.kind == "decoder" else transformers.AutoModel
        )
        name, device_map = self.settings.backbone, "balanced" if spread else None
        with reaching(name), seeded(0):  # what it draws depends on the device
            network, report = load_network(
                auto, location(name), output_loading_info=True, device_map=device_map
            )
        if lacking := sorted(key for key in report["missing_keys"] if "pooler" not in key):
            raise UserError(f"{self.settings.backbone} lacks weights, such as {lacking[0]}.")
        if not spread:
            network.to(self.device)
        if getattr(network, "pooler", None) is not None:
            network.pooler = None
        self.about |= {
            "parameters": network.num_parameters(),
            "revision": revision(self.settings.backbone),
        }
        if self.settings.gradient_checkpointing:
            # transformers renamed this method during version 5.
            renamed = getattr(network, "activation_checkpointing_enable", None)
            (renamed or network.gradient_checkpointing_enable)()
        if form.added_tokens:
            _add_tokens(network, form)
        speed_up(network)
        if not form.writes_labels:
            return self.around(network.base_model, self.task_heads(), form)
        head = network.get_output_embeddings()
        if self.settings.jlt_in_training:  # a tied head would drag the embeddings along
            head.weight = nn.Parameter(head.weight.detach().clone())
        return self.around(network.base_model, head, form)

    def task_heads(self) -> TaskHeads:
        sizes = [len(task.classes) for task in self.stream.tasks]
        return TaskHeads(self.config.hidden_size, sizes).to(self.device)

    def around(self, backbone: nn.Module, head: nn.Module, form: Form) -> Model:
        til, autocast = self.settings.scenario == "til", self.settings.dtype == "bfloat16"
        return Model(backbone, head, form, til=til, autocast=autocast).eval()

    def _load(self, auto: Any) -> Any:
        name = self.settings.backbone
        with reaching(name), quietly():
            return auto.from_pretrained(location(name), trust_remote_code=False)

    def _kind(self) -> Kind:
        name, model_type = self.settings.backbone, self.config.model_type
        if not getattr(self.config, "is_encoder_decoder", False):
            if kind := known_kind(name):
                return kind
            if model_type in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES:
                return "encoder"
            if model_type in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
                return "decoder"
        raise UserError(f"{name} is a {model_type} model; use a text encoder or a causal decoder.")


@torch.no_grad()
def _add_tokens(network: Any, form: Form) -> None:
    """Make rows for ANS and the generation tokens. A padded vocabulary keeps its size."""
    first, end = len(form.tokenizer), len(form.tokenizer) + form.added_tokens
    if end > network.get_input_embeddings().num_embeddings:
        network.resize_token_embeddings(end, mean_resizing=False)
    draws = torch.Generator().manual_seed(0)
    for layer in (network.get_output_embeddings(), network.get_input_embeddings()):
        known = layer.weight[:first]
        noise = torch.randn(end - first, known.shape[1], generator=draws).to(known.device)
        layer.weight[first:end] = known.mean(dim=0) + 0.1 * known.std(dim=0) * noise
        # ANS ends a text, as a newline does. From the mean row it takes so long to reach the
        # sampler's top k that a short first task yields no well-formed sample at all.
        layer.weight[first] = known[form.tokens("\n")[-1]]
