"""Local paths and object-store URIs behind one small interface. A location is an absolute path or a URI."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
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
