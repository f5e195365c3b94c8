"""Sort terms by code point, which is the order of their UTF-8 bytes."""

import numpy as np
import pyarrow.compute as pc

from tfidf_spark.text.hashing import low_bytes
from tfidf_spark.text.jit import Array, kernel, load8, swap_bytes
from tfidf_spark.text.spans import Spans

_FEW_TIES = 2000
_MOST_DEPTH = 64


def sort_order(terms: Spans) -> Array:
    """The permutation that sorts the terms.

    NumPy sorts integers many times faster than Arrow sorts strings. So each round sorts the terms that still tie
    by one integer, made of their group and their next few bytes, and Arrow settles the last ties.
    """
    order = np.arange(terms.size)
    tied, groups, depth = np.arange(terms.size), np.zeros(terms.size, np.uint64), 0
    while len(tied) > _FEW_TIES and depth < _MOST_DEPTH:
        width = (64 - int(groups[-1]).bit_length()) // 8
        members, keys = order[tied], groups
        _append_bytes(*terms, members, depth, width, keys)
        ranking = keys.argsort()
        order[tied], keys = members[ranking], keys[ranking]
        repeats = np.concatenate([[False], keys[1:] == keys[:-1]])
        still_tied = repeats | np.append(repeats[1:], False)
        tied, groups = tied[still_tied], np.cumsum(~repeats[still_tied], dtype=np.uint64)
        depth += width
    members = order[tied]
    ranked: Array = np.from_dlpack(pc.sort_indices(terms.take(members).to_arrow()))
    order[tied] = members[ranked]
    return order


@kernel
def _append_bytes(data: Array, starts: Array, ends: Array, members: Array, depth: int, width: int, keys: Array) -> None:
    for i in range(len(members)):
        end = ends[members[i]]
        start = min(starts[members[i]] + depth, end)
        following = swap_bytes(low_bytes(load8(data, start), min(end - start, 8))) >> np.uint64(64 - 8 * width)
        keys[i] = following if width == 8 else keys[i] << np.uint64(8 * width) | following
