"""Documents that come as lists of tokens.

They travel like texts, in a binary column: each token is followed by a byte that UTF-8 never has.
"""

import numpy as np
import pyarrow as pa

from tfidf_spark.kernels.jit import Array
from tfidf_spark.kernels.spans import Spans, Tokens

ENCODED = pa.large_binary()
_END = 0xFF


class TokenLists(Spans):
    """Encoded documents, side by side from the start of the buffer."""

    def tokens(self) -> Tokens:
        ends = np.flatnonzero(self.data[: self.ends[-1]] == _END)
        return Tokens(Spans(self.data, np.append(0, ends + 1)[:-1], ends), np.append(0, ends.searchsorted(self.ends)))


def encode(tokens: Tokens, present: Array | None = None) -> pa.LargeBinaryArray:
    """`present` is false for the documents that are null."""
    data, offsets = tokens.spans.packed(gap=1)
    data[offsets[1:] - 1] = _END
    validity = None if present is None else pa.py_buffer(np.packbits(present, bitorder="little"))
    buffers = [validity, pa.py_buffer(offsets[tokens.indptr]), pa.py_buffer(data)]
    return pa.Array.from_buffers(ENCODED, len(tokens.indptr) - 1, buffers)
