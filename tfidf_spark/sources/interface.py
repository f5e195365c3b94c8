"""What the steps need to know of a corpus: its parts, and how to read one."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import pyarrow as pa

from tfidf_spark.kernels.jit import Array
from tfidf_spark.progress import task_reached
from tfidf_spark.settings import Settings
from tfidf_spark.sources.documents import Documents

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

Item_co = TypeVar("Item_co", covariant=True)
AnyPart = TypeVar("AnyPart", bound="Part")

Batches = Iterator[pa.RecordBatch]
RunTasks = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]
NextCut = Callable[[AnyPart, int], int]  # the first place at or after a position where a part can be cut


@dataclass(frozen=True)
class Part:
    """A piece of the corpus that changes as a whole, such as a file. An index records these five fields."""

    location: str
    size: int  # in bytes
    fingerprint: str  # changes whenever the content does; empty if nothing tells
    name: str  # `name:row` ids are made of it
    format: str

    @property
    def identity(self) -> tuple[str, int, str, str, str]:
        return self.location, self.size, self.fingerprint, self.name, self.format

    @property
    def is_parsed_by_python(self) -> bool:
        return False

    def cost(self, size: int) -> int:
        """The work of reading so many of its bytes, in bytes of plain reading."""
        return size


@dataclass(frozen=True)
class Split(Generic[AnyPart]):
    """The records of a part that belong to a range of its bytes. Each record belongs to one of any set of ranges."""

    part: AnyPart
    start: int
    end: int

    @classmethod
    def whole(cls, part: AnyPart) -> "Split[AnyPart]":
        return cls(part, 0, part.size)

    @property
    def is_whole(self) -> bool:
        return (self.start, self.end) == (0, self.part.size)


@dataclass(frozen=True)
class Partitions(Generic[Item_co]):
    """Inputs of tasks that only Spark can deliver: one for each partition of a DataFrame."""

    frame: "DataFrame"
    to_item: Callable[[Batches], Item_co]


class Batch(NamedTuple):
    parts: list[str]  # the name of the part that all rows come from, or one name for each row
    documents: Documents


class Source(ABC, Generic[AnyPart]):
    def __init__(self, names: list[str], parts: list[AnyPart], left_out: Sequence[str] = ()) -> None:
        self.names = names  # as the manifest records them
        self.parts = parts  # in the order of the corpus
        self.left_out = list(left_out)
        self.partitions: Partitions[Iterator[Split[AnyPart]]] | None = None  # in the place of parts
        self.snapshot: dict[str, Any] | None = None  # of a table; its `deletes` changes when `deleted_rows` does

    @property
    def recorded_parts(self) -> list[AnyPart]:
        """Those that a later run can recognize."""
        return [part for part in self.parts if part.fingerprint]

    @staticmethod
    @abstractmethod
    def read(split: Split[AnyPart], settings: Settings, remarks: Counter[str]) -> Iterator[Documents]:
        """Runs in a task. It counts in `remarks` what the summary should mention."""

    @classmethod
    def read_all(cls, splits: Iterable[Split[AnyPart]], settings: Settings, remarks: Counter[str]) -> Iterator[Batch]:
        for split in splits:
            task_reached()
            for documents in cls.read(split, settings, remarks):
                yield Batch([split.part.name], documents)

    def deleted_rows(self) -> Mapping[str, Array]:
        """By the name of the part, the ascending positions of rows that are read but are no part of the corpus."""
        return {}

    def other_order(self) -> Mapping[str, int]:
        """If the order of the parts is open to doubt, each one's place in another that may be meant.

        The place is -1 for a part that comes before the others, but whose rows are in no known order.
        """
        return {}

    def find_cuts(self, parts: list[AnyPart], settings: Settings, task_bytes: int, run: RunTasks) -> NextCut[AnyPart]:
        """Where the parts that must be read can be shared among tasks. By default, nowhere."""
        return lambda part, _: part.size
