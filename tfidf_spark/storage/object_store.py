"""S3, GCS and Azure, through fsspec. An upload is atomic, and a conditional one creates a file exclusively."""

import contextlib
import tempfile
from collections.abc import Iterator
from typing import IO, Any, ClassVar, cast

import pyarrow as pa

from tfidf_spark.errors import missing_extra
from tfidf_spark.storage.interface import FileInfo, Storage, concurrently

EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs", "abfs": "azure", "abfss": "azure", "az": "azure"}
_USUAL_SCHEMES = {"s3a": "s3", "gcs": "gs", "abfss": "abfs", "az": "abfs"}


class ObjectStore(Storage):
    find_options: ClassVar[dict[str, str]] = {}

    def stat(self, location: str) -> FileInfo | None:
        filesystem, path = connect(location)
        details = filesystem.info(path)
        return _describe(location, details) if details["type"] == "file" else None

    def children(self, folder: str) -> list[str]:
        filesystem, path = connect(folder)
        try:
            children = [child.rstrip("/") for child in filesystem.ls(path, detail=False)]
        except FileNotFoundError:
            return []
        return [child.rpartition("/")[2] for child in children if child != path.rstrip("/")]

    def walk(self, folder: str) -> Iterator[FileInfo]:
        filesystem, path = connect(folder)
        for name, details in filesystem.find(path, detail=True, **self.find_options).items():
            relative = name[len(path) :].lstrip("/")
            if relative and not name.endswith("/"):
                yield _describe(f"{folder}/{relative}", details)

    def sizes(self, folder: str) -> dict[str, int]:
        return {info.location: info.size for info in self.walk(folder)}

    def read(self, location: str) -> pa.Buffer:
        filesystem, path = connect(location)
        return pa.py_buffer(filesystem.cat_file(path))

    def open(self, location: str) -> IO[bytes]:
        filesystem, path = connect(location)
        return cast(IO[bytes], filesystem.open(path, "rb", block_size=8 * 2**20))

    def open_arrow(self, location: str) -> pa.NativeFile:
        return pa.PythonFile(self.open(location), "r")

    @contextlib.contextmanager
    def publish(self, location: str, scratch: str) -> Iterator[str]:
        with tempfile.NamedTemporaryFile() as local:
            yield local.name
            self.upload(local.name, location, scratch)

    def upload(self, local: str, location: str, scratch: str) -> None:
        filesystem, path = connect(location)
        filesystem.put_file(local, path)

    def create(self, location: str, content: bytes, scratch: str) -> None:
        filesystem, path = connect(location)
        filesystem.pipe_file(path, content, mode="create")

    def copy(self, source: str, location: str) -> None:
        filesystem, path = connect(location)
        filesystem.cp_file(connect(source)[1], path)

    def delete(self, location: str) -> None:
        filesystem, path = connect(location)
        with contextlib.suppress(FileNotFoundError):
            filesystem.rm_file(path)  # fsspec's bulk call would read names as globs

    def delete_tree(self, folder: str) -> None:
        concurrently(self.delete, self.sizes(folder))


def connect(location: str) -> tuple[Any, str]:
    """The fsspec file system of a URI, and the path in it."""
    import fsspec

    scheme = location.partition(":")[0]
    try:
        # A cached listing would hide another writer's commit.
        filesystem, path = fsspec.core.url_to_fs(location, use_listings_cache=False)
    except ImportError:
        if scheme not in EXTRAS:
            raise
        raise missing_extra(f"{scheme}://", EXTRAS[scheme]) from None
    return filesystem, path


def _describe(location: str, details: dict[str, Any]) -> FileInfo:
    version = next((details[key] for key in ("ETag", "generation", "etag", "mtime") if details.get(key)), None)
    fingerprint = f"{details['size']}:{version}".replace('"', "")
    return FileInfo(location, details["size"], fingerprint, canonical(location))


def canonical(location: str) -> str:
    """One spelling for the schemes that reach the same store."""
    scheme, colon, rest = location.partition(":")
    return _USUAL_SCHEMES.get(scheme, scheme) + colon + rest
