"""The playground component, in a fragment so that an edit does not rerun the whole page."""

from contextlib import suppress

import streamlit as st

from robustkm.dashboard import state
from robustkm.dashboard.components.player import render_script_component
from robustkm.dashboard.state.url_state import write_url_state
from robustkm.errors import InputError
from robustkm.teaching import playground
from robustkm.teaching.playground.board import PRESETS, Board, parse_board

_COMPONENT_KEY = "playground"
_PRESET_PARAM = "board"


def _handle_edit() -> None:
    """Store the edited board and its sequence number, `turn`.

    The number is echoed to the browser as an acknowledgement, after which it may send the next edit.
    """
    if isinstance(edit := state.get_widget_value(_COMPONENT_KEY, {}).get("edit"), dict):
        state.get_client_state().playground_sequence_number = edit.get("turn")
        with suppress(InputError):
            _store_board(parse_board(edit.get("board")))


def _store_board(board: Board) -> None:
    state.get_client_state().playground_board, state.get_page_query_params()[_PRESET_PARAM] = board, board.preset


@st.fragment
def render_playground() -> None:
    """Render the session's board, or the preset that the URL names."""
    board = state.get_client_state().playground_board
    linked_preset = PRESETS.get(state.get_page_query_params().get(_PRESET_PARAM, ""))
    if linked_preset and linked_preset.key != board.preset:
        _store_board(board := linked_preset.board)
    algorithm = "adaptive-tukey" if state.get_settings().algorithm == "adaptive-tukey" else "robust"
    if board == PRESETS[board.preset].board:  # cache only presets, which clients share
        scene = state.get_or_compute(playground.build_playground_scene, board, algorithm)
    else:
        scene = playground.build_playground_scene(board, algorithm)
    scene = scene | {"turn": state.get_client_state().playground_sequence_number}
    render_script_component(playground.APP, _COMPONENT_KEY, scene, on_edit_change=_handle_edit)
    write_url_state()
