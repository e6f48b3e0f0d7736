"""The parameters of a previous fit that are needed to warm-start a fit on another file."""

from dataclasses import dataclass

from robustkm.settings.declarations import STRICT_CONFIG

Matrix = tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class Previous:
    """The clusters of a previous fit. Values of log-transformed columns are on the log scale."""

    __pydantic_config__ = STRICT_CONFIG

    columns: tuple[str, ...]
    logs: tuple[tuple[float, float] | None, ...]  # The shift and floor of each column's log transform.
    scale: tuple[float, ...]
    weights: tuple[float, ...]
    centres: tuple[tuple[float | str, ...], ...]  # Shape (n_clusters, n_features); a category is stored by name.
    names: tuple[str, ...] = ()  # The suggested cluster names.
    means: Matrix = ()  # `means`, `covariances` and `shares` are empty for spherical clusters.
    covariances: tuple[Matrix, ...] = ()
    shares: tuple[float, ...] = ()
