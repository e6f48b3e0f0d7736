"""The `Table` type, column statistics and the keyword lists that describe column names."""
