"""Every other feature and interface, beside its best peer."""

import csv
import json
import os
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.corpus import generate
from benchmarks.headline import headline
from benchmarks.measure import Measured, call, cli, peer, print_row, process, remove
from benchmarks.peers import files_of
from tfidf_spark import Index, TfidfVectorizer, build_index

ROOT = Path(__file__).parents[1]


@dataclass
class Bench:
    corpus: Path
    work: Path
    sample: Path | None  # for the cases in one process; by default the corpus's first 300,000 documents
    queries: Path | None

    @cached_property
    def texts(self) -> list[str]:
        return (
            self.head(300_000)["text"].to_pylist()
            if not self.sample
            else pq.read_table(self.sample)["text"].to_pylist()
        )

    def tables(self) -> Iterator[pa.Table]:
        return (pq.read_table(file, columns=["id", "text"]) for file in files_of(self.corpus))

    def head(self, documents: int) -> pa.Table:
        import pyarrow.dataset as ds

        return ds.dataset(files_of(self.corpus)).head(documents, columns=["id", "text"])

    def index_of(self, texts: list[str]) -> Path:
        pq.write_table(
            pa.table({"id": np.arange(len(texts)), "text": texts}), self.work / "sample.parquet", row_group_size=10_000
        )
        self.time_index(self.work / "sample.parquet", repeats=1)
        return self.work / "index"

    def time_index(self, source: Path, *options: object, repeats: int = 2) -> Measured:
        return process(
            cli("index", source, "-o", self.work / "index", "--json", *options), self.work / "index", repeats
        )


def interfaces(bench: Bench) -> None:
    out = bench.work / "out"
    mllib = process(peer("mllib", bench.corpus, out), out)
    submit = [
        str(Path(sys.executable).with_name("spark-submit")),
        "--properties-file",
        str(ROOT / "conf/spark-local.conf"),
    ]
    commands = {
        "`spark-submit jobs/index.py`": [*submit, str(ROOT / "jobs/index.py"), str(bench.corpus), "-o", str(out)],
        "`build_index` on a DataFrame": peer("dataframe", bench.corpus, out),
        "`Tfidf` fit and transform": peer("estimator", bench.corpus, out),
    }
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for case, command in commands.items():
        print_row(case, process(command, out, 2, env=environment), "MLlib, CountVectorizer", mllib)


def vectorizer(bench: Bench) -> None:
    from sklearn.feature_extraction import text

    cases = [
        (bench.texts, {}),
        (bench.texts[::3], {"ngram_range": (1, 2)}),
        (bench.texts[::15], {"analyzer": "char_wb", "ngram_range": (3, 5)}),
        (bench.texts[::3], {"stop_words": "english", "strip_accents": "unicode", "min_df": 2}),
        (bench.texts[::3], {"token_pattern": r"[a-z]+"}),
        (bench.texts[:1000], {}),
    ]
    for texts, options in cases:
        ours, theirs = (
            call(partial(kind(**options).fit_transform, texts)) for kind in (TfidfVectorizer, text.TfidfVectorizer)
        )
        print_row(f"`TfidfVectorizer`, {len(texts):,} documents {options or ''}", ours, "scikit-learn", theirs)


def formats(bench: Bench) -> None:
    parquet, folder = bench.time_index(bench.corpus), bench.work / "formats"
    for extension, single in [("jsonl", False), ("csv", False), ("txt", False), ("jsonl", True), ("txt", True)]:
        remove(folder).mkdir()
        for number, table in enumerate(bench.tables()):
            _write_text(table, folder / f"{0 if single else number:04d}.{extension}")
        ours = bench.time_index(folder, *(["--format", "lines"] if extension == "txt" else []))
        print_row(f"{extension}, {'one file' if single else 'a folder'}", ours, "our Parquet time", parquet)
    remove(folder).mkdir()
    with pq.ParquetWriter(folder / "all.parquet", next(bench.tables()).schema) as writer:
        for table in bench.tables():
            writer.write_table(table, 20_000)
    print_row("Parquet, one file", bench.time_index(folder), "our time for a folder", parquet)
    remove(folder).mkdir()
    texts = [" ".join(bench.texts[number::50_000]) for number in range(50_000)]
    for number, text in enumerate(texts):
        (folder / f"{number}.txt").write_text(text, "utf-8")
    small = bench.time_index(folder)
    _write_text(pa.table({"id": range(len(texts)), "text": texts}), folder / "all.txt")
    print_row(
        f"50,000 files, {json.loads(small.stdout)['segments']} output files",
        small,
        "our time for one file",
        bench.time_index(folder / "all.txt"),
    )
    remove(folder)


