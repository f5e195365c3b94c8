"""Parquet files."""

import contextlib
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from tfidf_spark.sources.columns import (
    BATCH_BYTES,
    BATCH_ROWS,
    Columns,
    ColumnSelection,
    field_at,
    select_fields,
)
from tfidf_spark.sources.files.int96 import refuse_nanoseconds, with_zones
from tfidf_spark.sources.files.listing import InputFile
from tfidf_spark.sources.files.splits import FileSplit
from tfidf_spark.sources.interface import Split
from tfidf_spark.sources.values import to_plain_type

_MOST_ROWS_AT_ONCE = 1024


def read_parquet(split: FileSplit, selection: ColumnSelection) -> Iterator[Columns]:
    with open_parquet(split.part) as file:
        paths = select_fields(file.schema_arrow, selection)
        # A schema that Arrow has stored says which INT96 columns have a zone.
        int96 = [] if b"ARROW:schema" in (file.metadata.metadata or {}) else _int96_leaves(file)
        flags = {name: [leaf in int96 for leaf in _leaves_at(file, path)] for name, path in paths.items()}
        for batch in read_batches(file, split, sorted({".".join(path) for path in paths.values()})):
            columns = {name: field_at(batch, path) for name, path in paths.items()}
            yield {
                name: column.cast(with_zones(column.type, iter(flags[name]))) if any(flags[name]) else column
                for name, column in columns.items()
            }


@contextlib.contextmanager
def open_parquet(file: InputFile) -> Iterator[pq.ParquetFile]:
    """Only with a buffer and without pre-buffering does a large row group stream."""
    with file.storage.open_arrow(file.location) as source:
        yield pq.ParquetFile(
            source,
            buffer_size=2**20,
            pre_buffer=False,
            page_checksum_verification=True,
            coerce_int96_timestamp_unit="us",
        )


def _int96_leaves(file: pq.ParquetFile) -> list[int]:
    return [leaf for leaf in range(len(file.schema)) if file.schema.column(leaf).physical_type == "INT96"]


def _leaves(file: pq.ParquetFile, wanted: list[str]) -> list[int]:
    prefixes = tuple(f"{name}." for name in wanted)
    return [leaf for leaf in range(len(file.schema)) if f"{file.schema.column(leaf).path}.".startswith(prefixes)]


def _leaves_at(file: pq.ParquetFile, path: tuple[str, ...]) -> list[int]:
    """By the parts of the path, as a column's own name may hold a dot."""
    return [leaf for leaf, parts in enumerate(file.reader.column_paths) if tuple(parts[: len(path)]) == path]


def read_batches(file: pq.ParquetFile, split: Split[Any], wanted: list[str]) -> Iterator[pa.RecordBatch]:
    """Arrow reads by rows, and long ones may follow short ones anywhere. So it reads a few at a time."""
    groups, leaves = _row_groups(file.metadata, split), _leaves(file, wanted)
    int96 = sorted(set(leaves) & set(_int96_leaves(file)))
    if int96 and b"org.apache.spark.version" not in (file.metadata.metadata or {}):
        with split.part.storage.open_arrow(split.part.location) as source:
            refuse_nanoseconds(source, groups, int96, split.part.location)
    held, rows, size = [], 0, 0
    has_dictionaries = "dictionary<" in str(file.schema_arrow)
    for group in groups:
        for batch in file.iter_batches(_rows_at_once(file.metadata.row_group(group), leaves), [group], wanted, False):
            held.append(_decoded(batch) if has_dictionaries else batch)
            rows, size = rows + len(batch), size + held[-1].get_total_buffer_size()
            if size >= BATCH_BYTES or rows >= BATCH_ROWS:
                yield held[0] if len(held) == 1 else pa.concat_batches(held)
                held, rows, size = [], 0, 0
    if held:
        yield pa.concat_batches(held)


def _rows_at_once(group: pq.RowGroupMetaData, leaves: list[int]) -> int:
    """Fewer if rows are long on average, or if the group or a dictionary is so large that a few could be huge."""
    columns = [group.column(leaf) for leaf in leaves]
    size = sum(column.total_uncompressed_size for column in columns) + 1
    dictionaries = sum(
        (column.data_page_offset - column.dictionary_page_offset)
        * column.total_uncompressed_size
        // max(column.total_compressed_size, 1)
        for column in columns
        if column.has_dictionary_page
    )
    bounds = (BATCH_BYTES * group.num_rows // size, max(2**35 // size, 8), 2**29 // max(dictionaries, 1))
    shares_prefixes = any("DELTA_BYTE_ARRAY" in column.encodings for column in columns)  # so sizes say nothing
    return int(max(1, min(64 if shares_prefixes else _MOST_ROWS_AT_ONCE, *bounds)))


def _decoded(batch: pa.RecordBatch) -> pa.RecordBatch:
    columns = [to_plain_type(column) if "dictionary<" in str(column.type) else column for column in batch.columns]
    return pa.RecordBatch.from_arrays(columns, batch.schema.names)


def rows_before(split: FileSplit) -> int:
    with split.part.storage.open_arrow(split.part.location) as source:
        metadata = pq.read_metadata(source)
    return sum(metadata.row_group(group).num_rows for group in _row_groups(metadata, Split(split.part, 0, split.start)))


def _row_groups(metadata: pq.FileMetaData, split: FileSplit) -> list[int]:
    """Those whose middle falls in the split, when all are laid over the file's bytes in proportion."""
    sizes = [metadata.row_group(group).total_byte_size + 1 for group in range(metadata.num_row_groups)]
    groups, before, total = [], 0, sum(sizes)
    for group, size in enumerate(sizes):
        if split.start <= (before + size // 2) * split.part.size // total < split.end:
            groups.append(group)
        before += size
    return groups
