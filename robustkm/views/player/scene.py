"""The player's JSON data: one or two runs on a shared timeline."""

import hashlib

import numpy as np

from robustkm.analysis.run import Run
from robustkm.engine.postprocessing import get_dropped_error_rows
from robustkm.features import convert_log_transforms
from robustkm.views.axes import PlotAxis, PlotPlane, build_column_axis, select_separating_columns
from robustkm.views.formatting import format_feature_value
from robustkm.views.palette import NEUTRAL_COLOUR, OUTLIER_COLOUR
from robustkm.views.player.side import build_side
from robustkm.views.player.viewport import JsonObject, PlayerViewport, normalise_positions
from robustkm.views.plot_sample import compute_distant_mask, describe_plot_sample, select_plotted_rows


def build_scene(
    run: Run,
    left_run: Run | None,
    plane: PlotPlane,
    box_column: str | None = None,
    titles: tuple[str, str] | None = None,
) -> JsonObject:
    """Return the JSON data that player.js draws for `run` and, optionally, `left_run`.

    `left_run` must have the same rows and columns as `run`. Without `titles`, it is titled as the non-robust baseline.
    The box plots show `box_column`, which defaults to the numeric column that best separates the clusters.
    """
    features = run.features
    numeric_names = features.numeric_names
    if box_column not in numeric_names:
        box_column = next(
            (name for name in (*select_separating_columns(run), *numeric_names) if name in numeric_names), None
        )
    box_column_index = None if box_column is None else features.names.index(box_column)
    box_axis = None if box_column_index is None else build_column_axis(run, box_column_index)
    plotted_rows = select_plotted_rows(run)
    viewport = PlayerViewport(features.columns, plotted_rows, plane, box_column_index, box_axis)

    runs, distant_mask = [left_run, run] if left_run else [run], compute_distant_mask(run)
    # Both sides get the view if either needs it, so that their pre-filter views stay synchronised.
    has_error_view = any(len(get_dropped_error_rows(side_run.fit)) for side_run in runs)
    sides = [build_side(run, viewport, titles[1] if titles else run.algorithm.title, distant_mask, has_error_view)]
    if left_run:
        is_same_algorithm = left_run.algorithm is run.algorithm
        baseline_title = "Without outlier removal" if is_same_algorithm else left_run.algorithm.title
        left_title = titles[0] if titles else baseline_title
        sides.insert(0, build_side(left_run, viewport, left_title, distant_mask, has_error_view))
        if left_run.table.digest != run.table.digest:  # the tables differ in their corrected cells
            left_values = convert_log_transforms(left_run.features.values, left_run.features.columns, features.columns)
            sides[0]["cells"] = _serialise_cells(run, left_values, viewport)
    has_prefilter = any(side_run.fit.dropped or "screen" in side_run.algorithm.controls for side_run in runs)
    identity = " ".join([run.table.digest, *(side_run.settings.compute_fit_key() for side_run in runs)])
    return {
        "id": hashlib.sha256(identity.encode()).hexdigest(),
        **_serialise_cells(run, features.values, viewport),
        "rowNames": run.get_row_names(plotted_rows),
        "sides": sides,
        "frames": _build_timeline([side["views"] for side in sides], has_prefilter),
        "note": " ".join(filter(None, [plane.note, describe_plot_sample(run, plotted_rows)])),
        "outlierColour": OUTLIER_COLOUR,
        "neutralColour": NEUTRAL_COLOUR,
    }


def _serialise_cells(run: Run, values: np.ndarray, viewport: PlayerViewport) -> JsonObject:
    """Return the plotted rows' positions and tooltip values. `values` is in the units of `run.features`."""
    plane, rows, columns = viewport.plane, viewport.plotted_rows, run.features.columns
    positions, box = plane.compute_positions(values, rows), None
    if viewport.box_axis and viewport.box_column is not None:
        box = _serialise_axis(viewport.box_axis, values[rows, viewport.box_column])
        box["tooltipIndex"] = viewport.tooltip_columns.index(viewport.box_column)
    return {
        "x": _serialise_axis(plane.x, positions[:, 0]),
        "y": _serialise_axis(plane.y, positions[:, 1]),
        "box": box,
        "tooltipColumns": [
            {
                "name": run.get_column_label(columns[index].name),
                "values": [format_feature_value(columns[index], value, 7) for value in values[rows, index]],
            }
            for index in viewport.tooltip_columns
        ],
    }


def _serialise_axis(axis: PlotAxis, positions: np.ndarray) -> JsonObject:
    ticks = normalise_positions(axis, np.array([position for position, _ in axis.ticks]))
    labelled_ticks = [[position, text] for position, (_, text) in zip(ticks, axis.ticks, strict=True)]
    return {"title": axis.title, "ticks": labelled_ticks, "positions": normalise_positions(axis, positions)}


def _build_timeline(sides: list[list[JsonObject]], has_prefilter: bool) -> list[JsonObject]:
    """Return the frames, each with one view index per side. The last side names the phases.

    The sides stay synchronised through the pre-filter and the initialisation. A side that has no more views in a
    section holds its last view of that section or, after its steps, shows its result.
    """
    frames: list[JsonObject] = []
    for section in ("Data", "Screen", "Start", "Steps", "Result"):
        section_indices = [
            [index for index, view in enumerate(views) if _get_timeline_section(view) == section] for views in sides
        ]
        if section == "Screen" and not has_prefilter:
            continue
        for offset in range(max(map(len, section_indices))):
            view_indices = [
                indices[offset] if offset < len(indices) else indices[-1] if section == "Screen" else len(views) - 1
                for indices, views in zip(section_indices, sides, strict=True)
            ]
            label_view = sides[-1][view_indices[-1]]
            if offset >= len(section_indices[-1]) and section == "Steps":
                label_view = sides[0][view_indices[0]] | {"phase": "Left goes on"}
            elif offset >= len(section_indices[-1]) or not label_view["label"]:  # only the left side has this section
                label_view = sides[0][view_indices[0]]
            phase = label_view["phase"] if section == "Steps" else section
            frames.append({"phase": phase, "label": label_view["label"] or phase, "views": view_indices})
    return frames


def _get_timeline_section(view: JsonObject) -> str:
    return view["phase"] if view["phase"] in ("Data", "Screen", "Start", "Result") else "Steps"
