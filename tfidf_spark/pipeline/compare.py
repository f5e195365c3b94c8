"""Compare the ids of two versions: which were added, changed or removed, and which repeat."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfidf_spark.kernels.arrays import arrow_column, single_chunk
from tfidf_spark.kernels.hashing import digests
from tfidf_spark.kernels.jit import Array
from tfidf_spark.kernels.sharding import in_groups, partition_by_hash
from tfidf_spark.kernels.spans import from_arrow, text_column
from tfidf_spark.kernels.term_table import TermTable
from tfidf_spark.kernels.value_keys import value_keys
from tfidf_spark.pipeline.exchange import Exchange, Rounds
from tfidf_spark.pipeline.job import Job
from tfidf_spark.progress import task_reached
from tfidf_spark.store import layout
from tfidf_spark.store.files import StoredFile, Workspace
from tfidf_spark.store.folder import Folder
from tfidf_spark.store.schemas import conform, output_schema
from tfidf_spark.store.segments import Segment

BEFORE, AFTER = 1, 2
KINDS = ("added", "changed", "removed")


class Side(NamedTuple):
    segment: Segment
    versions: int  # BEFORE, AFTER or both
    earlier: Segment | None = None  # the same stored rows, if others of them were dead before


class Ids(NamedTuple):
    ids: pa.Array
    digests: Array
    versions: int


@dataclass(frozen=True)
class Changes:
    """What one shard of the ids shows."""

    file: StoredFile
    counts: dict[str, int]
    more_repeats: int  # rows beyond the first of their id, less those that there were before
    repeated_example: str | None


@dataclass(frozen=True)
class _Comparison:
    workspace: Workspace
    id_type: pa.DataType
    name_removed: bool
    by_terms: bool  # the versions were analyzed by other libraries, so equal texts may have other terms
    retyped: bool  # the kept columns have other names or types, and with them every row

    def read_all(self, sides: Iterable[Side]) -> Iterator[Ids]:
        folder = self.workspace.folder
        for segment, versions, earlier in sides:
            task_reached()
            rows = (segment.whole() if earlier else segment).read_rows(folder)
            ids = single_chunk(conform(rows.columns, pa.schema({"id": self.id_type}))["id"])
            if earlier:
                by_row = np.uint8(BEFORE) * earlier.read_live_flags(folder) | np.uint8(AFTER) * segment.read_live_flags(
                    folder
                )
                for each in (BEFORE, AFTER, BEFORE | AFTER):
                    if len(members := np.flatnonzero(by_row == each)):
                        yield Ids(ids.take(arrow_column(members)), rows.digests[members], each)
            elif len(ids):
                contents = rows.digests + np.uint64(self.retyped and versions == AFTER)
                yield Ids(ids, contents + _digests_of_counts(segment, folder) if self.by_terms else contents, versions)

    def gather(self, shard: int, parts: Iterable[Ids]) -> Changes:
        parts = list(parts)
        ids = pa.chunked_array([part.ids for part in parts], self.id_type)
        if all(part.versions == AFTER for part in parts) and _ascend(ids):  # the usual first build, and appends
            kinds, more_repeats, example = np.zeros(len(ids), np.int8), 0, None
        else:
            ids, kinds, more_repeats, example = _differences(parts, self.id_type)
        counts = {kind: int(np.count_nonzero(kinds == number)) for number, kind in enumerate(KINDS)}
        names = pa.DictionaryArray.from_arrays(arrow_column(kinds), text_column(KINDS))
        changes = pa.Table.from_arrays([ids, names], ["id", "change"])
        if not self.name_removed:
            changes = changes.take(arrow_column(np.flatnonzero(kinds != KINDS.index("removed"))))
        file = self.workspace.write_parquet(
            layout.table_part(layout.CHANGES, shard), changes, use_dictionary=["change"], store_schema=False
        )
        return Changes(file, counts, more_repeats, example)


def _split(part: Ids, groups: int, _: range) -> Iterator[tuple[int, Ids]]:
    for group, members in partition_by_hash(digests(value_keys(part.ids)), groups):
        yield group, Ids(part.ids.take(arrow_column(members)), part.digests[members], part.versions)


def _merge(parts: Iterable[Ids]) -> Iterator[Ids]:
    for versions, alike in groupby(sorted(parts, key=attrgetter("versions")), attrgetter("versions")):
        ids, contents, _ = zip(*alike, strict=True)
        yield Ids(pa.concat_arrays(ids), np.concatenate(contents), versions)


def _digests_of_counts(segment: Segment, folder: Folder) -> Array:
    """A hash of each document's terms and counts, whatever their order."""
    of_terms, blocks = digests(from_arrow(segment.read_dictionary(folder).terms)), []
    for counts in segment.read_blocks(folder):
        sums = np.cumsum(np.append(np.uint64(0), of_terms[counts.terms] * counts.counts.astype(np.uint64)))
        blocks.append(np.diff(sums[counts.indptr]))
    return np.concatenate(blocks)


def _ascend(ids: pa.ChunkedArray) -> bool:
    return len(ids) > 1 and not ids.null_count and bool(pc.all(pc.less(ids[:-1], ids[1:])).as_py())


