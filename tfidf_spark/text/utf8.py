"""Characters of valid UTF-8, for kernels."""

import numpy as np

from tfidf_spark.kernels.jit import inlined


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
