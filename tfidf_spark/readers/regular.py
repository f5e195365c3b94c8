"""Arrow's parsers, for blocks of text so regular that they cannot read them otherwise than Python's do.

They are several times faster, but lenient: Arrow lets an unclosed quote swallow rows, and reads a misspelled field
as null. Each function returns None at any doubt, and the caller then parses with Python, which can say what is wrong.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.json

from tfidf_spark.readers.columns import Columns

_QUOTE, _LINE_FEED = b'"\n'


def parse_csv(text: str, delimiter: str, quotes: bool, header: list[str]) -> tuple[pa.Table, int, str] | None:
    """The complete records at the start of the text, how many lines they take, and the rest of the text."""
    encoded = f"\n{text}".encode()
    data = np.frombuffer(encoded, np.uint8)
    marks, line_ends = (
        np.flatnonzero(data == _QUOTE) if quotes else np.zeros(0, int),
        np.flatnonzero(data == _LINE_FEED),
    )
    lines = int(np.flatnonzero(np.searchsorted(marks, line_ends) % 2 == 0)[-1])
    end = int(line_ends[lines]) + 1
    marks = marks[marks < end]
    neighbors = np.concatenate([data[marks[::2] - 1], data[marks[1::2] + 1]])  # outside each pair of quotes
    if (
        not lines
        or not delimiter.isascii()
        or text[0] == "\ufeff"
        or not np.isin(neighbors, list(f'{delimiter}"\r\n'.encode())).all()
    ):
        return None
    names = [str(position) for position in range(len(header))]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(encoded)[1:end],
            pyarrow.csv.ReadOptions(use_threads=False, block_size=end, column_names=names),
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
    odd = pc.or_(pc.utf8_is_space(first), pc.is_in(first, pa.array(["", header[0]], pa.large_string())))
    return None if pc.any(odd).as_py() else (table, lines, encoded[end:].decode())


def parse_json_lines(text: str, schema: pa.Schema) -> Columns | None:
    """The schema's fields, if every line has them all, with these types. A field of the null type must be absent."""
    encoded = text.encode()
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(encoded),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(encoded) + 1),
            pyarrow.json.ParseOptions(schema, unexpected_field_behavior="ignore"),
        )
    except pa.ArrowInvalid:
        return None
    columns = {field.name: table[field.name].combine_chunks() for field in schema if field.type != pa.null()}
    whole = len(table) == encoded.count(b"\n") + (text[-1] != "\n") and not any(
        column.null_count for column in columns.values()
    )
    return columns if whole else None
