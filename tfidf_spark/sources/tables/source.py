"""One snapshot of a table as a source, whichever library described it."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pyarrow as pa

from tfidf_spark.errors import UserError
from tfidf_spark.kernels.jit import Array
from tfidf_spark.settings import Settings
from tfidf_spark.sources.columns import Columns, ColumnSelection, field_at, listed, select_fields
from tfidf_spark.sources.documents import Documents
from tfidf_spark.sources.files.listing import InputFile
from tfidf_spark.sources.files.parquet import open_parquet, read_batches
from tfidf_spark.sources.files.source import checked_documents
from tfidf_spark.sources.interface import NextCut, RunTasks, Source, Split
from tfidf_spark.sources.tables.projection import find, project


class DataFile(NamedTuple):
    location: str
    size: int
    constants: Mapping[str, pa.Scalar]  # partition values and defaults, for columns that the file lacks
    deletes: str  # changes whenever its deleted rows do; empty if it has none


@dataclass(frozen=True)
class Snapshot:
    """What a library says of a table."""

    format: str
    location: str
    version: int | None  # None before the first commit
    schema: pa.Schema  # of `table_field`s
    files: Sequence[DataFile]  # the earliest written first
    read_deletes: Callable[[], Mapping[str, Array]]  # the positions of the deleted rows, by location
    count_rewritten: Callable[[], int]  # how many of the files are no newer than the last commit that rewrote rows


@dataclass(frozen=True)
class TableFile(InputFile):
    """Its deleted rows are no part of its fingerprint. They are read and then masked, so a delete reads nothing."""

    schema: pa.Schema = field(compare=False)  # just the columns that are needed
    constants: Mapping[str, pa.Scalar] = field(compare=False)


class TableSource(Source[TableFile]):
    def __init__(self, name: str, snapshot: Snapshot, settings: Settings) -> None:
        paths = select_fields(snapshot.schema, ColumnSelection(settings, name))
        if settings.deleted_column and settings.deleted_column not in paths:
            raise UserError(
                f"{name} has no column {settings.deleted_column!r}. Its columns are: {listed(snapshot.schema.names)}. "
                "Choose one with --deleted-column."
            )
        schema = pa.schema([field for field in snapshot.schema if field.name in {path[0] for path in paths.values()}])
        described, parts = schema.serialize().to_pybytes(), []
        for file in snapshot.files:
            constants = {name: value for name, value in file.constants.items() if name in schema.names}
            # A data file never changes, but what its columns mean can.
            fingerprint = hashlib.sha256(described + repr(constants).encode()).hexdigest()[:16]
            part_name = file.location.removeprefix(f"{snapshot.location}/")
            parts.append(TableFile(file.location, file.size, fingerprint, part_name, "parquet", schema, constants))
        super().__init__([name], parts)
        deletes = sorted((file.location, file.deletes) for file in snapshot.files if file.deletes)
        self.snapshot = {
            "format": snapshot.format,
            "version": snapshot.version,
            "deletes": hashlib.sha256(repr(deletes).encode()).hexdigest()[:16] if deletes else None,
        }
        self._read_deletes = snapshot.read_deletes if deletes else dict
        self._count_rewritten = snapshot.count_rewritten

    @staticmethod
    def read(split: Split[TableFile], settings: Settings, remarks: Counter[str]) -> Iterator[Documents]:
        selection = ColumnSelection(settings, split.part.location, remarks=remarks)
        try:
            yield from checked_documents(split, selection, _columns(split, selection))
        except FileNotFoundError:
            raise UserError(
                f"{split.part.location} is in the table's log, but a task cannot see it. Restore the file, or repair "
                "the table. On a cluster, the table must be on shared storage."
            ) from None

    def deleted_rows(self) -> Mapping[str, Array]:
        by_location = self._read_deletes()
        return {part.name: by_location[part.location] for part in self.parts if part.location in by_location}

    def other_order(self) -> Mapping[str, int]:
        rewritten = self._count_rewritten()
        return {part.name: -1 if at < rewritten else at for at, part in enumerate(self.parts) if rewritten}

    def find_cuts(self, parts: list[Any], settings: Settings, task_bytes: int, run: RunTasks) -> NextCut[TableFile]:
        return lambda _, position: position


def _columns(split: Split[TableFile], selection: ColumnSelection) -> Iterator[Columns]:
    file, paths = split.part, select_fields(split.part.schema, selection)
    with open_parquet(file) as parquet:
        stored = {field.name: find(field, parquet.schema_arrow) for field in file.schema}
        for batch in read_batches(parquet, split, [found.name for found in stored.values() if found]):
            arrays = [
                project(batch[found.name], found.type, field.type)
                if (found := stored[field.name])
                else pa.repeat(file.constants[field.name], len(batch))
                if field.name in file.constants
                else pa.nulls(len(batch), field.type)
                for field in file.schema
            ]
            projected = pa.RecordBatch.from_arrays(arrays, file.schema.names)
            yield {name: field_at(projected, path) for name, path in paths.items()}
