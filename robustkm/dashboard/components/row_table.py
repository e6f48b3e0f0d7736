"""Tables of rows with a capped height, and single-row selection in them."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import streamlit as st

from robustkm.dashboard import state

_ROW_HEIGHT_PX = 30
_HEADER_HEIGHT_PX = 37


def render_row_table(frame: pd.DataFrame, key: str, max_visible_rows: int, **dataframe_kwargs: Any) -> None:
    """Render `frame`. If it has more than `max_visible_rows`, half of the next row shows that it scrolls."""
    visible_rows = min(len(frame), max_visible_rows + 0.5)
    st.dataframe(
        frame,
        key=key,
        hide_index=True,
        placeholder="",
        row_height=_ROW_HEIGHT_PX,
        height=_HEADER_HEIGHT_PX + int(visible_rows * _ROW_HEIGHT_PX),
        **dataframe_kwargs,
    )


def render_selectable_row_table(
    frame: pd.DataFrame,
    key: str,
    max_visible_rows: int,
    selected_indices: list[int],
    on_select: Callable[[int], object],
    **dataframe_kwargs: Any,
) -> None:
    """Render `frame` with `selected_indices` highlighted. A click passes its row's position to `on_select`."""

    def handle_selection() -> None:
        selection = state.get_widget_value(key)["selection"]
        if indices := [index for index, _ in selection["cells"]] or selection["rows"]:
            on_select(indices[0])

    state.set_widget_value(key, {"selection": {"rows": selected_indices, "columns": [], "cells": []}})
    selection_mode = ["single-row", "single-cell"]
    render_row_table(
        frame, key, max_visible_rows, on_select=handle_selection, selection_mode=selection_mode, **dataframe_kwargs
    )
