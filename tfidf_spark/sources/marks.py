"""What decides between the rows that share an id: a fingerprint of the id, the order value and the tombstone."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfidf_spark.errors import UserError
from tfidf_spark.kernels.arrays import arrow_column, flags_of, numpy_column
from tfidf_spark.kernels.hashing import digests
from tfidf_spark.kernels.jit import Array
from tfidf_spark.kernels.spans import from_arrow, text_column
from tfidf_spark.sources.values import spelled, untagged

Place = Callable[[int], str]  # describes a row of the batch, for an error

# Order values of different kinds cannot be compared.
NUMBER, INSTANT, WALL_TIME = range(3)
ORDER_KINDS = ("numbers", "times with a zone", "times without a zone")
_TRUE, _FALSE = ("true", "t", "yes", "y", "1", "1.0"), ("false", "f", "no", "n", "0", "0.0", "")
_DECIMAL, _NANOSECONDS = r"^-?\d+\.\d+$", r"[T ][\d:]+\.\d{7}"
_WHOLE_NUMBER, _NUMBER = r"^-?\d+$", r"^-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_TIME, _ZONE = r"^\d{4}-\d\d-\d\d", r".*(Z|[-+]\d\d(:?\d\d)?)$"


def marks_of(ids: pa.Array, order: pa.Array | None, deleted: Array, place: Place) -> pa.RecordBatch:
    """The id's fingerprint has 128 bits. It is made of the id's spelling, as 7 and "7" are one id in the output."""
    is_binary = (
        pa.types.is_binary(ids.type) or pa.types.is_large_binary(ids.type) or pa.types.is_fixed_size_binary(ids.type)
    )
    text = ids.cast(pa.large_binary()).view(pa.large_string()) if is_binary else spelled(ids)
    spans = from_arrow(text)
    _refuse(spans.starts == spans.ends, ids, place, "has no id. Under --upsert, every row needs one")
    salted = pc.binary_join_element_wise(*text_column(["id "]), text, *text_column([""]))
    columns = {"key": digests(spans), "check": digests(from_arrow(salted)), "deleted": deleted.view(np.uint8)}
    if order is not None:
        columns |= dict(zip(("order", "order_fraction", "order_kind"), _order(order, place), strict=True))
    return pa.RecordBatch.from_arrays(list(map(arrow_column, columns.values())), list(columns))


def tombstones(column: pa.Array, place: Place) -> Array:
    """Whether each row is marked as deleted. A missing value is no mark."""
    if column.null_count == len(column):
        return np.zeros(len(column), np.bool_)
    if pa.types.is_boolean(column.type):
        return flags_of(column)
    text = pc.utf8_lower(_as_text(column))
    known = flags_of(pc.or_(column.is_null(nan_is_null=True), pc.is_in(text, text_column((*_TRUE, *_FALSE, "nan")))))
    _refuse(~known, column, place, "has {!r:.60} in --deleted-column, which is neither true nor false")
    return flags_of(pc.is_in(text, text_column(_TRUE)))


def _order(column: pa.Array, place: Place) -> tuple[Array, Array, Array]:
    """Each value as a whole part and a fraction, which compare as the values do, and its kind.

    Text is parsed, as CSV has nothing else, and "10" would sort before "9".
    """
    _refuse(flags_of(column.is_null(nan_is_null=True)), column, place, "has no value in --order-column")
    whole, fraction = np.zeros(len(column), np.int64), np.zeros(len(column))
    kinds = np.full(len(column), -1, np.int8)
    for kind, rows, values in _parsed(column, place):
        kinds[rows] = kind
        if values.type == pa.large_string():  # decimals, which one float would round
            digits = pc.replace_substring_regex(values, r"^(-?)\d+", r"\10")
            whole[rows] = numpy_column(_cast(pc.replace_substring_regex(values, r"\..*", ""), pa.int64(), place, rows))
            fraction[rows] = numpy_column(digits.cast(pa.float64()))
        elif pa.types.is_floating(values.type):
            numbers = numpy_column(values.cast(pa.float64()))
            kinds[rows[~(np.abs(numbers) < 2.0**63)]] = -1
            numbers = np.where(kinds[rows] < 0, 0, numbers)
            whole[rows], fraction[rows] = np.trunc(numbers), numbers - np.trunc(numbers)
        else:
            per_second = 10 ** (3 * ["s", "ms", "us", "ns"].index(values.type.unit)) if kind != NUMBER else 1
            whole[rows], ticks = np.divmod(numpy_column(_cast(values, pa.int64(), place, rows)), per_second)
            fraction[rows] = ticks / per_second
    _refuse(kinds < 0, column, place, "has {!r:.60} in --order-column, which is no 64-bit number and no ISO 8601 time")
    return whole, fraction, kinds


def _parsed(column: pa.Array, place: Place) -> list[tuple[int, Array, pa.Array]]:
    """For each kind, its rows and their values as integers, floats, decimal text or timestamps."""
    every = np.arange(len(column))
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return [(NUMBER, every, column)]
    if pa.types.is_timestamp(column.type):
        return [(INSTANT if column.type.tz else WALL_TIME, every, column)]
    text, parsed = _as_text(column), []
    left = np.ones(len(column), np.bool_)
    for kind, pattern, target in [
        (NUMBER, _WHOLE_NUMBER, pa.int64()),
        (NUMBER, _DECIMAL, pa.large_string()),
        (NUMBER, _NUMBER, pa.float64()),
        (INSTANT, _TIME + _NANOSECONDS + _ZONE, pa.timestamp("ns", "UTC")),  # these end in the year 2262
        (INSTANT, _TIME + "[T ]" + _ZONE, pa.timestamp("us", "UTC")),
        (WALL_TIME, _TIME + _NANOSECONDS, pa.timestamp("ns")),
        (WALL_TIME, _TIME, pa.timestamp("us")),
    ]:
        rows = np.flatnonzero(left & flags_of(pc.match_substring_regex(text, pattern))) if left.any() else every[:0]
        left[rows] = False
        parsed.append((kind, rows, _cast(text.take(arrow_column(rows)), target, place, rows)))
    return [each for each in parsed if len(each[1])]


def _cast(values: pa.Array, target: pa.DataType, place: Place, rows: Array) -> pa.Array:
    try:
        return values.cast(target)
    except pa.ArrowInvalid as error:
        raise UserError(f"{place(rows[0])}, or one soon after it, has a bad value in --order-column: {error}") from None


def _as_text(column: pa.Array) -> pa.Array:
    """Null for what has no spelling."""
    try:
        return pc.utf8_trim_whitespace(untagged(column).cast(pa.large_string()))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return pa.nulls(len(column), pa.large_string())


def _refuse(faulty: Array, column: pa.Array, place: Place, fault: str) -> None:
    for row in np.flatnonzero(faulty)[:1].tolist():
        raise UserError(f"{place(row)} {fault.format(untagged(column)[row].as_py())}. Mend the row.")
