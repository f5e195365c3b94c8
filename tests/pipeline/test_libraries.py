"""A model is used only with the versions of the stemmer and the segmenter that made its terms."""

import json
import pickle
import zlib
from importlib.metadata import version

import pyarrow.parquet as pq
import pytest

from tests.support import EXAMPLE, assert_same_matrix, write_parquet
from tfidf_spark import Index, TfidfVectorizer, UserError, build_index

INSTALLED = f"PyStemmer {version('PyStemmer')}"
ADVICE = "pip install PyStemmer==2.0.1"


def restamp(index, old, new):
    """As if the last version had been built with another library."""
    path = max((index / "manifests").iterdir())
    manifest = json.loads(path.read_text())
    assert old in manifest["analysis_stamp"]
    manifest["analysis_stamp"] = manifest["analysis_stamp"].replace(old, new)
    del manifest["crc32"]
    path.write_text(json.dumps(manifest | {"crc32": zlib.crc32(json.dumps(manifest, sort_keys=True).encode())}))


@pytest.fixture
def older(tmp_path):
    build_index(write_parquet(tmp_path / "a.parquet", EXAMPLE), tmp_path / "index", stemmer="english")
    restamp(tmp_path / "index", INSTALLED, "PyStemmer 2.0.1")
    return tmp_path / "index"


def test_commands_that_analyze_text_are_refused_and_others_work(cli, older, tmp_path):
    corpus, out = tmp_path / "a.parquet", tmp_path / "out"
    for arguments in [
        ("search", older, "homes"),
        ("explain", older, "--text", "homes"),
        ("transform", older, corpus, "-o", out),
        ("similar", older, "--to", corpus, "-o", out),
        ("index", corpus, "-o", older, "--freeze"),
    ]:
        cli(*arguments).assert_refused(ADVICE, INSTALLED, "--no-freeze")
    for arguments in [("explain", older, "--id", 0), ("keywords", older, "-o", out), ("verify", older)]:
        assert cli(*arguments).status == 0


def test_python_objects_and_their_pickles_are_refused(older):
    index = Index.open(older)
    for model in (index, pickle.loads(pickle.dumps(index))):
        with pytest.raises(UserError, match=ADVICE):
            model.transform(["homes"])


def test_pickles_record_the_version(tmp_path):
    index = build_index(write_parquet(tmp_path / "a.parquet", EXAMPLE), tmp_path / "index", stemmer="english")
    installed = version("PyStemmer").encode()
    other = b"0" * len(installed)
    for model in (TfidfVectorizer(stemmer="english").fit(EXAMPLE), index.to_sklearn()):
        loaded = pickle.loads(pickle.dumps(model).replace(installed, other))
        with pytest.raises(UserError, match=f"PyStemmer=={other.decode()}"):
            loaded.transform(["homes"])


def test_a_saved_stage_records_the_version(spark, older, tmp_path):
    from tfidf_spark.ml import TfidfModel

    TfidfModel.fromIndex(older).save(str(tmp_path / "stage"))
    with pytest.raises(UserError, match=ADVICE):
        TfidfModel.load(str(tmp_path / "stage")).transform(spark.createDataFrame([["homes"]], ["text"])).collect()


def test_an_update_makes_another_model_once(older, tmp_path):
    before = Index.open(older).model_id
    updated = build_index(tmp_path / "a.parquet", older)
    assert (updated.info["drift"]["model_changed"], updated.info["files_read"]) == (True, 1)
    assert updated.model_id != before
    assert updated.search("homes")
    assert build_index(tmp_path / "a.parquet", older, full=True).model_id == updated.model_id


def test_another_python_uses_the_index_and_lists_no_false_change(tmp_path):
    first = build_index(write_parquet(tmp_path / "a.parquet", EXAMPLE), tmp_path / "index", freeze=True)
    restamp(tmp_path / "index", "Unicode ", "Unicode 0")
    assert_same_matrix(Index.open(tmp_path / "index").transform(EXAMPLE), first.to_scipy())
    updated = build_index(tmp_path / "a.parquet", tmp_path / "index")
    assert (updated.version, updated.model_id) == (2, first.model_id)
    assert pq.read_table(updated.info["changes"]).num_rows == 0
