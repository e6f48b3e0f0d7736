"""The report on a file that was labelled with a saved model."""

import json
from collections.abc import Sequence

from markupsafe import Markup
from plotly.offline import get_plotlyjs

from robustkm.persistence import AppliedModel
from robustkm.persistence.transitions import Transitions
from robustkm.views import transitions as transition_views
from robustkm.views.markup import render_tag
from robustkm.views.report.document import REPORT_CSS
from robustkm.views.web.bundle import Bundle
from robustkm.views.web.page import render_offline_page

_CHART_SCRIPT = """function mount(host, figure) {
  const config = { displayModeBar: false, responsive: true };
  if (figure) Plotly.newPlot(host, { ...figure, config });
}"""
_PERIOD_CSS = """
.warning { margin: 0 0 1em; padding: 1em; border-left: 5px solid #d99100; background: #fff6e0; }
@media print { #flow { zoom: 0.68; } }"""


def render_period_report(
    current: AppliedModel, transitions: Transitions | None, colour_indices: Sequence[int] = ()
) -> str:
    """Return the report on `current` as HTML, with `transitions` from a previous period if given.

    `colour_indices` are the palette indices of the clusters, if a run has assigned them.
    """
    title = (
        "Who moved between the groups"
        if transitions
        else f"The groups in {transition_views.format_period_label(current.table)}"
    )
    parts = [
        *(render_tag("p", text, class_="warning") for text in (transitions or current).warnings),
        render_tag("p", render_tag("b", "robustkm"), f" · {current.table.name}", class_="source quiet"),
        render_tag("h1", title),
        render_tag(
            "p",
            transition_views.describe_transition_counts(transitions) if transitions else current.account,
            class_="lead",
        ),
        *(
            render_tag("p", text)
            for text in (transition_views.describe_transition_details(transitions) if transitions else ())
        ),
        render_tag("div", id="flow"),
    ]
    figure = None
    if transitions:
        parts += [
            transition_views.render_transition_table(transitions, colour_indices),
            render_tag("p", transition_views.TRANSITION_TABLE_NOTE, class_="note"),
        ]
        chart = transition_views.build_sankey_figure(transitions, colour_indices)
        figure = json.loads(chart.update_layout(template="none", font_family="Arial").to_json())
    parts.append(
        render_tag(
            "section",
            render_tag("h2", "The groups, then → now" if transitions else "The groups"),
            transition_views.render_statistics_table(
                current, transitions.earlier if transitions else None, colour_indices
            ),
            render_tag("p", transition_views.STATISTICS_TABLE_NOTE, class_="note"),
            class_="whole",
        )
    )
    parts += map(_render_data_section, (transitions.earlier, current) if transitions else (current,))
    return render_offline_page(
        f"{current.table.name}: {title}",
        render_tag("main", *parts),
        Bundle(js=_CHART_SCRIPT, css=""),
        figure,
        host_id="flow",
        style=REPORT_CSS + _PERIOD_CSS,
        scripts=[get_plotlyjs()] if transitions else [],
    )


def _render_data_section(result: AppliedModel) -> Markup:
    table = result.table
    notes = table.summary, *table.notes, *result.features.notes, result.account
    bullets = render_tag("ul", *(render_tag("li", note) for note in notes))
    return render_tag(
        "section", render_tag("h2", f"The data of {transition_views.format_period_label(table)}"), bullets
    )
