"""One side of the player: a run as a sequence of views of the same plotted rows."""

import base64
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from robustkm.analysis.cluster_matching import assign_colours, compute_contingency_matrix, match_clusters
from robustkm.analysis.run import Run
from robustkm.engine.postprocessing import get_dropped_error_rows
from robustkm.engine.replay import StepState, replay_step
from robustkm.features import convert_log_transforms
from robustkm.fit import Metric, PrefilterModel, Step
from robustkm.utils.arrays import BoolArray, FloatArray, IntArray, split_indices_by_cluster
from robustkm.views.palette import NEUTRAL_COLOUR, get_cluster_colours, get_palette_colour
from robustkm.views.player import captions
from robustkm.views.player.boxes import assign_step_labels, compute_initial_boxes, compute_step_boxes
from robustkm.views.player.viewport import JsonObject, PlayerViewport

# Each row is one byte: six bits for the cluster, and two flags. row_states.js decodes the same bits.
NO_CLUSTER, CELLWISE_OUTLIER_FLAG, OUTLIER_ROW_FLAG = 63, 64, 128
ELLIPSE_RADIUS = 2  # the Mahalanobis distance at which a covariance ellipse is drawn


def build_side(
    run: Run, viewport: PlayerViewport, title: str, distant_mask: BoolArray, has_error_view: bool
) -> JsonObject:
    """Return the views of `run` in order: data, pre-filter, initialisation, steps and result.

    A view refers to its row states and boxes by index into the side's lists, because most are shared between views.
    If `has_error_view` is true, the pre-filter's views start with the likely errors, even if `run` has none.
    """
    fit, builder = run.fit, _ViewBuilder(run, viewport)
    unassigned_states = np.full(len(viewport.plotted_rows), NO_CLUSTER)
    dropped_flags = OUTLIER_ROW_FLAG * np.isin(viewport.plotted_rows, fit.dropped_rows)
    all_rows = np.arange(len(fit.labels))
    builder.add_row_states(unassigned_states, 0, [all_rows])
    builder.add_view("Data", "The data", captions.describe_data(run), grouping="unclustered")
    if fit.prefilter and has_error_view:
        _add_error_view(builder)
    coarse_legend = _add_prefilter_views(builder, fit.prefilter, dropped_flags) if fit.prefilter else None
    remaining_rows = np.delete(all_rows, fit.dropped_rows)
    builder.add_row_states(unassigned_states + dropped_flags, len(fit.dropped_rows), [remaining_rows])
    if not fit.prefilter:
        label = "Screen" if fit.dropped else ""
        builder.add_view("Screen", label, captions.describe_dropped_rows(run), grouping="unclustered")
    if fit.steps:
        initial_centres = fit.steps[0].centres_before
        builder.add_view(
            "Start", "Start", captions.describe_initialisation(run), initial_centres, grouping="unclustered"
        )
    for step_index in range(len(fit.steps)):
        _add_step_views(builder, step_index)
    builder.add_step_states(None)
    ellipses = builder.project_covariances(fit.metric)
    builder.add_view("Result", "Result", captions.describe_result(run, distant_mask), fit.centres, covariances=ellipses)
    return {
        "title": title,
        "hasFences": fit.fences is not None,
        "clusterTitles": [run.format_cluster_title(cluster) for cluster in range(fit.k)],
        "colours": get_cluster_colours(run)[:-1],
        "rough": coarse_legend,
        "unclustered": {"clusterTitles": ["All rows"], "colours": [NEUTRAL_COLOUR]},
        "rowStates": builder.row_states,
        "boxes": builder.boxes,
        "views": builder.views,
    }


