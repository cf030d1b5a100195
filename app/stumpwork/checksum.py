"""Named arrays as safetensors bytes, with a checksum: a flipped bit must not become an answer."""

import re
import zlib
from pathlib import Path

import numpy as np
import safetensors.numpy

from stumpwork.engine.arrays import Array


def save_arrays(arrays: dict[str, Array]) -> bytes:
    return safetensors.numpy.save(_with_checksum(arrays))


def save_arrays_to(path: Path, arrays: dict[str, Array]) -> None:
    """As `save_arrays`, with no copy in memory."""
    try:
        safetensors.numpy.save_file(_with_checksum(arrays), path)
    except safetensors.SafetensorError as error:
        # The library gives the cause, such as a full disk, only in words.
        if number := re.search(r"\(os error (\d+)\)", str(error)):
            raise OSError(int(number[1]), str(error)) from error
        raise


def load_arrays(content: bytes | Path) -> dict[str, Array]:
    """Raises ValueError."""
    try:
        if isinstance(content, Path):
            arrays = safetensors.numpy.load_file(content, backend="pread")
        else:
            arrays = safetensors.numpy.load(content)
    # The last three are for a type that numpy lacks.
    except (safetensors.SafetensorError, KeyError, TypeError, AttributeError) as error:
        raise ValueError("it is cut off, or not a safetensors file") from error
    if not np.array_equal(arrays.pop("checksum", ()), [_checksum(arrays)]):
        raise ValueError("it fails its checksum")
    return arrays


def _with_checksum(arrays: dict[str, Array]) -> dict[str, Array]:
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    return arrays | {"checksum": np.array([_checksum(arrays)], np.uint32)}


def _checksum(arrays: dict[str, Array]) -> int:
    checksum = 0
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{name}{array.dtype.str}{array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.reshape(-1).data, checksum)
    return checksum
