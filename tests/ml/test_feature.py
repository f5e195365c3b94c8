import copy
import pickle
from collections import Counter

import numpy as np
import pytest
from chispa import assert_df_equality
from hypothesis import example, given, settings
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder

from tests.support import EXAMPLE, corpora, option_sets, reference, write_parquet
from tfidf_spark import TfidfVectorizer, UserError, build_index
from tfidf_spark.ml import Tfidf, TfidfModel
from tfidf_spark.ml.params import param_name


def frame_of(spark, texts):
    return spark.createDataFrame(
        [(row, text, float(row % 2)) for row, text in enumerate(texts)], "id long, text string, label double"
    )


def assert_vectors(frame, expected):
    actual = [row.features.toArray() for row in sorted(frame.collect())]
    np.testing.assert_allclose(actual, expected.toarray(), rtol=0, atol=1e-12)


@settings(max_examples=25)
@given(texts=corpora, options=option_sets())
@example(texts=["aa bb", "aa cc", None], options={"max_df": 1})
@example(texts=["aa bb", "aa cc"], options={"max_df": 1.0})
@example(texts=["aa aa aa bb", "bb cc"], options={"binary": True, "max_features": 1})
@example(texts=["ACME™ acmetm"], options={"strip_accents": "unicode", "token_pattern": r"(\w\w+)\b"})
@example(texts=["zz yy xx", "ww"], options={"max_features": 2})
def test_equals_scikit_learn(spark, texts, options):
    estimator, expected = (
        Tfidf(**{param_name(name): value for name, value in options.items()}),
        reference(texts, **options),
    )
    frame = frame_of(spark, texts)
    if expected is None:
        with pytest.raises(UserError, match=r"(?i)no terms"):
            estimator.fit(frame)
        return
    model = estimator.fit(frame)
    assert model.vocabulary == list(expected.get_feature_names_out())
    assert_vectors(model.transform(frame), expected.transform([text or "" for text in texts]))


def test_other_columns_are_preserved(spark):
    columns = [
        "*",
        "timestamp'2024-05-01 12:00:00' as `a.time`",
        "map('k', array(1.5)) as nested",
        "cast(null as int) as nothing",
    ]
    frame = frame_of(spark, EXAMPLE).selectExpr(*columns).withMetadata("label", {"unit": "x"})
    once = Tfidf(outputCol="first").fit(frame).transform(frame)
    twice = Tfidf(analyzer="char").fit(once).transform(once)
    assert_df_equality(twice.drop("features"), once)
    assert_df_equality(once.drop("first"), frame)


def test_pipeline_cross_validation_save_and_load(spark, tmp_path):
    frame = frame_of(spark, ["bad dull film", "good fine film"] * 10)
    tfidf = Tfidf(inputCol="text", outputCol="features", maxDF=1.0, ngramRange=(1, 2), stopWords=["fine"])
    pipeline = Pipeline(stages=[tfidf, LogisticRegression(maxIter=3)])
    grid = ParamGridBuilder().addGrid(tfidf.minDF, [1.0, 1]).build()
    validated = CrossValidator(
        estimator=pipeline, estimatorParamMaps=grid, evaluator=BinaryClassificationEvaluator(), numFolds=2, seed=1
    ).fit(frame)
    assert validated.avgMetrics == [0.5, 1.0]
    validated.bestModel.save(str(tmp_path / "model"))
    assert_df_equality(PipelineModel.load(str(tmp_path / "model")).transform(frame), validated.transform(frame))
    tfidf.setMinDF(1).save(str(tmp_path / "estimator"))
    assert not Tfidf.load(str(tmp_path / "estimator")).settings().differences(tfidf.settings())


def test_models_from_an_index_and_from_scikit_learn(spark, tmp_path):
    options = {"min_df": 2, "sublinear_tf": True}
    fitted, index = (
        reference(EXAMPLE, **options),
        build_index(write_parquet(tmp_path / "a.parquet", EXAMPLE), tmp_path / "index", **options),
    )
    for model in (
        TfidfModel.fromIndex(index.location),
        TfidfModel.fromSklearn(fitted),
        TfidfModel.fromSklearn(TfidfVectorizer(**options).fit(EXAMPLE)),
    ):
        assert_vectors(model.transform(frame_of(spark, EXAMPLE)), fitted.transform(EXAMPLE))
    with pytest.raises(UserError, match="function"):
        TfidfModel.fromSklearn(reference(EXAMPLE, analyzer=str.split))


