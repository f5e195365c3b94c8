"""Stack and slice CSR matrices: named tuples of row offsets, columns and values."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from tfidf_spark.kernels.arrays import offsets_of
from tfidf_spark.kernels.jit import Array

Matrix = TypeVar("Matrix", bound=tuple[Array, Array, Array])


def stack(parts: Sequence[Matrix]) -> Matrix:
    """The rows of one or more CSR matrices, one below the other."""
    if len(parts) == 1:
        return parts[0]
    indptr, *entries = zip(*parts, strict=True)
    lengths = np.concatenate([np.diff(part) for part in indptr])
    return _like(parts[0], offsets_of(lengths), *map(np.concatenate, entries))


def slice_rows(matrix: Matrix, start: int, stop: int) -> Matrix:
    indptr, columns, values = matrix
    first, last = indptr[start], indptr[stop]
    return _like(matrix, indptr[start : stop + 1] - first, columns[first:last], values[first:last])


def _like(matrix: Matrix, *arrays: Array) -> Matrix:
    return tuple.__new__(type(matrix), arrays)
