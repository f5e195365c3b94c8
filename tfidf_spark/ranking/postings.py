"""Exact top-k by dot product, for `search`.

A query's terms are taken from rare to common, adding up partial scores. Once the terms that remain cannot lift any
document to the k-th score, their long postings are skipped. The documents whose bound still reaches that score
get their exact score from their vectors, so the float32 partial sums never reach a result.
"""

import math
from typing import NamedTuple, cast

import numpy as np

from tfidf_spark.core.weighting import Vectors
from tfidf_spark.kernels.arrays import offsets_of
from tfidf_spark.kernels.jit import Array, bit_length, inlined, kernel
from tfidf_spark.ranking.top_k import SCORE_SCALE, Ranking, clear_heap, list_places, offer, rounded, sort_heap

FLOAT32_ERROR = 2.0**-23
_SAMPLE = 64
_POSTINGS_PER_SCORE = 40  # as costly as one exact score
_DONE = -math.inf


class Postings(NamedTuple):
    """A term's level is the bit length of its df."""

    indptr: Array  # the documents' vectors
    columns: Array
    weights: Array
    starts: Array  # of each column's postings
    documents: Array
    impacts: Array  # float32 weights
    max_weight: Array  # the largest weight in each column
    suffix_norms: Array  # [level * documents + document]: the norm of its weights for terms of that level or above
    max_suffix_norm: Array  # for each level


def build_postings(vectors: Vectors, columns: int) -> Postings:
    df = np.bincount(vectors.columns, minlength=columns)
    starts = offsets_of(df)
    levels = np.frexp(df)[1].astype(np.uint8)
    documents, impacts = np.empty(len(vectors.columns), np.uint32), np.empty(len(vectors.columns), np.float32)
    max_weight, suffix_norms = (
        np.zeros(columns, np.float32),
        np.zeros((int(levels.max()) + 1, vectors.documents), np.float32),
    )
    _invert(
        *vectors, levels, starts[:-1].copy(), documents, impacts, max_weight, suffix_norms, np.zeros(len(suffix_norms))
    )
    return Postings(
        *vectors, starts, documents, impacts, max_weight, suffix_norms.ravel(), suffix_norms.max(axis=1, initial=0)
    )


@kernel
def _invert(
    indptr: Array, columns: Array, weights: Array, levels: Array, next_place: Array,
    documents: Array, impacts: Array, max_weight: Array, suffix_norms: Array, squares: Array,
) -> None:  # fmt: skip
    for document in range(len(indptr) - 1):
        for entry in range(indptr[document], indptr[document + 1]):
            column, weight = columns[entry], weights[entry]
            documents[next_place[column]], impacts[next_place[column]] = document, weight
            next_place[column] += 1
            max_weight[column] = max(max_weight[column], weight)
            squares[levels[column]] += weight * weight
        total = 0.0
        for level in range(len(squares) - 1, -1, -1):
            total += squares[level]
            squares[level] = 0
            suffix_norms[level, document] = math.sqrt(total)


class Searcher:
    """The working memory for searching one set of postings. For one thread at a time."""

    def __init__(self, postings: Postings) -> None:
        documents = len(postings.indptr) - 1
        self.postings, self._allowed = postings, cast(Array | None, None)
        self._partial, touched = np.zeros(documents, np.float32), np.empty(documents + 1, np.uint32)
        self._memory = np.zeros(len(postings.max_weight)), self._partial, touched, np.empty(34, np.int64)

    def search(self, queries: Vectors, k: int, allowed: Array | None = None) -> Ranking:
        """The k best documents of each query, among those whose flag is set. The same flags again cost nothing."""
        if allowed is not self._allowed:
            self._partial[:], self._allowed = 0 if allowed is None else np.where(allowed, 0, _DONE), allowed
        ranking, entries = Ranking.empty(queries.documents * k), len(queries.columns) + 1
        scratch = np.empty(entries, np.int64), np.empty((2, entries)), np.empty((2, k)), np.empty((2, k), np.int64)
        end = _search(*queries, *self.postings, *self._memory, *scratch, *ranking)
        return Ranking(*(array[:end] for array in ranking))


@inlined
def exact_score(indptr: Array, columns: Array, weights: Array, document: int, dense_query: Array) -> float:
    score = 0.0
    for entry in range(indptr[document], indptr[document + 1]):
        score += weights[np.uint64(entry)] * dense_query[np.uint64(columns[np.uint64(entry)])]
    return rounded(score)


@inlined
def accumulate(documents: Array, impacts: Array, weight: np.float32, partial: Array, touched: Array, count: int) -> int:
    for i in range(len(documents)):
        document = documents[i]
        before = partial[document]
        touched[np.uint64(count)] = document
        count += before == 0
        partial[document] = before + max(weight * impacts[i], np.float32(1e-30))  # never zero, which means untouched
    return count


@inlined
def _order_rare_first(columns: Array, starts: Array, order: Array, next_place: Array) -> None:
    """By level, which is all that the bounds rely on."""
    for level in range(len(next_place)):
        next_place[level] = 0
    for column in columns:
        next_place[bit_length(starts[column + 1] - starts[column]) + 1] += 1
    for level in range(1, len(next_place)):
        next_place[level] += next_place[level - 1]
    for i, column in enumerate(columns):
        level = bit_length(starts[column + 1] - starts[column])
        order[next_place[level]] = i
        next_place[level] += 1