def test_a_stream(spark, tmp_path):
    write_parquet(tmp_path / "in/a.parquet", EXAMPLE)
    stream = spark.readStream.schema("id long, text string").parquet(str(tmp_path / "in"))
    vectors = Tfidf().fit(frame_of(spark, EXAMPLE)).transform(stream)
    vectors.writeStream.format("memory").queryName("streamed").trigger(availableNow=True).start().awaitTermination()
    assert_vectors(spark.table("streamed"), reference(EXAMPLE).transform(EXAMPLE))


def test_mistakes_are_named(spark):
    frame = frame_of(spark, EXAMPLE)
    for attempt, message in [
        (lambda: Tfidf(minDF=0), "min_df"),
        (lambda: Tfidf(min_df=2), "minDF"),
        (lambda: Tfidf(inputCol="id").fit(frame), "not text"),
        (lambda: Tfidf().fit(frame.limit(0)), "no documents"),
        (lambda: Tfidf(outputCol="label").fit(frame).transform(frame), "already has"),
    ]:
        with pytest.raises(UserError, match=message):
            attempt()


def test_columns_keep_their_identity(spark):
    frame = frame_of(spark, EXAMPLE)
    model = Tfidf().fit(frame)
    assert [row.id for row in model.transform(frame).select(frame["id"]).collect()] == [0, 1, 2]
    assert_vectors(model.transform(frame.alias("a")).select("a.id", "features"), reference(EXAMPLE).transform(EXAMPLE))
    assert model.transform(frame).schema["features"].metadata == {"ml_attr": {"num_attrs": len(model.vocabulary)}}


def test_a_model_has_getters_and_can_be_copied_after_use(spark):
    frame = frame_of(spark, EXAMPLE)
    model = Tfidf(minDF=2, ngramRange=(1, 2)).fit(frame)
    expected = model.transform(frame)
    for each in (copy.deepcopy(model), pickle.loads(pickle.dumps(model)), model.copy()):
        assert (each.getMinDF(), each.getNgramRange(), each.getNorm()) == (2, (1, 2), "l2")
        assert_df_equality(each.transform(frame), expected)


def test_arrays_of_tokens_count_as_in_mllib(spark, tmp_path):
    rows = [(0, ["New York", "a", "A", "a"]), (1, []), (2, ["한국어", "", "a"])]
    frame = spark.createDataFrame(rows, "id long, text array<string>")
    model = Tfidf(useIDF=False, norm=None).fit(frame)
    counts = [
        dict(zip(model.vocabulary, row.features.toArray(), strict=True)) for row in model.transform(frame).collect()
    ]
    assert [+Counter(each) for each in counts] == [Counter(tokens) for _, tokens in rows]
    assert build_index(frame, tmp_path).vocabulary == model.vocabulary == ["", "A", "New York", "a", "한국어"]
    gaps = spark.createDataFrame([(0, None), (1, [None, "a"])], frame.schema)
    assert [row.features.numNonzeros() for row in model.transform(gaps).collect()] == [0, 1]


def test_a_model_too_large_for_a_plan(spark, tmp_path):
    frame = spark.range(0, 80_000, 1, 2).selectExpr("id", "concat('word', id) as text")
    Tfidf().fit(frame).save(str(tmp_path / "model"))
    model = TfidfModel.load(str(tmp_path / "model"))
    (row,) = model.transform(frame.where("id = 77777")).collect()
    assert [model.vocabulary[column] for column in row.features.indices] == ["word77777"]


def test_straight_from_parquet_that_has_vectors_already(spark, tmp_path):
    model = Tfidf().fit(frame := frame_of(spark, EXAMPLE))
    model.transform(frame).withColumnRenamed("features", "earlier").write.parquet(str(tmp_path / "first"))
    again = model.transform(spark.read.parquet(str(tmp_path / "first")))
    assert [row.features == row.earlier for row in again.collect()] == [True] * 3
    assert_vectors(again.select("id", "features"), reference(EXAMPLE).transform(EXAMPLE))
