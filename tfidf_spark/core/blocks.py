"""Weigh blocks of counts into one matrix, on threads."""

import numpy as np

from tfidf_spark.core.model import Model
from tfidf_spark.core.weighting import Vectors, weigh
from tfidf_spark.kernels.arrays import offsets_of
from tfidf_spark.kernels.jit import Array
from tfidf_spark.kernels.threads import on_threads
from tfidf_spark.text.counting import NO_COUNTS, Counts

Block = tuple[Counts, Array | None]  # with the column of each of its terms, unless they are columns


def weigh_blocks(blocks: list[Block], model: Model) -> Vectors:
    """Every block is weighed straight into its place in the result."""
    if len(blocks) <= 1:
        return model.weigh(*(blocks[0] if blocks else (NO_COUNTS, None)))
    maps = {id(columns): columns for _, columns in blocks if columns is not None}
    kept_by_map = {key: columns >= 0 for key, columns in maps.items() if columns.min(initial=0) < 0}

    def size(block: Block) -> int:
        kept = kept_by_map.get(id(block[1]))
        return len(block[0].terms) if kept is None else int(np.count_nonzero(kept[block[0].terms]))

    entries, first_rows = offsets_of(on_threads(size, blocks)), offsets_of([counts.documents for counts, _ in blocks])
    whole = Vectors(np.zeros(first_rows[-1] + 1, np.int64), np.empty(entries[-1], np.int32), np.empty(entries[-1]))

    def fill(number: int) -> None:
        counts, columns = blocks[number]
        place = slice(entries[number], entries[number + 1])
        out = Vectors(np.empty_like(counts.indptr), whole.columns[place], whole.weights[place])
        weigh(counts, columns, model.idf, model.formula, out)
        whole.indptr[first_rows[number] + 1 : first_rows[number + 1] + 1] = out.indptr[1:] + entries[number]

    on_threads(fill, range(len(blocks)))
    return whole
