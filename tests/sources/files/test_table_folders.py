"""Files of a table with a log are refused, with a remedy that gives the live rows."""

import re
import shlex
import shutil

import deltalake
import pyarrow as pa
import pytest

from tests.support import iceberg_catalog, write_parquet
from tfidf_spark import Index, build_index

ROWS = pa.table({"id": ["a", "b", "c"], "text": ["apple pie", "banana split", "cherry tart"], "day": [1, 1, 1]})


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_delta(cli, tmp_path):
    deltalake.write_deltalake("lake/table", ROWS, partition_by=["day"])
    deltalake.DeltaTable("lake/table").delete("id = 'b'")
    files = list(tmp_path.glob("lake/table/day=1/*.parquet"))
    (tmp_path / "link").symlink_to("lake/table/day=1")
    (tmp_path / "link.parquet").symlink_to(files[0])
    for inputs in (
        ["lake"],
        ["lake/table/day=1"],
        ["lake/*/*/*.parquet"],
        files,
        ["link"],
        ["link.parquet"],
        ["lake/table", "link"],
    ):
        refused = cli("index", *inputs, "-o", "index")
        refused.assert_refused(f"{tmp_path}/lake/table, a Delta table", "Give that folder")
    assert build_index("lake/table", "index").ids == ["a", "c"]


def test_iceberg(cli, tmp_path):
    table = iceberg_catalog(tmp_path).create_table("lake.table", ROWS.schema)
    table.append(ROWS)
    table.delete("id = 'b'")
    refused = cli("index", f"{table.location()}/data", "-o", "index")
    refused.assert_refused("/table, an Iceberg table", "*.metadata.json")
    assert build_index(table.metadata_location, "index").ids == ["a", "c"]


@pytest.mark.parametrize(("mark", "kind"), [(".hoodie/hoodie.properties", "Hudi"), ("schema/schema-0", "Paimon")])
def test_other_tables_by_their_marks(cli, tmp_path, mark, kind):
    write_parquet(tmp_path / "lake/table/day=1/a.parquet", ["apple pie"])
    (tmp_path / "lake/table/metadata").mkdir()
    assert cli("index", "lake", "-o", "index").status == 0
    (tmp_path / "lake/table" / mark).parent.mkdir()
    (tmp_path / "lake/table" / mark).touch()
    for input in ("lake", "lake/table/day=1"):
        cli("index", input, "-o", "index").assert_refused(f"lake/table, a {kind} table", "--table")


def test_a_streams_sink_with_a_redone_batch(spark, cli, tmp_path):
    write_parquet(tmp_path / "in/a.parquet", ROWS["text"].to_pylist())
    stream = spark.readStream.schema("id long, text string").parquet(str(tmp_path / "in")).writeStream
    sink = stream.option("checkpointLocation", str(tmp_path / "checkpoint")).trigger(availableNow=True)
    sink.start(str(tmp_path / "sink")).awaitTermination()
    shutil.copy(next(tmp_path.glob("sink/part-*")), "sink/part-00000-of-a-failed-attempt.parquet")
    refused = cli("index", "sink", "-o", "index")
    refused.assert_refused("stream")
    assert cli("index", *shlex.split(re.search(r"--table '.*'", refused.stderr)[0]), "-o", "index").status == 0
    assert Index.open("index").ids == [0, 1, 2]
