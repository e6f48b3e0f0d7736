"""A cached result is computed once, and freed with the object that it was derived from."""

import gc
import weakref

import numpy as np
import pytest

from robustkm.algorithms import select_k_cached
from robustkm.analysis.rules import fit_rule_set
from robustkm.analysis.validation import validate_run
from tests.helpers import run_on_data


def select_k_for_run(run):
    return select_k_cached(run.features)


@pytest.mark.parametrize("compute_result", [select_k_for_run, validate_run, fit_rule_set])
def test_result_is_cached_and_freed_with_its_owner(compute_result):
    run = run_on_data(np.random.default_rng(0).normal(np.repeat([[20], [40]], 20, axis=0)), k=2)
    result_reference = weakref.ref(compute_result(run))
    gc.collect()
    assert compute_result(run) is result_reference()
    del run
    gc.collect()
    assert result_reference() is None
