"""NumPy and Arrow arrays. Arrow's own conversions import pandas, which costs a process a third of a second."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfidf_spark.kernels.jit import Array


def arrow_column(values: Array) -> pa.Array:
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])


def with_nulls(column: pa.Array, present: Array) -> pa.Array:
    """A flat column without an offset, null wherever it is not flagged as present."""
    validity = None if present.all() else pa.py_buffer(np.packbits(present, bitorder="little"))
    return pa.Array.from_buffers(column.type, len(column), [validity, *column.buffers()[1:]])


def single_list(values: Array) -> pa.Array:
    """A NumPy array as one row, so that arrays of different lengths can share a table."""
    return pa.LargeListArray.from_arrays(arrow_column(np.array([0, len(values)])), arrow_column(values))


def single_chunk(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """`combine_chunks` copies even one."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    if not column.num_chunks:
        return pa.nulls(0, column.type)
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def numpy_column(column: pa.Array | pa.ChunkedArray) -> Array:
    """A numeric column without nulls. It is writable, or Numba would compile every kernel a second time for it."""
    array = single_chunk(column)
    dtype = np.from_dlpack(array).dtype
    values = np.frombuffer(array.buffers()[1] or b"", dtype, len(array), array.offset * dtype.itemsize)
    return values if values.flags.writeable else values.copy()


def flags_of(column: pa.BooleanArray | pa.ChunkedArray) -> Array:
    """Null is false."""
    known = pc.and_kleene(column, column.is_valid()) if column.null_count else column
    return numpy_column(known.cast(pa.uint8())).view(np.bool_)


def grown(array: Array, length: int) -> Array:
    """The array, or a longer copy filled up with zeros, with at least this length."""
    if len(array) >= length:
        return array
    longer = np.zeros((max(length, 2 * len(array)), *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer


def offsets_of(lengths: Array | Sequence[int]) -> Array:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, out=offsets[1:], dtype=np.int64)
    return offsets


def cut_rows(offsets: Array, budget: int) -> list[tuple[int, int]]:
    """Consecutive ranges of rows that each hold about `budget` items, or one larger row."""
    rows = len(offsets) - 1
    if offsets[-1] - offsets[0] <= budget:
        return [(0, rows)] if rows else []
    cuts = np.searchsorted(offsets, np.arange(offsets[0] + budget, offsets[-1], budget))
    edges = sorted({0, *cuts.tolist(), rows})
    return list(pairwise(edges))
