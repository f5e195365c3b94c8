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

_LEAST_BYTES = 2**23  # a mapping holds a file descriptor, and the largest vocabulary comes in a hundred such parts
_ALIGNMENT = 64


@dataclass
class Parcel(Generic[Value]):
    """Pickle it to send its `value`, which then outlives the file."""

    value: Value


def pack(value: Value, folder: str | None) -> Parcel[Value]:
    """Without a folder that the receiver sees, all of the value travels in the pickle."""
    buffers: list[pickle.PickleBuffer] = []
    pickled = pickle.dumps(value, 5, buffer_callback=buffers.append) if folder else b""
    if not folder or sum(buffer.raw().nbytes for buffer in buffers) < _LEAST_BYTES:
        return Parcel(value)
    return _Mapped(value, pickled, *_write([buffer.raw() for buffer in buffers], folder))


@dataclass
class _Mapped(Parcel[Value]):
    pickled: bytes
    path: str
    places: list[slice]

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack, (self.pickled, self.path, self.places)


def _write(buffers: list[memoryview], folder: str) -> tuple[str, list[slice]]:
    places = []
    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
        for buffer in buffers:
            start = file.seek(-file.tell() % _ALIGNMENT, os.SEEK_CUR)
            places.append(slice(start, start + file.write(buffer)))
    return file.name, places


def _unpack(pickled: bytes, path: str, places: list[slice]) -> Parcel[Any]:
    mapped = np.memmap(path, mode="c").data
    return Parcel(pickle.loads(pickled, buffers=[mapped[place] for place in places]))
