"""The server's memory limit, and allocator settings that release freed memory."""

import ctypes
import os
import sys
from contextlib import suppress
from pathlib import Path

import psutil

_M_ARENA_MAX = -8  # from glibc's malloc.h


def configure_single_heap() -> None:
    """Make Arrow and glibc allocate from a single heap.

    Call it before Arrow is imported and before the first script run. Each run has its own thread. Both allocators
    create a heap for each thread by default, and retain much of it after the thread exits.
    """
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        libc.mallopt(_M_ARENA_MAX, 1)


def get_memory_limit_bytes(root: Path = Path("/")) -> int:
    """Return the smallest of the physical memory and the cgroup limits, in bytes.

    In a container, psutil reports the memory of the whole host.
    """
    limits, cgroups = [int(psutil.virtual_memory().total)], [Path()]
    with suppress(OSError):
        lines = (root / "proc/self/cgroup").read_text().splitlines()
        cgroups += [Path(line.split(":", 2)[-1].lstrip("/")) for line in lines]
    for cgroup in {ancestor for process_cgroup in cgroups for ancestor in (process_cgroup, *process_cgroup.parents)}:
        for file in (cgroup / "memory.max", "memory" / cgroup / "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):  # the file contains "max" if unlimited
                limits.append(int((root / "sys/fs/cgroup" / file).read_text()))
    return min(limits)
