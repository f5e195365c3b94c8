"""Tables that deltalake and PyIceberg write."""

import datetime
import json
import shutil

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.types import LongType, StringType

from tests.support import EXAMPLE, assert_equals_sklearn, iceberg_catalog
from tests.system.processes import run
from tfidf_spark import Index, UserError, build_index

DAY = datetime.date(2024, 5, 1)
ROWS = pa.table(
    {"id": pa.array([0, 1, 2], pa.int32()), "text": EXAMPLE, "day": [DAY, DAY, None], "shop": ["a b/%"] * 3}
)


def by_id(index):
    return index.columns.sort_by("id").to_pydict()


def test_a_night_of_a_delta_table_reads_only_new_files(executor, cli, tmp_path):
    def night():
        return cli(
            "index", tmp_path / "table", "-o", tmp_path / "index", "--keep", "day", "--keep", "shop", "--json"
        ).json

    deltalake.write_deltalake(tmp_path / "table", ROWS, partition_by=["day", "shop"])
    assert (night()["snapshot"], night()["committed"]) == ({"format": "delta", "version": 0}, False)
    assert by_id(Index.open(tmp_path / "index")) == ROWS.drop_columns("text").to_pydict()
    more = ROWS[:1].set_column(0, "id", pa.array([3], pa.int32())).append_column("note", [["added"]])
    deltalake.write_deltalake(tmp_path / "table", more, mode="append", schema_mode="merge")
    assert night()["files_read"] == 1
    assert by_id(build_index(tmp_path / "table", tmp_path / "index", keep="note"))["note"] == [
        None,
        None,
        None,
        "added",
    ]
    for job, arguments in [("transform", [tmp_path / "table"]), ("similar", ["--to", tmp_path / "table"])]:
        assert cli(job, tmp_path / "index", *arguments, "-o", tmp_path / job, "--json").json["documents"] == 4


def test_a_delta_feature_that_we_cannot_read_is_named(tmp_path):
    deltalake.write_deltalake(tmp_path / "table", ROWS)
    features = {
        "minReaderVersion": 3,
        "minWriterVersion": 7,
        "readerFeatures": ["future"],
        "writerFeatures": ["future"],
    }
    (tmp_path / f"table/_delta_log/{1:020}.json").write_text(json.dumps({"protocol": features}))
    with pytest.raises(UserError, match="future"):
        build_index(tmp_path / "table", tmp_path / "index")


def test_iceberg_columns_go_by_id(tmp_path):
    nested = ROWS.append_column("about", [[{"tags": [{"name": "x"}], "size": 1}, None, {"tags": [], "size": 2}]])
    table = iceberg_catalog(tmp_path).create_table("lake.corpus", nested.schema)
    with table.update_spec() as spec:
        spec.add_identity("day")
    table.append(nested)
    with table.update_schema() as schema:
        schema.rename_column("text", "body").rename_column("about.tags.element.name", "label").delete_column("shop")
        schema.update_column("id", LongType()).add_column(("about", "more"), StringType())
    with table.update_schema() as schema:
        schema.add_column("shop", StringType())
    index = build_index(table.metadata_location, tmp_path / "index", text_column="body", keep=["day", "shop", "about"])
    about = [{"tags": [{"label": "x"}], "size": 1, "more": None}, None, {"tags": [], "size": 2, "more": None}]
    assert by_id(index) == {"id": [0, 1, 2], "day": [DAY, DAY, None], "shop": [None] * 3, "about": about}
    assert index.columns["id"].type == pa.int64()
    assert_equals_sklearn(index, [EXAMPLE[id] for id in index.ids])
    assert index.info["snapshot"] == {"format": "iceberg", "version": table.current_snapshot().snapshot_id}


def test_iceberg_files_without_ids_go_by_the_tables_mapping(tmp_path):
    table = iceberg_catalog(tmp_path).create_table("lake.corpus", ROWS.schema)
    pq.write_table(ROWS, tmp_path / "imported.parquet")
    table.add_files([(tmp_path / "imported.parquet").as_uri()])
    with table.update_schema() as schema:
        schema.rename_column("text", "body")
    assert_equals_sklearn(build_index(table.metadata_location, tmp_path / "index", text_column="body"), EXAMPLE)


