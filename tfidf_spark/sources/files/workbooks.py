"""A sheet of a workbook as CSV text, so that it is read by the same rules."""

import datetime
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import reduce
from itertools import islice, zip_longest
from typing import IO, Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import pyarrow.compute as pc

from tfidf_spark.errors import UserError, first_line, missing_extra
from tfidf_spark.settings import Settings
from tfidf_spark.sources.columns import Columns, ColumnSelection, listed, loose
from tfidf_spark.sources.files.workbook_gaps import gaps_in

# These stand in for cells without a value, until it is known whether their column is used. No cell can hold a NUL.
STAND_IN = "\0"
_ERROR, _FORMULA, _IN_BLANK_ROW = (STAND_IN + kind for kind in ("error", "formula in row ", "blank"))


def sheet_as_csv(raw: IO[bytes], location: str, settings: Settings, remarks: Counter[str]) -> Iterator[str]:
    """A line for each row from the sheet's first, so that an error's line is the row, unless cells break lines."""
    try:
        from python_calamine import CalamineError, CalamineWorkbook
    except ImportError:
        raise missing_extra(f"Reading {location}", "excel") from None
    gaps = defaultdict[int, dict[int, str]](dict)
    try:
        sheet = _choose_sheet(CalamineWorkbook.from_filelike(raw), location, settings, remarks)
        for row, column, is_error in gaps_in(raw, sheet.name):
            gaps[row][column] = _ERROR if is_error else f"{_FORMULA}{row + 1}"
    except (CalamineError, BadZipFile, ParseError, KeyError) as error:
        raise UserError(
            f"Cannot read {location} as a workbook: {first_line(error)}. Save it again, without a password."
        ) from None
    rows = _rows(sheet, gaps)
    while batch := list(islice(rows, 1000)):
        yield "".join(",".join(map(_quoted, row)) + "\n" for row in batch)


def _quoted(cell: Any) -> str:
    """`csv.writer` takes a character at a time, which is as slow as reading the workbook."""
    return '"' + (cell if type(cell) is str else _as_text(cell)).replace('"', '""') + '"'


def without_gaps(columns: Columns, selection: ColumnSelection) -> Columns:
    """An error value is a missing value. The result of a formula is unknown, unless it was saved."""
    for name, column in columns.items():
        if formulas := column.filter(pc.starts_with(column, _FORMULA)):
            raise UserError(
                f"{selection.source}: the column {name!r} has a {formulas[0].as_py()[1:]} that was saved without its "
                "result. Open the file in a spreadsheet program, and save it. If it is a text that starts with =, "
                "write the data as CSV or Parquet."
            )
        is_error = pc.equal(column, _ERROR)
        selection.remarks["Cells with an error value, such as #N/A, read as empty"] += is_error.true_count
        columns[name] = pc.if_else(is_error, "", column)
    is_blank = reduce(pc.or_, (pc.equal(column, _IN_BLANK_ROW) for column in columns.values()))
    return {name: column.filter(pc.invert(is_blank)) for name, column in columns.items()}


def _rows(sheet: Any, gaps: Mapping[int, Mapping[int, str]]) -> Iterator[list[Any]]:
    """A cell that is merged over several rows holds for each."""
    merged, spanning = defaultdict(list), dict[int, tuple[Any, int]]()
    first_column = sheet.start[1] if sheet.height else 0
    for (top, left), (bottom, _) in _merged_ranges(sheet):
        merged[top].append((left - first_column, bottom))
    height = max(sheet.end[0] if sheet.height else -1, *gaps, -1) + 1
    for number, cells in zip_longest(range(height), sheet.iter_rows() if sheet.height else ()):
        row = cells or [""] * sheet.width
        has_values = any(cell != "" for cell in row)
        if number in gaps and not has_values:  # as where a formula is filled down past the data
            row = [_IN_BLANK_ROW] * len(row)
        for column, stand_in in gaps.get(number, {}).items():
            if 0 <= column - first_column < len(row):  # any other column has no header and no value
                row[column - first_column] = stand_in
        spanning |= {
            column: (row[column], bottom) for column, bottom in merged.get(number, ()) if 0 <= column < len(row)
        }
        for column, (value, bottom) in spanning.items():
            row[column] = value if has_values and number <= bottom else row[column]
        yield row if has_values or number in gaps else []


def _choose_sheet(workbook: Any, location: str, settings: Settings, remarks: Counter[str]) -> Any:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    name = settings.sheet
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if name is None:
        shown = [_load(workbook, sheet.name) for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        filled = [sheet for sheet in shown if sheet.height]
        chosen = [sheet for sheet in filled if _names_the_text(sheet, settings)] or filled or shown[:1]
        if len(chosen) == 1 and (others := [sheet.name for sheet in filled if sheet is not chosen[0]]):
            remarks[f"Workbooks in which the sheets {listed(others)} were left out, as they name no text column"] += 1
    else:
        chosen = [_load(workbook, sheet.name) for sheet in sheets if loose(sheet.name) == loose(name)]
    if len(chosen) != 1:
        cause = f"no sheet {name!r}" if name else "rows on more than one sheet"
        raise UserError(f"{location} has {cause}. Choose with --sheet: {listed(sheet.name for sheet in sheets)}.")
    return chosen[0]


def _load(workbook: Any, name: str) -> Any:
    from python_calamine import MergedCellsNotSupported

    try:
        return workbook.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # as in .ods
        return workbook.get_sheet_by_name(name, load_merged_cells=False)


def _merged_ranges(sheet: Any) -> list[Any]:
    from python_calamine import MergedCellsNotSupported

    try:
        return list(sheet.merged_cell_ranges) if sheet.height else []
    except MergedCellsNotSupported:
        return []


def _names_the_text(sheet: Any, settings: Settings) -> bool:
    wanted, rows = set(map(loose, settings.text_column)), islice(sheet.iter_rows(), sheet.start[0], sheet.start[0] + 50)
    return settings.header and any(wanted <= {loose(_as_text(cell)) for cell in row} for row in rows)


def _as_text(cell: Any) -> str:
    """A spreadsheet has no integers, so 7 comes as 7.0."""
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return str(int(cell))
    return cell.isoformat() if isinstance(cell, datetime.date | datetime.time) else str(cell)
