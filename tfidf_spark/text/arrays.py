"""Between NumPy and Arrow. Their own conversions import pandas, which costs every process a third of a second."""

from typing import Any

import numpy as np
import pyarrow as pa


def arrow_column(values: Any) -> pa.Array:
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])


def single_list(values: Any) -> pa.Array:
    """A NumPy array as one row, so that arrays of different lengths can share a table."""
    return pa.LargeListArray.from_arrays(arrow_column(np.array([0, len(values)])), arrow_column(values))


def numpy_column(column: pa.Array | pa.ChunkedArray) -> Any:
    """A writable copy of a numeric column without nulls."""
    array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    return np.from_dlpack(array).copy()
