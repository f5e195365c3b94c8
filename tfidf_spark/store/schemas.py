"""The types of the id and kept columns: one type for all files."""

from collections.abc import Iterable

import pyarrow as pa

from tfidf_spark.errors import UserError
from tfidf_spark.store.spark_types import readable


def common_type(name: str, types: Iterable[pa.DataType]) -> pa.DataType:
    """A type that holds the values of all. Where numbers and text meet, that is text."""
    distinct = sorted(set(types), key=str)
    try:
        schemas = [pa.schema([(name, kind)]) for kind in distinct or [pa.null()]]
        common = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except (pa.ArrowTypeError, pa.ArrowInvalid):
        if any(map(pa.types.is_nested, distinct)):
            raise UserError(f"The column {name!r} has types that do not go together: {distinct}.") from None
        return pa.large_string()
    lossy = (
        name == "id"
        and len(set(distinct) - {pa.null()}) > 1
        and not all(pa.types.is_null(kind) or (pa.types.is_integer(kind) and kind != pa.uint64()) for kind in distinct)
    )
    return pa.large_string() if lossy else common


def common_schema(schemas: Iterable[pa.Schema]) -> pa.Schema:
    distinct = list(dict.fromkeys(schemas))
    names = distinct[0].names
    return pa.schema([(name, common_type(name, [schema.field(name).type for schema in distinct])) for name in names])


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The table's columns of this schema, in its types. No value is rounded or cut."""
    columns = []
    for field in schema:
        try:
            columns.append(table[field.name].cast(field.type))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise UserError(
                f"The column {field.name!r} cannot be written as {field.type}: {error}. "
                "Give it one type that Spark reads in all files."
            ) from None
    return pa.Table.from_arrays(columns, schema=schema)


def output_schema(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """The common schema, in types that Spark reads."""
    return pa.schema([(field.name, readable(field.type, field.name)) for field in common_schema(schemas)])
