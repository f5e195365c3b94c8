"""`current`, the link through which plain Parquet readers find the latest version on a POSIX file system.

A copy that follows links, such as `cp -rL` or an upload to a store, turns it into a folder that no run would update.
"""

import os
import uuid
from dataclasses import replace

from tfidf_spark.errors import TfidfError
from tfidf_spark.storage.locations import is_local
from tfidf_spark.store import layout
from tfidf_spark.store.folder import Folder
from tfidf_spark.store.repository import Repository
from tfidf_spark.store.version import Version


def point_at_latest(repository: Repository) -> None:
    """Looks again afterwards, so that a slow run cannot leave the link behind."""
    folder, link = repository.folder, repository.folder / layout.CURRENT
    if _is_copy(folder):
        _remove_copy(folder)
    while is_local(link) and (target := repository.current().data) != (os.path.islink(link) and os.readlink(link)):
        temporary = folder / f".current-{uuid.uuid4().hex}"
        os.symlink(target, temporary)
        os.replace(temporary, link)


def is_present(folder: Folder) -> bool:
    return os.path.islink(folder / layout.CURRENT) or _is_copy(folder)


def problems(latest: Version) -> list[str]:
    """A link that lags, as after a killed run, still leads to a whole version of this index."""
    folder, link, remedy = latest.folder, latest.folder / layout.CURRENT, "The next run of `index` mends that."
    if os.path.islink(link) and not layout.version_of_run(os.readlink(link)):
        return [f"{layout.CURRENT} leads to {os.readlink(link)}, not to a version of this index. {remedy}"]
    if not _is_copy(folder):
        return []
    tables = tuple(f"{layout.CURRENT}/{table}/" for table in (layout.VECTORS, layout.VOCABULARY))
    copies = (
        replace(file, name=layout.CURRENT + file.name.removeprefix(latest.manifest.data))
        for file in latest.stored_files()
    )
    expected = {file.name: file for file in copies if file.name.startswith(tables)}
    found = {name for name in folder.sizes(layout.CURRENT) if name.startswith(tables)}
    if found == expected.keys() and all(file.is_intact(folder) for file in expected.values()):
        return []
    return [f"{layout.CURRENT} is a folder, not a link, and does not hold this version. {remedy}"]


def _is_copy(folder: Folder) -> bool:
    return not os.path.islink(folder / layout.CURRENT) and folder.exists(layout.CURRENT)


def _remove_copy(folder: Folder) -> None:
    names = folder.sizes(layout.CURRENT)
    folder.delete([name for name in names if layout.is_run_file(name) or name.endswith("/.DS_Store")])
    folder.storage.delete_empty_folders(folder / layout.CURRENT)
    if left := sorted(folder.sizes(layout.CURRENT)):
        raise TfidfError(
            f"{folder / layout.CURRENT} must be a link to the latest version, but is a folder that holds {left[0]}. "
            "Move that away, and run again."
        )
