"""A version's postings, built from its counts. A local index that is writable keeps them for later processes."""

import contextlib
import os

from tfidf_spark.core.blocks import Block, weigh_blocks
from tfidf_spark.core.model import Model
from tfidf_spark.errors import DamagedFileError
from tfidf_spark.ranking.postings import Postings, build_postings
from tfidf_spark.storage.locations import is_local
from tfidf_spark.store import layout
from tfidf_spark.store.files import StoredFile, Workspace
from tfidf_spark.store.repository import Repository
from tfidf_spark.store.version import Version


def postings_of(version: Version, model: Model, scoring: str) -> Postings:
    folder, cache = version.folder, f"{version.manifest.data}/{layout.POSTINGS}"
    for name, size in folder.sizes(cache).items() if is_local(folder.location) else ():
        if (checksum := layout.checksum_of_postings(name, scoring)) is not None:
            with contextlib.suppress(DamagedFileError):
                arrays = StoredFile(name, size, checksum).read_arrays(folder)
                if tuple(arrays) == Postings._fields:
                    return Postings(**arrays)
            with contextlib.suppress(OSError):  # damaged, or as another release wrote it
                folder.delete([name])
    postings = build_postings(weigh_blocks(_blocks(version, model), model), model.size)
    if is_local(folder.location):
        with contextlib.suppress(OSError):
            _save(postings, version, scoring)
    for array in postings:
        array.flags.writeable = False  # like those from the file, so that the kernel is compiled once for both
    return postings


def _blocks(version: Version, model: Model) -> list[Block]:
    blocks: list[Block] = []
    for segment in version.segments:
        columns = model.columns(segment.read_dictionary(version.folder).terms)
        blocks += [(counts, columns) for counts in segment.read_blocks(version.folder)]
    return blocks


def _save(postings: Postings, version: Version, scoring: str) -> None:
    folder, run = version.folder, version.manifest.data
    written = Workspace(folder, run).write_arrays(postings._asdict())
    cached = f"{run}/{layout.postings_file(scoring, written.crc32)}"
    os.makedirs(os.path.dirname(folder / cached), exist_ok=True)
    os.replace(folder / written.name, folder / cached)
    if version.manifest.version not in Repository(folder).current().kept_versions:  # a purge may have passed by
        folder.delete([cached])
