"""Building an index: through each interface, from each shape and format of input, with each option, and at scale."""

import csv
import gzip
import io
import json
import os
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from pyarrow import orc

from benchmarks.bench import ROOT, Bench
from benchmarks.corpus import generate
from benchmarks.measure import Measured, call, cli, print_row, process, remove
from tfidf_spark import Index, build_index
from tfidf_spark.settings import Settings
from tfidf_spark.text.scripts import advice_on_texts

SHAPES = ("korean", "mixed", "titles", "books", "logs")
POLARS, MLLIB = "Polars, tuned", "MLlib, CountVectorizer"


def interfaces(bench: Bench) -> None:
    mllib = bench.time_peer("spark.mllib", bench.corpus)
    _frames(bench, bench.corpus, "", mllib)


def _frames(bench: Bench, corpus: Path, described: str, mllib: Measured) -> None:
    print_row(f"`build_index` on a DataFrame{described}", bench.time_peer("spark.dataframe", corpus, 2), MLLIB, mllib)
    print_row(f"`Tfidf` fit and transform{described}", bench.time_peer("spark.estimator", corpus, 2), MLLIB, mllib)


def shapes(bench: Bench) -> None:
    for shape in SHAPES:
        corpus = generate(shape, 400, remove(bench.work / "shape"))
        polars = bench.time_peer("polars.tuned", corpus, 2)
        print_row(f"400 MB of {shape}", bench.time_index(corpus), POLARS, polars)
        if shape == "mixed":  # marks are word characters to Polars too
            print_row("The same, `--tokenizer unicode`", bench.time_index(corpus, tokenizer="unicode"), POLARS, polars)


def frame_shapes(bench: Bench) -> None:
    for shape in SHAPES:
        corpus = generate(shape, 128, remove(bench.work / "shape"))
        _frames(bench, corpus, f", 128 MB of {shape}", bench.time_peer("spark.mllib", corpus))


def options(bench: Bench) -> None:
    sample = bench.write(bench.texts[::3])
    for source, given, name, peer in [
        (bench.corpus, {"ngram_range": (1, 2), "min_df": 2}, POLARS, "polars.tuned"),
        (bench.corpus, {"token_pattern": r"[a-z]+"}, POLARS, "polars.tuned"),
        (bench.corpus, {"token_pattern": r"\w+(?:['-]\w+)*"}, POLARS, "polars.tuned"),
        (bench.corpus, {"hash_features": 2**20}, "scikit-learn on all cores", "scikit.hashing"),
        (sample, {"analyzer": "char_wb", "ngram_range": (3, 4)}, "scikit-learn", "scikit.tfidf"),
        (sample, {"stemmer": "english"}, "scikit-learn, PyStemmer", "scikit.tfidf"),
    ]:
        size = "a third of the sample" if source is sample else "the corpus"
        print_row(f"{given} on {size}", bench.time_index(source, **given), name, bench.time_peer(peer, source, **given))


def korean(bench: Bench) -> None:
    """Only if the sample is Korean: a morphological analyzer's speed on other text says nothing."""
    if "Korean" not in (advice_on_texts(bench.texts, Settings()) or ""):
        return
    sample = bench.write(bench.texts[:100_000])
    theirs, kiwi = bench.time_peer("scikit.tfidf", sample, tokenizer="ko"), bench.time_index(sample, 1, tokenizer="ko")
    print_row("`--tokenizer ko`", kiwi, "scikit-learn, Kiwi's threads", theirs)
    pairs = bench.time_index(bench.corpus, tokenizer="cjk")
    print_row("`--tokenizer cjk`", pairs, POLARS, bench.time_peer("polars.tuned", bench.corpus, pairs=True))
    ours, slow = (json.loads(run.stdout)["bytes_read"] / run.seconds / 1e6 for run in (pairs, kiwi))
    print(f"| `cjk`, {ours:.3g} MB/s | | `ko`, {slow:.3g} MB/s | | {ours / slow:.0f} | |")


