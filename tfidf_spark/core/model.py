"""A fitted model: all that decides a document's vector."""

import hashlib
import json
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfidf_spark.core.vocabulary import columns_of_hashed
from tfidf_spark.core.weighting import Formula, Vectors, formula_of, inverse_document_frequency, weigh
from tfidf_spark.errors import UserError
from tfidf_spark.kernels.arrays import arrow_column
from tfidf_spark.kernels.csr import stack
from tfidf_spark.kernels.jit import Array
from tfidf_spark.kernels.spans import Spans, Tokens, decode, from_arrow, padded_buffers
from tfidf_spark.kernels.term_table import TermTable
from tfidf_spark.settings import Settings
from tfidf_spark.text.analyzer import Analyzer
from tfidf_spark.text.chunks import chunks_of_strings
from tfidf_spark.text.counting import NO_COUNTS, Counts, Dictionary, RowCounter
from tfidf_spark.text.libraries import Libraries, installed_libraries

_LATER_OPTIONS = ("user_words", "parts_of_speech")


@dataclass(frozen=True, eq=False)
class Model:
    """Row i of the vocabulary is column i. A term is null where it was hashed or purged."""

    settings: Settings
    vocabulary: Dictionary
    idf: Array
    documents: int
    libraries: Libraries = field(default_factory=dict)  # that made the terms; empty where that was not recorded
    given_average_length: float | None = None  # for a vocabulary that comes without its counts

    def __post_init__(self) -> None:
        """Kernels index the IDF by column without a check, and every way to a model leads through here."""
        terms, idf = self.vocabulary.terms, self.idf
        if not len(terms):
            raise UserError("The model has no terms: its vocabulary is empty, or was not saved. Fit it again.")
        columns = self.settings.hash_features or len(terms)
        if idf.shape != (columns,) or len(terms) != columns or idf.dtype != np.float64:
            raise UserError(f"The IDF has {idf.size:,} values, but the vocabulary has {columns:,} columns.")

    @classmethod
    def fit(cls, settings: Settings, vocabulary: Dictionary, documents: int) -> "Model":
        idf = inverse_document_frequency(vocabulary.df, documents, settings)
        return cls(settings, vocabulary, idf, documents, installed_libraries(settings))

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Model":
        model = cls.__new__(cls)
        model.__setstate__(state)
        return model

    def __getstate__(self) -> dict[str, Any]:
        """Plain Python and NumPy values. Users store them, so every later release must take these keys."""
        terms, df, total = self.vocabulary
        data, offsets = padded_buffers(terms)
        return {
            "settings": {name: getattr(self.settings, name) for name in self.settings.differences(Settings())},
            "term_bytes": data[: offsets[-1]],
            "term_offsets": offsets,
            "has_term": np.frombuffer(terms.is_valid().buffers()[1], np.uint8) if terms.null_count else None,
            "df": df,
            "total": total,
            "idf": self.idf,
            "documents": self.documents,
            "libraries": dict(self.libraries),
            "average_length": self.given_average_length,
        }

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        buffers = (state[name] for name in ("has_term", "term_offsets", "term_bytes"))
        validity, offsets, data = (
            None if each is None else pa.py_buffer(np.ascontiguousarray(each)) for each in buffers
        )
        try:
            terms = pa.Array.from_buffers(pa.large_binary(), len(state["term_offsets"]) - 1, [validity, offsets, data])
            terms.validate(full=True)
        except (pa.ArrowException, ValueError) as error:
            raise UserError(f"The saved model is damaged: {error}. Fit it again.") from None
        vocabulary = Dictionary(terms, state["df"], state["total"])
        idf = np.require(state["idf"], None, ("C", "A", "W"))
        recorded = (state[name] for name in ("documents", "libraries", "average_length"))
        vars(self).update(vars(Model(Settings.stored(state["settings"]), vocabulary, idf, *recorded)))

    @property
    def size(self) -> int:
        return len(self.idf)

    @property
    def analyzer(self) -> Analyzer:
        """The calling thread's."""
        return self._own.analyzer

    @property
    def average_length(self) -> float:
        return self.given_average_length or int(self.vocabulary.total.sum()) / max(self.documents, 1)

    @cached_property
    def formula(self) -> Formula:
        return formula_of(self.settings, self.average_length)

    @cached_property
    def id(self) -> str:
        """A hash of all that decides a vector, and of nothing else."""
        # Options of later releases count only where they are set, so that an upgrade changes no id.
        analysis = {
            name: value
            for name, value in self.settings.values("analysis").items()
            if value or name not in _LATER_OPTIONS
        }
        described = [analysis, self.formula, self.size]
        digest = hashlib.sha256(json.dumps(described, sort_keys=True).encode())
        terms = from_arrow(self.vocabulary.terms)
        # The last bit of a logarithm may differ between machines; the counts that it comes from do not.
        digest.update(terms.ends.data)
        digest.update(terms.data[: terms.ends[-1]].data)
        if self.settings.use_idf:
            digest.update(f"{self.documents} {self.settings.smooth_idf}".encode() + self.vocabulary.df.tobytes())
        return digest.hexdigest()[:16]

    def with_weighting(self, **options: Any) -> "Model":
        """The same vocabulary with other weighting options."""
        settings = replace(self.settings, **options)
        return replace(
            self, settings=settings, idf=inverse_document_frequency(self.vocabulary.df, self.documents, settings)
        )

    def for_weighing(self) -> "Model":
        """Without the statistics of each term, which are a third of a broadcast and which weighing does not read."""
        terms, df, total = self.vocabulary
        return replace(self, vocabulary=Dictionary(terms, df[:0], total.sum(keepdims=True)))

    def without_terms(self, blanked: Array) -> "Model":
        """The same columns and IDF, with these terms erased."""
        terms = pc.if_else(pa.array(blanked), None, self.vocabulary.terms)
        # Arrow may leave the bytes of a null in the buffer.
        terms = terms.take(pa.array(np.arange(self.size), mask=np.asarray(terms.is_null())))
        return replace(self, vocabulary=self.vocabulary._replace(terms=terms))

    def require_terms(self, purpose: str) -> None:
        if self.settings.hash_features:
            raise UserError(f"{purpose} needs terms, and this model, built with --hash-features, stores none.")

    def require_query_vectors(self) -> None:
        if self.settings.weighting == "tfidf" and self.settings.norm != "l2":
            raise UserError("Query vectors need --norm l2 or --weighting bm25: otherwise dot products are no scores.")

    def columns(self, terms: pa.Array) -> Array:
        """The column of each term of a dictionary, or -1."""
        return self._find(from_arrow(terms))

    def count(self, tokens: Tokens) -> Counts:
        """Counts by column of analyzed documents."""
        counts: Counts = self._own.count_rows(self._find(tokens.spans), tokens.indptr, self.size)
        return counts

    def count_texts(self, texts: Iterable[Spans], queries: bool = False) -> Counts:
        return stack([self.count(self.analyzer(chunk, queries)).trimmed() for chunk in texts] or [NO_COUNTS])

    def weigh(self, counts: Counts, columns: Array | None = None, queries: bool = False) -> Vectors:
        """With `queries`, vectors whose dot product with a document's vector is its score."""
        if queries and self.settings.weighting == "bm25":
            return weigh(counts, columns, self._ones, Formula())
        return weigh(counts, columns, self.idf, self.formula)

    def transform(self, texts: Iterable[str | None], queries: bool = False) -> Vectors:
        return self.weigh(
            self.count_texts(chunks_of_strings(texts, self.settings.ngram_range), queries), queries=queries
        )

    def terms(self, columns: Array) -> list[str]:
        return decode(self.vocabulary.terms.take(arrow_column(columns)))

    def _find(self, terms: Spans) -> Array:
        if self.settings.hash_features:
            return columns_of_hashed(terms)
        table, columns = self._lookup
        numbers = table.find(terms)
        return numbers if columns is None else columns[numbers]

    @cached_property
    def _lookup(self) -> tuple[TermTable, Array | None]:
        """A table of the terms and, if some are blank, the column of each number (and -1 for -1)."""
        terms, columns = self.vocabulary.terms, None
        if terms.null_count:
            columns = np.append(np.flatnonzero(np.asarray(terms.is_valid())), -1).astype(np.int32)
            terms = terms.drop_null()
        return TermTable.over(terms), columns

    @cached_property
    def _ones(self) -> Array:
        return np.ones(self.size)

    @cached_property
    def _own(self) -> "_ThreadState":
        return _ThreadState(self.settings, self.libraries)


class _ThreadState(threading.local):
    def __init__(self, settings: Settings, libraries: Libraries) -> None:
        self.analyzer = Analyzer(settings, libraries)
        self.count_rows = RowCounter()
