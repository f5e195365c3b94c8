"""Decide which stored rows are live: not deleted by their table and, under --upsert, the one that counts for its id."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tfidf_spark.errors import TfidfError, UserError
from tfidf_spark.kernels.arrays import arrow_column, numpy_column, offsets_of
from tfidf_spark.kernels.jit import Array, ahead, inlined, kernel, prefetch
from tfidf_spark.kernels.sharding import in_groups, partition_by_hash, shard_of
from tfidf_spark.pipeline.exchange import Exchange, Rounds
from tfidf_spark.pipeline.job import Job
from tfidf_spark.progress import task_reached
from tfidf_spark.settings import Settings
from tfidf_spark.sources.interface import Source
from tfidf_spark.sources.marks import ORDER_KINDS
from tfidf_spark.store.dead_rows import with_dead_rows, without_dead_content
from tfidf_spark.store.files import Workspace
from tfidf_spark.store.folder import Folder
from tfidf_spark.store.segments import ERASED, Segment
from tfidf_spark.work_sizes import WorkSizes

_NO_ROWS = np.zeros(0, np.int64)
_MARK_BYTES = 64  # of a row, while a shard is decided


class RevivedRowsError(TfidfError):
    """Erased rows are live again, so the parts that are its argument must be read again."""


class _Masked(NamedTuple):
    segment: Segment
    first_row: int  # in the whole corpus
    dead: Array  # positions in the segment


def select_live_rows(
    job: Job, source: Source[Any], settings: Settings, segments: Sequence[Segment], purge: bool = False
) -> list[Segment]:
    """The same stored rows. A segment whose dead rows are as they were is returned as it is."""
    deleted = source.deleted_rows()
    if not (deleted or settings.upserts or any(segment.dead or segment.erased for segment in segments)):
        return list(segments)
    starts = offsets_of([segment.stored_rows for segment in segments])
    masked = [
        _Masked(each, start, _deleted_in(each, deleted)) for each, start in zip(segments, starts.tolist(), strict=False)
    ]
    with job.executor.progress.step("select"):
        if settings.upserts and segments:
            losers = _losing_rows(job, masked, int(starts[-1]))
            if not settings.order_column and len(losers) and (places := source.other_order()):
                _refuse_doubt(np.setxor1d(losers, _losing_rows(job, masked, int(starts[-1]), places)), masked)
            masked = [
                each._replace(dead=np.concatenate([each.dead, own - each.first_row]))
                for each, own in zip(masked, np.split(losers, np.searchsorted(losers, starts[1:-1])), strict=True)
            ]
        todo = [each for each in masked if len(each.dead) or each.segment.dead or each.segment.erased]
        groups = in_groups(todo, lambda each: each.segment.counts.size, job.sizes.task_bytes / 8)
        mask = partial(_mask, job.workspace, job.sizes, purge)
        results = [each for group in job.map_writing(lambda group: list(map(mask, group)), groups) for each in group]
    if revived := {name for result in results if isinstance(result, set) for name in result}:
        raise RevivedRowsError(revived)
    updated = {
        each.first_row: result for each, result in zip(todo, results, strict=True) if isinstance(result, Segment)
    }
    return [updated.get(each.first_row, each.segment) for each in masked]


def _deleted_in(segment: Segment, deleted: Mapping[str, Array]) -> Array:
    positions, start = [_NO_ROWS], 0
    for held in segment.ranges:
        rows = deleted.get(held.source, _NO_ROWS)
        low, high = np.searchsorted(rows, [held.first_row, held.first_row + held.rows])
        positions.append(rows[low:high] - held.first_row + start)
        start += held.rows
    return np.concatenate(positions)


def _mask(workspace: Workspace, sizes: WorkSizes, purge: bool, masked: _Masked) -> Segment | set[str]:
    """The segment with its dead rows marked. If erased rows are live again, the names of their parts instead."""
    task_reached()
    segment, folder = masked.segment, workspace.folder
    dead = np.zeros(segment.stored_rows, np.bool_)
    dead[masked.dead] = True
    if not segment.dead or not np.array_equal(~dead, segment.read_live_flags(folder)):
        if segment.erased and len(
            revived := np.flatnonzero((segment.whole().read_rows(folder).text_bytes == ERASED) & ~dead)
        ):
            return {segment.ranges[number].source for number in np.unique(segment.range_of(revived))}
        segment = with_dead_rows(segment, dead, workspace)
    if not segment.dead or segment.erased == segment.dead.documents:
        return segment
    # Dead counts are read every night, so once they are many, it pays to drop them.
    is_wasteful = segment.dead.entries > max(segment.entries / 4, sizes.block_entries / 8)
    return without_dead_content(segment, workspace, sizes) if purge or is_wasteful else segment


def _losing_rows(job: Job, masked: Sequence[_Masked], rows: int, places: Mapping[str, int] | None = None) -> Array:
    """The numbers, in the whole corpus, of the tombstones and of the rows that another with their id outranks.

    With `places`, the parts are taken in that order.
    """
    marks_of = partial(_marks, job.workspace.folder, places)
    shards = math.ceil(rows * _MARK_BYTES / job.sizes.shard_bytes)
    if shards <= job.sizes.direct_shards:

        def decide_directly(shard: int) -> tuple[Array, dict[int, int]]:
            return _decide(shard, (marks_of(each, shard, shards) for each in masked))

        results = job.executor.map(decide_directly, range(shards))
    else:
        groups = in_groups(masked, lambda each: each.segment.stored_rows * _MARK_BYTES, job.sizes.shard_bytes / 2)
        exchange = Exchange(Rounds.reaching(shards, job.sizes.fan_out), _split, _merge)
        results = exchange.run(job.executor, lambda group: _merge(map(marks_of, group)), groups, _decide)
    _refuse_mixed_kinds([kinds for _, kinds in results], masked)
    return np.sort(np.concatenate([_NO_ROWS, *(losers for losers, _ in results)]))


def _marks(
    folder: Folder, places: Mapping[str, int] | None, masked: _Masked, shard: int = 0, shards: int = 1
) -> pa.Table:
    """The upsert marks of the rows that their table has not deleted, with each row's number in the corpus."""
    task_reached()
    marks = masked.segment.read_marks(folder)
    chosen = shard_of(numpy_column(marks["check"]), shards) == shard
    chosen[masked.dead] = False
    rows = np.flatnonzero(chosen)
    marks = marks.take(arrow_column(rows)).append_column("row", arrow_column(rows + masked.first_row))
    if not places:
        return marks
    place = np.array([places[held.source] for held in masked.segment.ranges])[masked.segment.range_of(rows)]
    return marks.append_column("order", arrow_column(np.where(place < 0, -1 - masked.first_row - rows, place)))


