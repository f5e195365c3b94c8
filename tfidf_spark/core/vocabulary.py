"""From the dictionaries of all segments to the vocabulary."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tfidf_spark.errors import TfidfError, UserError
from tfidf_spark.kernels.hashing import digests
from tfidf_spark.kernels.jit import Array
from tfidf_spark.kernels.sharding import partition_by_hash, shard_of
from tfidf_spark.kernels.sorting import sort_order
from tfidf_spark.kernels.spans import Spans, concatenated, from_arrow, from_strings, value_offsets
from tfidf_spark.kernels.term_table import TermTable
from tfidf_spark.settings import DEFAULT_TOKEN_PATTERN, MAX_TERM_BYTES, MAX_TERMS, Settings, option_label
from tfidf_spark.text.counting import Dictionary, TermCounter

_PRUNE = "Prune the vocabulary with --min-df or --max-features, or use --hash-features."


class Survivors(NamedTuple):
    """The terms of one shard that may be in the vocabulary, and how many it had before pruning."""

    dictionary: Dictionary
    distinct: int
    at_quota: bool  # more of its terms might be among the `max_features` best


def merge(dictionaries: Iterable[Dictionary]) -> Dictionary:
    counter = TermCounter()
    for dictionary in dictionaries:
        counter.merge(*dictionary.entries())
    return counter.dictionary()


def split(dictionary: Dictionary, shards: int) -> Iterator[tuple[int, Dictionary]]:
    """Share the terms out, so that a term always goes to the same shard."""
    for shard, members in partition_by_hash(digests(from_arrow(dictionary.terms)), shards):
        yield shard, dictionary.take(members)


def entries_of_shard(dictionary: Dictionary, shard: int, shards: int) -> tuple[Spans, Array, Array]:
    """Those that `split` would give to this shard, without a copy of their terms."""
    if shards == 1:
        return dictionary.entries()
    return dictionary.entries(np.flatnonzero(shard_of(digests(from_arrow(dictionary.terms)), shards) == shard))


def prune(shard: Dictionary, settings: Settings, documents: int, shards: int = 1) -> Survivors:
    """Apply every cut that one shard can decide alone, and sort, so that the driver need only merge."""
    quota = None
    if settings.max_features and not settings.vocabulary:
        # Terms fall on shards at random, so a shard's part of the best is within ten deviations of the mean.
        mean = settings.max_features / shards
        quota = min(settings.max_features, int(mean + 10 * mean**0.5 + 50))
    kept = surviving(shard, replace(settings, max_features=quota), documents)
    # Shards are even, so one that is well over its part proves the whole too large before the driver gets any.
    if len(kept) > 1.05 * MAX_TERMS / shards + 1000 and (settings.max_features or MAX_TERMS + 1) > MAX_TERMS:
        raise too_many_terms(len(kept) * shards)
    if not settings.max_features:
        _refuse_too_many_bytes(shard, kept, shards / 1.05)
    return Survivors(shard.take(_sorted(shard, kept)), len(shard.df), len(kept) == quota != settings.max_features)


def _sorted(dictionary: Dictionary, positions: Array) -> Array:
    """Ascending positions, put in the order of their terms."""
    terms = from_arrow(dictionary.terms)
    return sort_order(terms) if len(positions) == terms.size else positions[sort_order(terms.take(positions))]


def surviving(dictionary: Dictionary, settings: Settings, documents: int) -> Array:
    """The positions of the terms that pass the pruning options."""
    if settings.vocabulary:
        return np.flatnonzero(_given_columns(dictionary, settings.vocabulary) >= 0)
    low, high = _df_bounds(settings, documents)
    kept = np.flatnonzero((dictionary.df >= max(low, 1)) & (dictionary.df <= high))
    if not settings.max_features or len(kept) <= settings.max_features:
        return kept
    frequency = (dictionary.df if settings.binary else dictionary.total)[kept]
    cut = np.partition(frequency, -settings.max_features)[-settings.max_features]
    above, tied = kept[frequency > cut], kept[frequency == cut]
    first_tied = _sorted(dictionary, tied)[: settings.max_features - len(above)]
    return np.sort(np.concatenate([above, first_tied]))


def assemble(shards: Sequence[Survivors], settings: Settings, documents: int) -> Dictionary:
    """The vocabulary, in column order, from the survivors of all shards."""
    parts = [shard.dictionary for shard in shards] or [merge([])]
    candidates = Dictionary(
        concatenated(part.terms for part in parts),
        np.concatenate([part.df for part in parts]),
        np.concatenate([part.total for part in parts]),
    )
    chosen, columns = choose(candidates, settings, documents, sum(shard.distinct for shard in shards))
    ends = np.cumsum([len(part.df) for part in parts])
    if any(shard.at_quota and own.min() >= 0 for shard, own in zip(shards, np.split(columns, ends), strict=False)):
        raise TfidfError("The most frequent terms all hash alike, so the --max-features cut is unsure. Use --min-df.")
    return chosen


def choose(
    candidates: Dictionary, settings: Settings, documents: int, distinct: int, limit: int = MAX_TERMS
) -> tuple[Dictionary, Array]:
    """The vocabulary, and each candidate's column in it or -1. `distinct` counts terms pruned earlier too."""
    if not documents:
        raise UserError("There are no documents, so an empty vocabulary: the input holds no rows.")
    if settings.hash_features:
        columns = columns_of_hashed(from_arrow(candidates.terms))
        return _spread(candidates, columns, pa.nulls(settings.hash_features, pa.large_binary())), columns
    if settings.vocabulary:
        columns = _given_columns(candidates, settings.vocabulary)
        return _spread(candidates, columns, from_strings(settings.vocabulary).to_arrow()), columns
    kept = surviving(candidates, settings, documents)
    if not len(kept):
        raise _no_terms(settings, documents, distinct)
    if len(kept) > limit:
        raise too_many_terms(len(kept))
    if limit == MAX_TERMS:
        _refuse_too_many_bytes(candidates, kept)
    kept = _sorted(candidates, kept)
    columns = np.full(len(candidates.df), -1, np.int32)
    columns[kept] = np.arange(len(kept), dtype=np.int32)
    return candidates.take(kept), columns


