"""The options of the figure, and the run of the paper's method that they select."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from robustkm.analysis.run import Run, run_on
from robustkm.data.table import Table
from robustkm.errors import InputError
from robustkm.preprocessing.build_features import build_features
from robustkm.preprocessing.samples import load_sample
from robustkm.settings import Settings
from robustkm.teaching.numbering import renumber_by_initial_centres

# Converged K-Means leaves no sepal-length outliers in Iris. The first step from these rows does, and no value lies
# exactly on a fence.
DEFAULT_START_ROWS = (74, 94, 98)
PAPER_COLUMN = "sepal_length_cm"
PAPER_SETTINGS = Settings(k=3, scale=None)


@dataclass(frozen=True)
class FigureOptions:
    """The user's options for the figure. None selects the default."""

    own_data: bool = False
    start: int = 0  # 0 is the default start; any other value seeds a random draw of rows
    distance: str = "euclidean"
    sides: str = "both"
    logs: bool = False  # apply the log transforms of the other pages
    step: int | None = None  # counted from 1
    column: str | None = None
    first_group: int = 0  # the first of the three clusters that are drawn


@cache
def load_iris_table() -> Table:
    return load_sample("iris")


def run_paper_method(table: Table, base_settings: Settings, options: FigureOptions) -> Run:
    """Run the paper's method on the numeric columns.

    K, the scaling and the preparation come from `base_settings`.
    """
    assert isinstance(base_settings.k, int)
    preparation = base_settings.preparation if options.logs else replace(base_settings.preparation, logged=())
    features = build_features(table, preparation)
    numeric_names = tuple(features.numeric_names)
    if not numeric_names:
        raise InputError(
            "Boxplots need numbers, and every column that you group by holds categories. "
            "Choose a number column, or other data."
        )
    preparation = replace(preparation, columns=numeric_names)
    if len(numeric_names) < len(features.columns):
        features = build_features(table, preparation)
    settings = Settings(
        k=base_settings.k,
        algorithm="adaptive-tukey",
        algorithm_options={"assignment": options.distance, "sides": options.sides},
        scale=base_settings.scale,
        preparation=preparation,
    )
    if options.start:
        rng = np.random.default_rng(options.start)
        rows = rng.choice(features.rows, base_settings.k, replace=base_settings.k > len(features.rows))
        settings = replace(settings, init="rows", start_rows=tuple(sorted(rows.tolist())))
    elif not options.own_data:
        settings = replace(settings, init="rows", start_rows=DEFAULT_START_ROWS)
    run = run_on(table, settings, features=features)
    if not settings.start_rows:
        return run
    starts = features.values[features.find_row_indices(settings.start_rows)]
    return replace(run, fit=renumber_by_initial_centres(run.fit, starts))
