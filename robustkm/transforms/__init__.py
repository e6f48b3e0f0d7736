"""Table-to-table transforms. `pipeline` lists them in the order in which they are applied."""
