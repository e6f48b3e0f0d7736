"""Clustering algorithms, one in each module. `registry` lists them, and `dispatch` runs them."""

from robustkm.algorithms.dispatch import (
    fit_clusters,
    get_zero_weight_columns,
    is_numbered_by_initial_centres,
    refit_with_overrides,
    select_k_cached,
)
from robustkm.algorithms.registry import ALGORITHMS, get_feature_kind, resolve_algorithm, resolve_algorithm_options

__all__ = [
    "ALGORITHMS",
    "fit_clusters",
    "get_feature_kind",
    "get_zero_weight_columns",
    "is_numbered_by_initial_centres",
    "refit_with_overrides",
    "resolve_algorithm",
    "resolve_algorithm_options",
    "select_k_cached",
]
