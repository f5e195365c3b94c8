"""One committed version, with its side files read on demand."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from tfidf_spark.core.model import Model
from tfidf_spark.kernels.arrays import arrow_column
from tfidf_spark.kernels.spans import text_column
from tfidf_spark.settings import Settings
from tfidf_spark.sources.interface import Part
from tfidf_spark.storage.interface import concurrently
from tfidf_spark.store import layout, vocabulary_table
from tfidf_spark.store.files import StoredFile, Workspace
from tfidf_spark.store.folder import Folder
from tfidf_spark.store.manifest import Manifest
from tfidf_spark.store.schemas import output_schema
from tfidf_spark.store.segments import Segment
from tfidf_spark.text.libraries import libraries_in

WORD_LISTS = ("stop_words", "vocabulary", "user_words")


@dataclass(frozen=True)
class Version:
    folder: Folder
    manifest: Manifest
    word_lists_lost: bool = False  # for a run that is given them again

    @cached_property
    def settings(self) -> Settings:
        values = dict(self.manifest.settings)
        if self.word_lists_lost:
            values |= dict.fromkeys(WORD_LISTS)
        elif any(values.get(name) is not None for name in WORD_LISTS):
            values |= json.loads(self.side_file("word_lists").read(self.folder).to_pybytes())
        return Settings.stored(values)

    @cached_property
    def model(self) -> Model:
        table = self.side_file("vocabulary").read_parquet(self.folder)
        model = vocabulary_table.from_table(table, self.settings, self.manifest.fitted_documents)
        return replace(model, libraries=libraries_in(self.manifest.analysis_stamp))

    @cached_property
    def segments(self) -> list[Segment]:
        """Those that have live rows."""
        return [segment for segment in self.all_segments if segment.documents]

    @cached_property
    def all_segments(self) -> list[Segment]:
        return [
            Segment.from_json(text)
            for text in self.side_file("segments").read_parquet(self.folder)["segment"].to_pylist()
        ]

    @cached_property
    def parts(self) -> list[Part]:
        columns = self.side_file("inputs").read_parquet(self.folder).to_pydict()
        return [Part(*values) for values in zip(*columns.values(), strict=True)]

    @cached_property
    def schema(self) -> pa.Schema:
        """Of the id and kept columns."""
        return output_schema(segment.schema for segment in self.all_segments)

    def ids_of(self, segment: Segment) -> pa.ChunkedArray:
        """In the index's type. The segment may hold them in several."""
        return segment.read_columns(self.folder, pa.schema([self.schema.field("id")]))["id"]

    def side_file(self, name: str) -> StoredFile:
        return StoredFile(**self.manifest.files[name])

    def stored_files(self) -> list[StoredFile]:
        """Every file that belongs to this version."""
        files = [StoredFile(**file) for file in (*self.manifest.files.values(), *self.manifest.changes)]
        for segment in self.all_segments:
            files += [*segment.files, *([segment.vectors.file] if segment.vectors else [])]
        return files


def write_side_files(
    workspace: Workspace, settings: Settings, segments: Sequence[Segment], inputs: Sequence[Part]
) -> dict[str, StoredFile]:
    columns = {field.name: [getattr(part, field.name) for part in inputs] for field in fields(Part)}
    arrays = [
        arrow_column(np.array(each, np.int64)) if name == "size" else text_column(each)
        for name, each in columns.items()
    ]
    listed = pa.Table.from_arrays(arrays, list(columns))
    files = {
        "segments": write_segment_list(workspace, segments),
        "inputs": workspace.write_parquet(layout.INPUT_LIST, listed),
    }
    # For a run that has nothing to do, so that whoever applies its changes finds a table.
    id_type = output_schema(segment.schema for segment in segments)[0].type
    nothing = pa.Table.from_arrays([pa.nulls(0, id_type), pa.nulls(0, pa.string())], ["id", "change"])
    files[layout.NO_CHANGES] = workspace.write_parquet(layout.table_part(layout.NO_CHANGES), nothing)
    word_lists = {name: getattr(settings, name) for name in WORD_LISTS}
    if any(words is not None for words in word_lists.values()):
        files["word_lists"] = workspace.write_bytes(layout.WORD_LISTS, json.dumps(word_lists).encode())
    return files


def write_segment_list(workspace: Workspace, segments: Sequence[Segment]) -> StoredFile:
    table = pa.Table.from_arrays([text_column(segment.to_json() for segment in segments)], ["segment"])
    return workspace.write_parquet(layout.SEGMENT_LIST, table, write_statistics=False)


def adopt_vectors(workspace: Workspace, segments: Sequence[Segment]) -> list[Segment]:
    """Give the vector files that segments bring from an earlier run their names in this one."""

    def adopt(number: int) -> Segment:
        if not (vectors := segments[number].vectors):
            return segments[number]
        file = workspace.adopt(vectors.file, layout.table_part(layout.VECTORS, number))
        return replace(segments[number], vectors=replace(vectors, file=file))

    return concurrently(adopt, range(len(segments))) if any(segment.vectors for segment in segments) else list(segments)


def settings_for_manifest(settings: Settings) -> dict[str, Any]:
    values = settings.values()
    return values | {name: f"{len(values[name]):,} terms" for name in WORD_LISTS if values[name] is not None}
