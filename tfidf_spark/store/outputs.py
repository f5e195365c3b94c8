"""The output folder of a command that is not `index`: replaced whole, and only if it is the command's own."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from tfidf_spark.errors import UserError
from tfidf_spark.storage.locations import is_local, locate, storage_of
from tfidf_spark.storage.posix import copy_permissions
from tfidf_spark.store import layout
from tfidf_spark.store.files import Workspace
from tfidf_spark.store.folder import HIDDEN_PREFIX, Folder, hidden_name

_DONE = "_SUCCESS"


@dataclass(frozen=True)
class Output:
    location: str
    command: str
    is_csv: ClassVar[bool] = False

    @classmethod
    def claim(cls, path: str, command: str) -> "Output":
        location = locate(path)
        if location.lower().endswith(".csv") != cls.is_csv:
            raise UserError(f"`{command}` writes vectors, which CSV cannot hold. Give a folder as the output.")
        output = cls(os.path.realpath(location) if is_local(location) else location, command)
        output._earlier_files()
        return output

    def part(self, number: int) -> str:
        """A file's name in the workspace."""
        return f"result/{layout.output_part(self.command, number)}"

    def notes(self, rows: int) -> list[str]:
        return []

    @contextlib.contextmanager
    def staging(self) -> Iterator[Workspace]:
        """A hidden workspace. If the block succeeds, its parts become the output."""
        # A local output is swapped in whole, so it is staged beside its place; a store's is staged inside.
        is_beside = is_local(self.location) or self.is_csv
        parent = (os.path.dirname(self.location).rstrip("/") or "/.") if is_beside else self.location
        workspace = Workspace(Folder(parent), hidden_name())
        try:
            try:
                if os.path.exists(self.location):
                    self._copy_output_permissions(workspace)
                workspace.write_bytes(layout.STARTED, b"")
            except (PermissionError, NotADirectoryError) as error:
                raise UserError(f"Cannot write to {workspace.folder.location}: {error}") from None
            yield workspace
            self._publish(workspace)
        finally:
            workspace.folder.delete_tree(workspace.name)

    def _copy_output_permissions(self, workspace: Workspace) -> None:
        """Staged data must be open to nobody whom the earlier output shuts out."""
        for name in (workspace.name, f"{workspace.name}/result"):
            os.mkdir(workspace.folder / name, 0o700)
            copy_permissions(self.location, workspace.folder / name)

    def _publish(self, workspace: Workspace) -> None:
        (self._swap_in if is_local(self.location) else self._copy_in)(workspace)

    def _swap_in(self, workspace: Workspace) -> None:
        workspace.write_bytes(f"result/{_DONE}", b"")
        result, aside = (workspace.folder / f"{workspace.name}/{name}" for name in ("result", "earlier"))
        earlier = self._earlier_files()
        if part := next(filter(layout.command_of_output, earlier), None):
            for name in os.listdir(result):
                copy_permissions(f"{self.location}/{part}", f"{result}/{name}")
        try:
            if earlier:
                os.rename(self.location, aside)
            os.rename(result, self.location)
        finally:
            if os.path.exists(aside) and not os.path.exists(self.location):
                os.rename(aside, self.location)

    def _copy_in(self, workspace: Workspace) -> None:
        """A store cannot rename a folder. Until the end, the output has no marker and no readable first part."""
        folder = workspace.folder
        first, *others = sorted(folder.children(f"{workspace.name}/result"))
        earlier = self._earlier_files()
        folder.delete([_DONE])
        folder.write(first, b"unfinished", workspace.scratch)
        folder.delete([name for name in earlier if name != first])
        for name in [*others, first]:
            folder.copy(f"{workspace.name}/result/{name}", name, workspace.scratch)
        folder.write(_DONE, b"", workspace.scratch)

    def _earlier_files(self) -> list[str]:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            if storage_of(self.location).stat(self.location):
                raise UserError(f"The output {self.location} is a file. Choose a new or empty folder.")
        names = [name for name in Folder(self.location).children() if not name.startswith(HIDDEN_PREFIX)]
        for name in names:
            if name not in (_DONE, ".DS_Store") and layout.command_of_output(name) != self.command:
                raise UserError(
                    f"The output {self.location} holds {name!r}, which `{self.command}` did not write. "
                    "Choose a new or empty folder."
                )
        return names
