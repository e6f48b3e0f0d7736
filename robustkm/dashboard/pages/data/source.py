"""Upload, paste and sample controls, with a summary and a preview of the parsed table."""

from typing import Any

import pandas as pd
import streamlit as st

from robustkm.dashboard import state
from robustkm.dashboard.components.data_source import render_data_uploader, render_dataset_selector, render_paste_button
from robustkm.data.table import Table
from robustkm.preprocessing.samples import SAMPLES
from robustkm.profiling.roles import get_column_format
from robustkm.views.formatting import PREVIEW_ROUNDING_NOTE, escape_markdown, has_long_decimals, round_for_preview

_MAX_VISIBLE_NOTES = 3

_MAX_PREVIEW_CELLS, _MAX_PREVIEW_ROWS = 50_000, 1000


def render_source_controls() -> None:
    """Render the file uploader, the paste button and the sample picker."""
    upload_column, paste_column, sample_column = st.columns([4, 2, 3], vertical_alignment="bottom")
    with upload_column, st.container(key="data-upload"):
        render_data_uploader("Upload a CSV or Excel file, or drop it here")
    with paste_column:
        render_paste_button()
    with sample_column:
        upload_keys = state.get_dataset_titles().keys() - SAMPLES.keys()
        render_dataset_selector("Or pick your data or a sample" if upload_keys else "Or pick a sample")


def render_read_summary() -> None:
    """Render the table's name and summary, and the parser's notes."""
    table, sample = state.get_table(), state.get_open_sample()
    st.markdown(f"**{escape_markdown(table.name)}** · {escape_markdown(table.summary)}")
    descriptions = [sample.description] if sample else []
    if notes := [*descriptions, *table.notes[:_MAX_VISIBLE_NOTES]]:
        st.caption(escape_markdown(" ".join(notes)))
    if collapsed_notes := table.notes[_MAX_VISIBLE_NOTES:]:
        with st.expander(f"More notes on the reading ({len(collapsed_notes)})", type="compact"):
            st.caption("  \n".join(map(escape_markdown, collapsed_notes)))


def render_preview_tab() -> None:
    """Render the first rows as parsed, so that the user can detect a misparsed number."""
    table = state.get_table()
    rows, config, is_rounded = state.get_or_compute(build_table_preview, table, max_entries=1)
    st.dataframe(rows, column_config=config, placeholder="–", hide_index=False)
    is_truncated = len(rows) < len(table.frame)
    truncation_note = f"The first {len(rows):,} of {len(table.frame):,} rows. " if is_truncated else ""
    if caption := truncation_note + (PREVIEW_ROUNDING_NOTE if is_rounded else ""):
        st.caption(caption)


def build_table_preview(table: Table) -> tuple[pd.DataFrame, dict[str, Any], bool]:
    """Return the first rows, their Streamlit column configuration, and whether any was rounded.

    The rows are indexed from 1.
    """
    rows = table.frame.head(min(_MAX_PREVIEW_ROWS, _MAX_PREVIEW_CELLS // table.frame.shape[1]))
    rows, config = rows.set_axis(range(1, len(rows) + 1)), {}
    is_rounded = False
    for name in rows.select_dtypes("number"):
        column_format = get_column_format(table, name)
        if column_format.kind == "duration":
            rows[name] = rows[name].map(column_format.format_value, na_action="ignore")
            config[name] = st.column_config.TextColumn(alignment="right")
            continue
        if is_percent := column_format.kind == "percent":
            rows[name] = 100 * rows[name]
        if has_long_decimals(rows[name]):
            rows[name], is_rounded = rows[name].map(round_for_preview, na_action="ignore"), True
        # 15 significant digits show every remaining digit without floating-point noise.
        prefix, suffix = (text.replace("%", "%%") for text in (column_format.prefix, column_format.suffix))
        is_currency = column_format.decimals == 2 and (prefix or suffix) and not column_format.pattern
        number_format = "%.2f" if is_currency else "%.15g"
        config[name] = st.column_config.NumberColumn(
            format=prefix + number_format + suffix + ("%%" if is_percent else "")
        )
    return rows, config, is_rounded
