"""One committed version, with its side files read on demand."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import pyarrow as pa

from tfidf_spark.core.model import Model
from tfidf_spark.readers.listing import InputFile
from tfidf_spark.settings import Settings
from tfidf_spark.store import vocabulary_table
from tfidf_spark.store.files import StoredFile, Workspace
from tfidf_spark.store.folder import Folder
from tfidf_spark.store.manifest import Manifest
from tfidf_spark.store.schemas import output_schema
from tfidf_spark.store.segments import Segment

WORD_LISTS = ("stop_words", "vocabulary")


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
        elif any(values[name] is not None for name in WORD_LISTS):
            values |= json.loads(self.side_file("word_lists").read(self.folder).to_pybytes())
        return Settings.stored(values)

    @cached_property
    def model(self) -> Model:
        table = self.side_file("vocabulary").read_parquet(self.folder)
        return vocabulary_table.from_table(table, self.settings, self.manifest.fitted_documents)

    @cached_property
    def segments(self) -> list[Segment]:
        return [
            Segment.from_json(text)
            for text in self.side_file("segments").read_parquet(self.folder)["segment"].to_pylist()
        ]

    @cached_property
    def input_files(self) -> list[InputFile]:
        columns = self.side_file("inputs").read_parquet(self.folder).to_pydict()
        return [InputFile(*values) for values in zip(*columns.values(), strict=True)]

    @cached_property
    def schema(self) -> pa.Schema:
        """Of the id and kept columns."""
        return output_schema(segment.schema for segment in self.segments)

    def side_file(self, name: str) -> StoredFile:
        return StoredFile(**self.manifest.files[name])

    def stored_files(self) -> list[StoredFile]:
        """Every file that belongs to this version."""
        files = [StoredFile(**file) for file in (*self.manifest.files.values(), *self.manifest.changes)]
        for segment in self.segments:
            files += [*segment.files, *([segment.vectors.file] if segment.vectors else [])]
        return files


def write_side_files(
    workspace: Workspace, settings: Settings, segments: Sequence[Segment], inputs: Sequence[InputFile]
) -> dict[str, StoredFile]:
    described = pa.table({"segment": pa.array([segment.to_json() for segment in segments], pa.large_string())})
    listed = pa.table({field.name: [getattr(file, field.name) for file in inputs] for field in fields(InputFile)})
    files = {
        "segments": workspace.write_parquet("segments.parquet", described, write_statistics=False),
        "inputs": workspace.write_parquet("inputs.parquet", listed),
    }
    word_lists = {name: getattr(settings, name) for name in WORD_LISTS}
    if any(words is not None for words in word_lists.values()):
        files["word_lists"] = workspace.write_bytes("word_lists.json", json.dumps(word_lists).encode())
    return files


def settings_for_manifest(settings: Settings) -> dict[str, Any]:
    values = settings.values()
    return values | {name: f"{len(values[name]):,} terms" for name in WORD_LISTS if values[name] is not None}
