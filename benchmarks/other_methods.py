"""CURE, fuzzy K-modes and K-prototypes, with default options, on public labelled tables.

    python benchmarks/other_methods.py --data DIRECTORY

DIRECTORY holds cure-t2-4k.csv (from the deric/clustering-benchmark collection), and soybean-small.csv
and heart.csv (UCI Machine Learning Repository). Each ends in a column `label`, where -1 is noise.
The score is the adjusted Rand index on the other rows. It exits with 1 if a target is missed.
"""

import argparse
import sys
import time
from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np
import pandas as pd
from kmodes.kmodes import KModes
from kmodes.kprototypes import KPrototypes
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

from robustkm.algorithms import fit_clusters
from robustkm.features import Column, Features
from robustkm.settings import Settings
from robustkm.utils.arrays import FloatArray, IntArray

HEART_CATEGORIES = (
    "sex",
    "chest",
    "fasting_blood_sugar",
    "resting_electrocardiographic_results",
    "exercise_induced_angina",
    "slope",
    "thal",
)

Labeller = Callable[[Features, int, int], IntArray]  # (features, K, seed) -> labels


def load_labelled_table(path: Path, categorical: Collection[str] | None) -> tuple[Features, pd.Series]:
    """Return the features and labels in `path`. If `categorical` is None, every column is categorical."""
    frame = pd.read_csv(path)
    true_labels = frame.pop("label")
    columns = []
    for name in frame:
        categories = None
        if categorical is None or name in categorical:
            frame[name], unique_values = pd.factorize(frame[name], sort=True)
            categories = tuple(map(str, unique_values))
        columns.append(Column(name, categories=categories))
    values = np.ascontiguousarray(frame, dtype=np.float64)
    return Features(values, tuple(columns), np.arange(len(frame))), true_labels


def make_labeller(key: str) -> Labeller:
    return lambda features, k, seed: fit_clusters(features, Settings(k=k, algorithm=key, seed=seed)).labels


def label_with_peer(features: Features, k: int, seed: int) -> IntArray:
    """Return the labels of scikit-learn's K-Means, or of the kmodes package for categorical data."""
    categorical = features.categorical
    scaled = np.where(categorical, features.values, scale(features.values))
    if not categorical.any():
        return KMeans(k, n_init=10, random_state=seed).fit_predict(scaled)
    if categorical.all():
        return KModes(k, random_state=seed).fit_predict(scaled)
    categorical_indices = np.flatnonzero(categorical).tolist()
    return KPrototypes(k, random_state=seed).fit_predict(scaled, categorical=categorical_indices)


def measure_labeller(
    name: str, labeller: Labeller, table: tuple[Features, pd.Series], seed_count: int
) -> tuple[FloatArray, float]:
    """Print and return the score of each seed, and the median seconds."""
    features, true_labels = table
    non_noise_mask = (true_labels != -1).to_numpy()
    scores, seconds = np.empty(seed_count), np.empty(seed_count)
    for seed in range(seed_count):
        start_time = time.perf_counter()
        labels = labeller(features, true_labels[non_noise_mask].nunique(), seed)
        seconds[seed] = time.perf_counter() - start_time
        scores[seed] = adjusted_rand_score(true_labels[non_noise_mask], labels[non_noise_mask])
    print(
        f"  {name:<22} ARI {scores.mean():.3f} ({scores.min():.3f} to {scores.max():.3f})  {np.median(seconds):.3f} s"
    )
    return scores, float(np.median(seconds))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, metavar="DIRECTORY")
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()

    results, peer_results = {}, {}
    for file, categorical, key, peer_name in (
        ("cure-t2-4k", (), "cure", "scikit-learn KMeans"),
        ("soybean-small", None, "fuzzy-kmodes", "kmodes KModes"),
        ("heart", HEART_CATEGORIES, "kprototypes", "kmodes KPrototypes"),
    ):
        if not (path := arguments.data / f"{file}.csv").is_file():
            parser.error(f"{path} is missing.")
        print(file)
        table = load_labelled_table(path, categorical)
        results[key] = measure_labeller(key, make_labeller(key), table, arguments.seeds)
        peer_results[key] = measure_labeller(peer_name, label_with_peer, table, arguments.seeds)

    (scores, seconds), (peer_scores, peer_seconds) = results["kprototypes"], peer_results["kprototypes"]
    targets = {
        "cure: mean ARI of at least 0.65": results["cure"][0].mean() >= 0.65,
        "fuzzy-kmodes: mean ARI of at least 0.9": results["fuzzy-kmodes"][0].mean() >= 0.9,
        "kprototypes: no more than 0.03 below kmodes": scores.mean() >= peer_scores.mean() - 0.03,
        f"kprototypes: faster than kmodes ({peer_seconds / seconds:.1f} times)": (seconds < peer_seconds),
    }
    for target, target_met in targets.items():
        print("met   " if target_met else "MISSED", target)
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
