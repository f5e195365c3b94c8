"""A data file's columns as the table has them now: renamed, added and widened since the file was written.

The table's fields are Arrow fields, whose metadata says how to find them in a file.
"""

import json
from collections.abc import Callable, Iterable, Sequence

import pyarrow as pa

_FIELD_ID, _NAMES = b"PARQUET:field_id", b"names"


def table_field(name: str, kind: pa.DataType, field_id: int | None, stored_names: Sequence[str]) -> pa.Field:
    """It is found by its id where the file has ids, and otherwise by one of the names."""
    ids = {} if field_id is None else {_FIELD_ID: str(field_id)}
    return pa.field(name, kind, metadata={_NAMES: json.dumps(list(stored_names)), **ids})


def with_members(kind: pa.DataType, mapped: Callable[[pa.Field], pa.Field]) -> pa.DataType:
    if pa.types.is_struct(kind):
        return pa.struct(list(map(mapped, kind)))
    if pa.types.is_map(kind):
        return pa.map_(mapped(kind.key_field).type, mapped(kind.item_field).type)
    return pa.list_(mapped(kind.value_field).type) if pa.types.is_nested(kind) else kind


def find(wanted: pa.Field, stored: Iterable[pa.Field]) -> pa.Field | None:
    fields = list(stored)
    by_id = {field.metadata[_FIELD_ID]: field for field in fields if _FIELD_ID in (field.metadata or {})}
    if by_id and _FIELD_ID in wanted.metadata:
        return by_id.get(wanted.metadata[_FIELD_ID])
    names = json.loads(wanted.metadata[_NAMES])
    by_name = {field.name.lower(): field for field in fields} | {field.name: field for field in fields}
    return next((by_name[name] for name in [*names, *map(str.lower, names)] if name in by_name), None)


def project(column: pa.Array, stored: pa.DataType, wanted: pa.DataType) -> pa.Array:
    """`stored` is the column's type in the file's schema, which has the ids."""
    if not pa.types.is_nested(wanted):
        return column if column.type == wanted or pa.types.is_string(wanted) else column.cast(wanted)
    if pa.types.is_struct(wanted):
        members = dict(zip((field.name for field in column.type), column.flatten(), strict=True))
        arrays = [
            project(members[found.name], found.type, field.type)
            if (found := find(field, stored))
            else pa.nulls(len(column), field.type)
            for field in wanted
        ]
        return pa.StructArray.from_arrays(arrays, [field.name for field in wanted], mask=column.is_null())
    column = pa.concat_arrays([column])  # lists can be made only from offsets that are no slice
    if pa.types.is_map(wanted):
        keys = project(column.keys, stored.key_type, wanted.key_type)
        items = project(column.items, stored.item_type, wanted.item_type)
        return pa.MapArray.from_arrays(column.offsets, keys, items, mask=column.is_null())
    values = project(column.values, stored.value_type, wanted.value_type)
    return pa.ListArray.from_arrays(column.offsets.cast(pa.int32()), values, mask=column.is_null())
