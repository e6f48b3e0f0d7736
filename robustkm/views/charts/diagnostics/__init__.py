"""Algorithm-specific diagnostic charts, selected by the contents of the fit."""

from robustkm.analysis.run import Run
from robustkm.views.charts.diagnostics.base import DiagnosticChart
from robustkm.views.charts.diagnostics.categorical import build_memberships_chart, build_prototypes_chart
from robustkm.views.charts.diagnostics.density import build_dense_cells_chart, build_k_distance_chart
from robustkm.views.charts.diagnostics.hierarchical import build_dendrogram, build_representatives_chart

__all__ = ["DiagnosticChart", "build_diagnostic_charts"]

_CHART_BUILDERS = (
    build_dendrogram,
    build_k_distance_chart,
    build_representatives_chart,
    build_dense_cells_chart,
    build_prototypes_chart,
    build_memberships_chart,
)


def build_diagnostic_charts(run: Run) -> list[DiagnosticChart]:
    """Return every chart that applies to `run`. None applies to plain or robust K-Means."""
    return [diagnostic for build_chart in _CHART_BUILDERS if (diagnostic := build_chart(run))]
