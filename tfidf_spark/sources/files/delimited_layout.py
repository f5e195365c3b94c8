"""Find the delimiter and the header of a CSV or TSV file."""

import importlib.util
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, TextIO

from tfidf_spark.errors import UserError
from tfidf_spark.settings import MAX_DOCUMENT_BYTES, Settings
from tfidf_spark.sources.columns import ColumnSelection, loose
from tfidf_spark.sources.files.listing import InputFile
from tfidf_spark.sources.files.splits import DELIMITERS, FileSplit, lines_of, open_text
from tfidf_spark.sources.files.workbooks import STAND_IN
from tfidf_spark.sources.interface import Split

_MOST_LINES_ABOVE_HEADER = 50
_SEPARATOR_LINE = re.compile(r'"?sep=([^"\r\n])"?[\r\n]*', re.IGNORECASE)  # which tells Excel the delimiter


def _own_csv_module() -> Any:
    """The limit on a field's size belongs to the module, so we load a second one and leave our caller's as it is."""
    spec = importlib.util.find_spec("_csv")
    assert spec
    assert spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(MAX_DOCUMENT_BYTES)
    return module


csv = _own_csv_module()


@dataclass(frozen=True)
class Layout:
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


def first_lines(text: TextIO, split: FileSplit) -> list[str]:
    """Any blank ones, and then those among which the header is looked for. A later split has none."""
    lines = (line.removeprefix("\ufeff") for line in (() if split.start else lines_of(text, split.part)))
    head = []
    for line in lines:
        head.append(line)
        if line.strip():
            break
    return head + list(islice(lines, _MOST_LINES_ABOVE_HEADER - 1))


def layout_of(file: InputFile, settings: Settings) -> tuple[Layout, list[str]]:
    """With the lines that it was found in."""
    with open_text(Split.whole(file), settings, newline="") as text:
        head = first_lines(text, Split.whole(file))
    return find_layout(head, file, ColumnSelection(settings, file.location)), head


def find_layout(head: list[str], file: InputFile, selection: ColumnSelection) -> Layout:
    """The header is the first row that names the text column, under the delimiter that makes it do so."""
    settings, usual = selection.settings, "\t" if file.format == "tsv" else ","
    is_sheet, declared = file.format == "xlsx", _SEPARATOR_LINE.fullmatch(head[0] if head else "")
    given = "," if is_sheet else settings.delimiter or (declared and declared[1])
    delimiters = [given] if given else sorted(DELIMITERS, key=lambda other: other != usual)
    head = ["\n", *head[1:]] if declared else head
    readings = [_first_rows(head, delimiter, is_sheet or settings.quotes is not False) for delimiter in delimiters]
    if not settings.header:
        return replace(_layout_without_header(readings, selection), lines_before_data=int(bool(declared)))
    wanted = {loose(name) for name in settings.text_column}
    of_tombstones = {loose(selection.id_column), loose(settings.deleted_column)} if settings.deleted_column else wanted
    headers = [
        (layout, rows[:position])
        for rows in readings
        for position, layout in enumerate(rows)
        if wanted <= (named := set(map(loose, layout.columns))) or of_tombstones <= named
    ]
    for layout, above in sorted(headers, key=lambda header: header[0].lines_before_data):
        # A row as wide as the header is data, so this is no header but a record that happens to hold the word.
        set_apart = len(above) == 1 and above[0].lines_before_data + 1 < layout.lines_before_data
        if all(_filled(title) < max(1 + set_apart, _filled(layout)) for title in above):
            selection.remarks["Lines passed over above a header"] += len(above)
            return layout
    # This row lacks the column, and the caller says so.
    return max((rows[0] for rows in readings if rows), key=_filled, default=Layout(usual, [], 0))


def _first_rows(head: list[str], delimiter: str, quotes: bool) -> list[Layout]:
    """Each of the first rows that is not blank, read as if it were the header."""
    rows = csv.reader(
        head, delimiter=delimiter, skipinitialspace=True, quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    )
    layouts = []
    for row in rows:
        if "".join(row).strip():
            spaced = 0 < len(row) - 1 <= head[rows.line_num - 1].count(f"{delimiter} ") and delimiter != " "
            layouts.append(Layout(delimiter, row, rows.line_num, spaced, quotes))
    return layouts


def _layout_without_header(readings: list[list[Layout]], selection: ColumnSelection) -> Layout:
    regular = [rows for rows in readings if len({len(row.columns) for row in rows}) == 1 and len(rows[0].columns) > 1]
    usual = readings[0]
    if usual and len(usual[0].columns) == 1 and len(regular) == 1 and set(selection.required()) != {"1"}:
        usual = regular[0]
    elif regular and regular != [usual] and usual[0].delimiter != "\t":
        options = " and ".join(map(repr, dict.fromkeys(rows[0].delimiter for rows in [usual, *regular])))
        raise UserError(
            f"{selection.source} has no header, and both {options} could separate its fields. Give --delimiter."
        )
    if not usual:
        return Layout(",", ["1"], 0)
    numbers = [str(number + 1) for number in range(len(usual[0].columns))]
    return Layout(usual[0].delimiter, numbers, 0, quotes=usual[0].quotes)


def _filled(layout: Layout) -> int:
    return sum(1 for cell in layout.columns if cell.strip() and not cell.startswith(STAND_IN))
