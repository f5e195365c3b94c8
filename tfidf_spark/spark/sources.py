"""What a command reads: files, or a DataFrame."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tfidf_spark.errors import UserError
from tfidf_spark.readers.listing import InputFile, list_inputs
from tfidf_spark.settings import Settings
from tfidf_spark.spark.cluster import Cluster
from tfidf_spark.spark.frames import read_table
from tfidf_spark.storage.locations import locate


@dataclass(frozen=True)
class Source:
    names: list[str]  # as the manifest records them
    files: list[InputFile]
    left_out: list[str]
    frame: Any = None


def open_source(given: Any, settings: Settings, cluster: Cluster, excluded: Sequence[str]) -> Source:
    if is_frame(given):
        if given.isStreaming:
            raise UserError("A streaming DataFrame has no end to index. For vectors of a stream, use TfidfModel.")
        return Source(["dataframe"], [], [], given)
    paths = [given] if isinstance(given, str | os.PathLike) else given
    if not isinstance(paths, Sequence) or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise UserError(f"The input must be a Spark DataFrame, a path or a list of paths; got {type(given).__name__}.")
    if settings.table and paths:
        raise UserError(f"Give input paths or --table {settings.table}, not both. `--table none` forgets the table.")
    if settings.table:
        return Source([settings.table], [], [], read_table(cluster, settings.table))
    if not paths:
        raise UserError("There is no input. Give files, folders or globs, or --table.")
    locations = [locate(path) for path in paths]
    with cluster.progress.step("list"):
        listing = list_inputs(locations, settings.format, excluded)
    return Source(locations, listing.files, listing.left_out)


def is_frame(given: Any) -> bool:
    return hasattr(type(given), "mapInArrow")
