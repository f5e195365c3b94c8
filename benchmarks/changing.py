"""Corpora that change: tables, and nights of edits and deletes."""

import shutil
import statistics
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.sql import SqlCatalog

from benchmarks.bench import Bench
from benchmarks.measure import Measured, call, cli, print_row, process, remove
from tfidf_spark import build_index

UPSERT = {"upsert": True, "deleted_column": "deleted", "keep_versions": 1}


def tables(bench: Bench) -> None:
    """Each table is compared with its own data files, copied to a plain folder."""
    lake = remove(bench.work / "lake")
    lake.mkdir()
    catalog = SqlCatalog("lake", uri=f"sqlite:///{lake}/catalog.db", warehouse=lake.as_uri())
    catalog.create_namespace("db")
    iceberg = catalog.create_table("db.corpus", next(bench.tables()).schema)
    for table in bench.tables():
        write_deltalake(lake / "delta", table, mode="append")
        iceberg.append(table)
    for name, source, files in [
        ("Delta", lake / "delta", DeltaTable(lake / "delta").file_uris()),
        ("Iceberg", iceberg.metadata_location, (lake / "db/corpus/data").iterdir()),
    ]:
        (plain := remove(lake / "plain")).mkdir()
        for file in files:
            shutil.copy(file, plain)
        ours = bench.time_index(source, 3)
        print_row(f"{name}, unchanged", process(cli("index", source, "-o", bench.index), repeats=3))
        print_row(f"{name}, first build", ours, "our time for its files", bench.time_index(plain, 3))
    remove(lake)


class Feed:
    """The corpus, and then a file a night that edits 1% of its ids and deletes 0.1%."""

    def __init__(self, bench: Bench) -> None:
        self.folder = Path(shutil.copytree(bench.corpus, remove(bench.work / "feed")))
        self.index = remove(bench.index)
        self.ids = np.concatenate([table["id"].to_numpy() for table in bench.tables()])
        self.texts = bench.head(len(self.ids) // 10)["text"].combine_chunks()
        self.random, self.nights = np.random.default_rng(0), 0
        self._append()
        build_index(self.folder, self.index, **UPSERT)

    def night(self, **options: bool) -> Measured:
        self._append()
        return call(lambda: build_index(self.folder, self.index, **options), 1)

    def _append(self) -> None:
        self.nights += 1
        ids = self.random.choice(self.ids, len(self.ids) * 11 // 1000, replace=False)
        deleted = np.arange(len(ids)) >= len(self.ids) // 100
        texts = self.texts.take(pa.array(self.random.integers(len(self.texts), size=len(ids)), mask=deleted))
        rows = pa.table({"id": ids, "text": texts, "deleted": deleted})
        pq.write_table(rows, self.folder / f"z{self.nights:04d}.parquet")


def night(bench: Bench) -> None:
    """In one process."""
    feed = Feed(bench)
    full, exact, frozen = (
        min((feed.night(**options) for _ in range(3)), key=lambda run: run.seconds)
        for options in ({"full": True}, {}, {"freeze": True})
    )
    print_row("A night of edits and deletes", exact, "our `--full`", full)
    print_row("The same under `--freeze`", frozen, "our `--full`", full)
    remove(feed.folder)


def hundred_nights(bench: Bench) -> None:
    """The median of the five nights up to each."""
    feed = Feed(bench)
    seconds = [feed.night().seconds for _ in range(100)]
    tenth, last = (Measured(statistics.median(seconds[end - 5 : end]), {}) for end in (10, 100))
    print_row(f"Night 100; the slowest took {max(seconds):.1f} s", last, "night 10", tenth)
    remove(feed.folder)


CASES = [tables, night, hundred_nights]
