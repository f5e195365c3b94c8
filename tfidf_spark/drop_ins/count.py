"""scikit-learn's CountVectorizer, on our kernels."""

from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import text

from tfidf_spark.drop_ins.analysis import with_our_constraints
from tfidf_spark.drop_ins.vocabulary import WithVocabulary
from tfidf_spark.settings import DEFAULT_TOKEN_PATTERN


class CountVectorizer(WithVocabulary, text.CountVectorizer):  # type: ignore[misc]
    """A drop-in for scikit-learn's class. It takes the further analysis parameters of our TfidfVectorizer."""

    _parameter_constraints = with_our_constraints(text.CountVectorizer)
    norm, use_idf = None, False  # with these options, a weight is a count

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
        dtype: Any = np.int64,
        stemmer: str | None = None,
        user_words: Any = None,
        parts_of_speech: Any = None,
    ) -> None:
        self._store(locals())

    def to_sklearn(self) -> Any:
        """scikit-learn's own class, fitted."""
        return self._plain_fitted(text.CountVectorizer)

    def __sklearn_is_fitted__(self) -> bool:
        return not {"model_", "_vocabulary"}.isdisjoint(vars(self))

    def _require_fit(self) -> None:
        """A given vocabulary needs none."""
        if not self.__sklearn_is_fitted__():
            self._validate_vocabulary()
            if not self.fixed_vocabulary_:
                raise NotFittedError("Vocabulary not fitted or provided")

    def _keep_weighting(self) -> None:
        pass

    @property
    def _value_type(self) -> Any:
        return self.dtype
