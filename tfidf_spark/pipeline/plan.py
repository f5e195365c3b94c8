"""Decide which segments stay and what is read, and share the reading out among tasks."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from tfidf_spark.pipeline.job import Job
from tfidf_spark.settings import Settings
from tfidf_spark.sources.interface import NextCut, Part, Source, Split
from tfidf_spark.store.segments import Segment, SourceRange
from tfidf_spark.work_sizes import WorkSizes


@dataclass(frozen=True)
class StoredRows:
    """Documents of an earlier segment that go into a new one."""

    segment: Segment
    spans: tuple[tuple[int, int], ...]
    ranges: tuple[SourceRange, ...]


TaskInput = Split[Any] | StoredRows
Plan = list[Segment | list[TaskInput]]


def plan(
    job: Job, source: Source[Any], settings: Settings, reusable: Collection[str] = (), earlier: Sequence[Segment] = ()
) -> Plan:
    """In the order of the corpus: earlier segments to keep as they are, and the inputs of tasks that write new ones."""
    inputs = _compacted(list(_in_corpus_order(source.parts, reusable, earlier)), job.sizes)
    work = sum(cost_of(each) for each in inputs if not isinstance(each, Segment))
    budget = _task_budget(work, job.executor.cores, job.sizes)
    unread = [each.part for each in inputs if isinstance(each, Split)]
    next_cut = source.find_cuts(unread, settings, budget, job.executor.map)
    steps: Plan = []
    for reused, group in groupby(inputs, lambda each: isinstance(each, Segment)):
        run: list[Any] = list(group)
        # Stored rows alone are quick to copy, and the point is a segment of full size.
        size = budget if any(isinstance(each, Split) for each in run) else job.sizes.task_bytes
        steps += run if reused else _pack(run, size, next_cut)
    return steps


def cost_of(each: Segment | TaskInput) -> int:
    if isinstance(each, Segment):
        return each.text_bytes
    if isinstance(each, StoredRows):
        return each.segment.text_bytes * sum(held.rows for held in each.ranges) // each.segment.stored_rows
    return int(each.part.cost(each.end - each.start))


def _in_corpus_order(
    parts: Sequence[Part], reusable: Collection[str], segments: Sequence[Segment]
) -> Iterator[Segment | TaskInput]:
    places = defaultdict(list)
    for number, segment in enumerate(segments):
        start = 0
        for held in segment.ranges:
            places[held.source].append((number, (start, start + held.rows), held))
            start += held.rows
    ordered = [
        entry
        for part in parts
        for entry in (places[part.name] if part.name in reusable else [(None, None, Split.whole(part))])
    ]
    for number, entries in groupby(ordered, lambda entry: entry[0]):
        _, spans, members = zip(*entries, strict=True)
        if number is None:
            yield from members
        else:
            segment = segments[number]
            yield segment if members == segment.ranges else StoredRows(segment, spans, members)


def _compacted(inputs: list[Segment | TaskInput], sizes: WorkSizes) -> list[Segment | TaskInput]:
    """Have long runs of small segments written again as one, so that daily runs do not pile them up."""

    def is_small(each: Segment | TaskInput) -> bool:
        return isinstance(each, Segment) and cost_of(each) < sizes.task_bytes / 2

    compacted: list[Segment | TaskInput] = []
    for small, group in groupby(inputs, is_small):
        run = list(group)
        if small and len(run) >= sizes.small_segments:
            run = [StoredRows(each, ((0, each.stored_rows),), each.ranges) for each in run if isinstance(each, Segment)]
        compacted += run
    return compacted


def _task_budget(total: int, cores: int, sizes: WorkSizes) -> int:
    """Tasks of equal size, in whole waves over the cores."""
    waves = math.ceil(total / sizes.task_bytes / cores) or 1
    return max(math.ceil(total / (waves * cores)), min(sizes.least_task_bytes, sizes.task_bytes))


def _pack(inputs: Iterable[TaskInput], budget: int, next_cut: NextCut[Any]) -> list[list[TaskInput]]:
    tasks: list[list[TaskInput]] = [[]]
    room = budget
    for each in inputs:
        while isinstance(each, Split) and each.end - each.start > room + budget // 16:
            cut = next_cut(each.part, each.start + max(room, 0))
            if cut >= each.end:
                break
            if room > budget // 16:
                tasks[-1].append(Split(each.part, each.start, cut))
                each, room = Split(each.part, cut, each.end), 0
            tasks.append([])
            room = budget + max(room, 0)
        if tasks[-1] and cost_of(each) > 2 * room + budget // 8:
            tasks.append([])
            room = budget
        tasks[-1].append(each)
        room -= cost_of(each)
    return [task for task in tasks if task]
