"""The peers for joins. They run in an environment of their own."""

import os

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.peers.scikit import stored_vectors


def sp_matmul_rs(index: str, output: str, min_score: float) -> None:
    """From our stored vectors. Each row finds itself too, so it gets one more place."""
    from sp_matmul_rs import sp_matmul_topn

    ids, matrix = stored_vectors(index)
    best = sp_matmul_topn(matrix, matrix.T.tocsr(), 11, min_score or None, sort=True, n_threads=os.cpu_count()).tocoo()
    pq.write_table(pa.table({"id": ids.take(best.row), "neighbor_id": ids.take(best.col), "score": best.data}), output)


def string_grouper(corpus: str, output: str) -> None:
    """From the text, with its own trigrams and its cap of 20 matches a row."""
    from string_grouper import group_similar_strings

    frame = pq.read_table(corpus).to_pandas()
    groups = group_similar_strings(frame["text"], frame["id"], group_rep="first", number_of_processes=os.cpu_count())
    groups.to_parquet(output)
