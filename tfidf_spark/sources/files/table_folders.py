"""Refuse files that belong to a table with a log. Only the log knows which files and rows are live."""

import contextlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from tfidf_spark.errors import UserError
from tfidf_spark.sources.files.formats import format_by_name
from tfidf_spark.storage.interface import FileInfo
from tfidf_spark.storage.locations import is_local, storage_of
from tfidf_spark.storage.object_store import canonical

_CONNECTOR = "On a Spark with the table's connector, give its name with --table."
# By the entry that marks a table's folder: what the table is, and what to do.
_TABLES = {
    "_delta_log": ("a Delta table", "Give that folder, and nothing else, as the input: its live rows are then read."),
    "metadata": (
        "an Iceberg table",
        "Give the table, and nothing else, as the input: iceberg://CATALOG/NAMESPACE.TABLE, its current "
        "*.metadata.json, or its folder if that has metadata/version-hint.text.",
    ),
    ".hoodie": ("a Hudi table", _CONNECTOR),
    "schema/schema-0": ("a Paimon table", _CONNECTOR),
    "_spark_metadata": ("a Spark stream's sink", "Let Spark read it by its log: --table '{format}.`{table}`'."),
}
_MARK = re.compile(rf"/(?=({'|'.join(map(re.escape, _TABLES))})(/|$))")
_ICEBERG_METADATA = re.compile(r"(v\d+|\d+-[0-9a-f-]{36})(\.gz)?\.metadata\.json(\.gz)?|version-hint\.text")
_DATABRICKS_JOB = re.compile(r"-tid-(\d+)-")
_SPARK_FORMATS = {"json": "json", "csv": "csv", "lines": "text"}


def refuse_table_files(files: Iterable[FileInfo], roots: Iterable[str], listed: Sequence[FileInfo]) -> None:
    """`listed` is all that was seen below the `roots`. On a store, that spares requests for every folder there."""
    suspects = {folder for root in roots for folder in _folder_and_parents(canonical(root))}
    for location in (info.real_location for info in listed if not is_local(info.location)):
        suspects.update(location[: mark.start()] for mark in _MARK.finditer(location))
    parents = {info.real_location.rpartition("/")[0]: info.location for info in files}
    examples = {folder: location for parent, location in parents.items() for folder in _folder_and_parents(parent)}
    for folder, location in examples.items():
        if (is_local(folder) or folder in suspects) and (mark := _mark_of(folder)):
            kind, remedy = _TABLES[mark]
            remedy = remedy.format(table=folder, format=_SPARK_FORMATS.get(format_by_name(location) or "", "parquet"))
            raise UserError(f"{location} lies in {folder}, {kind}, whose files also hold dead rows. {remedy}")


def refuse_uncommitted_files(files: Iterable[FileInfo]) -> None:
    """Databricks leaves the files of failed and overwritten jobs in place, and says so in markers beside them."""
    folders = defaultdict(list)
    for info in files:
        folder, _, name = info.real_location.rpartition("/")
        if match := _DATABRICKS_JOB.search(name):
            folders[folder].append((name, match[1]))
    for folder, written in folders.items():
        storage = storage_of(folder)
        names = set(storage.children(folder))
        commits = {name: _commit(f"{folder}/{name}") for name in names if name.startswith("_committed_")}
        removed = {name for commit in commits.values() for name in commit.get("removed", ())}
        added = {name for commit in commits.values() for name in commit.get("added", ())}
        for name, job in written:
            if name in removed or (name not in added and {f"_started_{job}", f"_committed_{job}"} & names):
                raise UserError(
                    f"{folder}/{name} holds dead rows: the Databricks markers beside it say that it was replaced or "
                    "never committed. Run VACUUM on the folder, or delete the file."
                )


def _commit(location: str) -> dict[str, list[str]]:
    try:
        with storage_of(location).open_arrow(location) as file:
            return dict(json.loads(file.read()))
    except (ValueError, TypeError) as error:
        raise UserError(f"{location} should say which files are live, but is damaged: {error}") from None


def _folder_and_parents(folder: str) -> Iterator[str]:
    while folder and not folder.endswith("/"):
        yield folder
        folder = folder.rpartition("/")[0]


def _mark_of(folder: str) -> str | None:
    storage = storage_of(folder)
    for mark in _TABLES:
        with contextlib.suppress(PermissionError, NotADirectoryError):  # a folder above the input may be closed to us
            if storage.exists(f"{folder}/{mark}") and (
                mark != "metadata" or any(map(_ICEBERG_METADATA.fullmatch, storage.children(f"{folder}/{mark}")))
            ):
                return mark
    return None
