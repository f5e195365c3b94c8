"""JSON records to columns. Fields that we do not use may hold anything."""

import contextlib
import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tfidf_spark.errors import UserError
from tfidf_spark.sources.columns import (
    BATCH_BYTES,
    BATCH_ROWS,
    Columns,
    ColumnSelection,
    broken_characters,
    integers,
    strings,
)
from tfidf_spark.sources.files.arrow_fast_path import parse_json_elements, parse_json_lines
from tfidf_spark.sources.files.json_syntax import (
    Fraction,
    JsonLines,
    JsonValues,
    Record,
    dumped,
    invalid,
    is_one_record_a_line,
)
from tfidf_spark.sources.files.splits import FileSplit
from tfidf_spark.sources.interface import Split
from tfidf_spark.sources.marks import tombstones
from tfidf_spark.sources.values import EXACT_IN_DOUBLE, JSON_FRACTION, JSON_WIDE_INTEGER, tagged

_ABSENT = object()
_SURROGATE = re.compile("[\ud800-\udfff]")
_ID_SPELLINGS = ("id", "ID", "Id")


def read_json(split: FileSplit, selection: ColumnSelection) -> Iterator[Columns]:
    try:
        for columns in _read_columns(split, selection):
            yield _mark_wide_integers(columns, selection)
    except RecursionError as error:
        raise invalid(f"A record of {selection.source}", error) from None


def _read_columns(split: FileSplit, selection: ColumnSelection) -> Iterator[Columns]:
    by_line = is_one_record_a_line(split, selection)
    if not by_line and split.start:
        return  # the first split reads it all
    records = JsonLines if by_line else JsonValues
    # Every split looks at the start of the file, so that all agree on its columns.
    names = _find_columns(
        records(Split.whole(split.part), ColumnSelection(selection.settings, selection.source)), selection
    )
    source, parse_regular = records(split, selection), parse_json_lines if by_line else parse_json_elements
    schema = None
    for block in source.blocks():
        if schema and block and (columns := parse_regular(block, schema, selection)):
            source.skip(block, len(columns[names[0]]))
            yield columns
            continue
        for columns in _batches(source.records(block), names, selection, source.place):
            schema = _regular_schema(columns, selection)
            yield columns


def _regular_schema(columns: Columns, selection: ColumnSelection) -> pa.Schema | None:
    """What the next block must look like for Arrow to parse it."""
    deleted = selection.settings.deleted_column
    types = {
        name: pa.bool_() if name == deleted and each.type == pa.null() else each.type for name, each in columns.items()
    }
    has_gaps = not deleted and any(column.null_count for column in columns.values())
    if has_gaps or any("." in name or kind == pa.null() for name, kind in types.items()):
        return None
    absent = () if selection.id_column in columns else _ID_SPELLINGS
    return pa.schema(dict.fromkeys(absent, pa.null()) | types)


def _batches(
    records: Iterable[Record], names: list[str], selection: ColumnSelection, place: Callable[[], str]
) -> Iterator[Columns]:
    numbered = selection.id_column not in names
    columns: dict[str, list[Any]] = {name: [] for name in names}
    fields = [(name, name in selection.settings.text_column, values.append) for name, values in columns.items()]
    rows, size, is_strict = 0, 0, selection.settings.decode_error == "strict"
    for record in records:
        for name, is_text, append in fields:
            value = record.get(name)
            if value is None or (is_text and type(value) is not str):
                value = _unusual_value(record, name, is_text, selection, place)
            if type(value) is str:
                size += len(value)
                if is_strict and not value.isascii() and _SURROGATE.search(value):
                    raise broken_characters(place())
            append(value)
        if numbered and any(record.get(spelling) is not None for spelling in _ID_SPELLINGS):
            raise UserError(f"{place()} has an id, but the first record has none. Add it, or give --id-column id.")
        rows += 1
        if size >= BATCH_BYTES or rows == BATCH_ROWS:
            yield _drain(columns, selection)
            rows = size = 0
    if rows:
        yield _drain(columns, selection)


def _find_columns(source: JsonLines | JsonValues, selection: ColumnSelection) -> list[str]:
    """The wanted columns that the file has. A record may lack one, but not every record."""
    missing, names, deleted = set(selection.required()), None, selection.settings.deleted_column
    has_tombstones = False
    seen: dict[str, None] = {}
    with closing(source.blocks()) as blocks:
        for record in chain.from_iterable(map(source.records, blocks)):
            present = {name for name in selection.names if _look_up(record, name, selection) is not _ABSENT}
            if names is None and selection.id_column not in present:
                selection.hint_at_ids(record)
            names = names or [name for name in selection.names if name in present or name in missing or name == deleted]
            has_tombstones |= deleted in present
            if not (missing := missing - present):
                return names
            if len(seen) < 100:
                seen |= dict.fromkeys(_field_names(record))
    if names is not None:
        selection.require(set(selection.names) - missing - (set() if has_tombstones else {deleted}), seen)
    return [name for name in names or () if name not in missing]


