"""What is done with an index once it is built."""

from functools import partial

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


def similar(bench: Bench) -> None:
    rows = np.random.default_rng(0).permutation(len(bench.texts))[:100_000]
    bench.time_index(bench.write([bench.texts[row] for row in rows]), repeats=1)
    for score in (0.8, 0):
        ours = bench.time_job("similar", bench.index, "--min-score", score)
        theirs = bench.time_peer("scikit.sparse_dot_topn", bench.index, min_score=score)
        print_row(f"`similar --min-score {score}`, {len(rows):,} documents", ours, "sparse_dot_topn", theirs)
    bench.time_index(bench.write(bench.head(1_000_000)["text"].to_pylist()), repeats=1)
    ours = bench.time_job("similar", bench.index, "--min-score", 0.8, repeats=1)
    print_row(f"`similar --min-score 0.8`, {len(Index.open(bench.index)):,} documents", ours)


def search(bench: Bench) -> None:
    import bm25s

    bench.time_index(bench.write(bench.texts), repeats=1)
    command = cli("search", bench.index, "the first query")
    print_row("`search`, building the postings", process(command))
    print_row("`search`, after that", process(command, repeats=3))
    index = Index.open(bench.index)
    queries = (
        pq.read_table(bench.queries)["text"].to_pylist()
        if bench.queries
        else [" ".join(text.split()[:10]) for text in bench.texts[::250]]
    )
    tokenize = partial(bm25s.tokenize, stopwords=None, show_progress=False)
    retriever = bm25s.BM25(k1=1.2, b=0.75, method="lucene", backend="numba")
    retriever.index(tokenize(bench.texts), show_progress=False)

    def theirs() -> np.ndarray:
        return retriever.retrieve(tokenize(queries, return_ids=False), k=10, n_threads=1, show_progress=False).scores

    for hits, scores in zip(index.search_many(queries), theirs(), strict=True):
        np.testing.assert_allclose([hit["score"] for hit in hits], scores[scores > 0], rtol=1e-5)
    print_row(
        f"`search_many`, {len(queries):,} queries, same scores",
        call(lambda: index.search_many(queries), 5),
        "bm25s, Numba",
        call(theirs, 5),
    )


CASES = [transform, keywords, similar, search]
