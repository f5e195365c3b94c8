"""Ids and kept values reach the output as they were, however the work is cut."""

import datetime
import decimal
import json
import shutil

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support import EXAMPLE, TINY, write_parquet
from tfidf_spark import UserError, build_index

BIG = 10_000_000_003
NOON = datetime.datetime(2024, 5, 1, 12, tzinfo=datetime.UTC)
END = datetime.datetime(9999, 12, 30, tzinfo=datetime.UTC)


def output(folder, **options):
    """The same from one task as from many, and from an update as from a first build."""
    tables = []
    for name, sizes in [("whole", None), ("cut", TINY)]:
        index = build_index(folder / "in", folder / name, work_sizes=sizes, **options)
        tables += [index.columns, pq.read_table(index.info["vectors"]).drop_columns("features")]
    for file in sorted((folder / "in").iterdir()):
        (folder / "growing").mkdir(exist_ok=True)
        shutil.copy(file, folder / "growing")
        updated = build_index(folder / "growing", folder / "updated", **options)
    assert [table.to_pydict() for table in tables] == [updated.columns.to_pydict()] * 4
    return updated.columns.to_pydict()


def changes_of(folder):
    return {row["id"]: row["change"] for row in pq.read_table(folder).to_pylist()}


def test_ids_that_pandas_made_floats_stay_integers(executor, tmp_path):
    write_parquet(tmp_path / "in/a.parquet", ["aa"], [BIG - 1])
    pd.DataFrame({"id": [BIG, None], "text": ["bb", "cc"]}).to_parquet(tmp_path / "in/b.parquet")
    assert list(map(repr, output(tmp_path)["id"])) == ["10000000002", "10000000003", "None"]


def test_ids_that_a_float_has_rounded_are_refused(tmp_path):
    pd.DataFrame({"id": [2**60 + 1, None], "text": ["bb", "cc"]}).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(UserError, match=r"a\.parquet are not exact.*Int64"):
        build_index(tmp_path / "a.parquet", tmp_path / "index")


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ([[BIG], [float(BIG)], [0.5], ["x"]], ["10000000003", "10000000003", "0.5", "x"]),
        ([pa.array([0.1], pa.float32()), [float("nan")], ["x"]], ["0.1", None, "x"]),
        ([[decimal.Decimal("1234567890123456789.5")], [0.5]], ["1234567890123456789.5", "0.5"]),
        ([[decimal.Decimal("1.5")], [decimal.Decimal("2.25")], ["x"]], ["1.5", "2.25", "x"]),
        ([[NOON], pa.array([NOON], pa.timestamp("ns", "Asia/Seoul"))], [NOON, NOON]),
        ([[None], [1], [0.5]], [None, 1, 0.5]),
        ([[[1]], [None], [[0.5]]], [[1], None, [0.5]]),
    ],
)
def test_files_with_other_types_for_one_column(tmp_path, columns, expected):
    for number, column in enumerate(columns):
        write_parquet(tmp_path / f"in/{number}.parquet", ["some text " * 900], [number], k=column)
    assert output(tmp_path, keep="k")["k"] == expected


@pytest.mark.parametrize("array", [False, True])
@pytest.mark.parametrize(
    ("usual", "odd", "expected"),
    [
        ("1.50", '"n/a"', ("1.50", "n/a")),
        ("1e3", "true", ("1e3", "true")),
        ("1.50", "7", (1.5, 7)),
        ("1.50", "9007199254740993", ("1.50", "9007199254740993")),
        ("9007199254740993", "7", (9007199254740993, 7)),
        ("9007199254740993", "0.10", ("9007199254740993", "0.10")),
    ],
)
def test_json_numbers_among_text_keep_their_spelling(tmp_path, array, usual, odd, expected):
    records = [f'{{"text": "aa", "k": {odd if row == 2500 else usual}, "x": {{"y": 2.0}}}}' for row in range(3001)]
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.json").write_text(f"[{','.join(records)}]" if array else "\n".join(records))
    assert output(tmp_path, keep="k")["k"] == [expected[row == 2500] for row in range(3001)]


