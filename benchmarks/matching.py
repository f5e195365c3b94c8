"""`similar` and `duplicates`."""

import json

import numpy as np

from benchmarks.bench import Bench
from benchmarks.measure import Measured, print_row

_TRIGRAMS = {"analyzer": "char_wb", "ngram_range": (3, 3)}


def _sample(texts: list[str], count: int = 100_000) -> list[str]:
    return [texts[row] for row in np.random.default_rng(0).permutation(len(texts))[:count]]


def _short(texts: list[str]) -> list[str]:
    """The first words of each, about as long as a name with an address."""
    return [text if len(text) <= 40 else text[:41].rpartition(" ")[0] for text in (" ".join(t.split()) for t in texts)]


def similar(bench: Bench) -> None:
    texts = _sample(bench.texts)
    for kind, sample, options in [("short strings", _short(texts), _TRIGRAMS), ("documents", texts, {})]:
        bench.time_index(bench.write(sample), repeats=1, **options)
        for score in (0, 0.8):
            ours = bench.time_job("similar", bench.index, "--min-score", score)
            theirs = bench.time_peer("matching.sp_matmul_rs", bench.index, 2, min_score=score)
            print_row(f"`similar --min-score {score}`, {len(sample):,} {kind}", ours, "sp_matmul_rs", theirs)
    wide = bench.time_job("similar", bench.index, "--min-score", 0.8, "--top", 100_000)
    print_row("`similar --min-score 0.8 --top 100000`", wide, "`--top 10`", ours)
    bench.time_index(bench.write(texts, block=np.arange(len(texts)) % 20), repeats=1, keep="block")
    blocked = bench.time_job("similar", bench.index, "--within", "block")
    print_row("`similar --within`, 20 blocks", blocked, "without", bench.time_job("similar", bench.index))


def duplicates(bench: Bench) -> None:
    corpus = bench.write(short := _short(_sample(bench.texts)))
    built, ours = bench.time_index(corpus, **_TRIGRAMS), bench.time_job("duplicates", bench.index)
    theirs = bench.time_peer("matching.string_grouper", corpus, 2)
    print_row(f"`duplicates`, {len(short):,} short strings", ours, "string_grouper", theirs)
    both = Measured(built.seconds + ours.seconds, built.peaks | ours.peaks)
    print_row("`index` and then `duplicates`", both, "string_grouper", theirs)
    texts = bench.head(1_000_000)["text"].to_pylist()
    for kind, sample in [("documents", _sample(texts)), ("documents", texts), ("equal rows", texts[:1] * 10**6)]:
        bench.time_index(bench.write(sample), repeats=1)
        ours = bench.time_job("duplicates", bench.index, "--json")
        print_row(f"`duplicates`, {len(sample):,} {kind}, {json.loads(ours.stdout)['rows']:,} listed", ours)
    print_row("`similar`, 1,000,000 equal rows", bench.time_job("similar", bench.index))


CASES = [similar, duplicates]
