"""Outlier flags, scores and explanations are consistent with each other."""

import re

import numpy as np
import pytest

from robustkm import Preparation
from robustkm.analysis.outlier_scores import rank_outliers
from robustkm.persistence import apply_model, build_model, load_model, serialise_model
from robustkm.preprocessing.contamination import CONTAMINATION_KINDS, generate_outlier_rows
from robustkm.views.export.tables import labelled_table
from robustkm.views.outlier_ranking import describe_ranked_rows
from robustkm.views.outlier_tables import build_ranked_rows_table, get_correctable_outliers
from robustkm.views.report import sections
from tests.helpers import get_outlier_row_numbers, run_on_case, run_on_data


def build_outlier_list(run):
    return build_ranked_rows_table(run, rank_outliers(run.features, run.fit))


def test_case_files_flag_only_rows_that_violate_a_correlation():
    assert get_outlier_row_numbers(run_on_case("odd-combination", k=4)) == [21, 91, 151]
    assert get_outlier_row_numbers(run_on_case("correlated", k=3)) == []


@pytest.mark.parametrize("seed", range(8))
def test_rows_that_violate_a_correlation_are_flagged_despite_values_in_range(seed):
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=60)
    values = np.c_[latent, latent + rng.normal(0, 0.25, 60)]
    values[:4] = rng.normal((-2.2, 2.2), 0.05, (4, 2))
    run = run_on_data(50 + values, k=1)
    assert get_outlier_row_numbers(run) == [1, 2, 3, 4]
    assert run.fit.centres[0] == pytest.approx(50 + values[4:].mean(axis=0), abs=0.15)
    applied = apply_model(load_model(serialise_model(build_model(run))), run.table)
    assert labelled_table(applied).outlier_reason.equals(labelled_table(run).outlier_reason)
    assert not get_outlier_row_numbers(run_on_data(50 + values, k=1, keep_rows=(0, 1, 2, 3)))


@pytest.mark.parametrize("seed", range(16))
def test_outliers_rank_first_and_their_reasons_match_the_export(seed):
    rng = np.random.default_rng(seed)
    mixing_matrix = np.eye(4) + rng.normal(0, 0.6, (4, 4))
    values = rng.uniform(30, 60, (3, 4)).repeat(70, axis=0) + rng.normal(size=(210, 4)) @ mixing_matrix
    values = np.vstack([values, generate_outlier_rows(values, list(CONTAMINATION_KINDS)[seed % 4], rng)]).round(2)
    run = run_on_data(values, k=3, exclude_rows=(5,) if seed % 2 else ())
    export, outlier_list = labelled_table(run), build_outlier_list(run)
    ranking = rank_outliers(run.features, run.fit)
    outliers, inliers = export[export.outlier], export[~export.outlier]
    rare_rows = outliers.index.difference(get_correctable_outliers(run))  # likely errors are listed apart
    assert set(outlier_list.index[: len(rare_rows)]) == set(rare_rows)
    assert set(ranking.get_top_rows(len(outliers))) == set(outliers.index)
    for row, reason in outliers.outlier_reason.drop(5, errors="ignore").items():
        name, value = re.search(r"(size \d) (?:= )?([−\d.,]*\d)", reason).groups()
        assert float(value.replace(",", "").replace("−", "-")) == export[name][row]
        peers = inliers[name][inliers.cluster == export.cluster[row]]
        if not reason.startswith("Likely error"):  # which may be wrong only for its row
            assert not peers.quantile(0.05) < export[name][row] < peers.quantile(0.95)
        assert describe_ranked_rows(run, ranking, np.array([row])) == [reason]


def test_rare_rating_does_not_outrank_a_multivariate_outlier():
    rng = np.random.default_rng(0)
    values = np.c_[rng.normal(50, 5, (900, 3)), np.ones(900)]
    values[:9, 3], values[20, :3] = (2, 2, 2, 2, 2, 2, 3, 3, 3), (69, 31, 68)
    scores = rank_outliers((run := run_on_data(values, k=1)).features, run.fit).scores
    assert scores.argmax() == 20 and scores[:9].max() < 3


def test_straightlining_is_given_as_the_reason():
    answers = np.random.default_rng(0).integers(1, 6, (300, 8))
    answers[17] = 3
    assert build_outlier_list(run_on_data(answers, k=2)).Why[17] == "Gave the same answer, 3, to all 8 questions"


def test_excluded_row_is_identified_in_list_account_and_report():
    run = run_on_data(np.random.default_rng(0).normal(50, 5, (80, 2)), k=1, exclude_rows=(7,))
    assert build_outlier_list(run).Why[7] == "Excluded by you"
    assert "1 row that you excluded" in run.account
    assert "Excluded by you" in sections.render_outlier_section(run)


@pytest.mark.parametrize("missing", ["auto", "drop"])
def test_highest_value_explanation_considers_rows_with_missing_values(missing):
    run = run_on_case("customers-with-gaps", k=4, preparation=Preparation(missing=missing))
    spend = run.features.observed[:, run.features.names.index("Annual spend")]
    top_rows = np.argsort(-np.nan_to_num(spend))[:2]
    reasons = describe_ranked_rows(run, rank_outliers(run.features, run.fit), top_rows)
    assert not any("Annual spend = $8,761.61 is the highest" in reason for reason in reasons)
    assert ("$250,000" in reasons[0]) == (missing == "auto")
