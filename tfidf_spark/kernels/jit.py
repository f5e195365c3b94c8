"""The kernel decorator, and the few machine operations that Numba has no name for."""

import contextlib
import hashlib
import os
from collections.abc import Callable, Iterator
from functools import partial
from importlib import resources
from importlib.resources.abc import Traversable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, cpu
from numba.extending import intrinsic
from numpy.typing import NDArray

from tfidf_spark.kernels import cache

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

LANES = 16
PREFETCH_DISTANCE = 24
_I8, _I32, _I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_FALSE = ir.IntType(1)(0)


def _known(**options: bool) -> dict[str, bool]:
    """Those of Numba's unlisted options that this version has. They only save time."""
    return {name: value for name, value in options.items() if hasattr(getattr(cpu, "CPUTargetOptions", None), name)}


# Kernels write into arrays that the caller allocates, so they need no reference counting, which is slow in loops.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", **_known(_nrt=False, no_cfunc_wrapper=True)}


def _sources(folder: Traversable) -> Iterator[bytes]:
    """Every module that imports this one, and this one."""
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.name.endswith(".py"):
            source = entry.read_bytes()
            yield from [source] if __name__.encode() in source or entry.name == "jit.py" else []
        elif entry.name != "__pycache__" and entry.is_dir():
            yield from _sources(entry)


_SOURCES_DIGEST = hashlib.sha256(
    b"".join([*_sources(resources.files("tfidf_spark")), os.environb.get(b"NUMBA_BOUNDSCHECK", b"")])
).hexdigest()[:12]


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    # Numba names a cache file after the function, and sees no change in the other files whose code it inlines.
    function.__qualname__ += f"_{_SOURCES_DIGEST}"
    compiled = numba.njit(**_OPTIONS)(function)
    if "_nrt" in _OPTIONS and cache.IS_SUPPORTED and hasattr(compiled, "_cache"):
        compiled._cache = cache.KernelCache(function)
    else:
        with contextlib.suppress(RuntimeError, OSError):  # there is no folder that can be written
            compiled = numba.njit(cache=True, **_OPTIONS)(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(forceinline=True, **_known(no_cpython_wrapper=True), **_OPTIONS)(function))


@inlined
def ahead(array: Array, position: int) -> Any:
    """The item that a loop now at `position` should prefetch for."""
    return array[np.uint64(min(position + PREFETCH_DISTANCE, len(array) - 1))]


def _address(context: Any, builder: Any, kind: Any, value: Any, index: Any, pointee: Any, items: int) -> Any:
    """Of an array's element. With NUMBA_BOUNDSCHECK=1 it checks all `items` from there."""
    array = context.make_array(kind)(context, builder, value)
    if context.enable_boundscheck:
        for checked in (index, builder.add(index, _I64(items - 1))):
            cgutils.do_boundscheck(context, builder, checked, array.nitems)
    return builder.bitcast(builder.gep(array.data, [index]), pointee.as_pointer())


def _operation(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make `generate(builder, pointer, value)` a kernel-only function of (array, index[, value]).

    `pointer(type, items)` is the element's address.
    """

    def decorate(generate: Callable[..., Any]) -> Any:
        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pointer = partial(_address, context, builder, signature.args[0], *arguments[:2])
            returned = generate(builder, pointer, *arguments[2:])
            return context.get_dummy_value() if result is types.void else returned

        def access(_: Any, array: Any, index: Any) -> Any:
            return result(array, types.int64), lower

        def update(_: Any, array: Any, index: Any, value: Any) -> Any:
            return result(array, types.int64, types.int64), lower

        return intrinsic(access if generate.__code__.co_argcount == 2 else update)

    return decorate


@_operation(types.uint64)
def load8(builder: Any, pointer: Any) -> Any:
    """load8(bytes, i): bytes[i:i + 8] as a little-endian word."""
    return builder.load(pointer(_I64, 8), align=1)


@_operation(types.void)
def store8(builder: Any, pointer: Any, word: Any) -> None:
    """store8(bytes, i, word): the reverse of load8."""
    builder.store(word, pointer(_I64, 8), align=1)


@_operation(types.void)
def prefetch(builder: Any, pointer: Any) -> None:
    """prefetch(array, i): start to load array[i] into the cache."""
    address = pointer(_I8, 1)
    signature = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(function, [address, _I32(0), _I32(3), _I32(1)])


@_operation(types.uint64)
def bytes_above(builder: Any, pointer: Any, limit: Any) -> Any:
    """bytes_above(bytes, i, limit): a bit for each of bytes[i:i + 64], set where it is more than the limit."""
    vector = ir.VectorType(_I8, 64)
    limits = _in_all_lanes(builder, vector, builder.trunc(limit, _I8))
    return builder.bitcast(builder.icmp_unsigned(">", builder.load(pointer(vector, 64), align=1), limits), _I64)


def _rank_lanes(_: Any, keys: Any, ranks: Any, index: Any, start: Any, stop: Any) -> Any:
    """Set int32s ranks[i:i + LANES] to how many of int32s keys[start:stop] are lower than each of keys[i:i + LANES]."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(_I32, LANES)
        in_keys, in_ranks = (partial(_address, context, builder, signature.args[at], arguments[at]) for at in (0, 1))
        own = builder.load(in_keys(arguments[2], vector, LANES), align=1)
        counts = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range_slice(builder, arguments[3], arguments[4], _I64(1)) as (other, _):
            others = _in_all_lanes(builder, vector, builder.load(in_keys(other, _I32, 1)))
            builder.store(
                builder.sub(builder.load(counts), builder.sext(builder.icmp_signed("<", others, own), vector)), counts
            )
        builder.store(builder.load(counts), in_ranks(arguments[2], vector, LANES), align=1)
        return context.get_dummy_value()

    return types.void(keys, ranks, types.int64, types.int64, types.int64), lower


def _lanes_reaching(_: Any, values: Any, limits: Any, index: Any, limit: Any) -> Any:
    """A bit for each of float32s values[i:i + LANES], set where it reaches the limit or, if given, its own."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.FloatType(), LANES)

        def load(place: int) -> Any:
            address = _address(context, builder, signature.args[place], arguments[place], arguments[2], vector, LANES)
            return builder.load(address, align=1)

        lowest = _in_all_lanes(builder, vector, arguments[3])
        if limits != types.none:
            own = load(1)
            lowest = builder.select(builder.fcmp_ordered("<", own, lowest), own, lowest)
        return builder.zext(builder.bitcast(builder.fcmp_ordered(">=", load(0), lowest), ir.IntType(LANES)), _I64)

    return types.uint64(values, limits, types.int64, types.float32), lower


rank_lanes, lanes_reaching = intrinsic(_rank_lanes), intrinsic(_lanes_reaching)


def _in_all_lanes(builder: Any, vector: Any, value: Any) -> Any:
    first = builder.insert_element(vector(None), value, _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, vector.count)(None))


def _word_operation(result: Any, generate: Callable[[Any, Any], Any]) -> Any:
    def typed(_: Any, word: Any) -> Any:
        return result(types.uint64), lambda context, builder, signature, arguments: generate(builder, arguments[0])

    return intrinsic(typed)


trailing_zeros = _word_operation(types.int64, lambda builder, word: builder.cttz(word, _FALSE))
count_bits = _word_operation(types.int64, lambda builder, word: builder.ctpop(word))
bit_length = _word_operation(types.int64, lambda builder, word: builder.sub(_I64(64), builder.ctlz(word, _FALSE)))
swap_bytes = _word_operation(types.uint64, lambda builder, word: builder.bswap(word))
