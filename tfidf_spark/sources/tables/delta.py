"""Delta tables, through deltalake."""

import os
from collections.abc import Mapping
from functools import partial
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from tfidf_spark.errors import TfidfError, UserError, first_line, missing_extra
from tfidf_spark.kernels.jit import Array
from tfidf_spark.sources.tables.projection import table_field, with_members
from tfidf_spark.sources.tables.source import DataFile, Snapshot
from tfidf_spark.storage.locations import is_local, locate
from tfidf_spark.storage.object_store import canonical

_READABLE_FEATURES = {
    "columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "typeWidening-preview", "v2Checkpoint",
    "vacuumProtocolCheck", "variantType",
}  # fmt: skip
_REWRITES = ("DELETE", "UPDATE", "MERGE", "OPTIMIZE", "REORG")


def delta_snapshot(location: str) -> Snapshot:
    try:
        from deltalake import DeltaTable
        from deltalake.exceptions import DeltaError
    except ImportError:
        raise missing_extra(f"The Delta table {location}", "delta", on_executors=False) from None
    # deltalake refuses a plain-HTTP endpoint unless told to allow it; our own reader of stores accepts one.
    options = {"allow_http": "true"} if os.environ.get("AWS_ENDPOINT_URL", "").startswith("http:") else {}
    location = os.path.realpath(location) if is_local(location) else location
    try:
        table = DeltaTable(location, storage_options=None if is_local(location) else options)
        if unknown := set(table.protocol().reader_features or ()) - _READABLE_FEATURES:
            raise UserError(
                f"The Delta table {location} has the feature {min(unknown)}, which tfidf-spark cannot read. "
                "On a Spark with the Delta connector, give its name with --table."
            )
        mode = table.metadata().configuration.get("delta.columnMapping.mode", "none")
        schema = pa.schema([_mapped(field, mode) for field in pa.schema(table.schema().to_arrow())])
        actions = pa.table(table.get_add_actions())
        files = _files(actions, location, schema)
    except DeltaError as error:
        raise UserError(f"Cannot read the Delta table {location}: {first_line(error)}") from None
    return Snapshot(
        "delta",
        location,
        table.version(),
        schema,
        files,
        partial(_deleted_rows, table, files),
        partial(_count_rewritten, table, actions),
    )


def _count_rewritten(table: Any, actions: pa.Table) -> int:
    last = max((commit["timestamp"] for commit in table.history() if commit.get("operation") in _REWRITES), default=-1)
    return sum(time <= last for time in actions["modification_time"].to_pylist())


def _mapped(field: pa.Field, mode: str) -> pa.Field:
    kind, notes = with_members(field.type, partial(_mapped, mode=mode)), field.metadata or {}
    field_id = int(notes[b"delta.columnMapping.id"]) if mode == "id" and b"delta.columnMapping.id" in notes else None
    stored_name = notes.get(b"delta.columnMapping.physicalName", b"").decode() if mode != "none" else ""
    return table_field(field.name, kind, field_id, [stored_name or field.name])


def _files(actions: pa.Table, location: str, schema: pa.Schema) -> list[DataFile]:
    files = []
    actions = actions.sort_by([("modification_time", "ascending"), ("path", "ascending")])
    partitions = actions["partition"] if "partition" in actions.column_names else None
    deletes = actions["deletion_vector"].to_pylist() if "deletion_vector" in actions.column_names else None
    for row, (path, size) in enumerate(
        zip(actions["path"].to_pylist(), actions["size_bytes"].to_pylist(), strict=True)
    ):
        absolute = _location(path) if path.startswith("/") or ":/" in path else f"{location}/{unquote(path)}"
        values = partitions[row].items() if partitions is not None else ()
        constants = {name: value.cast(schema.field(name).type) for name, value in values if value.is_valid}
        files.append(DataFile(absolute, size, constants, repr(deletes[row]) if deletes and deletes[row] else ""))
    return files


def _deleted_rows(table: Any, files: list[DataFile]) -> Mapping[str, Array]:
    deleted = {}
    for batch in pa.RecordBatchReader.from_stream(table.deletion_vectors()):
        for uri, kept in zip(batch["filepath"].to_pylist(), batch["selection_vector"], strict=True):
            deleted[canonical(_location(uri))] = np.flatnonzero(np.from_dlpack(kept.values.cast(pa.uint8())) == 0)
    expected = [file.location for file in files if file.deletes]
    if missing := [location for location in expected if canonical(location) not in deleted]:
        raise TfidfError(f"deltalake gave no deletion vector for {missing[0]}, which has one.")
    return {location: deleted[canonical(location)] for location in expected}


def _location(uri: str) -> str:
    return locate(unquote(uri))
