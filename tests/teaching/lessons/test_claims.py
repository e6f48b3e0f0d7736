"""Each lesson's claim and correct answer agree with what the core computes."""

from functools import cache

import numpy as np
import pytest
from sklearn.cluster import KMeans

from robustkm.teaching.lessons import (
    breakdown,
    distance_metrics,
    elongated_clusters,
    initialisation,
    kmeans_steps,
    masking,
    outlier_types,
    single_outlier,
    skewed_data,
)
from robustkm.teaching.lessons.picture import CROSS, DOT

parametrize_seeds = pytest.mark.parametrize("seed", range(5))  # the page shows seed 0
parametrize_algorithms = pytest.mark.parametrize("algorithm", breakdown.METHODS)


def get_correct_answer(module):
    (answer,) = [answer.text for answer in module.LESSON.answers if answer.right]
    return answer


@parametrize_seeds
@parametrize_algorithms
def test_single_outlier_moves_only_the_mean(algorithm, seed):
    values = single_outlier.generate_inliers(seed)
    before = single_outlier.estimate_location(values, algorithm)
    after = single_outlier.estimate_location(
        np.append(values, single_outlier.LESSON.question_arguments["extra"]), algorithm
    )
    assert get_correct_answer(single_outlier) == f"About {round(after.mean - before.mean)}" == "About 10"
    assert after.median == pytest.approx(before.median, abs=0.03)
    assert after.trimmed_mean == pytest.approx(before.trimmed_mean, abs=0.03)
    assert after.last_marker == CROSS


def test_thresholds_in_lesson_guide():
    at_1, at_2 = (
        single_outlier.estimate_location(np.append(single_outlier.generate_inliers(), extra)) for extra in (1, 2)
    )
    assert at_1.last_marker == DOT != at_2.last_marker
    assert [
        breakdown.evaluate_algorithm(distance, "kmeans", breakdown.SEED).has_captured_centre for distance in (25, 30)
    ] == [
        False,
        True,
    ]


def test_adaptive_tukey_gives_same_trimmed_mean():
    for extra in single_outlier.EXTRA_VALUES:
        values = np.append(single_outlier.generate_inliers(), extra)
        robust_mean, tukey_mean = (
            single_outlier.estimate_location(values, key).trimmed_mean for key in breakdown.METHODS
        )
        assert robust_mean == pytest.approx(tukey_mean)


@parametrize_seeds
def test_only_distant_outliers_capture_plain_centre(seed):
    far = breakdown.evaluate_algorithm(breakdown.LESSON.question_arguments["distance"], "kmeans", seed)
    near = breakdown.evaluate_algorithm(breakdown.DISTANCES[0], "kmeans", seed)
    assert (far.has_captured_centre, far.occupied_cluster_count) == (True, 2)
    assert (near.has_captured_centre, near.occupied_cluster_count) == (False, 3)
    assert far.error > 10 * near.error
    assert get_correct_answer(breakdown) == "Two groups merge"


@parametrize_algorithms
@pytest.mark.parametrize("seed", range(3))
def test_robust_centres_are_accurate_at_every_distance(algorithm, seed):
    for distance in breakdown.DISTANCES[:: 2 if seed else 1]:
        plain, robust = (breakdown.evaluate_algorithm(distance, key, seed) for key in ("kmeans", algorithm))
        assert plain.has_captured_centre == (plain.occupied_cluster_count == 2)  # the explanation pairs these
        assert (robust.has_captured_centre, robust.occupied_cluster_count) == (False, 3)
        assert robust.error < min(plain.error, 0.1)


@cache
def compute_best_sses(seed):
    """Return the lowest SSE that the lesson finds, and the lowest that scikit-learn finds."""
    values = kmeans_steps.generate_data(seed)
    return kmeans_steps.compute_best_sse(values), KMeans(3, n_init=20, random_state=0).fit(values).inertia_