def _write_text(table: pa.Table, path: Path) -> None:
    rows = zip(table["id"].to_pylist(), table["text"].to_pylist(), strict=True)
    with path.open("a", encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            csv.writer(file).writerows([("id", "text"), *rows])
        elif path.suffix == ".jsonl":
            file.writelines(json.dumps({"id": id, "text": text}, ensure_ascii=False) + "\n" for id, text in rows)
        else:
            file.writelines(text.replace("\n", " ").replace("\r", " ") + "\n" for _, text in rows)


def update(bench: Bench) -> None:
    """In one running session. Every update appends 1% of the documents."""
    from tfidf_spark.spark.jvm import Launch
    from tfidf_spark.spark.session import spark_context

    spark_context(Launch(quiet=True))
    corpus, index = Path(shutil.copytree(bench.corpus, remove(bench.work / "growing"))), remove(bench.work / "index")
    documents = len(build_index(corpus, index, keep_versions=1))
    extra = bench.head(documents // 100)

    def timed(**options: bool) -> Measured:
        runs = []
        for _ in range(3):
            first = len(Index.open(index))
            pq.write_table(
                extra.set_column(0, "id", [np.arange(first, first + len(extra))]), corpus / f"z{first:012d}.parquet"
            )
            runs.append(call(lambda: build_index(corpus, index, **options), 1))
        return min(runs, key=lambda run: run.seconds)

    full = timed(full=True)
    print_row("Exact update", timed(), "our `--full`", full)
    print_row("Frozen update", timed(freeze=True), "our `--full`", full)
    print_row("No change, from the CLI", process(cli("index", corpus, "-o", index), repeats=3))
    remove(corpus)


def similar(bench: Bench) -> None:
    out = bench.work / "out"
    index = bench.index_of(
        [bench.texts[row] for row in np.random.default_rng(0).permutation(len(bench.texts))[:100_000]]
    )
    for score in (0.8, 0):
        ours = process(cli("similar", index, "-o", out, "--min-score", score), out, 2)
        print_row(
            f"`similar --min-score {score}`, 100,000 documents",
            ours,
            "sparse_dot_topn",
            process(peer("sparse_dot_topn", index, out, score), out),
        )
    index = bench.index_of(bench.head(1_000_000)["text"].to_pylist())
    print_row(
        f"`similar --min-score 0.8`, {len(Index.open(index)):,} documents",
        process(cli("similar", index, "-o", out, "--min-score", 0.8), out),
    )


def keywords(bench: Bench) -> None:
    bench.time_index(bench.corpus, repeats=1)
    index, out = bench.work / "index", bench.work / "out"
    print_row(
        "`keywords`",
        process(cli("keywords", index, "-o", out), out, 2),
        "Polars",
        process(peer("polars_keywords", index, out), out, 2),
    )
    print_row("`transform`", process(cli("transform", index, bench.corpus, "-o", out), out, 2))
    remove(out)


def search(bench: Bench) -> None:
    import bm25s

    index = Index.open(bench.index_of(bench.texts))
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
    print_row("`search` from the CLI", process(cli("search", index.location, queries[0]), repeats=3))
    exported = index.to_sklearn()
    ours, sklearn = (
        call(lambda model=model: [model.transform([text]) for text in bench.texts[:2000]])
        for model in (index, exported)
    )
    print_row("`Index.transform`, one text, 2,000 times", ours, "scikit-learn", sklearn)


def small(bench: Bench) -> None:
    example, index = ROOT / "conf/example.txt", bench.work / "index"
    empty = process(peer("empty_job", "", ""), repeats=3)
    print_row("The worked example", bench.time_index(example, repeats=3), "an empty Spark job", empty)
    cold = os.environ | {"NUMBA_CACHE_DIR": str(remove(bench.work / "numba"))}
    print_row(
        "The same, first run after an install",
        process(cli("index", example, "-o", index), index, env=cold),
        "an empty Spark job",
        empty,
    )
    print_row("`--help`", process(cli("--help"), repeats=3))
    print_row("`info`", process(cli("info", index), repeats=3))
    print_row("A usage error", process(cli("index", example, "-o", index, "--min-df", "-1"), repeats=3, status=2))


def shapes(bench: Bench) -> None:
    for shape in ("korean", "mixed", "titles", "books", "logs"):
        corpus = generate(shape, 400, remove(bench.work / "shape"))
        headline(corpus, bench.work, ["polars"], f"`index`, 400 MB of made-up {shape}")
    remove(bench.work / "shape")


def scale(bench: Bench) -> None:
    """Ten times the corpus by linking its files, so the vocabulary stays the same; then vocabularies that do not."""
    once, folder = bench.time_index(bench.corpus), remove(bench.work / "large")
    folder.mkdir()
    for copy in range(10):
        for file in files_of(bench.corpus):
            (folder / f"{copy}-{Path(file).name}").symlink_to(Path(file).resolve())
    print_row("Ten times the corpus", bench.time_index(folder, repeats=1), "our time for the corpus", once)
    for megabytes, options in [(500, ["--min-df", 2]), (165, [])]:
        measured = bench.time_index(generate("unique", megabytes, remove(folder)), *options, repeats=1)
        summary = json.loads(measured.stdout)
        print_row(f"{summary['terms']:,} terms kept, {summary['unknown_tokens']:,} tokens pruned", measured)
    remove(folder)


CASES = [interfaces, vectorizer, formats, similar, keywords, search, small, shapes, scale, update]
