"""Any source's columns as checked batches of documents."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from tfidf_spark.errors import UserError
from tfidf_spark.readers.columns import Columns, Request, strings
from tfidf_spark.readers.delimited import read_delimited
from tfidf_spark.readers.json_records import read_json
from tfidf_spark.readers.listing import InputFile
from tfidf_spark.readers.parquet import read_parquet, rows_before
from tfidf_spark.readers.plain_text import read_lines, read_whole_file
from tfidf_spark.readers.splits import Split, lines_before, too_large
from tfidf_spark.readers.values import to_plain_type, whole_numbers
from tfidf_spark.settings import MAX_DOCUMENT_BYTES, Settings

_READERS: dict[str, Callable[[Split, Request], Iterator[Columns]]] = {
    "parquet": read_parquet,
    "csv": read_delimited,
    "tsv": read_delimited,
    "jsonl": read_json,
    "json": read_json,
    "lines": read_lines,
    "files": read_whole_file,
}


class Documents(NamedTuple):
    texts: pa.LargeStringArray  # valid UTF-8; may hold nulls
    ids: pa.Array | None  # None if the source has none
    kept: dict[str, pa.Array]

    def slice(self, start: int, stop: int) -> "Documents":
        kept = {name: column[start:stop] for name, column in self.kept.items()}
        return Documents(self.texts[start:stop], None if self.ids is None else self.ids[start:stop], kept)


def read_split(split: Split, settings: Settings, remarks: Counter[str]) -> Iterator[Documents]:
    file = split.file
    request = Request(settings, file.location, file.partition, remarks)
    rows = 0
    try:
        for columns in _READERS[file.format](split, request):
            documents = to_documents(columns, request, lambda row, rows=rows: _place(split, rows + row))  # type: ignore[misc]
            rows += len(documents.texts)
            if len(documents.texts):
                yield documents
    except (OSError, pa.ArrowInvalid, pa.ArrowNotImplementedError, UserError) as error:
        _check_unchanged(file)
        if isinstance(error, UserError) or _is_transient(error):
            raise
        cause = str(error).strip().partition("\n")[0]
        raise UserError(
            f"Cannot read {file.location} as {file.format}: {cause} Replace the file, or give --format."
        ) from None
    _check_unchanged(file)


def to_documents(columns: Columns, request: Request, place: Callable[[int], str]) -> Documents:
    """`place` describes a row of this batch, for an error."""
    rows = len(next(iter(columns.values())))
    for name in (*request.settings.text_column, *request.settings.keep, *filter(None, [request.settings.id_column])):
        if name not in columns and (position := request.match(name, list(request.partition))) is not None:
            columns[name] = pa.repeat(pa.scalar(list(request.partition.values())[position], pa.large_string()), rows)
    texts = [checked_text(columns[name], place) for name in request.settings.text_column]
    ids = _ids(columns[request.id_column], request, place) if request.id_column in columns else None
    kept = {name: _plain(columns[name], name, request, place) for name in request.settings.keep}
    return Documents(texts[0] if len(texts) == 1 else checked_text(_joined(texts), place), ids, kept)


def checked_text(column: pa.Array, place: Callable[[int], str]) -> pa.LargeStringArray:
    """The kernels check nothing, so no text reaches them but through here."""
    if column.type != pa.large_string():
        column = to_plain_type(column).cast(pa.large_binary()).view(pa.large_string())
    if column.get_total_buffer_size() > MAX_DOCUMENT_BYTES:
        row = pc.index(pc.greater(pc.binary_length(column), MAX_DOCUMENT_BYTES), True).as_py()
        if row >= 0:
            raise too_large(place(row))
    if not _is_valid(column):
        row = next(row for row in range(len(column)) if not _is_valid(column.slice(row, 1)))
        raise UserError(f"{place(row)} is not valid UTF-8: it has stray bytes, or half of a surrogate pair. Mend it.")
    return column


def _is_valid(column: pa.Array) -> bool:
    try:
        column.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _joined(texts: list[pa.Array]) -> pa.Array:
    """The texts that are not null, with a space between them."""
    joined, space = texts[0], pa.scalar(" ", pa.large_string())
    for text in texts[1:]:
        joined = pc.coalesce(pc.binary_join_element_wise(joined, text, space), joined, text)
    return joined


def _ids(column: pa.Array, request: Request, place: Callable[[int], str]) -> pa.Array:
    ids = _plain(column, request.id_column, request, place)
    if pa.types.is_nested(ids.type):
        raise UserError(f"The ids of {request.source} are {ids.type}. Choose a plain column with --id-column.")
    try:
        return whole_numbers(ids) if pa.types.is_floating(ids.type) else ids
    except pa.ArrowInvalid as error:
        raise UserError(
            f"The ids of {request.source} are not exact: {error}. Write them as integers (in pandas, Int64) or as text."
        ) from None


def _plain(column: pa.Array, name: str, request: Request, place: Callable[[int], str]) -> pa.Array:
    """The same values in a type that does not depend on how the file was written."""
    if column.type == pa.uuid():  # Spark has no such type, and people know an id by its text
        return strings([value and str(value) for value in column.to_pylist()])
    try:
        column = to_plain_type(column)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise UserError(
            f"The column {name!r} of {request.source} cannot be written in a type that Spark reads: {error}. "
            "Convert it, or leave it out."
        ) from None
    return checked_text(column, place) if column.type in (pa.string(), pa.large_string()) else column


def _place(split: Split, row: int) -> str:
    before = rows_before(split) if split.file.format == "parquet" else lines_before(split)
    return f"{split.file.location}, record {before + row + 1}"


def _is_transient(error: Exception) -> bool:
    """Arrow reports damage as an OSError without a number. One with a number may pass when Spark tries again."""
    return isinstance(error, ConnectionError | TimeoutError) or (
        isinstance(error, OSError) and bool(error.errno) and not isinstance(error, PermissionError)
    )


def _check_unchanged(file: InputFile) -> None:
    try:
        now = file.storage.stat(file.location)
    except FileNotFoundError:
        raise UserError(
            f"{file.location} was listed, but a task cannot see it. Either it was removed during the run, or the "
            "executors do not share the driver's disk: then put the input on shared storage."
        ) from None
    if not now or now.fingerprint != file.fingerprint:
        raise UserError(f"{file.location} changed while it was being read. Run again when it is complete.")