def columns_of_hashed(terms: Spans) -> Array:
    return terms.data[: 4 * terms.size].view(np.int32)


def too_many_terms(count: int) -> UserError:
    return UserError(f"The vocabulary would have about {count:,} terms, past the limit of {MAX_TERMS:,}. {_PRUNE}")


def _refuse_too_many_bytes(dictionary: Dictionary, kept: Array, shards: float = 1) -> None:
    offsets = value_offsets(dictionary.terms)
    if offsets[-1] * shards > MAX_TERM_BYTES and (size := np.diff(offsets)[kept].sum() * shards) > MAX_TERM_BYTES:
        raise UserError(
            f"The terms would take about {size / 2**30:.1f} GiB, past the limit of {MAX_TERM_BYTES >> 30} GiB. {_PRUNE}"
        )


def _given_columns(dictionary: Dictionary, vocabulary: Sequence[str]) -> Array:
    table = TermTable(len(vocabulary))
    table.add(from_strings(vocabulary))
    return table.find(from_arrow(dictionary.terms))


def _spread(candidates: Dictionary, columns: Array, terms: pa.Array) -> Dictionary:
    df, total, known = np.zeros(len(terms), np.int64), np.zeros(len(terms), np.int64), columns >= 0
    df[columns[known]], total[columns[known]] = candidates.df[known], candidates.total[known]
    return Dictionary(terms, df, total)


def _df_bounds(settings: Settings, documents: int) -> tuple[float, float]:
    low, high = (bound if isinstance(bound, int) else bound * documents for bound in (settings.min_df, settings.max_df))
    return low, high


def _no_terms(settings: Settings, documents: int, distinct: int) -> UserError:
    if distinct:
        low, high = _df_bounds(settings, documents)
        return UserError(
            f"After pruning, no terms remain: none of the {distinct:,} terms is in at least {low:g} and at most "
            f"{high:g} of the {documents:,} documents. "
            f"Lower {option_label('min_df')} or raise {option_label('max_df')}."
        )
    if settings.analyzer != "word":
        wanted = f"{settings.ngram_range[0]} or more characters"
    elif settings.token_pattern != DEFAULT_TOKEN_PATTERN:
        wanted = f"a match of {option_label('token_pattern')}"
    else:
        wanted = "a word" if settings.tokenizer else "a word of two or more letters or digits (see --token-pattern)"
    if settings.stop_words:
        wanted += " that is not a stop word"
    if settings.analyzer == "word" and settings.ngram_range[0] > 1:
        wanted += f", {settings.ngram_range[0]} times, as {option_label('ngram_range')} demands"
    return UserError(f"No terms, so an empty vocabulary: none of the {documents:,} documents holds {wanted}.")
