import csv
import datetime
import decimal
from dataclasses import replace

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from chispa import assert_approx_df_equality, assert_df_equality
from hypothesis import example, given, settings
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import functions

from tests.support import (
    EXAMPLE,
    EXAMPLE_WEIGHTS,
    TINY,
    assert_equals_sklearn,
    corpora,
    made_up_texts,
    option_sets,
    reference,
    write_parquet,
)
from tfidf_spark import UserError, build_index
from tfidf_spark.work_sizes import WorkSizes

pytestmark = pytest.mark.usefixtures("executor")


@settings(max_examples=50)
@given(corpora, option_sets())
@example(["aa bb", "aa cc"], {"max_df": 1})
@example(["aa bb", "aa cc"], {"max_df": 1.0})
@example(["aa aa aa bb", "bb cc"], {"binary": True, "max_features": 1})
@example(["ACME™ acmetm", "İ ΟΔΟΣ x² \0"], {"strip_accents": "unicode", "token_pattern": r"(\w\w)\w*"})
@example(["zz yy xx", "ww"], {"max_features": 2})
def test_equals_scikit_learn(tmp_path_factory, texts, options):
    folder = tmp_path_factory.mktemp("job")
    corpus = write_parquet(folder / "a.parquet", texts, row_group_size=2)
    work_sizes = replace(TINY, shard_bytes=30_000)
    if reference(texts, **options):
        assert_equals_sklearn(build_index(corpus, folder / "index", work_sizes=work_sizes, **options), texts, **options)
    else:
        with pytest.raises(UserError, match=r"(?i)no terms"):
            build_index(corpus, folder / "index", work_sizes=work_sizes, **options)


def test_the_bits_do_not_depend_on_how_the_work_is_cut(spark, tmp_path):
    texts = [*made_up_texts(700), None, "w1 " * 300]
    for start in range(0, len(texts), 250):
        part = texts[start : start + 250]
        write_parquet(tmp_path / f"in/{start:04}.parquet", part, range(start, start + len(part)), 20)
    frame = spark.createDataFrame(list(enumerate(texts)), "id long, text string")
    ways = [
        (tmp_path / "in", None),
        (tmp_path / "in", TINY),
        (frame.coalesce(1), None),
        (frame.repartitionByRange(7, "id").sortWithinPartitions("id"), TINY),
    ]
    indexes = [
        build_index(source, tmp_path / str(way), work_sizes=work_sizes, max_features=120)
        for way, (source, work_sizes) in enumerate(ways)
    ]
    assert_equals_sklearn(indexes[0], texts, max_features=120)
    assert indexes[1].info["segments"] > 3
    for index in indexes:
        assert (index.ids, index.model_id, index.info["null_texts"]) == (
            list(range(len(texts))),
            indexes[0].model_id,
            1,
        )
        assert index.to_scipy().data.tobytes() == indexes[0].to_scipy().data.tobytes()


def test_spark_pyarrow_and_duckdb_read_the_same_vectors(spark, tmp_path):
    index = build_index(
        write_parquet(tmp_path / "a.parquet", EXAMPLE, label=[0.0, 0.0, 1.0]), tmp_path / "index", keep="label"
    )
    folder = str(tmp_path / "index/current/vectors")
    vectors, vocabulary = spark.read.parquet(folder), spark.read.parquet(index.info["vocabulary"])
    assert vectors.schema["features"].dataType == VectorUDT()
    weights = vectors.where("id = 0").select(functions.posexplode(vector_to_array("features")).alias("index", "weight"))
    actual = weights.where("weight > 0").join(vocabulary, "index").select("term", "weight").orderBy("term")
    assert_approx_df_equality(
        actual, spark.createDataFrame(EXAMPLE_WEIGHTS.items(), ["term", "weight"]), 1e-8, ignore_nullable=True
    )
    predicted = LogisticRegression(maxIter=10).fit(vectors).transform(vectors)
    assert_df_equality(
        predicted.select(functions.col("prediction").alias("label")),
        vectors.select("label"),
        ignore_nullable=True,
        ignore_metadata=True,
    )
    first = index.to_scipy()[0]
    expected = {"type": 0, "size": 15, "indices": first.indices.tolist(), "values": first.data.tolist()}
    assert pq.read_table(folder)["features"][0].as_py() == expected
    assert duckdb.execute("select features from read_parquet(?) where id = 0", [f"{folder}/*"]).fetchone() == (
        expected,
    )


