"""Parquet files."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from tfidf_spark.errors import UserError
from tfidf_spark.filesystems import open_arrow
from tfidf_spark.readers.columns import BATCH_BYTES, BATCH_ROWS, Columns, Request
from tfidf_spark.readers.splits import Split

_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary(), pa.null())


def read_parquet(split: Split, request: Request) -> Iterator[Columns]:
    if split.file.compression:
        raise UserError(f"{request.source} is Parquet inside {split.file.compression}. Decompress it first.")
    with open_arrow(split.file.location) as source:
        # Only with a buffer and without pre-buffering does a large row group stream.
        file = pq.ParquetFile(source, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True)
        paths = select_fields(file.schema_arrow, request)
        wanted = list({".".join(path) for path in paths.values()})
        rows = 16  # sizes in the footer say little about dictionary-encoded text, so measure as we go
        for batch in file.iter_batches(rows, _row_groups(file.metadata, split), wanted, use_threads=False):
            rows = max(1, min(BATCH_ROWS, 8 * rows, BATCH_BYTES * len(batch) // max(batch.nbytes, 1)))
            file.reader.set_batch_size(rows)
            yield {name: _field(batch, path) for name, path in paths.items()}


def rows_before(split: Split) -> int:
    with open_arrow(split.file.location) as source:
        metadata = pq.read_metadata(source)
    return sum(metadata.row_group(group).num_rows for group in _row_groups(metadata, Split(split.file, 0, split.start)))


def select_fields(schema: pa.Schema, request: Request) -> dict[str, tuple[str, ...]]:
    """The path, through nested structs, to each wanted column."""
    fields = list(_fields(schema, ()))
    available = [".".join(path) for path, _ in fields]
    found = request.resolve(available)
    for name in set(request.settings.text_column) & found.keys():
        kind = fields[found[name]][1]
        if (kind.value_type if pa.types.is_dictionary(kind) else kind) not in _TEXT_TYPES:
            raise request.not_text(name, kind, available)
    return {name: fields[position][0] for name, position in found.items()}


def _fields(
    parent: pa.Schema | pa.StructType, prefix: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], pa.DataType]]:
    for field in parent:
        yield (*prefix, field.name), field.type
        if pa.types.is_struct(field.type):
            yield from _fields(field.type, (*prefix, field.name))


def _field(batch: pa.RecordBatch, path: tuple[str, ...]) -> pa.Array:
    column = batch.column(path[0])
    for name in path[1:]:
        column = column.flatten()[column.type.get_field_index(name)]  # unlike field(), this keeps the parent's nulls
    return column


def _row_groups(metadata: pq.FileMetaData, split: Split) -> list[int]:
    """Those whose middle falls in the split, when all are laid over the file's bytes in proportion."""
    sizes = [metadata.row_group(group).total_byte_size + 1 for group in range(metadata.num_row_groups)]
    groups, before, total = [], 0, sum(sizes)
    for group, size in enumerate(sizes):
        if split.start <= (before + size // 2) * split.file.size // total < split.end:
            groups.append(group)
        before += size
    return groups
