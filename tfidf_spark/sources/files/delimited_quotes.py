"""The quotes of CSV text: where they let a record end, and those that a backslash escapes."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from tfidf_spark.kernels.jit import Array, bytes_above, inlined, kernel, trailing_zeros
from tfidf_spark.kernels.spans import PADDING

_QUOTE, _LINE_FEED, _RETURN = b'"\n\r'


class QuoteScan(NamedTuple):
    regular: bool  # each quote stands at a field's edge or is doubled; only then does the rest hold
    ends_inside: bool
    first_end: int  # the first and the last line feed that end a record; 0 without any
    last_end: int
    lines: int  # up to `last_end`


def scan(content: bytes, delimiter: str, quotes: bool, inside: bool = False, ends_from: int = 0) -> QuoteScan:
    """The first and the last byte are only there as neighbors. `inside` says that a quoted field is open."""
    if not delimiter.isascii():
        return QuoteScan(False, False, 0, 0, 0)
    data = np.frombuffer(content + bytes(PADDING), np.uint8)
    return QuoteScan(*_scan(data, len(content) - 1, ord(delimiter), quotes, inside, ends_from))


@inlined
def _places_of(data: Array, block: int, byte: int) -> np.uint64:
    return np.uint64(bytes_above(data, block, byte - 1) & ~bytes_above(data, block, byte))


@kernel
def _scan(
    data: Array, end: int, delimiter: int, quotes: bool, inside: bool, ends_from: int
) -> tuple[bool, bool, int, int, int]:
    first_end = last_end = lines = whole_lines = 0
    for block in range(1, end, 64):
        marks = _places_of(data, block, _LINE_FEED) | _places_of(data, block, _RETURN)
        marks |= _places_of(data, block, _QUOTE) if quotes else np.uint64(0)
        while marks:
            position = block + trailing_zeros(marks)
            marks &= marks - np.uint64(1)
            if position >= end:
                break
            if data[position] == _QUOTE:
                outer = data[position + 1 if inside else position - 1]
                if outer != delimiter and outer != _QUOTE and outer != _LINE_FEED and outer != _RETURN:
                    return False, False, 0, 0, 0
                inside = not inside
            elif data[position] == _RETURN:
                lines += data[position + 1] != _LINE_FEED
            else:
                lines += 1
                if not inside and position >= ends_from:
                    first_end, last_end, whole_lines = first_end or position, position, lines
    return True, inside, first_end, last_end, whole_lines


def with_doubled_quotes(blocks: Iterable[str], escape: str, delimiters: str) -> Iterator[str]:
    """CSV whose quotes are escaped, as the usual kind. Each block is whole lines.

    Python's and Arrow's own escape also acts outside quotes, where Spark writes the character as plain text.
    """
    mark = re.escape(escape)
    content = rf'((?:[^"{mark}]++|{mark}.?|"")*+)("|\Z)'
    field = re.compile(rf'(?<![^\r\n\ufeff{re.escape(delimiters)}])"{content}', re.DOTALL)
    escaped, is_open = re.compile(rf'{mark}(["{mark}])'), False

    def rewritten(found: re.Match[str]) -> str:
        nonlocal is_open
        is_open = not found[2]
        return '"' + escaped.sub(lambda pair: pair[1].replace('"', '""'), found[1]) + found[2]

    for block in blocks:
        yield field.sub(rewritten, '"' + block)[1:] if is_open else field.sub(rewritten, block)
