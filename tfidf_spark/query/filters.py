"""`where`: the rows whose kept columns have given values."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from tfidf_spark.errors import UserError
from tfidf_spark.kernels.jit import Array
from tfidf_spark.kernels.term_table import TermTable
from tfidf_spark.kernels.value_keys import value_keys
from tfidf_spark.store.kept_columns import in_type_of, plain_field

Where = Mapping[str, Any]  # for each column a value, or a list of values of which any will do


@dataclass(frozen=True)
class Filter:
    values: dict[str, pa.Array]

    @classmethod
    def of(cls, where: Where | None, schema: pa.Schema) -> "Filter | None":
        if where is not None and not isinstance(where, Mapping):
            raise UserError(f"where must be a dict of columns and values; got {type(where).__name__}.")
        values = {name: _as_array(given, plain_field(schema, name, "--where")) for name, given in (where or {}).items()}
        return cls(values) if values else None

    def flags(self, columns: pa.Table) -> Array:
        allowed = np.ones(len(columns), np.bool_)
        for name, values in self.values.items():
            table = TermTable()
            table.add(value_keys(values))
            allowed &= table.find(value_keys(in_type_of(columns[name], columns.field(name)))) >= 0
        return allowed


def _as_array(given: Any, field: pa.Field) -> pa.Array:
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]
    try:
        return in_type_of(pa.array(values), field)
    except (pa.ArrowException, OverflowError) as error:
        raise UserError(f"--where {field.name}: the values must be of one plain type. {error}") from None
