"""Hashes of spans."""

import numpy as np

from tfidf_spark.kernels.jit import Array, inlined, kernel, load8
from tfidf_spark.kernels.spans import Spans

MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_OTHER_MULTIPLIER = np.uint64(0xD6E8FEB86659FD93)


@inlined
def low_bytes(word: np.uint64, count: int) -> np.uint64:
    """The first `count` bytes of a little-endian word, for a count from 0 to 8."""
    half = np.uint64(4 * count)  # a shift by 64 is undefined
    return word & ~(np.uint64(0xFFFFFFFFFFFFFFFF) << half << half)


@inlined
def mix(state: np.uint64, word: np.uint64) -> np.uint64:
    product = (state ^ word) * MULTIPLIER
    return (product ^ (product >> np.uint64(32))) * _OTHER_MULTIPLIER


@inlined
def _absorb(state: np.uint64, word: np.uint64) -> np.uint64:
    state = mix(state, word)
    return state ^ state >> np.uint64(29)


@inlined
def _finish(state: np.uint64, data: Array, start: int, end: int) -> np.uint64:
    for position in range(start, end, 8):
        state = _absorb(state, low_bytes(load8(data, position), min(end - position, 8)))
    return state


@inlined
def digest(data: Array, start: int, end: int) -> np.uint64:
    return _finish(np.uint64(end - start) * _OTHER_MULTIPLIER, data, start, end)


def digests(spans: Spans) -> Array:
    """A 64-bit hash of each span. Segments store these, so the function is part of the index format."""
    out = np.empty(spans.size, np.uint64)
    _digests(*spans, out)
    return out


@kernel
def _digests(data: Array, starts: Array, ends: Array, out: Array) -> None:
    """Each step of a hash waits for the last. So two spans are under way, and the one that ends hands its place on."""
    if len(starts) == 0:
        return
    held, position, state = 0, starts[0], np.uint64(ends[0] - starts[0]) * _OTHER_MULTIPLIER
    for i in range(1, len(starts)):
        start, other = starts[i], np.uint64(ends[i] - starts[i]) * _OTHER_MULTIPLIER
        together = min(ends[held] - position, ends[i] - start) & ~7
        for done in range(0, together, 8):
            state, other = _absorb(state, load8(data, position + done)), _absorb(other, load8(data, start + done))
        position, start = position + together, start + together
        if ends[held] - position < 8:
            out[held] = _finish(state, data, position, ends[held])
            held, position, state = i, start, other
        else:
            out[i] = _finish(other, data, start, ends[i])
    out[held] = _finish(state, data, position, ends[held])


def hashed_columns(terms: Spans, columns: int) -> Array:
    """The column that scikit-learn's HashingVectorizer gives each term."""
    return columns_of(murmur_hashes(terms), columns)


def murmur_hashes(terms: Spans) -> Array:
    """MurmurHash3 (x86, 32 bits, seed 0), read as signed numbers."""
    out = np.empty(terms.size, np.int32)
    _murmur_hashes(*terms, out)
    return out


def columns_of(hashes: Array, columns: int) -> Array:
    return (np.abs(hashes).view(np.uint32) % np.uint32(columns)).view(np.int32)


@inlined
def _rotate(word: np.uint32, bits: int) -> np.uint32:
    return np.uint32(word << bits | word >> (32 - bits))


@inlined
def _scramble(block: np.uint32) -> np.uint32:
    return np.uint32(_rotate(np.uint32(block * 0xCC9E2D51), 15) * 0x1B873593)


@kernel
def _murmur_hashes(data: Array, starts: Array, ends: Array, out: Array) -> None:
    for i in range(len(starts)):
        position, end, state = starts[i], ends[i], np.uint32(0)
        while position + 4 <= end:
            state = np.uint32(
                _rotate(np.uint32(state ^ _scramble(np.uint32(load8(data, position)))), 13) * 5 + 0xE6546B64
            )
            position += 4
        tail = _scramble(np.uint32(low_bytes(load8(data, position), end - position)))
        state = np.uint32(state ^ tail ^ np.uint32(end - starts[i]))
        state = np.uint32((state ^ state >> 16) * 0x85EBCA6B)
        state = np.uint32((state ^ state >> 13) * 0xC2B2AE35)
        out[i] = np.int32(state ^ state >> 16)