def _differences(parts: list[Ids], id_type: pa.DataType) -> tuple[pa.ChunkedArray, Array, int, str | None]:
    """The ids that differ and how, the growth in repeats, and an id that repeats.

    An id has changed if its rows, taken together, have.
    """
    shared, parts = ([part for part in parts if (part.versions == BEFORE | AFTER) == both] for both in (True, False))
    table = TermTable(sum(len(part.ids) for part in parts))
    numbers = [table.add(value_keys(part.ids)) for part in parts]
    for part in shared:  # rows of both versions matter only where another row has their id
        found = table.find(value_keys(part.ids))
        members = np.flatnonzero(found >= 0)
        parts.append(Ids(part.ids.take(arrow_column(members)), part.digests[members], part.versions))
        numbers.append(found[members])
    ids = pa.chunked_array([part.ids for part in parts], id_type)
    rows, sums = np.zeros((3, table.size), np.int32), np.zeros((3, table.size), np.uint64)
    position, start = np.empty(table.size, np.int64), 0
    for part, numbered in zip(parts, numbers, strict=True):
        position[numbered] = np.arange(start, start + len(numbered))
        start += len(numbered)
        for version in (BEFORE, AFTER):
            if part.versions & version:
                np.add.at(rows[version], numbered, np.int32(1))
                np.add.at(sums[version], numbered, part.digests)
    before, after = rows[BEFORE], rows[AFTER]
    listed, repeated = np.flatnonzero((before != after) | (sums[BEFORE] != sums[AFTER])), np.flatnonzero(after > 1)
    kinds = (before[listed] > 0).astype(np.int8) + (after[listed] == 0)
    example = repr(ids[int(position[repeated[0]])].as_py()) if len(repeated) else None
    return ids.take(arrow_column(position[listed])), kinds, _repeats(after) - _repeats(before), example


def have_same_id_type(before: Sequence[Segment], after: Sequence[Segment]) -> bool:
    """Ids that change type, as from 1 to "1", are other ids to a downstream store."""
    return _schema(before)[0] == _schema(after)[0]


def compare(
    job: Job, before: Sequence[Segment], after: Sequence[Segment], name_removed: bool = True, by_terms: bool = False
) -> list[Changes]:
    """Writes the `changes` table. Segments that both versions share take part only if their ids may meet others'."""
    retyped = bool(before) and _schema(before)[1:] != _schema(after)[1:]
    old, new = ({segment.rows.name for segment in segments if not retyped} for segments in (before, after))
    sides = [Side(segment, BEFORE) for segment in before if segment.rows.name not in new]
    sides += [Side(segment, AFTER) for segment in after if segment.rows.name not in old]
    types = {segment.schema.field("id").type for segment in [*before, *after]}
    earlier = {segment.rows.name: segment for segment in before if segment.rows.name in new}
    pairs = [(segment, earlier[segment.rows.name]) for segment in after if segment.rows.name in earlier]
    sides += [Side(now, BEFORE | AFTER, then) for now, then in pairs if now.dead != then.dead]
    shared = [now for now, then in pairs if now.dead == then.dead]
    if sides and len(types) == 1:
        shared = _overlapping(shared, [side.segment.id_range for side in sides])
    sides += [Side(segment, BEFORE | AFTER) for segment in shared if sides]
    shards = math.ceil(sum(side.segment.rows.size for side in sides) / job.sizes.shard_bytes) or 1
    id_type = output_schema(pa.schema({"id": kind}) for kind in types)[0].type
    id_type = pa.large_string() if id_type == pa.string() else id_type
    comparison = _Comparison(job.workspace, id_type, name_removed, by_terms, retyped)
    groups = in_groups(sides, lambda side: side.segment.rows.size, job.sizes.shard_bytes / 2)
    if shards > 1 and not _are_apart(sides):
        exchange = Exchange(Rounds.reaching(shards, job.sizes.fan_out), _split, _merge)
        return exchange.run(job.executor, comparison.read_all, groups, comparison.gather)
    numbered = list(enumerate(groups if shards > 1 else [sides]))
    return job.map_writing(lambda item: comparison.gather(item[0], comparison.read_all(item[1])), numbered)


def _schema(segments: Sequence[Segment]) -> list[tuple[str, pa.DataType]]:
    """As a downstream store sees it, to which all integers are alike."""
    schema = output_schema(segment.schema for segment in segments)
    return [(field.name, pa.int64() if pa.types.is_integer(field.type) else field.type) for field in schema]


def _are_apart(sides: Sequence[Side]) -> bool:
    """Whether no id can be in two of these segments, so that comparing them needs no shuffle."""
    ranges = [side.segment.id_range for side in sides if side.segment.id_range]
    if len(ranges) < len(sides) or len({type(low) for low, _ in ranges}) > 1:
        return False
    return all(earlier[1] < later[0] for earlier, later in pairwise(sorted(ranges)))


def _overlapping(segments: list[Segment], ranges: list[tuple[Any, Any] | None]) -> list[Segment]:
    if None in ranges:
        return segments
    lows, highs = zip(*sorted(filter(None, ranges)), strict=True)
    reach = list(accumulate(highs, max))

    def overlaps(low: Any, high: Any) -> bool:
        starting_before = bisect_right(lows, high)
        return bool(starting_before and reach[starting_before - 1] >= low)

    return [segment for segment in segments if not segment.id_range or overlaps(*segment.id_range)]


def _repeats(rows: Array) -> int:
    return int(rows.sum()) - int(np.count_nonzero(rows))
