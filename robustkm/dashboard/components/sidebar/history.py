"""The Undo and Redo buttons, with tooltips that name the affected setting."""

from dataclasses import fields

import streamlit as st

from robustkm.dashboard import state
from robustkm.settings import Settings
from robustkm.utils.text import format_count, format_list
from robustkm.views.formatting import escape_markdown

_SETTING_DESCRIPTIONS = {
    "reading": "how the file is read",
    "k": "the number of groups",
    "preparation": "the columns",
    "outlier": "the outlier method",
    "outlier_options": "the outlier method",
    "keep_rows": "the overrules",
    "exclude_rows": "the overrules",
    "previous": "the start",
    "init": "the start",
    "n_init": "the restarts",
    "max_iter": "the step limit",
}


def render_history_buttons() -> None:
    state.commit_undo_step()
    current_snapshot, undo_snapshot, redo_snapshot = state.get_undo_snapshots()
    with st.container(horizontal=True, wrap=False, gap="xsmall"):
        for label, icon, callback, target_snapshot in (
            ("Undo", "undo", state.undo_change, undo_snapshot),
            ("Redo", "redo", state.redo_change, redo_snapshot),
        ):
            difference = _describe_snapshot_difference(current_snapshot, target_snapshot) if target_snapshot else None
            st.button(
                label,
                key=icon,
                icon=f":material/{icon}:",
                on_click=callback,
                disabled=not target_snapshot,
                help=f"{label} the change to {difference}" if difference else None,
                size="small",
                width="stretch",
            )


def _describe_snapshot_difference(snapshot: state.UndoSnapshot, other_snapshot: state.UndoSnapshot) -> str:
    """Return a phrase that names the main difference between two snapshots."""
    differing = set(snapshot.corrections) ^ set(other_snapshot.corrections)
    if differing and snapshot.settings.reading == other_snapshot.settings.reading:
        cells = {(correction.row, correction.column) for correction in differing}
        return escape_markdown(
            f"{format_count(len(cells), 'cell')} of {format_list(sorted({name for _, name in cells}))}"
        )
    names = [field.name for field in fields(Settings)]
    changed_names = [
        name for name in names if getattr(snapshot.settings, name) != getattr(other_snapshot.settings, name)
    ]
    if "algorithm" in changed_names:
        return "the algorithm"
    if changed_names:
        fallback = f"the {changed_names[0].replace('_', ' ')}"
        return next(
            (description for name, description in _SETTING_DESCRIPTIONS.items() if name in changed_names), fallback
        )
    return "spoiling" if snapshot.contamination != other_snapshot.contamination else "the groups' names"
