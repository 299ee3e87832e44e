"""All that a notebook imports to report on stored scores. Nothing here imports torch."""

from jlt_nb.config.measures import is_clustering
from jlt_nb.report.ablations import varied_settings, winners
from jlt_nb.report.arms import (
    PROTOCOL,
    SHARED_PROTOCOL,
    by_number,
    in_words,
    on_shared_cells,
    ordered,
    over_seeds,
    paired,
    settings_text,
    with_arms,
)
from jlt_nb.report.choices import of_runs, start
from jlt_nb.report.claims import Claim
from jlt_nb.report.exhibit import Exhibit
from jlt_nb.report.explorer import Explorer
from jlt_nb.report.forgetting import (
    draw_confusion,
    errors_to_newest,
    forgotten_classes,
    task_confusion,
    texts_of,
)
from jlt_nb.report.labels import (
    LEVELS,
    algorithm_title,
    is_fair,
    level_titles,
    listed,
    measure_title,
    number,
    saw,
    size,
    wrapped,
)
from jlt_nb.report.matrices import draw_matrix
from jlt_nb.report.metrics import MEASURE, accuracy_curves, matrix
from jlt_nb.report.panels import Panel, best
from jlt_nb.report.paper_values import beside, paper_table_2
from jlt_nb.report.reading import read_results
from jlt_nb.report.results import UNCHANGING
from jlt_nb.report.statistics import (
    UNITS,
    Check,
    correlation,
    correlation_gap,
    coupling_test,
    interval,
    judge,
    mcnemar,
    per_tenfold,
)
from jlt_nb.report.style import (
    COLOURS,
    arrow,
    box,
    canvas,
    draw_window,
    legend_below,
    markers,
    one_legend,
    picture,
    print_values,
    share_scale,
    styled,
    window,
)
from jlt_nb.report.widgets import TextBox

__all__ = [
    "COLOURS",
    "Check",
    "Claim",
    "Exhibit",
    "Explorer",
    "LEVELS",
    "MEASURE",
    "PROTOCOL",
    "Panel",
    "SHARED_PROTOCOL",
    "TextBox",
    "UNCHANGING",
    "UNITS",
    "accuracy_curves",
    "algorithm_title",
    "arrow",
    "beside",
    "best",
    "box",
    "by_number",
    "canvas",
    "correlation",
    "correlation_gap",
    "coupling_test",
    "draw_confusion",
    "draw_matrix",
    "draw_window",
    "errors_to_newest",
    "forgotten_classes",
    "in_words",
    "interval",
    "is_clustering",
    "is_fair",
    "judge",
    "legend_below",
    "level_titles",
    "listed",
    "markers",
    "matrix",
    "mcnemar",
    "measure_title",
    "number",
    "of_runs",
    "on_shared_cells",
    "one_legend",
    "ordered",
    "over_seeds",
    "paired",
    "paper_table_2",
    "per_tenfold",
    "picture",
    "print_values",
    "read_results",
    "saw",
    "settings_text",
    "share_scale",
    "size",
    "start",
    "styled",
    "task_confusion",
    "texts_of",
    "varied_settings",
    "window",
    "winners",
    "with_arms",
    "wrapped",
]
