"""From the paths, folders and globs that the user gave to the files to read."""

import fnmatch
import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple
from urllib.parse import unquote

from tfidf_spark.errors import UserError
from tfidf_spark.settings import FORMATS
from tfidf_spark.sources.files.folders import choose_corpus
from tfidf_spark.sources.files.formats import (
    COMPRESSIONS,
    format_by_name,
    is_leftover,
    is_marker,
    is_paperwork,
    remedy_for,
)
from tfidf_spark.sources.files.table_folders import refuse_table_files, refuse_uncommitted_files
from tfidf_spark.sources.interface import Part
from tfidf_spark.storage.interface import FileInfo, Storage
from tfidf_spark.storage.locations import is_local, storage_of
from tfidf_spark.storage.object_store import canonical

_COST_OF_OPENING = 2000  # a file, in bytes of reading
_COMPRESSED_COST = 3
_GLOB = re.compile(r"[*?[]")


@dataclass(frozen=True)
class InputFile(Part):
    """Its name is relative to the folder that holds all inputs."""

    @property
    def is_parsed_by_python(self) -> bool:
        return self.format not in ("parquet", "orc")

    def cost(self, size: int) -> int:
        return size * (_COMPRESSED_COST if self.compression else 1) + _COST_OF_OPENING

    @property
    def storage(self) -> Storage:
        return storage_of(self.location)

    @cached_property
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
    arguments: dict[str, int]  # by location, the number of the input that gave it


class _Expansion(NamedTuple):
    root: str  # the input's folder
    named: list[FileInfo]
    contained: list[FileInfo]  # in the folders that the input names
    seen: list[FileInfo]  # these, and any others that the listing showed
    matched: Collection[FileInfo] = ()  # of the contained, those that a glob names but that look private


def list_inputs(inputs: Sequence[str], format: str | None, excluded: Sequence[str] = ()) -> Listing:
    """`excluded` are the folders that the command writes to, which may lie among its inputs."""
    expansions = [_expand(location, excluded) for location in inputs]
    roots = [expansion.root for expansion in expansions]
    named = [info for expansion in expansions for info in expansion.named]
    offered = [*named, *(info for expansion in expansions for info in expansion.contained)]
    refuse_table_files(offered, roots, [info for expansion in expansions for info in expansion.seen])
    _refuse_unmeant(named, format)
    corpus = {info: _format_of_named(info, format) for info in named}
    for expansion in expansions:
        # A glob's .txt files are read by lines, so none of them may be read whole.
        private = {info for info in expansion.matched if not format and format_by_name(info.location) == "lines"}
        corpus |= choose_corpus(expansion.root, [info for info in expansion.contained if info not in private], format)
    refuse_uncommitted_files(corpus)
    read = {info.real_location for info in corpus}
    left_out = sorted({info.location for info in offered if info.real_location not in read})
    if not corpus:
        if remedy := next(filter(None, map(remedy_for, left_out)), None):
            raise UserError(f"There are no documents in a format that can be read. {remedy}")
        cause = f"no file of a known format, only such as {left_out[0]}. Use --format" if left_out else "no files"
        raise UserError(f"There are no documents: {', '.join(inputs[:3])} holds {cause}.")
    if special := next((info for info in corpus if not info.is_regular), None):
        raise UserError(f"{special.location} is a pipe or a device, which tasks cannot read. Save it as a file first.")
    levels = zip(*(root.rstrip("/").split("/") for root in roots), strict=False)  # `commonpath` would mangle URIs
    common = "/".join(names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels))
    files = [
        InputFile(info.location, info.size, info.fingerprint, _name(info.location, common), corpus[info])
        for info in _each_once(corpus, roots)
    ]
    arguments = {
        info.location: number for number, each in enumerate(expansions) for info in (*each.named, *each.contained)
    }
    return Listing(files, left_out, arguments)


def _each_once(files: Iterable[FileInfo], roots: Sequence[str]) -> list[FileInfo]:
    """In order. Of the names that lead to one file, one without a link below its input is kept, else the first."""
    names: dict[str, list[FileInfo]] = defaultdict(list)
    for info in sorted(files, key=lambda info: info.location):
        names[info.real_location].append(info)
    real_roots = {root: os.path.realpath(root) for root in set(roots) if is_local(root)}

    def is_linked(info: FileInfo) -> bool:
        return not any(
            real + info.location.removeprefix(root) == info.real_location for root, real in real_roots.items()
        )

    kept = (min(same, key=is_linked) if len(same) > 1 else same[0] for same in names.values())
    return sorted(kept, key=lambda info: info.location)


def _format_of_named(info: FileInfo, format: str | None) -> str:
    if known := format or format_by_name(info.location):
        return known
    unknown = f"The name of {info.location} does not tell its format. Give --format {'|'.join(FORMATS)}."
    raise UserError(remedy_for(info.location) or unknown)