@parametrize_seeds
@pytest.mark.parametrize("start", kmeans_steps.INITIAL_CENTRES)
def test_sse_decreases_and_final_value_depends_on_start(start, seed):
    values = kmeans_steps.generate_data(seed)
    fit = kmeans_steps.fit_from_start(start, values)
    history = kmeans_steps.compute_sse_history(values, fit)
    assert np.array_equal(fit.steps[0].centres_before, kmeans_steps.INITIAL_CENTRES[start])
    assert fit.stop_reason == "converged"
    assert (np.diff(history) <= 1e-9).all()
    lesson_best, best = compute_best_sses(seed)
    assert lesson_best == pytest.approx(best)
    assert history[-1] > 3 * best if start == "poor" else history[-1] == pytest.approx(best)
    assert any(step.relocated_clusters for step in fit.steps) == (start == "empty")


@pytest.mark.parametrize("seed", range(3))
def test_kmeans_plusplus_selects_outliers_most_often(seed):
    hits = initialisation.find_outlier_hits(initialisation.LESSON.question_arguments["outliers"], seed)
    assert hits[get_correct_answer(initialisation)].sum() > 2.5 * hits["random"].sum() > 0
    assert not hits["ikm-od"].any()


def test_initialiser_ranking_holds_for_every_outlier_count():
    for outliers in initialisation.OUTLIER_COUNTS:
        random_hits, kmeans_plusplus_hits, outlier_aware_hits = (
            hit.sum() for hit in initialisation.find_outlier_hits(outliers).values()
        )
        assert kmeans_plusplus_hits > random_hits > outlier_aware_hits == 0


@parametrize_seeds
@pytest.mark.parametrize("distance", masking.DISTANCES)
def test_masking_affects_z_score_first(distance, seed):
    def count_detected(count):
        detections = masking.run_detectors(masking.generate_data(count, distance, seed))
        assert [key for key, detection in detections.items() if detection.detects_off_diagonal_row] == ["lof"]
        return {masking.DETECTOR_TITLES[key]: detection.detected_count for key, detection in detections.items()}

    assert set(count_detected(1).values()) == {1}
    question_counts = count_detected(masking.LESSON.question_arguments["count"])
    assert question_counts.pop(get_correct_answer(masking)) <= 1
    assert set(question_counts.values()) == {15}
    assert count_detected(25) == {"Boxplot": 25, "Z-score": 0, "LOF": 0}
    assert set(count_detected(40).values()) == {0}


def test_feedback_gives_breakdown_counts_of_lof_and_boxplot():
    distance = masking.LESSON.question_arguments["distance"]
    detections = {n: masking.run_detectors(masking.generate_data(n, distance)) for n in masking.OUTLIER_COUNTS}
    lof, box = (min(n for n in detections if detections[n][key].detected_count < n) for key in ("lof", "boxplot"))
    feedback = {answer.text: answer.feedback for answer in masking.LESSON.answers}
    assert feedback["LOF"].endswith(f"try {lof}.")
    assert detections[lof]["lof"].detected_count == 0
    assert "a quarter of the rows" in feedback["Boxplot"]
    assert (lof, box) == (18, 34)  # as the guide says
    assert box / (box + masking.INLIER_COUNT + 1) == pytest.approx(0.25, abs=0.01)


@parametrize_seeds
def test_no_method_detects_every_outlier_type(seed):
    detected = {
        method: outlier_types.detect_anomalies(method, seed).detected_anomalies for method in outlier_types.METHODS
    }
    assert get_correct_answer(outlier_types) == f"Only {' '.join(detected['year'])}"
    assert detected["month"] == detected["lof"] == ["A", "B"]
    assert "C" in detected["week"]
    assert len(detected["week"]) < 3


@parametrize_seeds
def test_each_metric_selects_different_nearest_centre(seed):
    def find_nearest_centre(distance, unit="kg"):
        return distance_metrics.compute_shopper_distances(distance, unit, seed).argmin() + 1

    assert [find_nearest_centre(name) for name in ("Euclidean", "Cosine", "Correlation")] == [1, 2, 3]
    assert get_correct_answer(distance_metrics) == f"Centre {find_nearest_centre('Cosine')}"
    assert [find_nearest_centre("Euclidean", unit) for unit in ("g", "scaled")] == [3, 1]


