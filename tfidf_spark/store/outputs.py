"""The output folder of a command that is not `index`: replaced whole, and only if it is the command's own."""

import contextlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

from tfidf_spark.errors import UserError
from tfidf_spark.filesystems import is_local, locate, stat
from tfidf_spark.store.files import Workspace
from tfidf_spark.store.folder import HIDDEN_PREFIX, Folder, hidden_name

_DONE = "_SUCCESS"


@dataclass(frozen=True)
class Output:
    location: str
    command: str

    @classmethod
    def claim(cls, path: str, command: str) -> "Output":
        location = locate(path)
        output = cls(os.path.realpath(location) if is_local(location) else location, command)
        output._earlier_files()
        return output

    def part(self, number: int) -> str:
        """A file's name in the workspace. The name is also what marks it as this command's."""
        return f"result/tfidf-{self.command}-{number:06d}.parquet"

    @contextlib.contextmanager
    def staging(self) -> Iterator[Workspace]:
        """A hidden workspace. If the block succeeds, its parts become the output."""
        # A local output is swapped in whole, so it is staged beside its place; a store's is staged inside.
        parent = (os.path.dirname(self.location).rstrip("/") or "/.") if is_local(self.location) else self.location
        workspace = Workspace(Folder(parent), hidden_name())
        try:
            try:
                workspace.write_bytes("started", b"")
            except (PermissionError, NotADirectoryError) as error:
                raise UserError(f"Cannot write to {workspace.folder.location}: {error}") from None
            yield workspace
            if is_local(self.location):
                self._swap_in(workspace)
            else:
                self._copy_in(workspace)
        finally:
            workspace.folder.delete_tree(workspace.name)

    def _swap_in(self, workspace: Workspace) -> None:
        workspace.write_bytes(f"result/{_DONE}", b"")
        if self._earlier_files():
            os.rename(self.location, workspace.folder / f"{workspace.name}/earlier")
        os.rename(workspace.folder / f"{workspace.name}/result", self.location)

    def _copy_in(self, workspace: Workspace) -> None:
        """A store cannot rename a folder. Until the end, the output has no marker and no readable first part."""
        folder = workspace.folder
        first, *others = sorted(folder.children(f"{workspace.name}/result"))
        earlier = self._earlier_files()
        folder.delete([_DONE])
        folder.write(first, b"unfinished", workspace.scratch)
        folder.delete([name for name in earlier if name != first])
        for name in [*others, first]:
            folder.duplicate(f"{workspace.name}/result/{name}", name)
        folder.write(_DONE, b"", workspace.scratch)

    def _earlier_files(self) -> list[str]:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            if stat(self.location):
                raise UserError(f"The output {self.location} is a file. Choose a new or empty folder.")
        names = [name for name in Folder(self.location).children() if not name.startswith(HIDDEN_PREFIX)]
        for name in names:
            if not re.fullmatch(rf"{_DONE}|\.DS_Store|tfidf-{self.command}-\d+\.parquet", name):
                raise UserError(
                    f"The output {self.location} holds {name!r}, which `{self.command}` did not write. "
                    "Choose a new or empty folder."
                )
        return names
