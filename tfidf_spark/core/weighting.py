"""The formulas: raw counts to weights."""

import math
from typing import Any, NamedTuple

import numpy as np

from tfidf_spark.errors import UserError
from tfidf_spark.kernels.jit import LANES, Array, ahead, bit_length, inlined, kernel, prefetch, rank_lanes
from tfidf_spark.settings import Settings
from tfidf_spark.text.counting import Counts

RAW, BINARY, SUBLINEAR, SATURATED = range(4)
NO_NORM, L1, L2 = range(3)
_SHORT_ROW = 320  # beyond this, a radix sort beats comparing all pairs
_BATCH = 1024  # entries whose IDF is fetched into the cache together


class Vectors(NamedTuple):
    """A CSR matrix whose columns ascend within each row."""

    indptr: Array
    columns: Array
    weights: Array

    @property
    def documents(self) -> int:
        return len(self.indptr) - 1

    def to_scipy(self, columns: int) -> Any:
        from scipy.sparse import csr_matrix

        indptr = self.indptr.astype(np.int32) if len(self.columns) < 2**31 else self.indptr
        return csr_matrix((self.weights, self.columns, indptr), (self.documents, columns), copy=False)

    def normalized(self) -> "Vectors":
        """With unit L2 norm."""
        owners = np.repeat(np.arange(self.documents), np.diff(self.indptr))
        return self._replace(weights=self.weights / np.sqrt(np.bincount(owners, self.weights**2))[owners])


class Formula(NamedTuple):
    """How to weigh, in the plain numbers that the kernel takes."""

    tf: int = RAW
    norm: int = NO_NORM
    k1: float = 0.0
    b: float = 0.0
    average_length: float = 1.0


def formula_of(settings: Settings, average_length: float) -> Formula:
    if settings.weighting == "bm25":
        return Formula(SATURATED, NO_NORM, settings.k1, settings.b, average_length or 1.0)
    tf = BINARY if settings.binary else SUBLINEAR if settings.sublinear_tf else RAW
    return Formula(tf, {"l1": L1, "l2": L2, None: NO_NORM}[settings.norm])


def inverse_document_frequency(df: Array, documents: int, settings: Settings) -> Array:
    idf: Array
    if settings.weighting == "bm25":
        idf = np.log(1 + (documents - df + 0.5) / (df + 0.5))
    elif not settings.use_idf:
        idf = np.ones(len(df))
    else:
        with np.errstate(divide="ignore"):  # unsmoothed, a given term that no document has is infinite
            idf = df + float(settings.smooth_idf)
            np.log(np.divide(documents + settings.smooth_idf, idf, out=idf), out=idf)
            idf += 1
    return idf


def weigh(counts: Counts, columns: Array | None, idf: Array, formula: Formula, out: Vectors | None = None) -> Vectors:
    """Vectors from counts. `columns` maps their terms to columns or -1; None means that they are columns already.

    The result is the start of `out`, if that is given; it must have room for the terms that have a column.
    """
    entries = len(counts.terms)
    out = out or Vectors(np.empty_like(counts.indptr), np.empty(entries, np.int32), np.empty(entries))
    scratch = np.empty((4, _longest_row(counts.indptr) + min(entries, _BATCH) + LANES), np.int32)
    mapping = counts.terms[:0] if columns is None else columns
    arguments: tuple[Any, ...] = (*counts, mapping, idf, *formula, scratch, np.empty(257, np.int64), *out)
    written, finite = _weigh(*arguments)
    if not finite:
        raise UserError(
            "A document holds a term that no fitted document had, and without smoothing its IDF is infinite. "
            "Fit again with smooth_idf (--smooth-idf)."
        )
    return Vectors(out.indptr, out.columns[:written], out.weights[:written])


@kernel
def _longest_row(indptr: Array) -> int:
    longest = 0
    for row in range(len(indptr) - 1):
        longest = max(longest, indptr[row + 1] - indptr[row])
    return longest


@inlined
def _rank_sort(
    keys: Array, values: Array, start: int, stop: int, ranks: Array, sorted_keys: Array, sorted_values: Array
) -> None:
    """Keys are distinct, so each belongs at the count of smaller ones. That takes no branch on the data."""
    for block in range(start, stop, LANES):
        rank_lanes(keys, ranks, block, start, stop)
    for i in range(start, stop):
        key, rank = keys[np.uint64(i)], ranks[np.uint64(i)]
        sorted_keys[np.uint64(rank)], sorted_values[np.uint64(rank)] = key, values[np.uint64(i)]


@inlined
def _radix_pass(
    keys: Array, values: Array, length: int, shift: int, starts: Array, to_keys: Array, to_values: Array
) -> None:
    for digit in range(257):
        starts[digit] = 0
    for i in range(length):
        starts[np.uint64((keys[i] >> shift & 255) + 1)] += 1
    for digit in range(256):
        starts[digit + 1] += starts[digit]
    for i in range(length):
        bucket = np.uint64(keys[i] >> shift & 255)
        to_keys[np.uint64(starts[bucket])], to_values[np.uint64(starts[bucket])] = keys[i], values[i]
        starts[bucket] += 1


