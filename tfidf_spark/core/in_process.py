"""The five steps in one process, on threads: the kernels release the GIL."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np

from tfidf_spark.core import vocabulary
from tfidf_spark.core.model import Model
from tfidf_spark.core.weighting import Vectors, weigh
from tfidf_spark.settings import Settings
from tfidf_spark.text.analyzer import Analyzer
from tfidf_spark.text.counting import NO_COUNTS, Counts, TermCounter
from tfidf_spark.text.jit import Array
from tfidf_spark.text.spans import Tokens, offsets_of

Chunk = TypeVar("Chunk")
Result = TypeVar("Result")
Analyze = Callable[[Analyzer, Chunk], Tokens]
Block = tuple[Counts, Array | None]  # with the column of each of its terms, unless they are columns

_MOST_THREADS = 16


@dataclass
class _Lane:
    """What one thread counts with."""

    analyzer: Analyzer
    counter: TermCounter
    columns: Array | None = None


def fit(chunks: Iterable[Chunk], analyze: Analyze[Chunk], settings: Settings) -> tuple[Model, list[Block]]:
    lanes: dict[int, _Lane] = {}

    def count(chunk: Chunk) -> tuple[Counts, _Lane]:
        if threading.get_ident() not in lanes:
            lanes[threading.get_ident()] = _Lane(Analyzer(settings), TermCounter())
        lane = lanes[threading.get_ident()]
        return lane.counter.count(analyze(lane.analyzer, chunk)), lane

    counted = _on_threads(count, chunks)
    first, *others = lanes.values() or [_Lane(Analyzer(settings), TermCounter())]
    numbers = [first.counter.merge(*lane.counter.dictionary().entries()) for lane in others]
    dictionary, documents = first.counter.dictionary(), sum(counts.documents for counts, _ in counted)
    chosen, first.columns = vocabulary.choose(dictionary, settings, documents, len(dictionary.df), limit=2**31 - 1)
    for lane, merged in zip(others, numbers, strict=True):
        lane.columns = first.columns[merged]
    return Model.fit(settings, chosen, documents), [(counts, lane.columns) for counts, lane in counted]


def count(chunks: Iterable[Chunk], analyze: Analyze[Chunk], model: Model) -> list[Block]:
    return _on_threads(lambda chunk: (model.count(analyze(model.analyzer, chunk)), None), chunks)


def weigh_blocks(blocks: list[Block], model: Model) -> Vectors:
    """Every block is weighed straight into its place in the result."""
    if len(blocks) <= 1:
        return model.weigh(*(blocks[0] if blocks else (NO_COUNTS, None)))
    maps = {id(columns): columns for _, columns in blocks if columns is not None}
    pruned = {key: columns >= 0 for key, columns in maps.items() if columns.min(initial=0) < 0}

    def size(block: Block) -> int:
        kept = pruned.get(id(block[1]))
        return len(block[0].terms) if kept is None else int(np.count_nonzero(kept[block[0].terms]))

    entries, rows = offsets_of(_on_threads(size, blocks)), offsets_of([counts.documents for counts, _ in blocks])
    whole = Vectors(np.zeros(rows[-1] + 1, np.int64), np.empty(entries[-1], np.int32), np.empty(entries[-1]))

    def fill(number: int) -> None:
        counts, columns = blocks[number]
        place = slice(entries[number], entries[number + 1])
        out = Vectors(np.empty_like(counts.rows), whole.columns[place], whole.weights[place])
        weigh(counts, columns, model.idf, model.formula, out)
        whole.rows[rows[number] + 1 : rows[number + 1] + 1] = out.rows[1:] + entries[number]

    _on_threads(fill, range(len(blocks)))
    return whole


def _on_threads(function: Callable[[Chunk], Result], items: Iterable[Chunk]) -> list[Result]:
    """Results in order. Items are drawn in the calling thread, and only a few ahead, as they may come from a stream."""
    items = iter(items)
    head = list(islice(items, 2))
    threads = _threads()
    if len(head) < 2 or threads == 1:
        return [function(item) for item in chain(head, items)]
    futures: list[Any] = []
    with ThreadPoolExecutor(threads) as pool:
        for item in chain(head, items):
            futures.append(pool.submit(function, item))
            if len(futures) > 4 * threads:
                futures[-4 * threads].result()
    return [future.result() for future in futures]


def _threads() -> int:
    """joblib sets OMP_NUM_THREADS in its workers, so a parallel grid search does not oversubscribe the cores."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores, int(wanted) if wanted.isdigit() else _MOST_THREADS))
