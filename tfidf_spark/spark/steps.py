"""Each step of a build, spread over the cluster."""

import logging
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tfidf_spark.core import vocabulary
from tfidf_spark.core.model import Model
from tfidf_spark.core.sharding import in_groups
from tfidf_spark.readers.columns import Request
from tfidf_spark.readers.delimited_cuts import Stretch, cuts_of, survey
from tfidf_spark.readers.documents import to_documents
from tfidf_spark.readers.listing import InputFile
from tfidf_spark.readers.splits import Split
from tfidf_spark.settings import Settings
from tfidf_spark.spark.cluster import Batches, Cluster
from tfidf_spark.spark.frames import select_columns
from tfidf_spark.spark.sources import Source
from tfidf_spark.storage.interface import concurrently
from tfidf_spark.store import changes
from tfidf_spark.store.changes import Changes
from tfidf_spark.store.files import Workspace
from tfidf_spark.store.planning import Cuts, Task, plan
from tfidf_spark.store.schemas import output_schema
from tfidf_spark.store.segment_writer import Counted, count_parts, segment_writer
from tfidf_spark.store.segments import Segment, VectorFile, number_rows
from tfidf_spark.store.vectors import write_vectors
from tfidf_spark.text.arrays import cut_rows
from tfidf_spark.text.counting import Dictionary
from tfidf_spark.text.jit import Array
from tfidf_spark.text.libraries import installed_libraries
from tfidf_spark.text.spans import value_offsets
from tfidf_spark.tuning import Tuning

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Steps:
    cluster: Cluster
    workspace: Workspace
    tuning: Tuning

    def count(
        self, source: Source, settings: Settings, reusable: Collection[str] = (), earlier: Sequence[Segment] = ()
    ) -> Counted:
        """The segments of the whole source, in order. Those of `reusable` files come from the earlier segments."""
        workspace, tuning, cores = self.workspace, self.tuning, self.cluster.cores
        settings = replace(settings, vocabulary=None)  # it may be long, and counting does not use it
        libraries = installed_libraries(settings)

        def count_files(parts: Task) -> Counted:
            workspace.require_visible()
            return count_parts(parts, workspace, settings, libraries, tuning)

        with self.cluster.progress.step("count"):
            if source.frame is not None:
                reports = self._count_frame(source, settings)
            else:
                find_cuts = partial(self._find_cuts, settings)
                steps = plan(source.files, reusable, earlier, settings.encoding, cores, tuning, find_cuts)
                fresh = iter(self.cluster.map(count_files, [step for step in steps if not isinstance(step, Segment)]))
                reports = [Counted([step]) if isinstance(step, Segment) else next(fresh) for step in steps]
        counted = Counted.total(reports)
        return replace(counted, segments=number_rows(counted.segments))

    def reduce(self, segments: Sequence[Segment], settings: Settings) -> Model:
        """Merge the dictionaries, sharded by term, and prune where they are merged."""
        folder, documents = self.workspace.folder, sum(segment.documents for segment in segments)
        size = sum(segment.dictionary.size for segment in segments)
        shards = math.ceil(size / self.tuning.shard_bytes)
        if shards <= self.tuning.direct_shards and 8 * size > self.tuning.shard_bytes:
            shards = max(shards, min(self.cluster.cores, self.tuning.direct_shards))

        def scatter(group: list[Segment]) -> Iterator[tuple[int, Dictionary]]:
            return vocabulary.split(vocabulary.merge(segment.read_dictionary(folder) for segment in group), shards)

        def read_directly(shard: int) -> vocabulary.Survivors:
            dictionaries = (segment.read_dictionary(folder) for segment in segments)
            return vocabulary.prune(vocabulary.merge(dictionaries, shard, shards), settings, documents, shards)

        def gather(_: int, dictionaries: Iterable[Dictionary]) -> vocabulary.Survivors:
            return vocabulary.prune(vocabulary.merge(dictionaries), settings, documents, shards)

        with self.cluster.progress.step("reduce"):
            if shards <= self.tuning.direct_shards:
                survivors = self.cluster.map(read_directly, range(shards))
            else:
                budget = min(self.tuning.shard_bytes, size / self.cluster.cores)
                groups = in_groups(segments, lambda segment: segment.dictionary.size, budget)
                survivors = self.cluster.exchange(scatter, groups, gather, shards)
            return Model.fit(settings, vocabulary.assemble(survivors, settings, documents), documents)

    def weigh(
        self, segments: Sequence[Segment], model: Model, name: Callable[[int], str], queries: bool = False
    ) -> list[Segment]:
        """Broadcast the model and write each segment's vectors. A segment that has vectors keeps them."""
        workspace, schema = self.workspace, output_schema(segment.schema for segment in segments)
        todo = [(name(number), segment) for number, segment in enumerate(segments) if not segment.vectors]
        written: dict[str, VectorFile] = {}
        with self.cluster.progress.step("weigh"):
            if todo:
                with self.cluster.sharing(model.for_weighing()) as shared:

                    def task(group: list[tuple[str, Segment]]) -> dict[str, VectorFile]:
                        workspace.require_visible()
                        return {
                            file: write_vectors(segment, shared.value, schema, workspace, file, queries)
                            for file, segment in group
                        }

                    groups = in_groups(todo, lambda item: item[1].entries + 1, self.tuning.block_entries)
                    for files in self.cluster.map(task, groups):
                        written |= files
            reused = {name(number): segment.vectors for number, segment in enumerate(segments) if segment.vectors}
            adopted = concurrently(lambda file: workspace.adopt(reused[file].file, file), reused)
            written |= {file: replace(reused[file], file=copy) for file, copy in zip(reused, adopted, strict=True)}
        return [replace(segment, vectors=written[name(number)]) for number, segment in enumerate(segments)]

    def compare(
        self, before: Sequence[Segment], after: Sequence[Segment], name_removed: bool, by_terms: bool
    ) -> list[Changes]:
        comparison = changes.compare(before, after, self.workspace, self.tuning, name_removed, by_terms)
        task = replace(comparison, sides=[])
        groups = in_groups(comparison.sides, lambda side: side.segment.rows.size, self.tuning.shard_bytes / 2)
        if comparison.shards > 1 and changes.are_apart(comparison.sides):
            alone = replace(task, shards=1)
            return self.cluster.map(
                lambda item: alone.gather(item[0], (ids for _, ids in alone.scatter(item[1]))), list(enumerate(groups))
            )
        return self.cluster.exchange(task.scatter, groups, task.gather, comparison.shards)

    def unused_columns(self, segments: Sequence[Segment], model: Model) -> Array:
        """Whether each column's term is in none of the segments."""
        folder, size = self.workspace.folder, sum(segment.dictionary.size for segment in segments)
        with self.cluster.sharing(model.for_weighing()) as shared:

            def used(group: list[Segment]) -> Array:
                flags = np.zeros(shared.value.size + 1, np.bool_)  # the last is for -1
                for segment in group:
                    flags[shared.value.columns(segment.read_dictionary(folder).terms)] = True
                return np.packbits(flags)

            groups = in_groups(segments, lambda segment: segment.dictionary.size, size / self.cluster.cores)
            return ~np.unpackbits(np.bitwise_or.reduce(self.cluster.map(used, groups)), count=model.size).astype(bool)

    def _find_cuts(self, settings: Settings, files: list[InputFile], task_bytes: int) -> Cuts:
        size, stretch = 2 * task_bytes, task_bytes // 32 + 1
        splits = [Split(file, at, min(at + size, file.size)) for file in files for at in range(0, file.size, size)]
        surveys = self.cluster.map(lambda split: survey(split, settings, stretch), splits)
        stretches: dict[InputFile, list[Stretch]] = defaultdict(list)
        for split, surveyed in zip(splits, surveys, strict=True):
            stretches[split.file] += surveyed
        cuts = {file: cuts_of(stretches[file]) for file in files}
        for file in (file for file in files if not cuts[file]):
            log.info("One task reads all of %r: its quotes do not show where records end.", file.name)
        return cuts

    def _count_frame(self, source: Source, settings: Settings) -> list[Counted]:
        workspace, tuning, request = self.workspace, self.tuning, Request(settings, source.names[0])
        libraries = installed_libraries(settings)
        frame, names = select_columns(source.frame, request)

        def task(batches: Batches) -> Counted:
            workspace.require_visible()
            with segment_writer(workspace, settings, libraries, tuning) as writer:
                for batch in batches:
                    # Spark's batches have a fixed number of rows, however long the texts.
                    for start, stop in cut_rows(value_offsets(batch.column(0)), 2**22):
                        columns = dict(zip(names, batch.slice(start, stop - start).columns, strict=True))
                        writer.add(
                            request.source, to_documents(columns, request, lambda _: f"A row of {request.source}")
                        )
            return writer.report

        return self.cluster.map_frame(frame, task)
