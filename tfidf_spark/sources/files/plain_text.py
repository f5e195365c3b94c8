"""Text without structure: one document a line, or one a file."""

from collections.abc import Iterator

from tfidf_spark.settings import MAX_DOCUMENT_BYTES
from tfidf_spark.sources.columns import BATCH_BYTES, Columns, ColumnSelection, strings, too_large
from tfidf_spark.sources.files.splits import FileSplit, blocks_of, open_text


def read_lines(split: FileSplit, selection: ColumnSelection) -> Iterator[Columns]:
    found = selection.resolve(["text"])
    with open_text(split, selection.settings) as text:
        for block in blocks_of(text, split.part):
            lines = block.removesuffix("\n").split("\n")
            documents = [line for line in lines if line and not line.isspace()]
            selection.remarks["Blank lines passed over"] += len(lines) - len(documents)
            yield dict.fromkeys(found, strings(documents))


def read_whole_file(split: FileSplit, selection: ColumnSelection) -> Iterator[Columns]:
    found = selection.resolve(["text", "id"])
    with open_text(split, selection.settings) as text:
        content = text.read(MAX_DOCUMENT_BYTES + 1 if split.part.compression or split.part.size > BATCH_BYTES else -1)
    if len(content) > MAX_DOCUMENT_BYTES:
        raise too_large(selection.source)
    values = (content.removeprefix("\ufeff"), split.part.name)
    yield {name: strings([values[position]]) for name, position in found.items()}
