"""The health of the documents that a run added or changed. One bad batch hardly moves the whole index's figures."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfidf_spark.core.model import Model
from tfidf_spark.kernels.arrays import flags_of, offsets_of, single_chunk
from tfidf_spark.kernels.jit import Array
from tfidf_spark.kernels.sharding import in_groups
from tfidf_spark.pipeline.compare import Changes
from tfidf_spark.pipeline.job import Job
from tfidf_spark.progress import task_reached
from tfidf_spark.store.folder import Folder
from tfidf_spark.store.manifest import HealthFigures
from tfidf_spark.store.schemas import conform
from tfidf_spark.store.segments import NULL_TEXT, Segment

_MOST_IDS = 5_000_000  # to send to every task; past that, all documents that were read count as new
_JUMP = 0.2  # in a share
_LEAST_DOCUMENTS, _LEAST_IN_ONE_FILE, _NAMED_FILES = 5, 20, 3


def figures_by_part(
    job: Job, fresh: Sequence[Segment], changes: Sequence[Changes], model: Model
) -> dict[str, HealthFigures]:
    """Of the added and changed ids among the `fresh` segments' rows."""
    folder, count = job.workspace.folder, sum(each.counts["added"] + each.counts["changed"] for each in changes)
    if not (count and fresh):
        return {}
    listed = sum(sum(each.counts.values()) for each in changes)
    tables = [each.file.read_parquet(folder)["id"] for each in changes] if listed <= _MOST_IDS else []
    ids = pa.concat_arrays([single_chunk(table) for table in tables]) if tables else None
    sums: dict[str, Array] = defaultdict(lambda: np.zeros(len(HealthFigures._fields), np.int64))
    with job.executor.broadcast((model.for_weighing(), ids)) as sent:
        groups = in_groups(fresh, lambda segment: segment.entries + 1, job.sizes.block_entries)
        for results in job.executor.map(lambda group: [_measure(each, folder, *sent.value) for each in group], groups):
            for name, figures in (pair for result in results for pair in result):
                sums[name] += figures
    return {name: HealthFigures(*figures.tolist()) for name, figures in sums.items()}


def total(by_part: Mapping[str, HealthFigures]) -> HealthFigures:
    return HealthFigures(*(sum(getattr(each, name) for each in by_part.values()) for name in HealthFigures._fields))


def notes_on_jumps(by_part: Mapping[str, HealthFigures], before: Mapping[str, int]) -> list[str]:
    """`before` has the counts of the last version."""
    notes, new = list[str](), total(by_part)
    for name, whole, fault in [
        ("null_texts", "documents", "new documents have no text"),
        ("empty_documents", "documents", "new documents have no term of the vocabulary"),
        ("unknown_tokens", "tokens", "tokens of the new documents are outside the vocabulary"),
    ]:
        usual = before[name] / max(before[whole], 1)
        odd = {
            part: each for part, each in by_part.items() if getattr(each, name) > (usual + _JUMP) * getattr(each, whole)
        }
        part, of = getattr(new, name), getattr(new, whole)
        overall = new.documents >= _LEAST_DOCUMENTS and part > (usual + _JUMP) * of
        repeats_null_note = name == "empty_documents" and notes and new.empty_documents == new.null_texts
        if (overall or any(each.documents >= _LEAST_IN_ONE_FILE for each in odd.values())) and not repeats_null_note:
            worst = sorted(odd.items(), key=lambda item: -getattr(item[1], name))[:_NAMED_FILES]
            files = ", ".join(f"{file} ({getattr(each, name):,} of {getattr(each, whole):,})" for file, each in worst)
            more = f", and {len(odd) - len(worst):,} more" if len(odd) > len(worst) else ""
            notes.append(
                f"{part:,} of {of:,} {fault} ({part / of:.1%}; the index had {usual:.1%}). Look at {files}{more}."
            )
    return notes


def _measure(segment: Segment, folder: Folder, model: Model, ids: pa.Array | None) -> list[tuple[str, Array]]:
    rows, is_new = segment.read_rows(folder), np.ones(segment.documents, np.bool_)
    if ids is not None:
        own = conform(rows.columns, pa.schema({"id": ids.type}))["id"]
        is_new = flags_of(pc.is_in(own, ids))
    if not is_new.any():
        return []
    known, tokens, known_tokens = model.columns(segment.read_dictionary(folder).terms) >= 0, [], []
    for counts in segment.read_blocks(folder):
        task_reached()
        tokens.append(np.diff(offsets_of(counts.counts)[counts.indptr]))
        known_tokens.append(np.diff(offsets_of(counts.counts * known[counts.terms])[counts.indptr]))
    every, found = np.concatenate(tokens), np.concatenate(known_tokens)
    ranges = segment.range_of(np.flatnonzero(segment.read_live_flags(folder)))[is_new]
    by_row = (is_new, found == 0, rows.text_bytes == NULL_TEXT, every, every - found)
    by_range = np.array([np.bincount(ranges, figure[is_new]) for figure in by_row], np.int64).T
    return [(held.source, figures) for held, figures in zip(segment.ranges, by_range, strict=False) if figures[0]]
