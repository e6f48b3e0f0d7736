"""Estimators that were pickled at de51864.

The files in fixtures/estimator/ represent users' files, so they must never be regenerated. expected.json holds that
release's parameters, attributes and outputs for `NEW_ROWS`. The pickles refer to no scikit-learn class or version.
"""

import json
import pickle
from dataclasses import fields
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from robustkm import RobustKMeans

FIXTURES = Path(__file__).with_name("fixtures") / "estimator"
EXPECTED = json.loads((FIXTURES / "expected.json").read_bytes())
NEW_ROWS = [[32, 20, 20], [20, 32, 21], [19, 20, 33], [26, 26, 20], [32, 20, 5000], [-5, 20, 32]]


def load_estimator(name):
    return pickle.loads((FIXTURES / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("is_repickled", [False, True])
@pytest.mark.parametrize("name", EXPECTED)
def test_estimator_gives_the_recorded_outputs_and_attributes(name, is_repickled):
    model = pickle.loads(pickle.dumps(load_estimator(name))) if is_repickled else load_estimator(name)
    rows = pd.DataFrame(NEW_ROWS, columns=list("abc")) if name == "dataframe" else NEW_ROWS
    expected = dict(EXPECTED[name])
    assert json.loads(json.dumps(model.get_params())) == expected.pop("params")
    assert model.predict(rows).tolist() == expected.pop("predict")
    np.testing.assert_allclose(model.transform(rows), expected.pop("transform"), rtol=1e-9)
    assert model.score(rows) == pytest.approx(expected.pop("score"), rel=1e-9)
    assert {attribute: np.asarray(getattr(model, attribute)).tolist() for attribute in expected} == expected
    assert model.result_.outlier_mask.tolist() == expected["outlier_mask_"]
    assert model.result_.stop_reason == expected["stop_reason_"]


def test_every_pickled_attribute_has_its_current_name():
    """A field that is renamed without a migration would silently take its class default."""
    model = load_estimator("log-scales")
    fit, column = model.result_, model._columns[0]
    for record in (fit, fit.metric, fit.metric.mixture, *fit.flagged, column, column.log_transform, column.format):
        cached_names = {name for name, value in vars(type(record)).items() if isinstance(value, cached_property)}
        assert vars(record).keys() - cached_names <= {field.name for field in fields(record)}


def test_unfitted_estimator_keeps_its_parameters_and_can_be_fitted():
    model, reference = load_estimator("unfitted"), RobustKMeans(3, shapes="round")
    assert model.get_params() == reference.get_params()
    assert model.fit_predict(NEW_ROWS).tolist() == reference.fit_predict(NEW_ROWS).tolist()
