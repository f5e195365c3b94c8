"""Cut texts into the portions that are analyzed at once."""

import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from tfidf_spark.errors import UserError
from tfidf_spark.kernels.arrays import cut_rows, offsets_of
from tfidf_spark.kernels.jit import Array
from tfidf_spark.kernels.spans import Spans, from_arrow, from_strings, tokens_from_lists, value_offsets
from tfidf_spark.text.ngrams import USUAL_GROWTH, growth, units_in_ngrams
from tfidf_spark.text.token_lists import ENCODED, TokenLists, encode

# Text that is analyzed at once: little enough that every stage finds the last one's output in the cache.
CHUNK_BYTES = 2**18
_LISTS = (list, tuple, np.ndarray)


def chunks(texts: pa.Array, ngram_range: tuple[int, int]) -> Iterator[Spans]:
    kind = TokenLists if texts.type == ENCODED else Spans
    for start, stop in cut_rows(analysis_costs(texts, ngram_range), CHUNK_BYTES):
        yield kind(*from_arrow(texts.slice(start, stop - start)))


def analysis_costs(texts: pa.Array, ngram_range: tuple[int, int]) -> Array:
    """As offsets: each text's bytes, or more where long n-grams multiply them."""
    offsets = value_offsets(texts)
    if growth(ngram_range) <= USUAL_GROWTH:
        return offsets
    lengths = np.diff(offsets)
    return offsets_of(
        lengths + np.minimum(units_in_ngrams(lengths, ngram_range) / USUAL_GROWTH, 2**40).astype(np.int64)
    )


def chunks_of_strings(texts: Iterable[Any], ngram_range: tuple[int, int] = (1, 1)) -> Iterator[Spans]:
    for chunk in _chunks_of_strings(iterable_of_texts(texts)):
        is_small = growth(ngram_range) <= USUAL_GROWTH
        yield from [chunk] if is_small else chunks(chunk.to_text(), ngram_range)


def chunks_of_documents(documents: Iterable[Any], ngram_range: tuple[int, int]) -> Iterator[Spans]:
    """Of texts or, if the first document is one, of lists of tokens."""
    remaining, head = iter(iterable_of_texts(documents)), []
    for document in remaining:
        head.append(document)
        if not is_missing(document):
            break
    if not (head and isinstance(head[-1], _LISTS)):
        return chunks_of_strings(chain(head, remaining), ngram_range)
    lists = [() if is_missing(each) else each for each in chain(head, remaining)]
    if not all(isinstance(each, _LISTS) and all(isinstance(token, str) for token in each) for each in lists):
        raise UserError("If one document is a list of tokens, each must be a list of strings, or None.")
    return chunks(encode(tokens_from_lists(lists)), ngram_range)


def iterable_of_texts(texts: Any) -> Iterable[Any]:
    """A column of pandas, Polars or Arrow as a list, which is also many times quicker to iterate over."""
    if isinstance(texts, str):
        raise UserError("Iterable over raw text documents expected, string object received.")
    if type(texts).__name__ in ("DataFrame", "Table"):
        raise UserError("Expected a column of texts, not a table: iterating over that would give no documents.")
    is_column = type(texts).__name__ == "Series" or isinstance(texts, pa.Array | pa.ChunkedArray)
    convert = is_column and (getattr(texts, "tolist", None) or getattr(texts, "to_pylist", None) or texts.to_list)
    return convert() if convert else texts  # type: ignore[no-any-return]


def is_missing(value: Any) -> bool:
    """None, or one of pandas' marks for a gap."""
    if isinstance(value, float | np.floating):
        return bool(np.isnan(value))
    pandas = sys.modules.get("pandas")
    return value is None or (pandas is not None and (value is pandas.NA or value is pandas.NaT))


def _chunks_of_strings(texts: Iterable[Any]) -> Iterator[Spans]:
    chunk, size = [], 0
    for text in texts:
        if not isinstance(text, str):
            if not is_missing(text):
                raise UserError(f"A text must be a string or None; got {text!r:.80}.")
            text = ""
        chunk.append(text)
        size += len(text) + 1
        if size >= CHUNK_BYTES:
            yield from_strings(chunk)
            chunk, size = [], 0
    if chunk:
        yield from_strings(chunk)
