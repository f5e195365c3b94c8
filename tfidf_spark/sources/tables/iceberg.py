"""Iceberg tables, through PyIceberg."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tfidf_spark.errors import TfidfError, UserError, first_line, missing_extra
from tfidf_spark.kernels.jit import Array
from tfidf_spark.sources.tables.projection import table_field, with_members
from tfidf_spark.sources.tables.source import DataFile, Snapshot
from tfidf_spark.storage.interface import concurrently
from tfidf_spark.storage.locations import is_local, locate
from tfidf_spark.storage.object_store import canonical

_BY_SPARK = "On a Spark with the Iceberg connector, give its name with --table."
_REWRITES = ("overwrite", "replace")
_USER_AND_PASSWORD = re.compile(r"(?<=://)[^/@\s]*@")


def iceberg_snapshot(name: str) -> Snapshot:
    """`name` is iceberg://CATALOG/NAMESPACE.TABLE, a metadata file, or a folder with a version hint."""
    try:
        import pyiceberg  # noqa: F401
    except ImportError:
        raise missing_extra(f"The Iceberg table {name}", "iceberg", on_executors=False) from None
    try:
        return _snapshot(_load(name), name)
    except TfidfError:
        raise
    except Exception as error:  # each kind of catalog has errors of its own
        cause = _USER_AND_PASSWORD.sub("", first_line(error))
        is_passing = isinstance(error, OSError) and not isinstance(error, FileNotFoundError | PermissionError)
        raise (TfidfError if is_passing else UserError)(
            f"Cannot read the Iceberg table {name}: {type(error).__name__}: {cause}"
        ) from None


def _load(name: str) -> Any:
    from pyiceberg.catalog import load_catalog
    from pyiceberg.table import StaticTable

    if name.startswith("iceberg:"):
        if not (parts := re.fullmatch(r"iceberg://([^/]+)/([^/]+\.[^/]+)", name)):
            raise UserError(f"{name} must have the form iceberg://CATALOG/NAMESPACE.TABLE.")
        return load_catalog(parts[1]).load_table(parts[2])
    # fsspec finds the same credentials as our tasks do.
    table = StaticTable.from_metadata(
        name, {} if is_local(name) else {"py-io-impl": "pyiceberg.io.fsspec.FsspecFileIO"}
    )
    if not name.endswith(".metadata.json") and _real(locate(table.location())) != _real(name):
        raise UserError(
            f"{name} is a copy of the Iceberg table at {table.location()}, and names the files of that one."
        )
    return table


def _real(location: str) -> str:
    return os.path.realpath(location) if is_local(location) else canonical(location)


def _snapshot(table: Any, name: str) -> Snapshot:
    from pyiceberg.io.pyarrow import schema_to_pyarrow

    names = dict(_mapped_names(table.name_mapping() or ()))
    schema = pa.schema([_mapped(field, names) for field in schema_to_pyarrow(table.schema())])
    current = table.current_snapshot()
    written = _sequence_numbers(table, current, name) if current else {}
    planned = table.scan(snapshot_id=current.snapshot_id).plan_files() if current else []
    tasks = sorted(planned, key=lambda task: (written[task.file.file_path], task.file.file_path))
    rewrites = (each for each in table.snapshots() if each.summary and each.summary.operation.value in _REWRITES)
    last = max((each.sequence_number or 0 for each in rewrites), default=-1)
    files = [
        DataFile(
            locate(task.file.file_path),
            task.file.file_size_in_bytes,
            _constants(table, task.file, schema),
            " ".join(sorted(deletes.file_path for deletes in task.delete_files)),
        )
        for task in tasks
    ]
    version = current.snapshot_id if current else None
    return Snapshot(
        "iceberg",
        locate(table.location()),
        version,
        schema,
        files,
        lambda: _deleted_rows(table, tasks),
        lambda: sum(written[task.file.file_path] <= last for task in tasks),
    )


def _sequence_numbers(table: Any, snapshot: Any, name: str) -> dict[str, int]:
    """Of each file. Files that we cannot read right are refused."""
    from pyiceberg.manifest import DataFileContent

    written = {}
    for entries in concurrently(lambda manifest: manifest.fetch_manifest_entry(table.io), snapshot.manifests(table.io)):
        for entry in entries:
            file = entry.data_file
            if file.content == DataFileContent.EQUALITY_DELETES:
                raise UserError(
                    f"The Iceberg table {name} has equality deletes, which PyIceberg cannot apply. {_BY_SPARK}"
                )
            if file.key_metadata or file.file_format.name not in ("PARQUET", "PUFFIN"):
                kind = "encrypted" if file.key_metadata else file.file_format.name
                raise UserError(
                    f"The Iceberg table {name} has {kind} files, which tfidf-spark cannot read. {_BY_SPARK}"
                )
            written[file.file_path] = entry.sequence_number or 0
    return written


def _mapped_names(fields: Any) -> Iterator[tuple[int, list[str]]]:
    """The names of the columns in files that were imported without ids."""
    for field in fields:
        yield field.field_id, field.names
        yield from _mapped_names(field.fields)


def _mapped(field: pa.Field, names: Mapping[int, list[str]]) -> pa.Field:
    kind, field_id = with_members(field.type, partial(_mapped, names=names)), int(field.metadata[b"PARQUET:field_id"])
    return table_field(field.name, kind, field_id, names.get(field_id, []) if names else [field.name])


def _constants(table: Any, file: Any, schema: pa.Schema) -> dict[str, pa.Scalar]:
    values = {field.field_id: field.initial_default for field in table.schema().fields}
    for position, field in enumerate(table.specs()[file.spec_id].fields):
        if str(field.transform) == "identity":
            values[field.source_id] = file.partition[position]
    known = ((field.name, values[field.field_id]) for field in table.schema().fields)
    return {name: _scalar(value, schema.field(name).type) for name, value in known if value is not None}


def _scalar(value: Any, kind: pa.DataType) -> pa.Scalar:
    return pa.scalar(getattr(value, "bytes", value), getattr(kind, "storage_type", kind)).cast(kind)


def _deleted_rows(table: Any, tasks: Sequence[Any]) -> Mapping[str, Array]:
    """A delete file counts only for the data files that the plan pairs it with."""
    applies = defaultdict(set)
    for task in tasks:
        for deletes in task.delete_files:
            applies[deletes.file_path, deletes.file_format.name].add(task.file.file_path)
    deleted = defaultdict(list)
    for files, positions in zip(
        applies.values(), concurrently(lambda key: _positions(table.io, *key), applies), strict=True
    ):
        for path in files & positions.keys():
            deleted[locate(path)].append(np.from_dlpack(positions[path]))
    return {location: np.unique(np.concatenate(each)) for location, each in deleted.items()}


def _positions(io: Any, path: str, format: str) -> dict[str, pa.Array]:
    from pyiceberg.table.deletion_vector import deletion_vectors_from_puffin_file
    from pyiceberg.table.puffin import PuffinFile

    with io.new_input(path).open() as file:
        content = file.read()
    if format == "PUFFIN":
        vectors = deletion_vectors_from_puffin_file(PuffinFile(content))
        return {each.referenced_data_file: each.to_vector().combine_chunks() for each in vectors}
    deletes = pq.ParquetFile(pa.BufferReader(content)).read(["file_path", "pos"])
    files, positions = deletes["file_path"], deletes["pos"]
    return {file.as_py(): positions.filter(pc.equal(files, file)).combine_chunks() for file in files.unique()}
