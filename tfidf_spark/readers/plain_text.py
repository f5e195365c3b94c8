"""Text without structure: one document a line, or one a file."""

from collections.abc import Iterator

from tfidf_spark.readers.columns import BATCH_BYTES, Columns, Request, strings
from tfidf_spark.readers.splits import Split, blocks_of, open_text, too_large
from tfidf_spark.settings import MAX_DOCUMENT_BYTES


def read_lines(split: Split, request: Request) -> Iterator[Columns]:
    found = request.resolve(["text"])
    with open_text(split, request.settings.encoding) as text:
        for block in blocks_of(text, split.file):
            lines = block.removesuffix("\n").split("\n")
            documents = [line for line in lines if line and not line.isspace()]
            request.remarks["Blank lines passed over"] += len(lines) - len(documents)
            yield dict.fromkeys(found, strings(documents))


def read_whole_file(split: Split, request: Request) -> Iterator[Columns]:
    found = request.resolve(["text", "id"])
    with open_text(split, request.settings.encoding) as text:
        content = text.read(MAX_DOCUMENT_BYTES + 1 if split.file.compression or split.file.size > BATCH_BYTES else -1)
    if len(content) > MAX_DOCUMENT_BYTES:
        raise too_large(request.source)
    values = (content.removeprefix("\ufeff"), split.file.name)
    yield {name: strings([values[position]]) for name, position in found.items()}
