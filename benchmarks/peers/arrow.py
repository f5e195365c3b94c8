"""The floor: no TF-IDF at all. Arrow reads the text, and writes vectors of the result's size."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.peers import files_of


def floor(corpus: str, output: str, nonzeros: int) -> None:
    files, offsets = files_of(corpus), np.arange(0, 2**20 + 1, 32, dtype=np.int32)
    entries = np.arange(2**20, dtype=np.int32), np.ones(2**20)
    block = pa.table([pa.ListArray.from_arrays(offsets, values) for values in entries], ["indices", "values"])
    options = {"compression": "none", "use_dictionary": False, "write_statistics": False}

    def copy(number: int) -> None:
        for _ in pq.ParquetFile(files[number]).iter_batches(8192, use_threads=False):
            pass
        with pq.ParquetWriter(f"{output}/{number}.parquet", block.schema, **options) as writer:
            for _ in range(round(nonzeros / len(files) / 2**20)):
                writer.write_table(block)

    os.mkdir(output)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(copy, range(len(files))))
