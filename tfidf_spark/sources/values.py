"""Ids and kept values in types that do not depend on how a file was written, and their spelling as text."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfidf_spark.kernels.arrays import arrow_column, flags_of, with_nulls

EXACT_IN_DOUBLE = 2**53 - 1
TAG = "tfidf-spark:"
# Whether these JSON numbers end as numbers or as text depends on the rest of their column, so they are kept as written.
JSON_FRACTION = pa.struct({f"{TAG}fraction": pa.large_string()})
JSON_WIDE_INTEGER = pa.struct({f"{TAG}integer that no double holds": pa.int64()})


def tagged(values: pa.Array, kind: pa.StructType) -> pa.Array:
    return pa.StructArray.from_arrays([values], fields=list(kind), mask=values.is_null())


def untagged(column: pa.Array) -> pa.Array:
    return pc.struct_field(column, 0) if column.type in (JSON_FRACTION, JSON_WIDE_INTEGER) else column


def to_plain_type(column: pa.Array) -> pa.Array:
    kind = plain_type(column.type)
    if pa.types.is_dictionary(column.type):  # Arrow cannot take from views
        return to_plain_type(column.dictionary).take(column.indices)
    if not pa.types.is_nested(kind):
        return column if column.type == kind else column.cast(kind)
    column = column.cast(kind)  # if only metadata differs, this does nothing
    return column if column.type.equals(kind, check_metadata=True) else column.view(kind)


def plain_type(kind: pa.DataType) -> pa.DataType:
    """Dictionaries, views and fields' metadata also hold values of rows that are gone, so none of them is stored."""
    if pa.types.is_dictionary(kind):
        return plain_type(kind.value_type)
    if isinstance(kind, pa.BaseExtensionType):
        return plain_type(kind.storage_type)
    if pa.types.is_struct(kind):
        return pa.struct([_plain_field(field) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(plain_type(kind.key_type), plain_type(kind.item_type))
    if pa.types.is_list(kind):
        return pa.list_(_plain_field(kind.value_field))
    if pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.large_list(_plain_field(kind.value_field))
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz)
    return {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}.get(kind, kind)


def _plain_field(field: pa.Field) -> pa.Field:
    return pa.field(field.name, plain_type(field.type), field.nullable)


def whole_numbers(ids: pa.Array) -> pa.Array:
    """pandas turns integers into floats once one is missing. Raises ArrowInvalid if that may have rounded some."""
    ids = pc.if_else(pc.is_nan(ids), None, ids)
    largest = pc.max(pc.abs(ids)).as_py() or 0
    if largest >= 2 ** (np.finfo(f"float{ids.type.bit_width}").nmant + 1):
        raise pa.ArrowInvalid(f"{ids.type} numbers as large as {largest:g} have lost their last digits")
    return ids.cast(pa.int64()) if pc.all(pc.equal(pc.floor(ids), ids), min_count=0).as_py() else ids


def spelled(column: pa.Array) -> pa.Array:
    """As text. A whole number has all of its digits, whatever its type, and NaN is a missing value."""
    text = untagged(column).cast(pa.large_string())
    if column.type == JSON_FRACTION:
        return pc.if_else(pc.equal(text, "NaN"), None, text)
    if not pa.types.is_floating(column.type):
        return text
    whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**63))
    digits = pc.if_else(whole, column, None).cast(pa.int64()).cast(pa.large_string())
    return pc.if_else(pc.is_nan(column), None, pc.coalesce(digits, text))


def own_copy(column: pa.Array, nullable: bool = True) -> pa.Array:
    """Of a plain type. Unlike a slice, it has no bytes of other rows, and none of a value that was set to null."""
    kind = column.type
    if column.null_count:
        column = column.take(with_nulls(arrow_column(np.arange(len(column))), flags_of(column.is_valid())))
    else:
        column = pa.concat_arrays([column])
    if nullable and not pa.types.is_nested(kind):
        return column
    fields = [kind.field(position) for position in range(kind.num_fields)]
    members = (column.field(position) if pa.types.is_struct(kind) else column.values for position in range(len(fields)))
    children = [own_copy(member, field.nullable) for member, field in zip(members, fields, strict=True)]
    validity, *buffers = column.buffers()[: kind.num_buffers]
    return pa.Array.from_buffers(kind, len(column), [validity if nullable else None, *buffers], children=children)


def why_not_storable(field: pa.Field) -> str | None:
    kind = field.type
    extension = (
        getattr(kind, "extension_name", None) or (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    )
    if extension == "pandas.period":
        return "pandas periods, which only pandas can read. Convert them with astype(str) or dt.to_timestamp()"
    if pa.types.is_struct(kind) and not kind.num_fields:
        return "objects without fields, which Parquet cannot store. Leave it out"
    if pa.types.is_dictionary(kind):
        return why_not_storable(pa.field("", kind.value_type))
    return next(filter(None, (why_not_storable(kind.field(position)) for position in range(kind.num_fields))), None)
