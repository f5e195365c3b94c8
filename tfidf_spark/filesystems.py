"""Local paths and object-store URIs behind one small interface. A location is an absolute path or a URI."""

import contextlib
import errno
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeVar, cast

import pyarrow as pa

from tfidf_spark.errors import UserError, missing_extra

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_URI = re.compile(r"([a-z][a-z0-9+]+)://([^/]*)(.*)", re.DOTALL)
_CREDENTIALS = re.compile(r"^\w+://[^/@]*:[^@]*@|[?&][\w-]*(sig|signature|token|key)=", re.IGNORECASE)
_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs", "abfs": "azure", "abfss": "azure", "az": "azure"}
_SCHEMES = (*_EXTRAS, "hdfs")


def locate(path: str | os.PathLike[str]) -> str:
    """What the user typed, as a location that means the same to an executor in another working directory."""
    path = re.sub(r"^file:(//)?(?=/)", "", os.fspath(path))
    if not path:
        raise UserError("A path is empty. Is a variable in the command unset?")
    if not (uri := _URI.fullmatch(path)):
        return os.path.abspath(os.path.expanduser(path))
    if _CREDENTIALS.search(path):
        raise UserError(f"A {uri[1]}:// path holds credentials, which would be recorded. Put them in the environment.")
    if uri[1] not in _SCHEMES:
        raise UserError(f"{uri[1]}:// is not supported. Use a local path, s3://, gs://, abfs:// or hdfs://.")
    return path.rstrip("/")


def is_local(location: str) -> bool:
    return location.startswith("/")


def remote(location: str) -> tuple[Any, str]:
    """The fsspec file system of a URI, and the path in it."""
    import fsspec

    scheme = location.partition(":")[0]
    try:
        # A cached listing would hide another writer's commit.
        filesystem, path = fsspec.core.url_to_fs(location, use_listings_cache=False)
    except ImportError:
        raise missing_extra(f"{scheme}://", _EXTRAS[scheme]) from None
    return filesystem, path


@dataclass(frozen=True)
class FileInfo:
    location: str
    size: int
    fingerprint: str  # changes whenever the content does


def stat(location: str) -> FileInfo | None:
    """None for a folder. Raises FileNotFoundError."""
    if is_local(location):
        status = os.stat(location)
        return _local_info(location, status) if not os.path.isdir(location) else None
    filesystem, path = remote(location)
    details = filesystem.info(path)
    return _remote_info(location, details) if details["type"] == "file" else None


def walk(folder: str, skip_hidden: bool = False) -> Iterator[FileInfo]:
    """Every file below a folder. Any listing error is raised: a file that is missed would count as removed."""
    if is_local(folder):
        yield from _walk_local(folder, skip_hidden, (os.path.realpath(folder),))
        return
    filesystem, path = remote(folder)
    strict = {"on_error": "raise"} if folder.startswith("hdfs:") else {}
    for name, details in filesystem.find(path, detail=True, **strict).items():
        relative = name[len(path) :].lstrip("/")
        if relative and not name.endswith("/") and not (skip_hidden and "/." in f"/{relative}"):
            yield _remote_info(f"{folder}/{relative}", details)


def _walk_local(folder: str, skip_hidden: bool, ancestors: tuple[str, ...]) -> Iterator[FileInfo]:
    with os.scandir(folder) as entries:
        listed = [entry for entry in entries if not (skip_hidden and entry.name.startswith("."))]
    for entry in listed:
        if not entry.is_dir():
            yield _local_info(entry.path, entry.stat())
        elif entry.name == "current" and entry.is_symlink() and os.readlink(entry.path).startswith("runs/0"):
            continue  # an index's second name for files that are listed anyway
        elif (real := os.path.realpath(entry.path)) not in ancestors:  # a link may lead back up
            yield from _walk_local(entry.path, skip_hidden, (*ancestors, real))


def _local_info(location: str, status: os.stat_result) -> FileInfo:
    return FileInfo(location, status.st_size, f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}")


def _remote_info(location: str, details: dict[str, Any]) -> FileInfo:
    version = next((details[key] for key in ("ETag", "generation", "etag", "mtime") if details.get(key)), None)
    return FileInfo(location, details["size"], f"{details['size']}:{version}".replace('"', ""))


def concurrently(request: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
    """For a request to storage for each of many files, where the time is the waiting."""
    with ThreadPoolExecutor(32) as pool:
        return list(pool.map(request, items))


def open_binary(location: str) -> IO[bytes]:
    if is_local(location):
        return open(location, "rb")
    filesystem, path = remote(location)
    return cast(IO[bytes], filesystem.open(path, "rb", block_size=8 * 2**20))


def open_arrow(location: str) -> pa.NativeFile:
    return pa.OSFile(location) if is_local(location) else pa.PythonFile(open_binary(location), "r")


@dataclass(frozen=True)
class Folder:
    """A folder that we write to. Names are relative to it, with forward slashes."""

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