def test_a_json_id_that_python_wrote_as_nan_is_missing(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.json").write_text(json.dumps([{"id": id, "text": "aa"} for id in (float(BIG), float("nan"))]))
    assert output(tmp_path)["id"] == [BIG, None]


def test_sparks_timestamps_are_instants(spark, tmp_path):
    rows = [
        (number, "aa", moment, [moment], (moment,), NOON.replace(tzinfo=None))
        for number, moment in enumerate([NOON, END])
    ]
    schema = "id long, text string, at timestamp, all array<timestamp>, inner struct<at:timestamp>, wall timestamp_ntz"
    frame = spark.createDataFrame(rows, schema).coalesce(1)
    frame.write.parquet(str(tmp_path / "in"))
    assert pq.read_metadata(next(tmp_path.glob("in/part-*"))).schema.column(2).physical_type == "INT96"
    index = build_index(tmp_path / "in", tmp_path / "index", keep=["at", "all", "inner", "wall"])
    assert index.columns["at"].to_pylist() == [NOON, END]
    assert spark.read.parquet(index.info["vectors"]).drop("features").collect() == frame.drop("text").collect()
    assert spark.read.parquet(index.info["vectors"]).drop("features").dtypes == frame.drop("text").dtypes


def test_the_timestamps_of_hive_lose_no_nanoseconds(tmp_path):
    def write(moments):
        table = pa.table({"text": ["aa"], "at": pa.ListArray.from_arrays([0, 1], moments)})
        pq.write_table(table, tmp_path / "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
        return tmp_path / "a.parquet"

    assert build_index(write(pa.array([END])), tmp_path / "index", keep="at").columns["at"].to_pylist() == [[END]]
    with pytest.raises(UserError, match="finer than the microseconds"):
        build_index(write(pa.array([1], pa.timestamp("ns"))), tmp_path / "index")


@pytest.mark.parametrize("freeze", [False, True])
def test_rows_whose_kept_column_takes_another_type_or_name_have_changed(tmp_path, freeze):
    write_parquet(tmp_path / "in/a.parquet", EXAMPLE, k=[1, 2, 3], other=["1", "2", "3"])
    build_index(tmp_path / "in", tmp_path / "index", keep="k", freeze=freeze)
    write_parquet(tmp_path / "in/b.parquet", ["home"], [3], k=["x"], other=["x"])
    info = build_index(tmp_path / "in", tmp_path / "index").info
    assert changes_of(info["changes"]) == {0: "changed", 1: "changed", 2: "changed", 3: "added"}
    assert (info["drift"]["changes_complete"], info["repeated_ids"]) == (True, 0)
    renamed = build_index(tmp_path / "in", tmp_path / "index", keep="other").info
    assert changes_of(renamed["changes"]) == dict.fromkeys(range(4), "changed")


def test_current_shows_the_changes_of_a_rollback(cli, tmp_path):
    for number in range(2):
        write_parquet(tmp_path / f"in/{number}.parquet", ["home"], [number])
        build_index(tmp_path / "in", tmp_path / "index")
    assert cli("rollback", tmp_path / "index").status == 0
    assert changes_of(tmp_path / "index/current/changes") == {1: "removed"}
    assert pq.read_table(tmp_path / "index/current/vectors")["id"].to_pylist() == [0]


def test_numbers_inside_kept_json_keep_their_spelling(tmp_path):
    kept = '{"p": 1.50, "q": [12345678901234567890.5, 1e400, null, {}], "é": {"r": [], "s": "\\""}}'
    (tmp_path / "a.jsonl").write_text(f'{{"text": "one", "k": {kept}}}', encoding="utf-8")
    assert build_index(tmp_path / "a.jsonl", tmp_path / "index", keep=["k"]).columns["k"].to_pylist() == [kept]
