"""The settings that determine how a table is converted to a feature matrix."""

from dataclasses import dataclass
from typing import Literal

from robustkm.settings.declarations import STRICT_CONFIG, Flag, declare_setting

Role = Literal["group", "describe", "outcome", "name", "ignore"]


@dataclass(frozen=True)
class Preparation:
    """Options for selecting, encoding, transforming and imputing the columns to cluster."""

    __pydantic_config__ = STRICT_CONFIG

    columns: tuple[str, ...] | None = declare_setting(
        None, Flag("--columns", "to group by (default: those that look like measurements)", "A,B")
    )
    roles: dict[str, Role] = declare_setting({})  # Overrides the roles of the other columns.
    categorical: tuple[str, ...] = declare_setting(
        (), Flag("--categorical", "columns that hold categories, or all", "A,B")
    )
    logged: tuple[str, ...] | None = declare_setting(
        None,
        Flag("--log", "columns to put on a log scale (default: the long-tailed ones)", "A,B"),
        Flag("--no-log", "put no column on a log scale", const=()),
    )
    missing: Literal["auto", "drop"] = declare_setting(
        "auto", Flag("--missing", "drop leaves incomplete rows out; auto keeps them")
    )
    outcome: str | None = declare_setting(
        None, Flag("--outcome", "such as churn: compared between the groups, and never grouped by", "COLUMN")
    )
