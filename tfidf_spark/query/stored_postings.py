"""A version's postings, built from its counts. A local index that is writable keeps them for later processes."""

import contextlib
import os
import re
import uuid

import numpy as np
import pyarrow as pa

from tfidf_spark.core.in_process import Block, weigh_blocks
from tfidf_spark.core.model import Model
from tfidf_spark.core.postings import Postings, build_postings
from tfidf_spark.errors import DamagedFileError
from tfidf_spark.filesystems import is_local
from tfidf_spark.store.files import StoredFile, Workspace
from tfidf_spark.store.version import Version
from tfidf_spark.text.arrays import single_list


def postings_of(version: Version, model: Model, scoring: str) -> Postings:
    folder, cache = version.folder, f"{version.manifest.data}/postings"
    for name, size in folder.files(cache).items() if is_local(folder.location) else ():
        if found := re.fullmatch(rf"{re.escape(cache)}/{scoring}-(\d+)\.arrow", name):
            with contextlib.suppress(DamagedFileError):
                table = StoredFile(name, size, int(found[1])).read_arrow(folder)
                if table.column_names == list(Postings._fields):
                    return Postings(*(np.from_dlpack(column.chunk(0).flatten()) for column in table.columns))
    postings = build_postings(weigh_blocks(_blocks(version, model), model), model.size)
    if is_local(folder.location):
        with contextlib.suppress(OSError):
            _save(postings, Workspace(folder, version.manifest.data), scoring)
    for array in postings:
        array.flags.writeable = False  # like those from the file, so that the kernel is compiled once for both
    return postings


def _blocks(version: Version, model: Model) -> list[Block]:
    blocks: list[Block] = []
    for segment in version.segments:
        columns = model.columns(segment.read_dictionary(version.folder).terms)
        blocks += [(counts, columns) for counts in segment.read_blocks(version.folder)]
    return blocks


def _save(postings: Postings, workspace: Workspace, scoring: str) -> None:
    table = pa.Table.from_arrays([single_list(array) for array in postings], list(Postings._fields))
    # The manifest is final, so the checksum goes into the name.
    written = workspace.write_arrow(f"tmp/{uuid.uuid4().hex}.tmp", table)
    os.makedirs(workspace.folder / f"{workspace.name}/postings", exist_ok=True)
    os.replace(
        workspace.folder / written.name, workspace.folder / f"{workspace.name}/postings/{scoring}-{written.crc32}.arrow"
    )
