"""Lesson: the assignment and update steps of K-Means, and its dependence on initialisation."""

import numpy as np
from scipy.spatial.distance import cdist

from robustkm.distances.pairwise import compute_squared_distances
from robustkm.engine.postprocessing import permute_clusters
from robustkm.engine.replay import replay_step
from robustkm.fit import Fit, Step
from robustkm.teaching.lessons.common import fit_lesson_clusters, get_label_colours, make_blobs
from robustkm.teaching.lessons.lesson import Answer, Control, Lesson, LessonState
from robustkm.teaching.lessons.picture import (
    TEXT_COLOUR,
    Frame,
    Mark,
    Panel,
    PanelAxis,
    Picture,
    build_centres,
    build_grid_points,
    build_label,
    build_line,
    build_points,
    build_voronoi_regions,
)
from robustkm.utils.arrays import EMPTY_INDICES, FloatArray, IntArray
from robustkm.utils.text import format_count
from robustkm.views.palette import ACCENT_COLOUR, NEUTRAL_COLOUR

INITIAL_CENTRES = {
    "good": ((1.5, 9.0), (7.0, 1.0), (20.0, 9.0)),
    "poor": ((2.0, 8.5), (6.0, 1.0), (9.5, 2.0)),
    "empty": ((7.5, 3.0), (13.0, 4.0), (21.0, 9.3)),
}
_CLUSTER_CENTRES = np.array([[4.0, 5.0], [12.5, 7.2], [16.0, 2.8]])
_X_AXIS, _Y_AXIS = PanelAxis(-1.5, 23.5), PanelAxis(-0.3, 10.2)
_MAX_ITERATIONS = 5  # the range of the SSE panel's x axis


def generate_data(seed: int = 0) -> FloatArray:
    return make_blobs(_CLUSTER_CENTRES, 60, 0.95, np.random.default_rng([seed, 3]))


def fit_from_start(start: str, values: FloatArray) -> Fit:
    """Run plain K-Means from `INITIAL_CENTRES[start]`, keeping the order of those centres."""
    fit = fit_lesson_clusters(values, algorithm="kmeans", init="centres", start_centres=INITIAL_CENTRES[start])
    return permute_clusters(fit, cdist(INITIAL_CENTRES[start], fit.steps[0].centres_before).argmin(axis=1))


def compute_best_sse(values: FloatArray) -> float:
    return fit_lesson_clusters(values, algorithm="kmeans", n_init=30).steps[-1].inertia


def _get_step_labels(values: FloatArray, fit: Fit, step: Step) -> IntArray:
    return replay_step(values, fit, step, np.arange(len(values)), EMPTY_INDICES).labels


def compute_sse_history(values: FloatArray, fit: Fit) -> list[float]:
    """Return the SSE after each assignment and each update. The last step has no update."""
    history = []
    for step in fit.steps:
        updated_costs = compute_squared_distances(step.metric, values, step.centres_after)
        history += [step.inertia, updated_costs[np.arange(len(values)), _get_step_labels(values, fit, step)].sum()]
    return history[:-1]


def _build_sse_panel(history: list[float], point_count: int, best_sse: float | None) -> Panel:
    """Plot the first `point_count` values. Later points coincide with the last, so that the line animates."""
    x = PanelAxis(0.7, _MAX_ITERATIONS + 0.3, "Round", range(1, _MAX_ITERATIONS + 1))
    marks = []
    if best_sse:
        marks += [
            build_line("best", (x.low, x.high), (best_sse, best_sse), NEUTRAL_COLOUR, 1.5, dashed=True),
            build_label("best", x.high, best_sse, "best", NEUTRAL_COLOUR, "left", 0.9, (0.1, 0)),
        ]
    if point_count:
        indices = np.arange(len(history)).clip(max=point_count - 1)
        points = np.column_stack([1 + indices / 2, np.array(history)[indices]])
        marks += [
            build_line("sse", points[:, 0], points[:, 1], ACCENT_COLOUR, 3.5),
            build_points("sse", points, ACCENT_COLOUR, size=4.5, opacity=1),
        ]
    y = PanelAxis(0, 8000, "", range(0, 7501, 2500))
    note = f"{history[point_count - 1]:,.0f}" if point_count else ""
    return Panel("Squared error (SSE)", x, y, marks, note)


