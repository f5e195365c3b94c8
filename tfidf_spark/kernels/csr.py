"""Stack and slice CSR matrices: named tuples of row offsets, columns and values."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from tfidf_spark.kernels.arrays import offsets_of
from tfidf_spark.kernels.jit import Array, kernel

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


def take_rows(matrix: Matrix, kept: Array) -> Matrix:
    """The rows whose flag is set."""
    indptr = matrix[0]
    # Runs of rows are copied whole, as most flags equal their neighbors.
    edges = indptr[np.flatnonzero(np.diff(kept, prepend=False, append=False))]
    return _runs_of(matrix, edges, offsets_of(np.diff(indptr)[kept]))


def gather_rows(matrix: Matrix, rows: Array) -> Matrix:
    """These rows, in this order."""
    indptr = matrix[0]
    edges = np.stack([indptr[rows], indptr[rows + 1]], axis=1).ravel()
    return _runs_of(matrix, edges, offsets_of(edges[1::2] - edges[::2]))


def _runs_of(matrix: Matrix, edges: Array, indptr: Array) -> Matrix:
    outs = [np.empty(indptr[-1], array.dtype) for array in matrix[1:]]
    for array, out in zip(matrix[1:], outs, strict=True):
        _copy_runs(array, edges, out)
    return _like(matrix, indptr, *outs)


@kernel
def _copy_runs(values: Array, edges: Array, out: Array) -> None:
    """Run i is values[edges[2 * i]:edges[2 * i + 1]]."""
    written = 0
    for run in range(0, len(edges), 2):
        source, target = values[edges[run] : edges[run + 1]], out[written:]
        for i in range(len(source)):
            target[i] = source[i]
        written += len(source)
