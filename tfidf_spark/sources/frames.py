"""A table in memory as a source: pandas, Polars or Arrow."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfidf_spark.errors import UserError
from tfidf_spark.kernels.arrays import cut_rows
from tfidf_spark.kernels.jit import Array
from tfidf_spark.kernels.spans import value_offsets
from tfidf_spark.settings import Settings
from tfidf_spark.sources.columns import BATCH_BYTES, ColumnSelection, field_at, loose, select_fields
from tfidf_spark.sources.documents import Documents, to_documents
from tfidf_spark.sources.interface import Part, Source, Split
from tfidf_spark.sources.values import plain_type, to_plain_type

NAME = "dataframe"
_SPELLED = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


@dataclass(frozen=True)
class FramePart(Part):
    """Consecutive rows. The columns have the names that the user gave."""

    batch: pa.RecordBatch = field(compare=False)

    @classmethod
    def of(cls, batch: pa.RecordBatch, name: str, size: int = 0) -> "FramePart":
        return cls(name, size, "", name, "arrow", batch)

    def __reduce__(self) -> tuple[Any, ...]:
        # A slice would be pickled with the whole of its buffers.
        columns = [pa.concat_arrays([_unshared(column)]) for column in self.batch.columns]
        return FramePart, (*self.identity, pa.RecordBatch.from_arrays(columns, self.batch.schema.names))


def _unshared(column: pa.Array) -> pa.Array:
    """Dictionaries and views hold the values of other rows. Other types stay, so that a UUID is still known as one."""
    return to_plain_type(column) if "dictionary<" in str(column.type) or "_view" in str(column.type) else column


class FrameSource(Source[FramePart]):
    """Nothing tells whether a frame has changed, so it is always read in full."""

    @classmethod
    def of(cls, frame: Any, settings: Settings, part_bytes: int) -> "FrameSource":
        selection = ColumnSelection(settings, f"The {NAME}")
        table = _to_arrow(frame, selection)
        paths, parts = select_fields(table.schema, selection), []
        for whole in filter(len, table.to_batches()):
            batch = pa.RecordBatch.from_arrays([field_at(whole, path) for path in paths.values()], list(paths))
            offsets = _row_offsets(batch)
            parts += [
                FramePart.of(batch[start:stop], NAME, int(offsets[stop] - offsets[start]))
                for start, stop in cut_rows(offsets, part_bytes)
            ]
        return cls([NAME], parts)

    @staticmethod
    def read(split: Split[FramePart], settings: Settings, remarks: Counter[str]) -> Iterator[Documents]:
        batch, selection = split.part.batch, ColumnSelection(settings, split.part.name, remarks=remarks)
        columns = dict(zip(batch.schema.names, batch.columns, strict=True))
        documents = to_documents(columns, selection, lambda _: f"A row of {selection.source}")
        for start, stop in cut_rows(value_offsets(documents.texts), BATCH_BYTES):
            yield documents.slice(start, stop)


def _row_offsets(batch: pa.RecordBatch) -> Array:
    """About where each row would start, once categories are spelled out."""
    views = (pa.string_view(), pa.binary_view())  # which older Arrow cannot measure
    size = sum((to_plain_type(column) if column.type in views else column).nbytes for column in batch.columns)
    sizes = np.full(len(batch) + 1, size // len(batch) + 8)
    for column in batch.columns:
        if pa.types.is_dictionary(column.type) and plain_type(column.type) in _SPELLED:
            lengths = pc.binary_length(to_plain_type(column.dictionary)).take(column.indices)
            sizes[1:] += lengths.fill_null(0).to_numpy()
    return np.cumsum(sizes)


def is_frame(given: Any) -> bool:
    return hasattr(type(given), "__arrow_c_stream__") or type(given).__name__ == "LazyFrame"


def _to_arrow(frame: Any, selection: ColumnSelection) -> pa.Table:
    """Columns that we do not use may hold what Arrow cannot, so they are dropped first."""
    library = type(frame).__module__.partition(".")[0]
    wanted = {loose(start) for name in selection.names for start in (name, name.partition(".")[0])}
    if hasattr(frame, "to_frame"):
        raise UserError(f"A {type(frame).__name__} is one column, not a table. Give its to_frame().")
    try:
        if hasattr(frame, "reset_index") and hasattr(frame, "columns"):
            return _from_pandas(frame, wanted, selection)
        if library == "polars" and hasattr(frame, "lazy"):
            names = frame.collect_schema().names()
            used = frame.lazy().select(_used(names, wanted, selection)).collect()
            if name := next((name for name, kind in used.schema.items() if kind.is_object()), None):
                raise UserError(f"The column {name!r} holds Python objects. Convert it, or leave it out.")
            return pa.table(used.to_arrow())
        return pa.table(frame)
    except (pa.ArrowException, OverflowError, UnicodeError) as error:
        cause = " ".join(map(str, error.args))
        raise UserError(
            f"Cannot read the {type(frame).__name__}: {cause}. Give a table in which each column has one type."
        ) from None


def _from_pandas(frame: Any, wanted: set[str], selection: ColumnSelection) -> pa.Table:
    levels = {name: frame.index.get_level_values(name) for name in frame.index.names if name not in (None, *frame)}
    columns = [(str(name), column) for name, column in (*levels.items(), *frame.items())]
    used = _used([name for name, _ in columns], wanted, selection)
    chosen = [(name, column) for name, column in columns if name in used]
    return pa.Table.from_arrays([_pandas_column(*each) for each in chosen], [name for name, _ in chosen])


def _pandas_column(name: str, column: Any) -> pa.Array:
    array = pa.array(column, from_pandas=True)
    if array.null_count == len(array) and pa.types.is_floating(array.type):  # pandas' type for a column of gaps
        return pa.nulls(len(array))
    if column.dtype == object and array.type not in _SPELLED and len(kinds := set(map(_kind, column.dropna()))) > 1:
        # Arrow would force all values into the type of the first.
        raise UserError(f"The column {name!r} mixes {' and '.join(sorted(kinds))}. Give each column one type.")
    return array


def _kind(value: Any) -> str:
    if isinstance(value, datetime):
        return "times with a zone" if value.tzinfo else "times without a zone"
    kinds = {"booleans": bool | np.bool_, "numbers": int | float | np.number, "lists": list | tuple | np.ndarray}
    return next((name for name, kind in kinds.items() if isinstance(value, kind)), f"{type(value).__name__} objects")


def _used(names: list[str], wanted: set[str], selection: ColumnSelection) -> list[str]:
    parents = {loose(name) for name in names}
    selection.require(
        [name for name in selection.names if {loose(name), loose(name.partition(".")[0])} & parents], names
    )
    return [name for name in names if loose(name) in wanted]
