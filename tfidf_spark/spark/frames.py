"""DataFrames and tables as a source of documents."""

from collections.abc import Iterator
from typing import Any

from tfidf_spark.errors import UserError
from tfidf_spark.readers.columns import Request
from tfidf_spark.settings import Settings
from tfidf_spark.spark.cluster import Cluster


def read_table(cluster: Cluster, name: str) -> Any:
    from pyspark.errors import AnalysisException

    try:
        frame = cluster.session.read.table(name)
        _ = frame.schema  # Spark Connect resolves nothing until asked
    except AnalysisException as error:
        cause = str(error).strip().partition("\n")[0]
        raise UserError(f"Cannot read --table {name}: {cause}") from None
    return frame


def select_columns(frame: Any, request: Request) -> tuple[Any, list[str]]:
    """A DataFrame of just the wanted columns, the first text column first, and the user's name for each."""
    columns = _columns(frame, request)
    return frame.select(*(column.alias(f"_{number}") for number, column in enumerate(columns.values()))), list(columns)


def text_column(frame: Any, name: str) -> Any:
    return _columns(frame, Request(Settings(text_column=(name,), id_column=name), "The DataFrame"))[name]


def _columns(frame: Any, request: Request) -> dict[str, Any]:
    from pyspark.sql import functions

    fields = list(_fields(frame.schema, ()))
    available = [".".join(path) for path, _ in fields]
    found = request.resolve(available)
    selected = {}
    for name, position in found.items():
        path, kind = fields[position]
        column = functions.col(".".join("`" + part.replace("`", "``") + "`" for part in path))
        if name in request.settings.text_column:
            if not kind.simpleString().startswith(("string", "varchar", "char", "void")):
                raise request.not_text(name, kind.simpleString(), available)
            column = column.cast("string")
        selected[name] = column
    return selected


def _fields(struct: Any, prefix: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    for field in struct.fields:
        yield (*prefix, field.name), field.dataType
        if field.dataType.typeName() == "struct":
            yield from _fields(field.dataType, (*prefix, field.name))
