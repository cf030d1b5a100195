"""A least-recently-used cache that is bounded in bytes."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Cache(Generic[Value]):
    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._entries: OrderedDict[Hashable, tuple[Value, int]] = OrderedDict()
        self._entries_lock = threading.Lock()
        # One load at a time: a burst of requests for a large value must not each load a copy.
        self._loading = threading.Lock()

    def peek(self, key: Hashable) -> Value | None:
        with self._entries_lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def get(self, key: Hashable, load: Callable[[], tuple[Value, int]]) -> Value:
        """load returns the value and its size. The newest value is kept whatever its size."""
        if (value := self.peek(key)) is not None:
            return value
        with self._loading:
            if (value := self.peek(key)) is not None:
                return value
            value, size = load()
            with self._entries_lock:
                size_after = size + sum(size for _, size in self._entries.values())
                while self._entries and size_after > self._max_bytes:
                    size_after -= self._entries.popitem(last=False)[1][1]
                self._entries[key] = value, size
            return value

    def forget(self, key: Hashable) -> None:
        """Waits for a load under way, which may have read what has just been changed."""
        with self._loading, self._entries_lock:
            self._entries.pop(key, None)
