"""The Open Inference Protocol's tensors, as JSON and in its binary extension."""

import math
import struct
from collections.abc import Iterator
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl
from pydantic import BaseModel, Field
from pydantic_core import from_json

from stumpwork.engine.arrays import Array, Floats
from stumpwork.errors import InvalidInputError, counted, quoted
from stumpwork.server.predictions.formats import listed_if_short
from stumpwork.server.protocols.columns import CELLS_AT_ONCE, cells_of, wrong_shape

Datatype = Literal[
    "BOOL",
    "UINT8",
    "UINT16",
    "UINT32",
    "UINT64",
    "INT8",
    "INT16",
    "INT32",
    "INT64",
    "FP16",
    "FP32",
    "FP64",
    "BYTES",
]
Size = Annotated[int, Field(ge=0, lt=2**31)]

_RAW_TYPES = {"BOOL": np.dtype("?")} | {
    f"{name}{bits}": np.dtype(f"<{kind}{bits // 8}")
    for name, kind in (("UINT", "u"), ("INT", "i"), ("FP", "f"))
    for bits in (8, 16, 32, 64)
    if (name, bits) != ("FP", 8)
}
_LENGTH = struct.Struct("<I")


class TensorParameters(BaseModel):
    content_type: str | None = None
    binary_data_size: Size | None = None


_NO_PARAMETERS = TensorParameters()


class Tensor(BaseModel):
    name: str
    shape: list[Size] = Field(min_length=1, max_length=2, fail_fast=True)
    datatype: Datatype
    parameters: TensorParameters | None = None
    data: list[Any] | None = None


def decode(tensors: list[Tensor], binary: memoryview) -> list[Array]:
    """Convert tensors to arrays. `binary` holds those that have no `data`, end to end."""
    arrays, start = [], 0
    for tensor in tensors:
        parameters = tensor.parameters or _NO_PARAMETERS
        size = parameters.binary_data_size
        if size is None and tensor.data is not None:
            values = cells_of(tensor.data)
        elif size is not None and tensor.data is None and start + size <= len(binary):
            values = _from_bytes(tensor, binary[start : start + size])
            start += size
        else:
            raise _invalid(tensor, "needs `data`, or else a `binary_data_size` that the body holds")
        if values.shape not in ((math.prod(tensor.shape),), tuple(tensor.shape)):
            raise wrong_shape(
                f"The input {quoted(tensor.name)} says that its shape is {tensor.shape}, and holds "
                f"values in the shape {list(values.shape)}. Make them agree."
            )
        if parameters.content_type == "pd_json":
            values = _parse_json_cells(tensor, values)
        elif tensor.datatype == "FP32":
            values = _widen_float32(values.reshape(-1))
        arrays.append(values.reshape(tensor.shape))
    if start < len(binary):
        raise InvalidInputError(
            "invalid_request",
            f"The body has {counted(len(binary) - start, 'byte')} more than its inputs' "
            "`binary_data_size`. Check those, and Inference-Header-Content-Length.",
        )
    return arrays


def encode(name: str, values: Array, as_binary: bool) -> tuple[dict[str, Any], bytes]:
    """Return an output's JSON, and the bytes that follow the JSON."""
    datatype = datatype_of(values)
    parameters: dict[str, Any] = {"content_type": "str" if datatype == "BYTES" else "np"}
    tensor = {"name": name, "datatype": datatype, "shape": values.shape, "parameters": parameters}
    if not as_binary:
        return tensor | {"data": listed_if_short(values.reshape(-1))}, b""
    if datatype == "BYTES":
        texts = values.reshape(-1).tolist()
        framed = {text: _LENGTH.pack(len(raw := text.encode())) + raw for text in set(texts)}
        content = b"".join(map(framed.__getitem__, texts))
    else:
        content = values.astype(_RAW_TYPES[datatype], copy=False).tobytes()
    parameters["binary_data_size"] = len(content)
    return tensor, content


def datatype_of(values: Array) -> str:
    return {"b": "BOOL", "i": "INT64", "f": "FP64", "O": "BYTES"}[values.dtype.kind]


def _from_bytes(tensor: Tensor, content: memoryview) -> Array:
    try:
        if tensor.datatype == "BYTES":
            return np.fromiter(_texts(content), object)
        return np.frombuffer(content, _RAW_TYPES[tensor.datatype])
    except UnicodeDecodeError:
        raise _invalid(tensor, "must be text in UTF-8") from None
    except ValueError, struct.error:
        raise _invalid(tensor, f"must have the bytes of whole {tensor.datatype} values") from None


def _texts(content: memoryview) -> Iterator[str]:
    end = 0
    while end < len(content):
        start = end + _LENGTH.size
        end = start + _LENGTH.unpack_from(content, end)[0]
        if end > len(content):
            raise ValueError
        yield str(content[start:end], "utf-8")


def _parse_json_cells(tensor: Tensor, texts: Array) -> Array:
    try:
        return np.fromiter(map(from_json, texts.flat), object)
    except ValueError, TypeError:
        raise _invalid(tensor, "is tagged pd_json, so each value must be a JSON text") from None


def _widen_float32(values: Array) -> Array:
    """Convert to float64 through the shortest decimal, so 0.1 stays 0.1, as from Parquet."""
    if len(values) > CELLS_AT_ONCE:
        starts = range(0, len(values), CELLS_AT_ONCE)
        return np.concatenate([_widen_float32(values[at : at + CELLS_AT_ONCE]) for at in starts])
    if values.dtype == object and not set(map(type, values)) <= {float, type(None)}:
        return values
    with np.errstate(over="ignore", invalid="ignore"):
        wide: Floats = values.astype(np.float64)
        narrow = wide.astype(np.float32)
    spelt = pl.Series(narrow).cast(pl.String).cast(pl.Float64).to_numpy()
    # JSON can hold more digits than its datatype says. Those are kept.
    return np.where(narrow == wide, spelt, wide)


def _invalid(tensor: Tensor, complaint: str) -> InvalidInputError:
    return InvalidInputError("invalid_request", f"The input {quoted(tensor.name)} {complaint}.")
