"""Parquet's INT96, in which Spark, Hive and Impala write instants. Arrow reads it as a time without a zone."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tfidf_spark.errors import UserError


def with_zones(kind: pa.DataType, is_int96: Iterator[bool]) -> pa.DataType:
    """The type with its INT96 leaves in UTC. `is_int96` tells which those are, leaf by leaf."""
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(with_zones(field.type, is_int96)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(with_zones(kind.key_type, is_int96), with_zones(kind.item_type, is_int96))
    if pa.types.is_list(kind):
        return pa.list_(kind.value_field.with_type(with_zones(kind.value_type, is_int96)))
    return pa.timestamp("us", "UTC") if next(is_int96) else kind


def refuse_nanoseconds(source: pa.NativeFile, groups: list[int], leaves: list[int], name: str) -> None:
    """We read microseconds, as nanoseconds overflow after the year 2262. Arrow would drop the rest unasked."""
    readers = (pq.ParquetFile(source, coerce_int96_timestamp_unit=unit).reader for unit in ("us", "ns"))
    for batches in zip(*(reader.iter_batches(2**16, groups, leaves, False) for reader in readers), strict=True):
        for coarse, fine in zip(*(_values(batch.to_struct_array()) for batch in batches), strict=True):
            if not np.array_equal(coarse * 1000, fine):  # both overflow alike
                raise UserError(f"{name} has timestamps finer than the microseconds that Spark reads. Round them.")


def _values(column: pa.Array) -> Iterator[np.ndarray]:
    if pa.types.is_struct(column.type):
        for member in column.flatten():
            yield from _values(member)
    elif pa.types.is_nested(column.type):
        yield from _values(column.values)
    else:
        yield np.from_dlpack(column.drop_null().view(pa.int64()))
