"""A band: some rows of a corpus, made ready for joins. Equal vectors with equal keys are held once.

Under a threshold, few of a vector's terms are needed to find its matches. Take all terms in one order, from rare to
common, and call the norm of a vector's weights from some term on its suffix norm there. Once the product of two
vectors' suffix norms is below the threshold, their remaining terms cannot reach it. So a match must earn the difference
in its prefixes: the terms whose suffix norm is still high enough (Anastasiu and Karypis, L2AP, 2014).
"""

import math
from typing import NamedTuple

import numpy as np

from tfidf_spark.core.weighting import Vectors
from tfidf_spark.kernels.arrays import offsets_of
from tfidf_spark.kernels.csr import gather_rows, slice_rows
from tfidf_spark.kernels.hashing import mix
from tfidf_spark.kernels.jit import Array, inlined, kernel

SUFFIX_SHARE = 0.95  # of the threshold, at which prefixes end. The rest must come from the terms that they share.
SKETCH_BYTES, SKETCH_SCALE = 64, 254
_LEVELS = 64


class Band(NamedTuple):
    """Its distinct vectors, by key and then by first row. Only vectors with equal keys are compared."""

    indptr: Array
    columns: Array
    weights: Array
    keys: Array
    member_indptr: Array
    members: Array  # the rows of each vector, ascending
    prefix_indptr: Array
    prefix_columns: Array
    prefix_weights: Array
    suffix_norms: Array  # float32, at each term of the prefixes
    sketches: Array  # for each vector, the norms of its weights in SKETCH_BYTES buckets of columns, rounded up
    saving: Array  # one number, positive if prefixes make a join quicker

    @property
    def size(self) -> int:
        return len(self.keys)

    def scanned(self, by_prefix: bool) -> Vectors:
        if by_prefix:
            return Vectors(self.prefix_indptr, self.prefix_columns, self.prefix_weights)
        return Vectors(self.indptr, self.columns, self.weights)


class Rarity(NamedTuple):
    """The order of terms that all bands of a join share: by level, and then by column."""

    levels: Array  # two for each doubling of df
    documents: int

    @classmethod
    def of(cls, df: Array, documents: int) -> "Rarity":
        return cls(np.minimum(2 * np.log2(df + 1, dtype=np.float32), _LEVELS - 1).astype(np.uint8), documents)


def make_band(vectors: Vectors, keys: Array, rows: Array, rarity: Rarity, threshold: float) -> Band:
    """Empty vectors are left out. A threshold other than 0 needs unit vectors."""
    order = np.lexsort((rows, keys))
    order = order[np.diff(vectors.indptr)[order] > 0]
    numbers, firsts = np.empty_like(order), np.empty_like(order)
    table = np.full(2 << len(order).bit_length(), -1, np.int64)
    count = _collapse(
        vectors.indptr, vectors.columns, vectors.weights.view(np.uint64), keys, order, table, numbers, firsts
    )
    distinct, members = gather_rows(vectors, firsts[:count]), rows[order[np.argsort(numbers, kind="stable")]]
    prefixes = _prefixes(distinct, rarity, threshold)
    return Band(*distinct, keys[firsts[:count]], offsets_of(np.bincount(numbers)), members, *prefixes)


