"""Whether an input is a table."""

import contextlib
from collections.abc import Callable
from functools import partial

from tfidf_spark.errors import UserError
from tfidf_spark.sources.tables.delta import delta_snapshot
from tfidf_spark.sources.tables.iceberg import iceberg_snapshot
from tfidf_spark.sources.tables.source import Snapshot
from tfidf_spark.storage.locations import locate, storage_of


def find_table(path: str) -> tuple[str, Callable[[], Snapshot]] | None:
    """Its name as the manifest records it, and the way to its latest snapshot."""
    if path.startswith("iceberg:"):
        if "@" in path or "?" in path:
            raise UserError("An iceberg:// name cannot hold credentials. Put them in PyIceberg's configuration.")
        return path, partial(iceberg_snapshot, path)
    location = locate(path)
    storage = storage_of(location)
    with contextlib.suppress(OSError):  # the listing of files will name the fault
        if location.endswith(".metadata.json") and "/metadata/" in location and storage.exists(location):
            return location, partial(iceberg_snapshot, location)
        if storage.exists(f"{location}/_delta_log"):
            return location, partial(delta_snapshot, location)
        if storage.exists(f"{location}/metadata/version-hint.text"):
            return location, partial(iceberg_snapshot, location)
    return None