@inlined
def _radix_sort(
    keys: Array, values: Array, key_bits: int, starts: Array, sorted_keys: Array, sorted_values: Array
) -> None:
    """Overwrites its input."""
    length, shift = len(keys), 0
    while True:
        _radix_pass(keys, values, length, shift, starts, sorted_keys, sorted_values)
        if shift + 8 >= key_bits:
            return
        _radix_pass(sorted_keys, sorted_values, length, shift + 8, starts, keys, values)
        shift += 16


@inlined
def _to_columns(
    indptr: Array, terms: Array, counts: Array, mapping: Array, idf: Array,
    columns: Array, kept_counts: Array, kept_before: Array, out_indptr: Array,
) -> None:  # fmt: skip
    """List the entries that have a column, and continue `out_indptr`. One flat loop, so that cache misses overlap."""
    first, kept = indptr[0], 0
    for i in range(indptr[-1] - first):
        column = terms[np.uint64(first + i)]
        if len(mapping):
            prefetch(mapping, ahead(terms, first + i))
            column = mapping[np.uint64(column)]
        prefetch(idf, max(column, 0))
        columns[np.uint64(kept)], kept_counts[np.uint64(kept)] = column, counts[np.uint64(first + i)]
        kept += column >= 0
        kept_before[i + 1] = kept
    kept_before[0] = 0
    for row in range(1, len(indptr)):
        out_indptr[row] = out_indptr[0] + kept_before[np.uint64(indptr[row] - first)]


@inlined
def _weigh_row(
    columns: Array, counts: Array, idf: Array, tf: int, norm: int, k1: float, b: float, average_length: float,
    weights: Array,
) -> bool:  # fmt: skip
    """Returns whether the weights are finite. Sums run in column order, so they depend on no numbering of terms."""
    tokens, size = 0, 0.0
    for i in range(len(counts) if tf == SATURATED else 0):
        tokens += counts[i]
    for i in range(len(counts)):
        weight = float(counts[i])
        if tf == BINARY:
            weight = 1.0
        elif tf == SUBLINEAR:
            weight = math.log(weight) + 1
        elif tf == SATURATED:
            weight /= weight + k1 * (1 - b + b * tokens / average_length)
        weights[i] = weight = weight * idf[np.uint64(columns[i])]
        size += weight * weight if norm == L2 else abs(weight)
    if norm != NO_NORM and size > 0:
        divisor = math.sqrt(size) if norm == L2 else size
        for i in range(len(counts)):
            weights[i] /= divisor
    return size < math.inf


@kernel
def _weigh(
    indptr: Array, terms: Array, counts: Array, mapping: Array, idf: Array,
    tf: int, norm: int, k1: float, b: float, average_length: float,
    scratch: Array, digit_starts: Array, out_indptr: Array, out_columns: Array, out_weights: Array,
) -> tuple[int, bool]:  # fmt: skip
    keys, values, sorted_counts, spare = scratch[0], scratch[1], scratch[2], scratch[3]
    first, finite, key_bits = 0, True, bit_length(len(idf))
    out_indptr[0] = 0
    while first < len(indptr) - 1:
        last = first + 1
        while last < len(indptr) - 1 and indptr[last] - indptr[first] < _BATCH:
            last += 1
        _to_columns(indptr[first : last + 1], terms, counts, mapping, idf, keys, values, spare, out_indptr[first:])
        for row in range(first, last):
            start, stop = out_indptr[row] - out_indptr[first], out_indptr[row + 1] - out_indptr[first]
            columns, weights = out_columns[out_indptr[row] :], out_weights[out_indptr[row] :]
            if stop - start <= _SHORT_ROW:
                _rank_sort(keys, values, start, stop, spare, columns, sorted_counts)
            else:
                _radix_sort(keys[start:stop], values[start:stop], key_bits, digit_starts, columns, sorted_counts)
            finite &= _weigh_row(columns, sorted_counts[: stop - start], idf, tf, norm, k1, b, average_length, weights)
        first = last
    return out_indptr[len(indptr) - 1], finite


@kernel
def weigh_in_order(
    indptr: Array, columns: Array, counts: Array, idf: Array,
    tf: int, norm: int, k1: float, b: float, average_length: float, weights: Array,
) -> bool:  # fmt: skip
    """For rows whose columns ascend. Returns False at a column without an IDF, or a weight that is not finite."""
    for row in range(len(indptr) - 1):
        own = slice(indptr[row], indptr[row + 1])
        if not 0 <= indptr[row] <= indptr[row + 1] <= min(len(columns), len(counts), len(weights)):
            return False
        if len(columns[own]) and not 0 <= columns[own][0] <= columns[own][-1] < len(idf):
            return False
        if not _weigh_row(columns[own], counts[own], idf, tf, norm, k1, b, average_length, weights[own]):
            return False
    return True
