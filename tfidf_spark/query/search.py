"""Search one version under one scoring."""

import threading
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from tfidf_spark.core.model import Model
from tfidf_spark.core.weighting import Vectors
from tfidf_spark.errors import UserError
from tfidf_spark.kernels.arrays import arrow_column, offsets_of
from tfidf_spark.kernels.csr import slice_rows
from tfidf_spark.kernels.jit import Array, kernel
from tfidf_spark.query.filters import Filter, Where
from tfidf_spark.query.stored_postings import postings_of
from tfidf_spark.ranking.postings import Searcher
from tfidf_spark.ranking.top_k import Ranking
from tfidf_spark.store.schemas import free_name
from tfidf_spark.store.version import Version

Hit = dict[str, Any]

SCORINGS = {"bm25": {"weighting": "bm25"}, "cosine": {"weighting": "tfidf", "norm": "l2"}}
MAX_SEARCH_NONZEROS = 300_000_000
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
        self._columns = columns
        self._searcher = Searcher(postings_of(version, self._model, scoring))
        self._lock = threading.Lock()

    def __call__(self, texts: Iterable[str], top: int, where: Where | None) -> list[list[Hit]]:
        allowed = Filter.of(where, self._columns.schema)
        allowed = allowed and allowed.flags(self._columns)
        queries, step = self._model.transform(texts, queries=True), max(1, _MOST_PLACES // top)
        blocks = (
            slice_rows(queries, at, min(at + step, queries.documents)) for at in range(0, queries.documents, step)
        )
        return [hits for block in blocks for hits in self._hits(block, top, allowed)]

    def _hits(self, queries: Vectors, top: int, allowed: Array | None) -> list[list[Hit]]:
        with self._lock:
            ranking = self._searcher.search(queries, top, allowed)
        found = self._columns.take(arrow_column(ranking.numbers)).to_pydict()
        rows = zip(found.pop("id"), ranking.scores.tolist(), self._matching_terms(queries, ranking), strict=True)
        hits = [{"id": id, "score": score, "terms": terms} for id, score, terms in rows]
        for name, values in found.items():
            key = free_name(name, ("score", "terms"), found) if name.islower() else name
            for hit, value in zip(hits, values, strict=True):
                hit[key] = value
        edges = np.searchsorted(ranking.rows, np.arange(queries.documents + 1)).tolist()
        return [hits[start:stop] for start, stop in pairwise(edges)]

    def _matching_terms(self, queries: Vectors, ranking: Ranking) -> list[list[str]]:
        if self._model.settings.hash_features:
            return [[] for _ in ranking.rows]
        postings, pairs = self._searcher.postings, (ranking.rows, ranking.numbers)
        shared = np.empty(np.diff(queries.indptr)[ranking.rows].sum(), np.int64)
        counts = np.zeros(len(ranking.rows), np.int64)
        _shared_entries(queries.indptr, queries.columns, postings.indptr, postings.columns, *pairs, shared, counts)
        edges, terms = offsets_of(counts).tolist(), self._model.terms(queries.columns)
        matching = [terms[entry] for entry in shared[: edges[-1]].tolist()]
        return [matching[start:stop] for start, stop in pairwise(edges)]


@kernel
def _shared_entries(
    query_indptr: Array, query_columns: Array, indptr: Array, columns: Array, queries: Array, documents: Array,
    shared: Array, counts: Array,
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
                counts[pair] += 1
