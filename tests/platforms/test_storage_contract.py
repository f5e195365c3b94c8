"""What every storage back end promises. The local ones also run in `make test`."""

import errno
import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.platforms.conftest import Store
from tests.support import EXAMPLE, assert_equals_sklearn, write_parquet
from tfidf_spark import UserError, build_index
from tfidf_spark.storage import posix

REMOTE = [pytest.param(name, marks=pytest.mark.platforms) for name in ("hdfs", "minio", "azurite", "gcs")]


@pytest.fixture
def no_links(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(os, "link", refuse)


@pytest.fixture(params=["posix", "no_links", *REMOTE])
def store(request, tmp_path):
    served = request.param != "posix" and request.getfixturevalue(request.param)
    return Store(request.param, f"{served[0]}/{tmp_path.name}" if served else str(tmp_path / "root"), {})


def test_what_is_missing(store):
    storage, missing = store.storage, f"{store.root}/missing"
    assert (storage.children(missing), storage.sizes(missing), storage.exists(missing)) == ([], {}, False)
    for attempt in (storage.stat, storage.read, storage.open):
        with pytest.raises(FileNotFoundError):
            attempt(missing)
    with pytest.raises(FileNotFoundError):
        storage.copy(missing, f"{store.root}/copy", f"{store.root}/.scratch")
    for harmless in (storage.delete, storage.delete_tree, storage.delete_empty_folders):
        harmless(missing)


@pytest.mark.parametrize("name", ["plain", "a [1]* 한%20+=&;", "a#1", "a?b=c"])
def test_names_are_taken_literally(store, name):
    storage, folder = store.storage, f"{store.root}/in"
    files = {f"{folder}/{name}": b"1", f"{folder}/a": b"22", f"{folder}/{name}s/deep": b""}
    for location, content in files.items():
        storage.write(location, content, f"{store.root}/.scratch")
    store.put("in2/other", b"x")
    assert store.contents("in") == files
    assert sorted(storage.children(folder)) == sorted([name, "a", f"{name}s"])
    assert storage.stat(folder) is None
    assert set(storage.walk(folder)) == set(map(storage.stat, files))
    storage.copy(f"{folder}/{name}", f"{folder}/{name}2", f"{store.root}/.scratch")
    storage.delete(f"{folder}/{name}")
    storage.delete_tree(f"{folder}/{name}s")
    assert store.contents("in") == {f"{folder}/a": b"22", f"{folder}/{name}2": b"1"}


def test_a_file_is_replaced_whole_and_its_fingerprint_changes(store):
    storage, location = store.storage, f"{store.root}/file"
    store.put("file", b"old")
    before = storage.stat(location)
    with pytest.raises(KeyError), storage.publish(location, f"{store.root}/.scratch") as path:  # noqa: PT012
        Path(path).write_bytes(b"bad")
        raise KeyError
    assert storage.read(location).to_pybytes() == b"old"
    store.put("file", b"new")
    assert storage.read(location).to_pybytes() == b"new"
    assert storage.stat(location).fingerprint != before.fingerprint


def test_a_large_file_is_read_at_any_place_and_copied(store):
    storage, content = store.storage, random.Random(0).randbytes(20 * 2**20)
    store.put("large", content)
    storage.copy(f"{store.root}/large", f"{store.root}/to/copy", f"{store.root}/.scratch")
    storage.delete(f"{store.root}/large")
    with storage.open(f"{store.root}/to/copy") as file:
        assert file.read() == content
        for start, length in [(2**23 - 5, 10), (3, 9 * 2**20), (len(content) - 4, 100), (len(content), 1)]:
            file.seek(start)
            assert file.read(length) == content[start : start + length]
    with storage.open_arrow(f"{store.root}/to/copy") as file:
        assert (file.size(), file.read_at(7, 2**24)) == (len(content), content[2**24 : 2**24 + 7])


def test_of_many_creators_exactly_one_wins(store):
    def create(number):
        together.wait()
        try:
            store.storage.create(location, bytes([number]) * 1000, f"{store.root}/.scratch{number}")
        except FileExistsError:
            return None
        return bytes([number]) * 1000

    together = threading.Barrier(8)
    for round in range(5):
        location = f"{store.root}/manifests/{round}"
        with ThreadPoolExecutor(8) as pool:
            assert list(filter(None, pool.map(create, range(8)))) == [store.storage.read(location).to_pybytes()]


def test_only_empty_folders_are_deleted(store):
    for name in ("run/a/gone", "run/b/kept"):
        store.put(name, b"x")
    store.storage.delete(f"{store.root}/run/a/gone")
    store.storage.delete_empty_folders(f"{store.root}/run")
    assert store.storage.children(f"{store.root}/run") == ["b"]
    assert list(store.contents("run")) == [f"{store.root}/run/b/kept"]


def test_an_index_on_a_mount_without_links(no_links, tmp_path):
    fitted = build_index(write_parquet(tmp_path / "in/a.parquet", EXAMPLE).parent, tmp_path / "index", freeze=True)
    write_parquet(tmp_path / "in/b.parquet", EXAMPLE, [3, 4, 5])
    assert_equals_sklearn(build_index(tmp_path / "in", tmp_path / "index"), EXAMPLE * 2, fitted.to_sklearn())


def test_a_mount_without_any_exclusive_create_is_refused(no_links, tmp_path, monkeypatch):
    monkeypatch.setattr(posix, "_RENAME_NOREPLACE", 2**20)  # the kernel answers as for a flag that a mount lacks
    with pytest.raises(UserError, match="neither hard links nor a rename"):
        build_index(write_parquet(tmp_path / "a.parquet", EXAMPLE), tmp_path / "index")
    assert not list(tmp_path.glob("index/runs/*"))
