"""How many planted entry errors the default finds and corrects, and what the check costs.

    python benchmarks/cell_errors.py --data DIRECTORY [--seed N] [--timing]

Every comma-separated file in DIRECTORY with 100 rows and 3 measurement columns is cut to 3,000 rows. One cell is
changed in 1% of its rows, or at least 10: multiplied by 10, 0.1, 2.2046 or -1, or swapped with the previous column.

row precision     of the N most unusual rows, the fraction with a planted error, where N rows have one
cell precision    the same for the first N suspect cells
recall            the fraction of the planted cells that are likely errors
false rate        the fraction of the other rows that have a likely error
right             the fraction of the suggestions for planted cells that are within 2% of the original
suggested         the fraction of the planted likely errors that have a suggestion

It exits with 1 if a mean misses its target.
"""

import argparse
import re
import sys
import time
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_blobs

from robustkm import Preparation, Settings, find_suspect_cells, labelled_table, read_table, run_on
from robustkm.data.table import Table
from robustkm.preprocessing.cell_check import check_table
from robustkm.profiling.profile import profile_columns

MAX_ROWS, MIN_ROWS = 3000, 100
FACTORS = 10, 0.1, 2.2046, None, -1  # None stands for a swap
MIN_SCORES = {"row precision": 0.68, "cell precision": 0.66, "recall": 0.58, "right": 0.95, "suggested": 0.7}
MAX_FALSE_RATE, MAX_TIME_RATIO = 0.01, 0.25
IDENTIFIER_PATTERN = r"(?i)id\b|id#|clientnum|^unnamed|^(?:rownames|rank|index|year|zip)$"


def list_measurement_columns(frame: pd.DataFrame) -> list[str]:
    return [
        str(name)
        for name, cells in frame.select_dtypes("number").items()
        if cells.nunique() > 20 and cells.notna().mean() > 0.5 and not re.search(IDENTIFIER_PATTERN, str(name))
    ]


def plant_errors(frame: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, pd.Series]:
    """Return a copy of `frame` with errors, and the original values indexed by row and column."""
    rng, columns = np.random.default_rng(seed), list_measurement_columns(frame)
    corrupted, originals = frame.astype(dict.fromkeys(columns, float)), {}
    factors, remaining_count = cycle(FACTORS), max(10, len(frame) // 100)
    factor = next(factors)
    for row in rng.permutation(len(frame)).tolist():
        index = rng.integers(len(columns))
        column, partner = columns[index], columns[index - 1]
        value, partner_value = corrupted.at[row, column], corrupted.at[row, partner]
        if pd.isna(value) or value == 0 or (factor is None and (pd.isna(partner_value) or partner_value == value)):
            continue
        originals[row, column] = value
        if factor is None:
            originals[row, partner] = partner_value
            corrupted.loc[row, [column, partner]] = partner_value, value
        elif factor == 2.2046:  # a converted value is rounded like the others
            cells = frame[column].dropna()
            decimals = next(
                (count for count in range(6) if np.allclose(cells.round(count), cells, rtol=1e-12, atol=0)), 6
            )
            corrupted.at[row, column] = round(value * factor, decimals)
        else:
            corrupted.at[row, column] = value * factor
        factor, remaining_count = next(factors), remaining_count - 1
        if not remaining_count:
            break
    return corrupted, pd.Series(originals)


def measure_table(corrupted: pd.DataFrame, originals: pd.Series) -> dict[str, float]:
    run = run_on(read_table(corrupted.to_csv(index=False, float_format="%.12g").encode()), Settings())
    planted_rows = originals.index.unique(0)
    top_rows = labelled_table(run)["unusualness"].nlargest(len(planted_rows)).index
    suspects = find_suspect_cells(run)
    suspects["original"] = originals.reindex(pd.MultiIndex.from_frame(suspects[["row", "column"]])).to_numpy()
    errors = suspects[suspects["likely_error"]]
    found = errors.dropna(subset="original")
    suggested = found.dropna(subset="suggestion")
    return {
        "row precision": top_rows.isin(planted_rows).mean(),
        "cell precision": suspects["original"].head(len(originals)).count() / len(originals),
        "recall": len(found) / len(originals),
        "false rate": len(set(errors["row"]) - set(planted_rows)) / (len(corrupted) - len(planted_rows)),
        "right": (suggested["suggestion"] / suggested["original"]).between(0.98, 1.02).mean(),
        "suggested": found["suggestion"].notna().mean(),
    }


def measure_time_ratio(n_samples: int) -> float:
    """Return the time of the check over that of the rest of a default run, on 8 groups with 1% of errors."""
    values = make_blobs(n_samples, 10, centers=8, center_box=(20, 40), random_state=0)[0].round(2)
    values[::100, 0] *= 10
    seconds = []
    for _ in range(3):
        table = Table.from_frame(pd.DataFrame(values, columns=[f"size {letter}" for letter in "abcdefghij"]))
        times = [time.perf_counter()]
        for stage in (
            profile_columns,
            lambda table: check_table(table, Preparation()),
            lambda table: run_on(table, Settings()),
        ):
            stage(table)  # each stage's result is cached for the next
            times.append(time.perf_counter())
        seconds.append(np.diff(times))
    profile_seconds, check_seconds, fit_seconds = np.min(seconds, axis=0)
    ratio = check_seconds / (profile_seconds + fit_seconds)
    print(f"{n_samples:,} rows: the check takes {check_seconds:.3f} s, {ratio:.2f} times the rest of the run")
    return float(ratio)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--timing", action="store_true", help="also time the check at 1,000 and 1,000,000 rows")
    arguments = parser.parse_args()
    scores = {}
    for path in sorted(arguments.data.glob("*.csv")):
        frame = pd.read_csv(path, nrows=MAX_ROWS)
        if len(frame) >= MIN_ROWS and len(list_measurement_columns(frame)) >= 3:
            scores[path.stem] = measure_table(*plant_errors(frame, arguments.seed))
    table = pd.DataFrame(scores).T
    table.loc["Mean"] = means = table.mean()
    print(table.round(3).to_string())
    is_slow = arguments.timing and max(map(measure_time_ratio, (1000, 1_000_000))) > MAX_TIME_RATIO
    is_inaccurate = any(means[name] < minimum for name, minimum in MIN_SCORES.items())
    sys.exit(int(is_slow or is_inaccurate or means["false rate"] > MAX_FALSE_RATE))


if __name__ == "__main__":
    main()
