"""Documents to terms, as the analysis options say."""

import threading
from typing import Any

import numpy as np

from tfidf_spark.errors import UserError
from tfidf_spark.kernels.hashing import hashed_columns
from tfidf_spark.kernels.spans import Spans, Tokens, from_bytes, from_strings, tokens_from_lists
from tfidf_spark.kernels.term_table import TermTable
from tfidf_spark.settings import DEFAULT_TOKEN_PATTERN, Settings, option_label
from tfidf_spark.text import segmenters
from tfidf_spark.text.folding import Folding, fold
from tfidf_spark.text.libraries import SEGMENTER_PACKAGES, Libraries, installed_libraries, require_libraries
from tfidf_spark.text.memo import WordMemo
from tfidf_spark.text.ngrams import char_ngrams, char_wb_ngrams, word_ngrams
from tfidf_spark.text.pairs import words_and_pairs
from tfidf_spark.text.patterns import as_runs, tokenizer
from tfidf_spark.text.token_lists import TokenLists

_last = threading.local()


class Analyzer:
    """Options resolved once. It remembers what Python made of each word, so one thread uses it at a time."""

    def __init__(self, settings: Settings, libraries: Libraries) -> None:
        """`libraries` are the versions that the terms must come from."""
        installed_libraries(settings)  # names a missing extra
        require_libraries(libraries)
        self._settings, self.ngram_range = settings, settings.ngram_range
        unicode, pairs = settings.tokenizer in ("unicode", "cjk"), settings.tokenizer == "cjk"
        self._folding = Folding(
            settings.lowercase, settings.strip_accents, nfkc=unicode, marks_in_words=unicode, pairs=pairs
        )
        self._find_words = words_and_pairs if pairs else tokenizer(settings.token_pattern)
        self._stop_words = TermTable.over(from_strings(settings.stop_words).to_arrow()) if settings.stop_words else None
        self._stem = _stemmer(settings.stemmer) if settings.stemmer else None

    def __call__(self, documents: Spans, queries: bool = False) -> Tokens:
        """The terms of each document. When hashing, a term is the four bytes of its column."""
        return self.hashed(self.terms(documents, queries))

    def terms(self, documents: Spans, queries: bool = False) -> Tokens:
        settings = self._settings
        if settings.analyzer != "word":
            if isinstance(documents, TokenLists):
                raise UserError(
                    f"{option_label('analyzer')} {settings.analyzer} needs text, but the column holds lists of tokens."
                )
            ngrams = char_ngrams if settings.analyzer == "char" else char_wb_ngrams
            return ngrams(fold(documents, self._folding), settings.ngram_range)
        tokens = documents.tokens() if isinstance(documents, TokenLists) else self._words(documents, queries)
        if self._stop_words:
            tokens = tokens.where(self._stop_words.find(tokens.spans) < 0)
        if self._stem:
            tokens = self._stem(tokens)
        return tokens if settings.ngram_range == (1, 1) else word_ngrams(tokens, settings.ngram_range)

    def hashed(self, terms: Tokens) -> Tokens:
        if columns := self._settings.hash_features:
            return Tokens(from_bytes(hashed_columns(terms.spans, columns)), terms.indptr)
        return terms

    def _words(self, documents: Spans, queries: bool) -> Tokens:
        """Before stop words, stems and n-grams."""
        settings = self._settings
        if settings.tokenizer in SEGMENTER_PACKAGES:
            # Folding comes second: stripping accents would take Hangul and kana apart before they were read.
            segmenter = segmenters.segmenter(settings.tokenizer, settings.user_words or (), settings.parts_of_speech)
            tokens = tokens_from_lists(map(segmenter.of_query if queries else segmenter, documents.to_strings()))
            folded = fold(tokens.spans, self._folding).documents
            return Tokens(folded, tokens.indptr).where(folded.ends > folded.starts)
        return self._find_words(fold(documents, self._folding))


def calls_python(settings: Settings) -> bool:
    """Whether a segmenter or `re` finds the words, and no kernel."""
    by_re = settings.token_pattern != DEFAULT_TOKEN_PATTERN and not as_runs(settings.token_pattern)
    return by_re or settings.tokenizer in SEGMENTER_PACKAGES


def lasting_analyzer(settings: Settings, libraries: Libraries) -> Analyzer:
    """The calling thread's last analyzer if its options are these, so that the next task or text finds words known."""
    options = settings.values("analysis"), libraries
    if getattr(_last, "options", None) != options:
        _last.analyzer, _last.options = Analyzer(settings, libraries), options
    analyzer: Analyzer = _last.analyzer
    return analyzer


def _stemmer(language: str) -> WordMemo:
    import Stemmer

    stem = Stemmer.Stemmer(language, 0).stemWords
    return WordMemo(lambda words: Tokens(from_strings(stem(words.to_strings())), np.arange(words.size + 1)))


class TermsOf:
    """An analyzer in the form that scikit-learn takes: a picklable function from one text to its terms."""

    def __init__(self, settings: Settings, libraries: Libraries) -> None:
        self._options, self._libraries = settings.values("analysis"), dict(libraries)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._options, self._libraries = state["_options"], state.get("_libraries", {})

    def __call__(self, text: str) -> list[str]:
        return (
            lasting_analyzer(Settings.stored(self._options), self._libraries)
            .terms(from_strings([text]))
            .spans.to_strings()
        )
