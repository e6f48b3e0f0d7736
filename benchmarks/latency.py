"""How long people wait, each time as a ratio to something measured in the same run.

    python benchmarks/latency.py --file FILE [--against CHECKOUT] [--only PART ...]

FILE is a table of about 9,000 rows. CHECKOUT is another version to compare with, whose
dependencies must be installed too. It exits with 1 if a target is missed.
"""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from dashboard_client import BenchmarkServer, HeadlessClient, start_server
from threadpoolctl import threadpool_limits

from robustkm import Settings, read_table, run_on
from robustkm.analysis.outlier_scores import rank_outliers
from robustkm.persistence import build_model

COPY_COUNT, UPLOAD_COUNT, REPEAT_COUNT = 100, 20, 7


class Ratio(NamedTuple):
    description: str
    seconds: float
    baseline_seconds: float
    target: float


def measure_cpu_seconds(server: BenchmarkServer, action: Callable[..., None], *arguments: object) -> float:
    start_time = server.get_cpu_seconds()
    action(*arguments)
    server.wait_until_idle()
    return server.get_cpu_seconds() - start_time


def open_groups_page(server: BenchmarkServer) -> HeadlessClient:
    client = HeadlessClient(server)
    client.open_link("groups")
    return client


def measure_alternately(measure: Callable[[], float], measure_baseline: Callable[[], float]) -> tuple[float, float]:
    """Return the median of each measurement. They alternate, because a machine's speed drifts."""
    median, baseline_median = np.median([(measure(), measure_baseline()) for _ in range(REPEAT_COUNT)], axis=0)
    return median, baseline_median


def measure_first_upload(file: Path, baseline_checkout: Path | None) -> Iterator[Ratio]:
    def measure_upload(server: BenchmarkServer) -> float:
        return measure_cpu_seconds(server, open_groups_page(server).upload_file, file.name, file.read_bytes())

    if baseline_checkout:
        with (
            start_server("robustkm") as current_server,
            start_server("robustkm", directory=baseline_checkout) as baseline_server,
        ):
            seconds = measure_alternately(
                lambda: measure_upload(current_server), lambda: measure_upload(baseline_server)
            )
        yield Ratio("Upload to Groups, against CHECKOUT (CPU)", *seconds, 1)


def measure_under_load(file: Path, _: object) -> Iterator[Ratio]:
    def time_analysis() -> float:
        run = run_on(read_table(file), Settings())
        start_time = time.perf_counter()
        rank_outliers(run.features, run.fit), build_model(run)
        return time.perf_counter() - start_time

    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            seconds = measure_alternately(time_analysis, threadpool_limits.wrap(1)(time_analysis))
        finally:
            busy.kill()
    yield Ratio("Ranking and the model beside a busy core, against one thread", *seconds, 1.3)


def measure_large_pages(file: Path, _: object) -> Iterator[Ratio]:
    """Yield the cost of each page on copies of `file`, jittered so that no row repeats."""
    rng, frame = np.random.default_rng(0), pd.concat([pd.read_csv(file)] * COPY_COUNT)
    for name in frame.select_dtypes(float):
        frame[name] = (frame[name] * rng.uniform(0.98, 1.02, len(frame))).round(3)
    with start_server("robustkm") as server:
        client = open_groups_page(server)
        upload = measure_cpu_seconds(server, client.upload_file, file.name, frame.to_csv(index=False).encode())
        for page in ("outliers", "watch", "export"):
            description = f"{page.title()} at {len(frame):,} rows, against upload to Groups (CPU)"
            yield Ratio(description, measure_cpu_seconds(server, client.open_link, page), upload, 0.5)
        if client.errors:
            sys.exit(client.errors[0])


def measure_concurrent_uploads(file: Path, _: object) -> Iterator[Ratio]:
    frame = pd.read_csv(file)
    parts = [frame.sample(frac=0.9, random_state=n) for n in range(UPLOAD_COUNT + REPEAT_COUNT)]
    files = [part.to_csv(index=False).encode() for part in parts]

    def time_upload(client: HeadlessClient, data: bytes) -> float:
        start_time = time.perf_counter()
        client.upload_file(file.name, data)
        return time.perf_counter() - start_time

    with start_server("robustkm") as server:
        clients = [open_groups_page(server) for _ in files]
        first, last = REPEAT_COUNT // 2, REPEAT_COUNT // 2 + UPLOAD_COUNT
        earlier_times = list(map(time_upload, clients[:first], files[:first], strict=True))
        with ThreadPoolExecutor(UPLOAD_COUNT) as pool:
            concurrent_seconds = statistics.median(pool.map(time_upload, clients[first:last], files[first:]))
        single_seconds = statistics.median(
            [*earlier_times, *map(time_upload, clients[last:], files[last:], strict=True)]
        )
    yield Ratio(f"{UPLOAD_COUNT} uploads at once, against one alone (medians)", concurrent_seconds, single_seconds, 11)


PARTS = {"first": measure_first_upload, "busy": measure_under_load, "large": measure_large_pages}
PARTS["uploads"] = measure_concurrent_uploads


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--file", type=Path, required=True)
    parser.add_argument("--against", type=Path, metavar="CHECKOUT")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    arguments, targets_met = parser.parse_args(), True
    print("| What | Seconds | Peer | Ratio | Target |\n|---|---|---|---|---|")
    for part in arguments.only:
        for description, seconds, peer, target in PARTS[part](arguments.file, arguments.against):
            figures = f"{seconds:.2f} | {peer:.2f} | {seconds / peer:.2f} | {target}"
            print(f"| {description} | {figures} |", flush=True)
            targets_met &= seconds <= target * peer
    sys.exit(not targets_met)


if __name__ == "__main__":
    main()
