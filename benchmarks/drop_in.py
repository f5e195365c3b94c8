"""Our TfidfVectorizer beside scikit-learn's."""

from functools import partial
from typing import Any

import pyarrow.parquet as pq
from sklearn.feature_extraction import text

import tfidf_spark
from benchmarks.bench import Bench
from benchmarks.builds import SHAPES
from benchmarks.corpus import generate
from benchmarks.measure import call, print_row, remove


def vectorizer(bench: Bench) -> None:
    _compare(bench.texts)
    _compare(bench.texts[:1000])
    _compare(bench.texts[:10])
    _compare(bench.texts[::3], ngram_range=(1, 2))
    _compare(bench.texts[::15], analyzer="char_wb", ngram_range=(3, 5))
    _compare(bench.texts[::3], stop_words="english", strip_accents="unicode", min_df=2)
    _compare(bench.texts[::3], token_pattern=r"[a-z]+")
    _compare(bench.texts[::3], token_pattern=r"\w+(?:['-]\w+)*")
    _compare(bench.texts[::3], tokenizer=str.split, token_pattern=None)
    for name in ("CountVectorizer", "HashingVectorizer"):
        _compare(bench.texts, name=name)
    _compare(tfidf_spark.CountVectorizer().fit_transform(bench.texts), "their counts", "TfidfTransformer")
    for shape in SHAPES:
        corpus = generate(shape, 30, remove(bench.work / "shape"))
        _compare(pq.read_table(corpus)["text"].to_pylist(), f"30 MB of {shape}")


def _compare(texts: Any, described: str = "", name: str = "TfidfVectorizer", **options: Any) -> None:
    ours = call(partial(getattr(tfidf_spark, name)(**options).fit_transform, texts))
    theirs = call(partial(getattr(text, name)(**options).fit_transform, texts), 2)
    print_row(f"`{name}`, {described or f'{len(texts):,} documents'} {options or ''}", ours, "scikit-learn", theirs)
