"""General utilities that depend on no other layer of the package."""
