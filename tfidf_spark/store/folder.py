"""A folder that we write to, on a file system or an object store, with files that appear whole or not at all."""

import contextlib
import errno
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from tfidf_spark.filesystems import concurrently, is_local, remote, stat, walk

HIDDEN_PREFIX = ".tfidf-spark-"


@dataclass(frozen=True)
class Folder:
    """Names are relative to it, with forward slashes."""

    location: str

    def __truediv__(self, name: str) -> str:
        return f"{self.location}/{name}"

    def read(self, name: str) -> pa.Buffer:
        if is_local(self.location):
            with pa.memory_map(self / name) as file:
                return file.read_buffer()
        filesystem, path = remote(self / name)
        return pa.py_buffer(filesystem.cat_file(path))

    def exists(self, name: str) -> bool:
        try:
            stat(self / name)
        except FileNotFoundError:
            return False
        return True

    def children(self, name: str = "") -> list[str]:
        try:
            if is_local(self.location):
                return os.listdir(self / name)
            filesystem, path = remote(self / name)
            children = [child.rstrip("/") for child in filesystem.ls(path, detail=False)]
        except FileNotFoundError:
            return []
        return [child.rpartition("/")[2] for child in children if child != path.rstrip("/")]

    def files(self, name: str = "") -> dict[str, int]:
        """The size of each file below. Other runs may be deleting there; links to folders are not followed."""
        top = (self / name).rstrip("/")
        if not is_local(top):
            return {info.location[len(self.location) + 1 :]: info.size for info in walk(top)}
        sizes = {}
        for parent, _, names in os.walk(top):
            for path in (f"{parent}/{child}" for child in names):
                with contextlib.suppress(FileNotFoundError):
                    sizes[path[len(self.location) + 1 :]] = os.lstat(path).st_size
        return sizes

    @contextlib.contextmanager
    def publish(self, name: str, scratch: str) -> Iterator[str]:
        """Yields a local path to write. If the block succeeds the file appears under the name, whole.

        On a file system, the unfinished file lies in the folder `scratch`, where readers do not look.
        """
        if is_local(self.location):
            with self._temporary(scratch) as temporary:
                yield temporary
                _sync(temporary)
                self._move_in(os.replace, temporary, name)
            return
        filesystem, path = remote(self / name)
        with tempfile.NamedTemporaryFile() as local:
            yield local.name
            if self.location.startswith("hdfs:"):  # there, a file is visible while it is written
                staged = remote(self / f"{scratch}/{uuid.uuid4().hex}.tmp")[1]
                filesystem.put_file(local.name, staged)
                filesystem.makedirs(path.rpartition("/")[0], exist_ok=True)
                filesystem.mv(staged, path)
            else:
                filesystem.put_file(local.name, path)

    def write(self, name: str, content: bytes, scratch: str) -> None:
        with self.publish(name, scratch) as path:
            Path(path).write_bytes(content)

    def create(self, name: str, content: bytes, scratch: str) -> None:
        """Create a file, whole, or raise FileExistsError."""
        if is_local(self.location):
            with self._temporary(scratch) as temporary:
                Path(temporary).write_bytes(content)
                _sync(temporary)
                self._move_in(os.link, temporary, name)
            return
        filesystem, path = remote(self / name)
        if not self.location.startswith("hdfs:"):
            filesystem.pipe_file(path, content, mode="create")
            return
        # HDFS refuses to move a file into a folder that holds one of that name.
        parent, _, base = path.rpartition("/")
        self.write(f"{scratch}/{base}", content, scratch)
        filesystem.makedirs(parent, exist_ok=True)
        try:
            filesystem.mv(remote(self / f"{scratch}/{base}")[1], parent)
        except OSError as error:
            raise FileExistsError(name) if self.exists(name) else error from None

    def duplicate(self, source: str, name: str) -> None:
        """Give a file a second name, without sending its bytes through this machine where the store allows."""
        if is_local(self.location):
            self._move_in(os.link, self / source, name)
        else:
            filesystem, path = remote(self / name)
            filesystem.cp_file(remote(self / source)[1], path)

    def evict(self, name: str) -> None:
        """Free a file's page cache, so that a run's output does not push out the files that it has yet to read."""
        if is_local(self.location) and hasattr(os, "posix_fadvise"):
            with open(self / name, "rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def delete(self, names: list[str]) -> None:
        def delete_one(name: str) -> None:  # fsspec's bulk call would read names as globs
            with contextlib.suppress(FileNotFoundError):
                if is_local(self.location):
                    os.unlink(self / name)
                else:
                    filesystem, path = remote(self / name)
                    filesystem.rm_file(path)

        concurrently(delete_one, names)

    def delete_empty_folders(self, names: list[str]) -> None:
        for name in names if is_local(self.location) else []:
            for parent, _, _ in os.walk(self / name, topdown=False):
                with contextlib.suppress(OSError):
                    os.rmdir(parent)

    def delete_tree(self, name: str) -> None:
        if is_local(self.location):
            shutil.rmtree(self / name, ignore_errors=True)
        else:
            self.delete(list(self.files(name)))

    @contextlib.contextmanager
    def _temporary(self, scratch: str) -> Iterator[str]:
        os.makedirs(self / scratch, exist_ok=True)
        path = self / f"{scratch}/{uuid.uuid4().hex}.tmp"
        try:
            yield path
        finally:
            Path(path).unlink(missing_ok=True)

    def _move_in(self, operation: Any, source: str, name: str) -> None:
        parent = os.path.dirname(self / name)
        os.makedirs(parent, exist_ok=True)
        operation(source, self / name)
        _sync(parent)


def hidden_name() -> str:
    """For a folder of unfinished files beside a user's output."""
    return f"{HIDDEN_PREFIX}{uuid.uuid4().hex[:12]}"


def _sync(path: str) -> None:
    """Without this, a power cut could leave a manifest that names files which never reached the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # some network file systems cannot sync a folder
            raise
    finally:
        os.close(descriptor)
