"""Byte ranges of files, and their text."""

import codecs
import contextlib
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import IO, Any, TextIO, cast

from tfidf_spark.errors import UserError
from tfidf_spark.settings import MAX_DOCUMENT_BYTES, Settings
from tfidf_spark.sources.columns import BATCH_BYTES, too_large
from tfidf_spark.sources.files.delimited_quotes import with_doubled_quotes
from tfidf_spark.sources.files.formats import remedy_for
from tfidf_spark.sources.files.listing import InputFile
from tfidf_spark.sources.files.streams import decompressed, pieces_between, stream_of
from tfidf_spark.sources.files.workbooks import sheet_as_csv
from tfidf_spark.sources.interface import Split

FileSplit = Split[InputFile]

# A record may spell its document with escapes, and hold other fields.
MAX_RECORD_CHARACTERS = 2 * MAX_DOCUMENT_BYTES
_ASCII_SAFE = ("utf-8", "utf-8-sig", "ascii", "cp949", "euc_kr", "cp1252", "iso8859-1")
DELIMITERS = ",;\t|"
_MARK, _MARKING = "\udfff", "tfidf-spark-mark"
codecs.register_error(_MARKING, lambda error: (_MARK, cast(UnicodeDecodeError, error).end))
_LINE_END = re.compile(rb"\r\n|\n|\r(?=.)", re.DOTALL)


def can_split(file: InputFile, settings: Settings) -> bool:
    """At any byte."""
    by_line = file.format in ("jsonl", "json", "lines") and has_plain_line_ends(file, settings.encoding)
    return by_line or (file.format in ("parquet", "orc") and not file.compression)


def has_plain_line_ends(file: InputFile, encoding: str) -> bool:
    """Whether line ends, quotes and commas can be found among its bytes, without decoding from the start."""
    return not file.compression and encoding in _ASCII_SAFE


@contextlib.contextmanager
def open_text(
    split: FileSplit, settings: Settings, newline: str | None = None, remarks: Counter[str] | None = None
) -> Iterator[TextIO]:
    """The lines that belong to a split, decompressed and decoded.

    Under `--decode-error replace`, bytes that do not decode become half a surrogate pair, which is mended and counted
    with the documents.
    """
    file, encoding = split.part, settings.encoding
    with file.storage.open(file.location) as raw:
        stream: Any = raw
        if file.compression and file.size:
            stream = decompressed(raw, file.compression)
        elif not split.is_whole:
            stream = stream_of(pieces_between(raw, _next_line(raw, split.start), _next_line(raw, split.end)))
        codec = encoding if encoding not in ("utf-8", "utf-8-sig") else "utf-8" if split.start else "utf-8-sig"
        errors = "strict" if settings.decode_error == "strict" else _MARKING
        if file.format == "xlsx":
            text = _text_of(
                sheet_as_csv(raw, file.location, settings, Counter() if remarks is None else remarks), newline
            )
        else:
            text = io.TextIOWrapper(stream, codec, errors, newline)
        if file.format in ("csv", "tsv") and settings.escape and settings.escape != '"':
            blocks = with_doubled_quotes(blocks_of(text, file), settings.escape, settings.delimiter or DELIMITERS)
            text = _text_of(blocks, newline)
        try:
            yield text
        except UnicodeError as error:
            raise _undecodable(split, settings, error) from None


def _text_of(blocks: Iterable[str], newline: str | None) -> TextIO:
    pieces = (block.encode("utf-8", "surrogatepass") for block in blocks)
    return io.TextIOWrapper(stream_of(pieces), "utf-8", "surrogatepass", newline)


def _undecodable(split: FileSplit, settings: Settings, error: UnicodeError) -> UserError:
    file, name = split.part, codecs.lookup(settings.encoding).name.upper()
    if (remedy := remedy_for(file.location)) and "--format" not in remedy:
        return UserError(remedy)
    place, remedy = "", "Name its encoding with --encoding, such as cp949, cp1252 or utf-16."
    if name not in ("UTF-8", "UTF-8-SIG"):
        remedy = "--encoding holds for all files, and an index remembers it. Change it, or save all files alike."
    if isinstance(error, UnicodeDecodeError) and settings.decode_error == "strict":
        with open_text(split, replace(settings, decode_error="replace", escape=None)) as text:
            line = next((number for number, line in enumerate(lines_of(text, file), 1) if _MARK in line), 1)
        place = f": line {lines_before(split) + line} has the bytes {error.object[error.start :][:4].hex(' ')}"
        remedy += " If only a few characters are broken, give --decode-error replace."
    return UserError(f"{file.location} is not valid {name}{place}. {remedy}")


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
    with open_text(Split(split.part, 0, split.start), Settings(encoding="latin-1")) as text:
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
