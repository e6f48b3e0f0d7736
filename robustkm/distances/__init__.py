"""The distance registry. `pairwise` computes distances, and `metrics` fits one to a table."""

from dataclasses import dataclass
from typing import Literal

from robustkm.registry import Method


@dataclass(frozen=True, kw_only=True)
class Distance(Method):
    """A registered distance."""

    kind: Literal["blend", "hybrid", "derivative"] = "blend"
    weights: tuple[float, float, float] | None = None  # None means `MethodSettings.distance_weights`
    min_columns: int = 1


DISTANCES = {
    distance.key: distance
    for distance in (
        Distance(
            key="weights",
            title="My own weights",
            use_when="Use it to mix straight-line distance with direction and shape yourself.",
            source="Term sizes after Gu, Angelov, Kangin & Principe (2017)",
            is_basic=True,
        ),
        Distance(
            key="hybrid",
            title="Adaptive hybrid",
            use_when="Use it to follow the paper: distance counts up to three times over when "
            "direction and shape differ.",
            source="After Shrifan, Akbar & Mat Isa (2022)",
            reconstruction="The formula, E × (1 + (1 − cosine)/2 + (1 − correlation)/2), is ours.",
            kind="hybrid",
        ),
        Distance(
            key="direction-aware",
            title="Direction-aware",
            use_when="Use it when the proportions between columns matter as much as their size.",
            source="Gu, Angelov, Kangin & Principe (2017)",
            weights=(1.0, 1.0, 0.0),
            min_columns=2,
        ),
        Distance(
            key="euclidean-pearson",
            title="Euclidean + Pearson",
            use_when="Use it when rows that rise and fall together belong together.",
            source="After Immink & Weber (2015)",
            reconstruction="The source is not about clustering; the equal mix is ours.",
            weights=(0.5, 0.0, 0.5),
            min_columns=3,
        ),
        Distance(
            key="derivative",
            title="Derivative",
            use_when="Use it when the columns are a series in one unit, such as one per year.",
            source="After Meng, Liang, Cao & He (2018)",
            reconstruction="Adding first and second differences with equal weight is ours.",
            kind="derivative",
            min_columns=3,
        ),
    )
}
