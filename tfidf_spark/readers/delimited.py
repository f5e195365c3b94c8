"""CSV and TSV. Python's `csv` defines what a file holds; Arrow parses it for as long as it is plainly regular."""

import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

from tfidf_spark.errors import UserError
from tfidf_spark.readers.columns import BATCH_BYTES, BATCH_ROWS, Columns, Request, loose, strings
from tfidf_spark.readers.regular import parse_csv
from tfidf_spark.readers.splits import Split, blocks_of, lines_of, open_text
from tfidf_spark.settings import MAX_DOCUMENT_BYTES

_DELIMITERS = ",;\t|"
_MOST_LINES_ABOVE_HEADER = 50


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    columns: list[str]
    lines_before_data: int
    spaced: bool = False  # a space follows each delimiter
    quotes: bool = True

    def rows(self, lines: Iterable[str]) -> Any:
        quoting: Any = csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE
        return csv.reader(lines, delimiter=self.delimiter, quoting=quoting, skipinitialspace=self.spaced, strict=True)

    def fits(self, row: list[str]) -> bool:
        """Spreadsheets add and drop empty cells at the end of a row."""
        shared = min(len(row), len(self.columns))
        return not any(row[shared:]) and not any(self.columns[shared:])


def read_delimited(split: Split, request: Request) -> Iterator[Columns]:
    csv.field_size_limit(MAX_DOCUMENT_BYTES)
    with open_text(split, request.settings.encoding, newline="") as text:
        lines = lines_of(text, split.file)
        head = [line.removeprefix("\ufeff") for line in islice(lines, _MOST_LINES_ABOVE_HEADER)]
        if all(map(str.isspace, head)) and not any(line.strip() for line in lines):
            return
        layout = _find_layout(head, "\t" if split.file.format == "tsv" else ",", request)
        found = request.resolve(layout.columns, " If there is no header, give --no-header; see --delimiter too.")
        if request.settings.quotes is None and layout.delimiter == "\t":
            layout = replace(layout, quotes=_tabs_are_quoted(split, layout, request))
        unparsed = "".join(head[layout.lines_before_data :])
        for block in () if layout.spaced else blocks_of(text, split.file):
            unparsed += block
            if not (parsed := parse_csv(unparsed, layout.delimiter, layout.quotes, layout.columns)):
                break
            table, lines_read, unparsed = parsed
            layout = replace(layout, lines_before_data=layout.lines_before_data + lines_read)
            yield {name: table.column(position).combine_chunks() for name, position in found.items()}
        for batch in _batches(chain(io.StringIO(unparsed, newline=""), lines), layout, request):
            yield {name: strings([row[position] for row in batch]) for name, position in found.items()}


def _batches(lines: Iterable[str], layout: _Layout, request: Request) -> Iterator[list[list[str]]]:
    rows, width = layout.rows(lines), len(layout.columns)
    header = layout.columns if request.settings.header and width > 1 else None
    batch: list[list[str]] = []
    size = done = 0

    def malformed(cause: str) -> UserError:
        quotes = (
            "If its quotes are plain text, give --no-quotes; otherwise" if layout.quotes else "Check --delimiter, or"
        )
        line = layout.lines_before_data + done + 1
        return UserError(f"{request.source}, line {line}: {cause}. {quotes} mend the record.")

    try:
        for row in rows:
            cells = "".join(row)
            if (not cells or cells.isspace()) and not (width == 1 and row == [""]):
                request.skipped["blank lines"] += 1
            elif row == header:
                request.skipped["repeated headers"] += 1
            elif len(row) == width or layout.fits(row):
                batch.append(row if len(row) >= width else row + [""] * width)
                size += len(cells)
                if size >= BATCH_BYTES or len(batch) == BATCH_ROWS:
                    yield batch
                    batch, size = [], 0
            else:
                raise malformed(f"the record has {len(row)} fields, not {width}, when split at {layout.delimiter!r}")
            done = rows.line_num
    except csv.Error as error:
        limit = f"a field is past the limit of {MAX_DOCUMENT_BYTES >> 20} MiB, or a quote is not closed"
        raise malformed(
            limit if "limit" in str(error) else f"a quote is out of place or not closed ({error})"
        ) from None
    yield batch


