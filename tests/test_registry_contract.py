"""The contract of every algorithm, detector, initialiser and distance.

The tests are parametrised from the registries, so they cover new entries automatically.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from robustkm.algorithms import ALGORITHMS, fit_clusters
from robustkm.detectors import DETECTORS
from robustkm.distances import DISTANCES
from robustkm.engine.problem import ClusteringProblem
from robustkm.errors import InputError
from robustkm.features import Column, Features
from robustkm.initialisers import INITIALISERS
from robustkm.settings import Settings

pytestmark = pytest.mark.filterwarnings("error")

TRUE_LABELS = np.arange(120) % 3
OUTLIER_ROW = 7
# It measures rotation of the first principal axis, which a row parallel or orthogonal to that axis does not cause.
PARTIAL_DETECTORS = {"oversampling-pca"}
NON_FLAGGING_ALGORITHMS = {"kmeans"}
OVERRIDES_BY_CONTROL = {
    "outlier timing": {"outlier_once": True},
    "k": {"k": 2},
    "outlier": {"outlier": "zscore", "outlier_options": {"threshold": 1.0}},
    "screen": {"screen": False},
    "init": {"init": "rows", "start_rows": (0, 3, 6)},
    "distance": {"distance": "hybrid"},
    "shapes": {"shapes": "round"},
    "column weights": {"column_weighting": "manual", "column_weights": {"x0": 0.01}},
}


@dataclass(frozen=True)
class RegistryCase:
    """One registry entry, with the settings and the column type that exercise it."""

    name: str
    settings: Settings
    columns: str = "numeric"
    min_columns: int = 1

    @property
    def uses_k(self):
        return "k" in ALGORITHMS[self.settings.algorithm].controls

    @property
    def detects_outliers(self):
        method_keys = {self.settings.algorithm, self.settings.outlier}
        return self.columns != "categorical" and not method_keys & (PARTIAL_DETECTORS | NON_FLAGGING_ALGORITHMS)

    def make_values(self):
        """Return three separated clusters. In a mixed table the first two columns are numeric."""
        rng = np.random.default_rng(0)
        values = rng.normal(size=(len(TRUE_LABELS), 4)) + 12 * np.eye(3)[TRUE_LABELS][:, [0, 1, 2, 0]]
        noise_mask = rng.random(values.shape) < 0.04
        codes = np.where(noise_mask, rng.integers(3, size=values.shape), TRUE_LABELS[:, None])
        return np.where(self.get_categorical_mask(4), codes, values)

    def get_categorical_mask(self, n_features):
        first_categorical = {"numeric": n_features, "categorical": 0, "mixed": (n_features + 1) // 2}[self.columns]
        return np.arange(n_features) >= first_categorical

    def fit(self, values, **changes):
        columns = tuple(
            Column(f"x{index}", categories=("a", "b", "c") if is_categorical else None)
            for index, is_categorical in enumerate(self.get_categorical_mask(values.shape[1]))
        )
        values = values.copy()
        values.flags.writeable = False  # so that any write to the input fails
        features = Features(values, columns, np.arange(len(values)))
        fit = fit_clusters(features, replace(self.settings, **changes))
        assert_well_formed(fit, values)
        return fit


def make_initialiser_case(key, initialiser):
    if initialiser.handles_numbers and not initialiser.handles_categories:
        return RegistryCase(f"init:{key}", Settings(k=3, init=key))
    columns = "mixed" if initialiser.handles_numbers else "categorical"
    algorithm = next(a.key for a in ALGORITHMS.values() if a.feature_kind == columns)
    return RegistryCase(f"init:{key}", Settings(k=3, init=key, algorithm=algorithm), columns)


ALGORITHM_CASES = [RegistryCase(key, Settings(k=3, algorithm=key), a.feature_kind) for key, a in ALGORITHMS.items()]
CASES = [
    *ALGORITHM_CASES,
    # Disable the prefilter, which would remove the outliers before the detector sees them.
    *(RegistryCase(f"outlier:{key}", Settings(k=3, outlier=key, screen=False, init="ikm-od")) for key in DETECTORS),
    *(make_initialiser_case(key, initialiser) for key, initialiser in INITIALISERS.items()),
    *(
        RegistryCase(f"distance:{key}", Settings(k=3, distance=key), min_columns=distance.min_columns)
        for key, distance in DISTANCES.items()
    ),
]
METHODS = [m for kind in (ALGORITHMS, DETECTORS, INITIALISERS, DISTANCES) for m in kind.values()]


def parametrize_cases(cases):
    return pytest.mark.parametrize("case", list(cases), ids=lambda case: case.name)


def assert_well_formed(fit, values):
    assert fit.labels.shape == (len(values),)
    assert fit.centres.shape == (fit.k, values.shape[1])
    assert np.isfinite(fit.centres).all()
    assert fit.labels.min() >= -1 and fit.labels.max() < fit.k
    outlier_rows = [row for evidence in (*fit.dropped, *fit.flagged) for row in evidence.rows]
    assert len(outlier_rows) == len(set(outlier_rows)), "a row appears in more than one evidence entry"
    assert not (fit.cellwise_outliers and fit.outlier_mask[fit.cellwise_outliers.rows].any())
    base_fit = fit.before_overrides or fit
    sizes = np.bincount(base_fit.inlier_labels + 1, minlength=base_fit.k + 1)[1:]
    assert (np.diff(sizes) <= 0).all(), "clusters must be ordered by descending size"
    assert not fit.steps or np.array_equal(fit.steps[-1].centres_after, fit.centres)


def is_same_fit(fit_a, fit_b):
    return (
        np.array_equal(fit_a.labels, fit_b.labels)
        and np.array_equal(fit_a.outlier_mask, fit_b.outlier_mask)
        and np.array_equal(fit_a.centres, fit_b.centres)
        and len(fit_a.steps) == len(fit_b.steps)
    )


def matches_true_labels(fit, true_labels=TRUE_LABELS):
    assigned_mask = fit.labels >= 0
    return (
        assigned_mask.mean() > 0.6 and adjusted_rand_score(true_labels[assigned_mask], fit.labels[assigned_mask]) > 0.85
    )


def make_values_with_outlier(case):
    values = case.make_values()
    values[OUTLIER_ROW] = np.where(case.get_categorical_mask(4), values[OUTLIER_ROW], [400, -300, 350, 500])
    return values


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.key)
def test_method_has_metadata_and_bounded_parameters(method):
    assert method.title and method.source
    assert method.use_when.startswith("Use it") and method.use_when.endswith(".")
    assert method.resolve_options({}) == {param.name: param.default for param in method.params}
    for param in method.params:
        assert param.label and param.help
        if type(param.default) in (int, float):
            assert -math.inf < param.low < param.high < math.inf
            assert param.step or type(param.default) is int


@parametrize_cases(CASES)
def test_recovers_separated_clusters_deterministically(case):
    fit = case.fit(case.make_values())
    assert matches_true_labels(fit)
    assert is_same_fit(fit, case.fit(case.make_values()))


@parametrize_cases(CASES)
def test_recovers_clusters_with_constant_column(case):
    values = case.make_values()
    values[:, 0] = 1
    assert matches_true_labels(case.fit(values))


@parametrize_cases(CASES)
def test_duplicate_rows_share_a_cluster(case):
    fit = case.fit(np.tile(case.make_values()[:60], (3, 1)))
    assert (fit.labels.reshape(3, 60) == fit.labels[:60]).all()
    assert not case.uses_k or matches_true_labels(fit, np.tile(TRUE_LABELS[:60], 3))


@parametrize_cases(CASES)
def test_single_column(case):
    values = case.make_values()[:, :1]
    if case.min_columns > 1:
        with pytest.raises(InputError, match="at least"):
            case.fit(values)
    elif case.columns == "categorical":
        assert adjusted_rand_score(values[:, 0], case.fit(values).labels) == 1
    else:
        # A single column cannot be mixed, so this tests the fallback to another method.
        init = Settings.init if case.columns == "mixed" else case.settings.init
        assert matches_true_labels(case.fit(values, k=2, init=init), TRUE_LABELS == 0)


@parametrize_cases(case for case in CASES if case.uses_k)
def test_single_cluster(case):
    assert not case.fit(case.make_values(), k=1).labels.any()


@parametrize_cases(case for case in CASES if case.uses_k)
def test_k_may_equal_but_not_exceed_distinct_row_count(case):
    values = np.tile(case.make_values()[:3], (8, 1))
    fit = case.fit(values)
    assert adjusted_rand_score(TRUE_LABELS[:24], fit.labels) == 1
    assert not fit.outlier_mask.any()
    with pytest.raises(InputError, match="3 distinct rows"):
        case.fit(values, k=4)


@parametrize_cases(CASES)
@pytest.mark.parametrize("size", [1, 2, 3, 6])
def test_tiny_table_can_be_fitted(case, size):
    k = min(size, 2)
    try:
        fit = case.fit(case.make_values()[:size], k=k)
    except InputError:
        assert not case.uses_k, "only a density-based method may raise InputError"
    else:
        assert not case.uses_k or set(fit.labels) == set(range(k))


@parametrize_cases(case for case in CASES if case.detects_outliers)
def test_injected_outlier_is_flagged_and_takes_no_cluster(case):
    fit = case.fit(make_values_with_outlier(case))
    assert fit.outlier_mask[OUTLIER_ROW]
    assert matches_true_labels(fit)


@parametrize_cases(CASES)
def test_protected_row_is_never_flagged(case):
    fit = case.fit(make_values_with_outlier(case), keep_rows=(OUTLIER_ROW,))
    assert not fit.outlier_mask[OUTLIER_ROW]
    assert not any(OUTLIER_ROW in step.outlier_rows for step in fit.steps)
    assert not (fit.cellwise_outliers and OUTLIER_ROW in fit.cellwise_outliers.rows)


@parametrize_cases(CASES)
def test_excluded_row_is_flagged_and_does_not_affect_fit(case):
    values = case.make_values()
    fit = case.fit(values, exclude_rows=(OUTLIER_ROW,))
    values[OUTLIER_ROW] = np.where(case.get_categorical_mask(4), 2, 1e4)
    other = case.fit(values, exclude_rows=(OUTLIER_ROW,))
    assert fit.outlier_mask[OUTLIER_ROW]
    expected_centres, actual_centres = np.sort(fit.centres, axis=0), np.sort(other.centres, axis=0)
    if case.name == "local-search":  # the boundary rows that it trims depend on the initialisation
        assert expected_centres == pytest.approx(actual_centres, abs=0.2)
    else:
        assert np.array_equal(fit.outlier_mask, other.outlier_mask)
        assert expected_centres == pytest.approx(actual_centres)


@parametrize_cases(ALGORITHM_CASES)
def test_excluding_every_row_raises_input_error(case):
    with pytest.raises(InputError):
        case.fit(case.make_values(), exclude_rows=tuple(range(len(TRUE_LABELS))))


@parametrize_cases(case for case in ALGORITHM_CASES if case.columns != "categorical")
def test_result_is_invariant_to_column_unit(case):
    fit, other = (case.fit(make_values_with_outlier(case) * [unit, 1, 1, 1]) for unit in (1, 1024))
    assert np.array_equal(fit.labels, other.labels)
    assert np.array_equal(fit.outlier_mask, other.outlier_mask)


@parametrize_cases(ALGORITHM_CASES)
def test_undeclared_controls_are_ignored(case):
    undeclared_controls = OVERRIDES_BY_CONTROL.keys() - ALGORITHMS[case.name].controls
    changes = {name: value for control in undeclared_controls for name, value in OVERRIDES_BY_CONTROL[control].items()}
    assert is_same_fit(case.fit(make_values_with_outlier(case)), case.fit(make_values_with_outlier(case), **changes))


def detect_global_outliers(key, values, **options):
    settings = Settings(k=3, outlier=key, outlier_options=options)
    problem = ClusteringProblem.from_features(Features.from_array(values), settings).drop_global_outliers()
    return ~np.isin(np.arange(len(values)), problem.rows)


@pytest.mark.parametrize("key", DETECTORS)
@pytest.mark.parametrize("n_features", [2, 10, 30])
def test_default_threshold_works_in_any_dimension(key, n_features):
    rng = np.random.default_rng(n_features)
    values = rng.normal(size=(1200, n_features))
    assert detect_global_outliers(key, values).mean() < 0.02
    values[:5] = rng.choice([-1, 1], (5, n_features)) * rng.uniform(10, 30, (5, n_features))
    flagged = detect_global_outliers(key, values)
    assert flagged[5:].mean() < 0.02
    assert flagged[:5].sum() >= (3 if key in PARTIAL_DETECTORS else 5)


@pytest.mark.parametrize("key", DETECTORS)
def test_higher_threshold_flags_fewer_rows(key):
    values = np.random.default_rng(0).standard_t(3, size=(200, 3))
    (threshold,) = (param for param in DETECTORS[key].params if param.name == "threshold")
    low, high = (detect_global_outliers(key, values, threshold=t) for t in (threshold.low, threshold.high))
    assert (low >= high).all() and low.sum() > high.sum()
