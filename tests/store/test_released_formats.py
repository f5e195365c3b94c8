"""Each format_N/ holds files as the first release with that format wrote them. Never write them again."""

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
needs_numpy_2 = pytest.mark.skipif(np.__version__ < "2", reason="NumPy 1 cannot read the pickles of NumPy 2")


def test_an_index_opens_and_updates(executor, cli, tmp_path):
    index = Index.open(shutil.copytree(STORED / "index", tmp_path / "index"))
    assert cli("verify", index.location).status == 0
    assert_equals_sklearn(index, EXAMPLE, FITTED)
    assert_same_matrix(index.transform(EXAMPLE), index.to_scipy())
    assert [(hit["id"], hit["label"]) for hit in index.search("lemon")] == [(2, "k")]
    frame = pa.table({"id": [0, 1, 2], "text": EXAMPLE, "label": ["k"] * 3})
    updated = build_index(frame, index.location)
    assert (updated.version, updated.model_id, updated.info["drift"]["ids_changed"]) == (2, index.model_id, 0)


def test_an_index_of_format_2_opens_and_updates(executor, cli, tmp_path):
    """Version 1 is a purged feed. Version 2 adds a file that replaces id 1, and one with a tombstone for id 4."""
    index = Index.open(shutil.copytree(STORED.with_name("format_2") / "index", tmp_path / "index"))
    assert cli("verify", index.location).status == 0
    assert_equals_sklearn(index, [EXAMPLE[id] for id in index.ids])
    assert sorted(index.columns.to_pylist(), key=lambda row: row["id"]) == [{"id": id, "price": 1.5} for id in range(3)]
    changes = index.changes(since=1).select(["id", "change"]).sort_by("id").to_pydict()
    assert changes == {"id": [0, 1, 2, 4], "change": ["changed", "changed", "changed", "removed"]}
    assert cli("rollback", index.location).status == 0
    assert sorted(Index.open(index.location).ids) == [0, 1, 2, 4]
    frame = pa.table({"id": [0, 1, 2], "text": EXAMPLE, "price": [1.5] * 3, "at": [9] * 3, "gone": [False] * 3})
    assert build_index(frame, index.location).model_id == index.model_id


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
@needs_numpy_2
def test_pickles_load_and_can_be_stored_again(name, options):
    expected = TfidfVectorizer(**options).fit(EXAMPLE).transform(EXAMPLE)
    for loaded in (unpickled(name), pickle.loads(pickle.dumps(unpickled(name)))):
        assert_same_matrix(loaded.transform(EXAMPLE), expected)


@needs_numpy_2
def test_pickles_of_an_unfitted_vectorizer_and_of_a_stage():
    assert_same_matrix(unpickled("unfitted").fit_transform(EXAMPLE), FITTED.transform(EXAMPLE))
    assert unpickled("stage").vocabulary == list(FITTED.get_feature_names_out())