@dataclass
class _ViewBuilder:
    """An accumulator of views. Each view uses the most recently added row states and boxes."""

    run: Run
    viewport: PlayerViewport
    row_states: list[str] = field(default_factory=list)
    boxes: list[list[JsonObject | None]] = field(default_factory=list)
    views: list[JsonObject] = field(default_factory=list)
    outlier_count: int = 0

    def add_row_states(self, states: IntArray, outlier_count: int, box_rows: list[IntArray] | None = None) -> None:
        """Add the encoded row `states`; before the first step, `box_rows` gives each box's rows."""
        if box_rows is not None:
            self.boxes.append(compute_initial_boxes(self.run, self.viewport, box_rows))
        self.row_states.append(base64.b64encode(states.astype(np.uint8).tobytes()).decode())
        self.outlier_count = outlier_count

    def add_step_states(self, step: Step | None) -> StepState:
        """Add the row states and boxes of `step`, or of the result if `step` is None."""
        features, fit = self.run.features, self.run.fit
        kept_rows = features.find_row_indices(self.run.settings.keep_rows)
        snapshot = replay_step(features.observed, fit, step, self.viewport.plotted_rows, kept_rows)
        labels = assign_step_labels(self.run, step, self.viewport.plotted_rows)
        states = (
            np.where(labels < 0, NO_CLUSTER, labels)
            + CELLWISE_OUTLIER_FLAG * snapshot.cellwise_outlier_mask.any(axis=1)
            + OUTLIER_ROW_FLAG * snapshot.outlier_mask
        )
        outlier_count = len(fit.dropped_rows) + len(step.outlier_rows) if step else int(fit.outlier_mask.sum())
        self.add_row_states(states, outlier_count)
        self.boxes.append(compute_step_boxes(self.run, self.viewport, step))
        return snapshot

    def add_view(
        self, phase: str, label: str, caption: str, centres: FloatArray | None = None, **extra_fields: object
    ) -> None:
        """Add a view. `extra_fields` become keys of its JSON object."""
        if centres is not None:  # the viewport may have log transforms that the baseline run lacks
            centres = convert_log_transforms(centres, self.run.features.columns, self.viewport.columns)
        self.views.append(
            {
                "phase": phase,
                "label": label,
                "caption": caption,
                "rowStatesIndex": len(self.row_states) - 1,
                "boxesIndex": len(self.boxes) - 1,
                "centres": [] if centres is None else self.viewport.serialise_centres(centres),
                "outlierCount": self.outlier_count,
                **extra_fields,
            }
        )

    def project_ellipsoids(self, means: FloatArray, matrices: FloatArray, columns: IntArray) -> list[list[float]]:
        """Return the projected ellipses, or [] if the axes' log transforms differ from the run's.

        On such axes the outlines would not be ellipses.
        """
        run_columns, viewport_columns = self.run.features.columns, self.viewport.columns
        if any(
            run_columns[j].log_transform != viewport_columns[j].log_transform
            for j in self.viewport.plane.columns or range(len(run_columns))
        ):
            return []
        return self.viewport.project_ellipsoids(means, matrices, columns)

    def project_covariances(self, metric: Metric) -> list[list[float]]:
        if not (mixture := metric.mixture):
            return []
        all_columns = np.arange(len(self.viewport.columns))
        return self.project_ellipsoids(mixture.means, ELLIPSE_RADIUS**2 * mixture.covariances, all_columns)


def _add_error_view(builder: _ViewBuilder) -> None:
    """Add a view of the rows that were dropped for a likely error, before any row has a cluster."""
    run, error_rows = builder.run, get_dropped_error_rows(builder.run.fit)
    states = NO_CLUSTER + OUTLIER_ROW_FLAG * np.isin(builder.viewport.plotted_rows, error_rows)
    builder.add_row_states(states, len(error_rows), [np.delete(np.arange(len(run.fit.labels)), error_rows)])
    builder.add_view("Screen", "Screen: likely errors", captions.describe_dropped_errors(run), grouping="unclustered")


