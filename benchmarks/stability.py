"""How steady and how telling the default answer is, on tables without labels.

    python benchmarks/stability.py [--data DIRECTORY] [--only tuned|aside]

DIRECTORY holds comma-separated files; without it the bundled samples are used. Every third file, in
the alphabet's order, is one that was kept aside from tuning. It exits with 1 if a target is missed.

same       with rows and columns shuffled, each row has the same group, name and flag, and the
           verdict is word for word the same
sampled    the adjusted Rand index (ARI) between the answer and those on three random 95% parts
same K     the share of those parts with the same K
stayed     the share of rows that keep their group in those parts
claimed    what the verdict says that share is
overruled  the share of rows that change group when one row is excluded, at worst of three rows
explained  the share of the variance in the ranks of the number columns that lies between groups
no group   the share of rows without a group
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from robustkm import Settings, labelled_table, read_table, run_on
from robustkm.analysis.run import Run
from robustkm.analysis.validation import validate_run
from robustkm.utils.arrays import count_reassigned_rows
from robustkm.utils.paths import SAMPLE_DATA_DIRECTORY
from robustkm.views.verdict import build_verdict

NON_NUMERIC_SAMPLES = "survey", "mixed"  # these need explicit columns


def cluster_cells(cells: pd.DataFrame, excluded_rows: tuple[int, ...] = ()) -> tuple[Run, pd.DataFrame]:
    """Return the run, and each row's result indexed like `cells`. Unassigned rows have label 0."""
    run = run_on(read_table(cells.to_csv(index=False).encode()), Settings(exclude_rows=excluded_rows))
    results = labelled_table(run).iloc[:, cells.shape[1] :].set_axis(cells.index)
    results = results.iloc[:, [0, 1, 3]].set_axis(["group", "outlier", "name"], axis=1)
    return run, results.assign(group=results["group"].fillna(0).astype(int)).sort_index()


def compute_explained_variance(cells: pd.DataFrame, labels: pd.Series) -> float:
    ranks = cells.apply(pd.to_numeric, errors="coerce").rank()[labels > 0]
    ranks = ranks.loc[:, (ranks.nunique() > 2) & (ranks.notna().mean() > 0.5)]
    means = ranks.groupby(labels).transform("mean").where(ranks.notna())
    return float((means.var() / ranks.var()).mean())


def measure_stability(path: Path) -> dict[str, float]:
    cells, rng = pd.read_csv(path, dtype=str, keep_default_na=False), np.random.default_rng(0)
    run, results = cluster_cells(cells)
    labels, validation = results["group"], validate_run(run)
    # The first column may be an ID that is known only by its position, so it stays first.
    columns = [cells.columns[0], *rng.permutation(cells.columns[1:])]
    shuffled_run, shuffled = cluster_cells(cells.sample(frac=1, random_state=0)[columns])
    is_order_invariant = shuffled.equals(results) and build_verdict(
        shuffled_run, validate_run(shuffled_run)
    ) == build_verdict(run, validation)
    subsample_labels = [cluster_cells(cells.sample(frac=0.95, random_state=seed))[1]["group"] for seed in range(3)]
    pairs = [(labels[subsample.index].to_numpy(), subsample.to_numpy()) for subsample in subsample_labels]
    rows = rng.choice(np.flatnonzero(labels > 0), 3, replace=False).tolist()
    return {
        "K": run.fit.k,
        "same": is_order_invariant,
        "sampled": float(np.mean([adjusted_rand_score(*pair) for pair in pairs])),
        "same K": float(np.mean([subsample.max() == labels.max() for subsample in subsample_labels])),
        "stayed": float(np.mean([1 - count_reassigned_rows(*pair) / len(pair[0]) for pair in pairs])),
        "claimed": validation.stability.mean_retention if validation.stability else np.nan,
        "overruled": max((cluster_cells(cells, (row,))[1]["group"] != labels).mean() for row in rows),
        "explained": compute_explained_variance(cells, labels),
        "no group": (labels == 0).mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, default=SAMPLE_DATA_DIRECTORY, metavar="DIRECTORY")
    parser.add_argument("--only", choices=["tuned", "aside"])
    arguments = parser.parse_args()
    paths = [path for path in sorted(arguments.data.glob("*.csv")) if path.stem not in NON_NUMERIC_SAMPLES]
    held_out_paths = paths[2::3]
    if arguments.only:
        paths = [path for path in paths if (path in held_out_paths) == (arguments.only == "aside")]
    if not paths:
        parser.error(f"{arguments.data} holds no CSV file")

    with ProcessPoolExecutor() as pool:
        table = pd.DataFrame(pool.map(measure_stability, paths), [path.stem for path in paths]).astype(float)
    means = {"Mean": table.mean(), "Mean, aside": table[[path in held_out_paths for path in paths]].mean()}
    print(pd.concat([table, pd.DataFrame(means).T.dropna(how="all")]).round(3).to_string(), "\n")
    invariant_count = int(table["same"].sum())
    mean_ari, explained_variance = table[["sampled", "explained"]].mean()
    max_override_change, max_unassigned = table[["overruled", "no group"]].max()
    checks = {
        f"the same answer in any order on {invariant_count} of {len(table)} tables (all)": invariant_count
        == len(table),
        f"mean ARI with a 95% part: {mean_ari:.3f} (at least 0.86)": mean_ari >= 0.86,
        f"rank variance explained: {explained_variance:.3f} (at least 0.42)": explained_variance >= 0.42,
        f"most rows moved by excluding one: {max_override_change:.1%} (at most 5%)": max_override_change <= 0.05,
        f"most rows with no group: {max_unassigned:.1%} (at most 1.5%)": max_unassigned <= 0.015,
    }
    print(*(f"{'met   ' if target_met else 'MISSED'} {text}" for text, target_met in checks.items()), sep="\n")
    sys.exit(0 if all(checks.values()) else 1)


if __name__ == "__main__":
    main()
