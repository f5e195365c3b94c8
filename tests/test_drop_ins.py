"""CountVectorizer, HashingVectorizer and TfidfTransformer, and the ways in which all four classes are exported."""

import pickle

import numpy as np
import pytest
import skops.io
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_matrix
from sklearn.feature_extraction import text
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import tfidf_spark
from tests.support import EXAMPLE, assert_same_matrix, corpora, made_up_texts, option_sets, reference
from tfidf_spark import CountVectorizer, HashingVectorizer, TfidfTransformer, TfidfVectorizer, UserError
from tfidf_spark.scikit_learn.models import from_sklearn

pytestmark = pytest.mark.filterwarnings("ignore:Your stop_words")
TEXTS, OTHERS = made_up_texts(200), made_up_texts(30, 1, 900)
LABELS = [len(each) % 2 for each in TEXTS]


def taken_by(kind, options):
    return {name: value for name, value in options.items() if name in kind().get_params()}


def assert_same(actual, expected):
    assert (type(actual), actual.dtype) == (type(expected), expected.dtype)
    assert_same_matrix(actual.sorted_indices(), expected)


@settings(max_examples=300)
@given(corpora, corpora, option_sets(), st.sampled_from([np.int64, np.int32, np.float32]))
def test_counts_and_their_weights_equal_scikit_learns(texts, others, options, dtype):
    if not (fitted := reference(texts, **options)):
        return
    counting, weighting = taken_by(CountVectorizer, options) | {"dtype": dtype}, taken_by(TfidfTransformer, options)
    ours, theirs = CountVectorizer(**counting), text.CountVectorizer(**counting, vocabulary=fitted.vocabulary_)
    assert_same(counts := ours.fit_transform(texts), theirs.transform(texts))
    assert_same(other_counts := ours.transform(others), theirs.transform(others))
    assert ours.vocabulary_ == fitted.vocabulary_
    weighers = (kind(**weighting).fit(counts) for kind in (TfidfTransformer, text.TfidfTransformer))
    assert_same(*(weigher.transform(other_counts) for weigher in weighers))


@settings(max_examples=300)
@given(corpora, option_sets(), st.sampled_from([1, 7, 2**20, 2**31 - 2]), st.booleans())
def test_hashing_equals_scikit_learns(texts, options, columns, signed):
    options = taken_by(HashingVectorizer, options) | {"n_features": columns, "alternate_sign": signed}
    assert_same(HashingVectorizer(**options).transform(texts), text.HashingVectorizer(**options).transform(texts))


def test_many_chunks():
    texts = made_up_texts(90_000, words=9000)
    assert_same(HashingVectorizer().fit_transform(iter(texts)), text.HashingVectorizer().transform(texts))
    ours = make_pipeline(CountVectorizer(), TfidfTransformer())
    assert_same(ours.fit_transform(texts), text.TfidfVectorizer().fit_transform(texts))


def test_the_transformer_takes_any_matrix_as_scikit_learn_does():
    ours, theirs = (kind(sublinear_tf=True).fit(np.eye(3)) for kind in (TfidfTransformer, text.TfidfTransformer))
    repeated = csr_matrix(([1, 2, 3], [2, 0, 2], [0, 3]), (1, 3))
    for matrix in (repeated, csr_matrix([[0.5, 0, 2.5]]), np.ones((2, 3))):
        assert_same(ours.transform(matrix), theirs.transform(matrix))
    for matrix in (csr_matrix([[np.nan, 0, 1]]), csr_matrix(np.eye(4))):
        with pytest.raises(ValueError, match=r"NaN|4 features"):
            ours.transform(matrix)


def pipelines():
    for steps in (
        [TfidfVectorizer()],
        [CountVectorizer(min_df=2), TfidfTransformer()],
        [HashingVectorizer(n_features=64)],
    ):
        yield make_pipeline(*steps, LogisticRegression()).fit(TEXTS, LABELS)


@pytest.mark.parametrize(
    "options", [{}, {"tokenizer": "cjk"}, {"stemmer": "german", "stop_words": "german", "ngram_range": (1, 2)}]
)
@pytest.mark.parametrize("kind", [TfidfVectorizer, CountVectorizer, HashingVectorizer])
def test_to_sklearn_gives_the_plain_class(kind, options):
    ours = kind(**options).fit(TEXTS)
    plain = pickle.loads(pickle.dumps(ours.to_sklearn()))
    assert type(plain) is getattr(text, kind.__name__)
    assert_same(ours.transform(OTHERS), plain.transform(OTHERS))
    assert options or b"tfidf_spark" not in pickle.dumps(plain)


def test_skops_and_mlflow_keep_the_predictions(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("DO_NOT_TRACK", "true")
    import mlflow.sklearn

    for number, pipeline in enumerate(pipelines()):
        stored = skops.io.dumps(pipeline)
        trusted = skops.io.get_untrusted_types(data=stored)
        assert all(name.startswith("tfidf_spark.") for name in trusted)
        mlflow.sklearn.save_model(pipeline, tmp_path / str(number), pip_requirements=[], skops_trusted_types=trusted)
        for copy in (skops.io.loads(stored, trusted), mlflow.sklearn.load_model(str(tmp_path / str(number)))):
            np.testing.assert_array_equal(copy.predict_proba(OTHERS), pipeline.predict_proba(OTHERS))


@pytest.mark.parametrize("steps", [[TfidfVectorizer], [CountVectorizer, TfidfTransformer]])
def test_onnx_keeps_the_predictions(steps):
    onnxruntime = pytest.importorskip("onnxruntime", reason="`make test-oldest` runs this")
    from skl2onnx import to_onnx
    from skl2onnx.common.data_types import StringTensorType

    texts = [each.replace("I ", "").replace(" a ", " ").lower() for each in EXAMPLE]
    pipeline = make_pipeline(*(kind() for kind in steps), LogisticRegression()).fit(texts, [0, 1, 1])
    plain = make_pipeline(*(step.to_sklearn() for step in pipeline[:-1]), pipeline[-1])
    options = {"zipmap": False}, {"locale": "C"}
    model = to_onnx(
        plain,
        initial_types=[("text", StringTensorType([None]))],
        options={id(plain[-1]): options[0], id(plain[0]): options[1]},
    )
    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(model.SerializeToString())
    np.testing.assert_allclose(
        session.run(None, {"text": np.array(texts)})[1], pipeline.predict_proba(texts), atol=1e-6
    )


@pytest.mark.parametrize("module", [text, tfidf_spark])
def test_a_pipeline_of_counter_and_transformer_becomes_a_model(module):
    for counter in (
        module.CountVectorizer(binary=True, min_df=2),
        module.HashingVectorizer(n_features=97, alternate_sign=False, norm=None),
    ):
        pipeline = make_pipeline(counter, module.TfidfTransformer(sublinear_tf=True, norm="l1")).fit(TEXTS)
        model = from_sklearn(pipeline)
        assert_same_matrix(model.transform(OTHERS).to_scipy(model.size), pipeline.transform(OTHERS))
    with pytest.raises(UserError, match="alternate_sign=False"):
        from_sklearn(make_pipeline(module.HashingVectorizer(), module.TfidfTransformer()))
    with pytest.raises(UserError, match="got TfidfVectorizer, LogisticRegression"):
        from_sklearn(make_pipeline(module.TfidfVectorizer(), LogisticRegression()))
