"""The UI state that belongs to one workspace."""

from dataclasses import dataclass, field
from typing import NamedTuple

from robustkm.settings import Settings


class MethodChange(NamedTuple):
    """The settings before and after the method called `title` was applied."""

    title: str
    before: Settings
    after: Settings


@dataclass(slots=True)
class ViewState:
    """What the pages display of one table. It is reset when the table's rows change."""

    # The selected column by channel: "x", "y" or "box". The channels are also URL parameters.
    plot_columns: dict[str, str] = field(default_factory=dict)
    default_axes: tuple[str, str] | None = None
    default_axes_features: tuple[str, ...] = ()  # the names from which `default_axes` were selected
    left_panel: str = "plain"  # or "previous"

    # Data page
    column_query: str = ""
    column_role_filter: str = "any"
    column_page: int = 1
    read_options_column: str = ""

    # Groups page
    rename_errors: dict[int, str] = field(default_factory=dict)  # by cluster; each is displayed once
    show_all_columns: bool = False
    cluster_boxplot_column: str = ""
    k_sweep_request: tuple[str, str] | None = None  # table digest and fit key
    member_cluster: int = 0
    member_query: str = ""
    member_order: str = ""
    member_page_start: int = 0
    member_row: int = -1  # table index, or -1 for no selection

    # Outliers page
    outlier_row: int = -1  # table index, or -1 for no selection
    outlier_columns: dict[str, str] = field(default_factory=dict)  # by channel
    error_page_starts: dict[str, int] = field(default_factory=dict)  # index of the first displayed item, by list key

    # Compare, Export and Fig. 2 pages
    method_change: MethodChange | None = None
    use_regional_csv: bool = True
    figure2_column: str | None = None
