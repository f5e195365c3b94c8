"""Byte ranges of files, and their text."""

import codecs
import contextlib
import io
import re
from collections.abc import Iterator
from typing import IO, Any, TextIO

import pyarrow as pa

from tfidf_spark.errors import UserError
from tfidf_spark.settings import MAX_DOCUMENT_BYTES
from tfidf_spark.sources.columns import BATCH_BYTES, too_large
from tfidf_spark.sources.files.listing import InputFile
from tfidf_spark.sources.interface import Split

FileSplit = Split[InputFile]

# A record may spell its document with escapes, and hold other fields.
MAX_RECORD_CHARACTERS = 2 * MAX_DOCUMENT_BYTES
_ASCII_SAFE = ("utf-8", "utf-8-sig", "ascii", "cp949", "euc_kr", "cp1252", "iso8859-1")
_LINE_END = re.compile(rb"\r\n|\n|\r(?=.)", re.DOTALL)


def can_split(file: InputFile, encoding: str) -> bool:
    """At any byte."""
    by_line = file.format in ("jsonl", "json", "lines") and has_plain_line_ends(file, encoding)
    return by_line or (file.format == "parquet" and not file.compression)


def has_plain_line_ends(file: InputFile, encoding: str) -> bool:
    """Whether line ends, quotes and commas can be found among its bytes, without decoding from the start."""
    return not file.compression and encoding in _ASCII_SAFE


@contextlib.contextmanager
def open_text(split: FileSplit, encoding: str, newline: str | None = None) -> Iterator[TextIO]:
    """The lines that belong to a split, decompressed and decoded."""
    file = split.part
    with file.storage.open(file.location) as raw:
        stream: Any = raw
        if file.compression and file.size:
            stream = pa.CompressedInputStream(raw, file.compression)
        elif not split.is_whole:
            stream = io.BufferedReader(_Range(raw, _next_line(raw, split.start), _next_line(raw, split.end)), 2**16)
        codec = encoding if encoding not in ("utf-8", "utf-8-sig") else "utf-8" if split.start else "utf-8-sig"
        text = io.TextIOWrapper(stream, codec, newline=newline)
        try:
            yield text
        except UnicodeError as error:
            bad = error.object[error.start :][:4] if isinstance(error, UnicodeDecodeError) else b""
            found = f" (it has the bytes {bad.hex(' ')})" if bad else ""
            raise UserError(
                f"{file.location} is not valid {codecs.lookup(encoding).name.upper()}{found}. "
                "Name its encoding with --encoding, such as cp949, cp1252 or utf-16."
            ) from None


def lines_of(text: TextIO, file: InputFile) -> Iterator[str]:
    """Lines with their ends. One past the limit is refused before it is read whole."""
    while line := text.readline(MAX_RECORD_CHARACTERS):
        if len(line) >= MAX_RECORD_CHARACTERS - 1:
            raise too_large(f"A line of {file.location}")
        yield line


def blocks_of(text: TextIO, file: InputFile) -> Iterator[str]:
    """Whole lines, a batch's worth at a time. The first blocks are small, for those who only want a look."""
    size = 2**14
    while block := text.read(size):
        block += text.readline(MAX_RECORD_CHARACTERS)
        if len(block) >= MAX_RECORD_CHARACTERS:
            raise too_large(f"A line of {file.location}")
        yield block
        size = min(8 * size, BATCH_BYTES)


def lines_before(split: FileSplit) -> int:
    """Slow; for the line number in an error."""
    if not split.start:
        return 0
    with open_text(Split(split.part, 0, split.start), "latin-1") as text:
        return sum(block.count("\n") for block in iter(lambda: text.read(2**20), ""))


def _next_line(raw: IO[bytes], position: int) -> int:
    """Where the first line starts after this position; 0 for 0."""
    while position:
        raw.seek(position)
        block = raw.read(2**16)
        if found := _LINE_END.search(block):
            return position + found.end()
        if len(block) < 2**16:
            return position + len(block)
        position += len(block) - 1  # the last byte may be half of a line end
    return 0


class _Range(io.RawIOBase):
    def __init__(self, raw: IO[bytes], start: int, end: int) -> None:
        raw.seek(start)
        self._raw, self._left = raw, end - start

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._raw.read(min(len(buffer), self._left))
        buffer[: len(block)] = block
        self._left -= len(block)
        return len(block)
