"""Count each document's terms, and each term's documents."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tfidf_spark.kernels.arrays import grown
from tfidf_spark.kernels.jit import Array, ahead, kernel, prefetch
from tfidf_spark.kernels.spans import Spans, Tokens, from_arrow
from tfidf_spark.kernels.term_table import TermTable

_LAST_ENTRY, _DF, _TOTAL = range(3)


class Counts(NamedTuple):
    """A CSR matrix of raw counts. The terms of a row are distinct and in no order."""

    indptr: Array  # int64 offsets, from 0
    terms: Array  # int32
    counts: Array  # int32

    @property
    def documents(self) -> int:
        return len(self.indptr) - 1

    def trimmed(self) -> "Counts":
        """For keeping: fresh counts lie in arrays with room for every token."""
        return Counts(self.indptr, self.terms.copy(), self.counts.copy())


NO_COUNTS = Counts(np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.int32))


class Dictionary(NamedTuple):
    """Distinct terms, each with the number of its documents and of its occurrences."""

    terms: pa.LargeBinaryArray
    df: Array
    total: Array

    def entries(self, positions: Any = slice(None)) -> tuple[Spans, Array, Array]:
        """As `TermCounter.merge` takes them."""
        return from_arrow(self.terms).take(positions), self.df[positions], self.total[positions]

    def take(self, positions: Array) -> "Dictionary":
        return Dictionary(from_arrow(self.terms).to_arrow(positions), self.df[positions], self.total[positions])


class RowCounter:
    """Turns the term numbers of each document's tokens into its counts."""

    def __init__(self, tallies: bool = False) -> None:
        # For each term its last entry and, with `tallies`, its df and total. Side by side, they cost one cache miss.
        self.by_term = np.zeros((0, 3 if tallies else 1), np.int64)
        self._entries = 1  # above the zeros that stand for terms never seen

    def __call__(self, numbers: Array, token_indptr: Array, terms: int) -> Counts:
        """Numbers run below `terms`; negative ones are left out."""
        self.by_term = grown(self.by_term, max(terms, 1))
        out = Counts(np.zeros(len(token_indptr), np.int64), np.empty_like(numbers), np.empty_like(numbers))
        # Entry numbers are reserved first, so that an interrupted call leaves none that the next would think its own.
        base, self._entries = self._entries, self._entries + len(numbers)
        entries = _count_rows(numbers, token_indptr, self.by_term, base, *out)
        return Counts(out.indptr, out.terms[:entries], out.counts[:entries])


@kernel
def _count_rows(
    numbers: Array, token_indptr: Array, by_term: Array, base: int, indptr: Array, terms: Array, counts: Array
) -> int:
    """Entries are numbered on from `base` across calls, so a term is new to a row if its last entry precedes it."""
    entries, width = 0, by_term.shape[1]
    for row in range(len(token_indptr) - 1):
        row_start = entries
        for token in range(token_indptr[row], token_indptr[row + 1]):
            prefetch(by_term, width * max(ahead(numbers, token), 0))
            term = numbers[np.uint64(token)]
            if term >= 0:
                last = by_term[np.uint64(term), _LAST_ENTRY] - base
                new = last < row_start
                entry = last + new * (entries - last)  # not a branch, which would often be mispredicted
                by_term[np.uint64(term), _LAST_ENTRY] = entry + base
                if width > 1:
                    by_term[np.uint64(term), _DF] += new
                    by_term[np.uint64(term), _TOTAL] += 1
                terms[np.uint64(entries)], counts[np.uint64(entries)] = term, 0
                counts[np.uint64(entry)] += 1
                entries += new
        indptr[row + 1] = entries
    return entries


class TermCounter:
    """Counts documents under term numbers of its own, and keeps the dictionary of all that it has counted."""

    def __init__(self) -> None:
        self.table = TermTable()
        self._rows = RowCounter(tallies=True)

    def count(self, tokens: Tokens) -> Counts:
        numbers = self.table.add(tokens.spans)
        return self._rows(numbers, tokens.indptr, self.table.size)

    def adopt(self, counts: Counts, terms: Spans) -> Counts:
        """Take in counts that were made under other numbers. Only the terms that they use enter the dictionary."""
        df = np.bincount(counts.terms, minlength=terms.size)
        total = np.bincount(counts.terms, counts.counts, terms.size).astype(np.int64)
        numbers, used = np.zeros(terms.size, np.int32), df > 0
        numbers[used] = self.merge(terms.take(used), df[used], total[used])
        return Counts(counts.indptr, numbers[counts.terms], counts.counts)

    def merge(self, terms: Spans, df: Array, total: Array) -> Array:
        """Add another dictionary to this one. Returns the numbers that its terms have here."""
        numbers = self.table.add(terms)
        self._rows.by_term = grown(self._rows.by_term, self.table.size)
        _add_totals(numbers, df, total, self._rows.by_term)
        return numbers

    def is_full(self, most_terms: int) -> bool:
        """Long terms count as several."""
        return self.table.size >= most_terms or self.table.term_bytes >= 32 * most_terms

    def dictionary(self) -> Dictionary:
        by_term = self._rows.by_term[: self.table.size]
        return Dictionary(self.table.terms.to_arrow(), by_term[:, _DF].copy(), by_term[:, _TOTAL].copy())


@kernel
def _add_totals(terms: Array, df: Array, total: Array, by_term: Array) -> None:
    for i in range(len(terms)):
        prefetch(by_term, 3 * ahead(terms, i))
        by_term[terms[i], _DF] += df[i]
        by_term[terms[i], _TOTAL] += total[i]
