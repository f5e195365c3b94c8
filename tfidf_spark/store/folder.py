"""A folder that we write to, on any storage. Pickles of an Index name this class."""

import uuid
from contextlib import AbstractContextManager
from dataclasses import dataclass

import pyarrow as pa

from tfidf_spark.storage.interface import Storage, concurrently
from tfidf_spark.storage.locations import storage_of

HIDDEN_PREFIX = ".tfidf-spark-"


@dataclass(frozen=True)
class Folder:
    """The operations of `Storage`, on names relative to the folder."""

    location: str

    def __truediv__(self, name: str) -> str:
        return f"{self.location}/{name}"

    @property
    def storage(self) -> Storage:
        return storage_of(self.location)

    def read(self, name: str) -> pa.Buffer:
        return self.storage.read(self / name)

    def exists(self, name: str) -> bool:
        return self.storage.exists(self / name)

    def children(self, name: str = "") -> list[str]:
        return self.storage.children(self / name)

    def sizes(self, name: str) -> dict[str, int]:
        start = len(self / "")
        return {location[start:]: size for location, size in self.storage.sizes(self / name).items()}

    def publish(self, name: str, scratch: str) -> AbstractContextManager[str]:
        return self.storage.publish(self / name, self / scratch)

    def write(self, name: str, content: bytes, scratch: str) -> None:
        self.storage.write(self / name, content, self / scratch)

    def create(self, name: str, content: bytes, scratch: str) -> None:
        self.storage.create(self / name, content, self / scratch)

    def copy(self, source: str, name: str, scratch: str) -> None:
        self.storage.copy(self / source, self / name, self / scratch)

    def delete(self, names: list[str]) -> None:
        """Tries all of them before it raises an error."""
        concurrently(self.storage.delete, [self / name for name in names])

    def delete_tree(self, name: str) -> None:
        self.storage.delete_tree(self / name)


def hidden_name() -> str:
    """For a folder of unfinished files beside a user's output."""
    return f"{HIDDEN_PREFIX}{uuid.uuid4().hex[:12]}"
