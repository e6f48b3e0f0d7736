import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from streamlit.runtime.scriptrunner import get_script_run_ctx

from robustkm.analysis.run import run_on
from robustkm.dashboard.state import cache, results
from robustkm.settings import Settings
from robustkm.utils.cache import ResultStore
from tests.helpers import make_table

pytestmark = pytest.mark.usefixtures("empty_cache")


def test_distinct_arguments_have_distinct_cache_keys(make_blob_frame):
    table, other_table = make_table(make_blob_frame()), make_table(make_blob_frame(seed=1))
    run, zeros = run_on(table, Settings(k=3)), np.zeros(600_000)
    one_changed = np.where(np.arange(len(zeros)) == 123_457, 1.0, zeros)
    distinct_values = [
        *(1, 1.0, True, "1", b"1", (1,), {"a": 1}, {"a": 2}, zeros, one_changed, table, other_table),
        *(run, run.with_cluster_names(("Mine",)), replace(run, colours=(2, 1, 0)), run_on(table, Settings(k=2))),
        *(partial(run_on, table), partial(run_on, other_table), run.format_cluster_title, run.get_row_names),
        *map(lambda n: lambda: n, (1, 2)),
    ]
    assert len(set(map(cache._build_cache_key, distinct_values))) == len(distinct_values)
    first_key, second_key = (
        cache._build_cache_key((run.with_cluster_names(("Mine",)), make_blob_frame().to_numpy())) for _ in range(2)
    )
    assert first_key == second_key
    with pytest.raises(TypeError, match="DataFrame"):
        cache._build_cache_key(pd.DataFrame())


@pytest.mark.parametrize("interrupted_count", [0, 1])
def test_concurrent_callers_share_one_computation_or_take_over_interrupted_one(interrupted_count):
    store, barrier, calls = ResultStore(), threading.Barrier(30), []

    def compute_result():
        calls.append(None)
        threading.Event().wait(0.05)
        if len(calls) <= interrupted_count:
            raise InterruptedError
        return "result"

    def request_result(_):
        barrier.wait()
        with suppress(InterruptedError):
            return store.compute_once("kind", "key", compute_result, max_entries=1)

    with ThreadPoolExecutor(30) as pool:
        assert list(pool.map(request_result, range(30))).count("result") == 30 - interrupted_count
    assert len(calls) == 1 + interrupted_count


def test_second_client_reuses_cached_sample_results(open_app, recorded_fits):
    open_app("groups", sample="iris")
    fit_count, cache_size = len(recorded_fits), len(cache.SHARED_STORE)
    open_app("groups", sample="iris")
    assert fit_count and (len(recorded_fits), len(cache.SHARED_STORE)) == (fit_count, cache_size)


def test_client_data_never_enters_shared_cache(open_app, upload_file, make_blob_frame, get_workspace):
    first_app, second_app = open_app("groups"), open_app("groups")
    cache_size = len(cache.SHARED_STORE)
    next(text_input for text_input in first_app.main.text_input if "ame" in text_input.label).set_value("Secret").run()
    upload_file(second_app, make_blob_frame())
    for app in (first_app, second_app):
        for page in ("watch", "outliers", "export"):
            assert not app.switch_page(f"pages/{page}.py").run().exception
    assert "Secret" in get_workspace(first_app).displayed_run.names and len(cache.SHARED_STORE) == cache_size
    assert "Secret" not in get_workspace(open_app("groups")).displayed_run.names


def test_store_evicts_least_recently_used_result():
    store, calls = ResultStore(), []
    for key in "abacab":
        store.compute_once("kind", key, partial(calls.append, key), max_entries=2)
    assert calls == list("abcb")


@pytest.mark.parametrize("page", ["groups", "outliers"])
def test_search_results_never_enter_shared_cache(open_app, page):
    app, cache_size = open_app(page), len(cache.SHARED_STORE)
    text_input = next(text_input for text_input in app.main.text_input if not text_input.label.startswith("Name of"))
    assert not text_input.set_value("C01").run().exception
    assert len(cache.SHARED_STORE) == cache_size


def test_superseded_fit_stops_and_is_not_cached(open_app, monkeypatch, get_workspace):
    progress_calls = []

    def run_superseded_fit(table, settings, progress, features):
        def record_progress(*args):
            progress_calls.append(args)
            if len(progress_calls) == 2:  # as Streamlit does when another click arrives
                get_script_run_ctx().script_requests.request_stop()
            progress(*args)

        return run_on(table, settings, record_progress, features)

    app = open_app("watch")
    with monkeypatch.context() as patch:
        patch.setattr(results, "run_on", run_superseded_fit)
        app.number_input(key="k").set_value(6).run()
    assert len(progress_calls) == 2 and get_workspace(app).displayed_run.fit.k == 3
    assert get_workspace(app.run()).displayed_run.fit.k == 6


def test_cache_misses_show_spinner_and_cached_rerun_does_not(open_app, monkeypatch):
    active_spinners, computed_without_spinner, spinner_texts = [], [], []
    original_spinner, original_compute = cache.st.spinner, ResultStore.compute_once

    @contextmanager
    def record_spinner(text, **kwargs):
        spinner_texts.append(text), active_spinners.append(text)
        with original_spinner(text, **kwargs):
            yield
        active_spinners.pop()

    def record_computation(store, namespace, *args, **kwargs):
        if store is cache.SHARED_STORE and not active_spinners:
            computed_without_spinner.append(namespace)
        return original_compute(store, namespace, *args, **kwargs)

    monkeypatch.setattr(cache.st, "spinner", record_spinner)
    monkeypatch.setattr(ResultStore, "compute_once", record_computation)
    app = open_app("watch")
    app.switch_page("pages/export.py").run()
    assert not computed_without_spinner and {"Drawing the steps…", "Making the model…"} <= set(spinner_texts)
    spinner_texts.clear()
    assert not app.run().exception and not spinner_texts
