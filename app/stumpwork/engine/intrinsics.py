"""LLVM operations that numba does not expose. All are portable across processors."""

import ctypes
import sys
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from llvmlite.binding import add_symbol
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

COUNT_BELOW_WIDTH = 64
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
_BOUND = (types.int64, types.int64, types.int64)
_YIELD = "stumpwork_yield"

if sys.platform == "win32":
    _yield = ctypes.windll.kernel32.SwitchToThread
else:
    _yield = ctypes.CDLL(None).sched_yield
# By name, since a cached kernel cannot hold an address.
add_symbol(_YIELD, ctypes.cast(_yield, ctypes.c_void_p).value)

_intrinsic: Callable[[Any], Callable[..., Any]] = intrinsic


@_intrinsic
def add_pair(_: Any, array: Any, index: Any, first: Any, second: Any) -> Any:
    """Add to array.flat[index] and the next 8-byte number, with one read and one write."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> None:
        cell = _element(context, builder, array, *values[:2])
        kind = ir.VectorType(values[2].type, 2)
        add = builder.add if isinstance(array.dtype, types.Integer) else builder.fadd
        cells = builder.bitcast(cell, kind.as_pointer())
        pair = builder.insert_element(kind(None), values[2], _INT32(0))
        pair = builder.insert_element(pair, values[3], _INT32(1))
        builder.store(add(builder.load(cells, align=8), pair), cells, align=8)

    return types.void(array, types.uint64, array.dtype, array.dtype), build


@_intrinsic
def count_below(_: Any, array: Any, value: Any) -> Any:
    """How many of a uint16 array's first COUNT_BELOW_WIDTH 15-bit numbers are below `value`."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        kind = ir.VectorType(ir.IntType(16), COUNT_BELOW_WIDTH)
        first = _element(context, builder, array, values[0], _INT64(0))
        numbers = builder.load(builder.bitcast(first, kind.as_pointer()), align=2)
        one = builder.insert_element(kind(None), values[1], _INT32(0))
        copies = builder.shuffle_vector(one, one, ir.VectorType(_INT32, COUNT_BELOW_WIDTH)(None))
        return builder.ctpop(builder.bitcast(builder.icmp_signed("<", numbers, copies), _INT64))

    return types.int64(array, types.uint16), build


@_intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring array.flat[index] into the cache."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> None:
        cell = builder.bitcast(_element(context, builder, array, *values), cgutils.voidptr_t)
        signature = ir.FunctionType(ir.VoidType(), [cell.type, _INT32, _INT32, _INT32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [cell.type], signature)
        to_read, keep_close, as_data = _INT32(0), _INT32(3), _INT32(1)
        builder.call(function, [cell, to_read, keep_close, as_data])

    return types.void(array, types.uint64), build


@_intrinsic
def bind(typing: Any, task: Any, arguments: Any) -> Any:
    """Two addresses from which `call_bound` makes the call task(shard, n_shards, *arguments).

    They are valid until the calling function returns.
    """
    called = typing.resolve_function_type(task, (types.int64, types.int64, *arguments), {})

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention, stored = context.call_conv, cgutils.alloca_once_value(builder, values[1])
        kind = convention.get_function_type(types.void, _BOUND)
        entry = ir.Function(builder.module, kind, builder.module.get_unique_name("bound"))
        entry.linkage = "internal"
        inside = ir.IRBuilder(entry.append_basic_block())
        shard, n_shards, address = convention.decode_arguments(inside, _BOUND, entry)
        given = cgutils.unpack_tuple(inside, inside.load(inside.inttoptr(address, stored.type)))
        casts = zip(given, arguments, called.args[2:], strict=True)
        cast = [context.cast(inside, *each) for each in casts]
        context.get_function(task, called)(inside, [shard, n_shards, *cast])
        convention.return_native_none(inside)
        addresses = [builder.ptrtoint(each, _INT64) for each in (entry, stored)]
        return context.make_tuple(builder, signature.return_type, addresses)

    return types.UniTuple(types.int64, 2)(task, arguments), build


@_intrinsic
def call_bound(_: Any, entry: Any, shard: Any, n_shards: Any, arguments: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, values: Any) -> None:
        kind = context.call_conv.get_function_type(types.void, _BOUND)
        function = builder.inttoptr(values[0], kind.as_pointer())
        context.call_conv.call_function(builder, function, types.void, _BOUND, values[1:])

    return types.void(types.int64, *_BOUND), build


@_intrinsic
def load(_: Any, address: Any) -> Any:
    """Read an int64, and all that another thread wrote before it stored that."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load_atomic(_word(builder, values[0]), "acquire", 8)

    return types.int64(types.int64), build


@_intrinsic
def store(_: Any, address: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store_atomic(values[1], _word(builder, values[0]), "release", 8)

    return types.void(types.int64, types.int64), build


@_intrinsic
def exchange_if(_: Any, address: Any, expected: Any, value: Any) -> Any:
    """Atomically replace an int64 if it is `expected`, and return whether it was."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        outcome = builder.cmpxchg(_word(builder, values[0]), *values[1:], "acq_rel", "acquire")
        return builder.extract_value(outcome, 1)

    return types.boolean(types.int64, types.int64, types.int64), build


@_intrinsic
def yield_core(_: Any) -> Any:
    """Let any thread that is waiting for this core have it."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> None:
        signature = ir.FunctionType(_INT32, [])
        builder.call(cgutils.get_or_insert_function(builder.module, signature, _YIELD), [])

    return types.void(), build


def _word(builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, _INT64.as_pointer())


def _element(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])
