"""A run's life: begin, write, then commit or leave nothing behind."""

import contextlib
import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from tfidf_spark.errors import ConflictError, TfidfError, UserError
from tfidf_spark.storage.locations import is_local
from tfidf_spark.store import current_link, layout
from tfidf_spark.store.files import Workspace
from tfidf_spark.store.manifest import Manifest
from tfidf_spark.store.repository import Repository
from tfidf_spark.store.retention import clean_up, purge

log = logging.getLogger(__name__)


@dataclass
class Transaction:
    repository: Repository
    version: int
    workspace: Workspace
    attempted: bool = False

    def commit(self, manifest: Manifest) -> None:
        self.attempted = True
        self.repository.commit(manifest)


@contextlib.contextmanager
def transaction(repository: Repository, version: int) -> Iterator[Transaction]:
    folder = repository.folder
    is_new = is_local(folder.location) and not os.path.exists(folder.location)
    try:
        run = Transaction(repository, version, Workspace(folder, repository.begin(version)))
    except (PermissionError, NotADirectoryError) as error:
        raise UserError(f"Cannot write to {folder.location}: {error}") from None
    try:
        yield run
    except BaseException as error:
        if run.attempted and not isinstance(error, ConflictError):
            raise  # the outcome is unknown, so nothing may be deleted
        with contextlib.suppress(OSError):
            folder.delete_tree(run.workspace.name)
            if is_local(folder.location) and version == 1:
                os.rmdir(folder / layout.RUNS)
                if is_new:
                    os.rmdir(folder.location)
        # The winner's clean-up deletes a loser's files, which then fails in some other way.
        if isinstance(error, Exception) and version in repository.version_numbers():
            raise repository.conflict(version) from None
        raise


def tidy(repository: Repository, manifest: Manifest) -> None:
    """After a commit, and in a run that had nothing to do, in case the last one died here."""
    try:
        current_link.point_at_latest(repository)
    except OSError as error:
        if current_link.is_present(repository.folder):  # else, as on a disk without links, no reader is misled
            raise TfidfError(
                f"Version {manifest.version} is committed, but {repository.folder / layout.CURRENT} is left as it was, "
                f"with older data: {error}. Mend that, and run again."
            ) from None
        log.warning("The link `%s` could not be made: %s", layout.CURRENT, error)
    if manifest.action == "purge":
        purge(repository, manifest)
        return
    try:
        clean_up(repository, manifest)
    except OSError as error:
        log.warning(
            "Version %d is whole, but deleting older ones failed; the next run retries: %s", manifest.version, error
        )


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
