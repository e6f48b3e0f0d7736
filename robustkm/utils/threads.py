"""Thread limits for BLAS and OpenMP.

The matrix products in this package are small, so extra threads only add contention on a busy machine.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import sklearn.cluster  # noqa: F401  # it loads OpenMP, which the controller must find
from threadpoolctl import ThreadpoolController

_THREADPOOL_CONTROLLER = ThreadpoolController()


@contextmanager
def limit_to_one_thread() -> Iterator[None]:
    """Limit native thread pools to one thread. Usable as a context manager or a decorator."""
    with _THREADPOOL_CONTROLLER.limit(limits=1):
        yield
