"""Start a process with little garbage collection."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_PER_COLLECTION = 200_000


@contextmanager
def starting_up() -> Iterator[None]:
    """Put off garbage collection while long-lived objects are made, and then freeze them.

    Walking them again and again is a third of a start. Frozen, they are left out of later
    collections too, each of which would hold up requests for 50 ms.
    """
    thresholds = gc.get_threshold()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(*thresholds)
