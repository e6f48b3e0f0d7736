"""Paths and builders that several test modules share."""

import csv
import io
from functools import cache
from pathlib import Path

import pandas as pd

from robustkm import Settings, read_table, run_on
from robustkm.data.table import Table
from robustkm.preprocessing.samples import SAMPLES, load_sample

READING_CASES = Path(__file__).with_name("data") / "reading"
CLUSTERING_CASES = Path(__file__).with_name("data") / "clustering"
TRANSACTION_CASES = Path(__file__).with_name("data") / "transactions"

load_cached_sample = cache(load_sample)


def make_table(data=None, /, **columns):
    """Return a `Table` of a frame, a dict or `columns`. The columns of an array are named "size 0" and so on."""
    frame = pd.DataFrame(columns if data is None else data)
    return Table.from_frame(frame.add_prefix("size ") if isinstance(frame.columns, pd.RangeIndex) else frame)


def to_csv_bytes(frame):
    return frame.to_csv(index=False).encode()


def read_frame(frame, **options):
    """Return `frame` as the reader sees it once it is saved as CSV. `options` are fields of `ReadOptions`."""
    return read_table(to_csv_bytes(frame), **options)


def parse_csv_rows(data, separator=","):
    return list(csv.reader(io.StringIO(data.decode("utf-8-sig"), newline=""), delimiter=separator))


def run_on_data(data, **settings):
    """Cluster anything that `make_table` accepts."""
    return run_on(make_table(data), Settings(**settings))


def run_on_sample(key, **settings):
    """Cluster a bundled sample, by default with the K and the preparation that it declares."""
    defaults = {"k": SAMPLES[key].k, "preparation": SAMPLES[key].preparation}
    return run_on(load_cached_sample(key), Settings(**defaults | settings))


def run_on_case(name, **settings):
    """Cluster the file `name`.csv of `CLUSTERING_CASES`."""
    return run_on(read_table(CLUSTERING_CASES / f"{name}.csv"), Settings(**settings))


def get_outlier_row_numbers(run):
    """Return the outlier rows of the table, counted from 1."""
    return (run.features.rows[run.fit.outlier_mask] + 1).tolist()
