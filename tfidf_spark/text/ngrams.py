"""N-grams as overlapping spans: once units lie side by side in a buffer, an n-gram needs no copy."""

import numpy as np

from tfidf_spark.text.arrays import offsets_of
from tfidf_spark.text.folding import SPACE, Folded
from tfidf_spark.text.jit import Array, kernel
from tfidf_spark.text.spans import PADDING, Spans, Tokens
from tfidf_spark.text.utf8 import width
from tfidf_spark.text.words import split_on_space


def word_ngrams(tokens: Tokens, ngram_range: tuple[int, int]) -> Tokens:
    data, offsets = tokens.spans.packed(gap=1)
    return _ngrams(Tokens(Spans(data, offsets[:-1], offsets[1:] - 1), tokens.rows), ngram_range)


def char_ngrams(folded: Folded, ngram_range: tuple[int, int]) -> Tokens:
    """N-grams of each document, after every run of two or more white spaces became one space."""
    data = np.empty_like(folded.documents.data)
    edges, rows = np.zeros(len(data), np.int64), np.zeros(folded.documents.size + 1, np.int64)
    _list_characters(*folded.documents, folded.classes, False, data, edges, rows)
    return _ngrams(Tokens(Spans(data, edges[:-1], edges[1:]), rows), ngram_range)


def char_wb_ngrams(folded: Folded, ngram_range: tuple[int, int]) -> Tokens:
    """N-grams of each word with a space on both sides. A word too short for any counts once, whole."""
    words = split_on_space(folded)
    data = np.empty(len(folded.classes) + words.spans.size + PADDING, np.uint8)
    edges, rows = np.zeros(len(data), np.int64), np.zeros(words.spans.size + 1, np.int64)
    _list_characters(*words.spans, folded.classes, True, data, edges, rows)
    grams = _ngrams(Tokens(Spans(data, edges[:-1], edges[1:]), rows), ngram_range, keep_short=True)
    return Tokens(grams.spans, grams.rows[words.rows])


def _ngrams(units: Tokens, ngram_range: tuple[int, int], keep_short: bool = False) -> Tokens:
    shortest, longest = ngram_range
    lengths = np.diff(units.rows)
    sizes = np.maximum(np.minimum(lengths, longest) - shortest + 1, 0)
    grams = sizes * (lengths - shortest + 1) - sizes * (sizes - 1) // 2
    rows = offsets_of(np.maximum(grams, 1) if keep_short else grams)
    starts, ends = np.empty(rows[-1], np.int64), np.empty(rows[-1], np.int64)
    _list_ngrams(units.spans.starts, units.spans.ends, units.rows, shortest, longest, keep_short, starts, ends)
    return Tokens(Spans(units.spans.data, starts, ends), rows)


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
