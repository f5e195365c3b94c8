"""The figures behind the report."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tfidf_spark.core.model import Model
from tfidf_spark.kernels.arrays import offsets_of
from tfidf_spark.kernels.jit import Array
from tfidf_spark.store.version import Version

_LISTED = 20
_MIN_DFS = (2, 3, 5, 10, 20, 50, 100)
_MAX_DFS = (0.9, 0.7, 0.5, 0.3, 0.1, 0.05)
_LONGEST = 2**17


class Cut(NamedTuple):
    """What one more pruning option would remove."""

    flag: str
    terms: int
    nonzeros: int
    documents_emptied: int
    examples: list[str]


class Term(NamedTuple):
    term: str
    df: int
    occurrences: int


@dataclass(frozen=True)
class Health:
    lengths: Array  # [n]: documents with n tokens in the vocabulary, or more at the end
    empty_examples: list[object]
    cuts: list[Cut]
    common: list[Term]
    distinctive: list[Term]


def examine(version: Version, model: Model) -> Health:
    """One pass over the stored counts, a block at a time."""
    df, hashed = model.vocabulary.df, bool(model.settings.hash_features)
    removed = {} if hashed or model.settings.vocabulary else _removed_by_cut(model)
    # Bit i of a column is set if the column survives cut i; the next bit is for the vocabulary as it is.
    survives = np.full(model.size + 1, 1 << len(removed), np.int32)
    for bit, mask in enumerate(removed.values()):
        survives[:-1] |= (~mask).astype(np.int32) << bit
    survives[-1] = 0
    lengths, emptied, examples = np.zeros(_LONGEST + 1, np.int64), np.zeros(len(removed), np.int64), list[object]()
    for segment in version.segments:
        flags, row = survives[model.columns(segment.read_dictionary(version.folder).terms)], 0
        for counts in segment.read_blocks(version.folder):
            entries = flags[counts.terms]
            tokens = np.diff(offsets_of(counts.counts * (entries > 0))[counts.indptr])
            lengths += np.bincount(np.minimum(tokens, _LONGEST), minlength=_LONGEST + 1)
            left = np.bitwise_or.reduceat(np.append(entries, 0), counts.indptr[:-1])[tokens > 0]
            emptied += np.array([np.count_nonzero(left & (1 << bit) == 0) for bit in range(len(removed))], np.int64)
            if len(examples) < _LISTED and not tokens.all():
                empty = row + np.flatnonzero(tokens == 0)[: _LISTED - len(examples)]
                examples += version.ids_of(segment).take(empty).to_pylist()
            row += counts.documents
    cuts = [
        Cut(
            flag,
            int(mask.sum()),
            int(df[mask].sum()),
            int(documents),
            [term.term for term in _top(model, df * mask, 5)],
        )
        for (flag, mask), documents in zip(removed.items(), emptied, strict=True)
    ]
    common, distinctive = ([] if hashed else _top(model, scores, _LISTED) for scores in (df, _burstiness(model)))
    return Health(np.trim_zeros(lengths, "b"), examples, cuts, common, distinctive)


def _removed_by_cut(model: Model) -> dict[str, Array]:
    df = model.vocabulary.df
    cuts = {f"--min-df {count}": df < count for count in _MIN_DFS}
    cuts |= {f"--max-df {share}": df > share * model.documents for share in _MAX_DFS}
    return {flag: mask for flag, mask in cuts.items() if mask.any() and not mask.all()}


def _burstiness(model: Model) -> Array:
    """Residual IDF, how much rarer a term is than if it fell on documents at random, weighted by the evidence."""
    _, df, total = model.vocabulary
    at_random = -model.documents * np.expm1(-total / model.documents)
    scores: Array = np.log(np.maximum(at_random, 1) / np.maximum(df, 1)) * np.log1p(df)
    scores[df > max(0.02 * model.documents, 50)] = 0  # long documents make even function words look bursty
    return scores


def _top(model: Model, scores: Array, count: int) -> list[Term]:
    columns = np.lexsort((-model.vocabulary.total, -scores))[:count]
    columns = columns[scores[columns] > 0]
    figures = (model.vocabulary.df[columns].tolist(), model.vocabulary.total[columns].tolist())
    return [Term(*row) for row in zip(model.terms(columns), *figures, strict=True) if row[0] is not None]
