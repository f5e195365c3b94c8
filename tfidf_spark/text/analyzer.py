"""Documents to terms, as the analysis options say."""

import numpy as np

from tfidf_spark.settings import DEFAULT_TOKEN_PATTERN, Settings
from tfidf_spark.text import segmenters
from tfidf_spark.text.folding import Folding, fold
from tfidf_spark.text.hashing import hashed_columns
from tfidf_spark.text.ngrams import char_ngrams, char_wb_ngrams, word_ngrams
from tfidf_spark.text.patterns import matches
from tfidf_spark.text.spans import Spans, Tokens, from_bytes, from_strings, tokens_from_lists
from tfidf_spark.text.term_table import TermTable, grown
from tfidf_spark.text.words import words

_MOST_REMEMBERED_WORDS = 2_000_000


class Analyzer:
    """Options resolved once. It remembers the words that it has stemmed, so one thread uses it at a time."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        unicode = settings.tokenizer == "unicode"
        self._folding = Folding(settings.lowercase, settings.strip_accents, nfkc=unicode, marks_in_words=unicode)
        self._filter = _WordFilter(settings) if settings.stop_words or settings.stemmer else None

    def __call__(self, documents: Spans) -> Tokens:
        """The terms of each document. When hashing, a term is the four bytes of its column."""
        return self.hashed(self.terms(documents))

    def terms(self, documents: Spans) -> Tokens:
        settings = self._settings
        if settings.analyzer != "word":
            ngrams = char_ngrams if settings.analyzer == "char" else char_wb_ngrams
            return ngrams(fold(documents, self._folding), settings.ngram_range)
        return self.terms_of_words(self.words(documents))

    def terms_of_words(self, tokens: Tokens) -> Tokens:
        if self._filter:
            if self._filter.size > _MOST_REMEMBERED_WORDS:
                self._filter = _WordFilter(self._settings)
            tokens = self._filter(tokens)
        return tokens if self._settings.ngram_range == (1, 1) else word_ngrams(tokens, self._settings.ngram_range)

    def hashed(self, terms: Tokens) -> Tokens:
        if columns := self._settings.hash_features:
            return Tokens(from_bytes(hashed_columns(terms.spans, columns)), terms.rows)
        return terms

    def words(self, documents: Spans) -> Tokens:
        """Before stop words, stems and n-grams."""
        settings = self._settings
        if settings.tokenizer in segmenters.PACKAGES:
            # Folding comes second: stripping accents would take Hangul and kana apart before they were read.
            tokens = tokens_from_lists(map(segmenters.segmenter(settings.tokenizer), documents.to_strings()))
            folded = fold(tokens.spans, self._folding).documents
            return Tokens(folded, tokens.rows).where(folded.ends > folded.starts)
        text = fold(documents, self._folding)
        return words(text) if settings.token_pattern == DEFAULT_TOKEN_PATTERN else matches(text, settings.token_pattern)


class _WordFilter:
    """Drops stop words and stems the rest, once for each distinct word."""

    def __init__(self, settings: Settings) -> None:
        self._words, self._stems = TermTable(), TermTable()
        self._words.add(from_strings(settings.stop_words or ()))
        self._stop_words = self._words.size  # they hold the lowest numbers
        self._stem_of = np.zeros(0, np.int32)
        self._stemmer = None
        if settings.stemmer:
            import Stemmer

            self._stemmer = Stemmer.Stemmer(settings.stemmer, 0)

    @property
    def size(self) -> int:
        return self._words.size - self._stop_words

    def __call__(self, tokens: Tokens) -> Tokens:
        known = self._words.size
        numbers = self._words.add(tokens.spans) if self._stemmer else self._words.find(tokens.spans)
        if not self._stemmer:
            return tokens.where(numbers < 0)
        if self._words.size > known:
            stems = self._stemmer.stemWords(self._words.terms.take(slice(known, None)).to_strings())
            self._stem_of = grown(self._stem_of, self._words.size)
            self._stem_of[known : self._words.size] = self._stems.add(from_strings(stems))
        kept = np.flatnonzero(numbers >= self._stop_words)
        return Tokens(self._stems.terms.take(self._stem_of[numbers[kept]]), np.searchsorted(kept, tokens.rows))


class TermsOf:
    """An analyzer in the form that scikit-learn takes: a picklable function from one text to its terms."""

    def __init__(self, settings: Settings) -> None:
        self._options = settings.values("analysis")

    def __call__(self, text: str) -> list[str]:
        return Analyzer(Settings(**self._options)).terms(from_strings([text])).spans.to_strings()