def _field_names(record: Record, prefix: str = "") -> Iterator[str]:
    for key, value in record.items():
        yield from _field_names(value, f"{prefix}{key}.") if isinstance(value, dict) and value else [prefix + key]


def _look_up(record: Any, name: str, selection: ColumnSelection) -> Any:
    if not isinstance(record, dict):
        return _ABSENT
    if name in record:
        return record[name]
    parent, dot, rest = name.partition(".")
    if dot and parent in record and (value := _look_up(record[parent], rest, selection)) is not _ABSENT:
        return value
    keys = list(record)
    if (position := selection.match(name, keys)) is not None:
        return record[keys[position]]
    if dot and (position := selection.match(parent, keys)) is not None:
        return _look_up(record[keys[position]], rest, selection)
    return _ABSENT


def _unusual_value(
    record: Record, name: str, is_text: bool, selection: ColumnSelection, place: Callable[[], str]
) -> Any:
    value = _look_up(record, name, selection)
    parts = name.split(".")
    for parent in (".".join(parts[:depth]) for depth in range(1, len(parts) if value is _ABSENT else 0)):
        holder = _look_up(record, parent, selection)
        if holder is not _ABSENT and holder not in (None, "", []) and not isinstance(holder, dict):
            raise UserError(f"{place()}: {parent!r} is not an object, so it has no field {name!r}. Mend the record.")
    if is_text and isinstance(value, dict | list):
        kind = "an object" if isinstance(value, dict) else "a list"
        raise ColumnSelection(selection.settings, place()).not_text(name, kind, _field_names(record))
    return None if value is _ABSENT else _as_text(value) if is_text else value


def _as_text(value: Any) -> str | None:
    if value is None or (isinstance(value, float) and math.isnan(value)):  # Python writes a missing value as NaN
        return None
    if isinstance(value, Fraction):
        return value.written
    return value if isinstance(value, str) else dumped(value)


def _drain(columns: dict[str, list[Any]], selection: ColumnSelection) -> Columns:
    _blank_tombstones(columns, selection)
    batch = {name: _to_arrow(values, name == selection.id_column) for name, values in columns.items()}
    for values in columns.values():
        values.clear()
    return batch


def _blank_tombstones(columns: dict[str, list[Any]], selection: ColumnSelection) -> None:
    """What a tombstone has in a kept field must not decide that column's type."""
    settings = selection.settings
    kept = set(settings.keep) - {selection.id_column, settings.order_column, settings.deleted_column}
    if kept and settings.deleted_column in columns:
        with contextlib.suppress(UserError):  # the check of all documents will name the record
            for row in tombstones(_to_arrow(columns[settings.deleted_column], False), str).nonzero()[0].tolist():
                for name in kept & columns.keys():
                    columns[name][row] = None


def _to_arrow(values: list[Any], is_id: bool) -> pa.Array:
    """Numbers and booleans keep their type if all values share it. Anything else is text."""
    if is_id and any(isinstance(value, float) for value in values):
        values = [_as_id(value) if isinstance(value, float) else value for value in values]
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {str}:
        return strings(values)
    largest = max((max(value, ~value) for value in values if type(value) is int), default=0)
    if not kinds:
        return pa.nulls(len(values))
    if kinds == {bool} or (kinds == {int} and largest < 2**63):
        return integers(values).cast(pa.bool_() if kinds == {bool} else pa.int64())
    if kinds <= {int, float, Fraction} and largest <= EXACT_IN_DOUBLE:
        return tagged(
            strings([value if value is None else _as_text(value) or "NaN" for value in values]), JSON_FRACTION
        )
    return strings([_as_text(value) for value in values])


def _as_id(number: float) -> int | str | None:
    """pandas writes 7 as 7.0 once a column has had a gap."""
    text = _as_text(number)
    return int(text[:-2]) if text and re.fullmatch(r"-?\d+\.0", text) else text


def _mark_wide_integers(columns: Columns, selection: ColumnSelection) -> Columns:
    for name in set(selection.settings.keep) - {selection.id_column}:
        if (column := columns.get(name)) is not None and column.type == pa.int64():
            low, high = (extreme.as_py() or 0 for extreme in pc.min_max(column).values())
            if max(high, ~low) > EXACT_IN_DOUBLE:
                columns = columns | {name: tagged(column, JSON_WIDE_INTEGER)}
    return columns
