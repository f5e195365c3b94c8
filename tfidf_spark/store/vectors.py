"""The Parquet form of vectors."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tfidf_spark.core.weighting import Vectors
from tfidf_spark.kernels.arrays import arrow_column, numpy_column, offsets_of, single_chunk
from tfidf_spark.kernels.threads import on_threads
from tfidf_spark.store.files import StoredFile, Workspace, open_parquet_writer
from tfidf_spark.store.folder import Folder
from tfidf_spark.store.segments import Segment
from tfidf_spark.store.spark_types import VECTOR, with_spark_schema


def write_vectors(
    workspace: Workspace, name: str, columns: pa.Schema, size: int, blocks: Iterable[tuple[pa.Table, Vectors]]
) -> StoredFile:
    """Each block is a row group: the id and kept columns of some documents, and their vectors."""
    schema = with_spark_schema(columns.insert(1, pa.field("features", VECTOR)))
    # Compression would shrink weights by a tenth and take half as long again.
    options = {"compression": dict.fromkeys(columns.names, "snappy"), "write_statistics": columns.names}
    with workspace.writing(name) as file, open_parquet_writer(file.path, schema, **options) as writer:
        for carried, vectors in blocks:
            block = carried.add_column(1, "features", to_arrow(vectors, size))
            writer.write_table(block.replace_schema_metadata(schema.metadata))
            file.checksum_so_far(evict=True)
    return file.stored


def read_vectors(segment: Segment, folder: Folder, start: int = 0, stop: int | None = None) -> Iterator[Vectors]:
    """All rows, or those of a range, which may reach past either end."""
    assert segment.vectors
    stop, row = segment.documents if stop is None else stop, 0
    # Page checksums leave headers out, and these columns index arrays in kernels; so the whole file is checked.
    with pq.ParquetFile(pa.BufferReader(segment.vectors.file.read(folder))) as parquet:
        for group in range(parquet.num_row_groups):
            first, row = row, row + parquet.metadata.row_group(group).num_rows
            if start < row and first < stop:
                table = parquet.read_row_group(group, ["features.indices", "features.values"], use_threads=False)
                indices, values = single_chunk(table["features"])[max(start - first, 0) : stop - first].flatten()
                indptr = numpy_column(indices.offsets).astype(np.int64)
                yield Vectors(indptr - indptr[0], numpy_column(indices.flatten()), numpy_column(values.flatten()))


def read_all_vectors(segments: Sequence[Segment], folder: Folder) -> Vectors:
    """Threads read each segment straight into its place."""
    indptr = offsets_of([segment.documents for segment in segments])
    entries = offsets_of([segment.vectors.nonzeros for segment in segments if segment.vectors])
    whole = Vectors(np.zeros(indptr[-1] + 1, np.int64), np.empty(entries[-1], np.int32), np.empty(entries[-1]))

    def fill(number: int) -> None:
        row, entry = indptr[number], entries[number]
        for block in read_vectors(segments[number], folder):
            place = slice(entry, entry + len(block.columns))
            whole.indptr[row + 1 : row + len(block.indptr)] = block.indptr[1:] + entry
            whole.columns[place], whole.weights[place] = block.columns, block.weights
            row, entry = row + block.documents, place.stop

    on_threads(fill, range(len(segments)))
    return whole


def to_arrow(vectors: Vectors, size: int) -> pa.StructArray:
    """Sparse vectors in the layout of Spark's VectorUDT."""
    documents, offsets = len(vectors.indptr) - 1, arrow_column(vectors.indptr.astype(np.int32))
    fields = [
        arrow_column(np.zeros(documents, np.int8)),
        arrow_column(np.full(documents, size, np.int32)),
        pa.ListArray.from_arrays(offsets, arrow_column(vectors.columns), VECTOR.field("indices").type),
        pa.ListArray.from_arrays(offsets, arrow_column(vectors.weights), VECTOR.field("values").type),
    ]
    return pa.StructArray.from_arrays(fields, fields=list(VECTOR))
