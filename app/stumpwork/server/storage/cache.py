"""A least-recently-used cache that is bounded in bytes."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable
from typing import Any
from weakref import WeakValueDictionary


class Cache[Value]:
    def __init__(self, max_bytes: int) -> None:
        self.size = 0
        self._max_bytes = max_bytes
        self._entries: OrderedDict[Hashable, tuple[Value, int]] = OrderedDict()
        self._entries_lock = threading.Lock()
        # A burst of requests for a large value must not each load a copy, nor hold up other keys.
        self._loading: WeakValueDictionary[Hashable, threading.Lock] = WeakValueDictionary()
        self._n_invalidations = 0

    def peek(self, key: Hashable) -> Value | None:
        with self._entries_lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def get(self, key: Hashable, load: Callable[[], tuple[Value, int]]) -> Value:
        """Return the cached value, or `load` it with its size. The newest is always kept."""
        if (value := self.peek(key)) is not None:
            return value
        with self._entries_lock:
            loading = self._loading.setdefault(key, threading.Lock())
        with loading:
            if (value := self.peek(key)) is not None:
                return value
            n_invalidations = self._n_invalidations
            value, size = load()
            with self._entries_lock:
                # An invalidation during the load could not see it, so it may be stale already.
                if n_invalidations == self._n_invalidations:
                    self.size += size
                    while self._entries and self.size > self._max_bytes:
                        self.size -= self._entries.popitem(last=False)[1][1]
                    self._entries[key] = value, size
            return value

    def invalidate(self, find_stale: Callable[[dict[Any, Value]], Iterable[Hashable]]) -> None:
        """Drop the entries whose keys find_stale returns."""
        with self._entries_lock:
            self._n_invalidations += 1
            cached = {key: value for key, (value, _) in self._entries.items()}
        stale = list(find_stale(cached))
        with self._entries_lock:
            for key in self._entries.keys() & stale:
                self.size -= self._entries.pop(key)[1]
