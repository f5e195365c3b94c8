"""CSV and TSV. Python's `csv` defines what a file holds; Arrow parses it for as long as it is plainly regular."""

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import TextIO

from tfidf_spark.errors import UserError
from tfidf_spark.kernels.arrays import single_chunk
from tfidf_spark.settings import MAX_DOCUMENT_BYTES
from tfidf_spark.sources.columns import BATCH_BYTES, BATCH_ROWS, Columns, ColumnSelection, loose, strings
from tfidf_spark.sources.files.arrow_fast_path import parse_csv
from tfidf_spark.sources.files.delimited_layout import Layout, csv, find_layout, first_lines, layout_of
from tfidf_spark.sources.files.splits import FileSplit, blocks_of, lines_before, lines_of, open_text

_OPENING_QUOTE = re.compile(r'"(?<![^\t\n]")')
_ESCAPE_HINT = "If a backslash escapes its quotes, as Spark writes them, give --escape '\\'."


def read_delimited(split: FileSplit, selection: ColumnSelection) -> Iterator[Columns]:
    if selection.settings.escape and not selection.settings.delimiter:  # only it shows which quotes open a field
        delimiter = layout_of(split.part, selection.settings)[0].delimiter
        selection = replace(selection, settings=replace(selection.settings, delimiter=delimiter))
    with open_text(split, selection.settings, "", selection.remarks) as text:
        head = first_lines(text, split)
        if not split.start and not "".join(head).strip():
            return
        if split.start:
            layout = replace(layout_of(split.part, selection.settings)[0], lines_before_data=0)
        else:
            layout = find_layout(head, split.part, selection)
        found = selection.resolve(layout.columns, " If there is no header, give --no-header; see --delimiter too.")
        if selection.settings.quotes is None and layout.delimiter == "\t" and not selection.settings.escape:
            layout = replace(layout, quotes=_tabs_are_quoted(split, layout, selection))
        yield from _columns(head, text, split, layout, found, selection)


def _columns(
    head: list[str], rest: TextIO, split: FileSplit, layout: Layout, found: dict[str, int], selection: ColumnSelection
) -> Iterator[Columns]:
    unparsed = "".join(head[layout.lines_before_data :])
    for block in () if layout.spaced or _spill(layout, selection) else blocks_of(rest, split.part):
        unparsed += block
        if not (parsed := parse_csv(unparsed, layout.delimiter, layout.quotes, layout.columns)):
            break
        table, lines_read, unparsed = parsed
        layout = replace(layout, lines_before_data=layout.lines_before_data + lines_read)
        yield {name: single_chunk(table.column(position)) for name, position in found.items()}
    lines = chain(io.StringIO(unparsed, newline=""), lines_of(rest, split.part))
    for batch in _batches(lines, split, layout, selection):
        yield {name: strings([row[position] for row in batch]) for name, position in found.items()}


def _batches(
    lines: Iterable[str], split: FileSplit, layout: Layout, selection: ColumnSelection
) -> Iterator[list[list[str]]]:
    record: list[str] = []  # the lines of the one that is being read
    rows, width = layout.rows(record.append(line) or line for line in lines), len(layout.columns)  # type: ignore[func-returns-value]
    header = layout.columns if selection.settings.header and width > 1 else None
    spill = _spill(layout, selection)
    batch: list[list[str]] = []
    size = done = 0

    def malformed(cause: str) -> UserError:
        quotes = (
            "If its quotes are plain text, give --no-quotes; otherwise" if layout.quotes else "Check --delimiter, or"
        )
        if layout.quotes and not selection.settings.escape and any('\\"' in line for line in record):
            quotes = f"{_ESCAPE_HINT} {quotes}"
        line = lines_before(split) + layout.lines_before_data + done + 1
        return UserError(f"{selection.source}, line {line}: {cause}. {quotes} mend the record.")

    try:
        for row in rows:
            cells = "".join(row)
            if (not cells or cells.isspace()) and not (width == 1 and row == [""]):
                selection.remarks["Blank lines passed over"] += 1
            elif row == header:
                selection.remarks["Repeated headers passed over"] += 1
            elif spill and split.part.format != "xlsx" and any(row[spill:]):
                raise malformed(f"the text runs on into a column without a name, at an unquoted {layout.delimiter!r}")
            elif len(row) == width or layout.fits(row):
                batch.append(row if len(row) >= width else row + [""] * width)
                size += len(cells)
                if size >= BATCH_BYTES or len(batch) == BATCH_ROWS:
                    yield batch
                    batch, size = [], 0
            else:
                raise malformed(f"the record has {len(row)} fields, not {width}, when split at {layout.delimiter!r}")
            done = rows.line_num
            record.clear()
    except csv.Error as error:
        limit = f"a field is past the limit of {MAX_DOCUMENT_BYTES >> 20} MiB, or a quote is not closed"
        raise malformed(
            limit if "limit" in str(error) else f"a quote is out of place or not closed ({error})"
        ) from None
    yield batch


def _spill(layout: Layout, selection: ColumnSelection) -> int:
    """Where the unnamed last columns start, if text that holds a delimiter would run on into them; else 0."""
    named = max((position for position, name in enumerate(layout.columns) if name.strip()), default=0)
    is_text = loose(layout.columns[named]) in map(loose, selection.settings.text_column)
    return named + 1 if is_text and named + 1 < len(layout.columns) else 0


def _tabs_are_quoted(split: FileSplit, layout: Layout, selection: ColumnSelection) -> bool:
    """Spreadsheets quote TSV fields; most programs write quotes as they come. Take the reading that is well formed."""

    faults: list[str] = []

    def records(quotes: bool) -> int | None:
        with open_text(split, selection.settings, newline="") as text:
            trial = replace(layout, quotes=quotes), {"any": 0}, ColumnSelection(selection.settings, selection.source)
            try:
                return sum(len(columns["any"]) for columns in _columns(first_lines(text, split), text, split, *trial))
            except UserError as error:
                faults.append(str(error))
                return None

    def openings() -> Iterator[tuple[int, str]]:
        """For each block, how many fields start with a quote, and its last character."""
        with open_text(split, selection.settings) as text:
            for block in blocks_of(text, split.part):
                yield len(_OPENING_QUOTE.findall(block)), block[-1]

    if not any(count for count, _ in openings()):
        return False
    if (plain := records(False)) is None:
        return True
    if (quoted := records(True)) is None:
        counts, last = zip(*openings(), strict=True)
        if _ESCAPE_HINT in faults[0]:
            raise UserError(faults[0])
        if "unexpected end of data" in faults[0] and (sum(counts) > 1 or last[-1] != "\n"):  # all fit but the last
            raise UserError(f"{faults[0]} It may have been cut off.")
        selection.remarks["Tab-separated files read with quotes as plain text, as some do not pair up"] += 1
    elif quoted != plain:
        raise UserError(
            f"{selection.source} has {quoted:,} records if quotes enclose fields, and {plain:,} if they are text. "
            "Give --quotes or --no-quotes."
        )
    return quoted is not None
