"""Assembly of the report's sections, styles and scripts into one HTML document."""

from importlib.resources import files

import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from robustkm.analysis.cluster_summary import build_cluster_summary
from robustkm.analysis.run import Run
from robustkm.analysis.validation import validate_run
from robustkm.views import player
from robustkm.views.axes import PlotPlane
from robustkm.views.charts.cluster_map import build_cluster_map
from robustkm.views.charts.projection import build_discriminant_plane
from robustkm.views.cluster_table import CLUSTER_TABLE_CSS
from robustkm.views.k_selection_text import describe_k_selection
from robustkm.views.markup import render_tag
from robustkm.views.palette import NEUTRAL_COLOUR, to_rgba
from robustkm.views.report import sections
from robustkm.views.report.front_page import render_front_page
from robustkm.views.verdict import build_verdict
from robustkm.views.web.page import render_offline_page

REPORT_CSS = files(__package__).joinpath("report.css").read_text(encoding="utf-8") + CLUSTER_TABLE_CSS


def render_report(
    run: Run, baseline_run: Run | None, plane: PlotPlane | None = None, box_column: str | None = None
) -> str:
    """Return the report on `run` as HTML.

    `baseline_run` is its non-robust counterpart. `plane` and `box_column` configure the player.
    """
    validation, summary = validate_run(run), build_cluster_summary(run, run.settings.summarise_outliers)
    verdict = build_verdict(run, validation)
    figure, map_note = build_cluster_map(run, height=400)
    front_page_html, has_all_columns = render_front_page(
        run, summary, verdict, describe_k_selection(run, validation), map_note
    )
    body = render_tag(
        "main",
        front_page_html,
        sections.render_rules_section(run),
        sections.render_statistics_section(run, summary, only_centres=has_all_columns),
        sections.render_validation_section(verdict),
        sections.render_outlier_section(run),
        sections.render_data_section(run),
        sections.render_methods_section(run),
        sections.render_player_section(run, baseline_run),
    )
    return render_offline_page(
        f"{run.table.name}: {verdict.headline}",
        body,
        player.PLAYER_BUNDLE,
        player.build_scene(run, baseline_run, plane or build_discriminant_plane(run), box_column),
        host_id="player",
        style=REPORT_CSS,
        scripts=[get_plotlyjs(), _build_map_script(figure)],
    )


def _build_map_script(figure: go.Figure) -> str:
    """Return the script that draws `figure`.

    Plotly's JSON contains no "<", so the data cannot close the script element.
    """
    axes = {"linecolor": NEUTRAL_COLOUR, "gridcolor": to_rgba(NEUTRAL_COLOUR, 0.2), "fixedrange": True}
    figure.update_layout(template="none", font_family="Arial, sans-serif", xaxis=axes, yaxis=axes)
    config = "{ displayModeBar: false, responsive: true }"
    return f'Plotly.newPlot("map", {{ ...{figure.to_json()}, config: {config} }});'
