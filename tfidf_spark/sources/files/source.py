"""Files, folders and globs as a source."""

import contextlib
import logging
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import pyarrow as pa

from tfidf_spark.errors import UserError, first_line
from tfidf_spark.kernels.sharding import in_groups_lazily
from tfidf_spark.progress import task_reached
from tfidf_spark.settings import Settings
from tfidf_spark.sources.columns import BATCH_BYTES, Columns, ColumnSelection
from tfidf_spark.sources.documents import Documents, to_documents
from tfidf_spark.sources.files import orc
from tfidf_spark.sources.files.delimited import read_delimited
from tfidf_spark.sources.files.delimited_cuts import ScannedRange, cuts_of, needs_quote_scan, scan_quotes
from tfidf_spark.sources.files.formats import BINARY_FORMATS, remedy_for
from tfidf_spark.sources.files.json_records import read_json
from tfidf_spark.sources.files.listing import InputFile, list_inputs
from tfidf_spark.sources.files.parquet import read_parquet, rows_before
from tfidf_spark.sources.files.plain_text import columns_of_files, read_lines, read_whole_file, whole_text
from tfidf_spark.sources.files.splits import FileSplit, can_split, lines_before
from tfidf_spark.sources.files.workbooks import without_gaps
from tfidf_spark.sources.interface import Batch, NextCut, Part, RunTasks, Source, Split

log = logging.getLogger(__name__)

_READERS: dict[str, Callable[[FileSplit, ColumnSelection], Iterator[Columns]]] = {
    "parquet": read_parquet,
    "orc": orc.read_orc,
    "xlsx": lambda split, selection: (without_gaps(each, selection) for each in read_delimited(split, selection)),
    "csv": read_delimited,
    "tsv": read_delimited,
    "jsonl": read_json,
    "json": read_json,
    "lines": read_lines,
    "files": read_whole_file,
}


class FileSource(Source[InputFile]):
    def __init__(self, locations: list[str], format: str | None, excluded: Sequence[str] = ()) -> None:
        listing = list_inputs(locations, format, excluded)
        super().__init__(locations, listing.files, listing.left_out)
        self._arguments = listing.arguments

    def other_order(self) -> Mapping[str, int]:
        """As a person may mean it: by the order of the inputs, and with 9 before 10."""

        def place(file: InputFile) -> tuple[int, str]:
            return self._arguments[file.location], re.sub(r"\d+", lambda number: number[0].zfill(32), file.location)

        ordered = sorted(self.parts, key=place)
        return {} if ordered == self.parts else {file.name: number for number, file in enumerate(ordered)}

    @staticmethod
    def read(split: FileSplit, settings: Settings, remarks: Counter[str]) -> Iterator[Documents]:
        file = split.part
        selection = ColumnSelection(settings, file.location, file.partition, remarks)
        if file.compression and file.format in BINARY_FORMATS:
            raise UserError(f"{file.location} is {file.format} inside {file.compression}. Decompress it first.")
        with _unchanged(file):
            yield from checked_documents(split, selection, _READERS[file.format](split, selection))

    @classmethod
    def read_all(cls, splits: Iterable[FileSplit], settings: Settings, remarks: Counter[str]) -> Iterator[Batch]:
        """Files that are one small document each share a batch, as checking one costs more than reading a file."""
        for partition, alike in groupby(splits, lambda split: split.part.partition if _is_small_text(split) else None):
            if partition is None:
                yield from super().read_all(alike, settings, remarks)
                continue
            for group in in_groups_lazily(alike, lambda split: split.part.cost(split.part.size), BATCH_BYTES // 8):
                yield _read_together(group, ColumnSelection(settings, group[0].part.location, partition, remarks))

    def find_cuts(
        self, parts: list[InputFile], settings: Settings, task_bytes: int, run: RunTasks
    ) -> NextCut[InputFile]:
        large = [file for file in parts if file.size > 1.5 * task_bytes and needs_quote_scan(file, settings)]
        size, range_bytes = 2 * task_bytes, task_bytes // 32 + 1
        splits = [Split(file, at, min(at + size, file.size)) for file in large for at in range(0, file.size, size)]
        scanned: dict[InputFile, list[ScannedRange]] = defaultdict(list)
        for split, ranges in zip(
            splits, run(lambda split: scan_quotes(split, settings, range_bytes), splits), strict=True
        ):
            scanned[split.part] += ranges
        cuts = {file: cuts_of(scanned[file]) for file in large}
        for file in (file for file in large if not cuts[file]):
            log.info("One task reads all of %r: its quotes do not show where records end.", file.name)

        def next_cut(file: InputFile, position: int) -> int:
            if can_split(file, settings):
                return position
            places = cuts.get(file, [])
            return places[bisect_left(places, position)] if places and position <= places[-1] else file.size

        return next_cut


def _is_small_text(split: FileSplit) -> bool:
    return split.part.format == "files" and split.part.size < BATCH_BYTES and not split.part.compression


def _read_together(splits: list[FileSplit], selection: ColumnSelection) -> Batch:
    names, texts = [split.part.name for split in splits], []
    for split in splits:
        task_reached()
        with _unchanged(split.part), _explained(split.part):
            texts.append(whole_text(split, selection.settings))
    columns = columns_of_files(names, texts, selection)
    return Batch(names, to_documents(columns, selection, lambda row: splits[row].part.location))


def checked_documents(split: Split[Any], selection: ColumnSelection, batches: Iterator[Columns]) -> Iterator[Documents]:
    """What a reader yields, with its errors in the user's terms."""
    rows = 0
    with _explained(split.part):
        for columns in batches:
            if count := len(next(iter(columns.values()))):
                yield to_documents(columns, selection, partial(_place, split, rows))
                rows += count


@contextlib.contextmanager
def _explained(file: Part) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        if _is_transient(error):
            raise
        if isinstance(error, PermissionError):
            raise UserError(f"Cannot read {file.location}: {error}") from None
        remedy = remedy_for(file.location) or "Replace the file, or give --format."
        raise UserError(
            f"Cannot read {file.location} as {file.format}: {first_line(error).rstrip('.')}. {remedy}"
        ) from None


def _place(split: FileSplit, rows_read: int, row: int) -> str:
    before = {"parquet": rows_before, "orc": orc.rows_before}.get(split.part.format, lines_before)(split)
    return f"{split.part.location}, record {before + rows_read + row + 1}"


def _is_transient(error: Exception) -> bool:
    """Arrow reports damage as an OSError without a number. One with a number may pass when Spark tries again."""
    return isinstance(error, ConnectionError | TimeoutError) or (
        isinstance(error, OSError) and bool(error.errno) and not isinstance(error, PermissionError)
    )


@contextlib.contextmanager
def _unchanged(file: InputFile) -> Iterator[None]:
    """A file that has changed explains any error in reading it."""
    try:
        yield
    except (OSError, UserError):
        _check_unchanged(file)
        raise
    _check_unchanged(file)


def _check_unchanged(file: InputFile) -> None:
    try:
        now = file.storage.stat(file.location)
    except FileNotFoundError:
        raise UserError(
            f"{file.location} was listed, but a task cannot see it. Either it was removed during the run, or the "
            "executors do not share the driver's disk: then put the input on shared storage."
        ) from None
    if not now or now.fingerprint != file.fingerprint:
        raise UserError(f"{file.location} changed while it was being read. Run again when it is complete.")
