"""Save a file whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

File: TypeAlias = str | os.PathLike[str]


@contextmanager
def saving(path: File) -> Iterator[BinaryIO]:
    """What was at the path stays until the block has ended without an error."""
    target = Path(path)
    if target.exists() and not target.is_file():  # a pipe or a device, which must not be replaced
        with target.open("wb") as file:
            yield file
        return
    target = target.resolve()
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".stumpwork-") as folder:
        with (partial := Path(folder, "partial")).open("wb") as file:
            yield file
        if target.exists():
            partial.chmod(target.stat().st_mode)
        partial.replace(target)
