"""The server's memory once ten large visits have expired, against that once one has.

    python benchmarks/memory.py [--rows 1000000] [--visits 10]

Each visit uploads a table of its own, and opens Watch and Groups. All but the first stay until the
last is done, which is the hardest case for giving memory back. It exits with 1 past the target.
"""

import argparse
import sys
import time

from dashboard_client import BenchmarkServer, HeadlessClient, build_blobs_csv, start_server

MAX_RATIO = 1.5
KEEP_SECONDS = 3


def run_visit(server: BenchmarkServer, csv_bytes: bytes, visit_index: int) -> HeadlessClient:
    client = HeadlessClient(server)
    client.open_link("watch")
    last_row = csv_bytes[csv_bytes.rindex(b"\n", 0, -1) + 1 :]
    client.upload_file(f"visit-{visit_index}.csv", csv_bytes + last_row * visit_index)
    client.open_link("groups")
    if client.errors or "file=" not in client.query:
        sys.exit(f"Visit {visit_index} did not get its groups: {client.errors}")
    return client


def measure_memory(server: BenchmarkServer, csv_bytes: bytes, visit_indices: range) -> tuple[float, float]:
    """Return the resident megabytes with the clients connected, and after their data expires."""
    clients = [run_visit(server, csv_bytes, visit_index) for visit_index in visit_indices]
    active_megabytes = server.get_resident_megabytes()
    for client in clients:
        client.socket.close()
    time.sleep(4 * KEEP_SECONDS)
    return active_megabytes, server.get_resident_megabytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--visits", type=int, default=10)
    arguments = parser.parse_args()
    csv_bytes, visit_count = build_blobs_csv(arguments.rows), arguments.visits
    limits = {"ROBUSTKM_KEEP_MINUTES": str(KEEP_SECONDS / 60), "ROBUSTKM_MEMORY_MB": "16384"}
    with start_server("robustkm", environment=limits) as server:
        print(f"{arguments.rows:,} rows a visit. Before any: {server.get_resident_megabytes():,.0f} MB.\n")
        print("| Visits | MB while held | MB after expiry |\n|---|---|---|")
        expired = []
        for visit_indices in (range(1), range(1, visit_count)):
            active_megabytes, expired_megabytes = measure_memory(server, csv_bytes, visit_indices)
            print(f"| {visit_indices.stop} | {active_megabytes:,.0f} | {expired_megabytes:,.0f} |", flush=True)
            expired.append(expired_megabytes)
    ratio = expired[1] / expired[0]
    print(f"\nAfter {visit_count} visits: {ratio:.2f} times that after one (target {MAX_RATIO}).")
    sys.exit(ratio > MAX_RATIO)


if __name__ == "__main__":
    main()
