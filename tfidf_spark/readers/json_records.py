"""JSON Lines and JSON arrays. Records are parsed one by one, so fields that we do not use may hold anything."""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import closing
from decimal import Decimal
from typing import Any, TextIO

import pyarrow as pa

from tfidf_spark.errors import UserError
from tfidf_spark.readers.columns import BATCH_BYTES, BATCH_ROWS, Columns, Request, strings
from tfidf_spark.readers.splits import MAX_RECORD_CHARACTERS, Split, lines_before, lines_of, open_text, too_large

Record = dict[str, Any]
_ABSENT = object()
# Decimal keeps a number's digits, for when it is text or an id.
_DECODER = json.JSONDecoder(parse_float=Decimal)


def read_json(split: Split, request: Request) -> Iterator[Columns]:
    by_line = _is_one_record_a_line(split, request)
    if not by_line and split.start:
        return  # the first split reads it all
    records = _JsonLines if by_line else _JsonValues
    # Every split looks at the start of the file, so that all agree on its columns.
    names = _find_columns(records(Split.whole(split.file), Request(request.settings, request.source)), request)
    source = records(split, request)
    numbered = request.id_column not in names
    columns: dict[str, list[Any]] = {name: [] for name in names}
    fields = [(name, name in request.settings.text_column, values.append) for name, values in columns.items()]
    rows = size = 0
    for record in source:
        for name, is_text, append in fields:
            value = record.get(name)
            if type(value) is str:
                size += len(value)
            elif value is None or is_text:
                value = _unusual_value(record, name, is_text, request, source.place)
                size += len(value) if type(value) is str else 0
            append(value)
        if numbered and record.get("id") is not None:
            raise UserError(
                f"{source.place()} has an id, but the first record has none. Add it, or give --id-column id."
            )
        rows += 1
        if size >= BATCH_BYTES or rows == BATCH_ROWS:
            yield _drain(columns, request, source.place)
            rows = size = 0
    if rows:
        yield _drain(columns, request, source.place)


class _JsonLines:
    def __init__(self, split: Split, request: Request) -> None:
        self._split, self._request, self._line = split, request, 0

    def place(self) -> str:
        return f"{self._request.source}, line {lines_before(self._split) + self._line}"

    def __iter__(self) -> Any:
        parse = _DECODER.raw_decode
        with open_text(self._split, self._request.settings.encoding) as text:
            for self._line, line in enumerate(lines_of(text, self._split.file), 1):
                if line[0] != "{" and not (line := line.lstrip().removeprefix("\ufeff")):
                    self._request.skipped["blank lines"] += 1
                    continue
                try:
                    record, end = parse(line)
                    if line[end:].strip():
                        raise json.JSONDecodeError("more follows the record", line, end)
                except (ValueError, RecursionError) as error:
                    cause = (
                        f"{error.msg}: character {error.pos + 1}" if isinstance(error, json.JSONDecodeError) else error
                    )
                    raise UserError(f"{self.place()} is not valid JSON ({cause}). Mend the record.") from None
                yield record if type(record) is dict else _as_record(record, self.place)


class _JsonValues:
    """An array of records, or records that are spread over lines."""

    def __init__(self, split: Split, request: Request) -> None:
        self._split, self._request, self._record = Split.whole(split.file), request, 1
        self._text: TextIO
        self._unparsed = 0

    def place(self) -> str:
        return f"{self._request.source}, record {self._record}"

    def read(self, size: int) -> bytes:
        """For ijson, which takes UTF-8 alone."""
        self._unparsed += size
        if self._unparsed > MAX_RECORD_CHARACTERS:
            raise too_large(self.place())
        return self._text.read(size).lstrip("\ufeff" if self._unparsed == size and self._record == 1 else "").encode()

    def __iter__(self) -> Any:
        import ijson

        prefix = "item" if _opening(self._split, self._request).startswith("[") else ""
        with open_text(self._split, self._request.settings.encoding) as self._text:
            try:
                for record in ijson.items(self, prefix, multiple_values=not prefix, buf_size=2**20):
                    yield record if type(record) is dict else _as_record(record, self.place)
                    self._record, self._unparsed = self._record + 1, 0
            except ijson.JSONError as error:
                cause = str(error).partition("\n")[0].strip(" .")
                raise UserError(f"{self.place()} is not valid JSON ({cause}). Mend the record.") from None


