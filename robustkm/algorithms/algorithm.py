"""The record that describes a clustering algorithm in the registry."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from robustkm.fit import Fit
from robustkm.registry import Method
from robustkm.settings.method import MethodSettings

type Control = Literal["k", "outlier", "outlier timing", "screen", "init", "distance", "column weights", "shapes"]
type FeatureKind = Literal["numeric", "categorical", "mixed"]


@dataclass(frozen=True, kw_only=True)
class Algorithm(Method):
    """A clustering algorithm. `fit(problem, **options)` returns its `Fit`."""

    fit: Callable[..., Fit]
    controls: frozenset[Control]  # The shared settings that the algorithm uses; the sidebar shows only these.
    feature_kind: FeatureKind = "numeric"
    default_init: str = "k-means++"
    init_refinement: str = ""  # Describes what it does to the initial centres before iterating, such as "then swaps".
    # It finds the compact, roughly elliptical clusters that the advice on K assumes.
    assumes_convex_clusters: bool = True

    def resolve_init(self, settings: MethodSettings) -> str:
        """Return the key of the initialiser, with "auto" replaced by `default_init`."""
        return self.default_init if settings.init == "auto" else settings.init
