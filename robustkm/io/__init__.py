"""File readers, which parse bytes into a `Table` with diagnostics, and file writers."""
