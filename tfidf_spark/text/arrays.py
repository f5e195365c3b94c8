"""Between NumPy and Arrow. Their own conversions import pandas, which costs every process a third of a second."""

from typing import Any

import numpy as np
import pyarrow as pa


def arrow_column(values: Any) -> pa.Array:
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])


def single_list(values: Any) -> pa.Array:
    """A NumPy array as one row, so that arrays of different lengths can share a table."""
    return pa.LargeListArray.from_arrays(arrow_column(np.array([0, len(values)])), arrow_column(values))


def single_chunk(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """`combine_chunks` copies even one."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def numpy_column(column: pa.Array | pa.ChunkedArray) -> Any:
    """A numeric column without nulls. It is writable, or Numba would compile every kernel a second time for it."""
    array = single_chunk(column)
    dtype = np.from_dlpack(array).dtype
    values = np.frombuffer(array.buffers()[1] or b"", dtype, len(array), array.offset * dtype.itemsize)
    return values if values.flags.writeable else values.copy()
