"""The formulas: raw counts to weights."""

import math
from typing import Any, NamedTuple

import numpy as np

from tfidf_spark.errors import UserError
from tfidf_spark.settings import Settings
from tfidf_spark.text.counting import Counts
from tfidf_spark.text.jit import LANES, Array, count_below, inlined, kernel

RAW, BINARY, SUBLINEAR, SATURATED = range(4)
NO_NORM, L1, L2 = range(3)
_SHORT_ROW = 320  # beyond this, a radix sort beats comparing all pairs
_PAST_ALL_COLUMNS = 2**31 - 1


class Vectors(NamedTuple):
    """A CSR matrix whose columns ascend within each row."""

    rows: Array
    columns: Array
    weights: Array

    @property
    def documents(self) -> int:
        return len(self.rows) - 1

    def to_scipy(self, columns: int) -> Any:
        from scipy.sparse import csr_matrix

        rows = self.rows.astype(np.int32) if len(self.columns) < 2**31 else self.rows
        return csr_matrix((self.weights, self.columns, rows), (self.documents, columns), copy=False)

    def normalized(self) -> "Vectors":
        """With unit L2 norm."""
        owners = np.repeat(np.arange(self.documents), np.diff(self.rows))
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
    idf: Array = np.ones(len(df))
    if settings.weighting == "bm25":
        idf = np.log(1 + (documents - df + 0.5) / (df + 0.5))
    elif settings.use_idf:
        with np.errstate(divide="ignore"):  # unsmoothed, a given term that no document has is infinite
            idf = np.log((documents + settings.smooth_idf) / (df + float(settings.smooth_idf))) + 1
    return idf


def weigh(counts: Counts, columns: Array | None, idf: Array, formula: Formula, out: Vectors | None = None) -> Vectors:
    """Vectors from counts. `columns` maps their terms to columns or -1; None means that they are columns already.

    The result is the start of `out`, if that is given; it must have room for the terms that have a column.
    """
    entries = len(counts.terms)
    out = out or Vectors(np.empty_like(counts.rows), np.empty(entries, np.int32), np.empty(entries))
    scratch = np.empty((4, max(_longest_row(counts.rows), 256) + LANES), np.int32)
    mapping = counts.terms[:0] if columns is None else columns
    arguments: tuple[Any, ...] = (*counts, mapping, idf, *formula, scratch, np.empty(257, np.int64), *out)
    written, finite = _weigh(*arguments)
    if not finite:
        raise UserError(
            "A document holds a term that no fitted document had, and without smoothing its IDF is infinite. "
            "Fit again with smooth_idf (--smooth-idf)."
        )
    return Vectors(out.rows, out.columns[:written], out.weights[:written])


@kernel
def _longest_row(rows: Array) -> int:
    longest = 0
    for row in range(len(rows) - 1):
        longest = max(longest, rows[row + 1] - rows[row])
    return longest


@inlined
def _rank_sort(keys: Array, values: Array, length: int, sorted_keys: Array, sorted_values: Array) -> None:
    """Keys are distinct, so each belongs at the count of smaller ones. That takes no branch on the data."""
    for lane in range(LANES):
        keys[length + lane] = _PAST_ALL_COLUMNS
    for i in range(length):
        rank = block = 0
        while block < length:
            rank += count_below(keys, block, keys[i])
            block += LANES
        sorted_keys[np.uint64(rank)], sorted_values[np.uint64(rank)] = keys[i], values[i]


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


@kernel
def _weigh(
    rows: Array, terms: Array, counts: Array, mapping: Array, idf: Array,
    tf: int, norm: int, k1: float, b: float, average_length: float,
    scratch: Array, digit_starts: Array, out_rows: Array, out_columns: Array, out_weights: Array,
) -> tuple[int, bool]:  # fmt: skip
    """Sums run in column order, so a vector's bits do not depend on how its terms were numbered."""
    written, finite = 0, True
    out_rows[0] = 0
    for row in range(len(rows) - 1):
        keys, values, spare_keys, spare_values = scratch[0], scratch[1], scratch[2], scratch[3]
        length = tokens = 0
        for entry in range(rows[row], rows[row + 1]):
            term, count = terms[np.uint64(entry)], counts[np.uint64(entry)]
            column = mapping[np.uint64(term)] if len(mapping) else term
            keys[np.uint64(length)], values[np.uint64(length)] = column, count
            length += column >= 0
            tokens += count * (column >= 0)

        if length <= _SHORT_ROW:
            _rank_sort(keys, values, length, spare_keys, spare_values)
            keys, values = spare_keys, spare_values
        else:
            shift = 0
            while len(idf) >> shift:
                _radix_pass(keys, values, length, shift, digit_starts, spare_keys, spare_values)
                keys, values, spare_keys, spare_values = spare_keys, spare_values, keys, values
                shift += 8

        saturation, size = k1 * (1 - b + b * tokens / average_length), 0.0
        for i in range(length):
            weight = float(values[i])
            if tf == BINARY:
                weight = 1.0
            elif tf == SUBLINEAR:
                weight = math.log(weight) + 1
            elif tf == SATURATED:
                weight /= weight + saturation
            weight *= idf[np.uint64(keys[i])]
            size += weight * weight if norm == L2 else abs(weight)
            out_columns[np.uint64(written + i)], out_weights[np.uint64(written + i)] = keys[i], weight
        finite &= size < math.inf
        if norm != NO_NORM and size > 0:
            size = math.sqrt(size) if norm == L2 else size
            for i in range(length):
                out_weights[np.uint64(written + i)] /= size
        written += length
        out_rows[row + 1] = written
    return written, finite
