"""Where a large CSV or TSV file can be cut between records.

A line break ends a record only outside quotes, and that depends on every quote before it. So tasks first scan
ranges of the file under both assumptions, and the driver then follows the right ones from the start.
"""

import codecs
from collections.abc import Iterable
from typing import NamedTuple

from tfidf_spark.errors import UserError
from tfidf_spark.settings import Settings
from tfidf_spark.sources.files.delimited_layout import layout_of
from tfidf_spark.sources.files.delimited_quotes import QuoteScan, scan
from tfidf_spark.sources.files.listing import InputFile
from tfidf_spark.sources.files.splits import FileSplit, has_plain_line_ends


class ScannedRange(NamedTuple):
    start: int
    readings: tuple[QuoteScan, ...]  # if it starts outside quotes, and if inside; none if neither can be trusted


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
                ranges.append(_scan_range(content.ljust(size + 2, b"\n"), start, first_cut, layout.delimiter, quotes))
    except (OSError, UserError):  # the task that reads the file will say what is wrong
        return [ScannedRange(0, ())]
    return ranges


def _opening(content: bytes) -> bytes:
    """The start of a file, as if lines had ended before it."""
    return content.removeprefix(codecs.BOM_UTF8).rjust(len(content) + 1, b"\n")


def _scan_range(content: bytes, start: int, first_cut: int, delimiter: str, quotes: bool | None) -> ScannedRange:
    """`content` has one more byte on each side. `quotes` is None if only the whole file can tell whether they count."""
    if delimiter.isalpha() or (quotes is None and any(edge + b'"' in content for edge in (b"\t", b"\r", b"\n"))):
        return ScannedRange(start, ())
    readings = (scan(content, delimiter, bool(quotes), inside, first_cut - start + 1) for inside in (False, True))
    return ScannedRange(start, tuple(readings))


def cuts_of(ranges: Iterable[ScannedRange]) -> list[int]:
    """From all of a file's ranges, in order. None if any quote is out of place: one task then reads the file."""
    cuts, inside = [], False
    for start, readings in ranges:
        if not readings or not (reading := readings[inside]).regular:
            return []
        inside = reading.ends_inside
        if reading.first_end:
            cuts.append(start + reading.first_end - 1)
    return [] if inside else cuts
