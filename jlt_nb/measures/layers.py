"""The probe and the clusterings at the backbone's inner layers."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial

from jlt_nb.config.settings import Settings
from jlt_nb.errors import UserError
from jlt_nb.measures.features import feature_scores
from jlt_nb.measures.snapshot import Snapshot
from jlt_nb.models.blocks import block_names
from jlt_nb.models.model import Model
from jlt_nb.models.trial_passes import with_inner_blocks
from jlt_nb.scores import Features, Score


def layer_scores(
    snapshot: Snapshot, settings: Settings, last_layer_scores: Iterable[Score]
) -> Iterator[Score]:
    """Layer n is the output of block n, from 1. The last layer is not scored again."""
    model = snapshot.model
    last = model.backbone.config.get_text_config().num_hidden_layers
    layers = range(1, last + 1) if settings.layers == "all" else sorted(set(settings.layers))
    _check_layers(model, settings.backbone, max(layers), last)
    wanted = settings.probe_and_clusterings()
    inner = InnerLayers(snapshot, [layer for layer in layers if layer < last], last)
    for layer in layers:
        scores = last_layer_scores
        if layer < last:
            features = partial(inner.features, layer)
            scores = feature_scores(
                features, snapshot.trained, settings, wanted, None, model.device
            )
        # Under `layers: all`, each score keeps its layer's number, but is filed under "all". A run
        # can then tell which scores are missing without loading the model to count its layers.
        stored_under = "all" if settings.layers == "all" else layer
        yield from (score.at_layer(layer, stored_under) for score in scores if score.key in wanted)


def _check_layers(model: Model, name: str, highest: int, last: int) -> None:
    if highest > last:
        raise UserError(f"{name} has layers 1 to {last}, and no layer {highest}.")
    if type(model).states is not Model.states or type(model).hidden is not Model.hidden:
        raise UserError(
            f"`layers` reads the backbone's own states, which {type(model).__name__} replaces."
        )
    if getattr(model.backbone.config, "is_encoder_decoder", False):
        raise UserError(f"`layers` needs one stack of layers, and {name} has two.")


class InnerLayers:
    """The features at some layers, from one more pass over the rows."""

    def __init__(self, snapshot: Snapshot, layers: Sequence[int], layer_count: int) -> None:
        model = snapshot.model
        blocks = block_names(model.backbone)
        if len(blocks) == layer_count:
            blocks = [blocks[layer - 1] for layer in layers]
        else:  # as in ALBERT, whose one block is called for every layer
            layers = range(1, layer_count + 1)
        self._layers = layers
        deep = model.sharing_backbone()
        tokenizer = model.form.tokenizer
        deep.extractor = with_inner_blocks(model.extractor, model.backbone, tokenizer, blocks)
        deep.feature_width = None
        self._last_width = deep.extractor.traits.width
        self._width = deep.extractor.inner_width // max(len(layers), 1)
        questions = {
            split: [[row.first_target() for row in rows] for rows in tasks]
            for split, tasks in snapshot.rows.items()
        }
        self._all_layers = cache(Snapshot(deep, questions, snapshot.trained).features)

    def features(self, layer: int, split: str) -> Features:
        features = self._all_layers(split)
        start = self._last_width + self._layers.index(layer) * self._width
        return features._replace(values=features.values[:, start : start + self._width].copy())
