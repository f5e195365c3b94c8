"""MLlib, and our own front ends for DataFrames in the same session as MLlib's."""

import os
import sys
from typing import Any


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
