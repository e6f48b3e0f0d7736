"""The chart that compares initialisers seed by seed."""

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from robustkm.analysis.comparison import INERTIA_TOLERANCE, SEED_COUNT, InitialiserTrials, compute_excess_inertias
from robustkm.views.charts.style import apply_chart_style
from robustkm.views.palette import ACCENT_COLOUR, OUTLIER_COLOUR, OUTLIER_SYMBOL


def build_seed_chart(results: list[InitialiserTrials]) -> go.Figure:
    """Return a strip chart of the excess error and iteration count of each seed."""
    figure = make_subplots(cols=2, shared_yaxes=True, horizontal_spacing=0.05)
    y_offsets, excess_errors = np.linspace(-0.3, 0.3, SEED_COUNT), compute_excess_inertias(results)
    y_positions = np.concatenate([index + y_offsets for index in range(len(results))])
    seeds = np.concatenate([result.candidate.settings.seed + np.arange(SEED_COUNT) for result in results])
    on_outlier_mask = np.concatenate([result.outlier_centre_counts > 0 for result in results])
    measures = np.concatenate(excess_errors), np.concatenate([result.iteration_counts for result in results])
    for column, values in enumerate(measures, start=1):
        for mask, name, marker in (
            (~on_outlier_mask, "One seed", {"color": ACCENT_COLOUR}),
            (on_outlier_mask, "One that began on an outlier", {"color": OUTLIER_COLOUR, "symbol": OUTLIER_SYMBOL}),
        ):
            trace = go.Scatter(
                x=values[mask],
                y=y_positions[mask],
                customdata=seeds[mask],
                name=name,
                legendgroup=name,
                showlegend=column == 1,
                mode="markers",
                marker={"size": 8, "opacity": 0.8, **marker},
                hovertemplate="Seed %{customdata}: %{x}<extra></extra>",
            )
            figure.add_trace(trace, row=1, col=column)
    apply_chart_style(figure, 110 + 65 * len(results)).update_yaxes(
        tickvals=list(range(len(results))),
        ticktext=[result.candidate.title for result in results],
        range=[len(results) - 0.5, -0.5],
    )
    max_excess_error, max_step_count = max(measures[0].max(), 5 * INERTIA_TOLERANCE), measures[1].max()
    return figure.update_layout(
        xaxis={
            "title": "Extra error",
            "tickformat": ",.0%",
            "range": [-max_excess_error / 25, 1.05 * max_excess_error],
        },
        xaxis2={"title": "Steps to settle", "range": [0, max_step_count + 1], "dtick": 1 + max_step_count // 8},
    )
