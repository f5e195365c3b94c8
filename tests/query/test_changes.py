import shutil

import pyarrow as pa
import pytest

from tfidf_spark import UserError, build_index


@pytest.fixture
def night(tmp_path):
    def run(rows, **options):
        table = pa.table({"id": list(rows), "text": list(rows.values()), "change": ["kept"] * len(rows)})
        return build_index(table, tmp_path / "index", keep="change", keep_versions=1, allow_shrink=True, **options)

    return run


def kinds(table):
    return dict(zip(*table.select(["id", "change"]).to_pydict().values(), strict=True))


def test_thirty_versions_back_whatever_is_kept(night):
    night({1: "aa", 2: "bb", 3: "cc"}, freeze=True)
    night({1: "aa", 2: "bb cc", 4: "aa", 5: "bb"})
    for number in range(29):
        index = night({1: "aa", 2: "bb cc", 4: "aa " * (number + 1)})
    changes = index.changes(since=1)
    assert kinds(changes) == {2: "changed", 3: "removed", 4: "added"}
    assert changes.column_names == ["id", "change", "features", "kept_change"]
    assert changes.slice(0, 1).to_pylist() == [{"id": 3, "change": "removed", "features": None, "kept_change": None}]
    assert (kinds(index.changes(0)), kinds(index.changes(31))) == (dict.fromkeys([1, 2, 4], "added"), {})
    with pytest.raises(UserError, match=r"kept for 30 versions.*Sync in full"):
        night({1: "aa"}).changes(1)
    with pytest.raises(UserError, match="from 0 to 31"):
        index.changes(32)


def test_another_model_lists_every_live_id(night):
    night({1: "aa", 2: "bb"})
    assert kinds(night({1: "aa", 3: "cc"}).changes(1)) == {1: "changed", 2: "removed", 3: "added"}


@pytest.mark.parametrize(
    ("rows", "options", "cause"), [({1: "aa"}, {"purge": True}, "purged"), ({"1": "aa"}, {}, "type")]
)
def test_what_is_no_longer_known_is_an_error(night, rows, options, cause):
    night({1: "aa", 2: "bb"})
    with pytest.raises(UserError, match=rf"{cause}.*Sync in full"):
        night(rows, **options).changes(1)


def test_spark_reads_the_features_as_vectors(spark, cli, night, tmp_path):
    night({1: "aa", 2: "bb"}, freeze=True)
    index = night({1: "bb"})
    summary = cli("changes", index.location, "--since", 1, "-o", tmp_path / "out", "--json").json
    assert [summary[key] for key in ("version", "added", "changed", "removed")] == [2, 0, 1, 1]
    changed, removed = spark.read.parquet(str(tmp_path / "out")).orderBy("id").collect()
    assert (changed.features.toArray().tolist(), removed.features) == ([0, 1], None)


def test_a_version_id_belongs_to_one_index(night, tmp_path):
    first = night({1: "aa", 2: "bb"}, freeze=True).info["version_id"]
    assert kinds(night({1: "aa"}).changes(since=first)) == {2: "removed"}
    shutil.rmtree(tmp_path / "index")
    with pytest.raises(UserError, match=r"no version of this index.*Sync in full"):
        night({3: "cc"}).changes(since=first)


def test_a_renamed_kept_column_takes_no_others_name(tmp_path):
    kept = {"change": [1], "kept_change": [2], "score": [3], "kept_score": [4]}
    index = build_index(pa.table({"text": ["aa"], **kept}), tmp_path, keep=list(kept))
    assert index.changes(0).column_names[3:5] == ["kept_kept_change", "kept_change"]
    assert [index.search("aa")[0][name] for name in ("kept_kept_score", "kept_score")] == [3, 4]
