"""The registry entry type for initialisers."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from robustkm.registry import Method
from robustkm.utils.arrays import BoolArray, FloatArray, IntArray


@dataclass(frozen=True, kw_only=True)
class Initialiser(Method):
    """A method that selects rows as initial centres.

    `initialise(points, categorical, k, n_init, rng)` takes scaled rows, at least `k` of them distinct, and a mask of
    the categorical columns. It returns row indices of shape (n_init, k).
    """

    initialise: Callable[[FloatArray, BoolArray, int, int, np.random.Generator], IntArray]
    default_n_init: int = 10  # 1 for a deterministic method
    max_rows: int | None = None  # a larger table is subsampled to this size
    handles_categories: bool = False
    handles_numbers: bool = True

    def resolve_n_init(self, requested: int | str) -> int:
        """Return the number of initialisations for `requested`, an integer or "auto"."""
        return self.default_n_init if requested == "auto" or self.default_n_init == 1 else int(requested)

    def supports_columns(self, numbers: bool, categories: bool) -> bool:
        """Return whether the method handles a table with these column types."""
        return (self.handles_numbers or not numbers) and (self.handles_categories or not categories)
