"""What is done with an index once it is built."""

import os
from functools import partial
from unittest import mock

import numpy as np
import pyarrow.parquet as pq

from benchmarks.bench import Bench
from benchmarks.measure import call, cli, print_row, process
from benchmarks.peers.scikit import stored_vectors
from tfidf_spark import Index


def transform(bench: Bench) -> None:
    bench.time_index(bench.corpus, repeats=1)
    theirs = bench.time_peer("polars.transform", bench.corpus, 2, index=str(bench.index))
    print_row("`transform`", bench.time_job("transform", bench.index, bench.corpus), "Polars, tuned", theirs)
    index = Index.open(bench.index)
    print_row("`Index.to_scipy`", call(index.to_scipy), "pyarrow", call(lambda: stored_vectors(str(bench.index))))
    exported = index.to_sklearn()
    for case, batches in [
        ("one text, 2,000 times", [[text] for text in bench.texts[:2000]]),
        ("the sample", [bench.texts]),
    ]:
        ours, sklearn = (call(partial(_each, model.transform, batches), 2) for model in (index, exported))
        print_row(f"`Index.transform`, {case}", ours, "scikit-learn", sklearn)
    for command, *arguments in [
        ["explain", "--id", index.ids[-1]],
        ["verify"],
        ["changes", "--since", 0, "-o", bench.work / "changes"],
        ["report", "-o", bench.work / "r.html"],
    ]:
        print_row(f"`{command}`", process(cli(command, bench.index, *arguments), repeats=2))


def _each(function, batches):
    return [function(batch) for batch in batches]


def keywords(bench: Bench) -> None:
    texts = [text for table in bench.tables() for text in table["text"].to_pylist()]
    bench.time_index(bench.write(texts, group=np.arange(len(texts)) % 20), repeats=1, keep="group")
    del texts
    theirs = bench.time_peer("polars.keywords", bench.index, 2)
    print_row("`keywords`", bench.time_job("keywords", bench.index), "Polars", theirs)
    theirs = bench.time_peer("polars.group_keywords", bench.index, 2, by="group")
    print_row("`keywords --by`, 20 groups", bench.time_job("keywords", bench.index, "--by", "group"), "Polars", theirs)


def search(bench: Bench) -> None:
    import bm25q

    bench.time_index(bench.write(bench.texts), repeats=1)
    command = cli("search", bench.index, "the first query")
    print_row("`search`, building the postings", process(command))
    print_row("`search`, after that", process(command, repeats=3))
    job = bench.time_job("search", bench.index, "--queries", bench.write([text[:60] for text in bench.texts[::30]]))
    print_row(f"`search --queries`, {len(bench.texts[::30]):,} queries", job)
    index = Index.open(bench.index)
    queries = (
        pq.read_table(bench.queries)["text"].to_pylist()
        if bench.queries
        else [" ".join(text.split()[:10]) for text in bench.texts[::250]]
    )
    tokenize = partial(bm25q.tokenize, stopwords=None, show_progress=False)
    retriever = bm25q.BM25(k1=1.2, b=0.75, method="lucene", backend="numba")
    retriever.index(tokenize(bench.texts), show_progress=False)

    def theirs(threads: int = 1, quantize: bool = False) -> np.ndarray:
        options = {"k": 10, "n_threads": threads, "quantize": quantize, "show_progress": False}
        return retriever.retrieve(tokenize(queries, return_ids=False), **options).scores

    for hits, scores in zip(index.search_many(queries), theirs(), strict=True):
        np.testing.assert_allclose([hit["score"] for hit in hits], scores[scores > 0], rtol=1e-5)
    many, single = call(lambda: index.search_many(queries), 7), call(lambda: _each(index.search, queries), 7)
    one_thread = call(theirs, 7)
    print_row(
        f"`search_many`, {len(queries):,} queries", many, "bm25q, all cores", call(partial(theirs, os.cpu_count()), 7)
    )
    with mock.patch.dict(os.environ, OMP_NUM_THREADS="1"):
        alone = call(lambda: index.search_many(queries), 7)
    print_row("`search_many`, one thread", alone, "bm25q, one thread", one_thread)
    print_row("`search_many`, one thread", alone, "bm25q, approximate", call(partial(theirs, 1, True), 7))
    print_row("`search`, a call for each", single, "bm25q, one thread, one call", one_thread)


CASES = [transform, keywords, search]
