"""What a file's name says about it."""

import os
import re

COMPRESSIONS = {
    ".gz": "gzip",
    ".bz2": "bz2",
    ".zst": "zstd",
    ".zstd": "zstd",
    ".deflate": "gzip",
    ".snappy": "snappy",
    ".lz4": "lz4",
}
_FORMATS = {
    ".parquet": "parquet", ".pq": "parquet", ".parq": "parquet", ".csv": "csv", ".tsv": "tsv", ".tab": "tsv",
    ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "json", ".txt": "lines", ".md": "files",
    ".xlsx": "xlsx", ".xlsm": "xlsx", ".xls": "xlsx", ".xlsb": "xlsx", ".ods": "xlsx", ".orc": "orc",
}  # fmt: skip
BINARY_FORMATS = ("parquet", "orc", "xlsx")
_REMEDIES = {
    ".zip .7z .rar .tar .tgz .xz": "is an archive. Unpack it, and give the folder or the files",
    ".pdf": "is a PDF. Save its text as a .txt file, such as with `pdftotext`, and give the folder of those",
    ".doc .docx .odt .rtf .epub .hwp .hwpx .ppt .pptx": "is a document of an office program. Save its text as a "
    "UTF-8 .txt file, and give the folder of those",
    ".html .htm .xhtml .xml": "is markup. Save its text as a .txt file, such as with `pandoc --to plain`, and give the "
    "folder of those. Or give --format files, and its tags become terms too",
    ".avro": "is Avro. Read it with Spark and give the DataFrame to `build_index`, or convert it to Parquet",
}

_MARKER = re.compile(r"_SUCCESS|_(common_)?metadata|_(started|committed)_\w+|.*\.crc|.*_\$folder\$|Thumbs\.db")
_LEFTOVER = re.compile(
    r"~\$.*|#.*#|.*~|.*\.(te?mp|filepart|crdownload|in-?progress|_COPYING_|bak|swp|lock)(\.?\d+)?", re.IGNORECASE
)
# These are also words, as in `alt.old`, so they count only after the extension of a format.
_LEFTOVER_WORD = re.compile(r"\.(part|partial|download|incomplete|backup|old|orig)$", re.IGNORECASE)
_TASK_ATTEMPT = re.compile(r"/_temporary/\d+/")
_README = re.compile(r"(read_?me|licen[cs]e|copying)(\.\w+)?", re.IGNORECASE)
_PAPERWORK = re.compile(
    r"(read_?me|licen[cs]e|copying)([-_.][a-z][\w.-]*)?|(copyright|notice|notes|change(s|log)|authors|citation"
    r"|contributing|checksums|md5sums|sha\d*sums)(\.\w+)?",
    re.IGNORECASE,
)
# As Spark, Hadoop and Beam name the parts of one text data set.
_SHARD = re.compile(r"(part-([mr]-)?\d{5}.*|.*-\d{5}-of-\d{5})\.txt(\.\w+)?")


def format_by_name(location: str) -> str | None:
    return _FORMATS.get(extension_of(location).lower().rpartition(".")[0] or extension_of(location).lower())


def remedy_for(location: str) -> str | None:
    """A sentence, if the name shows a kind of file that we cannot read."""
    extension = "." + extension_of(location).lower()[1:].partition(".")[0]
    return next((f"{location} {remedy}." for kinds, remedy in _REMEDIES.items() if extension in kinds.split()), None)


def extension_of(location: str) -> str:
    """With that of the compression, as in `.csv.gz`."""
    stem, extension = os.path.splitext(location)
    return os.path.splitext(stem)[1] + extension if extension.lower() in COMPRESSIONS else extension


def is_marker(location: str) -> bool:
    """Written beside data to say something about it."""
    return bool(_MARKER.fullmatch(_name(location)))


def is_leftover(location: str) -> bool:
    """An unfinished file, a backup or an editor's lock."""
    stem, words = _LEFTOVER_WORD.subn("", location)
    return bool(
        _LEFTOVER.fullmatch(_name(location)) or (words and format_by_name(stem)) or _TASK_ATTEMPT.search(location)
    )


def is_paperwork(location: str, format: str | None = None) -> bool:
    """A README, a licence and the like. Among files of lines, `notes.txt` is one more."""
    pattern = _README if format == "lines" else _PAPERWORK
    return format_by_name(location) in (None, "lines", "files") and bool(pattern.fullmatch(_name(location)))


def is_text_shard(location: str) -> bool:
    return bool(_SHARD.fullmatch(_name(location)))


def _name(location: str) -> str:
    return location.rpartition("/")[2]
