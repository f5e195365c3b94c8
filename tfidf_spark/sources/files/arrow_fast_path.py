"""Arrow's parsers, for blocks of text so regular that they cannot read them otherwise than Python's do.

They are several times faster, but lenient: Arrow lets an unclosed quote swallow rows, and reads a misspelled field
as null. Each function returns None at any doubt, and the caller then parses with Python, which can say what is wrong.
"""

import json
import re
import uuid

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.json

from tfidf_spark.kernels.arrays import flags_of, single_chunk
from tfidf_spark.kernels.spans import text_column
from tfidf_spark.sources.columns import Columns, ColumnSelection
from tfidf_spark.sources.files.delimited_quotes import scan
from tfidf_spark.sources.values import EXACT_IN_DOUBLE, JSON_FRACTION, tagged


def parse_csv(text: str, delimiter: str, quotes: bool, header: list[str]) -> tuple[pa.Table, int, str] | None:
    """The complete records at the start of the text, how many lines they take, and the rest of the text."""
    if text[0] == "\ufeff" or (encoded := _encoded(text)) is None:
        return None
    scanned = scan(b"\n%b\n" % encoded, delimiter, quotes)
    if not (end := scanned.last_end):
        return None
    names = [str(position) for position in range(len(header))]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(encoded)[:end],
            pyarrow.csv.ReadOptions(use_threads=False, block_size=end + 1, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                quote_char='"' if quotes else False,
                newlines_in_values=True,
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    first = table.column(0)  # blank rows and repeated headers show here
    odd = pc.or_(pc.utf8_is_space(first), pc.is_in(first, text_column(["", header[0]])))
    if pc.any(odd).as_py():
        return None
    return table, scanned.lines, encoded[end:].decode()


def parse_json_lines(text: str, schema: pa.Schema, selection: ColumnSelection) -> Columns | None:
    """The schema's fields, if every line has them all, with these types. A field of the null type must be absent."""
    if (encoded := _encoded(text)) is None:
        return None
    table = _read_json(encoded, _for_arrow(schema))
    if table is None or len(table) != 1 + np.count_nonzero(np.frombuffer(encoded, np.uint8)[:-1] == ord("\n")):
        return None
    return _complete(table.columns, schema, text, selection)


def parse_json_elements(text: str, schema: pa.Schema, selection: ColumnSelection) -> Columns | None:
    """Likewise, if the text is whole elements of an array, each followed by a comma."""
    # A last record that no file can hold shows that the text did not close our array.
    end = pa.field(uuid.uuid4().hex, pa.bool_())
    wrapper = pa.schema({"all": pa.list_(pa.struct([*_for_arrow(schema), end]))})
    encoded = _encoded(f'{{"all":[{text}{{"{end.name}":true}}]}}')
    table = _read_json(encoded, wrapper) if encoded else None
    records = table[0][0].values if table is not None and len(table) == 1 else None
    if not records or not records.flatten()[-1][-1].is_valid:
        return None
    return _complete(records[:-1].flatten()[:-1], schema, text, selection)


def _read_json(encoded: bytes, schema: pa.Schema) -> pa.Table | None:
    try:
        return pyarrow.json.read_json(
            pa.BufferReader(encoded),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(encoded) + 1),
            pyarrow.json.ParseOptions(schema, unexpected_field_behavior="ignore"),
        )
    except pa.ArrowInvalid:
        return None


def _encoded(text: str) -> bytes | None:
    try:
        return text.encode()
    except UnicodeEncodeError:  # it has the mark of a broken character
        return None


def _for_arrow(schema: pa.Schema) -> pa.Schema:
    return pa.schema([field.with_type(pa.float64()) if field.type == JSON_FRACTION else field for field in schema])


def _complete(arrays: list[pa.Array], schema: pa.Schema, text: str, selection: ColumnSelection) -> Columns | None:
    """A null may be a field that is spelled otherwise, so none is trusted unless it does not matter."""
    parsed = {
        field.name: single_chunk(array) for field, array in zip(schema, arrays, strict=True) if field.type != pa.null()
    }
    flag = selection.settings.deleted_column
    deleted = parsed.get(flag or "")
    for name, array in parsed.items():
        if array.null_count and name == flag:
            spellings = text.encode().lower().count(f'{name}"'.encode().lower())
            if not name.isascii() or spellings != len(array) - array.null_count:
                return None
        elif array.null_count and not (
            deleted is not None
            and deleted.type == pa.bool_()
            and name not in selection.required(with_content=False)
            and flags_of(deleted)[flags_of(array.is_null())].all()
        ):
            return None
    columns = {
        name: _as_written(array, name, text) if schema.field(name).type == JSON_FRACTION else array
        for name, array in parsed.items()
    }
    return None if any(column is None for column in columns.values()) else columns


def _as_written(numbers: pa.Array, name: str, text: str) -> pa.Array | None:
    """Arrow forgets the spelling. If the key occurs just once for each record, the text after it is that spelling."""
    keys = sorted({re.escape(json.dumps(name, ensure_ascii=escaped)) for escaped in (False, True)})
    found = re.findall(rf"(?:{'|'.join(keys)})\s*:\s*(-?\d[-+.\deE]*)", text)
    if numbers.null_count or len(found) != len(numbers) or "-0" in found:
        return None
    if (np.abs(values := np.from_dlpack(numbers)) > EXACT_IN_DOUBLE).any():
        return None
    written = text_column(found)
    return (
        tagged(written, JSON_FRACTION) if np.array_equal(np.from_dlpack(written.cast(pa.float64())), values) else None
    )
