"""The k best of a row: higher scores first, and among equal scores the lower number."""

from typing import NamedTuple

import numpy as np

from tfidf_spark.core.weighting import Vectors
from tfidf_spark.kernels.jit import LANES, Array, inlined, kernel, rank_lanes

SCORE_SCALE = 1e12
_SHORT_ROW = 256  # up to here, comparing all pairs beats a heap


class Ranking(NamedTuple):
    """One entry for each filled place, by row and then by rank."""

    rows: Array
    ranks: Array  # from 1
    numbers: Array
    scores: Array

    @classmethod
    def empty(cls, size: int) -> "Ranking":
        return cls(np.empty(size, np.int64), np.empty(size, np.int32), np.empty(size, np.int64), np.empty(size))


@inlined
def rounded(score: float) -> float:
    """To 12 decimals, so that scores tie which differ only by rounding errors."""
    return float(np.rint(score * SCORE_SCALE) / SCORE_SCALE)


@inlined
def is_worse(score: float, number: int, other_score: float, other_number: int) -> bool:
    return score < other_score or (score == other_score and number > other_number)


@inlined
def clear_heap(scores: Array, numbers: Array, score: float) -> None:
    """A heap has its worst entry first. Empty places have the number -1, and the score that an entry must pass."""
    for place in range(len(scores)):
        scores[place], numbers[place] = score, -1


@inlined
def offer(scores: Array, numbers: Array, score: float, number: int) -> None:
    """Put an entry into one row's heap, if it beats the worst."""
    if is_worse(scores[0], numbers[0], score, number):
        _replace_worst(scores, numbers, score, number)


@inlined
def push(scores: Array, numbers: Array, score: float, number: int) -> None:
    """Put an entry into a heap whose last place is new."""
    place = len(scores) - 1
    while place and is_worse(score, number, scores[(place - 1) // 2], numbers[(place - 1) // 2]):
        scores[place], numbers[place] = scores[(place - 1) // 2], numbers[(place - 1) // 2]
        place = (place - 1) // 2
    scores[place], numbers[place] = score, number


@inlined
def _replace_worst(scores: Array, numbers: Array, score: float, number: int) -> None:
    place = 0
    while 2 * place + 1 < len(scores):
        child = 2 * place + 1
        if child + 1 < len(scores) and is_worse(scores[child + 1], numbers[child + 1], scores[child], numbers[child]):
            child += 1
        if not is_worse(scores[child], numbers[child], score, number):
            break
        scores[place], numbers[place] = scores[child], numbers[child]
        place = child
    scores[place], numbers[place] = score, number


@inlined
def sort_heap(scores: Array, numbers: Array) -> None:
    """Best first, and empty places last."""
    for last in range(len(scores) - 1, 0, -1):
        worst_score, worst_number = scores[0], numbers[0]
        _replace_worst(scores[:last], numbers[:last], scores[last], numbers[last])
        scores[last], numbers[last] = worst_score, worst_number


@inlined
def list_places(
    row: int, scores: Array, numbers: Array, count: int, end: int,
    out_rows: Array, out_ranks: Array, out_numbers: Array, out_scores: Array,
) -> int:  # fmt: skip
    """Append a row's first entries to a ranking. Returns its new end."""
    for place in range(count):
        if numbers[place] >= 0:
            out_rows[end], out_ranks[end] = row, place + 1
            out_numbers[end], out_scores[end] = numbers[place], scores[place]
            end += 1
    return end


def heaviest(vectors: Vectors, k: int, tie_order: Array) -> Ranking:
    """The k largest weights of each row. The numbers are the `tie_order` of their columns."""
    lengths = np.diff(vectors.indptr)
    k = min(k, int(lengths.max(initial=0)))
    ranking, size = Ranking.empty(int(np.minimum(lengths, k).sum())), max(k, _SHORT_ROW) + LANES
    scratch = np.empty((3, size), np.int32), np.empty(size), np.empty(size, np.int64)
    _heaviest(*vectors, vectors.weights.view(np.int64), k, tie_order, *scratch, *ranking)
    return ranking


@inlined
def _order_short_row(
    columns: Array, weights: Array, bits: Array, k: int, tie_order: Array, scratch: Array, scores: Array, numbers: Array
) -> None:
    """At least the first k. An entry belongs at the count of clearly heavier ones, among its near equals."""
    keys, chosen, taken, length, count = scratch[0], scratch[1], scratch[2], len(columns), 0
    for i in range(length):  # the upper half of its bits, such that heavier is lower
        keys[i], taken[i] = ~np.int32((bits[i] ^ (bits[i] >> 63 & 2**63 - 1)) >> 32), 0
    for block in range(0, length, LANES):
        rank_lanes(keys, chosen, block, 0, length)
    for i in range(length):
        heavier = chosen[i]
        chosen[np.uint64(count)] = heavier << 16 | i
        count += heavier < k
    for entry in chosen[:count]:
        heavier, i = entry >> 16, entry & 0xFFFF
        place, number = heavier + taken[heavier], tie_order[np.uint64(columns[i])]
        taken[heavier] += 1
        before = np.uint64(max(place - 1, 0))
        while (place > heavier) & (
            (scores[before] < weights[i]) | ((scores[before] == weights[i]) & (numbers[before] > number))
        ):
            scores[place], numbers[place], place = scores[before], numbers[before], place - 1
            before = np.uint64(max(place - 1, 0))
        scores[place], numbers[place] = weights[i], number


@inlined
def _order_best(columns: Array, weights: Array, tie_order: Array, scores: Array, numbers: Array) -> None:
    """As many as there are `scores`, through a heap."""
    clear_heap(scores, numbers, -np.inf)
    for i in range(len(columns)):
        if weights[i] >= scores[0]:
            offer(scores, numbers, weights[i], tie_order[columns[i]])
    sort_heap(scores, numbers)


@kernel
def _heaviest(
    indptr: Array, columns: Array, weights: Array, bits: Array, k: int, tie_order: Array,
    scratch: Array, scores: Array, numbers: Array,
    out_rows: Array, out_ranks: Array, out_numbers: Array, out_scores: Array,
) -> None:  # fmt: skip
    end = 0
    for row in range(len(indptr) - 1):
        own, count = slice(indptr[row], indptr[row + 1]), min(k, indptr[row + 1] - indptr[row])
        if indptr[row + 1] - indptr[row] <= _SHORT_ROW:
            _order_short_row(columns[own], weights[own], bits[own], k, tie_order, scratch, scores, numbers)
        else:
            _order_best(columns[own], weights[own], tie_order, scores[:count], numbers[:count])
        end = list_places(row, scores, numbers, count, end, out_rows, out_ranks, out_numbers, out_scores)
