"""Finished pieces of a job's work, kept so that a later attempt need not do them again.

Training is deterministic, so a piece is named by what it was computed from. A checkpoint is JSON
and arrays, with no pickle. Only the very same code can use it: after an upgrade, a job starts over.
"""

import hashlib
import json
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from stumpwork.checksum import load_arrays, save_arrays
from stumpwork.engine.arrays import Array
from stumpwork.engine.trees import Trees

_LARGE_BYTES = 2**20
_RECORDS: dict[str, Any] = {}
_CONTAINERS: dict[str, Any] = {f"builtins.{each.__name__}": each for each in (list, tuple, dict)}


def resumable[Record: type](record: Record) -> Record:
    """Allow a dataclass, named tuple or spec in checkpoints. Reading builds no other class."""
    _RECORDS[_name(record)] = record
    return record


def _name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


resumable(Trees)


@cache
def code_digest() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]


class Checkpoints:
    def __init__(self, earlier: Iterable[bytes] = (), seconds: float = math.inf) -> None:
        """Start from what `pack` gave in earlier attempts, which is read only as far as needed."""
        self.seconds = seconds
        self._earlier = iter(earlier)
        self._recalled: dict[str, Callable[[], Any]] = {}
        self._recalling = threading.Lock()
        self._kept: deque[tuple[object, object]] = deque()
        self._packed_at = time.monotonic()

    def recall(self, name: object) -> Any:
        """The piece that an earlier attempt kept under this name, or None."""
        with self._recalling:
            if not self._recalled and not self._read_next():
                return None
            digest = _digest(name)
            while digest not in self._recalled:
                if not self._read_next():
                    return None
            with suppress(KeyError):  # it holds a class that is not `resumable`: compute it again
                return self._recalled.pop(digest)()
            return None

    def keep(self, name: object, piece: object) -> None:
        """Queue a piece for `pack`. Nothing is copied, so neither argument may change later."""
        if self.seconds < math.inf:
            self._kept.append((name, piece))

    @property
    def is_due(self) -> bool:
        return bool(self._kept) and time.monotonic() - self._packed_at >= self.seconds

    def pack(self) -> bytes | None:
        """The pieces that were kept since the last call."""
        self._packed_at = time.monotonic()
        arrays: dict[str, Array] = {}
        taken = [self._kept.popleft() for _ in range(len(self._kept))]
        pieces = {_digest(name): _flatten(piece, arrays) for name, piece in taken}
        arrays[code_digest()] = np.frombuffer(json.dumps(pieces).encode(), np.uint8)
        return save_arrays(arrays) if pieces else None

    def _read_next(self) -> bool:
        if (content := next(self._earlier, None)) is None:
            return False
        # What is damaged, or from another version, is simply computed again.
        with suppress(ValueError, KeyError):
            arrays = load_arrays(content)
            for digest, flat in json.loads(arrays[code_digest()].tobytes()).items():
                self._recalled[digest] = partial(_rebuild, flat, arrays)
        return True


def _digest(name: object) -> str:
    arrays: dict[str, Array] = {}
    digest = hashlib.sha256(json.dumps(_flatten(name, arrays), sort_keys=True).encode())
    for array in arrays.values():
        digest.update(str(array.shape).encode() + array.tobytes())
    return digest.hexdigest()


def _flatten(item: Any, arrays: dict[str, Array]) -> Any:
    """JSON in which every container is a pair of its kind and its content."""
    if isinstance(item, np.ndarray):
        # Trees may share a large table, which is written once.
        twins = (name for name, each in arrays.items() if each is item)
        name = next(twins, None) if item.nbytes > _LARGE_BYTES and item.ndim > 1 else None
        arrays[name := name or str(len(arrays))] = item
        return ["array", name]
    if isinstance(item, BaseModel):
        return [_name(type(item)), item.model_dump_json()]
    if is_dataclass(item):
        values = [getattr(item, field.name) for field in fields(item)]
        return [_name(type(item)), [_flatten(value, arrays) for value in values]]
    if isinstance(item, dict):
        return [_name(dict), [_flatten(list(pair), arrays) for pair in item.items()]]
    if isinstance(item, list | tuple | range):
        return [_name(type(item)), [_flatten(part, arrays) for part in item]]
    return item.item() if isinstance(item, np.generic) else item


def _rebuild(flat: Any, arrays: dict[str, Array]) -> Any:
    if not isinstance(flat, list):
        return flat
    kind, content = flat
    if kind == "array":
        return arrays[content]
    if isinstance(content, str):
        return _RECORDS[kind].model_validate_json(content)
    parts = [_rebuild(part, arrays) for part in content]
    return _CONTAINERS[kind](parts) if kind in _CONTAINERS else _RECORDS[kind](*parts)
