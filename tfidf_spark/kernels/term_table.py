"""A hash table that numbers terms in the order in which they first appear."""

import numpy as np
import pyarrow as pa

from tfidf_spark.kernels.arrays import grown
from tfidf_spark.kernels.hashing import digest, low_bytes, mix
from tfidf_spark.kernels.jit import Array, inlined, kernel, load8, prefetch, store8
from tfidf_spark.kernels.spans import PADDING, Spans, padded_buffers

_INLINE_BYTES = 15
_LONG = np.uint64(0xFF << 56)
_BLOCK = 256  # terms whose cache misses overlap


class TermTable:
    """Open addressing over 4-byte slots, at most half of them used. A slot holds a term's number plus one.

    A term's key is two words. Up to 15 bytes, they are its bytes and length, so equal keys mean equal terms. For a
    longer term they are its first bytes and a digest, and a match is confirmed against the stored bytes.
    """

    def __init__(self, expected: int = 0) -> None:
        self.size = 0
        self._slots = np.zeros(max(1024, 1 << (2 * expected + 2 * _BLOCK).bit_length()), np.uint32)
        self._keys = np.zeros((expected + _BLOCK, 2), np.uint64)
        self._offsets = np.zeros(expected + _BLOCK + 1, np.int64)
        self._data = np.zeros(4096, np.uint8)

    @classmethod
    def over(cls, terms: pa.Array) -> "TermTable":
        """A table for finding distinct terms. It shares their buffers, so nothing may be added."""
        table = cls(len(terms))
        table.size, (table._data, table._offsets) = len(terms), padded_buffers(terms)
        _list_keys(*table.terms, table._keys)
        _rehash(table._keys[: table.size], table._slots)
        return table

    @property
    def terms(self) -> Spans:
        return Spans(self._data, self._offsets[: self.size], self._offsets[1 : self.size + 1])

    @property
    def term_bytes(self) -> int:
        return int(self._offsets[self.size])

    def add(self, terms: Spans) -> Array:
        """The number of each term, new ones included."""
        return self._number(terms, True)

    def find(self, terms: Spans) -> Array:
        """The number of each term, or -1. Threads may call this at once."""
        return self._number(terms, False)

    def _number(self, terms: Spans, insert: bool) -> Array:
        numbers, done = np.empty(terms.size, np.int32), 0
        scratch = np.empty((_BLOCK, 3), np.uint64), np.empty(_BLOCK, np.int64)
        while True:
            state = (self._slots, self._keys, self._offsets, self._data)
            done, self.size = _number_terms(*terms, done, insert, *state, self.size, *scratch, numbers)
            if done == terms.size:
                return numbers
            self._make_room(int(terms.ends[done] - terms.starts[done]))

    def _make_room(self, length: int) -> None:
        self._keys = grown(self._keys, self.size + 1)
        self._offsets = grown(self._offsets, len(self._keys) + 1)
        self._data = grown(self._data, self.term_bytes + length + PADDING)
        if 2 * self.size >= len(self._slots):
            self._slots = np.zeros(len(self._slots) * (4 if len(self._slots) < 2**23 else 2), np.uint32)
            _rehash(self._keys[: self.size], self._slots)


@inlined
def _home(first: np.uint64, second: np.uint64, mask: np.uint64) -> np.uint64:
    return (mix(first, second * np.uint64(0xFF51AFD7ED558CCD)) >> np.uint64(32)) & mask


@kernel
def _rehash(keys: Array, slots: Array) -> None:
    mask = np.uint64(len(slots) - 1)
    for number in range(len(keys)):
        ahead = min(number + 16, len(keys) - 1)
        prefetch(slots, _home(keys[ahead, 0], keys[ahead, 1], mask))
        slot = _home(keys[number, 0], keys[number, 1], mask)
        while slots[slot]:
            slot = (slot + np.uint64(1)) & mask
        slots[slot] = number + 1


