"""scikit-learn's TfidfVectorizer, on our kernels."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice, takewhile
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import sklearn
from scipy.sparse import csr_array
from sklearn.feature_extraction import text
from sklearn.utils.validation import check_is_fitted

from tfidf_spark.core.blocks import Block, weigh_blocks
from tfidf_spark.core.model import Model
from tfidf_spark.errors import UserError
from tfidf_spark.kernels.spans import Tokens, decode, tokens_from_lists
from tfidf_spark.pipeline import in_memory
from tfidf_spark.scikit_learn.models import options_of, overrides_analysis, terms_by_column
from tfidf_spark.scikit_learn.watched_dict import WatchedDict
from tfidf_spark.settings import DEFAULT_TOKEN_PATTERN, OPTIONS, Settings
from tfidf_spark.text.analyzer import Analyzer, TermsOf
from tfidf_spark.text.chunks import chunks_of_strings, is_missing, iterable_of_texts
from tfidf_spark.text.counting import Dictionary
from tfidf_spark.text.libraries import installed_libraries

_DOCUMENTS_AT_ONCE = 1000  # when Python analyzes them
_OUR_PARAMETERS = ("stemmer", "weighting", "k1", "b", "hash_features")
_LIVE_PARAMETERS = (*Settings().values("analysis"), "preprocessor", "binary", "weighting", "k1", "b")


class TfidfVectorizer(text.TfidfVectorizer):  # type: ignore[misc]
    """A drop-in for scikit-learn's class, with the same parameters and results.

    Beyond it: `tokenizer` may be "unicode", "ko", "zh" or "ja", and `stemmer`, `weighting`, `k1`, `b` and
    `hash_features` are as for `tfidf-spark index`. A tie at the `max_features` cut goes to the term that sorts first,
    and None or NaN is an empty document. A BM25 fit also sets `average_length_`.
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
        model = self.current_model()
        return self._matrix(in_memory.count(*self._chunks(raw_documents, model.settings), model), model)

    @property
    def vocabulary_(self) -> dict[Any, int]:
        """Made on first use: a dict of millions of terms takes longer than the fit."""
        if "_vocabulary" not in vars(self):
            if "model_" not in vars(self) or self.model_.settings.hash_features:
                raise AttributeError("vocabulary_ exists after a fit without hash_features")
            self._vocabulary = WatchedDict(zip(self._terms(), range(self.model_.size), strict=True))
        return vars(self).get("_shared_vocabulary", self._vocabulary)  # type: ignore[no-any-return]

    @vocabulary_.setter
    def vocabulary_(self, vocabulary: Mapping[Any, int]) -> None:
        self._shared_vocabulary = vocabulary  # its owner may edit it later, which only a comparison shows
        self._vocabulary = WatchedDict(vocabulary)
        self._vocabulary.edited = True

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        if "model_" in vars(self):
            self.model_.require_terms("get_feature_names_out")
            if "_vocabulary" not in vars(self):
                return np.array(self._terms(), object)
        return super().get_feature_names_out(input_features)

    def build_analyzer(self) -> Callable[[Any], list[str]]:
        if not (isinstance(self.tokenizer, str) or self.stemmer):
            return super().build_analyzer()  # type: ignore[no-any-return]
        settings = self._settings("analysis")
        terms_of = TermsOf(settings, self._libraries(settings))
        return lambda document: terms_of(self.decode(document))

    def current_model(self) -> Model:
        """As in scikit-learn, `vocabulary_`, `idf_` and the analysis parameters may be changed after the fit."""
        check_is_fitted(self, msg="The TF-IDF vectorizer is not fitted")
        self._follow_shared_vocabulary()
        fitted, state = vars(self).get("model_"), self._live_state()
        edited = "_vocabulary" in vars(self) and self._vocabulary.edited
        if not fitted or edited or state != vars(self).get("_modelled_state") or not self._has_idf_of(fitted):
            self.model_, self._modelled_state = self._remodelled(fitted, edited), state
            if edited:
                self._vocabulary.edited = False
        return self.model_

    def __sklearn_is_fitted__(self) -> bool:
        return "_tfidf" in vars(self)

    def __getstate__(self) -> dict[str, Any]:
        """Plain Python and NumPy values beside scikit-learn's own, so that skops can store it too."""
        self._follow_shared_vocabulary()
        derived = ("_modelled_state", "_shared_vocabulary")
        state = {name: value for name, value in super().__getstate__().items() if name not in derived}
        if "model_" in state:
            state["model_"] = self.model_.__getstate__()
        if "_vocabulary" in state and (vocabulary := state.pop("_vocabulary")).edited:
            state["_vocabulary"] = dict(vocabulary)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        # `_assigned` and `_last_state` are in pickles of the first release, as is a whole Model.
        state = {name: value for name, value in state.items() if name not in ("_assigned", "_last_state")}
        vocabulary, model = state.pop("_vocabulary", None), state.pop("model_", None)
        super().__setstate__(state)
        if vocabulary is not None:
            self.vocabulary_ = vocabulary
            del self._shared_vocabulary
        if model is not None:
            self.model_ = Model.from_state(model) if isinstance(model, dict) else replace(model)
            if self.model_.settings.weighting == "bm25" and self.model_.average_length:
                self.__dict__.setdefault("average_length_", self.model_.average_length)

    def _fit(self, documents: Iterable[Any]) -> list[Block]:
        self._validate_params()
        self._validate_ngram_range()
        self._check_params()
        if not isinstance(self.tokenizer, str):
            self._warn_for_unused_params()
        for name in ("_vocabulary", "model_", "_tfidf", "_modelled_state", "average_length_"):
            self.__dict__.pop(name, None)
        self._validate_vocabulary()
        self.__dict__.pop("_shared_vocabulary", None)
        if self.fixed_vocabulary_ and self.lowercase and any(term != term.lower() for term in self._vocabulary):
            warnings.warn(
                "Upper case characters found in vocabulary while 'lowercase' is True; no text matches those terms.",
                stacklevel=3,
            )
        settings = self._settings("analysis", "pruning", "weighting")
        self.model_, blocks = in_memory.fit(*self._chunks(documents, settings), settings)
        # scikit-learn keeps the IDF and the weighting options of the fit here, and its `idf_` property looks here.
        self._tfidf = text.TfidfTransformer(
            norm=self.norm, use_idf=self.use_idf, smooth_idf=self.smooth_idf, sublinear_tf=self.sublinear_tf
        )
        self._tfidf.n_features_in_ = self.model_.size
        if self.use_idf:
            self._tfidf.idf_ = self.model_.idf.astype(self._float_type, copy=False)
        if settings.weighting == "bm25":
            self.average_length_ = self.model_.formula.average_length
        if self.fixed_vocabulary_:
            self._vocabulary.edited = False
        self._modelled_state = self._live_state()
        return blocks

    def _follow_shared_vocabulary(self) -> None:
        if "_shared_vocabulary" in vars(self) and self._shared_vocabulary != self._vocabulary:
            self.vocabulary_ = self._shared_vocabulary

    def _live_state(self) -> list[Any]:
        """What `transform` follows without another fit. Lists are copied, as they may be edited in place."""
        values = (getattr(self, name) for name in _LIVE_PARAMETERS)
        copies = [list(value) if isinstance(value, list | set) else value for value in values]
        return [*copies, vars(self).get("average_length_"), overrides_analysis(self)]

    def _has_idf_of(self, model: Model) -> bool:
        given = getattr(self._tfidf, "idf_", None)
        return given is None or given is model.idf or np.array_equal(given, model.idf.astype(self._float_type))

    def _remodelled(self, fitted: Model | None, edited: bool) -> Model:
        now = self._settings("analysis", "weighting")
        for name in ("weighting", "hash_features"):
            if fitted and getattr(now, name) != getattr(fitted.settings, name):
                raise UserError(f"{name} has changed since the fit, so the IDF no longer applies. Fit again.")
        live = {name: value for name, value in now.values().items() if name in _LIVE_PARAMETERS}
        settings = replace(fitted.settings if fitted else now, **live)
        if settings.weighting == "bm25" and not vars(self).get("average_length_", 0) > 0:
            raise UserError("BM25 weights depend on the mean document length. Assign `average_length_` of the fit too.")
        if fitted and not edited:
            vocabulary = fitted.vocabulary
        else:
            hashed = settings.hash_features
            terms = pa.nulls(hashed, pa.large_binary()) if hashed else terms_by_column(self.vocabulary_)
            vocabulary = Dictionary(terms, *np.zeros((2, len(terms)), np.int64))
        idf = getattr(self._tfidf, "idf_", np.ones(len(vocabulary.terms)))
        if fitted and len(idf) == fitted.size and self._has_idf_of(fitted) and self._float_type is np.float32:
            idf = fitted.idf  # the same values, before they were rounded
        documents, average_length = fitted.documents if fitted else 0, vars(self).get("average_length_")
        idf = np.require(idf, np.float64, ("C", "A", "W"))
        return Model(settings, vocabulary, idf, documents, self._libraries(settings), average_length)

    def _libraries(self, settings: Settings) -> Mapping[str, str]:
        """Those that these options use, in the versions of the fit."""
        recorded = self.model_.libraries if "model_" in vars(self) else {}
        return {name: recorded.get(name, version) for name, version in installed_libraries(settings).items()}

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

    def _chunks(
        self, documents: Iterable[Any], settings: Settings
    ) -> tuple[Iterator[Any], Callable[[Analyzer, Any], Tokens]]:
        """Users' own functions run here, in the calling thread and in order."""
        documents = iterable_of_texts(documents)
        if self._analyzed_by_python():
            analyze = self.build_analyzer()
            terms = ([] if is_missing(document) else analyze(document) for document in documents)
            batches = iter(lambda: tokens_from_lists(islice(terms, _DOCUMENTS_AT_ONCE)), None)
            return takewhile(lambda tokens: len(tokens.indptr) > 1, batches), Analyzer.hashed
        if self.stop_words is not None and not isinstance(self.tokenizer, str):
            super().build_analyzer()  # warns of stop words that no token can match
        plain = self.input == "content"
        texts = (
            document if (plain and type(document) is str) or is_missing(document) else self.decode(document)
            for document in documents
        )
        return chunks_of_strings(texts, settings.ngram_range), Analyzer.__call__

    def _matrix(self, blocks: list[Block], model: Model) -> Any:
        matrix = weigh_blocks(blocks, model).to_scipy(model.size).astype(self._float_type, copy=False)
        return csr_array(matrix) if sklearn.get_config().get("sparse_interface") == "sparray" else matrix

    @property
    def _float_type(self) -> type:
        return np.float32 if np.dtype(self.dtype) == np.float32 else np.float64

    def _terms(self) -> list[str]:
        return decode(self.model_.vocabulary.terms)
