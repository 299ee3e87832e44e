"""Running a method's backbones from CUDA graphs, for one training loop."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from jlt_nb.methods.weights import contents_of
from jlt_nb.models.model import Model
from jlt_nb.origin import is_user_module
from jlt_nb.speed import Graphs, has_graphs


@contextmanager
def cuda_graphs(method: Any, student: Model) -> Iterator[Graphs | None]:
    """Give the student and every teacher the loop's graphs, if they can be used.

    On a GPU, the method's `notes` then say how many graphs were captured, or why none were.
    """
    if not (method.settings.speedups and has_graphs(student.device)):
        yield None
        return
    held = contents_of([student, *vars(method).values()])
    models = [value for value in held if isinstance(value, Model)]
    notes = method.notes.setdefault("cuda_graphs", {"recordings": 0})
    obstacle = _obstacle(method, models)
    if obstacle:
        notes["eager_because"] = obstacle
        yield None
        return
    graphs = Graphs(student.device)
    for model in models:
        model.extractor = replace(model.extractor, graphs=graphs)
    try:
        yield graphs
    finally:
        for model in models:
            model.extractor = replace(model.extractor, graphs=None)
        graphs.release()
        notes = method.notes.setdefault("cuda_graphs", notes)  # resuming replaces the notes
        notes["recordings"] += graphs.recorded
        if graphs.failure:
            notes["eager_because"] = graphs.failure


def _obstacle(method: Any, models: Sequence[Model]) -> str | None:
    # A user's loss may switch adapters between two passes, or differentiate a pass twice.
    if is_user_module(type(method).__module__) and not method.settings.traits.cuda_graphs:
        return "the method's traits do not declare cuda_graphs"
    if method.settings.gradient_checkpointing:
        return "gradient_checkpointing is on"
    for model in models:
        if model.runs_user_code():
            return "a model has a user's class, module or hook"
        obstacle = model.extractor.why_no_cuda_graphs(model.backbone)
        if obstacle:
            return obstacle
    return None
