"""scikit-learn's TfidfVectorizer, on our kernels."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice, takewhile
from typing import Any, ClassVar

import numpy as np
import sklearn
from scipy.sparse import csr_array
from sklearn.feature_extraction import text
from sklearn.utils.validation import check_is_fitted

from tfidf_spark.core import in_process
from tfidf_spark.core.model import Model
from tfidf_spark.core.sklearn_models import options_of, overrides_analysis
from tfidf_spark.errors import UserError
from tfidf_spark.settings import DEFAULT_TOKEN_PATTERN, OPTIONS, Settings
from tfidf_spark.text.analyzer import Analyzer, TermsOf
from tfidf_spark.text.chunks import chunks_of_strings
from tfidf_spark.text.counting import Dictionary
from tfidf_spark.text.spans import Tokens, decode, from_strings, tokens_from_lists

_DOCUMENTS_AT_ONCE = 1000  # when Python analyzes them
_OUR_PARAMETERS = ("stemmer", "weighting", "k1", "b", "hash_features")
_ANALYSIS_PARAMETERS = (*Settings().values("analysis"), "preprocessor", "binary")


class TfidfVectorizer(text.TfidfVectorizer):  # type: ignore[misc]
    """A drop-in for scikit-learn's class, with the same parameters and results.

    Beyond it: `tokenizer` may be "unicode", "ko", "zh" or "ja", and `stemmer`, `weighting`, `k1`, `b` and
    `hash_features` are as for `tfidf-spark index`. A tie at the `max_features` cut goes to the term that sorts first,
    and None is an empty document.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **text.TfidfVectorizer._parameter_constraints,
        **dict.fromkeys(_OUR_PARAMETERS, "no_validation"),
        "tokenizer": [str, callable, None],
    }
    model_: Model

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
        weighting: str = "tfidf",
        k1: float = Settings.k1,
        b: float = Settings.b,
        hash_features: int | None = None,
    ) -> None:
        # scikit-learn reads the parameters off this signature, and wants each stored as it was given.
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})

    def fit(self, raw_documents: Iterable[Any], y: Any = None) -> "TfidfVectorizer":
        self._fit(raw_documents)
        return self

    def fit_transform(self, raw_documents: Iterable[Any], y: Any = None) -> Any:
        blocks = self._fit(raw_documents)
        return self._matrix(blocks, self.model_)

    def transform(self, raw_documents: Iterable[Any]) -> Any:
        check_is_fitted(self, msg="The TF-IDF vectorizer is not fitted")
        model = self._current_model()
        return self._matrix(in_process.count(*self._chunks(raw_documents), model), model)

    @property
    def vocabulary_(self) -> dict[Any, int]:
        """Made on first use: a dict of millions of terms takes longer than the fit."""
        if "_vocabulary" not in vars(self):
            if "model_" not in vars(self) or self.model_.settings.hash_features:
                raise AttributeError("vocabulary_ exists after a fit without hash_features")
            self._vocabulary = dict(zip(self._terms(), range(self.model_.size), strict=True))
        return self._vocabulary

    @vocabulary_.setter
    def vocabulary_(self, vocabulary: dict[Any, int]) -> None:
        self._vocabulary, self._assigned = vocabulary, True

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        if "model_" in vars(self):
            self.model_.require_terms("get_feature_names_out")
            if "_vocabulary" not in vars(self):
                return np.array(self._terms(), object)
        return super().get_feature_names_out(input_features)

    def build_analyzer(self) -> Callable[[Any], list[str]]:
        if not (isinstance(self.tokenizer, str) or self.stemmer):
            return super().build_analyzer()  # type: ignore[no-any-return]
        terms_of = TermsOf(self._settings("analysis"))
        return lambda document: terms_of(self.decode(document))

    def __sklearn_is_fitted__(self) -> bool:
        return "_tfidf" in vars(self)

    def _fit(self, documents: Iterable[Any]) -> list[in_process.Block]:
        self._validate_params()
        self._validate_ngram_range()
        self._check_params()
        if not isinstance(self.tokenizer, str):
            self._warn_for_unused_params()
        for name in ("_vocabulary", "model_", "_tfidf"):
            self.__dict__.pop(name, None)
        self._validate_vocabulary()
        if self.fixed_vocabulary_ and self.lowercase and any(term != term.lower() for term in self._vocabulary):
            warnings.warn(
                "Upper case characters found in vocabulary while 'lowercase' is True; no text matches those terms.",
                stacklevel=3,
            )
        self.model_, blocks = in_process.fit(
            *self._chunks(documents), self._settings("analysis", "pruning", "weighting")
        )
        self._assigned = False
        # scikit-learn keeps the IDF and the weighting options of the fit here, and its `idf_` property looks here.
        self._tfidf = text.TfidfTransformer(
            norm=self.norm, use_idf=self.use_idf, smooth_idf=self.smooth_idf, sublinear_tf=self.sublinear_tf
        )
        self._tfidf.n_features_in_ = self.model_.size
        if self.use_idf:
            self._tfidf.idf_ = self.model_.idf.astype(self._float_type, copy=False)
        return blocks

    def _current_model(self) -> Model:
        """As in scikit-learn, `vocabulary_`, `idf_` and the analysis parameters may be assigned after the fit."""
        given_idf = getattr(self._tfidf, "idf_", None)
        state = [getattr(self, name) for name in _ANALYSIS_PARAMETERS] + [list(self.stop_words or ())]
        unchanged = not self._assigned and state == vars(self).get("_last_state")
        if unchanged and (
            given_idf is None or given_idf is self.model_.idf or np.array_equal(given_idf, self.model_.idf)
        ):
            return self.model_
        fitted = vars(self).get("model_")
        settings = fitted.settings if fitted else self._settings("weighting")
        settings = replace(settings, **self._settings("analysis").values("analysis"), binary=bool(self.binary))
        if self._assigned or not fitted:
            terms = from_strings(super().get_feature_names_out()).to_arrow()
            known = fitted and fitted.size == len(terms)
            vocabulary = Dictionary(
                terms, *(fitted.vocabulary[1:] if fitted and known else np.zeros((2, len(terms)), np.int64))
            )
        else:
            vocabulary = fitted.vocabulary
        idf = np.ones(len(vocabulary.df)) if given_idf is None else np.ascontiguousarray(given_idf, np.float64)
        if idf.shape != vocabulary.df.shape:
            raise UserError(f"idf_ has {len(idf):,} values, but the vocabulary has {len(vocabulary.df):,} terms.")
        self.model_ = Model(settings, vocabulary, idf, fitted.documents if fitted else 0)
        self._last_state, self._assigned = state, False
        return self.model_

    def _settings(self, *groups: str) -> Settings:
        parameters = {name: getattr(self, name) for name in TfidfVectorizer._parameter_constraints}
        options = {name: value for name, value in options_of(parameters).items() if OPTIONS[name].group in groups}
        if options.get("vocabulary") is not None:
            options["vocabulary"] = self._vocabulary
        if isinstance(options.get("stop_words"), list):
            options["stop_words"] = [word for word in options["stop_words"] if isinstance(word, str)]
        if self._analyzed_by_python():
            if isinstance(self.tokenizer, str) or self.stemmer:
                raise UserError("A named tokenizer or a stemmer cannot be combined with analysis code of your own.")
            options = {
                name: value
                for name, value in options.items()
                if OPTIONS[name].group != "analysis" or name == "hash_features"
            }
        return Settings().override(options)

    def _analyzed_by_python(self) -> bool:
        functions = (self.analyzer, self.preprocessor, self.tokenizer, self.strip_accents)
        no_pattern = self.analyzer == "word" and self.token_pattern is None and self.tokenizer is None
        return any(map(callable, functions)) or overrides_analysis(self) or no_pattern or self.ngram_range[0] < 1

    def _chunks(self, documents: Iterable[Any]) -> tuple[Iterator[Any], Callable[[Analyzer, Any], Tokens]]:
        """Users' own functions run here, in the calling thread and in order."""
        if isinstance(documents, str):
            raise UserError("Iterable over raw text documents expected, string object received.")
        if type(documents).__name__ == "Series" and hasattr(documents, "tolist"):
            documents = documents.tolist()  # many times faster than iterating over it
        if self._analyzed_by_python():
            terms = map(self.build_analyzer(), documents)
            batches = iter(lambda: tokens_from_lists(islice(terms, _DOCUMENTS_AT_ONCE)), None)
            return takewhile(lambda tokens: len(tokens.rows) > 1, batches), Analyzer.hashed
        if self.stop_words is not None and not isinstance(self.tokenizer, str):
            super().build_analyzer()  # warns of stop words that no token can match
        plain = self.input == "content"
        texts = (document if plain and type(document) is str else self.decode(document) for document in documents)
        return chunks_of_strings(texts), Analyzer.__call__

    def _matrix(self, blocks: list[in_process.Block], model: Model) -> Any:
        matrix = in_process.weigh_blocks(blocks, model).to_scipy(model.size).astype(self._float_type, copy=False)
        return csr_array(matrix) if sklearn.get_config().get("sparse_interface") == "sparray" else matrix

    @property
    def _float_type(self) -> type:
        return np.float32 if np.dtype(self.dtype) == np.float32 else np.float64

    def _terms(self) -> list[str]:
        return decode(self.model_.vocabulary.terms)
