"""The main job beside its peers, as whole processes, with our result checked against scikit-learn's."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from scipy.sparse import csr_matrix

from benchmarks.bench import Bench
from benchmarks.measure import print_row
from tfidf_spark import Index

PEERS = {
    "arrow.floor": "the floor",
    "polars.tuned": "Polars, tuned",
    "polars.grouped": "Polars, group and join",
    "scikit.tfidf": "scikit-learn",
    "spark.mllib_hashing": "MLlib, HashingTF",
    "spark.mllib": "MLlib, CountVectorizer",
}


def headline(bench: Bench, peers: Iterable[str]) -> None:
    """Quick contestants run three times and their best run counts; those that take minutes run once."""
    ours = bench.time_index(bench.corpus, repeats=3)
    summary = json.loads(ours.stdout)
    print_row(f"Our steps: {summary['seconds']}", ours)
    for name in peers:
        options = {"nonzeros": summary["nonzeros"]} if name == "arrow.floor" else {}
        repeats = 3 if name in ("arrow.floor", "polars.tuned") else 1
        theirs = bench.time_peer(name, bench.corpus, repeats, **options)
        print_row("`index`", ours, PEERS[name], theirs)
        if name == "spark.mllib":
            print_row("`spark-submit jobs/index.py`", bench.time_submit(bench.corpus), PEERS[name], theirs)
        if name == "scikit.tfidf":
            _check(Index.open(bench.index), bench.out)


def _check(index: Index, theirs: Path) -> None:
    ours, table = index.to_scipy(), pq.read_table(theirs / "vectors.parquet")
    indices, values = (table[name].combine_chunks() for name in ("indices", "values"))
    expected = csr_matrix(
        tuple(array.to_numpy().copy() for array in (values.flatten(), indices.flatten(), indices.offsets)), ours.shape
    )
    expected.sort_indices()
    assert index.vocabulary == pq.read_table(theirs / "terms.parquet")["term"].to_pylist(), "the terms differ"
    assert index.ids == table["id"].to_pylist(), "the ids differ"
    assert np.array_equal(ours.indptr, expected.indptr), "the rows differ"
    assert np.array_equal(ours.indices, expected.indices), "the columns differ"
    difference = np.abs(ours.data - expected.data).max()
    assert difference <= 1e-12, f"the values differ by {difference}"
    print(f"| {ours.nnz:,} values, {ours.shape[1]:,} terms | | equal to scikit-learn's within {difference:.1g} | | | |")
