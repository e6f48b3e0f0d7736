"""The registry of clustering algorithms, in menu order, and their substitutes by column kind."""

from typing import Any

from robustkm.algorithms import (
    adaptive_tukey,
    bisecting,
    clique,
    cor,
    cure,
    dbscan,
    fuzzy_kmodes,
    hierarchical,
    kmeans,
    kmeans_minus_minus,
    kmeans_sharp,
    kmor,
    kprototypes,
    local_search,
    nk_means,
    robust,
)
from robustkm.algorithms.algorithm import Algorithm, FeatureKind
from robustkm.features import Features
from robustkm.registry import OptionValue, get_registered_method

ALGORITHMS = {
    method.key: method
    for method in (
        robust.METHOD,
        kmeans.METHOD,
        adaptive_tukey.METHOD,
        kmeans_minus_minus.METHOD,
        kmeans_sharp.METHOD,
        kmor.METHOD,
        local_search.METHOD,
        nk_means.METHOD,
        bisecting.METHOD,
        cor.METHOD,
        hierarchical.METHOD,
        cure.METHOD,
        dbscan.METHOD,
        clique.METHOD,
        fuzzy_kmodes.METHOD,
        kprototypes.METHOD,
    )
}

_DEFAULT_ALGORITHM_BY_FEATURE_KIND = {"numeric": "robust", "categorical": "fuzzy-kmodes", "mixed": "kprototypes"}


def get_feature_kind(features: Features) -> FeatureKind:
    """Return whether the columns of `features` are numeric, categorical or mixed."""
    if not features.categorical.any():
        return "numeric"
    return "categorical" if features.categorical.all() else "mixed"


def resolve_algorithm(features: Features, key: str) -> Algorithm:
    """Return the algorithm named `key`, or a substitute if it does not support `features`."""
    requested, kind = get_registered_method(ALGORITHMS, key, "algorithm"), get_feature_kind(features)
    return requested if requested.feature_kind == kind else ALGORITHMS[_DEFAULT_ALGORITHM_BY_FEATURE_KIND[kind]]


def resolve_algorithm_options(
    algorithm: Algorithm, requested_key: str, options: dict[str, OptionValue]
) -> dict[str, Any]:
    """Return the validated `options` of `algorithm`, with defaults for the missing ones.

    If `algorithm` is a substitute for `requested_key`, options that it does not declare are ignored.
    """
    if algorithm.key != requested_key:
        options = {param.name: options[param.name] for param in algorithm.params if param.name in options}
    return algorithm.resolve_options(options)
