"""scikit-learn's TfidfVectorizer, on our kernels."""

import copy
from typing import Any

import numpy as np
from sklearn.feature_extraction import text
from sklearn.utils.validation import check_is_fitted

from tfidf_spark.drop_ins.analysis import with_our_constraints
from tfidf_spark.drop_ins.vocabulary import WithVocabulary
from tfidf_spark.scikit_learn.models import from_sklearn, to_sklearn
from tfidf_spark.settings import DEFAULT_TOKEN_PATTERN, Settings


class TfidfVectorizer(WithVocabulary, text.TfidfVectorizer):  # type: ignore[misc]
    """A drop-in for scikit-learn's class, with the same parameters and results.

    Beyond it, `tokenizer` may be "unicode", "cjk", "ko", "zh" or "ja", and `stop_words` a language. The parameters from
    `stemmer` on are as for `tfidf-spark index`. A tie at the `max_features` cut goes to the term that sorts first, and
    None or NaN is an empty document. A BM25 fit also sets `average_length_`.
    """

    _parameter_constraints = with_our_constraints(text.TfidfVectorizer, "weighting", "k1", "b", "hash_features")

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
        max_df: float = 1.0,
        min_df: float = 1,
        max_features: int | None = None,
        vocabulary: Any = None,
        binary: bool = False,
        dtype: Any = np.float64,
        norm: str | None = "l2",
        use_idf: bool = True,
        smooth_idf: bool = True,
        sublinear_tf: bool = False,
        stemmer: str | None = None,
        user_words: Any = None,
        parts_of_speech: Any = None,
        weighting: str = "tfidf",
        k1: float = Settings.k1,
        b: float = Settings.b,
        hash_features: int | None = None,
    ) -> None:
        self._store(locals())

    def to_sklearn(self) -> Any:
        """scikit-learn's own class, fitted. With `hash_features`, a Pipeline of two."""
        if self.hash_features or self.weighting == "bm25":
            exported = to_sklearn(from_sklearn(self))
            exported[0].set_params(encoding=self.encoding, decode_error=self.decode_error, dtype=self._value_type)
            return exported
        plain = self._plain_fitted(text.TfidfVectorizer)
        plain._tfidf = copy.deepcopy(self._tfidf)
        return plain

    def __sklearn_is_fitted__(self) -> bool:
        return "_tfidf" in vars(self)

    def _require_fit(self) -> None:
        check_is_fitted(self, msg="The TF-IDF vectorizer is not fitted")

    def _keep_weighting(self) -> None:
        self._check_params()
        # scikit-learn keeps the IDF and the weighting options of the fit here, and its `idf_` property looks here.
        self._tfidf = text.TfidfTransformer(
            norm=self.norm, use_idf=self.use_idf, smooth_idf=self.smooth_idf, sublinear_tf=self.sublinear_tf
        )
        self._tfidf.n_features_in_ = self.model_.size
        if self.use_idf:
            self._tfidf.idf_ = self.model_.idf.astype(self._value_type, copy=False)
        if self.weighting == "bm25":
            self.average_length_ = self.model_.formula.average_length

    @property
    def _value_type(self) -> type:
        return np.float32 if np.dtype(self.dtype) == np.float32 else np.float64
