"""Count each document's terms, and each term's documents."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from tfidf_spark.errors import UserError
from tfidf_spark.text.jit import Array, kernel, prefetch
from tfidf_spark.text.spans import Spans, Tokens, cut_rows, from_arrow, from_strings, offsets_of, value_offsets
from tfidf_spark.text.term_table import TermTable, grown

# Text that is analyzed at once: little enough that every stage finds the last one's output in the cache.
CHUNK_BYTES = 2**18


class Counts(NamedTuple):
    """A CSR matrix of raw counts. The terms of a row are distinct and in no order."""

    rows: Array  # int64 offsets, from 0
    terms: Array  # int32
    counts: Array  # int32

    @property
    def documents(self) -> int:
        return len(self.rows) - 1


Matrix = TypeVar("Matrix", bound=tuple[Array, Array, Array])


def stack(parts: Sequence[Matrix]) -> Matrix:
    """The rows of one or more CSR matrices, one below the other."""
    if len(parts) == 1:
        return parts[0]
    rows, *entries = zip(*parts, strict=True)
    lengths = np.concatenate([np.diff(part) for part in rows])
    return _like(parts[0], offsets_of(lengths), *map(np.concatenate, entries))


def slice_rows(matrix: Matrix, start: int, stop: int) -> Matrix:
    rows, columns, values = matrix
    first, last = rows[start], rows[stop]
    return _like(matrix, rows[start : stop + 1] - first, columns[first:last], values[first:last])


def _like(matrix: Matrix, *arrays: Array) -> Matrix:
    return tuple.__new__(type(matrix), arrays)


NO_COUNTS = Counts(np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.int32))


class Dictionary(NamedTuple):
    """Distinct terms, each with the number of its documents and of its occurrences."""

    terms: pa.LargeBinaryArray
    df: Array
    total: Array

    def take(self, positions: Array) -> "Dictionary":
        return Dictionary(from_arrow(self.terms).take(positions).to_arrow(), self.df[positions], self.total[positions])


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


class RowCounter:
    """Turns the term numbers of each document's tokens into its counts."""

    def __init__(self) -> None:
        self._last_entry = np.zeros(0, np.int64)
        self._entries = 1  # above the zeros that stand for terms never seen

    def __call__(self, numbers: Array, token_rows: Array, terms: int) -> Counts:
        """Numbers run below `terms`; negative ones are left out."""
        self._last_entry = grown(self._last_entry, terms)
        out = Counts(np.zeros(len(token_rows), np.int64), np.empty_like(numbers), np.zeros_like(numbers))
        entries = _count_rows(numbers, token_rows, self._last_entry, self._entries, *out)
        self._entries += entries
        return Counts(out.rows, out.terms[:entries].copy(), out.counts[:entries].copy())


@kernel
def _count_rows(
    numbers: Array, token_rows: Array, last_entry: Array, base: int, rows: Array, terms: Array, counts: Array
) -> int:
    """Entries are numbered on from `base` across calls, so a term is new to a row if its last entry precedes it."""
    entries = 0
    for row in range(len(token_rows) - 1):
        row_start = entries
        for token in range(token_rows[row], token_rows[row + 1]):
            term = numbers[np.uint64(token)]
            if term >= 0:
                last = last_entry[np.uint64(term)] - base
                new = last < row_start
                entry = last + new * (entries - last)  # not a branch, which would often be mispredicted
                last_entry[np.uint64(term)] = entry + base
                terms[np.uint64(entries)] = term
                counts[np.uint64(entry)] += 1
                entries += new
        rows[row + 1] = entries
    return entries


class TermCounter:
    """Counts documents under term numbers of its own, and keeps the dictionary of all that it has counted."""

    def __init__(self) -> None:
        self.table = TermTable()
        self._count_rows = RowCounter()
        self._totals = np.zeros((0, 2), np.int64)

    def count(self, tokens: Tokens) -> Counts:
        numbers = self.table.add(tokens.spans)
        return self._tally(self._count_rows(numbers, tokens.rows, self.table.size))

    def adopt(self, counts: Counts, terms: Spans) -> Counts:
        """Take in counts that were made under other numbers. Only the terms that they use enter the dictionary."""
        used = np.zeros(terms.size, np.bool_)
        used[counts.terms] = True
        numbers = np.zeros(terms.size, np.int32)
        numbers[used] = self.table.add(terms.take(used))
        return self._tally(Counts(counts.rows, numbers[counts.terms], counts.counts))

    def merge(self, dictionary: Dictionary) -> Array:
        """Add another dictionary to this one. Returns the numbers that its terms have here."""
        numbers = self.table.add(from_arrow(dictionary.terms))
        self._totals = grown(self._totals, self.table.size)
        _add_totals(numbers, dictionary.df, dictionary.total, self._totals)
        return numbers

    def dictionary(self) -> Dictionary:
        totals = self._totals[: self.table.size]
        return Dictionary(self.table.terms.to_arrow(), totals[:, 0].copy(), totals[:, 1].copy())

    def _tally(self, counts: Counts) -> Counts:
        self._totals = grown(self._totals, self.table.size)
        _tally(counts.terms, counts.counts, self._totals)
        return counts


@kernel
def _tally(terms: Array, counts: Array, totals: Array) -> None:
    for entry in range(len(terms)):
        totals[np.uint64(terms[entry]), 0] += 1
        totals[np.uint64(terms[entry]), 1] += counts[entry]


@kernel
def _add_totals(terms: Array, df: Array, total: Array, totals: Array) -> None:
    for i in range(len(terms)):
        prefetch(totals, 2 * terms[min(i + 16, len(terms) - 1)])
        totals[terms[i], 0] += df[i]
        totals[terms[i], 1] += total[i]
