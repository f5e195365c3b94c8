"""Fit a model on a Spark DataFrame with no index in between: the count and reduce steps, keeping no counts."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from tfidf_spark.core.model import Model
from tfidf_spark.executors.interface import Executor
from tfidf_spark.pipeline.exchange import Rounds
from tfidf_spark.pipeline.reduce import Tally, reduce
from tfidf_spark.settings import Settings
from tfidf_spark.sources.interface import Source, Split
from tfidf_spark.text.analyzer import lasting_analyzer
from tfidf_spark.text.chunks import chunks
from tfidf_spark.text.counting import TermCounter
from tfidf_spark.text.libraries import installed_libraries
from tfidf_spark.work_sizes import WorkSizes


def fit(source: Source[Any], reading: Settings, settings: Settings, executor: Executor) -> Model:
    """`reading` holds the input options, and `settings` those of the model."""
    read, libraries = source.read_all, installed_libraries(settings)

    def tally(splits: Iterable[Split[Any]]) -> Iterator[Tally]:
        analyzer, counter, documents = lasting_analyzer(settings, libraries), TermCounter(), 0
        batches = (batch.documents for batch in read(splits, reading, Counter()))
        for chunk in (chunk for batch in batches for chunk in chunks(batch.texts, settings.ngram_range)):
            documents += counter.count(analyzer(chunk)).documents
            if counter.is_full(WorkSizes.segment_terms):
                yield Tally(counter.dictionary(), documents)
                counter, documents = TermCounter(), 0
        yield Tally(counter.dictionary(), documents)

    assert source.partitions
    return reduce(executor, tally, source.partitions, settings, Rounds(executor.cores))
