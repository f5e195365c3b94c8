"""Polars. Its `\\w` differs from Python's in a few characters."""

import os
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from benchmarks.peers import files_of

_ROWS_AT_ONCE = 50_000


def tuned(
    corpus: str,
    output: str,
    token_pattern: str = r"\w\w+",
    ngram_range: tuple[int, int] = (1, 1),
    min_df: int = 1,
    pairs: bool = False,
) -> None:
    """Terms become integers at once, and counting is a sort within each row and a run-length encoding.

    That is quicker than grouping by document and term.
    """
    documents = _in_pairs(corpus) if pairs else _tokenized(corpus, token_pattern, bigrams=ngram_range[1] == 2)
    frequencies = documents.lazy().select(term=pl.col("words").to_physical().list.unique()).explode("term").drop_nulls()
    vocabulary = (
        frequencies.group_by("term").len("df").filter(pl.col("df") >= min_df)
        .with_columns(name=pl.col("term").cat.to(pl.Categorical).cast(pl.String))
        .sort("name").with_row_index("index")
        .with_columns(idf=((1 + len(documents)) / (1 + pl.col("df"))).log() + 1)
        .collect(engine="streaming")
    )  # fmt: skip
    _write_vectors(documents, vocabulary, output, pruned=min_df > 1)


def transform(corpus: str, output: str, index: str) -> None:
    vocabulary = pl.read_parquet(f"{index}/current/vocabulary/*.parquet").cast(
        {"term": pl.Categorical, "index": pl.UInt32}
    )
    _write_vectors(_tokenized(corpus), vocabulary.with_columns(pl.col("term").to_physical()), output, pruned=True)


def _scan(corpus: str) -> pl.LazyFrame:
    files = files_of(corpus)
    extension = files[0].removesuffix(".gz").rpartition(".")[2]
    if extension == "txt":
        return pl.scan_lines(files, name="text").with_row_index("id")
    if extension == "json":
        return pl.concat(map(pl.read_json, files)).lazy()
    if extension == "xlsx":
        return pl.read_excel(files[0]).with_row_index("id").lazy()
    if extension == "tsv":
        return pl.scan_csv(files, separator="\t")
    return {"parquet": pl.scan_parquet, "jsonl": pl.scan_ndjson, "csv": pl.scan_csv}[extension](files)


def _tokenized(corpus: str, token_pattern: str = r"\w\w+", bigrams: bool = False) -> pl.DataFrame:
    documents = _scan(corpus).select("id", words=pl.col("text").str.to_lowercase().str.extract_all(token_pattern))
    words = pl.col("words")
    if bigrams:
        words = words.list.concat(words.list.eval(pl.element() + " " + pl.element().shift(-1)).list.drop_nulls())
    return documents.with_columns(words.cast(pl.List(pl.Categorical))).collect(engine="streaming")


def _in_pairs(corpus: str) -> pl.DataFrame:
    """The terms of `--tokenizer cjk`. Matches cannot overlap, so pairs take two passes, one character apart."""
    single, paired = r"\p{Han}가-힣", r"\p{Han}\p{Hangul}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
    text = pl.col("text")
    shifted = text.str.replace_all(rf"[{paired}]([{paired}]*)", " $1")
    parts = [
        text.str.extract_all(rf"[{single}]|[\w--[{paired}]]{{2,}}"),
        *(each.str.extract_all(rf"[{paired}]{{2}}") for each in (text, shifted)),
    ]
    folded = _scan(corpus).select("id", text.str.normalize("NFKC").str.to_lowercase())
    return folded.select("id", words=pl.concat_list(parts).cast(pl.List(pl.Categorical))).collect(engine="streaming")


