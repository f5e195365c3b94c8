"""The types of the id and kept columns: one type for all files, and its name in Spark."""

import json
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from tfidf_spark.errors import UserError

_SPARK_SCHEMA_KEY = "org.apache.spark.sql.parquet.row.metadata"
_SPARK_NAMES = {
    "bool": "boolean", "int8": "byte", "int16": "short", "int32": "integer", "int64": "long",
    "uint8": "short", "uint16": "integer", "uint32": "long", "uint64": "decimal(20,0)",
    "float": "float", "double": "double", "string": "string", "large_string": "string",
    "binary": "binary", "large_binary": "binary", "date32[day]": "date",
}  # fmt: skip

VECTOR = pa.struct(
    [
        pa.field("type", pa.int8(), nullable=False),
        pa.field("size", pa.int32()),
        pa.field("indices", pa.list_(pa.field("element", pa.int32(), nullable=False))),
        pa.field("values", pa.list_(pa.field("element", pa.float64(), nullable=False))),
    ]
)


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
    return pa.schema([(field.name, _readable(field.type, field.name)) for field in common_schema(schemas)])


def with_spark_schema(schema: pa.Schema) -> pa.Schema:
    """Spark takes its schema from this footer key, which is how a struct becomes a vector."""
    return schema.with_metadata({_SPARK_SCHEMA_KEY: json.dumps(_spark_struct(schema))})


def _readable(kind: pa.DataType, name: str) -> pa.DataType:
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_readable(field.type, name)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(_readable(kind.key_type, name), _readable(kind.item_type, name))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.list_(kind.value_field.with_name("element").with_type(_readable(kind.value_type, name)))
    if pa.types.is_dictionary(kind):
        return _readable(kind.value_type, name)
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz)
    if isinstance(kind, pa.BaseExtensionType):
        return _readable(kind.storage_type, name)
    if pa.types.is_fixed_size_binary(kind):
        return pa.binary()
    if pa.types.is_null(kind) or pa.types.is_time(kind) or kind == pa.large_string():
        return pa.string()
    if str(kind) in _SPARK_NAMES or pa.types.is_decimal128(kind):
        return kind
    raise UserError(f"Spark cannot read the type of the column {name!r}, {kind}. Convert it, or leave it out.")


def _spark_struct(fields: Iterable[pa.Field]) -> dict[str, Any]:
    described = [
        {"name": field.name, "type": _spark_type(field.type), "nullable": field.nullable, "metadata": {}}
        for field in fields
    ]
    return {"type": "struct", "fields": described}


def _spark_type(kind: pa.DataType) -> Any:
    if kind == VECTOR:
        classes = {"class": "org.apache.spark.ml.linalg.VectorUDT", "pyClass": "pyspark.ml.linalg.VectorUDT"}
        return {"type": "udt", **classes, "sqlType": _spark_struct(kind)}
    if pa.types.is_struct(kind):
        return _spark_struct(kind)
    if pa.types.is_map(kind):
        types = {"keyType": _spark_type(kind.key_type), "valueType": _spark_type(kind.item_type)}
        return {"type": "map", **types, "valueContainsNull": True}
    if pa.types.is_list(kind):
        return {"type": "array", "elementType": _spark_type(kind.value_type), "containsNull": kind.value_field.nullable}
    if pa.types.is_timestamp(kind):
        return "timestamp" if kind.tz else "timestamp_ntz"
    return f"decimal({kind.precision},{kind.scale})" if pa.types.is_decimal(kind) else _SPARK_NAMES[str(kind)]
