"""The section of the Watch page with algorithm-specific diagnostic charts."""

import streamlit as st

from robustkm.analysis.run import Run
from robustkm.dashboard import state
from robustkm.dashboard.components.panels import render_chart
from robustkm.views.charts.diagnostics import build_diagnostic_charts
from robustkm.views.formatting import escape_markdown


def render_diagnostics(run: Run) -> None:
    """Render each diagnostic chart of `run`, such as a dendrogram or a k-distance plot."""
    for index, diagnostic in enumerate(state.get_or_compute(build_diagnostic_charts, run, max_entries=2)):
        with st.container(border=True, gap="xsmall"):
            st.subheader(escape_markdown(diagnostic.title), anchor=False)
            st.markdown(escape_markdown(diagnostic.caption))
            render_chart(diagnostic.figure, f"finding-{index}")
