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
