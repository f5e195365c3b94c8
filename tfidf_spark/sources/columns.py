"""Which columns a reader must find, and how the user's names match a file's."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import pyarrow as pa

from tfidf_spark.errors import UserError
from tfidf_spark.kernels.arrays import arrow_column, with_nulls
from tfidf_spark.kernels.jit import Array
from tfidf_spark.kernels.spans import text_column
from tfidf_spark.settings import MAX_DOCUMENT_BYTES, Settings
from tfidf_spark.sources.values import why_not_storable

BATCH_BYTES = 2**21
BATCH_ROWS = 2**15
_TEXT_TYPES = (
    pa.string(),
    pa.large_string(),
    pa.string_view(),
    pa.binary(),
    pa.large_binary(),
    pa.binary_view(),
    pa.null(),
)

_LIKE_AN_ID = re.compile(r"\s*(\w{0,40}[_ -]id|uu?id|guid|docid|docno)\s*|\w{1,40}(?-i:[a-z]I[dD])", re.IGNORECASE)

_OTHER_REMEDIES = {
    "--keep": ", which an index remembers, or add the column; it may be empty",
    "--id-column": ", which an index remembers; `--id-column none` restores the default",
}

Columns = dict[str, pa.Array]  # by the name that the user gave


class OptionalColumn(str):
    """The name of a kept column that a source may lack."""


class BlockingColumn(str):
    """The name of a column that is kept because --within names it."""


@dataclass(frozen=True)
class ColumnSelection:
    """What to read from one source. Readers count in `remarks` what the summary should mention."""

    settings: Settings
    source: str
    partition: Mapping[str, str | None] = field(default_factory=dict)
    remarks: Counter[str] = field(default_factory=Counter)

    @property
    def id_column(self) -> str:
        return self.settings.id_column or "id"

    @property
    def beside_the_text(self) -> list[str]:
        settings = self.settings
        return [self.id_column, *settings.keep, *filter(None, [settings.order_column, settings.deleted_column])]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.settings.text_column, *self.beside_the_text]))

    def required(self, with_content: bool = True) -> dict[str, str]:
        """The columns that the source itself must have, each with the flag that asked for it."""
        settings = self.settings
        kept = [name for name in settings.keep if not isinstance(name, OptionalColumn)]
        content = {name: "--within" if isinstance(name, BlockingColumn) else "--keep" for name in kept}
        content |= dict.fromkeys(settings.text_column, "--text-column")
        flags = content if with_content else {}
        if settings.id_column or settings.upserts:
            flags.setdefault(self.id_column, "--id-column")
        if settings.order_column:
            flags.setdefault(settings.order_column, "--order-column")
        return {name: flag for name, flag in flags.items() if self.match(name, list(self.partition)) is None}

    def match(self, name: str, available: Sequence[str]) -> int | None:
        """The position of the column with this name or, failing that, this name in another case or spacing."""
        matches = [position for position, column in enumerate(available) if column == name]
        matches = matches or [position for position, column in enumerate(available) if loose(column) == loose(name)]
        if len(matches) > 1:
            spellings = listed(available[position] for position in matches)
            raise UserError(f"{self.source} has more than one column named {name!r}: {spellings}. Rename all but one.")
        return matches[0] if matches else None

    def resolve(self, available: Sequence[str], hint: str = "") -> dict[str, int]:
        """The position of each wanted column that is there."""
        found = {name: position for name in self.names if (position := self.match(name, available)) is not None}
        self.require(found, available, hint)
        if self.id_column not in found:
            self.hint_at_ids(available)
        return found

    def hint_at_ids(self, available: Iterable[str]) -> None:
        """For a source without an id column."""
        if name := next(filter(_LIKE_AN_ID.fullmatch, available), None):
            self.remarks[f"There is no column 'id', so rows are numbered. To use {name!r}, give it as --id-column."] = 1

    def require(self, found: Collection[str], available: Iterable[str], hint: str = "") -> None:
        """A source that can hold tombstones may lack the text and the kept columns, if it holds nothing else."""
        for name, flag in self.required(with_content=self.settings.deleted_column not in found).items():
            if name not in found:
                raise UserError(
                    f"{self.source} has no column {name!r}. Its columns are: {listed(available)}. "
                    f"Choose one with {flag}{_OTHER_REMEDIES.get(flag, '')}.{hint}"
                )

    def not_text(self, name: str, kind: object, available: Iterable[str]) -> UserError:
        return UserError(
            f"The column {name!r} of {self.source} holds {kind}, not text. Its columns are: {listed(available)}. "
            "Choose one with --text-column."
        )


@lru_cache(4096)
def loose(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).strip("\ufeff").casefold().split())


def listed(names: Iterable[str]) -> str:
    shown = [f"{name[:60]!r}" for name in names]
    return ", ".join(shown[:50]) + (", ..." if len(shown) > 50 else "") or "none"


def strings(values: Sequence[str | None]) -> pa.Array:
    """Half of a surrogate pair passes here. The check of all text will name its row."""
    return with_nulls(text_column([value or "" for value in values]), _are_present(values))


def integers(values: Sequence[int | None]) -> pa.Array:
    return with_nulls(arrow_column(np.array([value or 0 for value in values], np.int64)), _are_present(values))


def _are_present(values: Sequence[object]) -> Array:
    return np.array([value is not None for value in values], np.bool_)


def is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def broken_characters(place: str) -> UserError:
    return UserError(
        f"{place} is not valid UTF-8: it has stray bytes, or half a surrogate pair. "
        "Mend it, or give --decode-error replace."
    )


def too_large(place: str) -> UserError:
    return UserError(f"{place} is past the limit of {MAX_DOCUMENT_BYTES >> 20} MiB for one document. Split it up.")


def select_fields(schema: pa.Schema, selection: ColumnSelection) -> dict[str, tuple[str, ...]]:
    """The path, through nested structs, to each wanted column."""
    fields = list(_fields(schema, ()))
    available = [".".join(path) for path, _ in fields]
    found = selection.resolve(available)
    for name in set(selection.settings.text_column) & found.keys():
        kind = fields[found[name]][1].type
        unit = kind.value_type if is_list(kind) else kind
        if (unit.value_type if pa.types.is_dictionary(unit) else unit) not in _TEXT_TYPES:
            raise selection.not_text(name, kind, available)
    for name, position in found.items():
        if cause := why_not_storable(fields[position][1]):
            raise UserError(f"{selection.source}: the column {name!r} holds {cause}.")
    return {name: fields[position][0] for name, position in found.items()}


def _fields(parent: pa.Schema | pa.StructType, prefix: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], pa.Field]]:
    for child in parent:
        yield (*prefix, child.name), child
        if pa.types.is_struct(child.type):
            yield from _fields(child.type, (*prefix, child.name))


def field_at(batch: pa.RecordBatch, path: tuple[str, ...]) -> pa.Array:
    column = batch.column(path[0])
    for name in path[1:]:
        column = column.flatten()[column.type.get_field_index(name)]  # unlike field(), this keeps the parent's nulls
    return column
