"""Reading, writing and gathering 1M rows, as ratios to pandas in the same run.

python benchmarks/reading.py [ROWS]
"""

import io
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from robustkm.io.writers import to_csv
from robustkm.preprocessing.load import read_table


def time_call(function: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def read_with_pandas(data: bytes, separator: str, decimal: str) -> pd.DataFrame:
    return pd.read_csv(io.BytesIO(data), sep=separator, decimal=decimal)


def generate_transactions(row_count: int, rng: np.random.Generator) -> bytes:
    days = np.datetime64("2023-01-01") + rng.integers(730, size=row_count)
    transactions = {
        "customer_id": rng.integers(100_000, 100_000 + row_count // 10, row_count),
        "date": np.sort(days).astype(str),
        "item": rng.choice([f"Item {letter}" for letter in "ABCDEFGHIJKLMNOPQRST"], row_count),
        "quantity": rng.integers(1, 9, row_count),
        "amount": rng.lognormal(3, 1, row_count).round(2),
    }
    return pd.DataFrame(transactions).to_csv(index=False).encode()


def aggregate_with_pandas(data: bytes) -> pd.DataFrame:
    """Return the count, sums, means and dates per customer, but not the most frequent item."""
    groups = pd.read_csv(io.BytesIO(data), parse_dates=["date"]).groupby("customer_id", sort=False)
    return groups.agg({"amount": ["size", "sum", "mean"], "quantity": ["sum", "mean"], "date": ["min", "max"]})


def report_ratio(case: str, measured: float, baseline: float, target: int | None) -> bool:
    target_met = target is None or measured / baseline <= target
    verdict = "" if target is None else f"{target} ({'met' if target_met else 'MISSED'})"
    print(f"| {case} | {measured:.2f} s | {baseline:.2f} s | {measured / baseline:.2f} | {verdict} |")
    return target_met


def main(row_count: int) -> int:
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.normal(100, 50, (row_count, 10)).round(4)).add_prefix("measure ")
    mixed = numbers.iloc[:, :7].mask(rng.random((row_count, 7)) < 0.01)
    mixed["id"] = [f"S{row}" for row in range(row_count)]
    mixed["town"] = rng.choice(["Zürich", "Leeds, West", "São Paulo"], row_count)
    mixed["staff"] = rng.integers(1, 500, row_count)
    clean = to_csv(numbers)[3:].replace(b"\r", b"")
    cases = [
        ("Read: clean", clean, ",", ".", 3),
        ("Read: semicolons, decimal commas", clean.translate(bytes.maketrans(b",.", b";,")), ";", ",", 5),
        ("Read: text, quotes, gaps, CRLF", to_csv(mixed), ",", ".", None),
    ]
    print(f"| {row_count:,} rows x 10 columns | robustkm | pandas | Ratio | Target |")
    print("|---|---|---|---|---|")
    targets_met = []
    for case, data, separator, decimal, target in cases:
        peer = partial(read_with_pandas, data, separator, decimal)
        pd.testing.assert_frame_equal(read_table(data).frame, peer())
        targets_met.append(report_ratio(case, time_call(partial(read_table, data)), time_call(peer), target))
    transactions = generate_transactions(row_count, rng)
    measured = partial(read_table, transactions, per="customer_id", spend=("amount",))
    peer = partial(aggregate_with_pandas, transactions)
    np.testing.assert_allclose(measured().frame["Spend"], peer()["amount", "sum"])
    targets_met.append(report_ratio("A log of 5 columns, per customer", time_call(measured), time_call(peer), 3))
    cells = read_table(clean).cells()
    report_ratio("Write CSV", time_call(partial(to_csv, cells)), time_call(cells.to_csv, 1), None)
    return 0 if all(targets_met) else 1


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000))
