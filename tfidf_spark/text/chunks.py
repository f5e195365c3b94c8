"""Cut texts into the portions that are analyzed at once."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from tfidf_spark.errors import UserError
from tfidf_spark.text.arrays import cut_rows
from tfidf_spark.text.spans import Spans, from_arrow, from_strings, value_offsets

# Text that is analyzed at once: little enough that every stage finds the last one's output in the cache.
CHUNK_BYTES = 2**18


def chunks(texts: pa.Array) -> Iterator[Spans]:
    for start, stop in cut_rows(value_offsets(texts), CHUNK_BYTES):
        yield from_arrow(texts.slice(start, stop - start))


def chunks_of_strings(texts: Iterable[str | None]) -> Iterator[Spans]:
    if isinstance(texts, str):
        raise UserError("Expected a list of texts, not one string.")
    chunk, size = [], 0
    for text in texts:
        if not isinstance(text, str):
            if text is not None:
                raise UserError(f"A text must be a string or None; got {text!r:.80}.")
            text = ""
        chunk.append(text)
        size += len(text) + 1
        if size >= CHUNK_BYTES:
            yield from_strings(chunk)
            chunk, size = [], 0
    if chunk:
        yield from_strings(chunk)
