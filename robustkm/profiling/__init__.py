"""Column profiling: the semantic type, redundancy and suggested role of each column."""
