"""Find the words of folded text."""

import numpy as np

from tfidf_spark.kernels.jit import Array, bytes_above, count_bits, kernel, trailing_zeros
from tfidf_spark.kernels.spans import PADDING, Spans, Tokens
from tfidf_spark.text.folding import SPACE, WORD, Folded
from tfidf_spark.text.utf8 import width

_ROUND = 28  # edges that are listed at once; most blocks of 64 bytes have fewer


def words(folded: Folded) -> Tokens:
    r"""Runs of two or more word characters: the matches of `\b\w\w+\b`."""
    return runs(folded.documents, folded.classes, keep_single=False, least=WORD)


def split_on_space(folded: Folded) -> Tokens:
    """The result of `str.split()`."""
    inside = ~folded.classes & SPACE
    inside[-PADDING:] = 0
    return runs(folded.documents, inside, keep_single=True)


def runs(documents: Spans, inside: Array, keep_single: bool, least: int = 1) -> Tokens:
    """The runs of bytes for which `inside` is at least `least`; those of one character only with `keep_single`."""
    edges = np.empty(len(inside), np.uint32)
    count = _list_edges(inside, least, edges) // 2
    starts, ends = np.empty(count, np.int64), np.empty(count, np.int64)
    indptr = np.zeros(documents.size + 1, np.int64)
    kept = _pair_edges(documents.data, documents.ends, edges[: 2 * count], keep_single, starts, ends, indptr)
    return Tokens(Spans(documents.data, starts[:kept], ends[:kept]), indptr)


@kernel
def _list_edges(inside: Array, least: int, edges: Array) -> int:
    """List where `inside` turns on and off. It must end in PADDING zeros, after the zero that ends a document."""
    count, before = 0, np.uint64(0)
    for block in range(0, len(inside) - PADDING, 64):
        bits = bytes_above(inside, block, least - 1)
        changes = bits ^ (bits << np.uint64(1) | before)
        before = bits >> np.uint64(63)
        place, count = count, count + count_bits(changes)
        while place < count:  # in fixed rounds, as the end of a loop over each would often be mispredicted
            for lane in range(_ROUND):
                edges[np.uint64(place + lane)] = block + trailing_zeros(changes)
                changes &= changes - np.uint64(1)
            place += _ROUND
    return count


@kernel
def _pair_edges(
    data: Array, document_ends: Array, edges: Array, keep_single: bool, starts: Array, ends: Array, indptr: Array
) -> int:
    kept = edge = 0
    for row in range(len(document_ends)):
        document_end = document_ends[row]
        while edge < len(edges) and edges[np.uint64(edge)] < document_end:
            start, end = edges[np.uint64(edge)], edges[np.uint64(edge + 1)]
            starts[np.uint64(kept)], ends[np.uint64(kept)] = start, end
            kept += int(keep_single | (np.int64(end) - np.int64(start) > width(data[start])))
            edge += 2
        indptr[row + 1] = kept
    return kept
