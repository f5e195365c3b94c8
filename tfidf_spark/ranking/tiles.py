"""A tile: the postings of a few thousand consecutive vectors, so that their scores fit in the fastest cache."""

from typing import NamedTuple

import numpy as np

from tfidf_spark.core.weighting import Vectors
from tfidf_spark.kernels.jit import LANES, Array, ahead, inlined, kernel, lanes_reaching, prefetch, trailing_zeros
from tfidf_spark.ranking.bands import Band

MOST_ROWS = 2**16
_DENSE = -1
_SPARSEST = 10  # a term that more than one row in so many has gets a weight for every row, which vector units add


class Tile(NamedTuple):
    places: Array  # [column]: the start and stop of its postings, or the start of its dense weights and _DENSE
    rows: Array
    impacts: Array  # float32 weights
    suffix_norms: Array  # in a tile of prefixes
    dense: Array  # in a tile of whole vectors


class TileMaker:
    """Each tile takes the memory of the one before."""

    def __init__(self, columns: int, by_prefix: bool) -> None:
        self._places, self._by_prefix = np.zeros((columns, 2), np.int32), by_prefix
        self._used = np.zeros(0, np.int32)  # the columns whose places are set

    def tile(self, band: Band, start: int, stop: int) -> Tile:
        self._places[self._used], vectors = 0, band.scanned(self._by_prefix)
        columns = vectors.columns[vectors.indptr[start] : vectors.indptr[stop]]
        used = np.empty(len(columns) + 1, np.int32)
        most = MOST_ROWS if self._by_prefix else (stop - start) // _SPARSEST
        count, postings, dense = _lay_out(columns, stop - start, max(most, 2), self._places, used)
        self._used = used[:count]
        norms = np.zeros(postings + LANES if self._by_prefix else 0, np.float32)
        rows, impacts = np.empty(postings + 1, np.uint16), np.empty(postings + 1, np.float32)
        tile = Tile(self._places, rows, impacts, norms, np.zeros(dense, np.float32))
        _fill(vectors, band.suffix_norms, start, stop, tile)
        return tile


@kernel
def _lay_out(columns: Array, rows: int, most_postings: int, places: Array, used: Array) -> tuple[int, int, int]:
    """Give each column an empty range. Returns the number of columns, postings and dense weights."""
    count = postings = dense = 0
    for column in columns:
        used[count] = column
        count += places[np.uint64(column), 1] == 0
        places[np.uint64(column), 1] += 1
    for column in used[:count]:
        length = places[column, 1]
        if length > most_postings:
            places[column, 0], places[column, 1] = dense, _DENSE
            dense += rows
        else:
            places[column, 0] = places[column, 1] = postings
            postings += length
    return count, postings, dense


@kernel
def _fill(vectors: Vectors, suffix_norms: Array, start: int, stop: int, tile: Tile) -> None:
    for row in range(stop - start):
        for entry in range(vectors.indptr[start + row], vectors.indptr[start + row + 1]):
            column, weight = np.uint64(vectors.columns[entry]), vectors.weights[entry]
            place = tile.places[column, 1]
            if place == _DENSE:
                tile.dense[tile.places[column, 0] + row] = weight
            else:
                tile.rows[place], tile.impacts[place], tile.places[column, 1] = row, weight, place + 1
                if len(tile.suffix_norms):
                    tile.suffix_norms[place] = suffix_norms[entry]


@inlined
def _first_from(rows: Array, start: int, stop: int, row: int) -> int:
    while start < stop:
        middle = (start + stop) >> 1
        start, stop = (middle + 1, stop) if rows[np.uint64(middle)] < row else (start, middle)
    return start


@inlined
def _postings_between(tile: Tile, column: int, low: int, high: int, size: int) -> tuple[int, int]:
    start, stop = tile.places[np.uint64(column), 0], tile.places[np.uint64(column), 1]
    if low > 0:
        start = _first_from(tile.rows, start, stop, low)
    if high < size:
        stop = _first_from(tile.rows, start, stop, high)
    return start, stop


@inlined
def add_all(tile: Tile, size: int, query: Band, row: int, scale: float, low: int, high: int, sums: Array) -> None:
    """Add the products of one query, times `scale`, to sums[low:high]."""
    own, waiting, waiting_weight = sums[low:high], -1, np.float32(0)
    for entry in range(query.indptr[row], query.indptr[row + 1]):
        prefetch(tile.places, 2 * ahead(query.columns, entry))
        column, weight = query.columns[entry], np.float32(query.weights[entry] * scale)
        if tile.places[column, 1] != _DENSE:
            start, stop = _postings_between(tile, column, low, high, size)
            rows, impacts = tile.rows[start:stop], tile.impacts[start:stop]
            for i in range(len(rows)):
                sums[rows[i]] += weight * impacts[i]
        elif waiting < 0:  # two at a time halve the passes over the sums
            waiting, waiting_weight = tile.places[column, 0], weight
        else:
            one, other = tile.dense[waiting + low :], tile.dense[tile.places[column, 0] + low :]
            for i in range(len(own)):
                own[i] += waiting_weight * one[i] + weight * other[i]
            waiting = -1
    if waiting >= 0:
        one = tile.dense[waiting + low :]
        for i in range(len(own)):
            own[i] += waiting_weight * one[i]


@inlined
def add_prefixes(
    tile: Tile, size: int, queries: Band, row: int, cut: float, low: int, high: int, sums: Array, touched: Array
) -> int:
    """Add the products at those terms where the suffix norms' product reaches `cut`. Lists and counts the rows."""
    columns, count = queries.prefix_columns, 0
    for entry in range(queries.prefix_indptr[row], queries.prefix_indptr[row + 1]):
        prefetch(tile.places, 2 * ahead(columns, entry))
        soon = tile.places[np.uint64(columns[min(entry + 8, len(columns) - 1)]), 0]
        prefetch(tile.suffix_norms, soon)
        prefetch(tile.rows, soon)
        prefetch(tile.impacts, soon)
        start, stop = _postings_between(tile, columns[entry], low, high, size)
        least = np.float32(cut / queries.suffix_norms[entry] * (1 - 1e-6))
        weight = np.float32(queries.prefix_weights[entry])
        for block in range(start, stop, LANES):
            hits = lanes_reaching(tile.suffix_norms, None, block, least) & np.uint64(
                (1 << min(stop - block, LANES)) - 1
            )
            while hits:
                place, hits = np.uint64(block + trailing_zeros(hits)), hits & (hits - np.uint64(1))
                other = touched[np.uint64(count)] = tile.rows[place]
                count += sums[other] == 0
                sums[other] += max(weight * tile.impacts[place], np.float32(1e-30))  # zero means untouched
    return count
