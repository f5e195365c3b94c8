"""The Parquet form of a model."""

import numpy as np
import pyarrow as pa

from tfidf_spark.core.model import Model
from tfidf_spark.kernels.arrays import arrow_column, numpy_column
from tfidf_spark.settings import Settings
from tfidf_spark.text.counting import Dictionary


def to_table(model: Model) -> pa.Table:
    terms, df, total = model.vocabulary
    index, df, idf, total = map(arrow_column, (np.arange(model.size, dtype=np.int32), df, model.idf, total))
    return pa.Table.from_arrays(
        [index, terms.view(pa.large_string()), df, idf, total], ["index", "term", "df", "idf", "count"]
    )


def from_table(table: pa.Table, settings: Settings, documents: int) -> Model:
    terms = table["term"].cast(pa.large_binary()).combine_chunks()
    df, total, idf = (numpy_column(table[name]) for name in ("df", "count", "idf"))
    return Model(settings, Dictionary(terms, df, total), idf, documents)