def _find_layout(head: list[str], usual: str, request: Request) -> _Layout:
    """The header is the first row that names the text column, under the delimiter that makes it do so."""
    settings = request.settings
    delimiters = [settings.delimiter] if settings.delimiter else sorted(_DELIMITERS, key=lambda other: other != usual)
    readings = [_first_rows(head, delimiter, settings.quotes is not False) for delimiter in delimiters]
    if not settings.header:
        return _layout_without_header(readings, request)
    wanted = {loose(name) for name in settings.text_column}
    headers = [
        (layout, rows[:position])
        for rows in readings
        for position, layout in enumerate(rows)
        if wanted <= set(map(loose, layout.columns))
    ]
    for layout, above in sorted(headers, key=lambda header: header[0].lines_before_data):
        # A row as wide as the header is data, so this is no header but a record that happens to hold the word.
        if all(_filled(title) < max(2, _filled(layout)) for title in above):
            request.skipped["lines above the header"] += len(above)
            return layout
    # This row lacks the column, and the caller says so.
    return max((rows[0] for rows in readings if rows), key=_filled, default=_Layout(usual, [], 0))


def _first_rows(head: list[str], delimiter: str, quotes: bool) -> list[_Layout]:
    """Each of the first rows that is not blank, read as if it were the header."""
    rows = csv.reader(
        head, delimiter=delimiter, skipinitialspace=True, quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    )
    layouts = []
    for row in rows:
        if "".join(row).strip():
            spaced = 0 < len(row) - 1 <= head[rows.line_num - 1].count(f"{delimiter} ") and delimiter != " "
            layouts.append(_Layout(delimiter, row, rows.line_num, spaced, quotes))
    return layouts


def _layout_without_header(readings: list[list[_Layout]], request: Request) -> _Layout:
    regular = [rows for rows in readings if len({len(row.columns) for row in rows}) == 1 and len(rows[0].columns) > 1]
    usual = readings[0]
    if usual and len(usual[0].columns) == 1 and len(regular) == 1:
        usual = regular[0]
    elif regular and regular != [usual] and usual[0].delimiter != "\t":
        options = " and ".join(map(repr, dict.fromkeys(rows[0].delimiter for rows in [usual, *regular])))
        raise UserError(
            f"{request.source} has no header, and both {options} could separate its fields. Give --delimiter."
        )
    if not usual:
        return _Layout(",", ["1"], 0)
    numbers = [str(number + 1) for number in range(len(usual[0].columns))]
    return _Layout(usual[0].delimiter, numbers, 0, quotes=usual[0].quotes)


def _filled(layout: _Layout) -> int:
    return sum(1 for cell in layout.columns if cell.strip())


def _tabs_are_quoted(split: Split, layout: _Layout, request: Request) -> bool:
    """Spreadsheets quote TSV fields; most programs write quotes as they come. Take the reading that is well formed."""

    def records(quotes: bool) -> int | None:
        with open_text(split, request.settings.encoding, newline="") as text:
            lines = islice(lines_of(text, split.file), layout.lines_before_data, None)
            try:
                return sum(map(len, _batches(lines, replace(layout, quotes=quotes), Request(request.settings, ""))))
            except UserError:
                return None

    with open_text(split, request.settings.encoding, newline="") as text:
        if not any('"' in line and (line[0] == '"' or '\t"' in line) for line in lines_of(text, split.file)):
            return False
    quoted, plain = records(True), records(False)
    if quoted is not None and plain is not None and quoted != plain:
        raise UserError(
            f"{request.source} has {quoted:,} records if quotes enclose fields, and {plain:,} if they are plain text. "
            "Give --quotes or --no-quotes."
        )
    return quoted is not None or plain is None
