"""Call Python once for each distinct word, not once for each token."""

from collections.abc import Callable

import numpy as np

from tfidf_spark.kernels.arrays import grown
from tfidf_spark.kernels.jit import Array, ahead, kernel, prefetch
from tfidf_spark.kernels.spans import PADDING, Spans, Tokens
from tfidf_spark.kernels.term_table import TermTable

_MOST_WORDS = 2_000_000


class WordMemo:
    """Replaces each word by the tokens that a function makes of it. For one thread at a time."""

    def __init__(self, tokens_of: Callable[[Spans], Tokens]) -> None:
        self._tokens_of = tokens_of
        self._forget()

    def __call__(self, words: Tokens) -> Tokens:
        if self._words.size > _MOST_WORDS:
            self._forget()
        known = self._words.size
        try:
            numbers = self._words.add(words.spans)
            if self._words.size > known:
                self._learn(known)
        except BaseException:  # as after Ctrl-C in a notebook; the next call must not find words without tokens
            self._forget()
            raise
        firsts, places = np.empty(len(numbers), np.int64), np.zeros(len(numbers) + 1, np.int64)
        _place_tokens(numbers, self._first_token, firsts, places)
        starts, ends = np.empty(places[-1], np.int64), np.empty(places[-1], np.int64)
        _list_tokens(firsts, places, self._offsets, starts, ends)
        return Tokens(Spans(self._data, starts, ends), places[words.indptr])

    def _forget(self) -> None:
        self._words = TermTable()
        # The tokens of all words lie end to end in `_data`. Those of word w are from _first_token[w] to the next.
        self._first_token, self._offsets = np.zeros(1, np.int64), np.zeros(1, np.int64)
        self._data = np.zeros(PADDING, np.uint8)

    def _learn(self, known: int) -> None:
        new = self._tokens_of(self._words.terms.take(slice(known, None)))
        data, offsets = new.spans.packed()
        tokens = self._first_token[known]
        used = self._offsets[tokens]
        self._first_token = _written(self._first_token, known, new.indptr + tokens)
        self._offsets = _written(self._offsets, tokens, offsets + used)
        self._data = _written(self._data, used, data)


def _written(array: Array, start: int, values: Array) -> Array:
    array = grown(array, start + len(values))
    array[start : start + len(values)] = values
    return array


@kernel
def _place_tokens(numbers: Array, first_token: Array, firsts: Array, places: Array) -> None:
    for word in range(len(numbers)):
        prefetch(first_token, ahead(numbers, word))
        firsts[word] = first_token[numbers[word]]
        places[word + 1] = places[word] + first_token[numbers[word] + 1] - firsts[word]


@kernel
def _list_tokens(firsts: Array, places: Array, offsets: Array, starts: Array, ends: Array) -> None:
    for word in range(len(firsts)):
        prefetch(offsets, ahead(firsts, word))
        token, place = firsts[word], places[word]
        while place < places[word + 1]:
            starts[place], ends[place] = offsets[token], offsets[token + 1]
            token, place = token + 1, place + 1
