"""Large buffers pass between the processes of one machine as mapped files.

Through the JVM, a task's result or a broadcast is copied half a dozen times, and then every worker holds its own.
"""

import os
import pickle
import tempfile
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

Value = TypeVar("Value")

_LEAST_BYTES = 2**20
_ALIGNMENT = 64


@dataclass
class Parcel(Generic[Value]):
    """Pickle it to send its `value`, which then outlives the file."""

    value: Value


def pack(value: Value, folder: str | None) -> Parcel[Value]:
    """Without a folder that the receiver sees, all of the value travels in the pickle."""
    return _Mapped(value, folder) if folder else Parcel(value)


@dataclass
class _Mapped(Parcel[Value]):
    folder: str

    def __post_init__(self) -> None:
        large: list[memoryview] = []

        def stays_inside(buffer: pickle.PickleBuffer) -> bool:
            if buffer.raw().nbytes < _LEAST_BYTES:
                return True
            large.append(buffer.raw())
            return False

        self._pickled = pickle.dumps(self.value, 5, buffer_callback=stays_inside)
        self._path, self._places = _write(large, self.folder) if large else ("", [])

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack, (self._pickled, self._path, self._places)


def _write(buffers: list[memoryview], folder: str) -> tuple[str, list[slice]]:
    places = []
    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
        for buffer in buffers:
            start = file.seek(-file.tell() % _ALIGNMENT, os.SEEK_CUR)
            places.append(slice(start, start + file.write(buffer)))
    return file.name, places


def _unpack(pickled: bytes, path: str, places: list[slice]) -> Parcel[Any]:
    mapped = memoryview(np.memmap(path, mode="c").data if places else b"")
    return Parcel(pickle.loads(pickled, buffers=[mapped[place] for place in places]))
