"""Where a large CSV or TSV file can be cut between records.

A line break ends a record only outside quotes, and that depends on every quote before it. So tasks first scan
ranges of the file under both assumptions, and the driver then follows the right ones from the start.
"""

import codecs
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tfidf_spark.errors import UserError
from tfidf_spark.kernels.jit import Array
from tfidf_spark.settings import Settings
from tfidf_spark.sources.files.arrow_fast_path import LINE_FEED, QUOTE, quotes_enclose_fields
from tfidf_spark.sources.files.delimited_layout import layout_of
from tfidf_spark.sources.files.listing import InputFile
from tfidf_spark.sources.files.splits import FileSplit, has_plain_line_ends


class Reading(NamedTuple):
    """What a range looks like if it starts outside quotes, or inside."""

    regular: bool
    ends_inside: bool
    cut: int | None  # the first line feed that ends a record


ScannedRange = tuple[Reading, Reading]
_IRREGULAR = (Reading(False, False, None),) * 2


def needs_quote_scan(file: InputFile, settings: Settings) -> bool:
    return file.format in ("csv", "tsv") and has_plain_line_ends(file, settings.encoding) and not settings.escape


def scan_quotes(split: FileSplit, settings: Settings, range_bytes: int) -> list[ScannedRange]:
    try:
        layout, head = layout_of(split.part, settings)
        # The first split must hold all lines that the layout was found in, with any byte order marks.
        first_cut = sum(len(line.encode(settings.encoding, "backslashreplace")) + len(codecs.BOM_UTF8) for line in head)
        quotes = None if settings.quotes is None and layout.delimiter == "\t" else layout.quotes
        ranges = []
        with split.part.storage.open(split.part.location) as file:
            for start in range(split.start, split.end, range_bytes):
                size = min(range_bytes, split.end - start)
                file.seek(max(start - 1, 0))
                content = file.read(size + 2) if start else _opening(file.read(size + 1))
                data = np.frombuffer(content.ljust(size + 2, b"\n"), np.uint8)
                ranges.append(_scan_range(data, start, first_cut, layout.delimiter, quotes))
    except (OSError, UserError):  # the task that reads the file will say what is wrong
        return [_IRREGULAR]
    return ranges


def _opening(content: bytes) -> bytes:
    """The start of a file, as if lines had ended before it."""
    return content.removeprefix(codecs.BOM_UTF8).rjust(len(content) + 1, b"\n")


def _scan_range(data: Array, start: int, first_cut: int, delimiter: str, quotes: bool | None) -> ScannedRange:
    """`data` has one more byte on each side. `quotes` is None if only the whole file can tell whether they count."""
    marks, line_ends = (np.flatnonzero(data[1:-1] == byte) + 1 for byte in (QUOTE, LINE_FEED))
    if delimiter.isalpha() or (quotes is None and np.isin(data[marks - 1], list(b"\t\r\n")).any()):
        return _IRREGULAR
    marks, line_ends = marks if quotes else marks[:0], line_ends[line_ends + start > first_cut]
    marks_before = np.searchsorted(marks, line_ends)

    def reading(inside: int) -> Reading:
        record_ends = line_ends[marks_before % 2 == inside]
        return Reading(
            quotes_enclose_fields(data, marks[inside::2], marks[1 - inside :: 2], delimiter),
            len(marks) % 2 != inside,
            start + int(record_ends[0]) - 1 if len(record_ends) else None,
        )

    return reading(0), reading(1)


def cuts_of(ranges: Iterable[ScannedRange]) -> list[int]:
    """From all of a file's ranges, in order. None if any quote is out of place: one task then reads the file."""
    cuts, inside = [], False
    for scanned in ranges:
        regular, inside, cut = scanned[inside]
        if not regular:
            return []
        if cut is not None:
            cuts.append(cut)
    return [] if inside else cuts
