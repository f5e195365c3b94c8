"""Search one version under one scoring."""

from collections.abc import Callable, Iterable
from itertools import chain, pairwise
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np
import pyarrow as pa

from tfidf_spark.core.model import Model
from tfidf_spark.core.weighting import Vectors
from tfidf_spark.errors import UserError
from tfidf_spark.kernels.arrays import arrow_column, numpy_column
from tfidf_spark.kernels.csr import slice_rows
from tfidf_spark.kernels.jit import Array, kernel
from tfidf_spark.kernels.spans import padded_buffers
from tfidf_spark.kernels.threads import on_threads
from tfidf_spark.query.filters import Filter, Where
from tfidf_spark.query.stored_postings import postings_of
from tfidf_spark.ranking.postings import Searcher
from tfidf_spark.ranking.top_k import Ranking
from tfidf_spark.store.kept_columns import free_name
from tfidf_spark.store.version import Version

Hit = dict[str, Any]

SCORINGS = {"bm25": {"weighting": "bm25"}, "cosine": {"weighting": "tfidf", "norm": "l2"}}
MAX_SEARCH_NONZEROS = 300_000_000
_QUERIES_AT_ONCE = 128  # on one thread
_MOST_PLACES = 2**22  # queries times top, at once


def model_for_scoring(model: Model, scoring: str) -> Model:
    if scoring not in SCORINGS:
        raise UserError(f"scoring must be one of {', '.join(SCORINGS)}; got {scoring!r}.")
    return model.with_weighting(**SCORINGS[scoring])


class Search:
    def __init__(self, version: Version, model: Model, scoring: str, columns: pa.Table) -> None:
        if (nonzeros := version.manifest.counts["nonzeros"]) > MAX_SEARCH_NONZEROS:
            raise UserError(
                f"Search holds the index in one process, up to {MAX_SEARCH_NONZEROS:,} nonzeros; this one has "
                f"{nonzeros:,}. Use `search --queries`, or load the vectors into a search engine."
            )
        self._model = model_for_scoring(model, scoring)
        self._postings = postings_of(version, self._model, scoring)
        self._columns = columns.combine_chunks()  # or each `take` would do so
        kept = columns.column_names[1:]
        # The keys of a dict are case-sensitive, so a column such as "Score" clashes with nothing.
        self._names = [free_name(name, ("score", "terms"), kept) if name.islower() else name for name in kept]
        # For the few values of one query, each call of Arrow costs more than its work.
        self._term_buffers = [array.data for array in padded_buffers(model.vocabulary.terms)]
        self._takers = [_taker(column) for column in self._columns.columns]
        self._idle = SimpleQueue[Searcher]()
        self._last_filter: tuple[Filter | None, Array | None] = (None, None)

    def __call__(self, texts: Iterable[str], top: int, where: Where | None) -> list[list[Hit]]:
        allowed, queries = self._allowed(where), self._model.transform(texts, queries=True)
        step = max(1, min(_MOST_PLACES // top, _QUERIES_AT_ONCE))
        if queries.documents <= step:
            return self._hits(queries, top, allowed)
        starts = range(0, queries.documents, step)
        blocks = (slice_rows(queries, start, min(start + step, queries.documents)) for start in starts)
        return list(chain.from_iterable(on_threads(lambda block: self._hits(block, top, allowed), blocks)))

    def _allowed(self, where: Where | None) -> Array | None:
        if where is None:
            return None
        wanted, last = Filter.of(where, self._columns.schema), self._last_filter
        if wanted != last[0]:
            self._last_filter = last = wanted, wanted.flags(self._columns) if wanted else None
        return last[1]

    def _hits(self, queries: Vectors, top: int, allowed: Array | None) -> list[list[Hit]]:
        try:
            searcher = self._idle.get_nowait()
        except Empty:
            searcher = Searcher(self._postings)
        ranking = searcher.search(queries, top, allowed)
        self._idle.put(searcher)
        ids, *kept = [take(ranking.numbers) for take in self._takers]
        rows = zip(ids, ranking.scores.tolist(), self._matching_terms(queries, ranking, top), strict=True)
        hits = [{"id": id, "score": score, "terms": terms} for id, score, terms in rows]
        for name, values in zip(self._names, kept, strict=True):
            for hit, value in zip(hits, values, strict=True):
                hit[name] = value
        if queries.documents == 1:
            return [hits]
        edges = np.searchsorted(ranking.rows, np.arange(queries.documents + 1)).tolist()
        return [hits[start:stop] for start, stop in pairwise(edges)]

    def _matching_terms(self, queries: Vectors, ranking: Ranking, top: int) -> list[list[str]]:
        if self._model.settings.hash_features:
            return [[] for _ in ranking.rows]
        (indptr, columns, _), postings, pairs = queries, self._postings, (ranking.rows, ranking.numbers)
        shared, ends = np.empty(top * len(columns), np.int64), np.zeros(len(ranking.rows) + 1, np.int64)
        _shared_entries(indptr, columns, postings.indptr, postings.columns, *pairs, shared, ends)
        edges, (data, offsets) = ends.tolist(), self._term_buffers
        terms = [str(data[offsets[column] : offsets[column + 1]], "utf-8") for column in columns.tolist()]
        matching = [terms[entry] for entry in shared[: edges[-1]].tolist()]
        return [matching[start:stop] for start, stop in pairwise(edges)]


def _taker(column: pa.ChunkedArray) -> Callable[[Array], list[Any]]:
    """From rows to their values."""
    if pa.types.is_integer(column.type) and not column.null_count:
        values = numpy_column(column)
        return lambda rows: values[rows].tolist()
    return lambda rows: column.take(arrow_column(rows)).to_pylist()


@kernel
def _shared_entries(
    query_indptr: Array, query_columns: Array, indptr: Array, columns: Array, queries: Array, documents: Array,
    shared: Array, ends: Array,
) -> None:  # fmt: skip
    """For each pair, list the query's entries whose column the document has too."""
    written = 0
    for pair in range(len(queries)):
        place, end = indptr[documents[pair]], indptr[documents[pair] + 1]
        for entry in range(query_indptr[queries[pair]], query_indptr[queries[pair] + 1]):
            while place < end and columns[place] < query_columns[entry]:
                place += 1
            if place < end and columns[place] == query_columns[entry]:
                shared[written] = entry
                written += 1
        ends[pair + 1] = written
