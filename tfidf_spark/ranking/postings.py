"""Exact top-k by dot product, for `search`.

Only rare terms have postings. A common term has a byte for every document, which bounds its weight there. A query adds
up its postings, and looks the bytes up for the few documents that might still reach the k-th score. All documents are
scanned only if common terms alone could reach it. Whatever passes gets its exact score from its vector.
"""

import math
from typing import NamedTuple

import numpy as np

from tfidf_spark.core.weighting import Vectors
from tfidf_spark.kernels.arrays import offsets_of
from tfidf_spark.kernels.jit import LANES, Array, inlined, kernel, lanes_reaching, prefetch, trailing_zeros
from tfidf_spark.ranking.scores import exact_score, slack_for
from tfidf_spark.ranking.top_k import SCORE_SCALE, Ranking, clear_heap, list_places, offer, sort_heap

_COMMON = 32  # a term that more than one document in so many has
_STEPS = 254  # of a byte, from 0 to the column's largest weight
_LEADER_SAMPLE = 100  # documents for each of the k places
_BLOCK = 2048
_DONE = -math.inf


class Postings(NamedTuple):
    indptr: Array  # the documents' vectors
    columns: Array
    weights: Array
    starts: Array  # of each column's postings
    documents: Array
    impacts: Array  # float32 weights
    max_weight: Array  # the largest weight in each column
    common: Array  # for each column, its number among the common ones, or -1
    bounds: Array  # [number * documents + document], rounded up


def build_postings(vectors: Vectors, columns: int) -> Postings:
    df = np.bincount(vectors.columns, minlength=columns)
    is_common = df > vectors.documents / _COMMON
    starts, common = offsets_of(df * ~is_common), np.where(is_common, np.cumsum(is_common, dtype=np.int32) - 1, -1)
    lists = np.empty(starts[-1], np.uint32), np.empty(starts[-1], np.float32)
    bounds = np.zeros(np.count_nonzero(is_common) * vectors.documents, np.uint8)
    postings = Postings(*vectors, starts, *lists, np.zeros(columns), common, bounds)
    _invert(postings, starts[:-1].copy())
    return postings


@kernel
def _invert(postings: Postings, next_place: Array) -> None:
    indptr, columns, weights, _, documents, impacts, max_weight, common, bounds = postings
    for entry in range(len(columns)):
        max_weight[columns[entry]] = max(max_weight[columns[entry]], weights[entry])
    for document in range(len(indptr) - 1):
        for entry in range(indptr[document], indptr[document + 1]):
            column, weight = columns[entry], weights[entry]
            if common[column] >= 0:
                bounds[common[column] * (len(indptr) - 1) + document] = int(weight / max_weight[column] * _STEPS) + 1
            else:
                documents[next_place[column]], impacts[next_place[column]] = document, weight
                next_place[column] += 1


class Searcher:
    """The working memory for searching one set of postings. For one thread at a time."""

    def __init__(self, postings: Postings) -> None:
        documents = len(postings.indptr) - 1
        self._postings, self._sums = postings, np.zeros(documents, np.float32)
        self._allowed: Array | None = None
        self._memory = (
            np.zeros(len(postings.max_weight)),
            self._sums,
            np.empty(documents + 1, np.uint32),
            np.zeros(_BLOCK + LANES, np.float32),
        )

    def search(self, queries: Vectors, k: int, allowed: Array | None = None) -> Ranking:
        """The k best documents of each query, among those whose flag is set. The same flags again cost nothing."""
        if allowed is not self._allowed:
            self._sums[:], self._allowed = 0 if allowed is None else np.where(allowed, 0, _DONE), allowed
        ranking, length = Ranking.empty(queries.documents * k), max(k, len(queries.columns))
        scratch = np.empty((3, length)), np.empty((3, length), np.int64)
        end = _search(*queries, *self._postings, *self._memory, k, *scratch, *ranking)
        return Ranking(*[array[:end] for array in ranking])


class _Query(NamedTuple):
    """Its weights by column, its common terms, and its best documents so far."""

    dense: Array
    bound_starts: Array  # of each common term, in `bounds`
    steps: Array  # what one step of each adds to a score
    slack: float
    scores: Array
    numbers: Array


@inlined
def _bar(query: _Query) -> float:
    """A document whose rough score is below this is not among the best."""
    return float(max(query.scores[0] - 1 / SCORE_SCALE, 0.4 / SCORE_SCALE) / query.slack)


@inlined
def _score(postings: Postings, query: _Query, document: int) -> None:
    score = exact_score(postings.indptr, postings.columns, postings.weights, document, query.dense)
    offer(query.scores, query.numbers, score, document)


@inlined
def _accumulate(documents: Array, impacts: Array, weight: np.float32, sums: Array, touched: Array, count: int) -> int:
    """Add one term's postings. touched[:count] are the documents whose sum was zero; returns the new count."""
    for i in range(len(documents)):
        document = documents[i]
        before = sums[document]
        touched[np.uint64(count)] = document
        count += before == 0
        sums[document] = before + max(weight * impacts[i], np.float32(1e-30))  # never zero, which means untouched
    return count


