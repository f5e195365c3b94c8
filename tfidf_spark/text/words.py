"""Find the words of folded text."""

import numpy as np

from tfidf_spark.kernels.jit import Array, bytes_above, kernel, trailing_zeros
from tfidf_spark.kernels.spans import PADDING, Spans, Tokens
from tfidf_spark.text.folding import SPACE, WORD, Folded
from tfidf_spark.text.utf8 import width


def words(folded: Folded) -> Tokens:
    r"""Runs of two or more word characters: the matches of `\b\w\w+\b`."""
    return runs(folded.documents, folded.classes & WORD, keep_single=False)


def split_on_space(folded: Folded) -> Tokens:
    """The result of `str.split()`."""
    inside = ~folded.classes & SPACE
    inside[-PADDING:] = 0
    return runs(folded.documents, inside, keep_single=True)


def runs(documents: Spans, inside: Array, keep_single: bool) -> Tokens:
    """The runs of bytes that are `inside`; those of one character only with `keep_single`."""
    edges = np.empty(len(inside), np.uint32)
    count = _list_edges(inside, edges) // 2
    starts, ends = np.empty(count, np.int64), np.empty(count, np.int64)
    indptr = np.zeros(documents.size + 1, np.int64)
    kept = _pair_edges(documents.data, documents.ends, edges[: 2 * count], keep_single, starts, ends, indptr)
    return Tokens(Spans(documents.data, starts[:kept], ends[:kept]), indptr)


@kernel
def _list_edges(inside: Array, edges: Array) -> int:
    """List where `inside` turns on and off. It must end in PADDING zeros, after the zero that ends a document."""
    count, before = 0, np.uint64(0)
    for block in range(0, len(inside) - PADDING, 64):
        bits = bytes_above(inside, block, 0)
        changes = bits ^ (bits << np.uint64(1) | before)
        before = bits >> np.uint64(63)
        while changes:
            edges[np.uint64(count)] = block + trailing_zeros(changes)
            count += 1
            changes &= changes - np.uint64(1)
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
