import html
import re

import numpy as np
import pandas as pd
import pytest

from robustkm.analysis import k_sweep
from robustkm.views.palette import get_cluster_colours


@pytest.fixture
def fitted_ks(monkeypatch, empty_cache):
    """The K of every fit made by the K sweep."""
    ks, original_run_on = [], k_sweep.run_on

    def record_fit(table, settings, *args):
        ks.append(settings.k)
        return original_run_on(table, settings, *args)

    monkeypatch.setattr(k_sweep, "run_on", record_fit)
    return ks


def find_html_by_class(app, css_class):
    return [element.proto.body for element in app.get("html") if f'class="{css_class}"' in element.proto.body]


def parse_previewed_clusters(app, k):
    """Return each cluster's colour, size and name in the preview of `k`, by cluster number."""
    pattern = r"background:(#\w+);[^>]*>(\d)</i><b>(.*?)</b></div><span>(.*?)</span>"
    matches = sorted(re.findall(pattern, find_html_by_class(app, "k-groups")[k - 2]), key=lambda match: match[1])
    return [(colour, size, html.unescape(name)) for colour, _, size, name in matches]


def test_sweep_fits_on_request_and_applied_k_matches_its_preview(open_app, get_workspace, fitted_ks):
    app = open_app("groups")
    high_spend_cluster = int(get_workspace(app).displayed_run.fit.centres[:, 1].argmax())
    app.text_input(key=f"name-{high_spend_cluster}").set_value("<Big> spenders").run()
    assert not fitted_ks
    app.button(key="compare-k").click().run()
    assert fitted_ks == [2, 4, 5, 6, 7, 8]
    assert "&lt;Big&gt; spenders" in find_html_by_class(app, "k-groups")[4 - 2]
    for k in (8, 2, 3):
        previewed_clusters = parse_previewed_clusters(app, k)
        stability_label, retained_percent = re.search(
            r"</i> (.*?)</b><span>(.*?) stay", find_html_by_class(app, "k-steady")[k - 2]
        ).groups()
        app.button(key=f"adopt-k-{k}").click().run()
        run = get_workspace(app).displayed_run
        sizes = [f"{size} ({size / 300:.0%})" for size in run.cluster_sizes]
        assert previewed_clusters == list(zip(get_cluster_colours(run)[:k], sizes, run.names, strict=True))
        page_text = " ".join(text.value for text in app.markdown).replace("\\", "")
        assert f"**{stability_label}**" in page_text and f"On average {retained_percent} of rows" in page_text
        assert app.button(key=f"adopt-k-{k}").disabled
    assert fitted_ks == [2, 4, 5, 6, 7, 8, "auto"]
    assert get_workspace(app).settings.k == "auto" and "<Big> spenders" in run.names
    app.button(key="undo").click().run()
    assert get_workspace(app).displayed_run.fit.k == 2
    get_workspace(app).settings = get_workspace(app).settings.apply_changes(seed=5)
    assert app.run().button(key="compare-k") and len(fitted_ks) == 7


@pytest.mark.usefixtures("empty_cache")
def test_large_table_is_swept_on_a_sample_and_warm_started_from_it(open_app, get_workspace, monkeypatch):
    monkeypatch.setattr(k_sweep, "MAX_PREVIEW_ROWS", 200)
    monkeypatch.setattr(k_sweep, "_MIN_PREVIEW_ROWS", 200)
    app = open_app("groups")
    app.button(key="compare-k").click().run()
    assert any("come from 200 rows picked at random" in text.value for text in app.caption)
    previewed_clusters = parse_previewed_clusters(app, 5)
    app.button(key="adopt-k-5").click().run()
    run = get_workspace(app).displayed_run
    assert len(run.fit.labels) == 300 and run.previous_result
    assert [(colour, name) for colour, _, name in previewed_clusters] == list(
        zip(get_cluster_colours(run)[:5], run.names, strict=True)
    )
    fractions = [int(re.fullmatch(r"about (\d+)%", size)[1]) / 100 for _, size, _ in previewed_clusters]
    assert np.allclose(fractions, run.cluster_sizes / 300, atol=0.05)
    assert "about" not in parse_previewed_clusters(app, 5)[0][1]


def test_infeasible_k_shows_a_message_and_is_disabled(open_app, upload_file):
    frame = pd.DataFrame({"a": [1.5, 9.5, 20.5, 33.5] * 15, "b": [7.5, 1.5, 30.5, 2.5] * 15})
    app = upload_file(open_app("groups"), frame)
    app.button(key="compare-k").click().run()
    assert not app.exception and app.button(key="adopt-k-8").disabled
    assert find_html_by_class(app, "k-groups")[-1].startswith("<p") and len(parse_previewed_clusters(app, 2)) == 2


def test_dominant_column_can_be_excluded(open_app, upload_file, get_workspace):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(50, 1, (200, 3)).round(2), columns=["width", "depth", "height"])
    frame["depth"] += 20 * (np.arange(200) % 2)
    app = upload_file(open_app("groups"), frame)
    assert any("depth decides nearly everything" in text.value for text in app.markdown)
    app.button(key="without-decider").click().run()
    assert get_workspace(app).displayed_run.features.names == ["width", "height"]
    assert "without-decider" not in [button.key for button in app.button]