def _prefixes(vectors: Vectors, rarity: Rarity, threshold: float) -> tuple[Array, ...]:
    if not (threshold and vectors.documents):
        return *slice_rows(vectors, 0, 0), np.zeros(0, np.float32), np.zeros(0, np.uint8), np.array([-np.inf])
    prefixes = Vectors(np.zeros_like(vectors.indptr), np.empty_like(vectors.columns), np.empty_like(vectors.weights))
    sketches, counts = np.empty(vectors.documents * SKETCH_BYTES, np.uint8), np.zeros((2, _LEVELS))
    norms = np.empty(len(vectors.columns), np.float32)
    scratch = np.zeros(_LEVELS), np.zeros(SKETCH_BYTES)
    _cut(vectors, rarity.levels, (SUFFIX_SHARE * threshold) ** 2, prefixes, norms, sketches, counts, *scratch)
    # The cost of one pair, in postings of a full scan, in which common terms come cheap and every pair costs a little.
    shares = np.minimum(2 ** (np.arange(_LEVELS) / 2) / rarity.documents, 1)
    saving = 0.2 + (counts[0] @ np.minimum(shares, 0.125) - 2 * counts[1] @ shares) / vectors.documents
    end = prefixes.indptr[-1]
    return prefixes.indptr, prefixes.columns[:end], prefixes.weights[:end], norms[:end], sketches, np.array([saving])


@inlined
def _are_equal(indptr: Array, columns: Array, bits: Array, one: int, other: int) -> bool:
    length, shift = indptr[one + 1] - indptr[one], indptr[other] - indptr[one]
    if indptr[other + 1] - indptr[other] != length:
        return False
    for entry in range(indptr[one], indptr[one + 1]):
        if columns[entry] != columns[entry + shift] or bits[entry] != bits[entry + shift]:
            return False
    return True


@kernel
def _collapse(
    indptr: Array, columns: Array, bits: Array, keys: Array, order: Array, table: Array, numbers: Array, firsts: Array
) -> int:
    """Number the distinct vectors as they appear in `order`. Returns how many there are."""
    count = 0
    for place, row in enumerate(order):
        state = keys[row]
        for entry in range(indptr[row], indptr[row + 1]):
            state += mix(np.uint64(columns[np.uint64(entry)]), bits[np.uint64(entry)])
        slot = np.int64(mix(state, np.uint64(1)) >> np.uint64(24)) & (len(table) - 1)
        while table[slot] >= 0:
            first = firsts[table[slot]]
            if keys[first] == keys[row] and _are_equal(indptr, columns, bits, first, row):
                break
            slot = (slot + 1) & (len(table) - 1)
        if table[slot] < 0:
            table[slot], firsts[count] = count, row
            count += 1
        numbers[place] = table[slot]
    return count


@kernel
def _cut(
    vectors: Vectors, levels: Array, least_square: float, prefixes: Vectors, norms: Array, sketches: Array,
    counts: Array, by_level: Array, by_bucket: Array,
) -> None:  # fmt: skip
    """counts[0] and counts[1] get the number of entries at each level, in the vectors and in their prefixes."""
    end = 0
    for row in range(len(vectors.indptr) - 1):
        own = slice(vectors.indptr[row], vectors.indptr[row + 1])
        columns, weights, suffix = vectors.columns[own], vectors.weights[own], 0.0
        for i in range(len(columns)):
            column = np.uint64(columns[i])
            by_level[levels[column]] += weights[i] ** 2
            by_bucket[np.uint32(column * 0x9E3779B1) >> 26] += weights[i] ** 2  # one of 2**6 = SKETCH_BYTES
        for level in range(_LEVELS - 1, -1, -1):  # from now on, the squares of all later terms
            by_level[level], suffix = suffix, suffix + by_level[level]
        for i in range(len(columns) - 1, -1, -1):
            level = levels[np.uint64(columns[i])]
            by_level[level] += weights[i] ** 2
            is_taken = by_level[level] >= least_square
            prefixes.columns[end], prefixes.weights[end] = columns[i], weights[i]
            norms[end] = math.sqrt(by_level[level])
            end += is_taken
            counts[0, level] += 1
            counts[1, level] += is_taken
        prefixes.indptr[row + 1] = end
        sketch = sketches[row * SKETCH_BYTES :]
        for bucket in range(SKETCH_BYTES):
            sketch[bucket], by_bucket[bucket] = np.int32(np.ceil(math.sqrt(by_bucket[bucket]) * SKETCH_SCALE)), 0
        for i in range(_LEVELS):
            by_level[i] = 0