def _describe_step(iteration: int, step: Step, is_last: bool) -> tuple[str, str]:
    if is_last:
        assignment_caption = "**Done.** No row changes group, so no centre can move."
    elif iteration == 1:
        assignment_caption = "**Assign.** Each row joins the nearest centre: the one whose region it is in."
    else:
        assignment_caption = (
            f"**Assign.** The borders shift, and {format_count(step.reassigned_count, 'row')} changed group."
        )
    update_caption = "**Move.** Each centre goes to the mean of its rows."
    if step.relocated_clusters:
        update_caption = f"**Move.** Centre {step.relocated_clusters[0] + 1} has no mean, so it restarts on a far row."
    return assignment_caption, update_caption


def _build_frames(values: FloatArray, fit: Fit, best_sse: float | None) -> list[Frame]:
    history, cells = compute_sse_history(values, fit), build_grid_points(_X_AXIS, _Y_AXIS)
    path = np.array([fit.steps[0].centres_before, *(step.centres_after for step in fit.steps)])
    frames: list[Frame] = []

    def add_frame(caption: str, update_count: int, background_marks: list[Mark], foreground_marks: list[Mark]) -> None:
        trail = path[np.arange(len(path)).clip(max=update_count)]
        trails = [build_line(f"trail {c}", trail[:, c, 0], trail[:, c, 1], TEXT_COLOUR, 1.5) for c in range(3)]
        marks = [*background_marks, *trails, *build_centres(path[update_count], 12), *foreground_marks]
        cluster_panel = Panel("Centres and regions", _X_AXIS, _Y_AXIS, marks, width=1.9, height=10, equal_aspect=True)
        frames.append(Frame([cluster_panel, _build_sse_panel(history, len(frames), best_sse)], caption))

    add_frame("**Start.** Three centres, and no groups yet.", 0, [build_points("rows", values)], [])
    for update_count, step in enumerate(fit.steps):
        is_last = step is fit.steps[-1]
        assignment_marks = [
            build_voronoi_regions(step.metric, cells, step.centres_before),
            build_points("rows", values, get_label_colours(_get_step_labels(values, fit, step))),
        ]
        empty_cluster_labels = [
            build_label("empty", x, y, "no rows!", align="right", shift=(-1.3, 0))
            for x, y in step.centres_before[list(step.relocated_clusters)]
        ]
        assignment_caption, update_caption = _describe_step(update_count + 1, step, is_last)
        add_frame(assignment_caption, update_count, assignment_marks, empty_cluster_labels)
        if not is_last:
            add_frame(update_caption, update_count + 1, assignment_marks, [])
    return frames


def build_state(start: str) -> LessonState:
    values = generate_data()
    fit = fit_from_start(start, values)
    initial_sse, final_sse, best_sse = fit.steps[0].inertia, fit.steps[-1].inertia, compute_best_sse(values)
    if final_sse > 1.01 * best_sse:
        conclusion = (
            f"That is **{final_sse / best_sse:.1f} times** the best found, yet no step can improve it: a "
            "local optimum. The cure is to try several starts and keep the lowest SSE."
        )
    elif any(step.relocated_clusters for step in fit.steps):
        conclusion = (
            "On the way one centre won no rows, and an empty group has no mean. It was restarted "
            "on the farthest row of the loosest group, and the run reached the best SSE found."
        )
    else:
        conclusion = "No other start that was tried does better. Now start them all on the left."
    explanation = (
        "Neither assigning nor moving can raise the SSE, the sum of squared distances from rows "
        f"to their centres. Here it falls from {initial_sse:,.0f} to **{final_sse:,.0f}** in "
        f"{len(fit.steps)} rounds. {conclusion}"
    )
    return LessonState(Picture(_build_frames(values, fit, best_sse), autoplay=True), explanation)


def build_initial_picture() -> Picture:
    return Picture(_build_frames(generate_data(), fit_from_start("good", generate_data()), best_sse=None))


_START_TITLES = {"good": "Spread out", "poor": "All on the left", "empty": "One in a corner"}

LESSON = Lesson(
    key="steps",
    title="How K-Means works",
    question="Step through one run. If the centres start somewhere else, how will it end?",
    answers=(
        Answer("Always the same way", "It goes downhill, into the nearest valley."),
        Answer("It may end worse", "It stops when no step helps.", right=True),
        Answer("It may never end", "The error falls, and groupings run out."),
    ),
    claim="K-Means always settles, but not always on the best grouping.",
    controls=(Control("start", "Where the centres start", _START_TITLES, "good", "poor"),),
    build_initial_picture=build_initial_picture,
    build_state=build_state,
    method_note="This lesson runs plain K-Means.",
)
