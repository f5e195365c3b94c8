"""Any source's columns as checked batches of documents."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from tfidf_spark.errors import UserError
from tfidf_spark.kernels.arrays import flags_of, offsets_of
from tfidf_spark.kernels.spans import Tokens, from_arrow
from tfidf_spark.settings import MAX_DOCUMENT_BYTES
from tfidf_spark.sources.columns import Columns, ColumnSelection, broken_characters, is_list, strings, too_large
from tfidf_spark.sources.marks import Place, marks_of, tombstones
from tfidf_spark.sources.values import plain_type, to_plain_type, whole_numbers
from tfidf_spark.text import token_lists, utf8

_SURROGATE = re.compile(rb"\xed[\xa0-\xbf][\x80-\xbf]")


class Documents(NamedTuple):
    texts: pa.Array  # valid UTF-8 or encoded lists of tokens; may hold nulls
    ids: pa.Array | None  # None if the source has none
    kept: dict[str, pa.Array]
    marks: pa.RecordBatch | None = None  # under --upsert

    @property
    def types(self) -> list[pa.DataType | None]:
        return [None if column is None else column.type for column in (self.texts, self.ids, *self.kept.values())]

    def slice(self, start: int, stop: int) -> "Documents":
        kept = {name: column[start:stop] for name, column in self.kept.items()}
        ids, marks = (None if each is None else each[start:stop] for each in (self.ids, self.marks))
        return Documents(self.texts[start:stop], ids, kept, marks)


def concatenate(batches: Sequence[Documents]) -> Documents:
    """Of batches with the same types."""
    first = batches[0]
    if len(batches) == 1:
        return first
    return Documents(
        pa.concat_arrays([batch.texts for batch in batches]),
        None if first.ids is None else pa.concat_arrays([batch.ids for batch in batches]),
        {name: pa.concat_arrays([batch.kept[name] for batch in batches]) for name in first.kept},
        None if first.marks is None else pa.concat_batches([batch.marks for batch in batches]),
    )


def to_documents(columns: Columns, selection: ColumnSelection, place: Place) -> Documents:
    settings, rows = selection.settings, len(next(iter(columns.values())))
    if settings.decode_error == "replace":
        _mend(columns, selection)
    for name in selection.names:
        is_implied_id = name == selection.id_column and not settings.id_column and name not in settings.keep
        position = None if name in columns or is_implied_id else selection.match(name, list(selection.partition))
        if position is not None:
            columns[name] = pa.repeat(pa.scalar(list(selection.partition.values())[position], pa.large_string()), rows)
    plain = {
        name: _plain(columns[name], name, selection, place) for name in selection.beside_the_text if name in columns
    }
    deleted = tombstones(plain.get(settings.deleted_column or "", pa.nulls(rows)), place)
    for name, flag in selection.required().items():
        if name not in columns and not deleted.all():
            raise UserError(f"{place(int(deleted.argmin()))} is no tombstone, but has no column {name!r}. See {flag}.")
    texts = [checked_content(columns.get(name, pa.nulls(rows)), place) for name in settings.text_column]
    text = texts[0] if len(texts) == 1 else _within_limit(_joined(texts, selection), place)
    ids = _ids(plain[selection.id_column], selection) if selection.id_column in plain else None
    kept = {name: plain.get(name, pa.nulls(rows)) for name in settings.keep}
    marks = marks_of(ids, plain.get(settings.order_column or ""), deleted, place) if settings.upserts else None
    if rows and deleted.all():  # the marks are all that counts, so the types of their values must not reach the index
        return Documents(text, pa.nulls(rows), dict.fromkeys(kept, pa.nulls(rows)), marks)
    return Documents(text, ids, kept, marks)


def _mend(columns: Columns, selection: ColumnSelection) -> None:
    """Put U+FFFD in the place of broken characters, and count the documents that had any."""
    touched = set()
    for name, column in columns.items():
        is_text = name in selection.settings.text_column
        kind = plain_type(column.type)
        unit = kind.value_type if is_text and is_list(kind) else kind
        if unit not in (pa.string(), pa.large_string(), *([pa.binary(), pa.large_binary()] if is_text else [])):
            continue
        encoded = to_plain_type(column).cast(pa.large_binary() if unit is kind else pa.large_list(pa.large_binary()))
        if not utf8.is_valid(encoded if unit is kind else encoded.flatten()):
            given = encoded.to_pylist()
            mended = list(map(_mended, given))
            if given != mended and name == selection.id_column and selection.settings.upserts:
                raise UserError(
                    f"An id of {selection.source} has a broken character, so it could replace another row. Mend it."
                )
            touched |= {row for row, value in enumerate(given) if value != mended[row]}
            columns[name] = pa.array(mended, encoded.type).cast(kind)
    selection.remarks["Documents in which broken characters were replaced"] += len(touched)


def _mended(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_mended, value))
    return value and _SURROGATE.sub("\ufffd".encode(), value).decode(errors="replace").encode()


def checked_content(column: pa.Array, place: Place) -> pa.Array:
    """Texts or lists of tokens. The kernels check nothing, so no document reaches them but through here."""
    if not is_list(column.type):
        return _checked_text(column, place)
    indptr = offsets_of(pc.list_value_length(column).fill_null(0).to_numpy())
    words = _checked_text(column.flatten(), lambda word: place(int(indptr.searchsorted(word, "right")) - 1))
    tokens = Tokens(from_arrow(words), indptr)
    tokens = tokens.where(flags_of(words.is_valid())) if words.null_count else tokens
    return _within_limit(token_lists.encode(tokens, flags_of(column.is_valid())), place)


def _within_limit(column: pa.Array, place: Place) -> pa.Array:
    if column.get_total_buffer_size() > MAX_DOCUMENT_BYTES:
        row = pc.index(pc.greater(pc.binary_length(column), MAX_DOCUMENT_BYTES), True).as_py()
        if row >= 0:
            raise too_large(place(row))
    return column


def _checked_text(column: pa.Array, place: Place) -> pa.LargeStringArray:
    if column.type != pa.large_string():
        column = to_plain_type(column).cast(pa.large_binary()).view(pa.large_string())
    if not utf8.is_valid(_within_limit(column, place)):
        for row in range(len(column)):  # the bytes may lie under a null, where they do no harm
            if column[row].is_valid and not utf8.is_valid(column.slice(row, 1)):
                raise broken_characters(place(row))
    return column


def _joined(texts: list[pa.Array], selection: ColumnSelection) -> pa.Array:
    """The texts that are not null, with a space between them; or the lists of tokens, end to end."""
    texts = [text for text in texts if text.null_count < len(text)] or texts[:1]
    if len({text.type for text in texts}) > 1:
        raise UserError(f"Of the text columns of {selection.source}, only some are lists of tokens. Choose one kind.")
    joined, space = texts[0], pa.scalar("" if texts[0].type == token_lists.ENCODED else " ", texts[0].type)
    for text in texts[1:]:
        joined = pc.coalesce(pc.binary_join_element_wise(joined, text, space), joined, text)
    return joined


def _ids(ids: pa.Array, selection: ColumnSelection) -> pa.Array:
    if pa.types.is_nested(ids.type):
        raise UserError(f"The ids of {selection.source} are {ids.type}. Choose a plain column with --id-column.")
    try:
        return whole_numbers(ids) if pa.types.is_floating(ids.type) else ids
    except pa.ArrowInvalid as error:
        raise UserError(
            f"The ids of {selection.source} are not exact: {error}. Write them as text or integers (pandas: Int64)."
        ) from None


def _plain(column: pa.Array, name: str, selection: ColumnSelection, place: Place) -> pa.Array:
    """The same values in a type that does not depend on how the file was written."""
    if column.type == pa.uuid():  # Spark has no such type, and people know an id by its text
        return strings([value and str(value) for value in column.to_pylist()])
    try:
        column = to_plain_type(column)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise UserError(
            f"The column {name!r} of {selection.source} cannot be written in a type that Spark reads: {error}. "
            "Convert it, or leave it out."
        ) from None
    return _checked_text(column, place) if column.type in (pa.string(), pa.large_string()) else column
