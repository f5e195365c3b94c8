"""What we are measured against. Each is a whole process, from Parquet (id, text) to Parquet.

python -m benchmarks.peers NAME INPUT OUTPUT [ARGUMENT...]
"""

import os
import sys
from pathlib import Path
from typing import Any


def files_of(corpus: str | Path) -> list[str]:
    return sorted(map(str, Path(corpus).glob("*.parquet"))) if Path(corpus).is_dir() else [str(corpus)]


def _read(corpus: str) -> Any:
    import pyarrow.parquet as pq

    return pq.read_table(files_of(corpus), columns=["id", "text"])


def spark_session() -> Any:
    from pyspark.sql import SparkSession

    os.environ["PYSPARK_PYTHON"] = sys.executable
    conf = {
        "spark.driver.memory": "12g",
        "spark.driver.maxResultSize": "0",
        "spark.driver.extraJavaOptions": "-XX:+UseParallelGC",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": str(os.cpu_count()),
        "spark.sql.files.minPartitionNum": str(2 * os.cpu_count()),  # whole waves
        "spark.hadoop.parquet.enable.dictionary": "false",
        "spark.sql.parquet.compression.codec": "none",
    }
    return SparkSession.builder.master("local[*]").config(map=conf).getOrCreate()


def scikit_learn(corpus: str, output: str) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq
    from sklearn.feature_extraction.text import TfidfVectorizer

    table, vectorizer = _read(corpus), TfidfVectorizer()
    matrix = vectorizer.fit_transform(text or "" for chunk in table["text"].chunks for text in chunk.to_pylist())
    lists = [pa.LargeListArray.from_arrays(matrix.indptr, entries) for entries in (matrix.indices, matrix.data)]
    os.mkdir(output)
    vectors = pa.table([table["id"], *lists], ["id", "indices", "values"])
    pq.write_table(vectors, f"{output}/vectors.parquet", compression="none", use_dictionary=False)
    pq.write_table(pa.table({"term": vectorizer.get_feature_names_out()}), f"{output}/terms.parquet")


def _mllib(corpus: str, output: str, counter: Any) -> None:
    from pyspark.ml import Pipeline
    from pyspark.ml.feature import IDF, Normalizer, RegexTokenizer

    frame = spark_session().read.parquet(corpus)
    stages = [
        RegexTokenizer(inputCol="text", outputCol="words", pattern=r"(?U)\w\w+", gaps=False),
        counter().setInputCol("words").setOutputCol("counts"),
        IDF(inputCol="counts", outputCol="weights"),
        Normalizer(inputCol="weights", outputCol="features"),
    ]
    Pipeline(stages=stages).fit(frame).transform(frame).select("id", "features").write.parquet(output)


def mllib(corpus: str, output: str) -> None:
    from pyspark.ml.feature import CountVectorizer

    _mllib(corpus, output, lambda: CountVectorizer(vocabSize=2**31 - 1))


def mllib_hashing(corpus: str, output: str) -> None:
    from pyspark.ml.feature import HashingTF

    _mllib(corpus, output, lambda: HashingTF(numFeatures=2**20))


def polars(corpus: str, output: str) -> None:
    """Terms become integers at once, and counting is a sort within each row and a run-length encoding.

    That is quicker than grouping by document and term. Its `\\w` differs from Python's in a few characters.
    """
    import polars as pl

    words = pl.col("text").str.to_lowercase().str.extract_all(r"\w\w+").cast(pl.List(pl.Categorical))
    documents = pl.scan_parquet(files_of(corpus)).select("id", words=words).collect(engine="streaming")
    frequencies = documents.lazy().select(term=pl.col("words").to_physical().list.unique()).explode("term").drop_nulls()
    vocabulary = (
        frequencies.group_by("term").len("df")
        .with_columns(name=pl.col("term").cat.to(pl.Categorical).cast(pl.String))
        .sort("name").with_row_index("index")
        .with_columns(idf=((1 + len(documents)) / (1 + pl.col("df"))).log() + 1)
        .collect(engine="streaming")
    )  # fmt: skip
    column_of = pl.zeros(vocabulary["term"].max() + 1, pl.UInt32, eager=True).scatter(
        vocabulary["term"], vocabulary["index"]
    )
    os.mkdir(output)

    def weigh(start: int) -> Any:
        part = documents.slice(start, 50_000).lazy().with_row_index("row").explode("words").drop_nulls("words")
        key = pl.col("row").cast(pl.UInt64) * 2**32 + pl.lit(column_of).gather(pl.col("words").to_physical())
        runs = part.select(run=key.sort().rle()).unnest("run")
        entries = runs.select("len", row=pl.col("value") // 2**32, index=(pl.col("value") % 2**32).cast(pl.UInt32))
        weight = pl.col("len") * pl.lit(vocabulary["idf"]).gather(pl.col("index"))
        rows = entries.with_columns(pl.col("row").set_sorted(), weight=weight).group_by("row", maintain_order=True)
        vectors = rows.agg("index", "weight", norm=(pl.col("weight") ** 2).sum().sqrt())
        ids = pl.lit(documents["id"]).gather(pl.col("row") + start).alias("id")
        return vectors.select(ids, "index", pl.col("weight") / pl.col("norm"))

    def write(start: int) -> None:
        weigh(start).collect().write_parquet(f"{output}/{start}.parquet", compression="uncompressed", statistics=False)

    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(write, range(0, len(documents), 50_000)))


