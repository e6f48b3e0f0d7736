"""Time and peak memory of every algorithm and outlier detector, with default options.

    python benchmarks/every_method.py [--only KEY ...]

Each runs in a process of its own, on five generated groups with 1% far outliers, and must finish
100,000 rows of 10 columns in under a minute and 2 GB. A detector runs inside the default
algorithm. Times are also given as multiples of scikit-learn's KMeans(n_init=10). Memory is the
whole process's, libraries and data included (Linux and macOS). It exits with 1 on a miss.
"""

import argparse
import multiprocessing
import resource
import sys
import time

import numpy as np
from sklearn.cluster import KMeans
from sklearn.preprocessing import scale

from robustkm.algorithms import ALGORITHMS, fit_clusters
from robustkm.detectors import DETECTORS
from robustkm.features import Column, Features
from robustkm.settings import Settings

K = 5
MAX_SECONDS, MAX_BYTES = 60, 2e9
_TIMEOUT_SECONDS = 2 * MAX_SECONDS


def generate_features(n_samples: int, n_features: int, kind: str) -> Features:
    rng = np.random.default_rng(0)
    labels = rng.integers(K, size=n_samples)
    values = rng.uniform(-10, 10, (K, n_features))[labels] + rng.normal(size=(n_samples, n_features))
    values[: n_samples // 100] = rng.uniform(-100, 100, (n_samples // 100, n_features))
    categorical_count = {"numeric": 0, "mixed": n_features // 2, "categorical": n_features}[kind]
    matches_label = rng.random((n_samples, categorical_count)) < 0.7
    values[:, :categorical_count] = np.where(
        matches_label, labels[:, None], rng.integers(K, size=(n_samples, categorical_count))
    )
    categories = tuple(map(str, range(K)))
    columns = (Column(f"x{j}", categories=categories if j < categorical_count else None) for j in range(n_features))
    return Features(values, tuple(columns), np.arange(n_samples))


def measure_fit(settings: Settings | None, n_samples: int, n_features: int) -> tuple[float, int]:
    """Return the seconds and peak bytes of one fit, or of scikit-learn's if `settings` is None."""
    kind = ALGORITHMS[settings.algorithm].feature_kind if settings else "numeric"
    features = generate_features(n_samples, n_features, kind)
    start_time = time.perf_counter()
    if settings:
        fit_clusters(features, settings)
    else:
        KMeans(K, n_init=10, random_state=0).fit(scale(features.values))
    seconds = time.perf_counter() - start_time
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak if sys.platform == "darwin" else peak * 1024


def measure_in_subprocess(settings: Settings | None, n_samples: int, n_features: int) -> tuple[float, int]:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply_async(measure_fit, (settings, n_samples, n_features)).get(_TIMEOUT_SECONDS)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    keys = sorted({*ALGORITHMS, *DETECTORS})
    parser.add_argument("--only", nargs="+", choices=keys, default=keys, metavar="KEY")
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--columns", type=int, default=10)
    arguments = parser.parse_args()
    size = arguments.rows, arguments.columns
    cases = [("algorithm", key, Settings(k=K, algorithm=key)) for key in ALGORITHMS]
    cases += [("detector", key, Settings(k=K, outlier=key)) for key in DETECTORS]

    baseline, _ = measure_in_subprocess(None, *size)
    print(f"{size[0]:,} x {size[1]}; scikit-learn's KMeans takes {baseline:.2f} s")
    failure_count = 0
    for kind, key, settings in cases:
        if key not in arguments.only:
            continue
        try:
            seconds, peak = measure_in_subprocess(settings, *size)
        except multiprocessing.TimeoutError:
            target_met, measurements = False, f"no result after {_TIMEOUT_SECONDS} s"
        else:
            target_met = seconds < MAX_SECONDS and peak < MAX_BYTES
            measurements = f"{seconds:6.2f} s {seconds / baseline:6.1f} x {peak / 1e6:6.0f} MB"
        failure_count += not target_met
        print(f"{kind:<10}{key:<20}{measurements}{'' if target_met else '  MISSED'}", flush=True)
    return 1 if failure_count else 0


if __name__ == "__main__":
    sys.exit(main())
