"""The table of highest-scoring rows and the table of cellwise outliers, with captions."""

import streamlit as st

from robustkm.analysis.outlier_scores import OutlierRanking
from robustkm.analysis.run import Run
from robustkm.dashboard import state
from robustkm.dashboard.pages.outliers.selection import render_selectable_table
from robustkm.utils.text import format_count
from robustkm.views.formatting import escape_markdown
from robustkm.views.outlier_ranking import OUTLIER_SCORE_NOTE, describe_outlier_totals
from robustkm.views.outlier_tables import (
    MAX_LISTED_OUTLIERS,
    build_cell_outliers_table,
    build_ranked_rows_table,
    get_correctable_outliers,
)
from robustkm.views.palette import ACCENT_COLOUR


def render_ranked_rows(run: Run, ranking: OutlierRanking, row: int) -> None:
    """Render the highest-scoring rows, with the feature matrix row `row` selected."""
    skipped_rows = get_correctable_outliers(run)
    summary = state.get_or_compute(describe_outlier_totals, run, skipped_rows)
    if len(skipped_rows):
        st.subheader("Rare rows", anchor=False)
        st.markdown(escape_markdown(summary or f"No other row is an outlier. {_describe_no_outliers(run)}"))
    else:
        summary = summary or f"No row is an outlier. {_describe_no_outliers(run)}"
        st.markdown(f"**The most unusual rows.** {escape_markdown(summary)}")
    frame = state.get_or_compute(build_ranked_rows_table, run, ranking)
    top_scores = frame["Unusualness"].nlargest(10)
    max_bar_score = float(max(3, min(top_scores.max(), 3 * top_scores.min())))  # capped for extreme scores
    columns = {
        "Unusualness": st.column_config.ProgressColumn(
            help=OUTLIER_SCORE_NOTE, format="%.1f", max_value=max_bar_score, color=ACCENT_COLOUR, width=125
        ),
        "Flag": st.column_config.TextColumn(width=88),
    }
    render_selectable_table(run, frame, "outlier-rows", row, 9, columns)
    truncation_note = _describe_truncation(
        int(run.fit.outlier_mask.sum()) - len(skipped_rows), "most unusual outlier rows"
    )
    st.caption(f"{OUTLIER_SCORE_NOTE} {truncation_note}")


def render_cell_outliers(run: Run, row: int) -> None:
    """Render the cellwise outliers, if any, with the feature matrix row `row` selected."""
    if not (count := run.fit.cellwise_outlier_count):
        return
    st.markdown(
        f"**{format_count(count, 'value')} set aside.** A milder case: the value is left out of its own "
        f"column's centre, and the rest of its row still counts. {_describe_truncation(count, 'farthest')}"
    )
    columns = dict.fromkeys(("Value", "Fence"), st.column_config.TextColumn(alignment="right"))
    render_selectable_table(
        run, state.get_or_compute(build_cell_outliers_table, run), "values-set-aside", row, 6, columns
    )


def _describe_truncation(count: int, description: str) -> str:
    if count <= MAX_LISTED_OUTLIERS:
        return ""
    return f"The {MAX_LISTED_OUTLIERS} {description} are listed; Export has them all."


def _describe_no_outliers(run: Run) -> str:
    if "outlier" in run.algorithm.controls and run.settings.outlier is None:
        return "No outlier method is on: choose one in the sidebar."
    return "These stand out most, and they count towards their groups."