def _add_prefilter_views(builder: _ViewBuilder, prefilter: PrefilterModel, dropped_flags: IntArray) -> JsonObject:
    """Add views of the coarse clusters, their limits and the dropped rows.

    Return the titles and colours of the coarse clusters.
    """
    run, viewport, coarse_cluster_count = builder.run, builder.viewport, len(prefilter.centres)
    all_labels, error_rows = prefilter.predict_components(run.features.observed), get_dropped_error_rows(run.fit)
    all_labels[error_rows] = -1
    labels, members = all_labels[viewport.plotted_rows], split_indices_by_cluster(all_labels, coarse_cluster_count)
    states = np.where(labels < 0, NO_CLUSTER | OUTLIER_ROW_FLAG, labels)
    limits = builder.project_ellipsoids(prefilter.centres, prefilter.ellipsoid_matrices, prefilter.columns)
    add_view = partial(builder.add_view, "Screen", grouping="rough")
    builder.add_row_states(states, len(error_rows), members)
    add_view("Screen: rough groups", captions.describe_coarse_clusters(run, prefilter))
    add_view("Screen: limits", captions.describe_prefilter_limits(prefilter, is_drawn=bool(limits)), limits=limits)
    remaining_rows = [rows[~np.isin(rows, run.fit.dropped_rows)] for rows in members]
    builder.add_row_states(states | dropped_flags, len(run.fit.dropped_rows), remaining_rows)
    add_view("Screen: rows beyond", captions.describe_dropped_rows(run), limits=limits)
    # Each coarse cluster takes the colour of the final cluster that it overlaps most.
    match = match_clusters(
        compute_contingency_matrix(
            labels, run.fit.inlier_labels[viewport.plotted_rows], coarse_cluster_count, run.fit.k
        )
    )
    colour_indices = assign_colours(
        {coarse_cluster: run.colours[final_cluster] for coarse_cluster, final_cluster in match.items()},
        coarse_cluster_count,
    )
    titles = [f"Rough group {index + 1}" for index in range(coarse_cluster_count)]
    return {"clusterTitles": titles, "colours": [get_palette_colour(colour_index) for colour_index in colour_indices]}


def _add_step_views(builder: _ViewBuilder, step_index: int) -> None:
    """Add two views (assignment and update) for a spherical step, or one for a mixture step."""
    run, viewport, steps = builder.run, builder.viewport, builder.run.fit.steps
    step, phase, label = steps[step_index], steps[step_index].phase.capitalize(), f"Step {step_index + 1}"
    if step.phase == "shapes" and step_index and not (previous_step := steps[step_index - 1]).metric.mixture:
        ellipses = _project_spherical_covariance(builder, previous_step)
        builder.add_view(
            phase,
            "One shape so far",
            captions.SPHERICAL_PHASE_CAPTION,
            previous_step.centres_after,
            covariances=ellipses,
        )
    caption = captions.describe_assignment(run, step_index, viewport.plotted_rows, builder.add_step_states(step))
    if step.metric.mixture:
        ellipses = builder.project_covariances(step.metric)
        builder.add_view(phase, f"{label}: fit shapes", caption, step.centres_after, covariances=ellipses)
        return
    label_suffix = " and flag" if step.fences or len(step.outlier_rows) else ""
    builder.add_view(phase, f"{label}: assign{label_suffix}", caption, step.centres_before)
    builder.add_view(phase, f"{label}: move", captions.describe_centre_update(run, step), step.centres_after)


def _project_spherical_covariance(builder: _ViewBuilder, step: Step) -> list[list[float]]:
    """Return ellipses of the covariance implied by the metric and the mean cost of `step`."""
    n_features = step.centres_after.shape[1]
    variance = (step.inertia or 1e-12) / step.sizes.sum() / n_features
    matrix = np.diag(ELLIPSE_RADIUS**2 * variance * step.metric.scale**2 / step.metric.weights)
    return builder.project_ellipsoids(
        step.centres_after, np.array([matrix] * len(step.centres_after)), np.arange(n_features)
    )
