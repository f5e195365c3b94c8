"""The cells of an .xlsx sheet that have no value to read. Our reader of workbooks shows them as empty."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import IO
from xml.etree import ElementTree

# Each starts with a literal, which `re` finds many times faster than a choice.
_SIGNS_OF_GAPS = [re.compile(sign) for sign in (rb"<(?:\w+:)?f[ />]", rb"""=["']e["']""")]
_CELL = re.compile(r"([A-Z]+)(\d+)")


def gaps_in(raw: IO[bytes], sheet: str) -> Iterator[tuple[int, int, bool]]:
    """The row and column, from 0, of each error value and each formula without a result, and if it is an error."""
    if not zipfile.is_zipfile(raw):
        return
    with zipfile.ZipFile(raw) as archive:
        members = {name.replace("\\", "/").lower(): name for name in archive.namelist()}
        if "xl/workbook.xml" not in members:
            return
        book = ElementTree.fromstring(archive.read(members["xl/workbook.xml"]))
        (entry,) = (each for each in book.iterfind(".//{*}sheet") if each.get("name") == sheet)
        link = next(value for name, value in entry.items() if name.endswith("}id"))
        links = ElementTree.fromstring(archive.read(members["xl/_rels/workbook.xml.rels"]))
        target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
        name = members[(target[1:] if target.startswith("/") else f"xl/{target}").lower()]
        content = archive.read(name)
        if not any(sign.search(content) for sign in _SIGNS_OF_GAPS):
            return
        # A program that cannot compute saves 0 for each formula, and asks Excel to compute them all.
        is_stale = any(each.get("fullCalcOnLoad") in ("1", "true") for each in book.iterfind("{*}calcPr"))
        for row, column, cell in _cells(io.BytesIO(content)):
            value = cell.findtext("{*}v")
            is_missing = (not value and cell.get("t") not in ("str", "inlineStr")) or (is_stale and value == "0")
            if cell.get("t") == "e" or (is_missing and cell.find("{*}f") is not None):
                yield row, column, cell.get("t") == "e"


def _cells(sheet: IO[bytes]) -> Iterator[tuple[int, int, ElementTree.Element]]:
    """A row or a cell that does not give its place follows the one before."""
    row = 0
    for _, element in ElementTree.iterparse(sheet):
        if element.tag.endswith("}row"):
            row, column = int(element.get("r", row + 1)), 0
            for cell in element:
                place = _CELL.fullmatch(cell.get("r", ""))
                letters = enumerate(reversed(place[1] if place else ""))
                column = sum((ord(letter) - 64) * 26**power for power, letter in letters) or column + 1
                yield row - 1, column - 1, cell
            element.clear()
