"""Raw counts as a segment stores them."""

import numpy as np
import pyarrow as pa

from tfidf_spark.kernels.arrays import grown, numpy_column, offsets_of, single_list
from tfidf_spark.kernels.jit import Array, kernel
from tfidf_spark.text.counting import Counts

# A row is a block of documents. Nearly all counts fit a byte; 255 stands for the next of `large_counts`.
COUNTS_SCHEMA = pa.schema(
    {
        "lengths": pa.large_list(pa.int32()),
        "terms": pa.large_list(pa.int32()),
        "counts": pa.large_list(pa.uint8()),
        "large_counts": pa.large_list(pa.int32()),
    }
)
_LARGE = 255


class BlockEncoder:
    """Collects counts, while they are still in the cache, in buffers that serve one block after another."""

    def __init__(self) -> None:
        self.entries = self.documents = 0
        self._terms, self._small = np.zeros(0, np.int32), np.zeros(0, np.uint8)
        self._lengths: list[Array] = []
        self._large: list[Array] = []

    def add(self, counts: Counts) -> None:
        place = slice(self.entries, self.entries + len(counts.terms))
        self._terms, self._small = grown(self._terms, place.stop), grown(self._small, place.stop)
        self._terms[place] = counts.terms
        has_large = _narrow(counts.counts, self._small[place]) >= _LARGE
        self._large.append(counts.counts[counts.counts >= _LARGE] if has_large else np.zeros(0, np.int32))
        self._lengths.append(np.diff(counts.indptr).astype(np.int32))
        self.entries, self.documents = place.stop, self.documents + counts.documents

    def take_block(self) -> pa.RecordBatch:
        """It is valid until the next `add`."""
        lengths, large = np.concatenate(self._lengths), np.concatenate(self._large)
        arrays = (lengths, self._terms[: self.entries], self._small[: self.entries], large)
        self.entries, self.documents, self._lengths, self._large = 0, 0, [], []
        return pa.record_batch([single_list(array) for array in arrays], schema=COUNTS_SCHEMA)


@kernel
def _narrow(counts: Array, small: Array) -> int:
    """Returns the largest count."""
    largest = np.int32(0)
    for i in range(len(counts)):
        largest, small[i] = max(largest, counts[i]), min(counts[i], _LARGE)
    return int(largest)


def decode_block(block: pa.RecordBatch) -> Counts:
    lengths, terms, small, large = (column.flatten() for column in block.columns)
    counts = np.from_dlpack(small).astype(np.int32)
    if len(large):
        counts[counts == _LARGE] = np.from_dlpack(large)
    return Counts(offsets_of(np.from_dlpack(lengths)), numpy_column(terms), counts)
