"""The types of the id and kept columns: one type for all files.

A value is converted once, from the type that it was read in to the index's. So a segment whose rows came in several
types keeps them all, as a struct with a field for each type, and no result depends on which rows share a segment.
"""

from collections.abc import Collection, Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from tfidf_spark.errors import UserError
from tfidf_spark.kernels.arrays import single_chunk
from tfidf_spark.sources.columns import listed
from tfidf_spark.sources.values import JSON_FRACTION, JSON_WIDE_INTEGER, TAG, spelled, untagged
from tfidf_spark.store.spark_types import readable

_ALTERNATIVE = f"{TAG}type "
_TEXT = (pa.string(), pa.large_string())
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


def free_name(name: str, reserved: Collection[str], kept: Collection[str]) -> str:
    """For a kept column in a result that uses the `reserved` names itself."""
    taken = {each.lower() for each in (*reserved, *kept)} if name.lower() in reserved else set()
    while name.lower() in taken:
        name = f"kept_{name}"
    return name


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The table's columns of this schema, in its types. No value is rounded or cut."""
    columns = []
    for field in schema:
        try:
            converted = [_converted(member, field.type) for member in _members(table[field.name])]
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise UserError(
                f"The column {field.name!r} cannot be written as {field.type}: {error}. "
                "Give it one type that Spark reads in all files."
            ) from None
        columns.append(converted[0] if len(converted) == 1 else pc.coalesce(*converted))
    return pa.Table.from_arrays(columns, schema=schema)


def _converted(column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    if column.type == kind:
        return column
    return (spelled(column) if kind in _TEXT else untagged(column)).cast(kind)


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


def plain_field(schema: pa.Schema, name: str, flag: str) -> pa.Field:
    """The id or kept column that an option names."""
    if name not in schema.names or pa.types.is_nested(schema.field(name).type):
        raise UserError(
            f"{flag} {name}: the index keeps no plain column of that name. "
            f"It keeps: {listed(schema.names[1:])}. Add one with `index --keep`."
        )
    return schema.field(name)


def comparable(values: pa.Array | pa.ChunkedArray, field: pa.Field, empty_is_null: bool = False) -> pa.Array:
    """Values in the type of a kept column, such that equal ones have equal bytes. NaN is null.

    Empty text is null on request, and wherever the column is not text.
    """
    kind, is_text = values.type, field.type in _TEXT
    if kind in _TEXT and (empty_is_null or not is_text):
        values = pc.if_else(pc.equal(values, ""), None, values)
    if kind in _TEXT and pa.types.is_integer(field.type):  # as pandas writes a column with gaps
        values = pc.replace_substring_regex(values, r"\.0+$", "")
    if (
        is_text
        and kind not in _TEXT
        and not pa.types.is_integer(kind)
        and pc.any(pc.invert(pc.is_null(values, nan_is_null=True))).as_py()
    ):
        raise UserError(
            f"The index keeps {field.name!r} as text, and a {kind} can be spelled in many ways. Give it as text."
        )
    if pa.types.is_floating(kind):
        values = pc.if_else(pc.is_nan(values), None, values)
    try:
        values = values if pa.types.is_null(field.type) else _converted(values, field.type)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise UserError(
            f"The index keeps {field.name!r} as {field.type}, which a given value is not: {error}"
        ) from None
    return single_chunk(
        pc.add(values, pa.scalar(0, values.type)) if pa.types.is_floating(values.type) else values
    )  # -0 is 0
