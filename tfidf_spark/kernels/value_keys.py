"""Values of any plain type as keys for a TermTable or a hash."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfidf_spark.kernels.arrays import numpy_column
from tfidf_spark.kernels.spans import PADDING, Spans, from_arrow, from_bytes

_NULL_KEY = b"\xff" * 9  # not UTF-8, longer than an integer, and with no zero at its end


def value_keys(values: pa.Array) -> Spans:
    """Bytes that are equal just where the values are. Nulls equal each other."""
    present = values.drop_null() if values.null_count else values
    if pa.types.is_integer(values.type):
        keys = from_bytes(numpy_column(present))
    elif values.type in (pa.binary(), pa.large_binary()):
        zero, nothing = pa.scalar(b"\0", values.type), pa.scalar(b"", values.type)
        keys = from_arrow(pc.binary_join_element_wise(present, zero, nothing))
    else:
        keys = from_arrow(present.cast(pa.large_string()))
    if not values.null_count:
        return keys
    end, valid = len(keys.data), np.asarray(values.is_valid())
    starts, ends = np.full(len(values), end), np.full(len(values), end + len(_NULL_KEY))
    starts[valid], ends[valid] = keys.starts, keys.ends
    return Spans(np.concatenate([keys.data, np.frombuffer(_NULL_KEY + bytes(PADDING), np.uint8)]), starts, ends)
