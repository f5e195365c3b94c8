"""UTF-8 for kernels: the check that text is valid, and the characters of text that is."""

import numpy as np
import pyarrow as pa

from tfidf_spark.kernels.jit import Array, inlined, kernel
from tfidf_spark.kernels.spans import value_offsets

_STRETCH = 1024  # bytes that are passed over together if all are ASCII


@inlined
def width(lead: int) -> int:
    """The bytes of the character that starts with this one."""
    return 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)


@inlined
def decode(word: np.int64) -> tuple[np.int64, int]:
    """The code point and byte length of the non-ASCII character that a little-endian word starts with."""
    lead, second, third = word & 0xFF, (word >> 8) & 0x3F, (word >> 16) & 0x3F
    if lead < 0xE0:
        return (lead & 0x1F) << 6 | second, 2
    if lead < 0xF0:
        return (lead & 0x0F) << 12 | second << 6 | third, 3
    return (lead & 0x07) << 18 | second << 12 | third << 6 | (word >> 24) & 0x3F, 4


def is_valid(texts: pa.Array) -> bool:
    """Arrow's own check takes a byte at a time outside ASCII, which is a tenth of a run on Korean text."""
    offsets = value_offsets(texts)
    data = np.frombuffer(texts.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]]
    data.flags.writeable = False  # as some buffers are, so that the kernel is compiled once
    return not _has_errors(data, offsets - offsets[0])


@inlined
def _is_error(third: np.uint8, second: np.uint8, before: np.uint8, byte: np.uint8) -> np.bool_:
    """Whether a byte cannot follow these three, the nearest of which is `before`."""
    misplaced = ((before >= 0xC0) | (second >= 0xE0) | (third >= 0xF0)) != (byte & 0xC0 == 0x80)
    overlong = (byte & 0xFE == 0xC0) | ((before == 0xE0) & (byte < 0xA0)) | ((before == 0xF0) & (byte < 0x90))
    no_character = (byte > 0xF4) | ((before == 0xED) & (byte > 0x9F)) | ((before == 0xF4) & (byte > 0x8F))
    return np.bool_(misplaced | overlong | no_character)


@inlined
def _byte_at(data: Array, position: int) -> np.uint8:
    return np.uint8(data[position] if 0 <= position < len(data) else 0)


@kernel
def _has_errors(data: Array, offsets: Array) -> bool:
    errors = np.uint8(0)
    for start in range(0, len(data), _STRETCH):
        stretch, bits = data[start : start + _STRETCH + 3], np.uint8(0)
        for i in range(len(stretch)):  # these loops are free of branches, so that they vectorize
            bits = np.uint8(bits | stretch[i])
        for i in range(len(stretch) - 3 if bits >= 0x80 else 0):
            errors = np.uint8(errors | _is_error(stretch[i], stretch[i + 1], stretch[i + 2], stretch[i + 3]))
    for i in (0, 1, 2, len(data)):
        errors |= np.uint8(
            _is_error(_byte_at(data, i - 3), _byte_at(data, i - 2), _byte_at(data, i - 1), _byte_at(data, i))
        )
    for row in range(len(offsets) - 1):  # no text may start inside a character
        errors |= np.uint8(_byte_at(data, offsets[row]) & 0xC0 == 0x80)
    return bool(errors)