@inlined
def _load_query(
    columns: Array, weights: Array, order: Array, max_weight: Array, dense_query: Array, remaining_bound: Array
) -> None:
    """From term i on, remaining_bound[0, i] is the query's norm, and [1, i] the most that those terms can add."""
    squares = remaining_bound[0, len(columns)] = remaining_bound[1, len(columns)] = 0.0
    for i in range(len(columns) - 1, -1, -1):
        column, weight = columns[order[i]], weights[order[i]]
        dense_query[column] = weight
        squares += weight * weight
        remaining_bound[0, i] = math.sqrt(squares)
        remaining_bound[1, i] = remaining_bound[1, i + 1] + weight * max_weight[column]


@inlined
def _find_leaders(partial: Array, touched: Array, scores: Array, leaders: Array) -> None:
    """The documents with the highest partial scores."""
    clear_heap(scores, leaders, 0.0)
    for i in range(len(touched)):
        if partial[touched[i]] > scores[0]:
            offer(scores, leaders, partial[touched[i]], touched[i])


@inlined
def _bound(partial: Array, suffix_norms: Array, document: int, remaining_norm: float, remaining_max: float) -> float:
    """The highest score that a document can still reach."""
    return float(partial[document] + min(remaining_norm * suffix_norms[document], remaining_max))


@inlined
def _estimate_candidates(
    partial: Array, touched: Array, suffix_norms: Array, remaining_norm: float, remaining_max: float, bar: float
) -> float:
    """How many of the touched documents can still reach the bar, from a sample."""
    sampled = candidates = 0
    for i in range(0, len(touched), len(touched) // _SAMPLE + 1):
        candidates += _bound(partial, suffix_norms, touched[i], remaining_norm, remaining_max) >= bar
        sampled += 1
    return candidates * len(touched) / max(sampled, 1)


@kernel
def _search(
    query_indptr: Array, query_columns: Array, query_weights: Array,
    indptr: Array, columns: Array, weights: Array, starts: Array, documents: Array, impacts: Array,
    max_weight: Array, suffix_norms: Array, max_suffix_norm: Array,
    dense_query: Array, partial: Array, touched: Array, next_place: Array,
    order: Array, remaining_bound: Array, heap_scores: Array, heap_numbers: Array,
    out_rows: Array, out_ranks: Array, out_numbers: Array, out_scores: Array,
) -> int:  # fmt: skip
    """Between queries, `dense_query` is all zeros, and so is `partial` except where a document is not allowed.

    touched[:count] have a partial score. Returns the length of the ranking.
    """
    size, k, end = len(partial), heap_scores.shape[1], 0
    scores, numbers, leader_scores, leaders = heap_scores[0], heap_numbers[0], heap_scores[1], heap_numbers[1]
    for query in range(len(query_indptr) - 1):
        own = slice(query_indptr[query], query_indptr[query + 1])
        terms, term_weights = query_columns[own], query_weights[own]
        slack = 1 + (len(terms) + 8) * FLOAT32_ERROR
        _order_rare_first(terms, starts, order, next_place)
        _load_query(terms, term_weights, order, max_weight, dense_query, remaining_bound)
        clear_heap(scores, numbers, 1 / SCORE_SCALE / 2)

        count = level = taken = work = 0
        while taken < len(terms):
            start, stop = starts[terms[order[taken]]], starts[terms[order[taken]] + 1]
            level, remaining_norm, remaining_max = (
                bit_length(stop - start),
                remaining_bound[0, taken],
                remaining_bound[1, taken],
            )
            reach = min(remaining_norm * max_suffix_norm[level], remaining_max) * slack + 1 / SCORE_SCALE
            work += stop - start
            if reach >= scores[0] and work > 2 * count + 100 * k and count >= k:
                # The next postings are long. Scoring the leaders exactly may raise the bar enough to skip them.
                work = 0
                _find_leaders(partial, touched[:count], leader_scores, leaders)
                for leader in leaders:
                    if leader >= 0:
                        partial[leader] = _DONE
                        offer(scores, numbers, exact_score(indptr, columns, weights, leader, dense_query), leader)
            if reach < scores[0]:
                # No new document can qualify. Go on only while postings rule candidates out cheaper than scoring does.
                level_norms = suffix_norms[level * size :]
                left = _estimate_candidates(
                    partial, touched[:count], level_norms, remaining_norm, remaining_max, scores[0]
                )
                if _POSTINGS_PER_SCORE * left <= stop - start:
                    break
            weight = np.float32(term_weights[order[taken]])
            count = accumulate(documents[start:stop], impacts[start:stop], weight, partial, touched, count)
            taken += 1

        level_norms = suffix_norms[level * size :]
        remaining_norm, remaining_max = remaining_bound[0, taken], remaining_bound[1, taken]
        bar = (scores[0] - 1 / SCORE_SCALE) / slack
        for i in range(count):
            document = touched[i]
            bound = _bound(partial, level_norms, document, remaining_norm, remaining_max)
            partial[document] = 0
            if bound >= bar:
                offer(scores, numbers, exact_score(indptr, columns, weights, document, dense_query), document)
                bar = (scores[0] - 1 / SCORE_SCALE) / slack
        for term in terms:
            dense_query[term] = 0
        sort_heap(scores, numbers)
        end = list_places(query, scores, numbers, k, end, out_rows, out_ranks, out_numbers, out_scores)
    return end
