"""Feature importance, per-column boxplots, and agreement with the known labels."""

from functools import partial

import numpy as np
import pandas as pd
import streamlit as st
from markupsafe import Markup

from robustkm.analysis.external_validation import ExternalScores, build_crosstab, compute_external_scores
from robustkm.analysis.feature_importance import compute_feature_importance, exclude_feature
from robustkm.analysis.run import Run
from robustkm.dashboard import state
from robustkm.dashboard.components.panels import EncodedFigure, render_chart
from robustkm.dashboard.components.widgets import render_choice_widget
from robustkm.dashboard.pages.groups.summary_table import get_cached_summary
from robustkm.settings import Settings
from robustkm.utils.text import format_count
from robustkm.views.charts.boxplots import (
    build_boxplot_figure,
    build_boxplot_table,
    compute_boxplots,
    describe_boxplots,
)
from robustkm.views.charts.feature_importance import (
    FEATURE_IMPORTANCE_CAPTION,
    build_feature_importance_figure,
    describe_feature_importance,
)
from robustkm.views.cluster_table import render_run_grid, render_shaded_cell
from robustkm.views.formatting import escape_markdown, format_percent, truncate_text
from robustkm.views.markup import render_tag

_MAX_LABEL_ROWS = 20


@st.fragment
def render_boxplots(run: Run) -> None:
    """Render the boxplots of the selected numeric column, one per cluster."""
    titles, view_state = state.get_or_compute(_get_numeric_column_titles, run), state.get_view_state()
    if not titles:
        return
    name = view_state.cluster_boxplot_column if view_state.cluster_boxplot_column in titles else next(iter(titles))
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader("The spread of", anchor=False, width="content")
        render_choice_widget(
            "Column to show",
            "view-column",
            titles,
            name,
            partial(setattr, view_state, "cluster_boxplot_column"),
            label_visibility="collapsed",
            width=340,
        )
    plots = state.get_or_compute(compute_boxplots, state.get_unnamed_run(run), name)
    render_chart(state.get_or_compute(_build_encoded_boxplots, run, name), "boxplots")
    st.caption(describe_boxplots(plots))
    expander = st.expander("The boxes in numbers", type="compact", key="boxes", on_change="rerun")
    if expander.open:
        expander.dataframe(build_boxplot_table(run, plots))


def _get_numeric_column_titles(run: Run) -> dict[str, str]:
    """Return the display name of each numeric column, in the order of the cluster table."""
    columns = get_cached_summary(run).columns
    return {column.name: run.get_column_label(column.name) for column in columns if column.lines[0].statistic == "mean"}


def _build_encoded_boxplots(run: Run, name: str) -> EncodedFigure:
    return EncodedFigure(
        build_boxplot_figure(run, state.get_or_compute(compute_boxplots, state.get_unnamed_run(run), name))
    )


def render_label_agreement(run: Run) -> None:
    """Render the agreement scores and the contingency table, if there are known labels."""
    if scores := state.get_or_compute(compute_external_scores, state.get_unnamed_run(run)):
        st.subheader("Against the known labels", anchor=False)
        first, second, *notes = map(escape_markdown, describe_label_agreement(run, scores))
        st.markdown(f"{first} {second}")
        st.html(state.get_or_compute(build_contingency_html, run, scores.column))
        st.caption(" ".join(notes))


def build_contingency_html(run: Run, column: str) -> Markup:
    """Return the counts of each value of `column` by cluster, shaded by fraction of the cluster."""
    counts = build_crosstab(run, column).T
    if len(counts) > _MAX_LABEL_ROWS:
        counts = counts.iloc[np.argsort(-counts.to_numpy().sum(axis=1), kind="stable")]
        rare_counts = counts.iloc[_MAX_LABEL_ROWS - 1 :]
        other_row = rare_counts.sum().to_frame(f"({len(rare_counts):,} other values)").T
        counts = pd.concat([counts.iloc[: _MAX_LABEL_ROWS - 1], other_row])
    sizes, rows = np.maximum(counts.to_numpy().sum(axis=0), 1), []
    for value, row_counts in zip(counts.index, counts.to_numpy(), strict=True):
        cells = (render_shaded_cell(f"{count:,}", count / size) for count, size in zip(row_counts, sizes, strict=True))
        rows.append(render_tag("tr", render_tag("th", truncate_text(value), scope="row", colspan="2"), *cells))
    clusters = [*range(run.fit.k), -1][: len(sizes)]
    return render_run_grid(run, clusters, render_tag("tbody", *rows))


def describe_label_agreement(run: Run, scores: ExternalScores) -> tuple[str, ...]:
    """Return a sentence on the matched accuracy and one on the ARI, followed by caveats."""
    sentences = [
        f"{format_percent(scores.accuracy)} of rows are in the group that matches their {scores.column}, "
        "when each label is paired with one group (matched accuracy).",
        f"The adjusted Rand index (ARI) is {scores.ari:.2f}, where 1 is a perfect match and 0 is "
        "no better than chance.",
    ]
    if scores.class_count != run.fit.k:
        sentences.append(
            f"There are {scores.class_count:,} labels and {format_count(run.fit.k, 'group')}, so they "
            "cannot all be paired."
        )
    if unscored_count := len(run.fit.labels) - scores.row_count:
        sentences.append(
            f"Not scored: {format_count(unscored_count, 'row')} with no label, or labelled as outlier or noise."
        )
    return (*sentences, f"The column {scores.column} played no part in the grouping.")


def render_feature_importance(run: Run) -> None:
    """Render the feature importances, with a button that excludes a dominant column."""
    if not (importance := state.get_or_compute(compute_feature_importance, state.get_unnamed_run(run))):
        return
    st.subheader("What decides the groups", anchor=False)
    left, right = st.columns(2, gap="medium")
    with left:
        render_chart(
            state.get_or_compute(lambda: EncodedFigure(build_feature_importance_figure(run, importance))), "deciding"
        )
    with right:
        st.markdown(escape_markdown(describe_feature_importance(run, importance)))
        if importance.dominant_accuracy is not None:
            name = next(iter(importance.importances))
            label = escape_markdown(f"Group without {truncate_text(run.get_column_label(name))}")
            st.button(label, key="without-decider", on_click=_exclude_feature, args=(name,))
        st.caption(FEATURE_IMPORTANCE_CAPTION)


def _exclude_feature(name: str) -> None:
    """Stop clustering on column `name`. Manual centres are reset, as they have a value for it."""
    settings = state.get_settings()
    if settings.init == "centres":
        state.update_settings(init=Settings.init, start_centres=())
    weights = {column: weight for column, weight in settings.column_weights.items() if column != name}
    state.update_settings(preparation=exclude_feature(settings.preparation, name), column_weights=weights)
