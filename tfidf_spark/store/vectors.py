"""The weigh step, and the Parquet form of vectors."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tfidf_spark.core.model import Model
from tfidf_spark.core.threads import on_threads
from tfidf_spark.core.weighting import Vectors
from tfidf_spark.store.files import StoredFile, Workspace, open_parquet_writer
from tfidf_spark.store.folder import Folder
from tfidf_spark.store.schemas import conform
from tfidf_spark.store.segments import Segment, VectorFile
from tfidf_spark.store.spark_types import VECTOR, with_spark_schema
from tfidf_spark.text.arrays import arrow_column, numpy_column, offsets_of, single_chunk


def write_vectors(
    segment: Segment, model: Model, columns_schema: pa.Schema, workspace: Workspace, name: str, queries: bool = False
) -> VectorFile:
    """Every attempt writes the same bytes under the same name, so it does not matter which one lands last."""
    folder = workspace.folder
    dictionary = segment.read_dictionary(folder)
    columns = model.columns(dictionary.terms)
    carried = conform(segment.read_rows(folder).columns, columns_schema)
    schema = with_spark_schema(columns_schema.insert(1, pa.field("features", VECTOR)))
    # Compression would shrink weights by a tenth and take half as long again.
    options = {"compression": dict.fromkeys(carried.column_names, "snappy"), "write_statistics": carried.column_names}
    written: list[StoredFile] = []
    row = nonzeros = empty = 0
    with workspace.writing(name, written) as path, open_parquet_writer(path, schema, **options) as writer:
        for counts in segment.read_blocks(folder):
            vectors = model.weigh(counts, columns, queries)
            block = carried.slice(row, counts.documents).add_column(1, "features", to_arrow(vectors, model.size))
            writer.write_table(block.replace_schema_metadata(schema.metadata))
            row += counts.documents
            nonzeros += len(vectors.columns)
            empty += int(np.count_nonzero(np.diff(vectors.rows) == 0))
    folder.storage.evict(folder / written[0].name)
    return VectorFile(
        written[0], nonzeros, empty, int(dictionary.total.sum()), int(dictionary.total[columns >= 0].sum())
    )


def read_vectors(segment: Segment, folder: Folder) -> Iterator[Vectors]:
    assert segment.vectors
    # Page checksums leave headers out, and these columns index arrays in kernels; so the whole file is checked.
    with pq.ParquetFile(pa.BufferReader(segment.vectors.file.read(folder))) as parquet:
        for group in range(parquet.num_row_groups):
            features = parquet.read_row_group(group, ["features.indices", "features.values"], use_threads=False)
            indices, values = single_chunk(features["features"]).flatten()
            rows = numpy_column(indices.offsets).astype(np.int64)
            yield Vectors(rows - rows[0], numpy_column(indices.flatten()), numpy_column(values.flatten()))


def read_all_vectors(segments: Sequence[Segment], folder: Folder) -> Vectors:
    """Threads read each segment straight into its place."""
    rows = offsets_of([segment.documents for segment in segments])
    entries = offsets_of([segment.vectors.nonzeros for segment in segments if segment.vectors])
    whole = Vectors(np.zeros(rows[-1] + 1, np.int64), np.empty(entries[-1], np.int32), np.empty(entries[-1]))

    def fill(number: int) -> None:
        row, entry = rows[number], entries[number]
        for block in read_vectors(segments[number], folder):
            place = slice(entry, entry + len(block.columns))
            whole.rows[row + 1 : row + len(block.rows)] = block.rows[1:] + entry
            whole.columns[place], whole.weights[place] = block.columns, block.weights
            row, entry = row + block.documents, place.stop

    on_threads(fill, range(len(segments)))
    return whole


def to_arrow(vectors: Vectors, size: int) -> pa.StructArray:
    """Sparse vectors in the layout of Spark's VectorUDT."""
    documents, offsets = len(vectors.rows) - 1, arrow_column(vectors.rows.astype(np.int32))
    fields = [
        arrow_column(np.zeros(documents, np.int8)),
        arrow_column(np.full(documents, size, np.int32)),
        pa.ListArray.from_arrays(offsets, arrow_column(vectors.columns), VECTOR.field("indices").type),
        pa.ListArray.from_arrays(offsets, arrow_column(vectors.weights), VECTOR.field("values").type),
    ]
    return pa.StructArray.from_arrays(fields, fields=list(VECTOR))
