from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from robustkm import InputError, Preparation
from robustkm.analysis.column_advice import get_column_advice
from robustkm.analysis.outcome import summarise_outcomes
from robustkm.data.table import Table
from robustkm.persistence import build_model, restore_model_settings
from robustkm.views.export.tables import labelled_table
from robustkm.views.outcome_text import describe_outcome, format_outcome_estimates
from tests.helpers import run_on_data


def run_with_churn(churn_values, seed=0, **preparation):
    """Cluster blobs of 100, 60 and 40 rows, with `churn_values` in the column Churn."""
    rng = np.random.default_rng(seed)
    values = rng.normal(np.repeat([20, 40, 60], [100, 60, 40])[:, None], 1.5, (200, 2))
    frame = pd.DataFrame(values, columns=["a", "b"]).assign(Churn=churn_values)
    return run_on_data(frame, k=3, preparation=Preparation(**preparation))


CHURN_MASK = np.isin(np.arange(200), [*range(10), *range(100, 130), 160])


@pytest.mark.parametrize(
    "churn_values", [CHURN_MASK * 1, np.where(CHURN_MASK, "Yes", "No"), np.where(CHURN_MASK, "Gone", "Here")]
)
def test_rates_and_wilson_intervals_match_known_values(churn_values):
    assert get_column_advice(run_with_churn(churn_values))[0].setting_values == {"preparation.outcome": "Churn"}
    run = run_with_churn(churn_values, outcome="Churn")
    (summary,) = summarise_outcomes(run)
    assert summary.estimates == pytest.approx([0.1, 0.5, 0.025, 0.205])
    assert (summary.low[0], summary.high[0]) == pytest.approx((0.0552, 0.1744), abs=1e-4)
    assert format_outcome_estimates(run, summary)[1] == ("50%", "38% to 62%")
    sentence = describe_outcome(run, summary)
    assert "highest in group 2" in sentence and "50% against 20% overall" in sentence
    assert "far more than chance" in sentence


@pytest.mark.parametrize("preparation", [{}, {"columns": ("a", "b", "Churn")}, {"categorical": ("Churn",)}])
def test_outcome_column_is_never_a_feature(preparation):
    assert run_with_churn(np.arange(200) % 7, outcome="Churn", **preparation).features.names == ["a", "b"]


def test_means_equal_a_pivot_of_the_export_and_ignore_missing_values():
    spend = np.random.default_rng(1).lognormal(3, 1, 200)
    spend[::9] = np.nan
    run = run_with_churn(spend, outcome="Churn")
    (summary,), groups = summarise_outcomes(run), labelled_table(run).groupby("cluster").Churn
    assert summary.estimates == pytest.approx([*groups.mean(), np.nanmean(spend)])
    assert (summary.high - summary.estimates)[:3] == pytest.approx(2 * groups.sem(), rel=0.03)


def test_independent_outcome_is_rarely_reported_as_significant():
    run, significant_flags = run_with_churn(CHURN_MASK * 1, outcome="Churn"), []
    for rng in map(np.random.default_rng, range(60)):
        values = rng.random(200) < 0.06 if len(significant_flags) % 2 else rng.normal(size=200)
        other_run = replace(run, table=Table.from_frame(run.table.frame.assign(Churn=values * 1)))
        significant_flags.append("more than chance" in describe_outcome(other_run, summarise_outcomes(other_run)[0]))
    assert sum(significant_flags) <= 7


def test_unknown_outcome_is_rejected_and_a_model_does_not_require_it():
    with pytest.raises(InputError, match="nearest name is “Churn”"):
        run_with_churn(CHURN_MASK * 1, outcome="churn")
    run = run_with_churn(CHURN_MASK * 1, outcome="Churn")
    assert restore_model_settings(build_model(run), ["a", "b"], run.settings.reading).preparation.outcome is None
