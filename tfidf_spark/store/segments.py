"""A segment: the raw counts of consecutive documents, under term numbers of its own."""

import base64
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfidf_spark.errors import UserError
from tfidf_spark.kernels.arrays import arrow_column, numpy_column, offsets_of, single_chunk
from tfidf_spark.kernels.csr import take_rows
from tfidf_spark.kernels.jit import Array
from tfidf_spark.kernels.spans import text_column
from tfidf_spark.store.count_blocks import decode_block
from tfidf_spark.store.files import StoredFile
from tfidf_spark.store.folder import Folder
from tfidf_spark.store.schemas import conform
from tfidf_spark.text.counting import Counts, Dictionary

NULL_TEXT, ERASED = -1, -2


class SourceRange(NamedTuple):
    """Consecutive records of one source in a segment."""

    source: str  # the name of the source's part
    rows: int
    numbered: bool  # the source has no ids
    first_row: int = 0  # in the source, from 0


Piece = SourceRange  # as pickles of an Index from the first release name it


class Rows(NamedTuple):
    """What a segment knows of its documents besides their counts."""

    columns: pa.Table  # id, then the kept columns
    digests: Array  # of the text and the kept columns
    text_bytes: Array  # or NULL_TEXT, or ERASED
    marks: pa.Table | None = None  # under --upsert

    def slice(self, start: int, stop: int) -> "Rows":
        return Rows(*(None if each is None else each[start:stop] for each in self))  # type: ignore[arg-type]

    def encode(self) -> pa.Table:
        arrays = [_as_struct(self.columns), arrow_column(self.digests), arrow_column(self.text_bytes)]
        table = pa.Table.from_arrays(arrays, ["columns", "digest", "text_bytes"])
        return table if self.marks is None else table.append_column("marks", _as_struct(self.marks))


@dataclass(frozen=True)
class DeadRows:
    """The rows of a segment that are no part of a version, and their share of its figures."""

    file: StoredFile
    documents: int
    entries: int
    null_texts: int
    text_bytes: int


@dataclass(frozen=True)
class Segment:
    """Its figures, and all that it reads, are those of the live rows. `whole` has the dead ones too."""

    counts: StoredFile
    dictionary: StoredFile
    rows: StoredFile
    ranges: tuple[SourceRange, ...]  # of all stored rows
    schema: pa.Schema  # of the id and kept columns
    widened: bool  # some of its rows came in other types
    id_range: tuple[Any, Any] | None  # None if unknown
    documents: int
    entries: int
    null_texts: int
    text_bytes: int
    vectors: "VectorFile | None" = None
    dead: DeadRows | None = None
    erased: int = 0  # dead rows of which only the place and the marks are left
    tombstones: int = 0

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"ranges" if name == "pieces" else name: value for name, value in state.items()})

    @property
    def files(self) -> list[StoredFile]:
        return [self.counts, self.dictionary, self.rows, *([self.dead.file] if self.dead else [])]

    @property
    def numbered(self) -> bool:
        return self.ranges[0].numbered

    @property
    def stored_rows(self) -> int:
        return self.documents + (self.dead.documents if self.dead else 0)

    def whole(self) -> "Segment":
        if not self.dead:
            return self
        figures = {name: getattr(self, name) + more for name, more in vars(self.dead).items() if name != "file"}
        return replace(self, dead=None, vectors=None, **figures)

    def range_of(self, stored_rows: Any) -> Any:
        """The number of the range that holds each."""
        return np.searchsorted(np.cumsum([held.rows for held in self.ranges]), stored_rows, "right")

    def read_live_flags(self, folder: Folder) -> Array:
        live = np.ones(self.stored_rows, np.bool_)
        if self.dead:
            live[self.dead.file.read_arrays(folder)["rows"]] = False
        return live

    def read_dictionary(self, folder: Folder) -> Dictionary:
        """A term that only dead rows have is there with a df of 0."""
        table = self.dictionary.read_arrow(folder)
        df, total = (np.from_dlpack(single_chunk(table[name])).astype(np.int64) for name in ("df", "count"))
        if self.dead:
            dead = self.dead.file.read_arrays(folder)
            df[dead["terms"]] -= dead["df"]
            total[dead["terms"]] -= dead["count"]
        return Dictionary(single_chunk(table["term"]), df, total)

    def read_blocks(self, folder: Folder) -> Iterator[Counts]:
        """None of them is without rows."""
        live, row = self.read_live_flags(folder), 0
        for block in map(decode_block, self.counts.read_arrow(folder).to_batches()):
            kept = live[row : (row := row + block.documents)]
            if kept.any():
                yield block if kept.all() else take_rows(block, kept)

    def read_rows(self, folder: Folder) -> Rows:
        table = self.rows.read_arrow(folder)
        columns = pa.Table.from_struct_array(table["columns"])
        if self.numbered:  # made only now: a task that reads the middle of a file cannot know its row numbers
            columns = columns.set_column(0, "id", _numbered_ids(self.ranges))
        digests, text_bytes = numpy_column(table["digest"]), numpy_column(table["text_bytes"])
        if not self.dead:
            marks = pa.Table.from_struct_array(table["marks"]) if "marks" in table.column_names else None
            return Rows(columns, digests, text_bytes, marks)
        live = np.flatnonzero(self.read_live_flags(folder))
        return Rows(columns.take(arrow_column(live)), digests[live], text_bytes[live])

    def read_columns(self, folder: Folder, schema: pa.Schema) -> pa.Table:
        """The id or kept columns that the schema names, in its types."""
        return conform(self.read_rows(folder).columns, schema)

    def read_marks(self, folder: Folder) -> pa.Table:
        """Of all stored rows."""
        return pa.Table.from_struct_array(self.rows.read_arrow(folder)["marks"])

    def to_json(self) -> str:
        schema = base64.b64encode(self.schema.serialize()).decode()
        values = asdict(replace(self, schema=None, ranges=())) | {"schema": schema, "pieces": self.ranges}
        del values["ranges"]
        return json.dumps(values, ensure_ascii=False)

    @classmethod
    def from_json(cls, text: str) -> "Segment":
        values = json.loads(text)
        vectors, dead = values["vectors"], values.get("dead")
        parsed = {
            **{name: StoredFile(**values[name]) for name in ("counts", "dictionary", "rows")},
            "ranges": tuple(SourceRange(*each) for each in values.pop("pieces")),
            "schema": pa.ipc.read_schema(pa.py_buffer(base64.b64decode(values["schema"]))),
            "id_range": values["id_range"] and tuple(values["id_range"]),
            "vectors": vectors and VectorFile(**vectors | {"file": StoredFile(**vectors["file"])}),
            "dead": dead and DeadRows(**dead | {"file": StoredFile(**dead["file"])}),
        }
        return cls(**values | parsed)


