from dataclasses import replace

import numpy as np
import pandas as pd

from robustkm.analysis.external_validation import RunDifference, compute_run_difference
from robustkm.analysis.run import run_baseline, run_on
from robustkm.data.table import Table
from robustkm.engine.postprocessing import permute_clusters
from robustkm.preprocessing.contamination import contaminate_table
from robustkm.settings import Settings
from robustkm.views.contamination_text import describe_contamination_effect
from tests.helpers import run_on_data, run_on_sample

CLEAN_RUN = run_on_sample("penguins")
CONTAMINATED_RUN = run_on(contaminate_table(CLEAN_RUN.table, CLEAN_RUN.features.names, "far", 0.02, 0), Settings())


def test_distant_outliers_change_kmeans_but_not_the_robust_method():
    assert compute_run_difference(CLEAN_RUN, CONTAMINATED_RUN) == RunDifference(342, 0, 0, 0)
    assert compute_run_difference(run_baseline(CLEAN_RUN), run_baseline(CONTAMINATED_RUN)).reassigned_count > 100


def test_only_original_rows_that_change_cluster_are_counted():
    fit = permute_clusters(CONTAMINATED_RUN.fit, np.array([2, 0, 1]))
    labels = fit.labels.copy()
    labels[[0, 1, -1]] = (labels[[0, 1, -1]] + 1) % 3
    labels[2] = -1
    assert (
        compute_run_difference(CLEAN_RUN, replace(CONTAMINATED_RUN, fit=replace(fit, labels=labels))).reassigned_count
        == 3
    )


def test_injected_rows_have_their_own_names():
    assert CONTAMINATED_RUN.get_row_names(np.array([341, 342, 348])) == ["Row 344", "Added row 1", "Added row 7"]


def test_small_change_is_not_rounded_to_zero():
    clean_run = run_on_data({"size": np.arange(2000) ** 0.9}, k=2)
    labels = clean_run.fit.labels.copy()
    labels[0] = 1 - labels[0]
    assert "under 0.1%" in describe_contamination_effect(
        (clean_run, replace(clean_run, fit=replace(clean_run.fit, labels=labels))), None
    )


def test_banner_reports_injected_rows_that_form_a_cluster():
    rng = np.random.default_rng(0)
    values = np.repeat([[20.0, 20], [30, 30]], 100, axis=0) + rng.normal(size=(200, 2))
    contaminated_values = np.vstack([values, rng.normal((20, 45), 1, (60, 2))])
    clean_run, contaminated_run = (
        run_on(
            replace(Table.from_frame(pd.DataFrame(data, columns=["a", "b"])), injected_row_count=len(data) - 200),
            Settings(),
        )
        for data in (values, contaminated_values)
    )
    line = describe_contamination_effect(
        (clean_run, contaminated_run), (run_baseline(clean_run), run_baseline(contaminated_run))
    )
    assert line.endswith("There, 60 others took group 3. K went from 2 to 3.")
