"""The accuracy of a head, the model's own or a tuned one, from stored states."""

from torch import Tensor, nn

from jlt_nb.measures.snapshot import Snapshot
from jlt_nb.models.heads import LinearHead
from jlt_nb.models.lifted_head import LiftedHead


def accuracy(snapshot: Snapshot, task: int, head: nn.Module | None = None) -> dict[str, float]:
    """Percent right on a task's test rows: `acc`, and for a head over tokens `first_token`.

    The states come from feeding the gold label. Greedy decoding writes that label and EOS exactly
    when the top token at each of its positions is the gold one, so nothing is generated.
    """
    model, labels = snapshot.model, [row.label for row in snapshot.rows["test"][task]]
    if head is None and isinstance(model.head, LiftedHead) and not model.head.holds_any(labels):
        return {"acc": 0.0}  # without a pass through the backbone
    test = snapshot.of("test", task)
    first = model.choose(test.features, task, head)
    if not model.form.writes_labels or (isinstance(head, LinearHead) and head.of_classes):
        return {"acc": _percent(first == test.labels)}
    first_right = first == test.targets[test.first]
    later = first_right[test.rows]  # a row that starts wrong needs no more logits
    later[test.first] = False
    wrong = model.choose(test.states[later], task, head) != test.targets[later]
    right = first_right.clone()
    right[test.rows[later][wrong]] = False
    return {"acc": _percent(right), "first_token": _percent(first_right)}


def _percent(right: Tensor) -> float:
    return 100 * int(right.sum()) / len(right)
