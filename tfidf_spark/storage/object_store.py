"""S3, GCS and Azure, through fsspec. An upload is atomic, and a conditional one creates a file exclusively."""

import atexit
import contextlib
import time
import weakref
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from tfidf_spark.errors import missing_extra
from tfidf_spark.storage.interface import FileInfo, concurrently
from tfidf_spark.storage.remote import RemoteStorage, short_errors

EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs", "abfs": "azure", "abfss": "azure", "az": "azure"}
_USUAL_SCHEMES = {"s3a": "s3", "gcs": "gs", "abfss": "abfs", "az": "abfs"}
_TRUTH = {"true": True, "false": False}


class ObjectStore(RemoteStorage):
    def stat(self, location: str) -> FileInfo | None:
        with _request(location) as (filesystem, path):
            details = filesystem.info(path)
        return _describe(location, details) if details["type"] == "file" else None

    def children(self, folder: str) -> list[str]:
        try:
            with _request(folder) as (filesystem, path):
                children = [child.rstrip("/") for child in filesystem.ls(path, detail=False)]
        except FileNotFoundError:
            return []
        return [child.rpartition("/")[2] for child in children if child != path.rstrip("/")]

    def walk(self, folder: str) -> Iterator[FileInfo]:
        with _request(folder) as (filesystem, path):
            found = filesystem.find(path, detail=True)
        for name in found:
            relative = name[len(path) :].lstrip("/")
            if relative and not name.endswith("/"):
                yield _describe(f"{folder}/{relative}", found[name])

    def sizes(self, folder: str) -> dict[str, int]:
        return {info.location: info.size for info in self.walk(folder)}

    def read(self, location: str) -> pa.Buffer:
        with _request(location) as (filesystem, path):
            return pa.py_buffer(filesystem.cat_file(path))

    def read_range(self, location: str, start: int, end: int) -> bytes:
        with _request(location) as (filesystem, path):
            return bytes(filesystem.cat_file(path, start=start, end=end))

    def upload(self, local: str, location: str, scratch: str) -> None:
        with _request(location) as (filesystem, path):
            filesystem.put_file(local, path)

    def create(self, location: str, content: bytes, scratch: str) -> None:
        with self.creating(location), _request(location) as (filesystem, path):
            filesystem.pipe_file(path, content, mode="create")

    def copy(self, source: str, location: str, scratch: str) -> None:
        with _request(location) as (filesystem, path), _request(source) as (_, source_path):
            filesystem.cp_file(source_path, path)
            if canonical(location).startswith("abfs:"):
                _wait_for_azure_copy(filesystem, path)

    def delete(self, location: str) -> None:
        with contextlib.suppress(FileNotFoundError), _request(location) as (filesystem, path):
            filesystem.rm_file(path)  # fsspec's bulk call would read names as globs

    def delete_tree(self, folder: str) -> None:
        concurrently(self.delete, self.sizes(folder))


@contextlib.contextmanager
def _request(location: str) -> Iterator[tuple[Any, str]]:
    """The fsspec file system of a URI, and the path in it."""
    import fsspec

    scheme, _, rest = location.partition("://")
    authority, _, key = rest.partition("/")
    with short_errors(location):
        try:
            protocols = fsspec.get_filesystem_class(scheme).protocol
        except ImportError:
            raise missing_extra(f"{scheme}://", EXTRAS[scheme]) from None
        # fsspec hands on FSSPEC_ABFS_ANON=false as a string, which counts as true.
        configured = {name: value for each in protocols for name, value in fsspec.config.conf.get(each, {}).items()}
        flags = {name: _TRUTH[word] for name, value in configured.items() if (word := str(value).lower()) in _TRUTH}
        # A cached listing would hide another writer's commit. With the key, `a#1` would mean a version of `a`.
        filesystem, bucket = fsspec.core.url_to_fs(f"{scheme}://{authority}", **flags | {"use_listings_cache": False})
        if EXTRAS[scheme] == "azure":
            _close_before_the_loop_stops(filesystem)
        yield filesystem, f"{bucket}/{key}".rstrip("/")


def _close_before_the_loop_stops(filesystem: Any) -> None:
    """At exit, fsspec may stop its loop before adlfs closes its clients there, which then prints a stack.

    Hooks that are registered later run earlier. `weakref` has no public list of its finalizers.
    """
    for finalizer in list(getattr(weakref.finalize, "_registry", ())):
        if finalizer.atexit and (finalizer.peek() or [None])[0] is filesystem:
            finalizer.atexit = False
            atexit.register(finalizer)


def _wait_for_azure_copy(filesystem: Any, path: str) -> None:
    """Azure may go on copying after it has answered. Until it is done, the copy is empty and needs its source."""
    from fsspec.asyn import sync

    blob = filesystem.service_client.get_blob_client(*filesystem.split_path(path)[:2])
    while (copy := sync(filesystem.loop, blob.get_blob_properties).copy).status == "pending":
        time.sleep(0.2)
    if copy.status not in ("success", None):
        raise OSError(f"the copy has the status {copy.status}")


def _describe(location: str, details: dict[str, Any]) -> FileInfo:
    version = next((details[key] for key in ("ETag", "generation", "etag", "mtime") if details.get(key)), None)
    fingerprint = f"{details['size']}:{version}".replace('"', "")
    return FileInfo(location, details["size"], fingerprint, canonical(location))


def canonical(location: str) -> str:
    """One spelling for the schemes that reach the same store."""
    scheme, colon, rest = location.partition(":")
    return _USUAL_SCHEMES.get(scheme, scheme) + colon + rest
