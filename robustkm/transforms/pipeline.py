"""The fixed sequence of transforms that every table goes through after it is read."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import pandas as pd

from robustkm.data.table import Correction, Table, TableOrigin, describe_shape
from robustkm.io.grid import check_table_shape
from robustkm.transforms.aggregation import apply_aggregation
from robustkm.transforms.amounts import add_share_columns, impute_zero_amounts
from robustkm.transforms.corrections import apply_corrections
from robustkm.transforms.likert import score_likert_columns
from robustkm.transforms.likert_labelled import score_labelled_columns
from robustkm.transforms.multiselect import split_multivalued_columns
from robustkm.transforms.survey_codes import encode_binary_columns, mask_scale_sentinels, merge_category_spellings
from robustkm.utils.text import format_quoted_list


def apply_transforms(table: Table, corrections: Iterable[Correction] = ()) -> Table:
    """Return `table` after every transform. Apart from `corrections`, their parameters come from `table.options`."""
    transforms: tuple[Callable[[Table], Table], ...] = (
        # These decode cells. An export still shows each cell as it was typed.
        score_labelled_columns,
        merge_category_spellings,
        encode_binary_columns,
        score_likert_columns,
        mask_scale_sentinels,
        split_multivalued_columns,
        _note_unknown_columns,
        _finish_decoding,
        # These change values, rows or columns. An export shows their results.
        partial(apply_corrections, corrections=corrections),
        impute_zero_amounts,
        apply_aggregation,
        add_share_columns,
    )
    for transform in transforms:
        table = transform(table)
    return table


def _note_unknown_columns(table: Table) -> Table:
    """Add a note if the given options name columns that `table` lacks."""
    options = table.given_options
    names = (*options.read_as, *options.missing_in, *options.real_values, *options.scores)
    if unknown_names := [name for name in names if name not in table.frame]:
        return table.with_note(f"The reading options name {format_quoted_list(unknown_names)}, which this table lacks.")
    return table


def _finish_decoding(table: Table) -> Table:
    """Check and summarise the decoded frame, and record it as the values that the raw cells stand for."""
    frame, file_origin = table.frame, table.origin
    check_table_shape(*frame.shape)
    assert file_origin, "table.origin is None: the table was not read from a file"
    load_file_cells = file_origin.cells

    def load_cells() -> pd.DataFrame:
        file_cells = load_file_cells()
        return pd.DataFrame({name: file_cells.get(name, frame[name]) for name in frame})

    summary = f"Read {describe_shape(frame)}{table.layout.description}."
    return replace(table, summary=summary, origin=TableOrigin(frame, file_origin.lines, load_cells))
