"""The headline, panel grid and score tables shared by the tabs of the Compare page."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st
from streamlit import column_config
from streamlit.delta_generator import DeltaGenerator

from robustkm.analysis.comparison import INERTIA_TOLERANCE, SEED_COUNT, ComparisonSample, MethodCandidate
from robustkm.analysis.run import Run
from robustkm.dashboard import state
from robustkm.dashboard.components.player import get_selected_axes, render_axis_controls
from robustkm.dashboard.pages.compare.apply_method import render_apply_button
from robustkm.settings import Settings
from robustkm.utils.arrays import FloatArray
from robustkm.views.charts.projection import select_plane
from robustkm.views.charts.small_multiples import SmallMultiplesData
from robustkm.views.comparison import (
    ACCURACY_COLUMN,
    BEST_SEED_COUNT_COLUMN,
    FLAGGED_FRACTION_COLUMN,
    LABEL_ARI_COLUMN,
    MAX_EXCESS_ERROR_COLUMN,
    MEAN_ARI_COLUMN,
    MEAN_OVERLAP_COLUMN,
    OUTLIER_CENTRE_COUNT_COLUMN,
    TIME_COLUMN,
)
from robustkm.views.formatting import escape_markdown
from robustkm.views.palette import ACCENT_COLOUR

MAX_PANELS_PER_ROW = 4

_ARI_HELP = "Adjusted Rand index: 1 is the same grouping, and 0 is no better than chance."


def build_panel_figures[T](
    build_panel_figure: Callable[[SmallMultiplesData, T], go.Figure],
    items: Sequence[T | None],
    runs: Sequence[Run],
    toolbar: DeltaGenerator,
) -> tuple[list[go.Figure | None], str]:
    """Return a figure for each of `items` on shared axes, and a Markdown note about the axes.

    An item that is None gives None. The axis controls are rendered in `toolbar`.
    """
    if not runs:
        return [None] * len(items), ""
    base_run = max(runs, key=lambda run: len(run.features.columns))
    with toolbar, st.popover("Axes"):
        render_axis_controls(base_run, include_boxplots=False, width=240)
    axes = get_selected_axes(base_run)

    def build_all_figures() -> tuple[list[go.Figure | None], str]:
        plot_data = SmallMultiplesData.from_runs(base_run, select_plane(base_run, axes), runs)
        figures = [build_panel_figure(plot_data, item) if item else None for item in items]
        return figures, escape_markdown(plot_data.note)

    return state.get_or_compute(build_all_figures)


def render_comparison_headline(sample: ComparisonSample, sentence: str) -> None:
    """Render `sentence`, with a note if `sample` is a subset of the table."""
    sample_note = (
        f" :gray[This uses a random sample of {len(sample.features.rows):,} of the "
        f"{sample.total_row_count:,} rows, which may miss rare outliers.]"
    )
    st.markdown(escape_markdown(sentence) + (sample_note if sample.is_sampled else ""))


def create_panel_containers(panel_count: int) -> Iterator[DeltaGenerator]:
    """Yield `panel_count` bordered containers, laid out in a grid."""
    panels_per_row = 3 if panel_count in (5, 6, 9) else min(max(2, panel_count), MAX_PANELS_PER_ROW)
    for row_start in range(0, panel_count, panels_per_row):
        for index, column in enumerate(st.columns(panels_per_row, gap="xsmall")[: panel_count - row_start], row_start):
            yield column.container(border=True, gap="xsmall", height="stretch", key=f"tile-{index}")


def render_method_panel(
    candidate: MethodCandidate,
    help_text: str,
    figure: go.Figure | None,
    caption: str,
    target_settings: Settings,
    label_suffix: str = "",
) -> None:
    """Render one method's title, figure, caption and "Use this" button.

    If `figure` is None, `caption` is the error message. `label_suffix` names any other setting that the button changes.
    """
    st.markdown(f"**{candidate.title}**", help=help_text)
    if figure is None:
        st.warning(escape_markdown(caption))
        return
    st.space("stretch")
    st.plotly_chart(figure, key=f"panel-{candidate.key}", config={"displayModeBar": False})
    st.caption(caption)
    render_apply_button(candidate, target_settings, label_suffix)


def _create_progress_column(help_text: str | None, number_format: str = "%.2f", max_value: int = 1) -> Any:
    return column_config.ProgressColumn(
        help=help_text, format=number_format, min_value=0, max_value=max_value, color=ACCENT_COLOUR
    )


def render_score_table(table: pd.DataFrame) -> None:
    """Render a table of comparison scores, with a format and help text for each column."""
    columns = {
        LABEL_ARI_COLUMN: _create_progress_column(
            f"{_ARI_HELP} Rows labelled as outliers or noise have no class to match."
        ),
        MEAN_ARI_COLUMN: _create_progress_column(f"The mean over the other methods shown. {_ARI_HELP}"),
        MEAN_OVERLAP_COLUMN: _create_progress_column(
            "Of the rows that either of two detectors flags, the share that both do."
        ),
        BEST_SEED_COUNT_COLUMN: _create_progress_column(
            f"Within {INERTIA_TOLERANCE:.0%} of the lowest error.", f"%d of {SEED_COUNT}", SEED_COUNT
        ),
        ACCURACY_COLUMN: column_config.NumberColumn(format="%.1f%%", help="Rows in the group paired with their label."),
        FLAGGED_FRACTION_COLUMN: column_config.NumberColumn(
            format="%.1f%%", help="Outlier rows, as a share of all rows."
        ),
        MAX_EXCESS_ERROR_COLUMN: column_config.NumberColumn(
            format="+%.1f%%", help="How far the worst seed ends above the best."
        ),
        OUTLIER_CENTRE_COUNT_COLUMN: column_config.NumberColumn(
            help="Starting centres that were outlier rows, over all the seeds."
        ),
        TIME_COLUMN: column_config.NumberColumn(format="%.2f s"),
    }
    percentages = {
        name: 100 * table[name]
        for name in (ACCURACY_COLUMN, FLAGGED_FRACTION_COLUMN, MAX_EXCESS_ERROR_COLUMN)
        if name in table
    }
    display_table = table.assign(**percentages).reset_index()
    st.dataframe(display_table, column_config=columns, hide_index=True, height="content", placeholder="–")


def render_pairwise_table(title: str, names: Sequence[str], scores: FloatArray) -> None:
    """Render the pairwise `scores` in an expander, if there are more than two methods."""
    if len(names) > 2:
        expander = st.expander(title, key="pairs", on_change="rerun")
        if expander.open:
            table = pd.DataFrame(scores, list(names), list(names))
            expander.dataframe(
                table, column_config=dict.fromkeys(names, _create_progress_column(None)), height="content"
            )
