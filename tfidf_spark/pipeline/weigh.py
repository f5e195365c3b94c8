"""The broadcast and weigh steps: the model goes to every task, and each writes the vectors of its segments."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from tfidf_spark.core.model import Model
from tfidf_spark.core.weighting import Vectors
from tfidf_spark.kernels.sharding import in_groups
from tfidf_spark.pipeline.job import Job
from tfidf_spark.progress import task_reached
from tfidf_spark.store import layout
from tfidf_spark.store.files import Workspace
from tfidf_spark.store.schemas import output_schema
from tfidf_spark.store.segments import Segment, VectorFile
from tfidf_spark.store.vectors import write_vectors

_in_the_index = partial(layout.table_part, layout.VECTORS)


def weigh(
    job: Job,
    segments: Sequence[Segment],
    model: Model,
    name: Callable[[int], str] = _in_the_index,
    queries: bool = False,
) -> list[Segment]:
    """`name` gives the file of each segment that has live rows and no vectors yet."""
    workspace, schema = job.workspace, output_schema(segment.schema for segment in segments)
    todo = [
        (name(number), segment) for number, segment in enumerate(segments) if segment.documents and not segment.vectors
    ]
    if not todo:
        return list(segments)
    with job.executor.progress.step("weigh"), job.executor.broadcast(model.for_weighing()) as sent:

        def task(group: list[tuple[str, Segment]]) -> list[VectorFile]:
            return [weigh_segment(segment, sent.value, schema, workspace, file, queries) for file, segment in group]

        groups = in_groups(todo, lambda item: item[1].entries + 1, job.sizes.block_entries // 8)
        written = (file for files in job.map_writing(task, groups) for file in files)
    return [
        segment if segment.vectors or not segment.documents else replace(segment, vectors=next(written))
        for segment in segments
    ]


def weigh_segment(
    segment: Segment, model: Model, schema: pa.Schema, workspace: Workspace, name: str, queries: bool = False
) -> VectorFile:
    """Every attempt writes the same bytes under the same name, so it does not matter which one lands last."""
    folder, dictionary = workspace.folder, segment.read_dictionary(workspace.folder)
    columns, carried = model.columns(dictionary.terms), segment.read_columns(folder, schema)
    nonzeros = empty = 0

    def blocks() -> Iterator[tuple[pa.Table, Vectors]]:
        nonlocal nonzeros, empty
        row = 0
        for counts in segment.read_blocks(folder):
            task_reached(row / segment.documents)
            vectors = model.weigh(counts, columns, queries)
            yield carried.slice(row, counts.documents), vectors
            row, nonzeros = row + counts.documents, nonzeros + len(vectors.columns)
            empty += int(np.count_nonzero(np.diff(vectors.indptr) == 0))

    file = write_vectors(workspace, name, schema, model.size, blocks())
    return VectorFile(file, nonzeros, empty, int(dictionary.total.sum()), int(dictionary.total[columns >= 0].sum()))
