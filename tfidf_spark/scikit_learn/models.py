"""Models to and from scikit-learn's, through its public API."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.utils.validation import check_is_fitted

from tfidf_spark.core.model import Model
from tfidf_spark.errors import UserError
from tfidf_spark.kernels.spans import decode, from_strings
from tfidf_spark.settings import OPTIONS, Settings, parse_option
from tfidf_spark.text.analyzer import TermsOf
from tfidf_spark.text.counting import Dictionary

_ANALYSIS = ("analyzer", "ngram_range", "token_pattern", "lowercase", "strip_accents", "stop_words")
_WEIGHTING = ("norm", "use_idf", "smooth_idf", "sublinear_tf")


def to_sklearn(model: Model) -> Any:
    """A TfidfVectorizer or, for hashed features, a Pipeline of HashingVectorizer and TfidfTransformer."""
    settings = model.settings
    if settings.weighting == "bm25":
        raise UserError("scikit-learn has no BM25 weighting. Use Index.transform, or build with --weighting tfidf.")
    analysis = {name: getattr(settings, name) for name in _ANALYSIS} | {
        "stop_words": list(settings.stop_words or ()) or None
    }
    if settings.tokenizer or settings.stemmer:
        analysis = {"analyzer": TermsOf(settings, model.libraries)}
    weighting = {name: getattr(settings, name) for name in _WEIGHTING}
    if settings.hash_features:
        hasher = HashingVectorizer(
            n_features=model.size, alternate_sign=False, norm=None, binary=settings.binary, **analysis
        )
        weigher = TfidfTransformer(**weighting)
        exported = make_pipeline(hasher, weigher)
    else:
        # A purged term keeps its column under a name that no text yields: valid text has no lone surrogate.
        terms = [
            f"\ud800{column}" if term is None else term for column, term in enumerate(decode(model.vocabulary.terms))
        ]
        exported = weigher = TfidfVectorizer(vocabulary=terms, binary=settings.binary, **analysis, **weighting)
    with warnings.catch_warnings(action="ignore"):  # about the stand-in corpus, whose IDF is replaced
        exported.fit([""])
    if settings.use_idf:
        weigher.idf_ = model.idf.copy()
    return exported


def from_sklearn(vectorizer: Any) -> Model:
    """The model of a fitted TfidfVectorizer, ours or scikit-learn's. Document frequencies are not recovered."""
    if not isinstance(vectorizer, TfidfVectorizer):
        raise UserError(f"Expected a fitted TfidfVectorizer; got {type(vectorizer).__name__}.")
    check_is_fitted(vectorizer)
    parameters = vectorizer.get_params()
    if parameters["preprocessor"] or parameters["input"] != "content" or overrides_analysis(vectorizer):
        raise UserError("A vectorizer that reads files or runs code of its own cannot be stored or sent to Spark.")
    # The weighting options of the fit hold, whatever was set since.
    options = options_of(parameters | getattr(vectorizer, "_tfidf", vectorizer).get_params())
    settings = Settings().override({name: options[name] for name in options if OPTIONS[name].group != "pruning"})
    if hasattr(vectorizer, "current_model"):
        model: Model = vectorizer.current_model()
        return replace(model, idf=model.idf.copy())
    terms = terms_by_column(vectorizer.vocabulary_)
    idf = np.array(vectorizer.idf_, np.float64) if settings.use_idf else np.ones(len(terms))
    return Model(settings, Dictionary(terms, *np.zeros((2, len(terms)), np.int64)), idf, 0)


def terms_by_column(vocabulary: Mapping[str, int]) -> pa.LargeBinaryArray:
    return from_strings(parse_option("vocabulary", vocabulary)).to_arrow()


def options_of(parameters: dict[str, Any]) -> dict[str, Any]:
    """The parameters that are options of ours, less those that scikit-learn would ignore."""
    ignored = {"encoding"}
    if parameters["analyzer"] != "word":
        ignored |= {"token_pattern", "stop_words", "tokenizer"}
    if parameters["tokenizer"] is not None or parameters["token_pattern"] is None:
        ignored |= {"token_pattern"}
    if parameters["token_pattern"] == "none":  # to scikit-learn a pattern like any other
        parameters = parameters | {"token_pattern": "(?:none)"}
    return {name: value for name, value in parameters.items() if name in OPTIONS and name not in ignored}


def overrides_analysis(vectorizer: Any) -> bool:
    """Whether a subclass or an instance has its own version of a method that scikit-learn analyzes with."""
    hooks = {"build_analyzer", "build_preprocessor", "build_tokenizer", "decode", "get_stop_words"}
    hooks |= {"_word_ngrams", "_char_ngrams", "_char_wb_ngrams", "_white_spaces"}
    kinds = (kind for kind in type(vectorizer).__mro__ if not kind.__module__.startswith(("sklearn.", "tfidf_spark.")))
    return not all(hooks.isdisjoint(vars(owner)) for owner in (vectorizer, *kinds))
