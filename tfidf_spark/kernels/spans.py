"""Strings as ranges of one byte buffer: the form in which kernels see documents, tokens and terms."""

from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tfidf_spark.kernels.arrays import offsets_of
from tfidf_spark.kernels.jit import PREFETCH_DISTANCE, Array, ahead, kernel, load8, prefetch, store8

PADDING = 64
_EVERY = np.zeros(0, np.int64)  # as a selection


class Spans(NamedTuple):
    """String i is data[starts[i]:ends[i]]. At least PADDING bytes follow every string, so kernels may load wide."""

    data: Array
    starts: Array
    ends: Array

    @property
    def size(self) -> int:
        return len(self.starts)

    def take(self, selection: Any) -> "Spans":
        return Spans(self.data, self.starts[selection], self.ends[selection])

    def packed(self, gap: int = 0, selection: Array = _EVERY) -> tuple[Array, Array]:
        """The bytes of the selected strings in order, each followed by `gap` spaces, and their offsets."""
        offsets = np.empty((self.size if selection is _EVERY else len(selection)) + 1, np.int64)
        _list_offsets(self.starts, self.ends, selection, gap, offsets)
        data = np.empty(offsets[-1] + PADDING, np.uint8)
        _pack(*self, selection, offsets, data)
        data[offsets[-1] :] = 0
        return data, offsets

    def to_arrow(self, selection: Array = _EVERY) -> pa.LargeBinaryArray:
        """The buffer keeps its padding, so that `from_arrow` need not copy it."""
        data, offsets = map(pa.py_buffer, self.packed(0, selection))
        return pa.Array.from_buffers(pa.large_binary(), offsets.size // 8 - 1, [None, offsets, data])

    def to_text(self, selection: Array = _EVERY) -> pa.LargeStringArray:
        return self.to_arrow(selection).view(pa.large_string())

    def to_strings(self) -> list[str]:
        return decode(self.to_arrow())


class Tokens(NamedTuple):
    """The tokens of a batch: those of document i are spans[indptr[i]:indptr[i + 1]]."""

    spans: Spans
    indptr: Array

    def where(self, kept: Array) -> "Tokens":
        positions = np.flatnonzero(kept)
        return Tokens(self.spans.take(positions), np.searchsorted(positions, self.indptr))


@kernel
def _list_offsets(starts: Array, ends: Array, selection: Array, gap: int, offsets: Array) -> None:
    total = offsets[0] = 0
    for i in range(len(offsets) - 1):
        string = np.uint64(selection[i] if len(selection) else i)
        total += ends[string] - starts[string] + gap
        offsets[i + 1] = total


@kernel
def _pack(data: Array, starts: Array, ends: Array, selection: Array, offsets: Array, out: Array) -> None:
    for i in range(len(offsets) - 1):
        if len(selection):
            prefetch(data, starts[ahead(selection, i)])
            prefetch(starts, ahead(selection, i + PREFETCH_DISTANCE))
        string = np.uint64(selection[i] if len(selection) else i)
        start, length = starts[string], ends[string] - starts[string]
        store8(out, offsets[i], load8(data, start))
        store8(out, offsets[i] + 8, load8(data, start + 8))  # most strings end here, without a branch
        for done in range(16, length, 8):
            store8(out, offsets[i] + done, load8(data, start + done))
        out[offsets[i] + length] = 32


def from_bytes(data: Array) -> Spans:
    """Each element of a numeric array as a string of its bytes."""
    offsets = np.arange(len(data) + 1) * data.itemsize
    return Spans(np.concatenate([data.view(np.uint8), np.zeros(PADDING, np.uint8)]), offsets[:-1], offsets[1:])


def from_strings(strings: Iterable[str]) -> Spans:
    # Python allows lone surrogates and so does scikit-learn. Their three bytes sort and decode like any others.
    encoded = [str.encode(string, "utf-8", "surrogatepass") for string in strings]
    offsets = offsets_of(np.fromiter(map(len, encoded), np.int64, len(encoded)))
    encoded.append(bytes(PADDING))
    return Spans(np.frombuffer(bytearray().join(encoded), np.uint8), offsets[:-1], offsets[1:])


def tokens_from_lists(documents: Iterable[Iterable[str]]) -> Tokens:
    """Tokens are many and short, so they are encoded together."""
    lists = [tokens if isinstance(tokens, list) else list(tokens) for tokens in documents]
    tokens = list(chain.from_iterable(lists))
    data = from_strings(["".join(tokens)]).data
    offsets = offsets_of(np.fromiter(map(len, tokens), np.int64, len(tokens)))
    if offsets[-1] + PADDING < len(data):  # from characters to bytes
        offsets = np.flatnonzero(data & 0xC0 != 0x80)[offsets]
    return Tokens(Spans(data, offsets[:-1], offsets[1:]), offsets_of([len(tokens) for tokens in lists]))


def text_column(strings: Iterable[str]) -> pa.LargeStringArray:
    return from_strings(strings).to_text()


def from_arrow(array: pa.Array) -> Spans:
    """A null becomes the empty string."""
    data, offsets = padded_buffers(array)
    return Spans(data, offsets[:-1], offsets[1:])


def padded_buffers(array: pa.Array) -> tuple[Array, Array]:
    """The bytes and offsets of a string or binary array, copied only if kernels cannot take them as they are."""
    if array.null_count:
        array = array.fill_null("")
    offsets = value_offsets(array)
    first, last = int(offsets[0]), int(offsets[-1])
    data = np.frombuffer(array.buffers()[2] or b"", np.uint8)[first : last + PADDING]
    if len(data) < last - first + PADDING or not data.flags.writeable:  # Numba would compile again for read-only arrays
        data = np.concatenate([data[: last - first], np.zeros(PADDING, np.uint8)])
    if first or offsets.dtype != np.int64 or not offsets.flags.writeable:
        offsets = np.subtract(offsets, first, dtype=np.int64)
    return data, offsets


def concatenated(arrays: Iterable[pa.LargeBinaryArray]) -> pa.LargeBinaryArray:
    """With padding, as from `Spans.to_arrow`."""
    return pa.concat_arrays([*arrays, from_strings([" " * PADDING]).to_arrow()])[:-1]


def value_offsets(array: pa.Array) -> Array:
    if not len(array):
        return np.zeros(1, np.int64)
    width = np.int32 if array.type in (pa.string(), pa.binary()) else np.int64
    return np.frombuffer(array.buffers()[1], width, array.offset + len(array) + 1)[array.offset :]


def decode(terms: pa.Array) -> list[str]:
    try:
        strings: list[str] = terms.view(pa.large_string()).to_pylist()
    except UnicodeDecodeError:
        strings = [term.decode("utf-8", "surrogatepass") for term in terms.to_pylist()]
    return strings