@dataclass(frozen=True)
class VectorFile:
    """A segment's vectors under one model."""

    file: StoredFile
    nonzeros: int
    empty_documents: int
    tokens: int
    known_tokens: int


def encode_dictionary(dictionary: Dictionary) -> pa.Table:
    df, total = (arrow_column(array.astype(np.min_scalar_type(array.max(initial=0)))) for array in dictionary[1:])
    return pa.Table.from_arrays([dictionary.terms, df, total], ["term", "df", "count"])


def number_rows(segments: Iterable[Segment]) -> list[Segment]:
    """The segments of a corpus, in order, with each range's place in its source filled in."""
    numbered, first_of_kind = [], dict[bool, str]()
    source, next_row = None, 0
    for segment in segments:
        ranges = []
        for each in segment.ranges:
            next_row = next_row if each.source == source else 0
            ranges.append(each._replace(first_row=next_row))
            source, next_row = each.source, next_row + each.rows
            first_of_kind.setdefault(each.numbered, each.source)
        numbered.append(replace(segment, ranges=tuple(ranges)))
    if len(first_of_kind) > 1:
        raise UserError(
            f"{first_of_kind[False]} has an id column, but {first_of_kind[True]} has none. "
            "Add it, or name a column that all files have with --id-column."
        )
    return numbered


def _as_struct(table: pa.Table) -> pa.StructArray:
    return pa.StructArray.from_arrays([column.combine_chunks() for column in table.columns], table.column_names)


def _numbered_ids(ranges: Sequence[SourceRange]) -> pa.Array:
    lengths = [each.rows for each in ranges]
    owners = np.repeat(np.arange(len(ranges)), lengths)
    first_numbers = np.array([each.first_row + 1 for each in ranges])
    rows = arrow_column(np.arange(len(owners)) + (first_numbers - offsets_of(lengths)[:-1])[owners])
    sources = text_column(each.source for each in ranges).take(arrow_column(owners))
    return pc.binary_join_element_wise(sources, rows.cast(pa.large_string()), text_column([":"])[0])
