"""The types of the id and kept columns: one type for all files.

A value is converted once, from the type that it was read in to the index's. So a segment whose rows came in several
types keeps them all, as a struct with a field for each type, and no result depends on which rows share a segment.
"""

from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from tfidf_spark.errors import UserError
from tfidf_spark.sources.values import JSON_FRACTION, JSON_WIDE_INTEGER, TAG, spelled, untagged
from tfidf_spark.store.spark_types import readable

_ALTERNATIVE = f"{TAG}type "
TEXT_TYPES = (pa.string(), pa.large_string())
_MEANINGS = {JSON_FRACTION: pa.float64(), JSON_WIDE_INTEGER: pa.int64()}


def concatenate(tables: Sequence[pa.Table]) -> pa.Table:
    """The rows of tables with the same column names, each value in its own type."""
    if all(table.schema == tables[0].schema for table in tables):
        return pa.concat_tables(tables)
    names = tables[0].column_names
    return pa.Table.from_arrays([_mixed([table[name] for table in tables]) for name in names], names)


def common_type(name: str, types: Iterable[pa.DataType]) -> pa.DataType:
    """A type that holds the values of all. Where no other does, that is text."""
    stored = {kind for mixed in types for kind in _alternatives(mixed)} - {pa.null()}
    distinct = sorted({_MEANINGS.get(kind, kind) for kind in stored}, key=str)
    if len(distinct) <= 1:
        return distinct[0] if distinct else pa.null()
    if all(pa.types.is_timestamp(kind) and kind.tz for kind in distinct):
        return pa.timestamp("us", "UTC")
    inexact = JSON_WIDE_INTEGER in stored or any(map(pa.types.is_decimal, distinct))
    odd_id = name == "id" and any(kind == pa.uint64() or not _is_number(kind) for kind in distinct)
    if odd_id or (inexact and any(map(pa.types.is_floating, distinct))):
        return pa.large_string()
    try:
        return pa.unify_schemas([pa.schema({name: kind}) for kind in distinct], promote_options="permissive")[0].type
    except (pa.ArrowTypeError, pa.ArrowInvalid):
        if any(map(pa.types.is_nested, distinct)):
            raise UserError(f"The column {name!r} has types that do not go together: {distinct}.") from None
        return pa.large_string()


def output_schema(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """The common schema, in types that Spark reads."""
    distinct = list(dict.fromkeys(schemas))
    types = {name: common_type(name, [schema.field(name).type for schema in distinct]) for name in distinct[0].names}
    return pa.schema({name: readable(kind, name) for name, kind in types.items()})


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The table's columns of this schema, in its types. No value is rounded or cut."""
    columns = []
    for field in schema:
        try:
            members = [converted(member, field.type) for member in _members(table[field.name])]
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise UserError(
                f"The column {field.name!r} cannot be written as {field.type}: {error}. "
                "Give it one type that Spark reads in all files."
            ) from None
        columns.append(members[0] if len(members) == 1 else pc.coalesce(*members))
    return pa.Table.from_arrays(columns, schema=schema)


def converted(column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    if column.type == kind:
        return column
    return (spelled(column) if kind in TEXT_TYPES else untagged(column)).cast(kind)


def _mixed(columns: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    members = [{member.type: member.combine_chunks() for member in _members(column)} for column in columns]
    kinds = sorted({kind for by_type in members for kind in by_type} - {pa.null()}, key=str) or [pa.null()]
    chunks = [
        [by_type.get(kind, pa.nulls(len(column), kind)) for kind in kinds]
        for by_type, column in zip(members, columns, strict=True)
    ]
    names = [f"{_ALTERNATIVE}{number}" for number in range(len(kinds))]
    return pa.chunked_array([pa.StructArray.from_arrays(each, names) if each[1:] else each[0] for each in chunks])


def _is_mixed(kind: pa.DataType) -> bool:
    return bool(pa.types.is_struct(kind) and kind.num_fields and kind[0].name.startswith(_ALTERNATIVE))


def _alternatives(kind: pa.DataType) -> list[pa.DataType]:
    return [field.type for field in kind] if _is_mixed(kind) else [kind]


def _members(column: pa.ChunkedArray) -> list[pa.ChunkedArray]:
    """A column for each type. A row is null in all but one."""
    return list(column.flatten()) if _is_mixed(column.type) else [column]


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))
