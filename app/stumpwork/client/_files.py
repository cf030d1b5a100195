"""Files that are read from pipes too, and saved whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

type File = str | os.PathLike[str]


@contextmanager
def on_disk(path: File) -> Iterator[Path]:
    """A pipe has no length and can be read only once, so it is copied."""
    if Path(path).is_file():
        yield Path(path)
        return
    with Path(path).open("rb") as pipe, tempfile.NamedTemporaryFile() as copy:
        shutil.copyfileobj(pipe, copy)
        copy.flush()
        yield Path(copy.name)


@contextmanager
def saving(path: File) -> Iterator[BinaryIO]:
    """What was at the path stays until the block has ended without an error."""
    target = Path(path)
    if target.exists() and not target.is_file():  # a pipe or a device, which must not be replaced
        with target.open("wb") as file:
            yield file
        return
    target = target.resolve()
    with tempfile.TemporaryDirectory(
        dir=target.parent.resolve(strict=True), prefix=".stumpwork-"
    ) as folder:
        with (partial := Path(folder, "partial")).open("wb") as file:
            yield file
        if target.exists():
            partial.chmod(target.stat().st_mode)
        partial.replace(target)
