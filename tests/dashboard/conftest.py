from functools import partial

import numpy as np
import pandas as pd
import pytest
import streamlit as st

from robustkm.algorithms import dispatch
from robustkm.analysis import validation
from robustkm.dashboard.components import sidebar
from robustkm.dashboard.state import cache, clients, results
from robustkm.utils.cache import ResultStore
from tests.helpers import to_csv_bytes


def memoise_by_key(function, get_key):
    store = ResultStore()

    def call_memoised(first_argument, *args):
        compute_result = partial(function, first_argument, *args)
        return store.compute_once(function, get_key(first_argument), compute_result, max_entries=1000)

    return call_memoised


memoised_k_selection = memoise_by_key(
    dispatch.select_k, lambda features: (features.observed.tobytes(), features.columns)
)
memoised_stability = memoise_by_key(
    validation.compute_stability,
    lambda run: (run.table.digest, run.settings.compute_fit_key(), run.fit.labels.tobytes()),
)


@pytest.fixture
def get_workspace():
    """A function that returns the open `Workspace` of an app."""
    return lambda app: app.session_state["connection"].workspace


@pytest.fixture(autouse=True)
def isolated_server_state(monkeypatch, request):
    """An empty client registry, and a result cache that all tests share.

    The server shares no results for uploads, but many tests upload the same rows. Tests of the cache itself and of
    memory use opt out with `private_caches`.
    """
    clients.CLIENTS.clear()
    monkeypatch.setattr(dispatch, "select_k", memoised_k_selection)
    monkeypatch.setattr(validation, "compute_stability", memoised_stability)
    if "private_caches" not in request.fixturenames:
        monkeypatch.setattr(cache, "_has_private_data", lambda connection: False)


@pytest.fixture
def private_caches():
    """Keep the results of each client's own data in its private cache, as the server does."""


@pytest.fixture
def empty_cache(monkeypatch, private_caches):
    """An empty shared cache, for a test that patches or counts computations."""
    monkeypatch.setattr(cache, "SHARED_STORE", ResultStore())


@pytest.fixture(autouse=True)
def expanded_sidebar(monkeypatch):
    """Sidebar expanders that always render their content, because `AppTest` cannot open one."""
    monkeypatch.setattr(sidebar, "render_lazy_expander", st.expander)


@pytest.fixture
def recorded_fits(monkeypatch, empty_cache):
    """The settings of every fit that the dashboard runs."""
    recorded_settings, original_function = [], results.run_on

    def record_fit(table, settings, *args):
        recorded_settings.append(settings)
        return original_function(table, settings, *args)

    monkeypatch.setattr(results, "run_on", record_fit)
    return recorded_settings


@pytest.fixture
def make_blob_frame():
    """A factory of frames with three separated clusters of about 1/2, 1/3 and 1/6 of the rows."""

    def build_frame(rows=120, columns=3, seed=0):
        rng = np.random.default_rng(seed)
        labels = np.array([0, 0, 0, 1, 1, 2])[np.arange(rows) % 6]
        values = rng.normal(size=(rows, columns)) + np.array([20, 32, 56])[labels, None]
        return pd.DataFrame(values.round(3), columns=[f"size {letter}" for letter in "abcde"[:columns]])

    return build_frame


@pytest.fixture
def upload_file():
    """A function that sends a frame or bytes through the first data uploader of an app."""

    def send_upload(app, content, name="mine.csv"):
        data = content if isinstance(content, bytes) else to_csv_bytes(content)
        uploader = next(uploader for uploader in app.file_uploader if uploader.key.startswith("upload"))
        uploader.upload(name, data).run()
        assert not app.exception
        return app

    return send_upload
