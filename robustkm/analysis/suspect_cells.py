"""The suspect cells of a run, as a data frame."""

from typing import Protocol

import numpy as np
import pandas as pd

from robustkm.features import Features
from robustkm.suspects import CAUSES, SuspectCells


class HasFeatures(Protocol):
    """A `Run`, or the result of `apply_model`."""

    @property
    def features(self) -> Features: ...


def find_suspect_cells(run: HasFeatures) -> pd.DataFrame:
    """Return the cells of the run's table that may be entry errors, most suspect first.

    The columns are `row` (from 0), `column`, `value`, `expected`, `suggestion` (NaN if there is none), `cause`,
    `score` (the log odds of an error) and `likely_error`.
    """
    suspects = run.features.suspects or SuspectCells.create_empty()
    return pd.DataFrame(
        {
            "row": suspects.rows,
            "column": pd.array(suspects.column_names, dtype="str").take(suspects.columns),
            "value": suspects.values,
            "expected": suspects.expected,
            "suggestion": suspects.suggestions,
            "cause": pd.array(CAUSES, dtype="str").take(suspects.causes),
            "score": np.round(suspects.scores, 2),
            "likely_error": suspects.likely_error_mask,
        }
    )