def test_the_catalog_or_the_hint_says_which_iceberg_metadata_counts(cli, tmp_path):
    table = iceberg_catalog(tmp_path).create_table("lake.corpus", ROWS.schema)
    table.append(ROWS)
    folder, committed = tmp_path / "lake/corpus", table.metadata_location.rpartition("/")[2]
    shutil.copy(tmp_path / "catalog.db", tmp_path / "before.db")
    table.delete("id = 1")  # to that copy of the catalog, a commit that failed
    configured = {"PYICEBERG_CATALOG__MINE__URI": f"sqlite:///{tmp_path}/before.db"}
    index = ("tfidf-spark", "index", "-o", tmp_path / "index", "--json")
    assert run(*index, "iceberg://mine/lake.corpus", env=configured).json["documents"] == 3
    run(*index, "iceberg://mine/lake.absent", env=configured).assert_refused("does not exist")
    cli(*index[1:], folder).assert_refused("iceberg://CATALOG")
    (folder / "metadata/version-hint.text").write_text(committed)
    summary = cli(*index[1:], folder).json
    assert (summary["documents"], summary["committed"]) == (3, False)
    cli(*index[1:], shutil.copytree(folder, tmp_path / "copy")).assert_refused("is a copy")
    cli(*index[1:], "iceberg://user:hunter2@mine/lake.corpus").assert_refused("credentials")


@pytest.mark.parametrize(
    ("field", "named"), [({"content": 2}, "equality deletes"), ({"file_format": "ORC"}, "ORC files")]
)
def test_an_iceberg_feature_that_we_cannot_read_is_named(tmp_path, field, named):
    from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
    from pyiceberg.typedef import Record

    table = iceberg_catalog(tmp_path).create_table("lake.corpus", ROWS.schema)
    kinds = {
        "content": DataFileContent(field.get("content", 0)),
        "file_format": FileFormat(field.get("file_format", "PARQUET")),
    }
    file = DataFile.from_args(**kinds, file_path="/absent", partition=Record(), record_count=1, file_size_in_bytes=9)
    file.spec_id = 0
    with table.transaction() as transaction, transaction.update_snapshot().fast_append() as append:
        append.append_data_file(file)
    with pytest.raises(UserError, match=named):
        build_index(table.metadata_location, tmp_path / "index")


@pytest.mark.parametrize("kind", ["delta", "iceberg"])
def test_a_rewrite_does_not_revive_an_older_row(tmp_path, kind):
    table = iceberg_catalog(tmp_path).create_table("lake.corpus", ROWS.schema)

    def append(rows):
        table.append(rows) if kind == "iceberg" else deltalake.write_deltalake(tmp_path / "t", rows, mode="append")
        source = table.metadata_location if kind == "iceberg" else tmp_path / "t"
        return build_index(source, tmp_path / "index", upsert=True)

    append(ROWS)
    assert append(ROWS[:1].set_column(1, "text", [["edited"]])).search("edited")[0]["id"] == 0
    (table if kind == "iceberg" else deltalake.DeltaTable(tmp_path / "t")).delete("id = 2")
    with pytest.raises(UserError, match="not clear which is the latest"):
        append(ROWS[1:2])
    assert append(ROWS[:1].set_column(1, "text", [["newest"]])).search("newest")[0]["id"] == 0


def test_a_table_must_have_the_deleted_column_and_its_files(tmp_path):
    deltalake.write_deltalake(tmp_path / "t", ROWS)
    with pytest.raises(UserError, match="no column 'gone'"):
        build_index(tmp_path / "t", tmp_path / "index", deleted_column="gone")
    next((tmp_path / "t").glob("*.parquet")).unlink()
    with pytest.raises(UserError, match="repair the table"):
        build_index(tmp_path / "t", tmp_path / "index")
