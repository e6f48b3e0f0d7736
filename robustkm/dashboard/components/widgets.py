"""Widgets bound to external state, so that values survive page changes and can be loaded."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from robustkm.dashboard import state
from robustkm.registry import Method, MethodParameter, OptionValue

# Name of the keyword argument that sets the initial value, by widget type.
_INITIAL_VALUE_ARGUMENT = {
    **dict.fromkeys(("selectbox", "radio"), "index"),
    **dict.fromkeys(("segmented_control", "pills", "multiselect"), "default"),
    **dict.fromkeys(("toggle", "checkbox", "slider", "select_slider"), "value"),
    **dict.fromkeys(("number_input", "text_input", "text_area"), "value"),
}


def render_bound_widget(
    widget: Callable[..., Any],
    label: str,
    key: str,
    value: Any,
    save_value: Callable[[Any], object],
    render_token: object = None,
    **widget_kwargs: Any,
) -> None:
    """Render `widget` with `value`, and call `save_value` with a new value before the rerun.

    The value is sent to the browser again whenever `render_token` changes.
    """
    min_value = max_value = None
    if widget.__name__ == "number_input" and "max_value" in widget_kwargs:
        # A number input with bounds keeps an out-of-range entry, in red, even if the server sets another value. So the
        # bounds are checked in the callback instead.
        min_value, max_value = widget_kwargs.pop("min_value"), widget_kwargs.pop("max_value")
        widget_kwargs.setdefault("step", type(min_value)(1))  # sets the type of an empty input

    def handle_change() -> None:
        if state.is_stale_widget_event(key):
            return
        new_value = state.get_widget_value(key)
        if max_value is not None and new_value is not None and not min_value <= new_value <= max_value:
            st.toast(f"{new_value:,} was not used. Choose a number from {min_value:,} to {max_value:,}.")
        else:
            if widget.__name__.startswith("text_"):
                state.mark_text_entered()
            save_value(new_value)

    state.sync_widget_value(key, value, render_token)
    # A remounted widget reports its initial value as if the user had selected it.
    if (initial_argument := _INITIAL_VALUE_ARGUMENT.get(widget.__name__)) == "index":
        widget_kwargs[initial_argument] = None if value is None else list(widget_kwargs["options"]).index(value)
    elif initial_argument:
        widget_kwargs[initial_argument] = value
    widget(label, key=key, on_change=handle_change, **widget_kwargs)


def render_setting_widget(widget: Callable[..., Any], label: str, name: str, **widget_kwargs: Any) -> None:
    """Render `widget` bound to the settings field `name`, which is also the widget's key."""
    value = getattr(state.get_settings(), name)
    if "max_value" in widget_kwargs:  # A link or a settings file may hold an out-of-range value, which the fit reports.
        value = min(max(value, widget_kwargs["min_value"]), widget_kwargs["max_value"])
    render_bound_widget(
        widget, label, name, value, lambda new_value: state.update_settings(**{name: new_value}), **widget_kwargs
    )


def render_choice_widget(
    label: str,
    key: str,
    titles: Mapping[Any, str],
    value: Any,
    save_value: Callable[[Any], object],
    widget: Callable[..., Any] = st.selectbox,
    **widget_kwargs: Any,
) -> None:
    """Render a selector for the keys of `titles`. An unknown `value` selects the first key."""
    value = value if value in titles else next(iter(titles))
    option_kwargs = {"options": list(titles), "format_func": titles.get}
    # The browser stores the title, so it needs an update when only the title changes.
    render_bound_widget(
        widget, label, key, value, save_value, render_token=titles[value], **option_kwargs, **widget_kwargs
    )


def render_persistent_tabs(titles: Sequence[str], key: str) -> Sequence[Any]:
    """Render tabs that restore the last selected tab, also after a reload."""
    selected_tabs = state.get_client_state().selected_tabs
    state.sync_widget_value(key, selected_tabs[key] if selected_tabs.get(key) in titles else titles[0])
    return st.tabs(titles, key=key, on_change=lambda: selected_tabs.update({key: state.get_widget_value(key)}))


def render_lazy_expander(title: str) -> DeltaGenerator | None:
    """Render an expander and return it if it is open, so that collapsed content is skipped."""
    expander_states, key = state.get_client_state().expander_states, f"unfolded {title}"
    state.sync_widget_value(key, expander_states.get(key, False))
    expander = st.expander(title, key=key, on_change=lambda: expander_states.update({key: state.get_widget_value(key)}))
    return expander if expander.open else None


def format_method_help(method: Method) -> str:
    """Return help text with the use case, source and any reconstruction note of `method`."""
    reconstruction_text = f"\n\nA reconstruction. {method.reconstruction}" if method.reconstruction else ""
    return f"{method.use_when}\n\nSource: {method.source}.{reconstruction_text}"


def render_method_options(method: Method, field: str, params: tuple[MethodParameter, ...]) -> None:
    """Render a widget for each of `params`, bound to the options in the settings' `field`."""
    for param in params:

        def save_option(value: OptionValue, name: str = param.name) -> None:
            state.update_settings(**{field: getattr(state.get_settings(), field) | {name: value}})

        try:
            value = param.validate_value(getattr(state.get_settings(), field).get(param.name, param.default))
        except ValueError:
            value = param.default
        key = f"{field}.{method.key}.{param.name}"
        if isinstance(value, bool):
            render_bound_widget(st.toggle, param.label, key, value, save_option, help=param.help)
        elif isinstance(value, str):
            titles = {option: option.replace("-", " ").capitalize() for option in param.choices}
            render_choice_widget(param.label, key, titles, value, save_option, help=param.help)
        else:
            value_type = type(value)
            limits = {"min_value": value_type(param.low), "max_value": value_type(param.high)}
            slider_kwargs = {"step": value_type(param.step or 1), "help": param.help, "format": "%g"}
            render_bound_widget(st.slider, param.label, key, value, save_option, **limits, **slider_kwargs)
