"""A manifest: the small JSON file whose creation makes a version exist."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from tfidf_spark.errors import DamagedFileError, UserError
from tfidf_spark.store import layout
from tfidf_spark.store.folder import Folder

FORMAT_VERSION = 2


class HealthFigures(NamedTuple):
    documents: int
    empty_documents: int
    null_texts: int
    tokens: int
    unknown_tokens: int


@dataclass(frozen=True)
class Manifest:
    version: int
    run: str  # the folder of the run that committed it
    data: str  # the folder with its vectors and vocabulary; after a rollback in format 1, an earlier run's
    created: str
    action: str  # index, purge, or "rollback to N"
    kept_versions: list[int]
    settings: dict[str, Any]  # without the word lists, which are in a side file
    analysis_stamp: str
    inputs: list[str]
    model_id: str
    fitted_documents: int  # the N of the IDF; under --freeze not the number of documents
    counts: dict[str, int]
    drift: dict[str, Any]
    seconds: dict[str, float]
    files: dict[str, dict[str, Any]]  # the side files and the vocabulary
    changes: list[dict[str, Any]]
    format_version: int = 1  # of its segments; a rollback restores that too
    snapshot: dict[str, Any] | None = None  # of the table that was read
    new_documents: dict[str, int] | None = None  # the HealthFigures of those that it added or changed
    notes: Sequence[str] = ()

    @property
    def version_id(self) -> str:
        """Its number and a random part, so that no rebuilt or restored index has it."""
        return self.run.rpartition("/")[2]

    def describe(self, folder: Folder) -> dict[str, Any]:
        """What `info` and the summary of `index` show."""
        return {
            "index": folder.location,
            "version": self.version,
            "version_id": self.version_id,
            "created": self.created,
            "action": self.action,
            "model_id": self.model_id,
            **self.counts,
            "vectors": folder / f"{self.data}/{layout.VECTORS}",
            "vocabulary": folder / f"{self.data}/{layout.VOCABULARY}",
            "changes": folder / f"{self.run}/{layout.CHANGES}",
            "inputs": self.inputs,
            "settings": self.settings,
            "snapshot": self.snapshot and {name: self.snapshot[name] for name in ("format", "version")},
            "drift": self.drift,
            "new_documents": self.new_documents,
            "notes": list(self.notes),
            "seconds": self.seconds,
        }

    def describe_idle_run(self, folder: Folder) -> dict[str, Any]:
        """This version, for a run that had nothing to do: the changes of the run that made it are not repeated."""
        empty = self.files.get(layout.NO_CHANGES)
        return self.describe(folder) | {
            "changes": empty and folder / empty["name"].rpartition("/")[0],
            "drift": {name: type(value)() for name, value in self.drift.items()} | {"changes_complete": True},
            "new_documents": dict.fromkeys(HealthFigures._fields, 0),
        }

    def encode(self) -> bytes:
        content = {"format": "tfidf-spark", **asdict(self)}
        return json.dumps(content | {"crc32": _checksum(content)}, indent=1).encode()

    @classmethod
    def decode(cls, encoded: bytes, name: str) -> "Manifest":
        try:
            content = json.loads(encoded)
            intact = content.pop("crc32") == _checksum(content)
            _, format_version = content.pop("format"), content["format_version"]
        except (ValueError, KeyError, AttributeError, TypeError):
            raise DamagedFileError(name) from None
        if not intact:
            raise DamagedFileError(name)
        if format_version > FORMAT_VERSION:
            raise UserError(f"The index has format {format_version}, from a later tfidf-spark. Upgrade to open it.")
        return cls(**content)


def _checksum(content: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(content, sort_keys=True).encode())
