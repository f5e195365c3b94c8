"""What a copy of an earlier version needs in order to become this one."""

import contextlib
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfidf_spark.core.weighting import Vectors
from tfidf_spark.errors import DamagedFileError, UserError
from tfidf_spark.kernels.arrays import arrow_column, flags_of, single_chunk
from tfidf_spark.kernels.csr import take_rows
from tfidf_spark.kernels.spans import text_column
from tfidf_spark.kernels.term_table import TermTable
from tfidf_spark.kernels.value_keys import value_keys
from tfidf_spark.store.files import StoredFile
from tfidf_spark.store.folder import Folder
from tfidf_spark.store.kept_columns import free_name
from tfidf_spark.store.repository import Repository
from tfidf_spark.store.retention import VERSIONS_OF_CHANGES
from tfidf_spark.store.schemas import conform
from tfidf_spark.store.segments import Segment
from tfidf_spark.store.spark_types import VECTOR, with_spark_schema
from tfidf_spark.store.vectors import read_vectors, to_arrow
from tfidf_spark.store.version import Version

_IN_FULL = "Sync in full: empty the copy, and apply the changes since 0."


@dataclass(frozen=True)
class ChangeSet:
    """The ids that differ. The rows of the live ones come from the segments, one at a time."""

    base: int  # the copy's version
    folder: Folder
    columns: pa.Schema  # of the id and the kept columns
    size: int  # of a vector
    added: pa.Array | None  # None if all ids are
    changed: pa.Array | None  # None if all the others are, as after a change of the model
    removed: pa.Array

    @classmethod
    def since(cls, version: Version, since: Any) -> "ChangeSet":
        current, folder = version.manifest, version.folder
        since = _number_of(since, version)
        kind = version.schema[0].type
        # A removed id may be wider than all that are left.
        kind = pa.int64() if pa.types.is_integer(kind) and kind != pa.uint64() else kind
        columns, nothing = version.schema.set(0, pa.field("id", kind)), pa.nulls(0, kind)
        if not since:
            return cls(since, folder, columns, current.counts["terms"], None, None, nothing)
        same_model, log = _read_log(version, since, pa.schema({"id": kind, "change": pa.string()}))
        ids, kinds = single_chunk(log["id"]), log["change"]
        numbers = TermTable(len(ids)).add(value_keys(ids))
        first, last = (
            np.unique(numbers, return_index=True)[1],
            len(ids) - 1 - np.unique(numbers[::-1], return_index=True)[1],
        )
        was_there, is_there = (
            flags_of(pc.not_equal(kinds.take(arrow_column(rows)), kind))
            for rows, kind in ((first, "added"), (last, "removed"))
        )
        added, changed, removed = (
            ids.take(arrow_column(first[flags]))
            for flags in (~was_there & is_there, was_there & is_there, was_there & ~is_there)
        )
        return cls(since, folder, columns, current.counts["terms"], added, changed if same_model else None, removed)

    @property
    def schema(self) -> pa.Schema:
        id, *kept = (field.with_name(free_name(field.name, ["change"], self.columns.names)) for field in self.columns)
        return with_spark_schema(pa.schema([id, ("change", pa.string()), ("features", VECTOR), *kept]))

    def live_rows(self, segment: Segment) -> pa.Table:
        columns = segment.read_columns(self.folder, self.columns)
        is_added, is_changed = (
            np.ones(len(columns), np.bool_) if ids is None else flags_of(pc.is_in(columns["id"], ids))
            for ids in (self.added, self.changed)
        )
        listed, row, features = is_added | is_changed, 0, []
        for vectors in read_vectors(segment, self.folder) if listed.any() else ():
            features.append(to_arrow(take_rows(vectors, listed[row : (row := row + vectors.documents)]), self.size))
        id, *kept = columns.take(arrow_column(np.flatnonzero(listed))).columns
        kinds = text_column(["changed", "added"]).cast(pa.string()).take(arrow_column(is_added[listed].view(np.uint8)))
        return pa.Table.from_arrays([id, kinds, pa.chunked_array(features, VECTOR), *kept], schema=self.schema)

    def removed_rows(self) -> pa.Table:
        """Their features and kept columns are null."""
        count = len(self.removed)
        empty = to_arrow(Vectors(np.zeros(count + 1, np.int64), np.zeros(0, np.int32), np.zeros(0)), self.size)
        features = pa.StructArray.from_arrays(empty.flatten(), fields=list(VECTOR), mask=pa.nulls(count).is_null())
        kept = [pa.nulls(count, field.type) for field in list(self.columns)[1:]]
        return pa.Table.from_arrays([self.removed, pa.repeat("removed", count), features, *kept], schema=self.schema)


def _number_of(since: Any, version: Version) -> int:
    """`since` is a version's number or its `version_id`."""
    latest = version.manifest.version
    if not (parts := re.fullmatch(r"([0-9]{1,9})(-[0-9a-f]+)?", str(since))):
        raise UserError(f"--since must be a version_id, or a version from 0 to {latest}; got {since!r}.")
    number = int(parts[1])
    with contextlib.suppress(DamagedFileError):  # reading the log will name the cause
        if parts[2] and not (0 < number <= latest and Repository(version.folder).manifest(number).version_id == since):
            raise UserError(f"{since} is no version of this index, which may have been built anew. {_IN_FULL}")
    if number > latest:
        raise UserError(f"--since must be a version from 0 to {latest}; got {number}. {_IN_FULL}")
    return number


def _read_log(version: Version, since: int, schema: pa.Schema) -> tuple[bool, pa.Table]:
    """Whether that version had this model, and the `changes` tables of all after it, in order."""
    repository, tables, cause = Repository(version.folder), [schema.empty_table()], None
    try:
        for manifest in map(repository.manifest, range(since + 1, version.manifest.version + 1)):
            if not manifest.drift["changes_complete"]:
                other = "follows a damaged version, or one with ids of another type"
                cause = f"version {manifest.version} {'purged ids' if manifest.action == 'purge' else other}"
                break
            tables += [conform(StoredFile(**file).read_parquet(version.folder), schema) for file in manifest.changes]
        else:
            return repository.manifest(since).model_id == version.manifest.model_id, pa.concat_tables(tables)
    except (DamagedFileError, FileNotFoundError):
        cause = f"they are kept for {VERSIONS_OF_CHANGES} versions, and not across a purge"
    raise UserError(f"The changes since version {since} are no longer known: {cause}. {_IN_FULL}")
