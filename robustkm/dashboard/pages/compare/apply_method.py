"""The "Use this" button, which applies a compared method to every page, and its undo."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import streamlit as st

from robustkm.algorithms import resolve_algorithm
from robustkm.analysis.comparison import MethodCandidate
from robustkm.dashboard import state
from robustkm.errors import InputError
from robustkm.settings import Settings


def render_apply_button(candidate: MethodCandidate, target_settings: Settings, label_suffix: str) -> None:
    """Render the button that applies the method and preparation of `target_settings`."""
    active_settings = state.get_settings()
    target_values = vars(target_settings.method) | {"k": active_settings.k, "preparation": target_settings.preparation}
    changes = {name: value for name, value in target_values.items() if value != getattr(active_settings, name)}
    st.button(
        f"Use this{label_suffix}" if changes else "✓ In use",
        key=f"adopt-{candidate.key}",
        disabled=not changes,
        size="small",
        width="stretch",
        on_click=lambda: _apply_method(f"{candidate.title}{label_suffix}", changes, target_settings.k),
    )


def _apply_method(title: str, changes: dict[str, Any], panel_k: int | str) -> None:
    """Apply `changes`. K stays "auto" only if automatic selection also gives `panel_k`."""
    previous_settings = state.get_settings()

    def apply_with_k(k: int | str) -> None:
        state.update_settings(**changes, k=k)
        state.get_view_state().method_change = state.MethodChange(title, previous_settings, state.get_settings())

    apply_with_k(panel_k)  # applied first, because another click can interrupt the fit below
    if previous_settings.k == "auto" and not _is_auto_k_different(state.get_settings()):
        apply_with_k("auto")


def _is_auto_k_different(fixed_k_settings: Settings) -> bool:
    """Return whether automatic selection gives a K other than `fixed_k_settings.k`."""
    with suppress(InputError):  # the page reports the error
        table = state.get_displayed_table()
        if "k" in resolve_algorithm(state.get_features(table), fixed_k_settings.algorithm).controls:
            return state.get_or_fit_run(table, replace(fixed_k_settings, k="auto")).fit.k != fixed_k_settings.k
    return False


def render_method_change_notice() -> None:
    """Render what "Use this" changed, with an Undo button, until the fit settings change again."""
    method_change = state.get_view_state().method_change
    if not method_change or method_change.after.compute_fit_key() != state.get_settings().compute_fit_key():
        state.get_view_state().method_change = None
        return
    message = f":green[✓] Every page now uses **{method_change.title}**."
    if method_change.after.k != method_change.before.k:
        message += f" K is set to {method_change.after.k}, as in its panel, and is no longer on Auto."
    with st.container(horizontal=True, vertical_alignment="center", key="adopted"):
        st.markdown(message, width="content")
        st.button("Undo", key="undo-adoption", size="small", on_click=lambda: _undo_method_change(method_change))


def _undo_method_change(method_change: state.MethodChange) -> None:
    """Revert only the fields that `method_change` changed.

    Later edits that do not affect the fit, such as cluster names, are preserved.
    """
    before, after = vars(method_change.before), vars(method_change.after)
    restored_values = {name: previous_value for name, previous_value in before.items() if previous_value != after[name]}
    state.set_settings(replace(state.get_settings(), **restored_values))
