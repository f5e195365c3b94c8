"""The five steps in one process, on threads."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from tfidf_spark.core import vocabulary
from tfidf_spark.core.model import Model
from tfidf_spark.core.threads import on_threads
from tfidf_spark.core.weighting import Vectors, weigh
from tfidf_spark.settings import Settings
from tfidf_spark.text.analyzer import Analyzer
from tfidf_spark.text.arrays import offsets_of
from tfidf_spark.text.counting import NO_COUNTS, Counts, TermCounter
from tfidf_spark.text.jit import Array
from tfidf_spark.text.spans import Tokens

Chunk = TypeVar("Chunk")
Analyze = Callable[[Analyzer, Chunk], Tokens]
Block = tuple[Counts, Array | None]  # with the column of each of its terms, unless they are columns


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
            lanes[threading.get_ident()] = _Lane(Analyzer(settings, {}), TermCounter())
        lane = lanes[threading.get_ident()]
        return lane.counter.count(analyze(lane.analyzer, chunk)), lane

    counted = on_threads(count, chunks)
    first, *others = lanes.values() or [_Lane(Analyzer(settings, {}), TermCounter())]
    numbers = [first.counter.merge(*lane.counter.dictionary().entries()) for lane in others]
    dictionary, documents = first.counter.dictionary(), sum(counts.documents for counts, _ in counted)
    chosen, first.columns = vocabulary.choose(dictionary, settings, documents, len(dictionary.df), limit=2**31 - 1)
    for lane, merged in zip(others, numbers, strict=True):
        lane.columns = first.columns[merged]
    return Model.fit(settings, chosen, documents), [(counts, lane.columns) for counts, lane in counted]


def count(chunks: Iterable[Chunk], analyze: Analyze[Chunk], model: Model) -> list[Block]:
    return on_threads(lambda chunk: (model.count(analyze(model.analyzer, chunk)), None), chunks)


def weigh_blocks(blocks: list[Block], model: Model) -> Vectors:
    """Every block is weighed straight into its place in the result."""
    if len(blocks) <= 1:
        return model.weigh(*(blocks[0] if blocks else (NO_COUNTS, None)))
    maps = {id(columns): columns for _, columns in blocks if columns is not None}
    pruned = {key: columns >= 0 for key, columns in maps.items() if columns.min(initial=0) < 0}

    def size(block: Block) -> int:
        kept = pruned.get(id(block[1]))
        return len(block[0].terms) if kept is None else int(np.count_nonzero(kept[block[0].terms]))

    entries, rows = offsets_of(on_threads(size, blocks)), offsets_of([counts.documents for counts, _ in blocks])
    whole = Vectors(np.zeros(rows[-1] + 1, np.int64), np.empty(entries[-1], np.int32), np.empty(entries[-1]))

    def fill(number: int) -> None:
        counts, columns = blocks[number]
        place = slice(entries[number], entries[number + 1])
        out = Vectors(np.empty_like(counts.rows), whole.columns[place], whole.weights[place])
        weigh(counts, columns, model.idf, model.formula, out)
        whole.rows[rows[number] + 1 : rows[number + 1] + 1] = out.rows[1:] + entries[number]

    on_threads(fill, range(len(blocks)))
    return whole
