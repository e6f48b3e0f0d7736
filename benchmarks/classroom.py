"""Seconds that a class waits when it opens one link within 3 s, and then changes a control.

    python benchmarks/classroom.py [--students 30] [PAGE ...]

The server is new, and has had only its own warm-up, which covers the default sample. The last link
is the slowest page on another sample, where nothing is ready. Students choose among four values of
the control. The peer is a bare Streamlit page with one control and one chart, under the same
configuration. It exits with 1 on an error, or if a target is missed.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from dashboard_client import BenchmarkServer, HeadlessClient, start_server

ARRIVAL_SECONDS = 3
TARGET_MEDIAN, TARGET_95 = 1.0, 3.0  # seconds

# The key of the control that the students change, by link.
CONTROL_KEYS = {
    "": "k",
    "data": "k",
    "watch": "k",
    "groups": "k",
    "outliers": "k",
    "compare": "k",
    "export": "k",
    "lessons?lesson=starts": "next",
    "playground": "paper",
    "figure2": "figure2-column",
    "groups?sample=penguins": "k",
}
BARE_PAGE = """
import numpy as np, plotly.graph_objects as go, streamlit as st
k = st.sidebar.number_input("Groups", 1, 50, 3, key="k")
x, y = np.random.default_rng(0).normal(size=(2, 300))
colours = {"color": np.arange(300) % k}
st.plotly_chart(go.Figure(go.Scatter(x=x, y=y, mode="markers", marker=colours)))
"""


class LoadResult(NamedTuple):
    median: float  # seconds
    p95: float
    cpu: float  # server CPU seconds per student
    errors: int

    @property
    def meets_targets(self) -> bool:
        return self.median < TARGET_MEDIAN and self.p95 < TARGET_95 and not self.errors


def simulate_class(server: BenchmarkServer, link: str, control: str, student_count: int) -> Iterator[LoadResult]:
    """Yield the result of opening `link`, then that of changing `control`."""
    clients: dict[int, HeadlessClient] = {}

    def open_link(student: int) -> None:
        clients[student] = HeadlessClient(server)
        clients[student].open_link(link)

    def time_action(action: Callable[[int], None], student: int) -> float:
        time.sleep(ARRIVAL_SECONDS * student / student_count)
        start_time = time.perf_counter()
        action(student)
        return time.perf_counter() - start_time

    for action in (open_link, lambda student: clients[student].change_control(control, student % 4)):
        cpu = server.get_cpu_seconds()
        with ThreadPoolExecutor(student_count) as pool:
            seconds = list(pool.map(time_action, [action] * student_count, range(student_count)))
        median, p95 = np.percentile(seconds, [50, 95])
        errors = sum(len(client.errors) for client in clients.values())
        yield LoadResult(median, p95, (server.get_cpu_seconds() - cpu) / student_count, errors)
    for client in clients.values():
        client.socket.close()


def print_results(page: str, control: str, results: list[LoadResult], baseline_results: list[LoadResult]) -> None:
    for action, result, baseline in zip(("open", f"change {control}"), results, baseline_results, strict=True):
        print(
            f"| {page} | {action} | {result.median:.2f} | {result.p95:.2f} "
            f"| {result.cpu * 1000:.0f} | {result.cpu / baseline.cpu:.1f} | {result.errors} "
            f"| {'met' if result.meets_targets else 'MISSED'} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", default=list(CONTROL_KEYS), metavar="PAGE")
    parser.add_argument("--students", type=int, default=30)
    arguments = parser.parse_args()
    print("| Page | Action | Median, s | 95%, s | CPU each, ms | CPU / bare | Errors | Target |")
    print("|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as directory:
        (script := Path(directory) / "bare.py").write_text(BARE_PAGE)
        with start_server("streamlit", "run", str(script)) as server:
            HeadlessClient(server).open_link("")
            baseline_results = list(simulate_class(server, "", "k", arguments.students))
    print_results("Bare page", "k", baseline_results, baseline_results)
    targets_met = True
    with start_server("robustkm") as server:
        for link in arguments.pages:
            control = CONTROL_KEYS.get(link, "k")
            results = list(simulate_class(server, link, control, arguments.students))
            print_results(f"/{link}", control, results, baseline_results)
            targets_met &= all(result.meets_targets for result in results)
        print(f"\nThe server ended at {server.get_resident_megabytes():,.0f} MB.")
    sys.exit(not targets_met)


if __name__ == "__main__":
    main()
