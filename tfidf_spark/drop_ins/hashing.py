"""scikit-learn's HashingVectorizer, on our kernels."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix, vstack
from sklearn.feature_extraction import text
from sklearn.preprocessing import normalize

from tfidf_spark.drop_ins.analysis import Analysis, in_configured_interface, with_our_constraints
from tfidf_spark.errors import UserError
from tfidf_spark.kernels.hashing import columns_of, murmur_hashes
from tfidf_spark.kernels.threads import on_threads
from tfidf_spark.settings import DEFAULT_TOKEN_PATTERN
from tfidf_spark.text.analyzer import lasting_analyzer


class HashingVectorizer(Analysis, text.HashingVectorizer, auto_wrap_output_keys=None):  # type: ignore[misc, call-arg]
    """A drop-in for scikit-learn's class. It takes the further analysis parameters of our TfidfVectorizer."""

    _parameter_constraints = with_our_constraints(text.HashingVectorizer)

    def __init__(
        self,
        *,
        input: str = "content",
        encoding: str = "utf-8",
        decode_error: str = "strict",
        strip_accents: Any = None,
        lowercase: bool = True,
        preprocessor: Any = None,
        tokenizer: Any = None,
        analyzer: Any = "word",
        stop_words: Any = None,
        token_pattern: str | None = DEFAULT_TOKEN_PATTERN,
        ngram_range: tuple[int, int] = (1, 1),
        n_features: int = 2**20,
        binary: bool = False,
        norm: str | None = "l2",
        alternate_sign: bool = True,
        dtype: Any = np.float64,
        stemmer: str | None = None,
        user_words: Any = None,
        parts_of_speech: Any = None,
    ) -> None:
        self._store(locals())

    def transform(self, X: Iterable[Any]) -> Any:
        self._validate_ngram_range()
        if not (isinstance(self.n_features, int | np.integer) and 0 < self.n_features < 2**31):
            raise UserError(f"n_features must be a whole number from 1 to {2**31 - 1:,}; got {self.n_features!r}.")
        settings = self._settings("analysis")
        chunks, analyze = self._chunks(X, settings)

        def rows(chunk: Any) -> Any:
            terms = analyze(lasting_analyzer(settings, {}), chunk)
            hashes = murmur_hashes(terms.spans)
            signs = (hashes >> 31 | 1 if self.alternate_sign else np.ones_like(hashes)).astype(self.dtype)
            entries = signs, columns_of(hashes, self.n_features), terms.indptr.astype(np.int32)
            block = csr_matrix(entries, (len(terms.indptr) - 1, self.n_features))
            block.sum_duplicates()
            return block

        if not (blocks := on_threads(rows, chunks)):
            raise UserError("Cannot vectorize an empty sequence.")
        matrix = vstack(blocks, "csr")
        if self.binary:
            matrix.data.fill(1)
        return in_configured_interface(matrix if self.norm is None else normalize(matrix, self.norm, copy=False))

    def to_sklearn(self) -> Any:
        """scikit-learn's own class."""
        return self._plain(text.HashingVectorizer)