def _write_vectors(documents: pl.DataFrame, vocabulary: pl.DataFrame, output: str, pruned: bool) -> None:
    last = max(vocabulary["term"].max(), documents["words"].to_physical().list.max().max() if pruned else 0)
    column_of = pl.repeat(None if pruned else 0, last + 1, dtype=pl.UInt32, eager=True)
    column_of = column_of.scatter(vocabulary["term"], vocabulary["index"])
    os.mkdir(output)

    def write(start: int) -> None:
        part = documents.slice(start, _ROWS_AT_ONCE).lazy().with_row_index("row").explode("words").drop_nulls("words")
        key = pl.col("row").cast(pl.UInt64) * 2**32 + pl.lit(column_of).gather(pl.col("words").to_physical())
        runs = part.select(run=(key.drop_nulls() if pruned else key).sort().rle()).unnest("run")
        entries = runs.select("len", row=pl.col("value") // 2**32, index=(pl.col("value") % 2**32).cast(pl.UInt32))
        weight = pl.col("len") * pl.lit(vocabulary["idf"]).gather(pl.col("index"))
        rows = entries.with_columns(pl.col("row").set_sorted(), weight=weight).group_by("row", maintain_order=True)
        vectors = rows.agg("index", "weight", norm=(pl.col("weight") ** 2).sum().sqrt())
        ids = pl.lit(documents["id"]).gather(pl.col("row") + start).alias("id")
        table = vectors.select(ids, "index", pl.col("weight") / pl.col("norm")).collect()
        table.write_parquet(f"{output}/{start}.parquet", compression="uncompressed", statistics=False)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(write, range(0, len(documents), _ROWS_AT_ONCE)))


def grouped(corpus: str, output: str) -> None:
    """The usual way: explode, group by document and term, and join the IDF."""
    documents = pl.scan_parquet(files_of(corpus))
    total = documents.select(pl.len()).collect().item()
    words = documents.select("id", term=pl.col("text").str.to_lowercase().str.extract_all(r"\w\w+")).explode("term")
    terms = words.drop_nulls().with_columns(pl.col("term").cast(pl.Categorical))
    counts = terms.group_by("id", "term").len("tf").collect(engine="streaming")
    vocabulary = counts.group_by("term").len("df").sort(pl.col("term").cast(pl.String)).with_row_index("index")
    weight = pl.col("tf") * (((1 + total) / (1 + pl.col("df"))).log() + 1)
    entries = counts.lazy().join(vocabulary.lazy(), on="term").select("id", "index", weight=weight).sort("id", "index")
    unit = pl.col("weight") / (pl.col("weight") ** 2).sum().sqrt()
    entries.group_by("id", maintain_order=True).agg("index", unit).sink_parquet(output, compression="uncompressed")


def keywords(index: str, output: str) -> None:
    terms = pl.read_parquet(f"{index}/current/vocabulary/*.parquet")["term"]
    order = pl.col("values").list.eval(pl.element().arg_sort(descending=True).head(10))
    vectors = pl.scan_parquet(f"{index}/current/vectors/*.parquet").unnest("features").with_columns(order=order)
    top = vectors.select("id", pl.col("indices", "values").list.gather("order")).explode("indices", "values")
    top.select("id", term=pl.lit(terms).gather("indices"), weight="values").sink_parquet(output, compression="snappy")


def group_keywords(index: str, output: str, by: str) -> None:
    terms = pl.read_parquet(f"{index}/current/vocabulary/*.parquet")["term"]
    vectors = pl.scan_parquet(f"{index}/current/vectors/*.parquet")
    entries = vectors.unnest("features").select(by, "indices", "values").explode("indices", "values").drop_nulls()
    sums = entries.group_by(by, "indices").agg(pl.col("values").sum()).collect(engine="streaming")
    sizes = vectors.group_by(by).len("size").collect()
    own, others = pl.col("values"), pl.col("values").sum().over("indices") - pl.col("values")
    weight = own / pl.col("size") - others / (sizes["size"].sum() - pl.col("size"))
    top = sums.join(sizes, by).with_columns(weight=weight).group_by(by)
    top = top.agg(pl.col("indices", "weight").top_k_by("weight", 10)).explode("indices", "weight")
    top.select(by, "weight", term=pl.lit(terms).gather("indices")).write_parquet(output)
