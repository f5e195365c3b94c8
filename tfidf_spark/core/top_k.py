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
        order = np.lexsort((self.numbers, -self.scores))
        numbers, scores = (np.take_along_axis(array, order, 1) for array in (self.numbers, self.scores))
        rows, places = np.nonzero(numbers >= 0)
        return Ranking(rows, places.astype(np.int32) + 1, numbers[rows, places], scores[rows, places])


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
    if not _worse(scores[0], numbers[0], score, number):
        return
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
