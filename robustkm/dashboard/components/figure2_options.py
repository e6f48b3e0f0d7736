"""The client's options for Fig. 2, stored as URL parameters.

The selected column of an upload is stored on the server, so that its name stays out of the URL.
"""

from dataclasses import asdict, replace
from typing import Any

from robustkm.dashboard import state
from robustkm.detectors.trimming import SIDES
from robustkm.teaching.figure2.options import FigureOptions

_PARAM_PREFIX = "fig_"


def get_figure_options() -> FigureOptions:
    """Return the current options, switching to a pending upload once it has been parsed."""
    if state.get_client_state().figure2_awaits_upload and state.get_open_upload() and not state.get_rejected_upload():
        set_figure_data(use_own_data=True)
    options = _parse_url_options()
    if options.own_data and state.get_open_upload():
        return replace(options, column=state.get_view_state().figure2_column)
    return options


def get_unavailable_file() -> state.EvictedFile | None:
    """Return the file that the figure should show, if it is not on the server."""
    return state.get_evicted_file() if get_figure_options().own_data else None


def update_figure_options(**changes: Any) -> None:
    """Apply `changes`, and store the options that differ from their defaults in the URL."""
    options = asdict(replace(get_figure_options(), **changes))
    defaults, url_params = asdict(FigureOptions()), state.get_page_query_params()
    if options["own_data"] and state.get_open_upload():
        state.get_view_state().figure2_column, options["column"] = options["column"], None
    for name, value in options.items():
        url_params.pop(_PARAM_PREFIX + name, None)
        if value != defaults[name]:
            url_params[_PARAM_PREFIX + name] = "true" if value is True else str(value)


def set_figure_data(use_own_data: bool) -> None:
    """Switch between Iris and the client's data, resetting the data-specific options."""
    state.get_client_state().figure2_awaits_upload = False
    update_figure_options(own_data=use_own_data, start=0, logs=False, step=None, column=None, first_group=0)


def mark_upload_pending() -> None:
    """Show the next upload once it is parsed. A rejected upload leaves the figure unchanged."""
    state.get_client_state().figure2_awaits_upload = True


def _parse_url_options() -> FigureOptions:
    """Return the options in the URL, with the default for any invalid value."""
    params = {name: state.get_page_query_params().get(_PARAM_PREFIX + name, "") for name in asdict(FigureOptions())}

    def parse_integer(name: str) -> int:
        return int(params[name]) if params[name].isdecimal() and len(params[name]) < 10 else 0

    return FigureOptions(
        own_data=params["own_data"] == "true",
        start=parse_integer("start"),
        distance="hybrid" if params["distance"] == "hybrid" else FigureOptions.distance,
        sides=params["sides"] if params["sides"] in SIDES else FigureOptions.sides,
        logs=params["logs"] == "true",
        step=parse_integer("step") or None,
        column=params["column"] or None,
        first_group=parse_integer("first_group"),
    )
