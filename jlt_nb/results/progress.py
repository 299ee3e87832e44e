"""What a run has produced so far. A checkpoint saves this, beside the method's state."""

from dataclasses import dataclass, field
from typing import Any

from jlt_nb.results.losses_file import Loss
from jlt_nb.results.predictions_file import Columns
from jlt_nb.scores import Score

NOT_BEGUN = -1


@dataclass
class Progress:
    trained: int = NOT_BEGUN  # the tasks learnt when the model was last measured
    scores: list[Score] = field(default_factory=list)
    reports: list[dict[str, Any]] = field(default_factory=list)  # one for each learnt task
    losses: list[Loss] = field(default_factory=list)
    predictions: Columns = field(default_factory=dict)
    snapshots: dict[str, str] = field(default_factory=dict)  # the checksums of those written

    @property
    def has_begun(self) -> bool:
        return self.trained != NOT_BEGUN
