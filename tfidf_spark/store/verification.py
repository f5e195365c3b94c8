"""Check every file of an index against its manifests."""

import math

import pyarrow.parquet as pq

from tfidf_spark.errors import DamagedFileError
from tfidf_spark.kernels.threads import on_threads
from tfidf_spark.store import current_link
from tfidf_spark.store.files import StoredFile
from tfidf_spark.store.repository import Repository
from tfidf_spark.store.version import Version

_SCRUBBED_BYTES = 2**27


def verify(repository: Repository) -> dict[int, list[str]]:
    """The problems of each kept version."""
    problems = {}
    latest = repository.current()
    for number in latest.kept_versions:
        try:
            problems[number] = verify_version(Version(repository.folder, repository.manifest(number)))
        except DamagedFileError as error:
            problems[number] = [_damaged(error.args[0])]
    problems[latest.version] = problems[latest.version] or current_link.problems(Version(repository.folder, latest))
    return problems


def verify_version(version: Version) -> list[str]:
    folder, manifest = version.folder, version.manifest
    try:
        files = version.stored_files()
    except DamagedFileError as error:
        return [_damaged(error.args[0])]
    intact = on_threads(lambda file: file.is_intact(folder), files)
    if problems := [_damaged(file.name) for file, whole in zip(files, intact, strict=True) if not whole]:
        return problems
    tables = {
        "documents": [segment.vectors.file for segment in version.segments if segment.vectors],
        "terms": [version.side_file("vocabulary")],
    }
    for unit, parts in tables.items():
        rows = 0
        for part in parts:
            with folder.storage.open_arrow(folder / part.name) as file:
                rows += pq.read_metadata(file).num_rows
        table = parts[0].name.rpartition("/")[0]
        if rows != manifest.counts[unit]:
            problems.append(f"{table} has {rows:,} rows for {manifest.counts[unit]:,} {unit}.")
        # A plain reader of the folder would take these in too.
        strays = folder.sizes(table).keys() - {part.name for part in parts}
        problems += [
            f"{name} is not part of the index." for name in sorted(strays) if name.rpartition("/")[2][0] not in "._"
        ]
    return problems


def scrub(files: list[StoredFile], base: Version) -> set[str]:
    """Check a rotating share of the files that a run carries over, and return the names of the damaged ones."""
    turns = min(len(files), math.ceil(sum(file.size for file in files) / _SCRUBBED_BYTES)) or 1
    return {file.name for file in files[base.manifest.version % turns :: turns] if not file.is_intact(base.folder)}


def _damaged(name: str) -> str:
    return f"{name} is missing or fails its checksum."
