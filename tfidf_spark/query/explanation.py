"""How one document's weights come about."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfidf_spark.core.model import Model
from tfidf_spark.core.weighting import NO_NORM, Formula, weigh
from tfidf_spark.errors import UserError
from tfidf_spark.kernels.arrays import arrow_column
from tfidf_spark.kernels.csr import slice_rows, stack
from tfidf_spark.kernels.spans import decode
from tfidf_spark.store.version import Version
from tfidf_spark.text.chunks import chunks_of_strings
from tfidf_spark.text.counting import Counts


@dataclass(frozen=True)
class Explanation:
    """`terms` has a dict for each term, in column order: term, tf, df, idf, tf_idf and weight.

    `unknown` has the terms of a new text that are not in the vocabulary, in the order in which they first appear.
    """

    terms: list[dict[str, Any]]
    formulas: list[str]
    unknown: list[str] = field(default_factory=list)


def explain(model: Model, counts: Counts) -> Explanation:
    raw = weigh(counts, None, np.ones(model.size), Formula())
    columns = raw.columns
    table = {
        "term": model.terms(columns),
        "tf": raw.weights.astype(np.int64).tolist(),
        "df": model.vocabulary.df[columns].tolist(),
        "idf": model.idf[columns].tolist(),
        "tf_idf": weigh(counts, None, model.idf, model.formula._replace(norm=NO_NORM)).weights.tolist(),
        "weight": model.weigh(counts).weights.tolist(),
    }
    rows = [dict(zip(table, values, strict=True)) for values in zip(*table.values(), strict=True)]
    return Explanation(rows, _formulas(model, int(counts.counts.sum())))


def explain_text(model: Model, text: str) -> Explanation:
    [tokens] = map(model.analyzer, chunks_of_strings([text]))
    terms = pc.unique(tokens.spans.to_arrow())
    unknown = decode(terms.take(arrow_column(np.flatnonzero(model.columns(terms) < 0))))
    return replace(explain(model, model.count(tokens)), unknown=unknown)


def counts_of_id(version: Version, id: Any) -> Counts:
    """By column, for the first row with this id. The id may be given as text, as a command line gives it."""
    kind = version.schema.field("id").type
    try:
        wanted = pa.scalar(id).cast(kind)
    except (pa.ArrowException, OverflowError):
        wanted = pa.scalar(None, kind)
    for segment in version.segments if wanted.is_valid else []:
        row = pc.index(version.ids_of(segment), wanted).as_py()
        if row >= 0:
            counts = slice_rows(stack(list(segment.read_blocks(version.folder))), row, row + 1)
            columns = version.model.columns(segment.read_dictionary(version.folder).terms.take(counts.terms))
            known = columns >= 0
            return Counts(np.array([0, known.sum()]), columns[known], counts.counts[known])
    example = version.ids_of(version.segments[0])[0].as_py()
    raise UserError(f"No document has the id {id!r}. The first id is {example!r}.")


def _formulas(model: Model, length: int) -> list[str]:
    settings, documents = model.settings, f"N = {model.documents:,}"
    if settings.weighting == "bm25":
        return [
            f"idf = ln(1 + (N - df + 0.5) / (df + 0.5)), {documents}",
            "weight = tf × idf = idf · tf / (tf + k1 · (1 - b + b · length / average))",
            f"k1 = {settings.k1:g}, b = {settings.b:g}, length = {length:,}, "
            f"average = {model.formula.average_length:.6g}",
        ]
    ratio = "(1 + N) / (1 + df)" if settings.smooth_idf else "N / df"
    norm = {"l2": " / sqrt(sum of (tf × idf)²)", "l1": " / sum of tf × idf", None: ""}[settings.norm]
    scaled = "1" if settings.binary else "1 + ln(tf)" if settings.sublinear_tf else None
    return [
        f"idf = ln({ratio}) + 1, {documents}" if settings.use_idf else "idf = 1",
        *([f"in tf × idf, tf counts as {scaled}"] if scaled else []),
        f"weight = tf × idf{norm}",
    ]
