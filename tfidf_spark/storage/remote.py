"""What object stores and HDFS share: files are read by ranges, written locally first, and errors are kept short."""

import contextlib
import errno
import io
import os
import re
import tempfile
from abc import abstractmethod
from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa

from tfidf_spark.errors import TfidfError, first_line
from tfidf_spark.storage.interface import Storage

RANGE_BYTES = 8 * 2**20
_DENIAL = re.compile(r"\b40[13]\b|denied|forbidden|credential|authenticat|authoriz|AccessControl", re.IGNORECASE)
_SECRET_VARIABLE = re.compile(r"KEY|SECRET|TOKEN|PASSWORD|CONNECTION_STRING|CREDENTIAL")


class RemoteStorage(Storage):
    @abstractmethod
    def read_range(self, location: str, start: int, end: int) -> bytes:
        """Of a range that is not empty and lies inside the file."""

    @abstractmethod
    def upload(self, local: str, location: str, scratch: str) -> None: ...

    def open(self, location: str) -> IO[bytes]:
        if not (info := self.stat(location)):
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), location)
        return io.BufferedReader(_RangeReader(self, location, info.size), max(min(RANGE_BYTES, info.size), 1))

    def open_arrow(self, location: str) -> pa.NativeFile:
        return pa.PythonFile(self.open(location), "r")

    @contextlib.contextmanager
    def publish(self, location: str, scratch: str) -> Iterator[str]:
        with tempfile.NamedTemporaryFile() as local:
            yield local.name
            self.upload(local.name, location, scratch)

    @contextlib.contextmanager
    def creating(self, location: str) -> Iterator[None]:
        """Servers have many ways to say that a file was there first. MinIO's reaches us as an invalid argument."""
        try:
            yield
        except OSError as error:
            if isinstance(error, PermissionError) or not self.exists(location):
                raise
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), location) from None


class _RangeReader(io.RawIOBase):
    def __init__(self, storage: RemoteStorage, location: str, size: int) -> None:
        self._storage, self._location, self._size, self._position = storage, location, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readall(self) -> bytes:
        return self._next(self._size)

    def readinto(self, buffer: Any) -> int:
        content = self._next(len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def _next(self, most: int) -> bytes:
        start, end = self._position, min(self._position + most, self._size)
        content = self._storage.read_range(self._location, start, end) if start < end else b""
        self._position += len(content)
        return content


@contextlib.contextmanager
def short_errors(location: str) -> Iterator[None]:
    """Each client has errors of its own, which quote the request with its signature. They become one-line OSErrors."""
    try:
        yield
    except TfidfError:
        raise
    except FileNotFoundError:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), location) from None
    except Exception as error:
        cause = (_without_secrets(first_line(error))[:300] or type(error).__name__).rstrip(".")
        if isinstance(error, PermissionError) or _DENIAL.search(f"{type(error).__name__} {cause}"):
            raise PermissionError(f"Access to {location} is denied: {cause}. Check the credentials.") from None
        raise ConnectionError(f"A request for {location} failed: {cause}.") from None


def _without_secrets(message: str) -> str:
    secrets = [value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name) and len(value) > 5]
    for secret in sorted(secrets, key=len, reverse=True):
        message = message.replace(secret, "***")
    return re.sub(r"(?i)(\?\S*=|(?:signature|accountkey|bearer)[= ])[^\s'\"]+|(?<=//)[^/\s]*:[^/\s]*@", "***", message)
