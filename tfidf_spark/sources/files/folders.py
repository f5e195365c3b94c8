"""Which files of a folder are its corpus. Where that is not plain, the run stops."""

import os
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Mapping

from tfidf_spark.errors import UserError
from tfidf_spark.sources.files.formats import (
    extension_of,
    format_by_name,
    is_leftover,
    is_paperwork,
    is_text_shard,
    remedy_for,
)
from tfidf_spark.storage.interface import FileInfo
from tfidf_spark.storage.locations import storage_of
from tfidf_spark.store.layout import written_by_us

Corpus = dict[FileInfo, str]  # with the format of each file

_PRIVATE = re.compile(r"/_[^/=]*(/|$)")
_BARE_PART = re.compile(r"/part-\d{5}\.txt(\.\w+)?$")


def choose_corpus(root: str, files: list[FileInfo], format: str | None) -> Corpus:
    paths = {info.location[len(root) + 1 :]: info for info in files}
    ours = written_by_us(paths)
    candidates = [
        info
        for path, info in paths.items()
        if not (path in ours or is_leftover(info.location) or "/_temporary/" in f"/{path}")
    ]
    if format == "files":
        return dict.fromkeys(candidates, format)
    data = _without_paperwork(root, candidates, format)
    # As for Spark, names that start with an underscore hold no records; but among documents, `_index.md` is one.
    public = [info for info in data if not _PRIVATE.search(info.location, len(root))]
    if format:
        return dict.fromkeys(_of_format(root, public if data else candidates, format), format)
    by_format = defaultdict(list)
    for info in public:
        if known := _format_in_folder(info):
            by_format[known].append(info)
    if len(by_format) > 1:  # a workbook beside other data is a view of it, or notes
        by_format.pop("xlsx", None)
    if len(by_format) > 1:
        raise UserError(f"{root} has data files of more than one format. Choose: {_choices(root, by_format)}.")
    format, chosen = next(iter(by_format.items()), ("files", []))
    if format == "files":
        chosen = [info for info in candidates if _format_in_folder(info) == format]
    _refuse_a_minority(root, chosen, list(set(data) - set(chosen)), format)
    _refuse_unmarked_parts(chosen)
    return dict.fromkeys(chosen, format)


def _without_paperwork(root: str, files: list[FileInfo], format: str | None) -> list[FileInfo]:
    """Folders that hold nothing but a README are a corpus of READMEs."""
    paperwork = {info for info in files if is_paperwork(info.location, format)}
    beside_data = {root, *(os.path.dirname(info.location) for info in files if info not in paperwork)}
    return [info for info in files if not (info in paperwork and os.path.dirname(info.location) in beside_data)]


def _format_in_folder(info: FileInfo) -> str | None:
    format = format_by_name(info.location)
    return "files" if format == "lines" and not is_text_shard(info.location) else format


def _of_format(root: str, files: list[FileInfo], format: str) -> list[FileInfo]:
    """If some names tell the format, those that tell another are left out."""
    named = [info for info in files if format_by_name(info.location) == format]
    if not named:
        return files
    unnamed = [info for info in files if not format_by_name(info.location)]
    for info in unnamed:
        if format_by_name(info.location.removesuffix(extension_of(info.location))) == format:
            raise UserError(
                f"{info.location} may be data, or a copy of another file. To leave it out, give "
                f"{_glob(root, named, format)}; to read it too, also name it, with --format {format}."
            )
    return named + unnamed


def _refuse_a_minority(root: str, chosen: list[FileInfo], others: list[FileInfo], format: str) -> None:
    read, left = (sum(info.size for info in files) for files in (chosen, others))
    if chosen and len(others) > len(chosen) and left > read:
        example = min(info.location for info in others)
        remedy = remedy_for(example)
        remedy = remedy or "To read the others, give their --format, such as --format files for one document a file."
        raise UserError(
            f"Most of {root} would be left out: {len(others):,} files of {left:,} bytes, such as "
            f"{example}, against {len(chosen):,} of {read:,} bytes that would be read. "
            f"To read just these, give {_glob(root, chosen, format)}. {remedy}"
        )


def _refuse_unmarked_parts(chosen: list[FileInfo]) -> None:
    part = next((info.location for info in chosen if _BARE_PART.search(info.location)), None)
    if part and not storage_of(part).exists(_BARE_PART.sub("/_SUCCESS", part)):
        raise UserError(f"{part} may be one document, or hold one a line. Give --format files or --format lines.")


def _choices(root: str, by_format: Mapping[str, list[FileInfo]]) -> str:
    return "; ".join(
        f"{_glob(root, files, format)} for the {len(files):,} in {format if format != 'files' else 'plain text'}"
        for format, files in sorted(by_format.items(), key=lambda item: -len(item[1]))
    )


def _glob(root: str, files: list[FileInfo], format: str) -> str:
    """The arguments that read just the files with these extensions."""
    extensions = Counter(extension_of(info.location) for info in files)
    globs = " ".join(shlex.quote(f"{root}/**/*{extension}") for extension, _ in extensions.most_common())
    return f"{globs} --format files" if format == "files" else globs
