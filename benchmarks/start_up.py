"""How soon the command answers, as a ratio to `import sklearn.cluster` in the same run.

python benchmarks/start_up.py
"""

import subprocess
import sys
import time

MAX_RATIO = 0.3
PEER = "import sklearn.cluster"
COMMANDS = ("--help", "cluster --help", "cluster in.csv --no-such-flag", "cluster in.csv -k three")


def time_process(*argv: str) -> float:
    """Return the shortest time of five new processes."""
    times = []
    for _ in range(5):
        start = time.perf_counter()
        subprocess.run([sys.executable, *argv], capture_output=True)
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    peer_seconds = time_process("-c", PEER)
    print(f"{PEER:<40}{peer_seconds:6.2f} s")
    for command in COMMANDS:
        command_seconds = time_process("-m", "robustkm", *command.split())
        ratio = command_seconds / peer_seconds
        print(f"robustkm {command:<31}{command_seconds:6.2f} s{ratio:6.2f}x (at most {MAX_RATIO})")


if __name__ == "__main__":
    main()
