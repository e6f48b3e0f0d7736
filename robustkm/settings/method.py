"""The settings that determine how a feature matrix is clustered: all that the engine receives."""

from dataclasses import dataclass
from typing import Literal

from robustkm.registry import OptionValue
from robustkm.settings.declarations import STRICT_CONFIG, Flag, declare_setting

ScalingMethod = Literal["standard", "robust", "range"]


@dataclass(frozen=True)
class MethodSettings:
    """Settings of the clustering method. Row numbers are zero-based indices into the table."""

    __pydantic_config__ = STRICT_CONFIG

    k: int | Literal["auto"] = declare_setting("auto", Flag("-k", "the number of groups, or auto", "K"), control="k")
    algorithm: str = declare_setting("robust", Flag("--algorithm", "how to cluster", "KEY"))
    algorithm_options: dict[str, OptionValue] = declare_setting(
        {}, Flag("--option", "an option of the algorithm", "NAME=VALUE")
    )

    outlier: str | None = declare_setting(
        "boxplot", Flag("--outlier", "the outlier method, or none", "KEY"), control="outlier"
    )
    outlier_options: dict[str, OptionValue] = declare_setting(
        {}, Flag("--outlier-option", "an option of the outlier method", "NAME=VALUE"), control="outlier"
    )
    outlier_once: bool = declare_setting(
        False, Flag("--outlier-once", "look for outliers once, not at every step", const=True), control="outlier timing"
    )
    screen: bool = declare_setting(
        True, Flag("--no-screen", "do not screen out likely errors and far rows first", const=False), control="screen"
    )
    keep_rows: tuple[int, ...] = declare_setting((), this_file_only=True)
    exclude_rows: tuple[int, ...] = declare_setting((), this_file_only=True)

    # "auto" for the algorithm's default, an initialiser's key, "rows" or "centres".
    init: str = declare_setting("auto", Flag("--init", "how the centres start", "KEY"), control="init")
    start_rows: tuple[int, ...] = declare_setting((), this_file_only=True)
    start_centres: tuple[tuple[float, ...], ...] = declare_setting((), this_file_only=True)  # In original units.
    # Set for older files, whose cluster names are ordered by size even with explicit initial centres.
    number_by_size: bool = declare_setting(False, this_file_only=True)
    n_init: int | Literal["auto"] = declare_setting("auto", Flag("--restarts", "how many starts to try, or auto", "N"))
    max_iter: int = declare_setting(300, Flag("--max-steps", "the step limit", "N"))
    seed: int = declare_setting(0, Flag("--seed", "the same seed gives the same result", "N"))

    shapes: Literal["auto", "learned", "round"] = declare_setting(
        "auto",
        Flag("--shapes", "auto learns the groups' shapes only where they are distinct"),
        Flag("--round", "the same as --shapes round", const="round"),
        control="shapes",
    )
    scale: ScalingMethod | None = declare_setting("standard", Flag("--scale", "how columns are scaled"))
    distance: str = declare_setting("weights", Flag("--distance", "what counts as near", "KEY"), control="distance")
    distance_weights: tuple[float, float, float] = declare_setting(
        (1.0, 0.0, 0.0),
        Flag("--distance-weights", "of the Euclidean, cosine and correlation terms", "E,C,R"),
        control="distance",
    )
    angle_basis: Literal["scaled", "original"] = declare_setting(
        "scaled", Flag("--angle-basis", "the values that cosine and correlation use"), control="distance"
    )
    column_weighting: Literal["adaptive", "equal", "manual"] = declare_setting(
        "adaptive", Flag("--column-weighting", "how much each column counts"), control="column weights"
    )
    column_weights: dict[str, float] = declare_setting({})  # Used with manual weighting; a missing column has weight 1.
