"""How the shuffle of dictionaries grows, from Spark's own event log."""

import json
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.bench import Bench
from benchmarks.measure import remove
from tfidf_spark import build_index
from tfidf_spark.work_sizes import WorkSizes

# Units so small that a few megabytes take as many tasks as a large corpus does.
_SIZES = WorkSizes(task_bytes=40_000, least_task_bytes=1, shard_bytes=40_000, small_segments=10**6)


def shuffle(bench: Bench) -> None:
    from pyspark.sql import SparkSession

    for documents in (8000, 80_000):
        corpus = remove(bench.work / "corpus-for-shuffle")
        corpus.mkdir()
        for number, batch in enumerate(bench.head(documents).combine_chunks().to_batches(200)):
            pq.write_table(pa.table(batch), corpus / f"{number:04d}.parquet")
        for way, sizes in [("in rounds", _SIZES), ("in one round", replace(_SIZES, fan_out=10**6))]:
            logs = remove(bench.work / "events")
            logs.mkdir()
            conf = {"enabled": "true", "dir": str(logs), "compress": "false", "rolling.enabled": "false"}
            conf = {f"spark.eventLog.{key}": value for key, value in conf.items()} | {"spark.ui.enabled": "false"}
            with SparkSession.builder.master("local[*]").config(map=conf).getOrCreate() as spark:
                index = build_index(corpus, remove(bench.index), spark=spark, work_sizes=sizes)
            events = [json.loads(line) for file in logs.glob("local-*") for line in file.read_text().splitlines()]
            reads = [event["Task Metrics"]["Shuffle Read Metrics"] for event in events if "Task Metrics" in event]
            blocks, size = (sum(read[name] for read in reads) for name in ("Local Blocks Fetched", "Local Bytes Read"))
            print(
                f"| {len(index.stored.segments)} segments, {way} | | {blocks:,} blocks, {size / 1e6:.1f} MB | | | |",
                flush=True,
            )
