"""Nothing outlives a purge unnoticed, and nothing becomes readable to more people."""

import os
import shutil
import stat
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support import EXAMPLE, files_in, write_parquet
from tfidf_spark import TfidfError, build_index

SECRET = "a secret that nobody may read"


def traces(folder):
    decoded = {path: str(pq.ParquetFile(path).read().to_pylist()).encode() for path in folder.rglob("*.parquet")}
    return [path for path, content in [*files_in(folder).items(), *decoded.items()] if SECRET.encode() in content]


def coded(*values):
    return pa.array(values).dictionary_encode()


@pytest.mark.parametrize(
    "column",
    [
        lambda value: pa.ListArray.from_arrays([0, 1], coded(value)),
        lambda value: pa.ListArray.from_arrays([0, 1], coded(value, SECRET)[:1]),
        lambda value: pa.StructArray.from_arrays([coded(value)], ["name"]),
        lambda value: pa.MapArray.from_arrays([0, 1], ["key"], coded(value)),
        pytest.param(
            lambda value: pa.array([[value]], pa.list_(pa.string_view())),
            marks=pytest.mark.skipif(int(pa.__version__.partition(".")[0]) < 21, reason="it cannot write views"),
        ),
        lambda value: pl.Series([[value]], dtype=pl.List(pl.Enum(["public", SECRET]))).to_arrow(),
        lambda value: pa.array([[value]], pa.list_(pa.field("item", pa.string(), metadata={"values": SECRET}))),
        lambda value: [value],
    ],
)
def test_a_purge_erases_the_kept_values_of_removed_rows(tmp_path, column):
    for number, value in enumerate(["public", SECRET, "public"]):
        write_parquet(tmp_path / f"in/{number}.parquet", [EXAMPLE[number]], [number], tags=column(value))
    build_index(tmp_path / "in", tmp_path / "index", keep="tags")
    assert traces(tmp_path / "index")
    (tmp_path / "in/1.parquet").unlink()
    assert "public" in str(build_index(tmp_path / "in", tmp_path / "index", purge=True).columns["tags"].to_pylist())
    assert traces(tmp_path / "index") == []


@pytest.fixture
def with_a_removed_row(tmp_path):
    write_parquet(tmp_path / "in/a.parquet", EXAMPLE, note=["public"] * 3)
    secret = write_parquet(tmp_path / "in/b.parquet", ["home"], [3], note=[SECRET])
    index = build_index(tmp_path / "in", tmp_path / "index", keep="note")
    secret.unlink()
    return index


def test_a_copy_that_followed_the_link_is_updated_and_purged(cli, with_a_removed_row, tmp_path):
    copy = shutil.copytree(tmp_path / "index", tmp_path / "copy")
    stale = shutil.copytree(copy / "current", tmp_path / "stale")
    assert cli("verify", copy).status == 0
    build_index(tmp_path / "in", copy, purge=True)
    assert (traces(copy), pq.read_table(copy / "current/vectors").num_rows) == ([], 3)
    (copy / "current").unlink()
    stale.rename(copy / "current")
    checked = cli("verify", copy)
    assert (checked.status, "current is a folder" in checked.stdout) == (1, True)
    (copy / "current/mine.txt").touch()
    with pytest.raises(TfidfError, match=r"current/mine\.txt"):
        build_index(tmp_path / "in", copy)
    (copy / "current/mine.txt").unlink()
    build_index(tmp_path / "in", copy)
    assert (traces(copy), cli("verify", copy).status) == ([], 0)


def test_a_purge_names_what_it_left(cli, with_a_removed_row, tmp_path):
    vectors = Path(with_a_removed_row.info["vectors"])
    stray = shutil.copy(vectors / "part-000000.parquet", vectors / "copy.parquet")
    purged = cli("index", tmp_path / "in", "-o", tmp_path / "index", "--purge")
    assert (purged.status, "vectors/copy.parquet" in purged.stderr) == (1, True)
    assert set(traces(tmp_path / "index")) == {stray}
    stray.unlink()
    assert cli("index", tmp_path / "in", "-o", tmp_path / "index", "--purge").status == 0


@pytest.mark.parametrize("command", ["keywords", "similar"])
def test_an_output_keeps_its_permissions(cli, with_a_removed_row, tmp_path, command):
    out = tmp_path / "out"
    out.mkdir(0o700)
    if os.geteuid() == 0:
        os.chown(out, 1234, 4321)
    before = out.stat()
    for file_mode in (None, 0o600):
        for file in out.iterdir():
            file.chmod(file_mode)
        assert cli(command, tmp_path / "index", "-o", out).status == 0
        assert (out.stat().st_mode, out.stat().st_uid, out.stat().st_gid) == (
            before.st_mode,
            before.st_uid,
            before.st_gid,
        )
    assert {stat.S_IMODE(file.stat().st_mode) for file in out.iterdir()} == {0o600}


def test_a_report_keeps_its_permissions(cli, with_a_removed_row, tmp_path):
    (tmp_path / "report.html").touch(0o600)
    assert cli("report", tmp_path / "index", "-o", tmp_path / "report.html").status == 0
    assert stat.S_IMODE((tmp_path / "report.html").stat().st_mode) == 0o600


@pytest.mark.parametrize(
    "secret",
    ["SECRETVA", int.from_bytes(b"SECRETVA", "little"), ["SECRETVA"], {"a": "SECRETVA"}, [{"a": ["SECRETVA"]}]],
    ids=repr,
)
@pytest.mark.parametrize("nested", [False, True])
def test_a_value_that_was_set_to_null_is_not_stored(tmp_path, secret, nested):
    values = pa.array([secret])
    buffers = [pa.py_buffer(b"\0"), *values.buffers()[1 : values.type.num_buffers]]
    children = [values.values] if isinstance(secret, list) else values.flatten() if isinstance(secret, dict) else None
    kept = pa.Array.from_buffers(values.type, 1, buffers, children=children)
    kept = pa.ListArray.from_arrays([0, 1], kept) if nested else kept
    index = build_index(pa.table({"text": ["some text"], "k": kept}), tmp_path / "index", keep=["k"])
    assert index.columns["k"].to_pylist() == [[None] if nested else None]
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"SECRETVA" in path.read_bytes()]


def test_a_null_object_with_required_fields_is_kept(tmp_path):
    kind = pa.struct([pa.field("a", pa.string(), False), pa.field("m", pa.map_(pa.string(), pa.int8()), False)])
    kept = [None, {"a": "x", "m": [("b", None), ("c", 1)]}]
    build_index(pa.table({"text": ["one", "two"], "k": pa.array(kept, kind)}), tmp_path / "index", keep=["k"])
    assert pq.read_table(tmp_path / "index/current/vectors")["k"].to_pylist() == kept