def _split(marks: pa.Table, groups: int, _: range) -> Iterator[tuple[int, pa.Table]]:
    for group, members in partition_by_hash(numpy_column(marks["check"]), groups):
        yield group, marks.take(arrow_column(members))


def _merge(parts: Iterable[pa.Table]) -> list[pa.Table]:
    return [pa.concat_tables(tables)] if (tables := list(parts)) else []


def _decide(_: int, parts: Iterable[pa.Table]) -> tuple[Array, dict[int, int]]:
    """The losers among these rows, and a row of each kind of order value."""
    if not (tables := list(parts)):
        return _NO_ROWS, {}
    table = pa.concat_tables(tables)
    marks = {name: numpy_column(table[name]) for name in table.column_names}
    rows, kinds = marks["row"], marks.get("order_kind", _NO_ROWS)
    order, fraction = marks.get("order", rows), marks.get("order_fraction", np.zeros(0))
    slots, lost = np.zeros(2 << len(rows).bit_length(), np.uint32), marks["deleted"].copy()
    _mark_outranked(marks["key"], marks["check"], order, fraction, rows, slots, lost)
    examples = {int(kind): int(rows[kinds == kind].min()) for kind in np.flatnonzero(np.bincount(kinds))}
    return rows[lost.view(np.bool_)], examples


@inlined
def _outranks(order: Array, fraction: Array, rows: Array, one: int, other: int) -> bool:
    if order[one] != order[other]:
        return bool(order[one] > order[other])
    if len(fraction) and fraction[one] != fraction[other]:
        return bool(fraction[one] > fraction[other])
    return bool(rows[one] > rows[other])


@kernel
def _mark_outranked(
    keys: Array, checks: Array, order: Array, fraction: Array, rows: Array, slots: Array, lost: Array
) -> None:
    """Open addressing: the slot of an id holds the position of its best row so far, plus one."""
    mask = np.uint64(len(slots) - 1)
    for i in range(len(keys)):
        prefetch(slots, ahead(keys, i) & mask)
        slot = keys[i] & mask
        while slots[slot] and (keys[slots[slot] - 1] != keys[i] or checks[slots[slot] - 1] != checks[i]):
            slot = (slot + np.uint64(1)) & mask
        best = int(np.int64(slots[slot])) - 1
        if best >= 0 and not _outranks(order, fraction, rows, i, best):
            lost[i] = 1
            continue
        if best >= 0:
            lost[best] = 1
        slots[slot] = i + 1


def _refuse_mixed_kinds(by_shard: Iterable[Mapping[int, int]], masked: Sequence[_Masked]) -> None:
    first_rows: dict[int, float] = defaultdict(lambda: math.inf)
    for kinds in by_shard:
        first_rows |= {kind: min(row, first_rows[kind]) for kind, row in kinds.items()}
    if len(first_rows) > 1:
        found = [f"{ORDER_KINDS[kind]} in {_part_of(row, masked)}" for kind, row in sorted(first_rows.items())]
        raise UserError(f"--order-column has {' and '.join(found)}, which cannot be compared. Write them all one way.")


def _refuse_doubt(rows: Array, masked: Sequence[_Masked]) -> None:
    if len(rows):
        raise UserError(
            f"An id of {_part_of(rows[0], masked)} has several rows, and it is not clear which is the latest. "
            "Give --order-column. Without it, files must sort by their paths as they are meant to, with numbers of "
            "equal length, and a table must not have rewritten those rows."
        )


def _part_of(row: float, masked: Sequence[_Masked]) -> str:
    segment, first_row, _ = next(each for each in reversed(masked) if each.first_row <= row)
    return str(segment.ranges[segment.range_of(row - first_row)].source)
