"""Text without structure: one document a line, or one a file."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfidf_spark.kernels.arrays import arrow_column, flags_of
from tfidf_spark.kernels.spans import Spans, from_strings, value_offsets
from tfidf_spark.settings import MAX_DOCUMENT_BYTES, Settings
from tfidf_spark.sources.columns import BATCH_BYTES, Columns, ColumnSelection, strings, too_large
from tfidf_spark.sources.files.splits import FileSplit, blocks_of, open_text


def read_lines(split: FileSplit, selection: ColumnSelection) -> Iterator[Columns]:
    found = selection.resolve(["text"])
    with open_text(split, selection.settings) as text:
        for block in blocks_of(text, split.part):
            lines = _lines(block if block.endswith("\n") else f"{block}\n")
            blank = flags_of(pc.utf8_is_space(lines)) | (np.diff(value_offsets(lines)) == 0)
            selection.remarks["Blank lines passed over"] += int(blank.sum())
            yield dict.fromkeys(found, lines.take(arrow_column(np.flatnonzero(~blank))) if blank.any() else lines)


def _lines(block: str) -> pa.Array:
    data = from_strings([block]).data
    ends = np.flatnonzero(data == ord("\n"))
    return Spans(data, np.append(0, ends[:-1] + 1), ends).to_text()


def read_whole_file(split: FileSplit, selection: ColumnSelection) -> Iterator[Columns]:
    yield columns_of_files([split.part.name], [whole_text(split, selection.settings)], selection)


def whole_text(split: FileSplit, settings: Settings) -> str:
    with open_text(split, settings) as text:
        content = text.read(MAX_DOCUMENT_BYTES + 1 if split.part.compression or split.part.size > BATCH_BYTES else -1)
    if len(content) > MAX_DOCUMENT_BYTES:
        raise too_large(split.part.location)
    return content.removeprefix("\ufeff")


def columns_of_files(names: list[str], texts: list[str], selection: ColumnSelection) -> Columns:
    return {name: strings((texts, names)[position]) for name, position in selection.resolve(["text", "id"]).items()}
