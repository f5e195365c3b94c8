"""A Spark DataFrame as a source."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from tfidf_spark.errors import UserError
from tfidf_spark.settings import Settings
from tfidf_spark.sources.columns import ColumnSelection
from tfidf_spark.sources.frames import NAME, FramePart, FrameSource
from tfidf_spark.sources.interface import Batches, Partitions, Split

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame
    from pyspark.sql.types import DataType, StructType


class SparkFrameSource(FrameSource):
    """Spark hands each task its partition as Arrow batches, which are then read like any frame in memory."""

    def __init__(self, frame: "DataFrame", settings: Settings, name: str = NAME) -> None:
        if frame.isStreaming:
            raise UserError("A streaming DataFrame has no end to index. For vectors of a stream, use TfidfModel.")
        super().__init__([name], [])
        columns = _columns(frame, ColumnSelection(settings, name))
        names = list(columns)

        def to_splits(batches: Batches) -> Iterator[Split[FramePart]]:
            return (Split.whole(FramePart.of(batch.rename_columns(names), name)) for batch in batches)

        selected = frame.select(*(column.alias(f"_{number}") for number, column in enumerate(columns.values())))
        self.partitions = Partitions(selected, to_splits)


def is_spark_frame(given: Any) -> bool:
    return hasattr(type(given), "mapInArrow")


def select_text(frame: "DataFrame", name: str) -> "Column":
    return _columns(frame, ColumnSelection(Settings(text_column=(name,), id_column=name), "The DataFrame"))[name]


def _columns(frame: "DataFrame", selection: ColumnSelection) -> dict[str, "Column"]:
    from pyspark.sql import functions

    fields = list(_fields(frame.schema, ()))
    available = [".".join(path) for path, _ in fields]
    selected = {}
    for name, position in selection.resolve(available).items():
        path, kind = fields[position]
        column = functions.col(".".join("`" + part.replace("`", "``") + "`" for part in path))
        if name in selection.settings.text_column:
            spelled = kind.simpleString()
            if not spelled.removeprefix("array<").startswith(("string", "varchar", "char", "void")):
                raise selection.not_text(name, spelled, available)
            column = column.cast("array<string>" if spelled.startswith("array<") else "string")
        selected[name] = column
    return selected


def _fields(struct: "StructType", prefix: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], "DataType"]]:
    from pyspark.sql.types import StructType

    for field in struct.fields:
        yield (*prefix, field.name), field.dataType
        if isinstance(field.dataType, StructType):
            yield from _fields(field.dataType, (*prefix, field.name))
