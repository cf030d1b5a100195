"""Named arrays as safetensors bytes, with a checksum: a flipped bit must not become an answer."""

import zlib

import numpy as np
import safetensors.numpy

from app.ml.arrays import Array


def seal(arrays: dict[str, Array]) -> bytes:
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    return safetensors.numpy.save(arrays | {"checksum": np.array([_checksum(arrays)], np.uint32)})


def unseal(content: bytes) -> dict[str, Array]:
    """Raises ValueError."""
    try:
        arrays = safetensors.numpy.load(content)
    except (safetensors.SafetensorError, KeyError) as error:  # KeyError: a type numpy lacks
        raise ValueError("it is cut off, or not a safetensors file") from error
    if not np.array_equal(arrays.pop("checksum", ()), [_checksum(arrays)]):
        raise ValueError("it fails its checksum")
    return arrays


def _checksum(arrays: dict[str, Array]) -> int:
    checksum = 0
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{name}{array.dtype.str}{array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.reshape(-1).data, checksum)
    return checksum