def polars_grouped(corpus: str, output: str) -> None:
    """The usual way: explode, group by document and term, and join the IDF."""
    import polars as pl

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


def floor(corpus: str, output: str, nonzeros: str = "0") -> None:
    """No TF-IDF at all: start Spark as we do, read the text, and write vectors of the result's size."""
    from tfidf_spark.spark.jvm import Launch
    from tfidf_spark.spark.session import spark_context

    files = files_of(corpus)

    def copy(number: int) -> None:
        import numpy as np
        import pyarrow as pa
        import pyarrow.parquet as pq

        for _ in pq.ParquetFile(files[number]).iter_batches(8192, use_threads=False):
            pass
        offsets, entries = (
            np.arange(0, 2**20 + 1, 32, dtype=np.int32),
            (np.arange(2**20, dtype=np.int32), np.ones(2**20)),
        )
        block = pa.table([pa.ListArray.from_arrays(offsets, values) for values in entries], ["indices", "values"])
        options = {"compression": "none", "use_dictionary": False, "write_statistics": False}
        with pq.ParquetWriter(f"{output}/{number}.parquet", block.schema, **options) as writer:
            for _ in range(round(int(nonzeros) / len(files) / 2**20)):
                writer.write_table(block)

    os.mkdir(output)
    spark_context(Launch(quiet=True)).parallelize(range(len(files)), len(files)).foreach(copy)


def empty_job(_: str, output: str) -> None:
    from pyspark import SparkContext

    os.environ["PYSPARK_PYTHON"] = sys.executable
    SparkContext("local[*]").parallelize([0], 1).foreach(id)


def estimator(corpus: str, output: str) -> None:
    from tfidf_spark.ml import Tfidf

    frame = spark_session().read.parquet(corpus)
    Tfidf().fit(frame).transform(frame).select("id", "features").write.parquet(output)


def dataframe(corpus: str, output: str) -> None:
    from tfidf_spark import build_index

    build_index(spark_session().read.parquet(corpus), output)


def _stored_vectors(index: str) -> tuple[Any, Any]:
    """With pyarrow alone, as a user of the peer would."""
    import pyarrow.parquet as pq
    from scipy.sparse import csr_matrix

    table = pq.read_table(f"{index}/current/vectors")
    _, size, indices, values = table["features"].combine_chunks().flatten()
    arrays = (array.to_numpy().copy() for array in (values.flatten(), indices.flatten(), indices.offsets))
    return table["id"], csr_matrix(tuple(arrays), (len(table), size[0].as_py()))


def sparse_dot_topn(index: str, output: str, min_score: str) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq
    from sparse_dot_topn import sp_matmul_topn

    ids, matrix = _stored_vectors(index)
    best = sp_matmul_topn(
        matrix, matrix.T.tocsr(), 11, float(min_score) or None, sort=True, n_threads=os.cpu_count()
    ).tocoo()
    pq.write_table(pa.table({"id": ids.take(best.row), "neighbor_id": ids.take(best.col), "score": best.data}), output)


def polars_keywords(index: str, output: str) -> None:
    import polars as pl

    terms = pl.read_parquet(f"{index}/current/vocabulary/*.parquet")["term"]
    order = pl.col("values").list.eval(pl.element().arg_sort(descending=True).head(10))
    vectors = pl.scan_parquet(f"{index}/current/vectors/*.parquet").unnest("features").with_columns(order=order)
    top = vectors.select("id", pl.col("indices", "values").list.gather("order")).explode("indices", "values")
    top.select("id", term=pl.lit(terms).gather("indices"), weight="values").sink_parquet(output, compression="snappy")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
