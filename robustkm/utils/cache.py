"""The result cache: a thread-safe LRU store, and stores that are freed with the object that owns them."""

import threading
from collections.abc import Callable, Hashable
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

MISSING = sentinel("MISSING")


class ResultStore:
    """Results by namespace and key, with least-recently-used eviction in each namespace."""

    def __init__(self) -> None:
        # By namespace, with the most recently used result last.
        self._results: dict[Hashable, dict[Hashable, Any]] = {}
        self._key_locks: WeakValueDictionary[Hashable, threading.Lock] = WeakValueDictionary()
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return sum(map(len, self._results.values()))

    def get(self, namespace: Hashable, key: Hashable) -> Any:
        """Return the result for `key` and mark it as recently used, or return `MISSING`."""
        with self._lock:
            results = self._results.get(namespace, {})
            if (result := results.pop(key, MISSING)) is not MISSING:
                results[key] = result
            return result

    def compute_once[T](
        self, namespace: Hashable, key: Hashable, function: Callable[[], T], max_entries: int = 16
    ) -> T:
        """Return the result for `key`, calling `function` if it is not stored.

        Concurrent callers wait for the first one, and one of them takes over if it is interrupted.
        """
        with self._lock:
            key_lock = self._key_locks.setdefault((namespace, key), threading.Lock())
        with key_lock:
            if (result := self.get(namespace, key)) is MISSING:
                result = function()
                with self._lock:
                    results = self._results.setdefault(namespace, {})
                    results[key] = result
                    while len(results) > max_entries:
                        del results[next(iter(results))]
            return result


_OWNED_STORES: WeakKeyDictionary[object, ResultStore] = WeakKeyDictionary()


def get_owned_store(owner: object) -> ResultStore:
    """Return the store for results derived from `owner`, such as a fit. It is freed when `owner` is.

    A result in it must not refer to `owner`, or neither would be freed.
    """
    store = _OWNED_STORES.get(owner)
    return _OWNED_STORES.setdefault(owner, ResultStore()) if store is None else store
