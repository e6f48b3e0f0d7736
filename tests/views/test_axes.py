import numpy as np
import pytest

from robustkm.features import Column, LogTransform
from robustkm.views.axes import compute_ticks


@pytest.mark.parametrize(
    ("log", "limits", "expected"),
    [
        (LogTransform(floor=0.1), (2, 30_000), ["10", "100", "1,000", "10,000"]),
        (LogTransform(5, 5), (0, 2000), ["0", "10", "30", "100", "300", "1,000"]),
        (LogTransform(20, 20), (-1500, 20_000), ["−1,000", "−100", "0", "100", "1,000", "10,000"]),
    ],
)
def test_log_axis_has_round_ticks_on_both_sides_of_zero(log, limits, expected):
    ticks = compute_ticks(Column("profit", log), *log.transform(np.array(limits, dtype=float)))
    assert [text.replace("-", "−") for _, text in ticks] == expected
