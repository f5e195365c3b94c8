"""Models to and from scikit-learn's, through its public API."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils.validation import check_is_fitted

from tfidf_spark.core.model import Model
from tfidf_spark.errors import UserError
from tfidf_spark.kernels.spans import decode, from_strings
from tfidf_spark.settings import OPTIONS, Settings, parse_option
from tfidf_spark.text.analyzer import TermsOf
from tfidf_spark.text.counting import Dictionary
from tfidf_spark.text.libraries import installed_libraries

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


def from_sklearn(fitted: Any) -> Model:
    """The model of a TfidfVectorizer, or of a Pipeline of a counter and a TfidfTransformer; ours or scikit-learn's.

    Document frequencies are not recovered.
    """
    counter, weigher = _steps(fitted)
    check_is_fitted(weigher)
    parameters = counter.get_params()
    if parameters["preprocessor"] or parameters["input"] != "content" or overrides_analysis(counter):
        raise UserError("A vectorizer that reads files or runs code of its own cannot be stored or sent to Spark.")
    if isinstance(parameters["stop_words"], str):
        parameters["stop_words"] = counter.get_stop_words()
    if hasattr(counter, "current_model"):  # its file of words may have changed since the fit
        parameters["user_words"] = counter.current_model().settings.user_words
    # The weighting options of the fit hold, whatever was set since.
    weighting = getattr(weigher, "_tfidf", weigher).get_params()
    options = options_of(parameters | weighting | {"hash_features": parameters.get("n_features")})
    settings = Settings().override({name: options[name] for name in options if OPTIONS[name].group != "pruning"})
    if hasattr(weigher, "current_model"):
        model: Model = weigher.current_model()
        return replace(model, idf=model.idf.copy())
    vocabulary = dictionary_of(counter, settings.hash_features)
    idf = np.array(weigher.idf_, np.float64) if settings.use_idf else np.ones(len(vocabulary.terms))
    libraries = (
        counter.current_model().libraries if hasattr(counter, "current_model") else installed_libraries(settings)
    )
    return Model(settings, vocabulary, idf, 0, libraries)


def dictionary_of(counter: Any, hash_features: int | None) -> Dictionary:
    """Its terms by column. scikit-learn keeps no frequencies, so they are zero."""
    terms = pa.nulls(hash_features, pa.large_binary()) if hash_features else terms_by_column(counter.vocabulary_)
    return Dictionary(terms, *np.zeros((2, len(terms)), np.int64))


def _steps(fitted: Any) -> tuple[Any, Any]:
    """What counts, and what weighs."""
    steps = (
        [step for _, step in fitted.steps if step not in (None, "passthrough")]
        if isinstance(fitted, Pipeline)
        else [fitted]
    )
    match steps:
        case [TfidfVectorizer() as both]:
            return both, both
        case [HashingVectorizer() as hasher, TfidfTransformer()] if hasher.alternate_sign or hasher.norm:
            raise UserError("Only a HashingVectorizer(alternate_sign=False, norm=None) gives counts to weigh.")
        case [CountVectorizer() | HashingVectorizer() as counter, TfidfTransformer() as weigher]:
            if not isinstance(counter, TfidfVectorizer):
                return counter, weigher
    raise UserError(
        "Expected a fitted TfidfVectorizer, or a Pipeline of a CountVectorizer or HashingVectorizer and a "
        f"TfidfTransformer; got {', '.join(type(step).__name__ for step in steps)}."
    )


def terms_by_column(vocabulary: Mapping[str, int]) -> pa.LargeBinaryArray:
    return from_strings(parse_option("vocabulary", vocabulary)).to_arrow()


def options_of(parameters: dict[str, Any]) -> dict[str, Any]:
    """The parameters that are options of ours, less those that scikit-learn would ignore."""
    ignored = {"encoding", "decode_error"}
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
