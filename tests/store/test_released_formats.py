"""format_1/ holds an index, a model and pickles as the first release wrote them. Never write them again."""

import pickle
import shutil
import warnings
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from tests.support import EXAMPLE, assert_equals_sklearn, assert_same_matrix, reference
from tfidf_spark import Index, TfidfVectorizer, build_index
from tfidf_spark.ml import TfidfModel

STORED = Path(__file__).with_name("format_1")
FITTED = reference(EXAMPLE, stop_words=["very"])


def test_an_index_opens_and_updates(executor, cli, tmp_path):
    index = Index.open(shutil.copytree(STORED / "index", tmp_path / "index"))
    assert cli("verify", index.location).status == 0
    assert_equals_sklearn(index, EXAMPLE, FITTED)
    assert_same_matrix(index.transform(EXAMPLE), index.to_scipy())
    assert [(hit["id"], hit["label"]) for hit in index.search("lemon")] == [(2, "k")]
    frame = pa.table({"id": [0, 1, 2], "text": EXAMPLE, "label": ["k"] * 3})
    updated = build_index(frame, index.location)
    assert (updated.version, updated.model_id, updated.info["drift"]["ids_changed"]) == (2, index.model_id, 0)


def test_a_model_loads(spark):
    vectors = TfidfModel.load(str(STORED / "model")).transform(spark.createDataFrame([EXAMPLE[:1]], ["text"]))
    np.testing.assert_allclose(
        [vectors.first().features.toArray()], FITTED.transform(EXAMPLE[:1]).toarray(), atol=1e-12
    )


def unpickled(name):
    with warnings.catch_warnings(action="ignore"):  # scikit-learn's, about its own version
        return pickle.loads((STORED / f"pickles/{name}.pickle").read_bytes())


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("fitted", {"stop_words": ["very"]}),
        ("used", {"stop_words": ["very"]}),
        ("index", {"stop_words": ["very"]}),
        ("bm25", {"weighting": "bm25"}),
        ("hashed", {"hash_features": 16}),
        ("stemmed", {"stemmer": "english"}),
        ("exported", {"stemmer": "english"}),
    ],
)
def test_pickles_load_and_can_be_stored_again(name, options):
    expected = TfidfVectorizer(**options).fit(EXAMPLE).transform(EXAMPLE)
    for loaded in (unpickled(name), pickle.loads(pickle.dumps(unpickled(name)))):
        assert_same_matrix(loaded.transform(EXAMPLE), expected)


def test_pickles_of_an_unfitted_vectorizer_and_of_a_stage():
    assert_same_matrix(unpickled("unfitted").fit_transform(EXAMPLE), FITTED.transform(EXAMPLE))
    assert unpickled("stage").vocabulary == list(FITTED.get_feature_names_out())
