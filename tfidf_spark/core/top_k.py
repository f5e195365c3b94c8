"""The k best of a row: higher scores first, and among equal scores the lower number."""

from typing import NamedTuple

import numpy as np

from tfidf_spark.core.weighting import Vectors
from tfidf_spark.text.jit import Array, inlined, kernel


class Best(NamedTuple):
    """For each row, a heap with the worst entry first. Empty places have the number -1 and the score -inf."""

    scores: Array
    numbers: Array

    @classmethod
    def empty(cls, rows: int, k: int) -> "Best":
        return cls(np.full((rows, k), -np.inf), np.full((rows, k), -1, np.int64))

    def ranked(self) -> "Ranking":
        """Empties the heaps."""
        size = np.count_nonzero(self.numbers >= 0)
        ranking = Ranking(np.empty(size, np.int64), np.empty(size, np.int32), np.empty(size, np.int64), np.empty(size))
        _rank(*self, *ranking)
        return ranking


class Ranking(NamedTuple):
    """One entry for each filled place, by row and then by rank."""

    rows: Array
    ranks: Array  # from 1
    numbers: Array
    scores: Array


@inlined
def _worse(score: float, number: int, other_score: float, other_number: int) -> bool:
    return score < other_score or (score == other_score and number > other_number)


@inlined
def offer(scores: Array, numbers: Array, score: float, number: int) -> None:
    """Put an entry into one row's heap, if it beats the worst."""
    if _worse(scores[0], numbers[0], score, number):
        _replace_worst(scores, numbers, score, number)


@inlined
def _replace_worst(scores: Array, numbers: Array, score: float, number: int) -> None:
    place = 0
    while 2 * place + 1 < len(scores):
        child = 2 * place + 1
        if child + 1 < len(scores) and _worse(scores[child + 1], numbers[child + 1], scores[child], numbers[child]):
            child += 1
        if not _worse(scores[child], numbers[child], score, number):
            break
        scores[place], numbers[place] = scores[child], numbers[child]
        place = child
    scores[place], numbers[place] = score, number


@kernel
def _rank(
    scores: Array, numbers: Array, out_rows: Array, out_ranks: Array, out_numbers: Array, out_scores: Array
) -> None:
    """Heaps give up their worst entry first, so the result fills from its end."""
    end = len(out_rows)
    for row in range(len(scores) - 1, -1, -1):
        for last in range(scores.shape[1] - 1, -1, -1):
            if numbers[row, 0] >= 0:
                end -= 1
                out_rows[end], out_ranks[end] = row, last + 1
                out_numbers[end], out_scores[end] = numbers[row, 0], scores[row, 0]
            if last:
                _replace_worst(scores[row, :last], numbers[row, :last], scores[row, last], numbers[row, last])


def heaviest(vectors: Vectors, k: int, tie_order: Array) -> Ranking:
    """The k largest weights of each row. The numbers are the `tie_order` of their columns."""
    best = Best.empty(vectors.documents, max(1, min(k, int(np.diff(vectors.rows).max(initial=0)))))
    _heaviest(*vectors, tie_order, *best)
    return best.ranked()


@kernel
def _heaviest(rows: Array, columns: Array, weights: Array, tie_order: Array, scores: Array, numbers: Array) -> None:
    for row in range(len(rows) - 1):
        for entry in range(rows[row], rows[row + 1]):
            if weights[entry] >= scores[row, 0]:
                offer(scores[row], numbers[row], weights[entry], tie_order[columns[entry]])
