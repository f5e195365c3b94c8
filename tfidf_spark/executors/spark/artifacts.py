"""Spark Connect has no broadcasts, and limits the size of a plan. So a large value travels as a file of the session."""

import pickle
import tempfile
import uuid
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from tfidf_spark.executors.interface import Broadcast, Value

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_MOST_BYTES_IN_PLAN = 2**20


@dataclass(frozen=True)
class _Artifact:
    name: str

    @property
    def value(self) -> Any:
        return _load(self.name)


def ship(session: "SparkSession", value: Value) -> Broadcast[Value]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"tfidf-spark-{uuid.uuid4().hex}.pickle")
        with path.open("wb") as file:
            pickle.dump(value, file, 5)
        if path.stat().st_size <= _MOST_BYTES_IN_PLAN:
            return SimpleNamespace(value=value)
        session.addArtifacts(str(path), file=True)
    return _Artifact(path.name)


@lru_cache(4)  # the models of one pipeline take turns, batch by batch
def _load(name: str) -> Any:
    from pyspark import SparkFiles

    with Path(SparkFiles.getRootDirectory(), name).open("rb") as file:
        return pickle.load(file)
