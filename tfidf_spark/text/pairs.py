"""The tokens of `--tokenizer cjk`: words where spaces mark them, and overlapping pairs of characters elsewhere."""

import numpy as np

from tfidf_spark.kernels.jit import Array, kernel
from tfidf_spark.kernels.spans import Spans, Tokens
from tfidf_spark.text.folding import PAIRED, PAIRED_AND_SINGLE, WORD, Folded
from tfidf_spark.text.utf8 import width


def words_and_pairs(folded: Folded) -> Tokens:
    documents, most = folded.documents, len(folded.classes)
    starts, ends, indptr = np.empty(most, np.int64), np.empty(most, np.int64), np.zeros(documents.size + 1, np.int64)
    _list_tokens(*documents, folded.classes, starts, ends, indptr)
    return Tokens(Spans(documents.data, starts[: indptr[-1]], ends[: indptr[-1]]), indptr)


@kernel
def _list_tokens(
    data: Array, document_starts: Array, document_ends: Array, classes: Array, starts: Array, ends: Array, indptr: Array
) -> None:
    """A space follows each document. A token is written before it is known to count, which saves a branch."""
    count = 0
    for row in range(len(document_starts)):
        start, before = document_starts[row], 0
        while start < document_ends[row]:
            kind, after = classes[np.uint64(start)], start + width(data[np.uint64(start)])
            end = after
            if kind == WORD:
                while classes[np.uint64(end)] == WORD:
                    end += 1
            following = classes[np.uint64(end)]
            # A lone character counts if it touches another script, as the digit in 제1공장 does.
            is_lone = (kind == WORD) | ((kind == PAIRED) & (before < PAIRED) & (following < PAIRED))
            starts[np.uint64(count)], ends[np.uint64(count)] = start, end
            count += (end > after) | (kind == PAIRED_AND_SINGLE) | (is_lone & (max(before, following) >= WORD))
            starts[np.uint64(count)], ends[np.uint64(count)] = start, after + width(data[np.uint64(after)])
            count += (kind >= PAIRED) & (following >= PAIRED)
            start, before = end, kind
        indptr[row + 1] = count