@pytest.mark.parametrize("distance", distance_metrics.WEIGHTS)
def test_scaled_distances_are_unit_invariant(distance):
    def compute_scaled_costs(unit):
        values = distance_metrics.to_baskets(distance_metrics.generate_shoppers(), unit)
        return distance_metrics.compute_squared_distances(
            distance_metrics.fit_lesson_metric(values, distance, True), values, values[:3]
        )

    assert compute_scaled_costs("g") == pytest.approx(compute_scaled_costs("kg"), abs=1e-9)


@parametrize_seeds
def test_boxplot_removes_top_customers_from_skewed_data(seed):
    values = skewed_data.generate_spending(skewed_data.LESSON.question_arguments["skew"], seed)
    removals = {rule: skewed_data.apply_outlier_rule(values, rule) for rule in skewed_data.RULES}
    assert removals["boxplot"].removed_count < 0.12 * len(values)
    assert 0.3 < removals["boxplot"].revenue_fraction < 0.5
    assert get_correct_answer(skewed_data) == "About 40%"
    assert removals["paper"].removed_count > removals["boxplot"].removed_count
    assert (
        max(removals["log"].removed_count, removals["adjusted"].removed_count) < removals["boxplot"].removed_count / 3
    )
    assert np.array_equal(removals["boxplot"].markers > 0, values > removals["boxplot"].high_fence)


@parametrize_seeds
def test_kmeans_splits_stripes_that_mixture_and_auto_k_recover(seed):
    plain, learned = elongated_clusters.fit_both_methods(elongated_clusters.LESSON.question_arguments["k"], seed)
    for cluster in range(3):
        stripes = elongated_clusters.TRUE_LABELS[plain.labels == cluster]
        assert np.bincount(stripes).max() < 0.7 * len(stripes)
    assert get_correct_answer(elongated_clusters) == "Slices across them"
    assert elongated_clusters.StripeMatch.from_fit(plain) == elongated_clusters.StripeMatch(
        recovered_count=0, mixed_count=3, split_count=3
    )
    assert elongated_clusters.StripeMatch.from_fit(learned) == elongated_clusters.StripeMatch(
        recovered_count=3, mixed_count=0, split_count=0
    )
    choice = elongated_clusters.select_lesson_k(seed)
    assert choice.is_separated
    assert choice.best_k == 3


@pytest.mark.parametrize("k", elongated_clusters.K_VALUES[1:])
def test_stripe_text_matches_recovered_mixed_and_split_counts(k):
    state = elongated_clusters.build_state(k)
    *maps, bars = state.picture.frames[0].panels
    stripes = {frozenset(np.flatnonzero(label == elongated_clusters.TRUE_LABELS)) for label in range(3)}
    for fit, panel in zip(elongated_clusters.fit_both_methods(k), maps, strict=True):
        clusters = {frozenset(np.flatnonzero(fit.labels == label)) for label in range(k)}
        mixed = sum(not any(members <= stripe for stripe in stripes) for members in clusters)
        split = sum(not any(stripe <= members for members in clusters) for stripe in stripes)
        assert panel.note == f"finds {len(clusters & stripes)} of 3"
        assert elongated_clusters.StripeMatch.from_fit(fit) == elongated_clusters.StripeMatch(
            len(clusters & stripes), mixed, split
        )
        assert elongated_clusters.StripeMatch.from_fit(fit).description in state.explanation
    assert k in bars.x.ticks
    assert ("each stripe is one group" in state.explanation) == (k == 3)
    assert ("**no group mixes stripes** and **3 stripes are split**" in state.explanation) == (k == 6)


def test_skewed_data_marks_are_on_axis_and_match_explanation():
    for arguments in skewed_data.LESSON.argument_grid:
        state = skewed_data.build_state(**arguments)
        strip, bars = state.picture.frames[0].panels
        assert all(0 <= fraction <= 1 for mark in strip.marks for fraction in strip.x.to_fractions(mark.x))
        has_low_fence = any(mark.name == "low fence" for mark in strip.marks)
        assert has_low_fence == ("who spent least" in state.explanation)
        revenue_text = bars.marks[-1].style["text"]
        assert revenue_text == "0%" or f"**{revenue_text} of the takings**" in state.explanation