def _opening(split: Split, request: Request) -> str:
    with open_text(Split.whole(split.file), request.settings.encoding) as text:
        return text.read(4096).lstrip("\ufeff \t\n")


def _is_one_record_a_line(split: Split, request: Request) -> bool:
    """Names do not tell: Spark writes JSON Lines as `.json`."""
    opening = _opening(split, request)
    if opening.startswith("[") or opening.partition("\n")[0].strip() == "{":
        return False
    first, end_of_line, _ = opening.partition("\n")
    return split.file.format == "jsonl" or not end_of_line or first.rstrip().endswith("}")


def _as_record(value: Any, place: Callable[[], str]) -> Record:
    if isinstance(value, str):
        return {"text": value}
    raise UserError(f"{place()} is neither an object nor a string. Mend the record.")


def _find_columns(source: _JsonLines | _JsonValues, request: Request) -> list[str]:
    """The wanted columns that the file has. A record may lack one, but not every record."""
    missing, names = set(request.required()), None
    seen: dict[str, None] = {}
    with closing(iter(source)) as records:
        for record in records:
            present = {name for name in request.names if _look_up(record, name, request) is not _ABSENT}
            names = names or [name for name in request.names if name in present or name in missing]
            if not (missing := missing - present):
                return names
            if len(seen) < 100:
                seen |= dict.fromkeys(_field_names(record))
    if names is not None:
        request.require(set(request.names) - missing, seen)
    return []


def _field_names(record: Record, prefix: str = "") -> Iterator[str]:
    for key, value in record.items():
        yield from _field_names(value, f"{prefix}{key}.") if isinstance(value, dict) and value else [prefix + key]


def _look_up(record: Any, name: str, request: Request) -> Any:
    if not isinstance(record, dict):
        return _ABSENT
    if name in record:
        return record[name]
    parent, dot, rest = name.partition(".")
    if dot and parent in record and (value := _look_up(record[parent], rest, request)) is not _ABSENT:
        return value
    keys = list(record)
    if (position := request.match(name, keys)) is not None:
        return record[keys[position]]
    if dot and (position := request.match(parent, keys)) is not None:
        return _look_up(record[keys[position]], rest, request)
    return _ABSENT


def _unusual_value(record: Record, name: str, is_text: bool, request: Request, place: Callable[[], str]) -> Any:
    value = _look_up(record, name, request)
    if is_text and isinstance(value, dict | list):
        kind = "an object" if isinstance(value, dict) else "a list"
        raise Request(request.settings, place()).not_text(name, kind, _field_names(record))
    return None if value is _ABSENT else _as_text(value) if is_text else value


def _as_text(value: Any) -> str | None:
    if value is None or (isinstance(value, float) and math.isnan(value)):  # Python writes a missing value as NaN
        return None
    return str(value) if isinstance(value, str | Decimal) else json.dumps(value, ensure_ascii=False, default=float)


def _drain(columns: dict[str, list[Any]], request: Request, place: Callable[[], str]) -> Columns:
    try:
        batch = {name: _to_arrow(values, name == request.id_column) for name, values in columns.items()}
    except UnicodeEncodeError as error:
        near = ascii(error.object[max(error.start - 30, 0) : error.end])
        raise UserError(
            f"{place()} or a record shortly before has half of a surrogate pair: {near}. Mend it."
        ) from None
    for values in columns.values():
        values.clear()
    return batch


def _to_arrow(values: list[Any], is_id: bool) -> pa.Array:
    """Numbers and booleans keep their type if all values share it. Anything else is text."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {str}:
        return strings(values)
    if kinds <= {bool} or (kinds == {int} and all(-(2**63) <= value < 2**63 for value in values if value)):
        return pa.array(values)
    if not is_id and kinds != {int} and kinds <= {int, float, Decimal}:
        return pa.array([value if value is None else float(value) for value in values], pa.float64())
    return strings([_as_text(value) for value in values])
