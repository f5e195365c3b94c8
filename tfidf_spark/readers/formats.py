"""Which files are inputs, and in which format, by their names."""

import os
import re

from tfidf_spark.errors import UserError
from tfidf_spark.filesystems import FileInfo
from tfidf_spark.settings import FORMATS

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".zstd": "zstd"}
_FORMATS = {
    ".parquet": "parquet", ".pq": "parquet", ".parq": "parquet", ".csv": "csv", ".tsv": "tsv", ".tab": "tsv",
    ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "json", ".txt": "lines", ".md": "files",
}  # fmt: skip
_PLAIN_TEXT = ("lines", "files")
MARKER = re.compile(r"(^|/)(_SUCCESS|_(common_)?metadata|_(started|committed)_\w+|[^/]*\.crc|[^/]*_\$folder\$)$")
# The output of another of our commands, in a folder below the input.
_OUR_RESULT = re.compile(r"/[^/]+/(tfidf-[a-z]+-\d{6}\.parquet$|runs/\d{8}-[0-9a-f]{12}/|manifests/\d{8}\.json$)")


def format_of_named(info: FileInfo, format: str | None) -> str:
    if known := format or _format_by_extension(info.location):
        return known
    raise UserError(f"The name of {info.location} does not tell its format. Give --format {'|'.join(FORMATS)}.")


def choose_formats(root: str, files: list[FileInfo], format: str | None) -> list[tuple[FileInfo, str | None]]:
    """The format of each file of a folder, or None for one to leave out."""
    if delta := next((info.location for info in files if "/_delta_log/" in info.location[len(root) :]), None):
        table = delta.partition("/_delta_log/")[0]
        raise UserError(f"{table} is a Delta table, whose files also hold deleted rows. Read it with --table.")
    files = [info for info in files if not MARKER.search(info.location)]
    results = [(info, None) for info in files if _OUR_RESULT.search(info.location[len(root) :])]
    files = [info for info in files if not _OUR_RESULT.search(info.location[len(root) :])] if results else files
    kinds = [_format_by_extension(info.location) for info in files]
    # As for Spark, `_temporary/` and the like hold no data; but among documents, `_index.md` is one.
    private = [bool(re.search(r"/_[^/=]*(/|$)", info.location[len(root) :])) for info in files]
    tables = {kind for kind, hidden in zip(kinds, private, strict=True) if not hidden} - {None, *_PLAIN_TEXT}

    def choose(kind: str | None, hidden: bool, location: str) -> str | None:
        if format == "files" or not (format or tables):
            unfinished = "/_temporary/" in location[len(root) :]
            return "files" if (format or kind in _PLAIN_TEXT) and not unfinished else None
        if hidden:
            return None
        if format:
            return None if format in tables and kind not in (format, None) else format
        return kind if kind in tables else None

    described = zip(files, kinds, private, strict=True)
    return [*results, *((info, choose(kind, hidden, info.location)) for info, kind, hidden in described)]


def _format_by_extension(location: str) -> str | None:
    stem, extension = os.path.splitext(location.lower())
    return _FORMATS.get(os.path.splitext(stem)[1] if extension in COMPRESSIONS else extension)
