"""Property tests: random tables round-trip, and any bytes give a table or an `InputError`."""

import contextlib
import csv
import io
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from robustkm.data.table import ReadQuestion
from robustkm.errors import InputError
from robustkm.io import delimited
from robustkm.io.writers import to_csv, to_xlsx
from robustkm.preprocessing.load import read_table
from robustkm.views.export.files import build_workbook_cells

UPLOAD_PATHS = sorted((Path(__file__).parent / "uploads").glob("[a-z]*"))
WORDS = ["Zoë", "a, b", 'say "hi"', "x;y", "two\nlines", "Café Süd", "NA", "O'Neil", "Leeds"]


def generate_random_frame(rng):
    row_count = rng.randint(5, 40)
    columns = {"name": [rng.choice(WORDS) + rng.choice("ABC") for _ in range(row_count)]}
    for n in range(rng.randint(1, 5)):
        magnitude, decimals = 10 ** rng.randint(1, 7), rng.choice([0, 1, 2, 3])
        values = [round(rng.uniform(-magnitude / 4, magnitude), decimals) for _ in range(row_count)]
        values[rng.randrange(row_count)] = rng.choice([np.nan, 0.0])
        columns[f"measure {n}"] = values
    return pd.DataFrame(columns)


def serialise_in_random_format(frame, rng):
    decimal = rng.choice(".,")
    group_separator = rng.choice(["", "", " ", "\xa0", "'", "," if decimal == "." else "."])
    negative_template = rng.choice(["-{}", "({})", "{}-"])
    currency_template, missing_marker = rng.choice(["{}", "{}", "${}", "{} €"]), rng.choice(["", "NA", "-", "#N/A"])

    def format_cell(value):
        if isinstance(value, str) or np.isnan(value):
            return value if isinstance(value, str) else missing_marker
        digits = f"{abs(value):,.3f}".rstrip("0").rstrip(".")
        digits = currency_template.format(digits.translate({ord(","): group_separator, ord("."): decimal}))
        return negative_template.format(digits) if value < 0 else digits

    rows = [list(frame), *([*map(format_cell, row)] for row in frame.itertuples(index=False))]
    if rng.random() < 0.3:
        rows.insert(1, ["Who", *(f"Reading of measure {n}" for n in range(frame.shape[1] - 1))])
    if rng.random() < 0.3:
        rows.append(["Total", *map(format_cell, frame.iloc[:, 1:].sum())])
    rows = rng.choice([[], [["Survey"]], [["Survey"], ["Spring, all sites"], []]]) + rows
    rows += rng.choice([[], [], [[], ["Source: our own records"]]])
    if rng.random() < 0.5:
        width = frame.shape[1] + rng.randint(0, 2)
        rows = [row + [""] * (width - len(row)) for row in rows]
    buffer = io.StringIO()
    csv.writer(
        buffer,
        delimiter=rng.choice(",;\t|"),
        lineterminator=rng.choice(["\n", "\r\n"]),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ).writerows(rows)
    return buffer.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])), decimal


@pytest.mark.parametrize("seed", range(80))
def test_random_tables_round_trip_in_random_formats(seed):
    rng = random.Random(seed)
    frame = generate_random_frame(rng)
    data, decimal = serialise_in_random_format(frame, rng)
    try:
        table = read_table(data)
    except ReadQuestion as error:
        assert error.question.option == "decimal"
        table = read_table(data, decimal=decimal)
    exports = [to_csv(table.cells(), table.layout), to_xlsx({"Rows": build_workbook_cells(table)})]
    for result in (table, read_table(exports[seed % 2])):
        pd.testing.assert_frame_equal(result.frame, frame, check_dtype=False, check_exact=True)


@pytest.mark.parametrize("seed", range(200))
def test_arbitrary_bytes_give_table_or_input_error(seed):
    rng = random.Random(seed)
    tokens = [*',,;;\t\n\n\n\r"" .-%$(|', "1", "23", "007", "1e9", "a", "NA", "Total", "é", "2020"]
    data = bytearray(rng.choice(UPLOAD_PATHS).read_bytes())
    if seed % 4 == 0:
        for _ in range(rng.randint(1, 8)):
            offset = rng.randrange(len(data))
            data[offset : offset + rng.randint(0, 30)] = rng.choice(tokens).encode()
    elif seed % 20 == 1:
        data = rng.randbytes(rng.randint(1, 300))
    else:
        data = "".join(rng.choices(tokens, k=rng.randint(1, 60))).encode()
    with contextlib.suppress(InputError):
        table = read_table(bytes(data), header_row=rng.choice([None, None, None, 0, 2]))
        assert len(table.frame) and table.frame.columns.is_unique
        assert set(map(str, table.frame.dtypes)) <= {"int64", "float64", "str"}
        assert table.cells().shape == table.frame.shape


@pytest.mark.parametrize("seed", range(30))
def test_arrow_parser_matches_csv_module(seed, monkeypatch):
    rng = random.Random(seed)
    rows = [["Title"], *([rng.choice(WORDS), n, rng.choice(["", " 1,5"])] for n in range(200))]
    rows.insert(rng.randrange(200), rng.choice([[], [], ["short"], ["a", "b", "c"]]))
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator=rng.choice(["\n", "\r\n"])).writerows([*rows, ["Note"]])
    data = buffer.getvalue().encode()

    def parse_grid_content():
        grid = delimited.parse_delimited_grid(data, ",")
        grid = grid.drop_rows(grid.count_non_empty_cells() == 0)
        cells = [(column.text.to_pylist(), column.raw.to_pylist()) for column in grid.columns]
        return cells, grid.line_numbers.tolist(), grid.field_counts.tolist()

    expected = parse_grid_content()
    monkeypatch.setattr(delimited, "EDGE_BYTES", 150)
    assert parse_grid_content() == expected
