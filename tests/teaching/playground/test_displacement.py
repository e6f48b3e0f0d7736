from dataclasses import asdict, replace

import numpy as np
import pytest

from robustkm.errors import InputError
from robustkm.teaching.playground import build_playground_scene
from robustkm.teaching.playground.board import PRESETS, parse_board
from robustkm.teaching.playground.displacement import compute_displacement

ONE_OUTLIER_BOARD = PRESETS["one"].board


def test_plain_displacement_is_outlier_distance_over_cluster_size():
    displacement = compute_displacement(ONE_OUTLIER_BOARD, "kmeans")
    outlier_distance = np.linalg.norm(np.array(ONE_OUTLIER_BOARD.points[-1]) - displacement.baseline_centres[1])
    assert displacement.distances == pytest.approx(
        [0, outlier_distance / np.count_nonzero(displacement.fit.labels == 1)]
    )


@pytest.mark.parametrize("key", PRESETS)
def test_robust_method_keeps_centres_and_flags_outliers_in_every_preset(key):
    preset = PRESETS[key]
    robust, plain = (compute_displacement(preset.board, method) for method in ("robust", "kmeans"))
    assert robust.distances.max() < 0.05
    assert robust.fit.outlier_mask.tolist() == [p in preset.outliers for p in preset.board.points]
    assert (plain.distances.max() > 5) == bool(preset.outliers)


def test_fig3_reassigns_points_and_captured_centre_has_only_outliers():
    assert 0 < len(compute_displacement(PRESETS["fig3"].board, "kmeans").reassigned_points) < 10
    labels = compute_displacement(PRESETS["stolen"].board, "kmeans").fit.labels
    assert np.count_nonzero(labels == labels[-1]) == len(PRESETS["stolen"].outliers)


def test_moving_bad_start_removes_reassignments():
    bad = PRESETS["start"].board
    assert len(compute_displacement(bad, "kmeans").reassigned_points) == 12
    assert len(compute_displacement(replace(bad, starts=(bad.starts[0], (50, 40))), "kmeans").reassigned_points) == 0


def test_cluster_numbers_follow_initial_centres():
    swapped = replace(ONE_OUTLIER_BOARD, starts=ONE_OUTLIER_BOARD.starts[::-1])
    assert (
        compute_displacement(swapped, "robust").fit.labels
        == 1 - compute_displacement(ONE_OUTLIER_BOARD, "robust").fit.labels
    ).all()


def test_displacement_compares_same_numbered_centres():
    board = PRESETS["fig3"].board
    displacement = compute_displacement(replace(board, starts=((40, 20), board.starts[1])), "kmeans")
    assert displacement.distances.round(1).tolist() == [18.4, 29.3]


def test_identical_points_give_error_message():
    playground_scene = build_playground_scene(
        replace(ONE_OUTLIER_BOARD, points=((5, 5),) * len(ONE_OUTLIER_BOARD.points)), "robust"
    )
    assert not playground_scene["sides"]
    assert "more groups than separate points" in playground_scene["error"]


@pytest.mark.parametrize(
    "change", [{"preset": "?"}, {"starts": []}, {"starts": [[1, np.nan]]}, {"points": [[1, 1]] * 201}, {"points": []}]
)
def test_invalid_board_raises(change):
    assert parse_board(asdict(ONE_OUTLIER_BOARD)) == ONE_OUTLIER_BOARD
    with pytest.raises(InputError, match="Reset"):
        parse_board(asdict(ONE_OUTLIER_BOARD) | change)
