"""The values of a local shuffle, in a file without a name: memory stays bounded, and a killed run leaves nothing."""

import os
import pickle
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Generic, Self

from tfidf_spark.executors.interface import Value


class Spill(Generic[Value]):
    def __init__(self) -> None:
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        self._places: dict[int, list[tuple[int, int]]] = defaultdict(list)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def write(self, pairs: Iterable[tuple[int, Value]]) -> None:
        for shard, value in pairs:
            pickled = pickle.dumps(value, 5)
            with self._lock:
                self._places[shard].append((len(pickled), self._file.tell()))
                self._file.write(pickled)
                self._file.flush()

    def read(self, shard: int) -> Iterator[Value]:
        return (pickle.loads(os.pread(self._file.fileno(), *place)) for place in self._places[shard])