def formats(bench: Bench) -> None:
    folder = bench.work / "formats"
    kinds = [(kind, False) for kind in ("jsonl", "csv", "tsv", "txt", "json", "jsonl.gz")]
    for extension, single in [*kinds, ("jsonl", True), ("csv", True), ("txt", True)]:
        remove(folder).mkdir()
        for number, table in enumerate(bench.tables()):
            _write_text(table, folder / f"{0 if single else number:04d}.{extension}")
        ours = bench.time_index(folder, **{"format": "lines"} if extension == "txt" else {})
        case = f"{extension}, {'one file' if single else 'a folder'}"
        print_row(case, ours, POLARS, bench.time_peer("polars.tuned", folder, 2))
    remove(folder).mkdir()
    with pq.ParquetWriter(folder / "all.parquet", next(bench.tables()).schema) as writer:
        for table in bench.tables():
            writer.write_table(table, 20_000)
    print_row(
        "Parquet, one file", parquet := bench.time_index(folder), POLARS, bench.time_peer("polars.tuned", folder, 2)
    )
    orc.write_table(pq.read_table(folder / "all.parquet"), folder / "all.orc", compression="snappy")
    print_row("ORC, one file", bench.time_index(folder / "all.orc"), "our time for Parquet", parquet)
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for text in ["text", *bench.texts[::3]]:
        sheet.append([ILLEGAL_CHARACTERS_RE.sub(" ", text).lstrip("=")])
    book.save(folder / "sample.xlsx")
    theirs = bench.time_peer("polars.tuned", folder / "sample.xlsx", 2)
    print_row("A third of the sample as a workbook", bench.time_index(folder / "sample.xlsx"), POLARS, theirs)
    remove(folder).mkdir()
    texts = [" ".join(bench.texts[number::50_000]) for number in range(50_000)]
    for number, text in enumerate(texts):
        (folder / f"{number}.txt").write_text(text, "utf-8")
    many = bench.time_index(folder)
    _write_text(pa.table({"id": range(len(texts)), "text": texts}), folder / "all.txt")
    print_row("The sample as 50,000 files", many, "our time for one file", bench.time_index(folder / "all.txt"))
    remove(folder)


def _write_text(table: pa.Table, path: Path) -> None:
    rows, is_new = table.to_pylist(), not path.exists()
    opened = gzip.open(path, "ab", 1) if path.suffix == ".gz" else path.open("ab")  # noqa: SIM115
    with io.TextIOWrapper(opened, "utf-8", newline="") as file:
        if path.suffix in (".csv", ".tsv"):
            writer = csv.writer(file, "excel" if path.suffix == ".csv" else "excel-tab")
            writer.writerows([("id", "text")] * is_new + [(row["id"], row["text"]) for row in rows])
        elif path.suffix == ".json":
            file.write(json.dumps(rows, ensure_ascii=False))
        elif path.suffix == ".txt":
            file.writelines(row["text"].replace("\n", " ").replace("\r", " ") + "\n" for row in rows)
        else:
            file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def update(bench: Bench) -> None:
    """In one process. Every update appends 1% of the documents."""
    corpus, index = Path(shutil.copytree(bench.corpus, remove(bench.work / "growing"))), remove(bench.index)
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


def small(bench: Bench) -> None:
    example, index = ROOT / "conf/example.txt", bench.index
    empty = "an empty Spark job", bench.time_peer("spark.empty_job", example, 3)
    print_row("The worked example", bench.time_index(example, repeats=3), *empty)
    fresh = remove(bench.work / "fresh")  # a copy without compiled kernels
    shutil.copytree(ROOT / "tfidf_spark", fresh / "tfidf_spark", ignore=shutil.ignore_patterns("*.nb?"))
    cold = process(cli("index", example, "-o", index), index, env=os.environ | {"PYTHONPATH": str(fresh)}, cwd=fresh)
    print_row("The same, first after an install", cold, *empty)
    print_row("`--help`", process(cli("--help"), repeats=3))
    print_row("`info`", process(cli("info", index), repeats=3))
    print_row("A usage error", process(cli("index", example, "-o", index, "--min-df", "-1"), repeats=3, status=2))
    print_row("The worked example on Spark", bench.time_index(example, master="local[*]"), *empty)


def scale(bench: Bench) -> None:
    """Without a large corpus, ten copies of the corpus stand in, and the vocabulary stays the same."""
    once, folder = bench.time_index(bench.corpus), remove(bench.work / "large")
    for copy in range(0 if bench.large else 10):
        shutil.copytree(bench.corpus, folder / str(copy))
    large = bench.time_index(bench.large or folder, repeats=1)
    print_row(f"Ten times the corpus, {json.loads(large.stdout)['terms']:,} terms", large, "our time for it once", once)
    once, large = bench.time_submit(bench.corpus, 2), bench.time_submit(bench.large or folder, 1)
    print_row("The same through spark-submit", large, "its time for the corpus once", once)
    for megabytes, options in [(500, {"min_df": 2}), (165, {})]:
        measured = bench.time_index(generate("unique", megabytes, remove(folder)), repeats=1, **options)
        summary = json.loads(measured.stdout)
        print_row(f"{summary['terms']:,} terms kept, {summary['unknown_tokens']:,} tokens pruned", measured)
    giant = bench.write([" ".join(bench.head(500_000)["text"].to_pylist())[:100_000_000]])
    for options in ({}, {"ngram_range": (1, 2)}):
        print_row(f"One document of 100 MB {options or ''}", bench.time_index(giant, repeats=1, **options))
    remove(folder)


CASES = [interfaces, shapes, frame_shapes, options, korean, formats, small, scale, update]
