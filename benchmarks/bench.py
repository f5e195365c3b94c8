"""What the cases share: their inputs, and a folder to work in."""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from benchmarks.measure import Measured, cli, peer, process, remove
from benchmarks.peers import files_of
from tfidf_spark.settings import option_flag

ROOT = Path(__file__).parents[1]


@dataclass
class Bench:
    corpus: Path
    work: Path
    sample: Path | None = None  # for the cases in one process; by default the corpus's first 300,000 documents
    queries: Path | None = None
    large: Path | None = None  # ten times the corpus

    @property
    def index(self) -> Path:
        return self.work / "index"

    @property
    def out(self) -> Path:
        return self.work / "out"

    @cached_property
    def texts(self) -> list[str]:
        return (pq.read_table(self.sample) if self.sample else self.head(300_000))["text"].to_pylist()

    def tables(self) -> Iterator[pa.Table]:
        return (pq.read_table(file, columns=["id", "text"]) for file in files_of(self.corpus))

    def head(self, documents: int) -> pa.Table:
        return ds.dataset(files_of(self.corpus)).head(documents, columns=["id", "text"])

    def write(self, texts: list[str], **columns: Any) -> Path:
        path = remove(self.work / "sample.parquet")
        pq.write_table(pa.table({"id": np.arange(len(texts)), "text": texts, **columns}), path, row_group_size=5000)
        return path

    def time_index(self, source: Path, repeats: int = 2, **options: Any) -> Measured:
        flags = [part for name, value in options.items() for part in (option_flag(name), *np.atleast_1d(value))]
        return process(cli("index", source, "-o", self.index, "--json", *flags), self.index, repeats)

    def time_job(self, *arguments: Any, repeats: int = 2) -> Measured:
        return process(cli(*arguments, "-o", self.out), self.out, repeats)

    def time_peer(self, name: str, source: Path, repeats: int = 1, **options: Any) -> Measured:
        return process(peer(name, source, self.out, **options), self.out, repeats)

    def time_submit(self, source: Path, repeats: int = 3) -> Measured:
        programs = Path(sys.executable).parent
        command = [programs / "spark-submit", "--properties-file", ROOT / "conf/spark-local.conf"]
        command += [ROOT / "jobs/index.py", source, "-o", self.out]
        environment = os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
        return process(list(map(str, command)), self.out, repeats, env=environment)
