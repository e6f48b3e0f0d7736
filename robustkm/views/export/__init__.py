"""Exports: the labelled table, the cluster centres, and code that reproduces a run."""

from robustkm.views.export.tables import centres_table, labelled_table

__all__ = ["centres_table", "labelled_table"]
