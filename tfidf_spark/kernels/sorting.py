"""Sort terms by code point, which is the order of their UTF-8 bytes."""

import numpy as np
import pyarrow.compute as pc

from tfidf_spark.kernels.hashing import low_bytes
from tfidf_spark.kernels.jit import PREFETCH_DISTANCE, Array, ahead, inlined, kernel, load8, prefetch, swap_bytes
from tfidf_spark.kernels.spans import Spans

_SHORTEST_RUN = 500  # on average, for a merge to beat a sort
_FEW_TIES = 2000
_MOST_DEPTH = 64


def sort_order(terms: Spans) -> Array:
    """The permutation that sorts the terms. Long sorted runs, as reducers deliver them, are only merged."""
    edges = np.empty(terms.size // _SHORTEST_RUN + 2, np.int64)
    if not (runs := _list_runs(*terms, edges)):
        return _sort_by_keys(terms)
    order = np.empty(terms.size, np.int64)
    _merge_runs(*terms, edges[:runs].copy(), edges[1 : runs + 1], order)
    return order


def _sort_by_keys(terms: Spans) -> Array:
    """NumPy sorts integers many times faster than Arrow sorts strings. So each round sorts the terms that still tie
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
    ranked: Array = np.from_dlpack(pc.sort_indices(terms.to_arrow(members)))
    order[tied] = members[ranked]
    return order


@inlined
def _leading_bytes(data: Array, start: int, end: int) -> np.uint64:
    """Up to eight, as an integer that sorts as they do."""
    return np.uint64(swap_bytes(low_bytes(load8(data, start), min(end - start, 8))))


@kernel
def _append_bytes(data: Array, starts: Array, ends: Array, members: Array, depth: int, width: int, keys: Array) -> None:
    for i in range(len(members)):
        prefetch(starts, ahead(members, i + PREFETCH_DISTANCE))
        prefetch(data, starts[ahead(members, i)])
        end = ends[members[i]]
        following = _leading_bytes(data, min(starts[members[i]] + depth, end), end) >> np.uint64(64 - 8 * width)
        keys[i] = following if width == 8 else keys[i] << np.uint64(8 * width) | following


@inlined
def _precedes(data: Array, starts: Array, ends: Array, one: int, other: int) -> bool:
    ours, theirs = starts[one], starts[other]
    while ours < ends[one] and theirs < ends[other]:
        left, right = _leading_bytes(data, ours, ends[one]), _leading_bytes(data, theirs, ends[other])
        if left != right:
            return bool(left < right)
        ours, theirs = ours + 8, theirs + 8
    return bool(ends[one] - ours < ends[other] - theirs)


@kernel
def _list_runs(data: Array, starts: Array, ends: Array, edges: Array) -> int:
    """List the edges of the ascending runs. Returns how many runs there are, or 0 if they do not fit."""
    runs = edges[0] = 0
    for i in range(1, len(starts) + 1):
        if i == len(starts) or _precedes(data, starts, ends, i, i - 1):
            runs += 1
            if runs == len(edges):
                return 0
            edges[runs] = i
    return runs


@inlined
def _sift_down(data: Array, starts: Array, ends: Array, heads: Array, stops: Array, place: int, runs: int) -> None:
    while 2 * place + 1 < runs:
        child = 2 * place + 1
        child += child + 1 < runs and _precedes(data, starts, ends, heads[child + 1], heads[child])
        if not _precedes(data, starts, ends, heads[child], heads[place]):
            return
        heads[place], heads[child], stops[place], stops[child] = heads[child], heads[place], stops[child], stops[place]
        place = child


@kernel
def _merge_runs(data: Array, starts: Array, ends: Array, heads: Array, stops: Array, order: Array) -> None:
    """The unfinished runs form a heap, with the run whose next term sorts first on top."""
    runs = len(heads)
    for place in range(runs // 2, -1, -1):
        _sift_down(data, starts, ends, heads, stops, place, runs)
    for i in range(len(order)):
        order[i] = heads[0]
        heads[0] += 1
        if heads[0] == stops[0]:
            runs -= 1
            heads[0], stops[0] = heads[runs], stops[runs]
        _sift_down(data, starts, ends, heads, stops, 0, runs)
