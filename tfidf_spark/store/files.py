"""Checksummed files of the index."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from zlib_ng.zlib_ng import crc32  # the same sums as the standard library's, three times as fast

from tfidf_spark.errors import DamagedFileError, UserError
from tfidf_spark.kernels.arrays import single_list
from tfidf_spark.kernels.jit import Array
from tfidf_spark.store import layout
from tfidf_spark.store.folder import Folder


@dataclass(frozen=True)
class StoredFile:
    name: str  # relative to the index
    size: int
    crc32: int

    def read(self, folder: Folder) -> pa.Buffer:
        """The content, once it has passed its checksum: kernels trust what they are given."""
        try:
            content = folder.read(self.name)
        except FileNotFoundError:
            raise DamagedFileError(self.name) from None
        if content.size != self.size or crc32(content) != self.crc32:
            raise DamagedFileError(self.name)
        return content

    def is_intact(self, folder: Folder) -> bool:
        try:
            self.read(folder)
        except DamagedFileError:
            return False
        return True

    def read_arrow(self, folder: Folder) -> pa.Table:
        return pa.ipc.open_file(self.read(folder)).read_all()

    def read_arrays(self, folder: Folder) -> dict[str, Array]:
        """What `write_arrays` wrote. They are read-only, whatever the storage, so kernels are compiled once."""
        table = self.read_arrow(folder)
        arrays = {name: np.from_dlpack(table[name].chunk(0).flatten()) for name in table.column_names}
        for array in arrays.values():
            array.flags.writeable = False
        return arrays

    def read_parquet(self, folder: Folder) -> pa.Table:
        return pq.ParquetFile(pa.BufferReader(self.read(folder))).read()


class OpenFile:
    """A file of the index while it is appended to, at a local path."""

    def __init__(self, path: str, name: str) -> None:
        self.path, self.stored = path, StoredFile(name, 0, 0)

    def checksum_so_far(self, evict: bool = False) -> None:
        """Called after each part, this reads from the cache, and the disk writes while the next part is made.

        With `evict`, earlier parts leave the page cache, and so cannot push out the files that a run has yet to read.
        """
        name, size, checksum = vars(self.stored).values()
        with pa.memory_map(self.path) as file:
            self.stored = StoredFile(name, file.size(), crc32(file.read_buffer()[size:], checksum))
        if hasattr(os, "posix_fadvise"):
            with open(self.path, "rb", 0) as file:
                os.posix_fadvise(file.fileno(), 0 if evict else size, 0, os.POSIX_FADV_DONTNEED)


@dataclass(frozen=True)
class Workspace:
    """The folder, inside an index or beside an output, that one run writes to and no other."""

    folder: Folder
    name: str

    @property
    def scratch(self) -> str:
        return f"{self.name}/{layout.SCRATCH}"

    @contextlib.contextmanager
    def writing(self, name: str) -> Iterator[OpenFile]:
        """If the block succeeds, the file is published."""
        with self.folder.publish(f"{self.name}/{name}", self.scratch) as path:
            yield (file := OpenFile(path, f"{self.name}/{name}"))
            file.checksum_so_far()

    def write_bytes(self, name: str, content: bytes) -> StoredFile:
        self.folder.write(f"{self.name}/{name}", content, self.scratch)
        return StoredFile(f"{self.name}/{name}", len(content), crc32(content))

    def require_visible(self) -> None:
        """A task's first step. Without it, an executor with a disk of its own would write where nobody reads."""
        if not self.folder.exists(f"{self.name}/{layout.STARTED}"):
            raise UserError(
                f"An executor cannot see {self.folder.location}. The driver and all executors must share the "
                "output: use a network file system with the same path everywhere, or an object store."
            )

    def write_arrow(self, name: str, table: pa.Table) -> StoredFile:
        with self.writing(name) as file, pa.ipc.new_file(file.path, table.schema) as writer:
            writer.write_table(table)
        return file.stored

    def write_arrays(self, arrays: Mapping[str, Array], name: str | None = None) -> StoredFile:
        """To a new scratch file, unless a name is given."""
        table = pa.Table.from_arrays([single_list(array) for array in arrays.values()], list(arrays))
        return self.write_arrow(name or layout.new_scratch_file(), table)

    def write_parquet(self, name: str, table: pa.Table, **options: Any) -> StoredFile:
        with self.writing(name) as file, open_parquet_writer(file.path, table.schema, **options) as writer:
            writer.write_table(table)
        return file.stored

    def adopt(self, file: StoredFile, name: str) -> StoredFile:
        """Give an earlier run's file a name in this run too."""
        self.folder.copy(file.name, f"{self.name}/{name}", self.scratch)
        return StoredFile(f"{self.name}/{name}", file.size, file.crc32)


def open_parquet_writer(path: str, schema: pa.Schema, **options: Any) -> pq.ParquetWriter:
    return pq.ParquetWriter(
        path, schema, write_page_checksum=True, **({"use_dictionary": False, "write_batch_size": 2**14} | options)
    )