@inlined
def _key(data: Array, start: int, length: int) -> tuple[np.uint64, np.uint64]:
    first = low_bytes(load8(data, start), min(length, 8))
    if length > _INLINE_BYTES:
        return first, digest(data, start, start + length) | _LONG
    return first, low_bytes(load8(data, start + 8), max(length - 8, 0)) | np.uint64(length << 56)


@kernel
def _list_keys(data: Array, starts: Array, ends: Array, keys: Array) -> None:
    for i in range(len(starts)):
        keys[i, 0], keys[i, 1] = _key(data, starts[i], ends[i] - starts[i])


@inlined
def _same_bytes(data: Array, start: int, length: int, stored: Array, stored_start: int, stored_end: int) -> bool:
    """For terms of eight bytes or more."""
    if stored_end - stored_start != length:
        return False
    for done in range(0, length - 8, 8):
        if load8(data, start + done) != load8(stored, stored_start + done):
            return False
    return bool(load8(data, start + length - 8) == load8(stored, stored_end - 8))


@inlined
def _guess(
    data: Array, starts: Array, ends: Array, slots: Array, keys: Array, block: Array, numbers: Array, unsure: Array
) -> int:
    """Give each term the number in its home slot, and list those for which that may be wrong. Returns how many.

    No loop here branches on what it loads, so their cache misses overlap. `block` gets each term's key and home.
    """
    mask, count = np.uint64(len(slots) - 1), 0
    for i in range(len(starts)):
        first, second = _key(data, starts[i], ends[i] - starts[i])
        block[i, 0], block[i, 1], block[i, 2] = first, second, _home(first, second, mask)
        prefetch(slots, block[i, 2])
    for i in range(len(starts)):
        numbers[i] = np.int64(slots[block[i, 2]]) - 1
        prefetch(keys, 2 * max(numbers[i], 0))
    for i in range(len(starts)):
        number = np.uint64(max(numbers[i], 0))
        differs = (keys[number, 0] ^ block[i, 0]) | (keys[number, 1] ^ block[i, 1]) != 0
        unsure[np.uint64(count)] = i
        count += differs | (numbers[i] < 0) | (block[i, 1] >= _LONG)
    return count


@inlined
def _probe(
    data: Array, start: int, end: int, key: Array, slots: Array, keys: Array, offsets: Array, stored: Array
) -> np.uint64:
    """The slot that holds the term, or the free one where it belongs."""
    slot: np.uint64 = key[2]
    while slots[slot]:
        number = np.int64(slots[slot]) - 1
        if (keys[number, 0] ^ key[0]) | (keys[number, 1] ^ key[1]) == 0 and (
            key[1] < _LONG or _same_bytes(data, start, end - start, stored, offsets[number], offsets[number + 1])
        ):
            break
        slot = (slot + np.uint64(1)) & np.uint64(len(slots) - 1)
    return slot


@kernel
def _number_terms(
    data: Array, starts: Array, ends: Array, done: int, insert: bool,
    slots: Array, keys: Array, offsets: Array, stored: Array, size: int, block: Array, unsure: Array, numbers: Array,
) -> tuple[int, int]:  # fmt: skip
    """Number the terms from `done` on, until the table is full. Returns how far it came, and the table's size."""
    for base in range(done, len(starts), _BLOCK):
        stop = base + _BLOCK
        for i in unsure[: _guess(data, starts[base:stop], ends[base:stop], slots, keys, block, numbers[base:], unsure)]:
            start, end = starts[base + i], ends[base + i]
            slot = _probe(data, start, end, block[i], slots, keys, offsets, stored)
            if insert and not slots[slot]:
                used = offsets[size]
                if 2 * size >= len(slots) or size == len(keys) or used + end - start + PADDING > len(stored):
                    return base + i, size
                for copied in range(0, end - start, 8):
                    store8(stored, used + copied, load8(data, start + copied))
                keys[size, 0], keys[size, 1], offsets[size + 1] = block[i, 0], block[i, 1], used + end - start
                size += 1
                slots[slot] = size
            numbers[base + i] = np.int64(slots[slot]) - 1
    return len(starts), size