def _refuse_unmeant(named: list[FileInfo], format: str | None) -> None:
    """A shell's `*` names leftovers and paperwork without the user meaning to."""
    locations = [info.location for info in named]
    has_records = any((format or format_by_name(location)) not in (None, "lines", "files") for location in locations)
    unmeant = [location for location in locations if is_leftover(location) or (has_records and is_paperwork(location))]
    if 0 < len(unmeant) < len(named):
        kind = "an unfinished file or a backup" if is_leftover(unmeant[0]) else "a note on the data"
        raise UserError(
            f"{unmeant[0]} is named like {kind}. To leave it out, give its folder as the input. To read it, rename it."
        )


def _expand(location: str, excluded: Sequence[str]) -> _Expansion:
    try:
        root, named, contained, seen, matched = _expand_path(location)
    except (FileNotFoundError, NotADirectoryError) as error:
        missing = error.filename if is_local(location) and error.filename else location
        raise UserError(f"{missing} does not exist. Check the path.") from None
    except OSError as error:
        raise UserError(f"Cannot list {location}: {error}") from None
    outside = _outside(root, excluded)
    named, contained = (
        [info for info in files if outside(info.location) and not is_marker(info.location)]
        for files in (named, [info for info in contained if "/." not in info.location[len(root) :]])
    )
    return _Expansion(root, named, contained, seen, matched)


def _expand_path(location: str) -> _Expansion:
    storage = storage_of(location)
    try:
        info = storage.stat(location)  # a name that exists is never a pattern, whatever brackets it has
    except FileNotFoundError:
        if not _GLOB.search(location):
            raise
        return _expand_glob(location)
    if info:
        return _Expansion(location.rpartition("/")[0], [info], [], [])
    contained = list(storage.walk(location))
    return _Expansion(location, [], contained, contained)


def _glob_matchers(pattern: str) -> list[Callable[[str], object]]:
    """For the paths that a glob names, and for those in the folders that it names."""
    from fsspec.utils import glob_translate

    return [re.compile(glob_translate(glob)).match for glob in (pattern, pattern.removesuffix("/**") + "/**")]


def would_list(given: str, location: str) -> bool:
    """Whether an input, which may be a glob, takes in a file at this location."""
    if location == given or location.startswith(f"{given.rstrip('/')}/"):
        return True
    if not _GLOB.search(given) or (is_local(given) and os.path.exists(given)):
        return False
    root, rest = _split_glob(given)
    return location.startswith(f"{root}/") and any(match(location[len(root) + 1 :]) for match in _glob_matchers(rest))


def _split_glob(pattern: str) -> tuple[str, str]:
    """The folder that it starts from, and the rest."""
    root = pattern.rpartition("/")[0]
    while _GLOB.search(root) and not (is_local(root) and os.path.isdir(root)):
        root = root.rpartition("/")[0]
    return root, pattern[len(root) + 1 :]


def _expand_glob(pattern: str) -> _Expansion:
    root, rest = _split_glob(pattern)
    names, contains = _glob_matchers(rest)
    expansion = _Expansion(root, [], [], list(_candidates(root or "/", rest)))
    for info in expansion.seen:
        relative = info.location[len(root) + 1 :]
        unmeant = is_leftover(relative) and not is_leftover(rest)
        if (
            names(relative)
            and not rest.endswith("**")
            and not re.search(r"(^|/)(_[^/=]*/|\.)", relative)
            and not unmeant
        ):
            expansion.named.append(info)
        elif contains(relative) or names(relative):
            expansion.contained.append(info)
    if not expansion.named and not expansion.contained:
        raise UserError(f"No file matches {pattern}. Check the path.")
    matched = [info for info in expansion.contained if not contains(info.location[len(root) + 1 :])]
    return expansion._replace(matched=matched)


def _candidates(root: str, pattern: str) -> Iterator[FileInfo]:
    """At least the files that match. Local folders that cannot match are not entered: they may be closed."""
    storage, (first, _, rest) = storage_of(root), pattern.partition("/")
    if not is_local(root) or "**" in first or not pattern:
        yield from storage.walk(root)
        return
    for name in fnmatch.filter(os.listdir(root), first):
        if not name.startswith("."):
            location = os.path.join(root, name)
            yield from [info] if (info := storage.stat(location)) else _candidates(location, rest)


def _outside(root: str, excluded: Sequence[str]) -> Callable[[str], bool]:
    folders = list(excluded)
    if is_local(root):  # the same folder may be spelled through a link
        inner = (
            os.path.relpath(os.path.realpath(folder), os.path.realpath(root)) for folder in excluded if is_local(folder)
        )
        folders += [os.path.normpath(f"{root}/{relative}") for relative in inner]
    prefixes = tuple(canonical(f"{folder}/") for folder in folders if not f"{root}/".startswith(f"{folder}/"))
    return lambda location: not canonical(location).startswith(prefixes)


def _name(location: str, common_folder: str) -> str:
    try:
        location.encode()
    except UnicodeEncodeError:
        raise UserError(f"The file name {location!a} is not UTF-8. Rename the file.") from None
    return location[len(common_folder) :].lstrip("/")
