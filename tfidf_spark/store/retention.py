"""Delete what no kept version needs."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from tfidf_spark.errors import DamagedFileError, TfidfError
from tfidf_spark.storage.locations import is_local
from tfidf_spark.store import layout
from tfidf_spark.store.manifest import Manifest
from tfidf_spark.store.repository import Repository
from tfidf_spark.store.version import Version

VERSIONS_OF_CHANGES = 30
_MOST_NAMED = 10


def versions_to_keep(base: Manifest | None, keep_versions: int) -> list[int]:
    return [*(base.kept_versions if base else []), base.version + 1 if base else 1][-keep_versions:]


def clean_up(repository: Repository, latest: Manifest) -> None:
    """Only runs whose number is committed are touched: any other may still win.

    A later version keeps only what this one keeps and what runs with higher numbers wrote, so a slow clean-up is safe.
    """
    folder, (needed, spared_up_to) = repository.folder, _needed(repository, latest)

    def is_dead(name: str) -> bool:
        return spared_up_to < (layout.version_of_run(name) or 0) <= latest.version and name not in needed

    runs = [name for child in folder.children(layout.RUNS) if is_dead(name := f"{layout.RUNS}/{child}")]
    failures, dead = [], []
    for run in runs if is_local(folder.location) else [layout.RUNS]:  # one closed folder must not spare the others
        try:
            dead += [name for name in folder.sizes(run) if layout.is_run_file(name) and is_dead(name)]
        except OSError as error:
            failures.append(error)
    folder.delete(dead)
    for run in runs:
        folder.storage.delete_empty_folders(folder / run)
    if failures:
        raise failures[0]


def purge(repository: Repository, latest: Manifest) -> None:
    """Clean up, then look at what is still there."""
    folder, causes = repository.folder, []
    for erase in (clean_up, _forget_inputs):
        try:
            erase(repository, latest)
        except OSError as error:
            causes.append(str(error))
    needed, _ = _needed(repository, latest)
    left = []
    for run in (f"{layout.RUNS}/{child}" for child in folder.children(layout.RUNS)):
        if (layout.version_of_run(run) or 0) <= latest.version and not run.endswith("/.DS_Store"):
            try:
                left += [name for name in folder.sizes(run) if name not in needed and not name.endswith("/.DS_Store")]
            except OSError:
                left.append(run)
    if left or causes:
        named = ", ".join(sorted(left)[:_MOST_NAMED]) + (f", ... ({len(left):,})" if len(left) > _MOST_NAMED else "")
        raise TfidfError(
            f"Version {latest.version} is committed, but the purge is not complete. Left in {folder.location}: "
            f"{named or 'the names of inputs in older manifests'}. "
            f"{'. '.join(causes) or 'They are not files that an index has'}. "
            "Delete them or make that possible, then run --purge again."
        )


def _needed(repository: Repository, latest: Manifest) -> tuple[set[str], int]:
    """The files of the kept versions, and the number up to which all runs must be spared."""
    folder, needed, spared_up_to = repository.folder, set[str](), 0
    for number in latest.kept_versions:
        try:
            manifest = repository.manifest(number)
            needed |= {file.name for file in Version(folder, manifest).stored_files()}
            needed |= folder.sizes(f"{manifest.data}/{layout.POSTINGS}").keys()
        except DamagedFileError:  # what this version needs is unknown, but all of it has its number or a lower one
            spared_up_to = number
    for manifest in _since_the_last_purge(repository, latest):
        needed |= {file["name"] for file in manifest.changes}
    return needed, spared_up_to


def _since_the_last_purge(repository: Repository, latest: Manifest) -> Iterator[Manifest]:
    """The latest versions, whose changes are kept though their other files may not be."""
    for number in range(latest.version, max(latest.version - VERSIONS_OF_CHANGES, 0), -1):
        with contextlib.suppress(DamagedFileError, FileNotFoundError):
            yield (manifest := repository.manifest(number))
            if manifest.action == "purge":
                return


def _forget_inputs(repository: Repository, latest: Manifest) -> None:
    """Paths and notes can hold ids. The manifest is replaced, not deleted, so that its number stays taken."""
    for number in range(1, latest.version):
        content = b""
        with contextlib.suppress(DamagedFileError, FileNotFoundError):
            manifest = repository.manifest(number)
            if not (manifest.inputs or manifest.notes):
                continue
            content = replace(manifest, inputs=[], notes=[]).encode()
        repository.folder.write(layout.manifest_file(number), content, f"{latest.run}/{layout.SCRATCH}")
