"""Find the records of a JSON file, without holding the file."""

import json
import re
import sys
from collections.abc import Callable, Generator, Iterator
from typing import Any

from tfidf_spark.errors import UserError
from tfidf_spark.sources.columns import BATCH_BYTES, ColumnSelection, too_large
from tfidf_spark.sources.files.splits import MAX_RECORD_CHARACTERS, FileSplit, blocks_of, lines_before, open_text
from tfidf_spark.sources.interface import Split

Record = dict[str, Any]


class Fraction(float):
    """A number that remembers how it was written, for when it is text or an id."""

    def __init__(self, written: str) -> None:
        self.written = written


_DECODER = json.JSONDecoder(parse_float=Fraction)
_ENCODER = json.JSONEncoder(ensure_ascii=False)
_NOT_SPACE = re.compile(r"[^ \t\n\ufeff]|\Z")
_ELEMENTS = re.compile(r'.*\},(?=\s*\{\s*")', re.DOTALL)
_MOST_LEVELS = 900  # are always read; `json` gives up somewhere beyond, where the stack ends
_LONGEST_LITERAL = 16
_FIRST_BLOCK = 2**14
_LARGEST_BLOCK = 200_000  # characters; Arrow takes a JSON value of at most 1 MB


class JsonLines:
    def __init__(self, split: FileSplit, selection: ColumnSelection) -> None:
        self._split, self._selection, self._line = split, selection, 0

    def place(self) -> str:
        return f"{self._selection.source}, line {lines_before(self._split) + self._line}"

    def blocks(self) -> Generator[str, None, None]:
        with open_text(self._split, self._selection.settings) as text:
            yield from blocks_of(text, self._split.part)

    def skip(self, block: str, records: int) -> None:
        self._line += records

    def records(self, block: str) -> Iterator[Record]:
        for line in block.removesuffix("\n").split("\n"):
            self._line += 1
            if not (line := line.removeprefix("\ufeff").strip()):
                self._selection.remarks["Blank lines passed over"] += 1
                continue
            try:
                record, end = _DECODER.raw_decode(line)
                if end < len(line):
                    raise json.JSONDecodeError("more follows the record", line, end)
            except (ValueError, RecursionError) as error:
                raise invalid(self.place(), error) from None
            yield record if type(record) is dict else _as_record(record, self.place)


class JsonValues:
    """An array of records, or records that are spread over lines.

    The streaming parsers on offer turn half a surrogate pair into "?" and refuse NaN, so `json` parses a window.
    """

    def __init__(self, split: FileSplit, selection: ColumnSelection) -> None:
        self._split, self._selection, self._record = Split.whole(split.part), selection, 1
        self._window, self._position = "", 0

    def place(self) -> str:
        return f"{self._selection.source}, record {self._record}"

    def blocks(self) -> Generator[str, None, None]:
        """The text ahead, up to what looks like the end of an element. Pass each to `records` or to `skip`."""
        with open_text(self._split, self._selection.settings) as self._text:
            self._in_array, size = self._take("["), _FIRST_BLOCK
            while not self._at_end():
                if len(self._window) - self._position < size:
                    self._extend(size)
                found = self._in_array and _ELEMENTS.match(self._window, self._position, self._position + size)
                yield found[0] if found else ""
                size = min(8 * size, _LARGEST_BLOCK)
            if self._take("]") and self._peek():
                raise invalid(self.place(), "more follows the array")

    def records(self, block: str) -> Iterator[Record]:
        """Those of the block, and the others that start in the window."""
        window = self._window
        while not self._at_end():
            yield self._parse()
            self._record += 1
            if self._in_array and not self._take(",") and self._peek() != "]":
                raise invalid(self.place(), "a comma or ] is missing before it")
            if self._window is not window:
                return

    def skip(self, block: str, records: int) -> None:
        self._position += len(block)
        self._record += records

    def _at_end(self) -> bool:
        return self._peek() == ("]" if self._in_array else "")

    def _parse(self) -> Record:
        while True:
            try:
                record, self._position = _DECODER.raw_decode(self._window, self._position)
            except json.JSONDecodeError as error:
                cut_off = error.msg.startswith("Unterminated") or error.pos + _LONGEST_LITERAL >= len(self._window)
                if not (cut_off and self._extend()):
                    raise invalid(self.place(), error) from None
            except (ValueError, RecursionError) as error:
                raise invalid(self.place(), error) from None
            else:
                return record if type(record) is dict else _as_record(record, self.place)

    def _peek(self) -> str:
        while True:
            self._position = _NOT_SPACE.search(self._window, self._position).start()  # type: ignore[union-attr]
            if self._position < len(self._window) or not self._extend():
                return self._window[self._position : self._position + 1]

    def _take(self, character: str) -> bool:
        found = self._peek() == character
        self._position += found
        return found

    def _extend(self, least: int = BATCH_BYTES // 8) -> bool:
        rest = self._window[self._position :]
        if len(rest) >= MAX_RECORD_CHARACTERS:
            raise too_large(self.place())
        more = self._text.read(max(len(rest), least))
        self._window, self._position = rest + more, 0
        return bool(more)


def invalid(place: str, cause: object) -> UserError:
    if isinstance(cause, RecursionError):
        return UserError(f"{place} is nested too deeply: the limit is {_MOST_LEVELS} levels. Flatten the record.")
    if type(cause) is ValueError:
        digits = sys.get_int_max_str_digits()
        return UserError(f"{place} has an integer past the limit of {digits:,} digits. Write it as a string.")
    if isinstance(cause, json.JSONDecodeError):
        cause = f"{cause.msg.removesuffix(' at')} at {cause.doc[cause.pos : cause.pos + 20]!r}"
    return UserError(f"{place} is not valid JSON: {cause}. Mend the record.")


def _opening(split: FileSplit, selection: ColumnSelection) -> str:
    with open_text(Split.whole(split.part), selection.settings) as text:
        opening = text.read(4096).lstrip("\ufeff \t\n")
        return opening if opening.startswith("[") else opening + text.readline(MAX_RECORD_CHARACTERS)


def is_one_record_a_line(split: FileSplit, selection: ColumnSelection) -> bool:
    """Names do not tell: Spark writes JSON Lines as `.json`."""
    opening = _opening(split, selection)
    if opening.startswith("[") or opening.partition("\n")[0].strip() == "{":
        return False
    first, end_of_line, _ = opening.partition("\n")
    return split.part.format == "jsonl" or not end_of_line or first.rstrip().endswith("}")


def _as_record(value: Any, place: Callable[[], str]) -> Record:
    if isinstance(value, str):
        return {"text": value}
    raise UserError(f"{place()} is neither an object nor a string. Mend the record.")


def dumped(value: Any) -> str:
    """As `json.dumps` writes it, but with fractions as they were written. A loop, as values may nest deeply."""
    pieces, pending = [], [value]
    while pending:
        value = pending.pop()
        if isinstance(value, dict | list) and value:
            is_object = isinstance(value, dict)
            pieces.append("{" if is_object else "[")
            members: list[Any] = []
            for member in value:
                members += [(", ",), member, (": ",), value[member]] if is_object else [(", ",), member]
            pending += [("}" if is_object else "]",), *members[:0:-1]]
        elif isinstance(value, tuple):  # punctuation
            pieces += value
        else:
            pieces.append(value.written if isinstance(value, Fraction) else _ENCODER.encode(value))
    return "".join(pieces)
