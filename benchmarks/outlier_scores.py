"""How well the unusualness score ranks real anomalies, beside three of scikit-learn's scores.

    python benchmarks/outlier_scores.py --data DIRECTORY [--labelled DIRECTORY]

--data holds tables from ADBench (Han, Hu, Huang, Jiang & Zhao 2022, BSD 2-Clause) as .csv.gz, each
ending in a column `anomaly`. The score was designed with these in view. --labelled is the folder
of benchmarks/quality.py; eight of its tables played no part in the design. In those, each class in
turn is thinned to a few rows, which are then the anomalies.

The measure is ROC AUC. Ours comes from the default settings at K = 3; LOF and the neighbour
distance get standardised columns, and Isolation Forest the mean of 3 seeds. It exits with 1 if our
mean on --data is over 0.01 below the best of the others.
"""

import argparse
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_blobs
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
from sklearn.preprocessing import scale

from robustkm.algorithms import fit_clusters
from robustkm.analysis.outlier_scores import compute_outlier_scores
from robustkm.analysis.run import run_on
from robustkm.data.table import Table
from robustkm.features import Features
from robustkm.settings import Preparation, Settings

HELD_OUT_TABLES = "crabs", "fish", "flea", "leafshape", "penguins", "possum", "pottery2", "prestige"
ROBUSTKM = "robustkm"


def compute_aucs(frame: pd.DataFrame) -> dict[str, float]:
    anomaly_labels, values = frame.pop("anomaly").to_numpy(), frame.to_numpy(dtype=float)
    non_constant_columns = tuple(frame.columns[frame.nunique() > 1])
    run = run_on(Table.from_frame(frame), Settings(k=3, preparation=Preparation(columns=non_constant_columns)))
    forests = (IsolationForest(random_state=seed).fit(values) for seed in range(3))
    with warnings.catch_warnings(action="ignore"):  # about duplicate rows
        lof = LocalOutlierFactor().fit(scale(values))
    fifth_neighbour_distances = NearestNeighbors(n_neighbors=5).fit(scale(values)).kneighbors()[0][:, -1]
    scores = {
        ROBUSTKM: [compute_outlier_scores(run.features, run.fit)],
        "Isolation Forest": [-forest.score_samples(values) for forest in forests],
        "LOF": [-lof.negative_outlier_factor_],
        "5th neighbour": [fifth_neighbour_distances],
    }
    return {
        name: float(np.mean([roc_auc_score(anomaly_labels, trial_scores) for trial_scores in trials]))
        for name, trials in scores.items()
    }


def compute_rare_class_aucs(path: Path) -> dict[str, float]:
    """Return the mean AUCs with each of the four largest classes downsampled to 5%, or to 3 rows."""
    frame, results = pd.read_csv(path), []
    labels = frame.pop("label")
    for label in labels.value_counts().index[:4]:
        inliers, class_rows = frame[labels != label], frame[labels == label]
        anomalies = class_rows.sample(min(max(3, len(inliers) // 19), len(class_rows)), random_state=0)
        combined = pd.concat([inliers.assign(anomaly=0), anomalies.assign(anomaly=1)], ignore_index=True)
        results.append(compute_aucs(combined))
    return dict(pd.DataFrame(results).mean())


def print_auc_table(title: str, rows: dict[str, dict[str, float]]) -> pd.Series:
    table = pd.DataFrame(rows).T
    table.loc["Mean"] = mean = table.mean()
    print(f"{title}\n{table.round(3).to_string()}\n")
    return mean


def print_scoring_time(n_samples: int) -> None:
    features = Features.from_array(make_blobs(n_samples, 10, centers=5, random_state=0)[0])
    start_time = time.perf_counter()
    fit = fit_clusters(features, Settings(k=5))
    fit_end_time = time.perf_counter()
    compute_outlier_scores(features, fit)
    seconds = time.perf_counter() - fit_end_time
    print(
        f"{n_samples:,} x 10: the score, computed when first asked for, takes {seconds:.2f} s, "
        f"which is {seconds / (fit_end_time - start_time):.1f} times the fit"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, metavar="DIRECTORY")
    parser.add_argument("--labelled", type=Path, metavar="DIRECTORY")
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the table that is timed")
    arguments = parser.parse_args()
    paths = {path.name.removesuffix(".csv.gz"): path for path in arguments.data.glob("*.csv.gz")}
    if not paths:
        parser.error(f"{arguments.data} holds no .csv.gz file.")

    mean = print_auc_table("Real anomalies", {n: compute_aucs(pd.read_csv(paths[n])) for n in sorted(paths)})
    if directory := arguments.labelled:
        held_out = {name: compute_rare_class_aucs(next(directory.rglob(f"{name}.csv"))) for name in HELD_OUT_TABLES}
        print_auc_table("Kept aside: rare classes", held_out)
    print_scoring_time(arguments.rows)
    return int(mean[ROBUSTKM] < mean.drop(ROBUSTKM).max() - 0.01)


if __name__ == "__main__":
    sys.exit(main())
