"""Sizes of the units of work. They change speed and memory, never a result."""

from dataclasses import dataclass


@dataclass(frozen=True)
class WorkSizes:
    task_bytes: int = 64 * 2**20  # of input for one task, at most
    least_task_bytes: int = 2**20
    least_process_bytes: int = 2**25  # of input that Python parses, for a local run to start processes
    segment_entries: int = 12_000_000  # a task starts another segment past these counts, or
    segment_terms: int = 3_000_000  # past these distinct terms
    block_entries: int = 2**20  # weighed at once; one Parquet row group
    shard_bytes: int = 96 * 2**20  # of dictionaries or ids for one reducer
    direct_shards: int = 4  # up to so many reducers each read all dictionaries, which is quicker than a shuffle
    fan_out: int = 32  # tasks that one task sends to; more shards take more rounds
    band_entries: tuple[int, int] = (2**17, 2**22)  # of the vectors that a join's task takes from one side; least, most
    tile_rows: int = 4096  # whose scores with one vector are summed together, in the fastest cache
    matches: int = 2**22  # that a task holds at once
    small_segments: int = 8  # so many small segments in a row are merged
