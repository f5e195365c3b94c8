"""From the paths, folders and globs that the user gave to the files to read."""

import fnmatch
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import unquote

from tfidf_spark.errors import UserError
from tfidf_spark.filesystems import FileInfo, is_local, stat, walk
from tfidf_spark.readers.formats import COMPRESSIONS, MARKER, choose_formats, format_of_named

_GLOB = re.compile(r"[*?[]")


@dataclass(frozen=True)
class InputFile:
    location: str
    size: int
    fingerprint: str
    name: str  # relative to the folder that holds all inputs; `file:row` ids are made of it
    format: str

    @property
    def compression(self) -> str | None:
        return COMPRESSIONS.get(os.path.splitext(self.location)[1].lower())

    @property
    def partition(self) -> dict[str, str | None]:
        """The columns that Hive-style `name=value` folders give."""
        pairs = (folder.partition("=") for folder in self.location.split("/")[:-1] if "=" in folder)
        return {
            unquote(name): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for name, _, value in pairs
        }


@dataclass(frozen=True)
class Listing:
    files: list[InputFile]  # sorted by location
    left_out: list[str]


def list_inputs(inputs: Sequence[str], format: str | None, excluded: Sequence[str] = ()) -> Listing:
    """`excluded` are the folders that the command writes to, which may lie among its inputs."""
    found: dict[str, tuple[FileInfo, str]] = {}
    left_out: set[str] = set()
    roots = []
    for location in inputs:
        try:
            root, named, contained = _expand(location)
        except (FileNotFoundError, NotADirectoryError) as error:
            missing = error.filename if is_local(location) and error.filename else location
            raise UserError(f"{missing} does not exist. Check the path.") from None
        except OSError as error:
            raise UserError(f"Cannot list {location}: {error}") from None
        roots.append(root)
        outside = _outside(root, excluded)
        found |= {info.location: (info, format_of_named(info, format)) for info in named if outside(info.location)}
        chosen = choose_formats(root, [info for info in contained if outside(info.location)], format)
        found |= {info.location: (info, kind) for info, kind in chosen if kind}
        left_out |= {info.location for info, kind in chosen if not kind}
    left_out -= found.keys()
    if not found:
        cause = f"no file of a known format, only such as {min(left_out)}. Use --format" if left_out else "no files"
        raise UserError(f"There are no documents: {', '.join(inputs[:3])} holds {cause}.")
    common = os.path.commonprefix([f"{root.rstrip('/')}/" for root in roots]).rpartition("/")[0]  # noqa: RUF071 (URIs)
    files = [
        InputFile(location, info.size, info.fingerprint, _printable(location)[len(common) :].lstrip("/"), kind)
        for location, (info, kind) in sorted(found.items())
    ]
    return Listing(files, sorted(left_out))


def _expand(location: str) -> tuple[str, list[FileInfo], list[FileInfo]]:
    """The input's folder, the files that it names, and those inside the folders that it names."""
    try:
        info = stat(location)  # a name that exists is never a pattern, whatever brackets it has
    except FileNotFoundError:
        if not _GLOB.search(location):
            raise
        return _expand_glob(location)
    if info and is_local(location) and not os.path.isfile(location):
        raise UserError(f"{location} is a pipe or a device, which tasks cannot read. Save it as a file first.")
    return (location.rpartition("/")[0], [info], []) if info else (location, [], list(walk(location, skip_hidden=True)))


def _expand_glob(pattern: str) -> tuple[str, list[FileInfo], list[FileInfo]]:
    from fsspec.utils import glob_translate

    root = pattern.rpartition("/")[0]
    while _GLOB.search(root) and not (is_local(root) and os.path.isdir(root)):
        root = root.rpartition("/")[0]
    rest = pattern[len(root) + 1 :]
    names, contains = (re.compile(glob_translate(glob)).match for glob in (rest, rest.removesuffix("/**") + "/**"))
    named, contained = [], []
    for info in _candidates(root or "/", rest):
        relative = info.location[len(root) + 1 :]
        if names(relative) and not rest.endswith("**") and not re.search(r"(^|/)_[^/=]*/", relative):
            named += [] if MARKER.search(relative) else [info]
        elif contains(relative) or names(relative):
            contained.append(info)
    if not named and not contained:
        raise UserError(f"No file matches {pattern}. Check the path.")
    return root, named, contained


def _candidates(root: str, pattern: str) -> Iterator[FileInfo]:
    """At least the files that match. Local folders that cannot match are not entered: they may be closed."""
    first, _, rest = pattern.partition("/")
    if not is_local(root) or "**" in first or not pattern:
        yield from walk(root, skip_hidden=True)
        return
    for name in fnmatch.filter(os.listdir(root), first):
        if not name.startswith("."):
            location = os.path.join(root, name)
            yield from [info] if (info := stat(location)) else _candidates(location, rest)


def _outside(root: str, excluded: Sequence[str]) -> Callable[[str], bool]:
    folders = list(excluded)
    if is_local(root):  # the same folder may be spelled through a link
        inner = (
            os.path.relpath(os.path.realpath(folder), os.path.realpath(root)) for folder in excluded if is_local(folder)
        )
        folders += [os.path.normpath(f"{root}/{relative}") for relative in inner]
    prefixes = tuple(
        f"{folder}/".replace("s3a://", "s3://") for folder in folders if not f"{root}/".startswith(f"{folder}/")
    )
    return lambda location: not location.replace("s3a://", "s3://").startswith(prefixes)


def _printable(location: str) -> str:
    try:
        location.encode()
    except UnicodeEncodeError:
        raise UserError(f"The file name {location!a} is not UTF-8. Rename the file.") from None
    return location
