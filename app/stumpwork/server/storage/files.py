"""Files that never change, found by key so that their folder can be moved."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Protocol

import polars as pl

Query = Callable[[pl.LazyFrame], pl.LazyFrame]

_OPEN_FILES = Path("/proc/self/fd")


class Files(Protocol):
    """A key is `folder/name`. Reading a file that is not there raises FileNotFoundError."""

    def writing(self, key: str) -> AbstractContextManager[BinaryIO]:
        """The file is safely stored once the block ends, and not at all if the block raises."""

    def chunks(self, key: str) -> Iterator[bytes]: ...

    def read_parquet(self, key: str, query: Query) -> pl.DataFrame: ...

    def keys(self, folder: str) -> list[str]: ...

    def delete(self, key: str) -> None: ...

    def check(self) -> None:
        """Raise unless the store answers."""


class Folder:
    def __init__(self, root: Path) -> None:
        self._root = root.resolve()

    @contextmanager
    def writing(self, key: str) -> Iterator[BinaryIO]:
        path = self._root / key
        if not path.parent.is_dir():
            path.parent.mkdir(exist_ok=True)
            _sync_folder(self._root)
        with new_file(path) as file:
            yield file

    def chunks(self, key: str) -> Iterator[bytes]:
        with (self._root / key).open("rb") as file:
            yield from iter(lambda: file.read(2**22), b"")

    def read_parquet(self, key: str, query: Query) -> pl.DataFrame:
        scan = pl.scan_parquet(self._root / key, glob=False, hive_partitioning=False)
        return query(scan).collect()

    def keys(self, folder: str) -> list[str]:
        return [f"{folder}/{path.name}" for path in (self._root / folder).glob("*")]

    def delete(self, key: str) -> None:
        for path in (self._root / key, _unfinished(self._root / key)):
            path.unlink(missing_ok=True)

    def check(self) -> None:
        self._root.stat()


@contextmanager
def new_file(path: Path) -> Iterator[BinaryIO]:
    """Create a file atomically: private to its owner, and named only once it is on disk.

    Until then, on Linux, it has no name at all, so that a killed process leaves nothing behind.
    """
    unfinished = _unfinished(path)
    unfinished.unlink(missing_ok=True)
    try:
        with _open_unnamed(path.parent) or open(unfinished, "xb", opener=_open_private) as file:
            yield file
            file.flush()
            _sync(descriptor := file.fileno())
            if not unfinished.exists():
                # Given a `dir_fd`, Python calls linkat, which alone follows this link.
                os.link(_OPEN_FILES / str(descriptor), unfinished, src_dir_fd=descriptor)
        unfinished.replace(path)
        _sync_folder(path.parent)
    finally:
        unfinished.unlink(missing_ok=True)


def _open_unnamed(folder: Path) -> BinaryIO | None:
    if sys.platform == "linux" and _OPEN_FILES.is_dir():
        with suppress(OSError):  # NFS, for one, cannot
            return open(_open_private(folder, os.O_TMPFILE | os.O_WRONLY), "wb")
    return None


def _open_private(path: str | Path, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _unfinished(path: Path) -> Path:
    return path.with_name(f"{path.name}.partial")


def _sync(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":
        import fcntl

        # There, fsync stops at the drive's cache. Network volumes offer no more than that.
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)
