"""Arrow's types as Spark reads and names them. pyspark has such a mapping, but reading an index must not need it."""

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


def with_spark_schema(schema: pa.Schema) -> pa.Schema:
    """Spark takes its schema from this footer key, which is how a struct becomes a vector."""
    return schema.with_metadata({_SPARK_SCHEMA_KEY: json.dumps(_spark_struct(schema))})


def readable(kind: pa.DataType, name: str) -> pa.DataType:
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(readable(field.type, name)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(readable(kind.key_type, name), readable(kind.item_type, name))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.list_(kind.value_field.with_name("element").with_type(readable(kind.value_type, name)))
    if pa.types.is_dictionary(kind):
        return readable(kind.value_type, name)
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz)
    if isinstance(kind, pa.BaseExtensionType):
        return readable(kind.storage_type, name)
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