def test_kept_columns_reach_spark_with_their_types(spark, tmp_path):
    moment = datetime.datetime(2024, 5, 1, 12)
    kept = {
        "small": pa.array([200], pa.uint8()),
        "huge": pa.array([2**64 - 1], pa.uint64()),
        "when": pa.array([moment], pa.timestamp("ns")),
        "day": [moment.date()],
        "price": [decimal.Decimal("1.50")],
        "tags": [["a", None]],
        "point": [{"x": 1.5}],
        "nothing": [None],
        "kind": pa.array(["k"]).dictionary_encode(),
        "raw": [b"\xff"],
        "pairs": pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int32())),
    }
    index = build_index(write_parquet(tmp_path / "a.parquet", ["aa"], **kept), tmp_path / "index", keep=list(kept))
    row = spark.read.parquet(index.info["vectors"]).first().asDict(True)
    expected = [
        200,
        2**64 - 1,
        moment,
        moment.date(),
        decimal.Decimal("1.50"),
        ["a", None],
        {"x": 1.5},
        None,
        "k",
        b"\xff",
        {"a": 1},
    ]
    assert [row[name] for name in kept] == expected


def test_files_of_several_formats_and_id_types(tmp_path):
    write_parquet(tmp_path / "in/a.parquet", EXAMPLE[:1], [1])
    (tmp_path / "in/b.csv").write_text(f"text,id\n{EXAMPLE[1]},007\n")
    (tmp_path / "in/c.jsonl").write_text(f'{{"id": 1, "text": "{EXAMPLE[2]}"}}')
    files = sorted((tmp_path / "in").iterdir())
    index = build_index(files, tmp_path / "in/index")
    assert_equals_sklearn(index, EXAMPLE)
    assert index.ids == ["1", "007", "1"]
    assert index.info["notes"] == [
        "Rows that repeat an earlier id: 1, such as '1'. All are kept; --upsert keeps the last."
    ]
    assert not build_index(files, tmp_path / "in/index").info["committed"]
    (tmp_path / "in/d.csv").write_text("text\nno id\n")
    with pytest.raises(UserError, match=r"d\.csv has none"):
        build_index([*files, tmp_path / "in/d.csv"], tmp_path / "in/index")


def test_rows_of_a_split_file_are_numbered_through(tmp_path):
    texts = [f"{text} end" for text in made_up_texts(900)]
    (tmp_path / "a b.txt").write_text("\n".join(texts))
    index = build_index(tmp_path / "a b.txt", tmp_path / "index", work_sizes=TINY)
    assert index.ids == [f"a b.txt:{row + 1}" for row in range(900)]
    assert_equals_sklearn(index, texts)


def test_a_table_with_nested_and_dotted_columns(spark, tmp_path):
    rows = [((text,), number) for number, text in enumerate(EXAMPLE)]
    spark.createDataFrame(rows, "review struct<body:string>, `a.b` int").createOrReplaceTempView("reviews")
    index = build_index(None, tmp_path / "index", table="reviews", text_column="review.body", id_column="a.b")
    assert_equals_sklearn(index, EXAMPLE)
    assert index.ids == [0, 1, 2]
    assert build_index(None, tmp_path / "index").version == 2
    with pytest.raises(UserError, match="--table nowhere"):
        build_index(None, tmp_path / "index", table="nowhere")


def test_one_large_csv_file_is_shared_among_tasks(tmp_path):
    texts = [f'{text},\n"{text}"' for text in made_up_texts(600)]
    with (tmp_path / "a.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["text"], *([text] for text in texts)])
    index = build_index(tmp_path / "a.csv", tmp_path / "index", work_sizes=WorkSizes(task_bytes=12_000))
    assert index.info["segments"] > 3
    assert index.ids == [f"a.csv:{row + 1}" for row in range(600)]
    assert_equals_sklearn(index, texts)
