"""What every storage back end can do. Files appear whole or not at all."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TypeVar

import pyarrow as pa

Item = TypeVar("Item")
Answer = TypeVar("Answer")


@dataclass(frozen=True)
class FileInfo:
    location: str
    size: int
    fingerprint: str  # changes whenever the content does
    real_location: str  # the same through every link and spelling
    is_regular: bool = True  # not a pipe, a socket or a device


class Storage(ABC):
    """`scratch` is a folder on the same storage where unfinished files may lie, because readers do not look there."""

    @abstractmethod
    def stat(self, location: str) -> FileInfo | None:
        """None for a folder. Raises FileNotFoundError."""

    @abstractmethod
    def children(self, folder: str) -> list[str]:
        """The names in a folder; none if it does not exist."""

    @abstractmethod
    def walk(self, folder: str) -> Iterator[FileInfo]:
        """The files below a folder of the user's, through links. Hidden ones may be missing.

        Any listing error is raised: a file that is missed would count as removed.
        """

    @abstractmethod
    def sizes(self, folder: str) -> dict[str, int]:
        """All files below a folder of ours, by location. Other runs may be deleting there; links are not followed."""

    @abstractmethod
    def read(self, location: str) -> pa.Buffer: ...

    @abstractmethod
    def open(self, location: str) -> IO[bytes]: ...

    @abstractmethod
    def open_arrow(self, location: str) -> pa.NativeFile: ...

    @abstractmethod
    def publish(self, location: str, scratch: str) -> AbstractContextManager[str]:
        """Yields a local path to write. If the block succeeds, the file appears at the location."""

    @abstractmethod
    def create(self, location: str, content: bytes, scratch: str) -> None:
        """Create a file, or raise FileExistsError. Of two callers at once, just one succeeds."""

    @abstractmethod
    def copy(self, source: str, location: str, scratch: str) -> None:
        """Without sending the bytes through this machine, where the storage allows."""

    @abstractmethod
    def delete(self, location: str) -> None:
        """A file that is gone already is no error."""

    @abstractmethod
    def delete_tree(self, folder: str) -> None: ...

    def delete_empty_folders(self, folder: str) -> None:  # noqa: B027
        """Nothing to do where a folder is only a prefix."""

    def exists(self, location: str) -> bool:
        try:
            self.stat(location)
        except (FileNotFoundError, NotADirectoryError):
            return False
        return True

    def write(self, location: str, content: bytes, scratch: str) -> None:
        with self.publish(location, scratch) as path:
            Path(path).write_bytes(content)


def concurrently(request: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
    """For a request to storage for each of many files, where the time is the waiting. One failure stops no other."""
    pool = ThreadPoolExecutor(32)
    try:
        answers = [pool.submit(request, item) for item in items]
        wait(answers)
    finally:
        pool.shutdown(cancel_futures=True)
    return [answer.result() for answer in answers]
