"""Clustering runs and their analysis: validation, names, summaries and outlier scores."""
