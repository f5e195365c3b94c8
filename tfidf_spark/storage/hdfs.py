"""HDFS, through hdfs-native. Unlike an object, a file is visible while it is written, so it is renamed into place."""

import contextlib
import io
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from functools import cache
from typing import IO, Any
from xml.etree import ElementTree

import pyarrow as pa

from tfidf_spark.errors import UserError, missing_extra
from tfidf_spark.storage.interface import FileInfo
from tfidf_spark.storage.remote import RANGE_BYTES, RemoteStorage, short_errors


class Hdfs(RemoteStorage):
    def stat(self, location: str) -> FileInfo | None:
        with _request(location) as (client, path):
            status = client.get_file_info(path)
        return None if status.isdir else _describe(location, status)

    def children(self, folder: str) -> list[str]:
        try:
            return [name for name, _ in _entries(folder)]
        except FileNotFoundError:
            return []

    def walk(self, folder: str) -> Iterator[FileInfo]:
        for name, status in _entries(folder):
            yield from self.walk(f"{folder}/{name}") if status.isdir else [_describe(f"{folder}/{name}", status)]

    def sizes(self, folder: str) -> dict[str, int]:
        sizes: dict[str, int] = {}
        with contextlib.suppress(FileNotFoundError):
            for name, status in _entries(folder):
                sizes |= self.sizes(f"{folder}/{name}") if status.isdir else {f"{folder}/{name}": status.length}
        return sizes

    def read(self, location: str) -> pa.Buffer:
        with _request(location) as (client, path):
            return pa.py_buffer(client.read(path).read())

    def read_range(self, location: str, start: int, end: int) -> bytes:
        with _request(location) as (client, path):
            file = client.read(path)  # which may be shorter by now
            return bytes(file.read_range(start, min(end, len(file)) - start)) if start < len(file) else b""

    def upload(self, local: str, location: str, scratch: str) -> None:
        with open(local, "rb") as content:
            self._move_in(content, location, scratch, overwrite=True)

    def create(self, location: str, content: bytes, scratch: str) -> None:
        with self.creating(location):
            self._move_in(io.BytesIO(content), location, scratch, overwrite=False)

    def copy(self, source: str, location: str, scratch: str) -> None:
        """HDFS has neither links nor a copy on the server."""
        with self.open(source) as content:
            self._move_in(content, location, scratch, overwrite=True)

    def delete(self, location: str) -> None:
        with _request(location) as (client, path):
            client.delete(path)

    def delete_tree(self, folder: str) -> None:
        with _request(folder) as (client, path):
            client.delete(path, recursive=True)

    def delete_empty_folders(self, folder: str) -> None:
        with contextlib.suppress(OSError):
            for name, status in _entries(folder):
                if status.isdir:
                    self.delete_empty_folders(f"{folder}/{name}")
            self.delete(folder)  # refused unless it is empty

    def _move_in(self, content: IO[bytes], location: str, scratch: str, overwrite: bool) -> None:
        staged = f"{scratch}/{uuid.uuid4().hex}.tmp"
        try:
            with _request(location) as (client, path):
                from hdfs_native import WriteOptions

                staged_path, allowed = _split(staged)[1], _allowed_permissions()
                for each in (staged_path, path):
                    client.mkdirs(os.path.dirname(each), allowed, create_parent=True)
                with client.create(staged_path, WriteOptions(permission=allowed & 0o666)) as file:
                    shutil.copyfileobj(content, file, RANGE_BYTES)
                client.rename(staged_path, path, overwrite)
        except OSError:
            with contextlib.suppress(OSError):
                self.delete(staged)
            raise


@contextlib.contextmanager
def _request(location: str) -> Iterator[tuple[Any, str]]:
    authority, path = _split(location)
    with short_errors(location):
        yield _client(authority, os.getpid()), path


def _split(location: str) -> tuple[str, str]:
    authority, _, path = location.removeprefix("hdfs://").partition("/")
    return authority, f"/{path.rstrip('/')}"


@cache
def _client(authority: str, process: int) -> Any:
    """One for each process, as its threads do not survive a fork."""
    try:
        from hdfs_native import Client
    except ImportError:
        raise missing_extra("hdfs://", "hdfs") from None
    if user := os.environ.get("SPARK_USER"):  # act as Spark's own tasks do, and not as the account that runs YARN
        os.environ.setdefault("HADOOP_USER_NAME", user)
    return Client(f"hdfs://{authority}" if authority else None)


@cache
def _allowed_permissions() -> int:
    """What the site's umask leaves. It is for the client to apply, and hdfs-native does not."""
    folder = os.environ.get("HADOOP_CONF_DIR") or f"{os.environ.get('HADOOP_HOME')}/etc/hadoop"
    umask = "022"
    for file in filter(os.path.exists, (f"{folder}/core-site.xml", f"{folder}/hdfs-site.xml")):
        umask = ElementTree.parse(file).findtext("property[name='fs.permissions.umask-mode']/value", umask).strip()
    if not re.fullmatch("[0-7]{3,4}", umask):
        raise UserError(f"fs.permissions.umask-mode in {folder} is {umask!r}. Write it in octal, such as 027.")
    return 0o777 & ~int(umask, 8)


def _entries(folder: str) -> list[tuple[str, Any]]:
    """The listing of a file would be that file."""
    with _request(folder) as (client, path):
        return [(status.path.rpartition("/")[2], status) for status in client.list_status(path) if status.path != path]


def _describe(location: str, status: Any) -> FileInfo:
    return FileInfo(location, status.length, f"{status.length}:{status.modification_time}", location)
