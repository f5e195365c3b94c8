"""Decide what to reuse and what to read, and share the reading out among tasks."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from tfidf_spark.readers.delimited_cuts import needs_survey
from tfidf_spark.readers.listing import InputFile
from tfidf_spark.readers.splits import Split, can_split
from tfidf_spark.store.segments import Piece, Segment
from tfidf_spark.tuning import Tuning

_COST_OF_OPENING = 2000  # a file, in bytes of reading
_COMPRESSED_COST = 3


@dataclass(frozen=True)
class StoredRows:
    """Documents of an earlier segment that go into a new one."""

    segment: Segment
    spans: tuple[tuple[int, int], ...]
    pieces: tuple[Piece, ...]


Part = Split | StoredRows
Task = list[Part]
Cuts = Mapping[InputFile, Sequence[int]]


def reusable_files(
    files: Iterable[InputFile], known: Iterable[InputFile], segments: Iterable[Segment], damaged: Collection[str]
) -> set[str]:
    """The names of the files that are unchanged, and whose counts are all intact."""
    reusable, widened = {file.name for file in set(files) & set(known)}, []
    for segment in segments:
        sources = {piece.source for piece in segment.pieces}
        if any(file.name in damaged for file in segment.files):
            reusable -= sources
        if segment.widened:
            widened.append(sources)
    # Rows that took on another file's types must get their own back when that file goes.
    for sources in [*widened, *reversed(widened)]:
        if not sources <= reusable:
            reusable -= sources
    return reusable


def plan(
    files: Sequence[InputFile],
    reusable: Collection[str],
    segments: Sequence[Segment],
    encoding: str,
    cores: int,
    tuning: Tuning,
    find_cuts: Callable[[list[InputFile], int], Cuts],
) -> list[Segment | Task]:
    """In the order of the corpus: segments to reuse as they are, and tasks that write new ones.

    `find_cuts` is given the files that need a survey before they can be shared out, and the size of a task.
    """
    parts = _compacted(list(_parts_in_order(files, reusable, segments)), tuning)
    budget = _task_budget(sum(_cost(part) for part in parts if not isinstance(part, Segment)), cores, tuning)
    large = [part.file for part in parts if isinstance(part, Split) and part.file.size > 1.5 * budget]
    cuts = find_cuts([file for file in large if needs_survey(file, encoding)], budget)

    def next_cut(file: InputFile, position: int) -> int:
        if can_split(file, encoding):
            return position
        places = cuts.get(file, [])
        return places[bisect_left(places, position)] if places and position <= places[-1] else file.size

    steps: list[Segment | Task] = []
    for reused, group in groupby(parts, lambda part: isinstance(part, Segment)):
        run: list[Any] = list(group)
        steps += run if reused else _pack(run, budget, next_cut)
    return steps


def _parts_in_order(
    files: Sequence[InputFile], reusable: Collection[str], segments: Sequence[Segment]
) -> Iterator[Segment | Part]:
    places = defaultdict(list)
    for number, segment in enumerate(segments):
        start = 0
        for piece in segment.pieces:
            places[piece.source].append((number, (start, start + piece.rows), piece))
            start += piece.rows
    ordered = [
        entry
        for file in files
        for entry in (places[file.name] if file.name in reusable else [(None, None, Split.whole(file))])
    ]
    for number, entries in groupby(ordered, lambda entry: entry[0]):
        _, spans, members = zip(*entries, strict=True)
        if number is None:
            yield from members
        else:
            segment = segments[number]
            yield segment if members == segment.pieces else StoredRows(segment, spans, members)


def _compacted(parts: list[Segment | Part], tuning: Tuning) -> list[Segment | Part]:
    """Have long runs of small segments written again as one, so that daily runs do not pile them up."""

    def is_small(part: Segment | Part) -> bool:
        return isinstance(part, Segment) and _cost(part) < tuning.task_bytes / tuning.small_segments

    compacted: list[Segment | Part] = []
    for small, group in groupby(parts, is_small):
        run = list(group)
        if small and len(run) >= tuning.small_segments:
            run = [StoredRows(part, ((0, part.documents),), part.pieces) for part in run if isinstance(part, Segment)]
        compacted += run
    return compacted


def _cost(part: Segment | Part) -> int:
    if isinstance(part, Segment):
        return part.text_bytes
    if isinstance(part, StoredRows):
        return part.segment.text_bytes * sum(piece.rows for piece in part.pieces) // part.segment.documents
    return (part.end - part.start) * (_COMPRESSED_COST if part.file.compression else 1) + _COST_OF_OPENING


def _task_budget(total: int, cores: int, tuning: Tuning) -> int:
    """Tasks of equal size, in whole waves over the cores."""
    waves = math.ceil(total / tuning.task_bytes / cores) or 1
    return max(math.ceil(total / (waves * cores)), min(tuning.least_task_bytes, tuning.task_bytes))


def _pack(parts: Iterable[Part], budget: int, next_cut: Callable[[InputFile, int], int]) -> list[Task]:
    tasks: list[Task] = [[]]
    room = budget
    for part in parts:
        while isinstance(part, Split) and part.end - part.start > room + budget // 16:
            cut = next_cut(part.file, part.start + max(room, 0))
            if cut >= part.end:
                break
            if room > budget // 16:
                tasks[-1].append(Split(part.file, part.start, cut))
                part, room = Split(part.file, cut, part.end), 0
            tasks.append([])
            room = budget + max(room, 0)
        if tasks[-1] and _cost(part) > 2 * room + budget // 8:
            tasks.append([])
            room = budget
        tasks[-1].append(part)
        room -= _cost(part)
    return [task for task in tasks if task]
