"""ORC files."""

import contextlib
from collections.abc import Iterator
from typing import Any

from tfidf_spark.sources.columns import BATCH_BYTES, BATCH_ROWS, Columns, ColumnSelection, field_at, select_fields
from tfidf_spark.sources.files.splits import FileSplit
from tfidf_spark.sources.interface import Split


def read_orc(split: FileSplit, selection: ColumnSelection) -> Iterator[Columns]:
    """Arrow reads a whole stripe at once, which is 64 MB as Spark writes them."""
    with _stripes(split) as (file, stripes):
        paths = select_fields(file.schema, selection)
        for number in stripes:
            stripe = file.read_stripe(number, sorted({path[0] for path in paths.values()}))
            step = max(1, min(BATCH_ROWS, BATCH_BYTES * len(stripe) // (stripe.nbytes + 1)))
            for start in range(0, len(stripe), step):
                yield {name: field_at(stripe.slice(start, step), path) for name, path in paths.items()}


def rows_before(split: FileSplit) -> int:
    with _stripes(Split(split.part, 0, split.start)) as (file, stripes):
        return sum(len(file.read_stripe(number, [0])) for number in stripes)


@contextlib.contextmanager
def _stripes(split: FileSplit) -> Iterator[tuple[Any, list[int]]]:
    """Those that start in the split, when all are laid evenly over the file's bytes."""
    from pyarrow.orc import ORCFile

    with split.part.storage.open_arrow(split.part.location) as source:
        file = ORCFile(source)
        starts = (number * split.part.size // file.nstripes for number in range(file.nstripes))
        yield file, [number for number, start in enumerate(starts) if split.start <= start < split.end]