@inlined
def _add_postings(postings: Postings, terms: Array, dense_query: Array, sums: Array, touched: Array) -> int:
    """Short postings first, so that the first documents touched are the likeliest to win. Returns their count."""
    count, shortest, longest = 0, 0, 64
    while shortest < len(sums):
        for term in terms:
            start, stop = postings.starts[term], postings.starts[term + 1]
            if shortest < stop - start <= longest:
                documents, impacts = postings.documents[start:stop], postings.impacts[start:stop]
                count = _accumulate(documents, impacts, np.float32(dense_query[term]), sums, touched, count)
        shortest, longest = longest, 4 * longest
    return count


@inlined
def _score_leaders(
    postings: Postings, query: _Query, sums: Array, touched: Array, scores: Array, leaders: Array
) -> None:
    """Those with the highest sums set a high bar early."""
    clear_heap(scores, leaders, 0.0)
    for document in touched:
        if sums[document] > scores[0]:
            offer(scores, leaders, sums[document], document)
            prefetch(postings.indptr, document)
    for leader in leaders:
        if leader >= 0:
            prefetch(postings.columns, postings.indptr[leader])
            prefetch(postings.weights, postings.indptr[leader])
    for leader in leaders:
        if leader >= 0:
            sums[leader] = _DONE
            _score(postings, query, leader)


@inlined
def _score_touched(postings: Postings, query: _Query, sums: Array, touched: Array, common_reach: float) -> None:
    """Clears their sums."""
    bar = _bar(query)
    for i in range(len(touched)):
        document = touched[i]
        bound, sums[document] = np.float64(sums[document]), 0
        if bound + common_reach >= bar:
            for term in range(len(query.steps)):
                bound += query.steps[term] * postings.bounds[query.bound_starts[term] + document]
            if bound >= bar:
                _score(postings, query, document)
                bar = _bar(query)


@inlined
def _score_others(postings: Postings, query: _Query, sums: Array, block: Array) -> None:
    """By their common terms alone. A document to pass over has the sum _DONE."""
    for start in range(0, len(sums), _BLOCK):
        own = sums[start : start + _BLOCK]
        for i in range(len(own)):
            block[i] = own[i]
        for i in range(len(own), min(len(own) + LANES, len(block))):
            block[i] = 0
        for term in range(len(query.steps)):
            step, bounds = np.float32(query.steps[term]), postings.bounds[query.bound_starts[term] + start :]
            for i in range(len(own)):
                block[i] += step * np.float32(bounds[i])
        bar = np.float32(_bar(query))
        for first in range(0, len(own), LANES):
            hits = lanes_reaching(block, None, first, bar)
            while hits:
                _score(postings, query, start + first + trailing_zeros(hits))
                hits, bar = hits & (hits - np.uint64(1)), np.float32(_bar(query))


@kernel
def _search(
    query_indptr: Array, query_columns: Array, query_weights: Array,
    indptr: Array, columns: Array, weights: Array, starts: Array, documents: Array, impacts: Array,
    max_weight: Array, common: Array, bounds: Array,
    dense_query: Array, sums: Array, touched: Array, block: Array, k: int, floats: Array, ints: Array,
    out_rows: Array, out_ranks: Array, out_numbers: Array, out_scores: Array,
) -> int:  # fmt: skip
    """Between queries, `dense_query` is all zeros, and so is `sums` except where a document is not allowed.

    Returns the length of the ranking. The arrays come singly, as Numba takes long to look at a named tuple.
    """
    postings, end = Postings(indptr, columns, weights, starts, documents, impacts, max_weight, common, bounds), 0
    for row in range(len(query_indptr) - 1):
        terms, commons, common_reach = query_columns[query_indptr[row] : query_indptr[row + 1]], 0, 0.0
        for i, term in enumerate(terms):
            dense_query[term] = query_weights[query_indptr[row] + i]
            if common[term] >= 0:
                most = dense_query[term] * max_weight[term]
                ints[2, commons], floats[2, commons] = common[term] * len(sums), most / _STEPS
                commons, common_reach = commons + 1, common_reach + most
        query = _Query(
            dense_query, ints[2][:commons], floats[2][:commons], slack_for(len(terms)), floats[0][:k], ints[0][:k]
        )
        clear_heap(query.scores, query.numbers, 0.5 / SCORE_SCALE)

        own = touched[: _add_postings(postings, terms, dense_query, sums, touched)]
        _score_leaders(postings, query, sums, own[: _LEADER_SAMPLE * k], floats[1][:k], ints[1][:k])
        _score_touched(postings, query, sums, own, common_reach)
        if common_reach >= _bar(query):
            for document in own:
                sums[document] = _DONE
            _score_others(postings, query, sums, block)
            for document in own:
                sums[document] = 0

        for term in terms:
            dense_query[term] = 0
        sort_heap(query.scores, query.numbers)
        end = list_places(row, query.scores, query.numbers, k, end, out_rows, out_ranks, out_numbers, out_scores)
    return end
