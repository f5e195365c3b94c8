"""The drop-in's path: count and reduce on threads, with the counts kept in memory and no index."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from tfidf_spark.core import vocabulary
from tfidf_spark.core.blocks import Block
from tfidf_spark.core.model import Model
from tfidf_spark.kernels.jit import Array
from tfidf_spark.kernels.spans import Tokens
from tfidf_spark.kernels.threads import on_threads
from tfidf_spark.settings import Settings
from tfidf_spark.text.analyzer import Analyzer
from tfidf_spark.text.counting import Counts, TermCounter

Chunk = TypeVar("Chunk")
Analyze = Callable[[Analyzer, Chunk], Tokens]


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
        return lane.counter.count(analyze(lane.analyzer, chunk)).trimmed(), lane

    counted = on_threads(count, chunks)
    first, *others = lanes.values() or [_Lane(Analyzer(settings, {}), TermCounter())]
    numbers = [first.counter.merge(*lane.counter.dictionary().entries()) for lane in others]
    dictionary, documents = first.counter.dictionary(), sum(counts.documents for counts, _ in counted)
    chosen, first.columns = vocabulary.choose(dictionary, settings, documents, len(dictionary.df), limit=2**31 - 1)
    for lane, merged in zip(others, numbers, strict=True):
        lane.columns = first.columns[merged]
    return Model.fit(settings, chosen, documents), [(counts, lane.columns) for counts, lane in counted]


def count(chunks: Iterable[Chunk], analyze: Analyze[Chunk], model: Model) -> list[Block]:
    return on_threads(lambda chunk: (model.count(analyze(model.analyzer, chunk)).trimmed(), None), chunks)
