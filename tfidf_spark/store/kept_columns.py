"""The kept columns as jobs and queries name them and compare with them."""

from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from tfidf_spark.errors import UserError
from tfidf_spark.kernels.arrays import single_chunk
from tfidf_spark.sources.columns import listed
from tfidf_spark.store.schemas import TEXT_TYPES, converted


def free_name(name: str, reserved: Collection[str], kept: Collection[str]) -> str:
    """For a kept column in a result that uses the `reserved` names itself."""
    taken = {each.lower() for each in (*reserved, *kept)} if name.lower() in reserved else set()
    while name.lower() in taken:
        name = f"kept_{name}"
    return name


def plain_field(schema: pa.Schema, name: str, flag: str) -> pa.Field:
    """The id or kept column that an option names."""
    if name not in schema.names or pa.types.is_nested(schema.field(name).type):
        raise UserError(
            f"{flag} {name}: the index keeps no column of that name, or it is nested. "
            f"It keeps: {listed(schema.names[1:])}. Run `index` with a --keep for each column to keep."
        )
    return schema.field(name)


def in_type_of(values: pa.Array | pa.ChunkedArray, field: pa.Field, empty_is_null: bool = False) -> pa.Array:
    """Values in the type of a kept column, such that equal ones have equal bytes. NaN is null.

    Empty text is null on request, and wherever the column is not text.
    """
    kind, is_text = values.type, field.type in TEXT_TYPES
    if kind in TEXT_TYPES and (empty_is_null or not is_text):
        values = pc.if_else(pc.equal(values, ""), None, values)
    if kind in TEXT_TYPES and pa.types.is_integer(field.type):  # as pandas writes a column with gaps
        values = pc.replace_substring_regex(values, r"\.0+$", "")
    if (
        is_text
        and kind not in TEXT_TYPES
        and not pa.types.is_integer(kind)
        and pc.any(pc.invert(pc.is_null(values, nan_is_null=True))).as_py()
    ):
        raise UserError(
            f"The index keeps {field.name!r} as text, and a {kind} can be spelled in many ways. Give it as text."
        )
    if pa.types.is_floating(kind):
        values = pc.if_else(pc.is_nan(values), None, values)
    try:
        values = values if pa.types.is_null(field.type) else converted(values, field.type)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise UserError(
            f"The index keeps {field.name!r} as {field.type}, which a given value is not: {error}"
        ) from None
    if pa.types.is_floating(values.type):
        values = pc.add(values, pa.scalar(0, values.type))  # turns -0.0 into 0.0
    return single_chunk(values)
