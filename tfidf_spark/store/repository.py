"""The versions of an index: finding them, and committing the next.

A run based on version N writes under a name of its own that carries N + 1, and may commit only N + 1. A manifest
is never deleted, or a slow writer could commit into the gap.
"""

import contextlib
from dataclasses import dataclass
from typing import Any

from tfidf_spark.errors import ConflictError, DamagedFileError, TfidfError, UserError
from tfidf_spark.storage.locations import locate
from tfidf_spark.store import layout
from tfidf_spark.store.folder import Folder
from tfidf_spark.store.manifest import Manifest

_HISTORY = 30


@dataclass(frozen=True)
class Repository:
    folder: Folder

    @classmethod
    def at(cls, path: Any) -> "Repository":
        return cls(Folder(locate(path)))

    def version_numbers(self) -> list[int]:
        names = (f"{layout.MANIFESTS}/{name}" for name in self.folder.children(layout.MANIFESTS))
        return sorted(filter(None, map(layout.version_of_manifest, names)))

    def manifest(self, version: int) -> Manifest:
        name = layout.manifest_file(version)
        return Manifest.decode(self.folder.read(name).to_pybytes(), name)

    def latest(self) -> Manifest | None:
        try:
            numbers = self.version_numbers()
        except NotADirectoryError:
            return None
        return self.manifest(numbers[-1]) if numbers else None

    def current(self) -> Manifest:
        if latest := self.latest():
            return latest
        raise UserError(f"{self.folder.location} holds no index. Build one with `tfidf-spark index`.")

    def history(self, latest: Manifest) -> list[dict[str, Any]]:
        """The figures of the kept and the recent versions, newest first."""
        entries = []
        for number in sorted(
            {*latest.kept_versions, *range(max(1, latest.version - _HISTORY + 1), latest.version)}, reverse=True
        ):
            with contextlib.suppress(DamagedFileError, FileNotFoundError):
                manifest = self.manifest(number)
                named = {
                    name: getattr(manifest, name)
                    for name in ("version", "created", "action", "model_id", "seconds", "new_documents")
                }
                entries.append(
                    manifest.drift
                    | manifest.counts
                    | named
                    | {"kept": number in latest.kept_versions, "notes": list(manifest.notes)}
                )
        return entries

    def require_empty(self) -> None:
        """Before a first build: the folder may hold only what failed builds left."""
        with contextlib.suppress(FileNotFoundError):
            if self.folder.storage.stat(self.folder.location):
                raise UserError(f"The output {self.folder.location} is a file. Choose a new or empty folder.")
        names = [name for name in self.folder.children() if not name.startswith(".") and name != "lost+found"]
        for name in names:
            has_inner = name in (layout.RUNS, layout.MANIFESTS)
            inner = [f"{name}/{child}" for child in self.folder.children(name)] if has_inner else [name]
            if foreign := [
                path for path in inner if not (layout.version_of_run(path) or layout.version_of_manifest(path))
            ]:
                if self.version_numbers():  # another first build has just committed
                    return
                raise UserError(
                    f"The output {self.folder.location} is not an index, and holds {foreign[0]!r}. "
                    "Choose a new or empty folder."
                )

    def begin(self, version: int) -> str:
        """Name a run, and prove that the store can refuse to create a file twice."""
        run = layout.new_run(version)
        started, scratch = f"{run}/{layout.STARTED}", f"{run}/{layout.SCRATCH}"
        try:
            self.folder.create(started, b"", scratch)
            with contextlib.suppress(FileExistsError):
                self.folder.create(started, b"twice", scratch)
                raise UserError(
                    f"The store at {self.folder.location} overwrites a file when told to only create it, so two runs "
                    "could corrupt the index. Use a store with conditional writes, or a POSIX file system."
                )
        except BaseException:
            with contextlib.suppress(OSError):
                self.folder.delete_tree(run)
            raise
        return run

    def commit(self, manifest: Manifest) -> None:
        try:
            self.folder.create(
                layout.manifest_file(manifest.version), manifest.encode(), f"{manifest.run}/{layout.SCRATCH}"
            )
        except Exception as error:
            # The write may have landed though its answer was lost, and a retry then finds its own file.
            if not self.folder.exists(layout.manifest_file(manifest.version)):
                raise TfidfError(f"Version {manifest.version} may not have been committed: {error}") from error
            if self.manifest(manifest.version).run != manifest.run:
                raise self.conflict(manifest.version) from None

    def conflict(self, version: int) -> ConflictError:
        return ConflictError(
            f"Another run committed version {version} of {self.folder.location} first. This run changed nothing; "
            "start it again to build on that version."
        )
