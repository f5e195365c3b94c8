"""format_1/ holds an index and a model as the first release wrote them. Never write them again."""

import shutil
from pathlib import Path

import numpy as np

from tests.support import EXAMPLE, assert_equals_sklearn, assert_same_matrix, reference
from tfidf_spark import Index, build_index
from tfidf_spark.ml import TfidfModel

STORED = Path(__file__).with_name("format_1")
FITTED = reference(EXAMPLE, stop_words=["very"])


def test_an_index_opens_and_updates(spark, cli, tmp_path):
    index = Index.open(shutil.copytree(STORED / "index", tmp_path / "index"))
    assert cli("verify", index.location).status == 0
    assert_equals_sklearn(index, EXAMPLE, FITTED)
    assert_same_matrix(index.transform(EXAMPLE), index.to_scipy())
    assert [(hit["id"], hit["label"]) for hit in index.search("lemon")] == [(2, "k")]
    frame = spark.createDataFrame([(row, text, "k") for row, text in enumerate(EXAMPLE)], ["id", "text", "label"])
    updated = build_index(frame, index.location)
    assert (updated.version, updated.model_id, updated.info["drift"]["ids_changed"]) == (2, index.model_id, 0)


def test_a_model_loads(spark):
    vectors = TfidfModel.load(str(STORED / "model")).transform(spark.createDataFrame([EXAMPLE[:1]], ["text"]))
    np.testing.assert_allclose(
        [vectors.first().features.toArray()], FITTED.transform(EXAMPLE[:1]).toarray(), atol=1e-12
    )
