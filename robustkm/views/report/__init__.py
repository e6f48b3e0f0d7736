"""The report: a single HTML file that opens offline."""

from robustkm.views.report.document import render_report

__all__ = ["render_report"]
