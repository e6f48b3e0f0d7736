"""The whole default fit against StandardScaler + KMeans(8, n_init=10), as ratios in one run.

    python benchmarks/speed.py [--rows 1000 10000 ...]

The data are 8 unit Gaussian clusters in 10 columns, with 2% of the rows uniform in ±40. Times are
medians over fresh data sets. Not told K, the peer is run for K = 2 to 10, with silhouettes on 1,000
rows. It exits with 1 if a target is missed.
"""

import argparse
import statistics
import sys
import time
import tracemalloc
from collections.abc import Callable

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import StandardScaler

from robustkm import RobustKMeans
from robustkm.utils.arrays import FloatArray

MILLION = 1_000_000
TARGETS = {1000: 5.0, 10_000: 3.0, 100_000: 0.25, MILLION: 0.15}  # maximum ratio to the peer
AUTO_TARGETS = {10_000: 2.0, 100_000: 0.25}  # maximum ratio to the peer's search for K

Fitter = Callable[[FloatArray], object]


def make_contaminated_blobs(n_samples: int, seed: int = 0) -> FloatArray:
    rng = np.random.default_rng(seed)
    values = rng.uniform(-4, 4, (8, 10))[rng.integers(8, size=n_samples)] + rng.normal(size=(n_samples, 10))
    values[rng.choice(n_samples, n_samples // 50, replace=False)] = rng.uniform(-40, 40, (n_samples // 50, 10))
    return values


def make_peer_fitter(n_init: int) -> Fitter:
    model = KMeans(8, n_init=n_init, random_state=0)
    return lambda values: model.fit(StandardScaler().fit_transform(values))


def search_k_with_peer(values: FloatArray) -> int:
    scaled = StandardScaler().fit_transform(values)

    def compute_silhouette(k: int) -> float:
        labels = KMeans(k, n_init=10, random_state=0).fit_predict(scaled)
        sample_indices = np.random.default_rng(0).choice(len(scaled), 1000, replace=False)
        return (
            silhouette_score(scaled[sample_indices], labels[sample_indices]) if np.ptp(labels[sample_indices]) else 0.0
        )

    return max(range(2, 11), key=compute_silhouette)


def time_fit(fit: Fitter, n_samples: int, repeats: int = 9) -> float:
    fit(make_contaminated_blobs(1000))  # warm-up: imports and thread pools
    times = []
    for seed in range(3 if n_samples >= MILLION else repeats):
        values = make_contaminated_blobs(n_samples, seed)
        start_time = time.perf_counter()
        fit(values)
        times.append(time.perf_counter() - start_time)
    return statistics.median(times)


def measure_peak_memory(n_samples: int) -> float:
    """Return the peak allocation of the default fit, as a multiple of the matrix's size."""
    values = make_contaminated_blobs(n_samples)
    tracemalloc.start()
    RobustKMeans(8).fit(values)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / values.nbytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=list(TARGETS), choices=list(TARGETS))
    missed = False

    def report_ratio(
        n_samples: int, case_name: str, elapsed: str, ratio: float, baseline_name: str, max_ratio: float | None
    ) -> None:
        nonlocal missed
        missed |= (exceeded := max_ratio is not None and ratio > max_ratio)
        target = "–" if max_ratio is None else f"{max_ratio:g}{' MISSED' if exceeded else ''}"
        print(f"| {n_samples:,} | {case_name} | {elapsed} | {ratio:.2f} × {baseline_name} | {target} |", flush=True)

    print("| Rows | Fit | Seconds | Ratio | At most |\n|---|---|---|---|---|")
    for n_samples in parser.parse_args().rows:
        peer_seconds = time_fit(make_peer_fitter(10), n_samples)
        default_seconds = time_fit(RobustKMeans(8).fit, n_samples)
        peer_text = f"the peer's {peer_seconds:.3f} s"
        report_ratio(
            n_samples,
            "default",
            f"{default_seconds:.3f}",
            default_seconds / peer_seconds,
            peer_text,
            TARGETS[n_samples],
        )
        if n_samples in AUTO_TARGETS:
            search_seconds = time_fit(search_k_with_peer, n_samples, 3)
            auto_seconds = time_fit(RobustKMeans("auto").fit, n_samples, 3)
            search_text = f"the search's {search_seconds:.3f} s"
            report_ratio(
                n_samples,
                "not told K",
                f"{auto_seconds:.3f}",
                auto_seconds / search_seconds,
                search_text,
                AUTO_TARGETS[n_samples],
            )
        if n_samples >= 100_000:
            max_ratio = 4 if n_samples == MILLION else None
            report_ratio(
                n_samples, "default, peak extra memory", "–", measure_peak_memory(n_samples), "the matrix", max_ratio
            )
        if n_samples == MILLION:
            single_start_seconds = time_fit(make_peer_fitter(1), n_samples)
            single_start_text = f"one start's {single_start_seconds:.3f} s"
            report_ratio(
                n_samples,
                "default",
                f"{default_seconds:.3f}",
                default_seconds / single_start_seconds,
                single_start_text,
                None,
            )
            for name, model, baseline_seconds, baseline_name, variant_max_ratio in (
                ("`zscore`", RobustKMeans(8, outlier="zscore"), default_seconds, "the default", 2.0),
                ("`ikm-od`", RobustKMeans(8, init="ikm-od"), default_seconds, "the default", 2.0),
                ("`lof`", RobustKMeans(8, outlier="lof"), peer_seconds, "the peer", 1.5),
            ):
                elapsed = time_fit(model.fit, n_samples)
                report_ratio(
                    n_samples, name, f"{elapsed:.3f}", elapsed / baseline_seconds, baseline_name, variant_max_ratio
                )
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
