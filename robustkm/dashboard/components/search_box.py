"""The cached row search shared by the member list and the Outliers page."""

from robustkm.analysis.run import Run
from robustkm.analysis.search import SearchResult, build_search_index, find_rows
from robustkm.dashboard import state
from robustkm.data.table import Table
from robustkm.profiling.roles import find_name_column


def search_run_rows(run: Run, text: str) -> SearchResult:
    """Return the rows of the table of `run` that match `text`."""
    return state.get_or_compute(
        _search_table, run.table, find_name_column(run.table, run.settings.preparation), text, spinner_text="Searching…"
    )


def _search_table(table: Table, row_name_column: str | None, text: str) -> SearchResult:
    columns = state.get_or_compute(build_search_index, table, row_name_column, max_entries=1)
    return find_rows(columns, len(table.frame), text)
