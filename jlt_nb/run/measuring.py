"""Adding to a run's progress all that is measured after a task."""

from collections.abc import Sequence

from jlt_nb.config.settings import Settings
from jlt_nb.data.stream import Stream
from jlt_nb.results.folder import RunFolder
from jlt_nb.results.progress import Progress
from jlt_nb.run.experiment import Experiment
from jlt_nb.run.stopwatch import Stopwatch


def scored_points(settings: Settings, stream: Stream) -> Sequence[int]:
    """The numbers of learnt tasks at which a run is scored."""
    if settings.traits.trains_once:
        return 0, len(stream.tasks)
    return range(len(stream.tasks) + 1)


def add_scores(progress: Progress, experiment: Experiment, stopwatch: Stopwatch) -> None:
    with stopwatch.timing("classifier"):
        scores, predictions = experiment.classifier_scores()
    progress.scores += scores
    progress.predictions |= predictions
    with stopwatch.timing("probe_and_clustering"):
        progress.scores += experiment.feature_scores()
    with stopwatch.timing("jlt"):
        progress.scores += experiment.jlt_scores()
    if progress.reports:
        progress.reports[-1] |= experiment.state.heads_report()


def write_snapshots(progress: Progress, experiment: Experiment, folder: RunFolder) -> None:
    """The training features are written only if a measure needed them, and if they have changed."""
    splits = ["test"]
    if experiment.snapshot.has_all("train") and not experiment.snapshot.is_unchanged:
        splits.append("train")
    for split in splits:
        features = experiment.features(split)
        progress.snapshots |= folder.write_features(experiment.trained, split, features)
