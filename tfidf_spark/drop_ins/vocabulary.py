"""What CountVectorizer and TfidfVectorizer share: a fitted model that follows edits, as scikit-learn's does."""

import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from tfidf_spark.core.blocks import Block, weigh_blocks
from tfidf_spark.core.model import Model
from tfidf_spark.drop_ins.analysis import Analysis, in_configured_interface
from tfidf_spark.errors import UserError
from tfidf_spark.kernels.spans import decode
from tfidf_spark.pipeline import in_memory
from tfidf_spark.scikit_learn.models import dictionary_of, overrides_analysis
from tfidf_spark.scikit_learn.watched_dict import WatchedDict
from tfidf_spark.settings import Settings

_LIVE_PARAMETERS = (*Settings().values("analysis"), "preprocessor", "binary", "weighting", "k1", "b")


class WithVocabulary(Analysis):
    model_: Model

    def fit(self, raw_documents: Iterable[Any], y: Any = None) -> Self:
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

    def current_model(self) -> Model:
        """As in scikit-learn, `vocabulary_`, `idf_` and the analysis parameters may be changed after the fit."""
        self._require_fit()
        self._follow_shared_vocabulary()
        fitted, state = vars(self).get("model_"), self._live_state()
        edited = "_vocabulary" in vars(self) and self._vocabulary.edited
        if not fitted or edited or state != vars(self).get("_modelled_state") or not self._has_idf_of(fitted):
            self.model_, self._modelled_state = self._remodelled(fitted, edited), state
            if edited:
                self._vocabulary.edited = False
        return self.model_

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
        self._warn_for_unused_params()
        for name in ("_vocabulary", "model_", "_tfidf", "_modelled_state", "average_length_", "_words_file"):
            self.__dict__.pop(name, None)
        self._validate_vocabulary()
        self.__dict__.pop("_shared_vocabulary", None)
        if self.fixed_vocabulary_ and self.lowercase and any(term != term.lower() for term in self._vocabulary):
            warnings.warn(
                # Users filter on scikit-learn's words.
                "Upper case characters found in vocabulary while 'lowercase' is True. "
                "These entries will not be matched with any documents",
                stacklevel=3,
            )
        settings = self._settings("analysis", "pruning", "weighting")
        if isinstance(
            self.user_words, str | os.PathLike
        ):  # the file may be edited, or missing where a pickle is loaded
            self._words_file = str(self.user_words), list(settings.user_words or ())
        self.model_, blocks = in_memory.fit(*self._chunks(documents, settings), settings)
        self._keep_weighting()
        if self.fixed_vocabulary_:
            self._vocabulary.edited = False
        self._modelled_state = self._live_state()
        return blocks

    def _follow_shared_vocabulary(self) -> None:
        if "_shared_vocabulary" in vars(self) and self._shared_vocabulary != self._vocabulary:
            self.vocabulary_ = self._shared_vocabulary

    def _live_state(self) -> list[Any]:
        """What `transform` follows without another fit. Lists are copied, as they may be edited in place."""
        values = (getattr(self, name, None) for name in _LIVE_PARAMETERS)
        copies = [list(value) if isinstance(value, list | set) else value for value in values]
        return [*copies, vars(self).get("average_length_"), overrides_analysis(self)]

    def _has_idf_of(self, model: Model) -> bool:
        given = self._given_idf
        return given is None or given is model.idf or np.array_equal(given, model.idf.astype(self._value_type))

    def _remodelled(self, fitted: Model | None, edited: bool) -> Model:
        now = self._settings("analysis", "weighting")
        for name in ("weighting", "hash_features"):
            if fitted and getattr(now, name) != getattr(fitted.settings, name):
                raise UserError(f"{name} has changed since the fit, so the IDF no longer applies. Fit again.")
        live = {name: value for name, value in now.values().items() if name in _LIVE_PARAMETERS}
        settings = replace(fitted.settings if fitted else now, **live)
        if settings.weighting == "bm25" and not vars(self).get("average_length_", 0) > 0:
            raise UserError("BM25 weights depend on the mean document length. Assign `average_length_` of the fit too.")
        vocabulary = fitted.vocabulary if fitted and not edited else dictionary_of(self, settings.hash_features)
        idf = np.ones(len(vocabulary.terms)) if self._given_idf is None else self._given_idf
        if fitted and len(idf) == fitted.size and self._has_idf_of(fitted) and self._value_type is np.float32:
            idf = fitted.idf  # the same values, before they were rounded
        documents, average_length = fitted.documents if fitted else 0, vars(self).get("average_length_")
        idf = np.require(idf, np.float64, ("C", "A", "W"))
        return Model(settings, vocabulary, idf, documents, self._libraries(settings), average_length)

    def _matrix(self, blocks: list[Block], model: Model) -> Any:
        matrix = weigh_blocks(blocks, model).to_scipy(model.size)
        matrix.data = matrix.data.astype(self._value_type, copy=False)
        return in_configured_interface(matrix)

    def _plain_fitted(self, kind: Any) -> Any:
        self.current_model()
        plain = self._plain(kind)
        plain.vocabulary_, plain.fixed_vocabulary_ = dict(self.vocabulary_), getattr(self, "fixed_vocabulary_", False)
        return plain

    @property
    def _given_idf(self) -> Any:
        return getattr(vars(self).get("_tfidf"), "idf_", None)

    def _terms(self) -> list[str]:
        return decode(self.model_.vocabulary.terms)
