"""Lesson: spherical clusters cut across elongated ones, which a mixture fits and Auto counts."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from robustkm.analysis.cluster_matching import compute_contingency_matrix
from robustkm.engine.postprocessing import permute_clusters
from robustkm.fit import Fit, KSelection
from robustkm.teaching.lessons.common import fit_lesson_clusters, get_label_colours
from robustkm.teaching.lessons.lesson import Answer, Control, Lesson, LessonState
from robustkm.teaching.lessons.picture import (
    TEXT_COLOUR,
    Panel,
    PanelAxis,
    Picture,
    build_centres,
    build_label,
    build_line,
    build_points,
    build_rectangle,
)
from robustkm.utils.arrays import FloatArray
from robustkm.views.palette import ACCENT_COLOUR, NEUTRAL_COLOUR, get_palette_colour

K_VALUES = range(1, 7)
TRUE_LABELS = np.arange(3).repeat(100)
_AXIS = PanelAxis(-10.8, 10.8)
_ANGLES = np.linspace(0, 2 * np.pi, 49)
_CIRCLE = 2 * np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])  # at two standard deviations


def generate_data(seed: int = 0) -> FloatArray:
    """Return three parallel, elongated clusters along the diagonal."""
    rng = np.random.default_rng([seed, 9])
    along, across = rng.uniform(-9, 9, len(TRUE_LABELS)), rng.normal(3.2 * (TRUE_LABELS - 1), 0.42)
    return np.column_stack([along + across, along - across]) / np.sqrt(2)


@cache
def fit_both_methods(k: int, seed: int = 0) -> tuple[Fit, Fit]:
    """Return the plain K-Means fit and the mixture fit, with clusters numbered left to right."""
    values = generate_data(seed)
    plain = fit_lesson_clusters(values, k=k, algorithm="kmeans")
    learned = fit_lesson_clusters(values, k=k, shapes="learned", scale="standard")
    return (
        permute_clusters(plain, plain.centres.sum(axis=1).argsort()),
        permute_clusters(learned, (learned.centres @ [1, -1]).argsort()),
    )


@cache
def select_lesson_k(seed: int = 0) -> KSelection:
    selection = fit_lesson_clusters(generate_data(seed), k="auto", shapes="learned", scale="standard").k_selection
    assert selection
    return selection


@dataclass(frozen=True)
class StripeMatch:
    """How the clusters of a fit correspond to the true stripes."""

    recovered_count: int  # stripes that equal one cluster
    mixed_count: int  # clusters with rows of several stripes
    split_count: int  # stripes with rows in several clusters

    @staticmethod
    def from_fit(fit: Fit) -> StripeMatch:
        overlap_mask = compute_contingency_matrix(fit.labels, TRUE_LABELS, fit.k, 3) > 0
        mixed, split = overlap_mask.sum(axis=1) > 1, overlap_mask.sum(axis=0) > 1
        return StripeMatch(int(overlap_mask[~mixed][:, ~split].sum()), int(mixed.sum()), int(split.sum()))

    @property
    def description(self) -> str:
        if not (self.mixed_count or self.split_count):
            return "**each stripe is one group**"
        mixed_text = {0: "no group mixes", 1: "1 group mixes"}.get(self.mixed_count, f"{self.mixed_count} groups mix")
        split_text = {0: "no stripe is", 1: "1 stripe is"}.get(self.split_count, f"{self.split_count} stripes are")
        return f"**{mixed_text} stripes** and **{split_text} split**"


def _build_cluster_panel(title: str, fit: Fit) -> Panel:
    values = generate_data()
    if fit.metric.mixture:
        covariances = fit.metric.mixture.covariances
    else:
        covariances = np.tile(np.eye(2) * (values - fit.centres[fit.labels]).var(), (fit.k, 1, 1))
    marks = [build_points("rows", values, get_label_colours(fit.labels), size=2.4)]
    for cluster_index, (mean, covariance) in enumerate(zip(fit.centres, covariances, strict=True)):
        outline = mean + _CIRCLE @ np.linalg.cholesky(covariance).T
        marks.append(
            build_line(f"outline {cluster_index}", outline[:, 0], outline[:, 1], get_palette_colour(cluster_index))
        )
    marks += build_centres(fit.centres, 9)
    note = f"finds {StripeMatch.from_fit(fit).recovered_count} of 3"
    return Panel(title, _AXIS, _AXIS, marks, note, height=15, equal_aspect=True)


def _build_stability_panel(selected_k: int) -> Panel:
    selection = select_lesson_k()
    k_values = sorted({*selection.candidate_ks, *K_VALUES[1:]})
    x = PanelAxis(k_values[0] - 0.6, k_values[-1] + 0.6, "Number of groups (K)", k_values)
    marks = [build_line("zero", (x.low, x.high), (0, 0), NEUTRAL_COLOUR, 1)]
    for k, stability in zip(selection.candidate_ks, selection.stability_scores, strict=True):
        mark_colour, opacity = (ACCENT_COLOUR, 1.0) if k == selected_k else (NEUTRAL_COLOUR, 0.45)
        marks.append(build_rectangle(str(k), (k - 0.35, k + 0.35), (0, stability), mark_colour, opacity))
        if k == selection.best_k:
            marks.append(build_label("best", k, stability, "Auto", TEXT_COLOUR, shift=(0, 0.8)))
    for k in sorted({*k_values} - {*selection.candidate_ks}):
        mark_colour = ACCENT_COLOUR if k == selected_k else NEUTRAL_COLOUR
        marks += [
            build_label(f"{k} {word}", k, 0, word, mark_colour, shift=(0, y_shift), bold=k == selected_k)
            for word, y_shift in (("not", 2.1), ("tried", 0.8))
        ]
    return Panel("How well reruns agree", x, PanelAxis(-0.03, 1.2), marks, height=11)


def build_initial_picture() -> Picture:
    marks = [build_points("rows", generate_data(), size=3)]
    return Picture.from_panels(Panel(f"{len(TRUE_LABELS)} rows", _AXIS, _AXIS, marks, height=19, equal_aspect=True))


def build_state(k: int) -> LessonState:
    (plain, learned), best_k = fit_both_methods(k), select_lesson_k().best_k
    mixture_text = "At this K, learning the shapes would empty a group."
    if learned.metric.mixture:
        mixture_text = f"When groups may stretch and turn, {StripeMatch.from_fit(learned).description}."
    selection_text = f"The **{k} stripes** are apart and come back every time, so Auto picks {k}."
    if k != best_k:
        reason = "must join stripes that are apart" if k < best_k else "must cut a stripe with no gap"
        selection_text = f"**{k} groups** {reason}, so Auto picks {best_k}."
    explanation = (
        f"Plain K-Means measures alike in all directions: {StripeMatch.from_fit(plain).description}. {mixture_text} To "
        f"find K, the grouping is run again on parts of the table. {selection_text}"
    )
    panels = (
        _build_cluster_panel("Round groups", plain),
        _build_cluster_panel("Learned shapes", learned),
        _build_stability_panel(k),
    )
    return LessonState(Picture.from_panels(*panels), explanation)


LESSON = Lesson(
    key="shapes",
    title="Stripes, and how many",
    question="Three stripes, no outliers, and plain K-Means is told that K = 3. What does it find?",
    answers=(
        Answer("The three stripes", "The next stripe is nearer than a stripe's own far end."),
        Answer("Slices across them", "Its groups are round, whatever the data.", right=True),
        Answer("One big group", "It makes as many groups as it is told to."),
    ),
    claim="Round groups cut across long ones.",
    controls=(Control("k", "Number of groups (K)", {k: str(k) for k in K_VALUES[1:]}, 3, 3, True),),
    build_initial_picture=build_initial_picture,
    build_state=build_state,
    method_note="This lesson runs plain K-Means, and Robust K-Means with learned shapes.",
)
