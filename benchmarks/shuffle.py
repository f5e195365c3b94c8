"""How the shuffle of dictionaries grows. As in Spark, a block is all that one task sends to one other."""

import pickle
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.bench import Bench
from benchmarks.measure import remove
from tfidf_spark.executors.local import LocalExecutor
from tfidf_spark.pipeline.build import build
from tfidf_spark.pipeline.request import BuildRequest
from tfidf_spark.work_sizes import WorkSizes

# Units so small that a few megabytes take as many tasks as a large corpus does.
_SIZES = WorkSizes(task_bytes=40_000, least_task_bytes=1, shard_bytes=40_000, small_segments=10**6)


class _Counting(LocalExecutor):
    def __init__(self) -> None:
        super().__init__()
        self.sent: list[tuple[int, int]] = []  # the blocks and bytes of each task

    def shuffle(self, scatter, items, gather, shards, relays=()):
        return super().shuffle(self._counted(scatter), items, gather, shards, [*map(self._counted, relays)])

    def _counted(self, send):
        def counted(*arguments):
            pairs = list(send(*arguments))
            self.sent.append((len({shard for shard, _ in pairs}), sum(len(pickle.dumps(each, 5)) for _, each in pairs)))
            return pairs

        return counted


def shuffle(bench: Bench) -> None:
    for documents in (6000, 60_000):
        corpus = remove(bench.work / "corpus-for-shuffle")
        corpus.mkdir()
        for number, batch in enumerate(bench.head(documents).combine_chunks().to_batches(200)):
            pq.write_table(pa.table(batch), corpus / f"{number:04d}.parquet")
        for way, sizes in [("in rounds", _SIZES), ("in one round", replace(_SIZES, fan_out=10**6))]:
            with _Counting() as executor:
                segments = build(BuildRequest(corpus, remove(bench.index)), executor, sizes).version.segments
            blocks, size = map(sum, zip(*executor.sent, strict=True))
            print(f"| {len(segments)} segments, {way} | | {blocks:,} blocks, {size / 1e6:.1f} MB | | | |", flush=True)
