"""Aggregation of transactions or long-format data to one row per entity, such as a customer."""

from robustkm.transforms.aggregation.aggregate import apply_aggregation, get_aggregation_columns, reaggregate_for_period

__all__ = ["apply_aggregation", "get_aggregation_columns", "reaggregate_for_period"]
