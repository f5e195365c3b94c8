"""The main job beside its peers, as whole processes, with our result checked against scikit-learn's."""

import json
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from scipy.sparse import csr_matrix

from benchmarks.measure import cli, peer, print_row, process, remove
from tfidf_spark import Index

PEERS = {
    "polars": "Polars, tuned",
    "polars_grouped": "Polars, group and join",
    "scikit_learn": "scikit-learn",
    "mllib_hashing": "MLlib, HashingTF",
    "mllib": "MLlib, CountVectorizer",
}


def headline(corpus: Path, work: Path, peers: list[str], case: str = "`index`") -> None:
    """Quick contestants run three times and their best run counts; those that take minutes run once."""
    index, theirs = work / "index", work / "theirs"
    ours = process(cli("index", corpus, "-o", index, "--json"), index, 3)
    summary = json.loads(ours.stdout)
    for name in peers:
        if name == "floor":
            print_row(
                case,
                ours,
                f"floor; our steps: {summary['seconds']}",
                process(peer(name, corpus, theirs, summary["nonzeros"]), theirs, 3),
            )
            continue
        print_row(case, ours, PEERS[name], process(peer(name, corpus, theirs), theirs, 3 if name == "polars" else 1))
        if name == "scikit_learn":
            _check(Index.open(index), theirs)
    remove(index), remove(theirs)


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
