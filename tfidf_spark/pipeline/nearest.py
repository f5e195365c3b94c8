"""The nearest targets of each query, as a table. `similar` and `search --queries` both write it."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tfidf_spark.kernels.arrays import arrow_column
from tfidf_spark.kernels.jit import Array
from tfidf_spark.pipeline.bands import BandPair, JoinPlan
from tfidf_spark.pipeline.corpus import Corpus
from tfidf_spark.pipeline.job import Job
from tfidf_spark.ranking.join import Found
from tfidf_spark.ranking.neighbors import Lists, best_of
from tfidf_spark.store.files import StoredFile
from tfidf_spark.store.kept_columns import free_name
from tfidf_spark.store.outputs import Output

_Item = tuple[BandPair, list[StoredFile]] | StoredFile  # a pair with its floors, or what a first round found


class Written(NamedTuple):
    rows: int
    queries_with_match: int
    queries_at_top: int


class _FirstRound(NamedTuple):
    floors: StoredFile
    found: list[StoredFile]
    matches: int


def column_names(ours: Sequence[str], theirs: Sequence[str]) -> list[str]:
    """For these kept columns of both sides. Those whose names the output uses itself get a prefix."""
    names, neighbors = ["id", "rank", "neighbor_id", "score"], [f"neighbor_{name}" for name in theirs]
    reserved = [name.lower() for name in names + neighbors]
    return names + [free_name(name, reserved, ours) for name in ours] + neighbors


def write_nearest(
    job: Job, plan: JoinPlan, targets: Corpus, others: Corpus | None, top: int, output: Output
) -> Written:
    """In the order of the queries. These are the `others`, or else the targets, of which none is listed for itself."""
    workspace, joiner, most_held = job.workspace, plan.joiner, job.sizes.matches
    queries, is_self = targets if others is None else others, others is None
    names, k = column_names(queries.schema.names[1:], targets.schema.names[1:]), min(top + is_self, len(targets))

    def first_round(pair: BandPair) -> _FirstRound:
        join, files, matches = joiner(pair), [], 0
        floors = join.floors()
        for found in join.nearest(floors, k, is_self, most_held):
            files.append(workspace.write_arrays(found._asdict()))
            matches += found.matches
        own = {"scores": floors.scores[: join.query_count], "rows": floors.rows[: join.query_count]}
        return _FirstRound(workspace.write_arrays(own), files, matches)

    def scatter(item: _Item) -> Iterator[tuple[int, tuple[Array, Lists]]]:
        if isinstance(item, StoredFile):
            yield from Found(**item.read_arrays(workspace.folder)).by_range(edges)
            return
        join, known = joiner(item[0]), [file.read_arrays(workspace.folder) for file in item[1]]
        floors = join.floors(*(np.concatenate([each[name] for each in known]) for name in ("scores", "rows")))
        for found in join.nearest(floors, k, is_self, most_held):
            yield from found.by_range(edges)

    def gather(number: int, parts: Iterable[tuple[Array, Lists]]) -> Written:
        workspace.require_visible()
        best = best_of(parts, range(edges[number], edges[number + 1]), top, is_self)
        sizes = np.diff(best.indptr)
        if len(best.rows) or not number:
            rows = np.repeat(np.arange(len(sizes)), sizes)
            ours = queries.columns(np.arange(edges[number], edges[number + 1])).take(arrow_column(rows)).columns
            theirs, ranks = targets.columns(best.rows).columns, np.arange(len(rows)) - best.indptr[rows] + 1
            columns = [ours[0], arrow_column(ranks.astype(np.int32)), theirs[0], arrow_column(best.scores)]
            workspace.write_parquet(output.part(number), pa.Table.from_arrays(columns + ours[1:] + theirs[1:], names))
        return Written(len(best.rows), int(np.count_nonzero(sizes)), int(np.count_nonzero(sizes == top)))

    with job.executor.progress.step("similar"):
        firsts = dict(
            zip(
                (pair.queries for pair in plan.first_round), job.map_writing(first_round, plan.first_round), strict=True
            )
        )
    # What the first round found tells how large the result will be, and so how many tasks must share it.
    partners = Counter(band for pair in plan.second_round for band in pair.bands)
    matches = min(sum(first.matches * (1 + partners[band]) for band, first in firsts.items()), len(queries) * k)
    edges = queries.edges(
        max(math.ceil(matches / most_held), min(job.executor.cores, len(firsts)), len(firsts) // 4, 1)
    )
    pairs = [(pair, [firsts[band].floors for band in pair.bands if band in firsts]) for pair in plan.second_round]
    items: list[_Item] = [*pairs, *(file for first in firsts.values() for file in first.found)]
    with job.executor.progress.step("similar"):
        results = job.executor.shuffle(scatter, items, gather, len(edges) - 1) if items else []
    if not any(result.rows for result in results):
        gather(0, [])
    return Written(*(sum(result[field] for result in results) for field in range(len(Written._fields))))
