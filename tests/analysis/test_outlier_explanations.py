import numpy as np
import pytest

from robustkm.analysis.outlier_explanations import compute_fractions_of_totals, set_row_overrides
from robustkm.settings import Settings
from tests.helpers import run_on_sample


def test_fractions_of_totals_use_original_units():
    run = run_on_sample("countries", exclude_rows=(0, 1))
    population, outlier_mask = run.table.frame["Population"], run.fit.outlier_mask
    assert outlier_mask.any()
    fractions = compute_fractions_of_totals(run, outlier_mask)
    assert fractions["Population"] == pytest.approx(population[outlier_mask].sum() / population.sum())
    assert "year" not in compute_fractions_of_totals(run_on_sample("penguins"), np.arange(342) < 5)


def test_keep_and_exclude_overrides_are_mutually_exclusive():
    settings = set_row_overrides(set_row_overrides(Settings(), [5, 2], "keep"), [5], "exclude")
    assert (settings.keep_rows, settings.exclude_rows) == ((2,), (5,))
    assert set_row_overrides(settings, [2, 5], None) == Settings()
