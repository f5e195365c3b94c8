"""N-grams as overlapping spans: once units lie side by side in a buffer, an n-gram needs no copy."""

import numpy as np

from tfidf_spark.errors import UserError
from tfidf_spark.kernels.arrays import offsets_of
from tfidf_spark.kernels.jit import Array, kernel
from tfidf_spark.kernels.spans import PADDING, Spans, Tokens
from tfidf_spark.settings import option_label
from tfidf_spark.text.folding import SPACE, Folded
from tfidf_spark.text.utf8 import width
from tfidf_spark.text.words import split_on_space

# A document's n-grams may take USUAL_GROWTH times its bytes, or _LEAST_LIMIT bytes if that is more.
USUAL_GROWTH = 64
_LEAST_LIMIT = 2**26


def growth(ngram_range: tuple[int, int]) -> int:
    """How many n-grams a unit can be part of."""
    shortest, longest = ngram_range
    return (shortest + longest) * (longest - shortest + 1) // 2


def units_in_ngrams(lengths: Array, ngram_range: tuple[int, int]) -> Array:
    """For sequences of these lengths, the sum of n * (length - n + 1) over the range."""

    def up_to(n: int) -> Array:
        last = np.minimum(lengths, min(n, 2**31)).astype(np.float64)
        sums: Array = last * (last + 1) * (3 * lengths - 2 * last + 2) / 6
        return sums

    sums: Array = up_to(ngram_range[1]) - up_to(ngram_range[0] - 1)
    return sums


def word_ngrams(tokens: Tokens, ngram_range: tuple[int, int]) -> Tokens:
    data, offsets = tokens.spans.packed(gap=1)
    return _ngrams(Tokens(Spans(data, offsets[:-1], offsets[1:] - 1), tokens.indptr), ngram_range)


def char_ngrams(folded: Folded, ngram_range: tuple[int, int]) -> Tokens:
    """N-grams of each document, after every run of two or more white spaces became one space."""
    data = np.empty_like(folded.documents.data)
    edges, indptr = np.zeros(len(data), np.int64), np.zeros(folded.documents.size + 1, np.int64)
    _list_characters(*folded.documents, folded.classes, False, data, edges, indptr)
    return _ngrams(Tokens(Spans(data, edges[:-1], edges[1:]), indptr), ngram_range)


def char_wb_ngrams(folded: Folded, ngram_range: tuple[int, int]) -> Tokens:
    """N-grams of each word with a space on both sides. A word too short for any counts once, whole."""
    words = split_on_space(folded)
    data = np.empty(len(folded.classes) + words.spans.size + PADDING, np.uint8)
    edges, indptr = np.zeros(len(data), np.int64), np.zeros(words.spans.size + 1, np.int64)
    _list_characters(*words.spans, folded.classes, True, data, edges, indptr)
    grams = _ngrams(Tokens(Spans(data, edges[:-1], edges[1:]), indptr), ngram_range, words.indptr)
    return Tokens(grams.spans, grams.indptr[words.indptr])


def _ngrams(units: Tokens, ngram_range: tuple[int, int], documents: Array | None = None) -> Tokens:
    """With `documents`, the rows of `units` are words, which it groups; one too short for an n-gram is kept whole."""
    keep_short = documents is not None
    shortest, longest = (min(max(length, 1), 2**31) for length in ngram_range)
    if growth(ngram_range) > USUAL_GROWTH:
        _refuse_excess(units, ngram_range, documents)
    lengths = np.diff(units.indptr)
    sizes = np.maximum(np.minimum(lengths, longest) - shortest + 1, 0)
    grams = sizes * (lengths - shortest + 1) - sizes * (sizes - 1) // 2
    indptr = offsets_of(np.maximum(grams, 1) if keep_short else grams)
    starts, ends = np.empty(indptr[-1], np.int64), np.empty(indptr[-1], np.int64)
    _list_ngrams(units.spans.starts, units.spans.ends, units.indptr, shortest, longest, keep_short, starts, ends)
    return Tokens(Spans(units.spans.data, starts, ends), indptr)


def _refuse_excess(units: Tokens, ngram_range: tuple[int, int], documents: Array | None) -> None:
    lengths = np.diff(units.indptr)
    sizes = np.diff(offsets_of((units.spans.ends - units.spans.starts)[: units.indptr[-1]])[units.indptr])
    grown = units_in_ngrams(lengths, ngram_range) * sizes / np.maximum(lengths, 1)
    if documents is not None:
        sizes, grown = (np.diff(np.append(0, np.cumsum(of_words))[documents]) for of_words in (sizes, grown))
    for row in np.flatnonzero(grown > np.maximum(USUAL_GROWTH * sizes, _LEAST_LIMIT)):
        raise UserError(
            f"The n-grams of a document of {sizes[row]:,.0f} bytes would take {grown[row] / 2**20:,.0f} MiB. "
            f"The limit is {_LEAST_LIMIT >> 20} MiB or {USUAL_GROWTH} times the document, whichever is more. "
            f"Narrow {option_label('ngram_range')}."
        )


@kernel
def _list_ngrams(
    unit_starts: Array, unit_ends: Array, groups: Array, shortest: int, longest: int, keep_short: bool,
    starts: Array, ends: Array,
) -> None:  # fmt: skip
    count = 0
    for group in range(len(groups) - 1):
        first, length = groups[group], groups[group + 1] - groups[group]
        for n in range(min(shortest, length) if keep_short else shortest, min(longest, length) + 1):
            unit = first
            while unit + n <= first + length:
                starts[np.uint64(count)] = unit_starts[np.uint64(unit)]
                ends[np.uint64(count)] = unit_ends[np.uint64(unit + n - 1)]
                count += 1
                unit += 1


@kernel
def _list_characters(
    data: Array, starts: Array, ends: Array, classes: Array, pad: bool, out: Array, edges: Array, groups: Array
) -> None:
    """Copy each span to `out`, runs of white space squeezed. Character i there is out[edges[i]:edges[i + 1]]."""
    written = count = 0
    for group in range(len(starts)):
        read, end = starts[group], ends[group]
        if pad:
            out[written], edges[count] = 32, written
            written, count = written + 1, count + 1
        while read < end:
            after = read + width(data[read])
            edges[count] = written
            count += 1
            if classes[read] == SPACE and after < end and classes[after] == SPACE:
                while read < end and classes[read] == SPACE:
                    read += 1
                out[written] = 32
                written += 1
            else:
                while read < after:
                    out[written] = data[read]
                    written, read = written + 1, read + 1
        if pad:
            out[written], edges[count] = 32, written
            written, count = written + 1, count + 1
        groups[group + 1] = count
    edges[count] = written
