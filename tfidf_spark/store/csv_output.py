"""A job's output as one CSV file that a spreadsheet opens correctly, and in which no text runs as a formula."""

import codecs
import json
import os
import re
import stat
from collections.abc import Iterator, Sequence
from itertools import product

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tfidf_spark.errors import UserError
from tfidf_spark.sources.files.listing import would_list
from tfidf_spark.storage.locations import is_local, locate, storage_of
from tfidf_spark.storage.posix import copy_permissions
from tfidf_spark.store.files import Workspace
from tfidf_spark.store.outputs import Output

_EXCEL_ROWS = 2**20
# Where the list separator is a semicolon, Excel starts a cell after each, whatever the quotes.
_FORMULA = r"""((?:^|[;\r\n])[\s"]*)([=+\-@＝＋－＠])|^([\t\r])"""
_NEIGHBORS = rb'"id","rank","neighbor_id","score"'
_HEADERS = {
    "keywords": rb'".*","rank","term","weight"\n',
    "duplicates": rb'"id","group_id","size"',
    "similar": _NEIGHBORS,
    "search": _NEIGHBORS,
}


def claim_table(path: str, command: str, inputs: Sequence[str]) -> Output:
    """For a result of plain values: a CSV file if the name says so, else a folder of Parquet.

    `inputs` are the index's. A listing knows our Parquet by its name, but would take a CSV file for documents.
    """
    location = locate(path)
    if location.lower().endswith(".xlsx"):
        raise UserError(f"`{command}` writes no workbooks. Name the output .csv, which Excel opens.")
    if not location.lower().endswith(".csv"):
        return Output.claim(path, command)
    output = CsvOutput.claim(path, command)
    for given in inputs:
        spellings = {given, os.path.realpath(given) if is_local(given) else given}
        for each, place in product(spellings, (location, output.location)):
            if would_list(each, place):
                raise UserError(
                    f"The next update would read {location} as part of the input {given}. Write it elsewhere."
                )
    return output


class CsvOutput(Output):
    is_csv = True

    def notes(self, rows: int) -> list[str]:
        return [f"The file has {rows:,} rows, and Excel shows only {_EXCEL_ROWS - 1:,}."] if rows >= _EXCEL_ROWS else []

    def _copy_output_permissions(self, workspace: Workspace) -> None:
        os.mkdir(folder := workspace.folder / workspace.name, 0o700)
        copy_permissions(self.location, folder)
        mode = stat.S_IMODE(os.stat(folder).st_mode)
        os.chmod(folder, mode | (mode & 0o444) >> 2 | 0o700)  # whoever may read the file may enter

    def _publish(self, workspace: Workspace) -> None:
        import pyarrow.csv

        self._earlier_files()
        with (
            workspace.folder.publish(os.path.basename(self.location), workspace.scratch) as path,
            open(path, "wb") as file,
        ):
            file.write(codecs.BOM_UTF8)  # without it, Excel takes the system's code page
            for number, table in enumerate(_parts(workspace)):
                names = _as_cells(pa.array(table.column_names)).to_pylist()
                cells = pa.Table.from_arrays([_as_cells(column) for column in table.columns], names)
                pyarrow.csv.write_csv(cells, file, pyarrow.csv.WriteOptions(include_header=not number))

    def _earlier_files(self) -> list[str]:
        """The command's own file is known by its first line, which a spreadsheet does not save that way."""
        storage = storage_of(self.location)
        if not storage.exists(self.location):
            return []
        if not (found := storage.stat(self.location)) or not found.is_regular:
            raise UserError(f"The output {self.location} is a folder or a device, not a CSV file. Choose another name.")
        with storage.open(self.location) as file:
            if found.size and not re.match(codecs.BOM_UTF8 + _HEADERS[self.command], file.read(2**16)):
                raise UserError(
                    f"The output {self.location} is a file that `{self.command}` did not write, or that was saved "
                    "again since. Remove it, or choose another name."
                )
        return [self.location]


def _parts(workspace: Workspace) -> Iterator[pa.Table]:
    folder = f"{workspace.name}/result"
    for name in sorted(workspace.folder.children(folder)):
        yield pq.ParquetFile(pa.BufferReader(workspace.folder.read(f"{folder}/{name}"))).read()


def _as_cells(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Bytes are written in hexadecimal, and nested values as JSON. An apostrophe marks what must stay text."""
    kind = column.type
    if pa.types.is_nested(kind) or kind in (pa.binary(), pa.large_binary()) or pa.types.is_fixed_size_binary(kind):
        column = pa.array(
            [None if value is None else _spelled(value) for value in column.to_pylist()], pa.large_string()
        )
    if column.type not in (pa.string(), pa.large_string()):
        return column
    return pc.replace_substring_regex(column, _FORMULA, r"\1'\2\3")


def _spelled(value: object) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=_spelled)
    return value.hex() if isinstance(value, bytes) else str(value)
