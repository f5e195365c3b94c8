"""A location is an absolute path or a URI. Its form decides the storage that serves it."""

import os
import re

from tfidf_spark.errors import UserError
from tfidf_spark.storage.hdfs import Hdfs
from tfidf_spark.storage.interface import Storage
from tfidf_spark.storage.object_store import EXTRAS, ObjectStore
from tfidf_spark.storage.posix import Posix

_SCHEMES = (*EXTRAS, "hdfs")
_SCHEME = re.compile(rf"([a-z][a-z0-9+.-]*(?=:[/\\])|{'|'.join(_SCHEMES)}|file):(/*)", re.IGNORECASE)
_CREDENTIALS = re.compile(r"^[^/]+/+[^/@]*:[^@]*@|[?&][\w-]*(sig|signature|token|key)=", re.IGNORECASE)


def locate(path: str | os.PathLike[str]) -> str:
    """What the user typed, as a location that means the same to an executor in another working directory."""
    path = re.sub(r"^file:(//(localhost)?)?(?=/(?!/))", "", os.fspath(path))
    if not path:
        raise UserError("A path is empty. Is a variable in the command unset?")
    if not (uri := _SCHEME.match(path)):
        return os.path.abspath(os.path.expanduser(path))
    scheme = uri[1].lower()
    if _CREDENTIALS.search(path):
        raise UserError(f"A {scheme}:// path holds credentials, which would be recorded. Put them in the environment.")
    local = f"For a local folder whose name has a colon, write ./{uri[1]}:"
    if scheme not in _SCHEMES:
        raise UserError(f"{uri[0]} is not supported. Use a local path, s3://, gs://, abfs:// or hdfs://. {local}")
    rest = path[uri.end() :].rstrip("/")
    if len(uri[2]) != 2 and (scheme, uri[2]) != ("hdfs", "///"):
        proper = f"hdfs:///{rest}" if scheme == "hdfs" else f"{scheme}://{rest}"
        raise UserError(f"{path} is not a complete URI. Write {proper}, as a string and not a pathlib.Path. {local}")
    return f"{scheme}:{uri[2]}{rest}"


def is_local(location: str) -> bool:
    return location.startswith("/")


def storage_of(location: str) -> Storage:
    return Posix() if is_local(location) else Hdfs() if location.startswith("hdfs:") else ObjectStore()
