"""Rows that a segment holds but a version does not: superseded, tombstones, or deleted by their table.

They stay in the segment, as they may come back to life. A small file lists them, with what they add to the dictionary.
"""

import contextlib
from dataclasses import replace

import numpy as np
import pyarrow as pa

from tfidf_spark.kernels.arrays import offsets_of
from tfidf_spark.kernels.csr import take_rows
from tfidf_spark.kernels.jit import Array
from tfidf_spark.kernels.spans import from_arrow
from tfidf_spark.store import layout
from tfidf_spark.store.files import Workspace
from tfidf_spark.store.segment_writer import SegmentWriter
from tfidf_spark.store.segments import ERASED, NULL_TEXT, DeadRows, Rows, Segment
from tfidf_spark.work_sizes import WorkSizes


def with_dead_rows(segment: Segment, dead: Array, workspace: Workspace) -> Segment:
    """`dead` has a flag for each stored row. The result has no vectors."""
    folder, whole = workspace.folder, segment.whole()
    if not dead.any():
        return replace(whole, vectors=None)
    terms, counts, row = [], [], 0
    for block in whole.read_blocks(folder):
        taken = take_rows(block, dead[row : (row := row + block.documents)])
        terms.append(taken.terms)
        counts.append(taken.counts)
    entries = np.concatenate(terms)
    df, total = np.bincount(entries), np.bincount(entries, np.concatenate(counts))
    used = np.flatnonzero(df)
    lists = {"rows": np.flatnonzero(dead), "terms": used, "df": df[used], "count": total[used].astype(np.int64)}
    text_bytes = whole.read_rows(folder).text_bytes[dead]
    figures = {
        "documents": len(text_bytes),
        "entries": len(entries),
        "null_texts": int(np.count_nonzero(text_bytes == NULL_TEXT)),
        "text_bytes": int(np.maximum(text_bytes, 0).sum()),
    }
    described = DeadRows(workspace.write_arrays(lists, layout.new_dead_rows()), **figures)
    return replace(
        whole, dead=described, vectors=None, **{name: getattr(whole, name) - less for name, less in figures.items()}
    )


def without_dead_content(segment: Segment, workspace: Workspace, sizes: WorkSizes) -> Segment:
    """A new segment in which the dead rows keep only their place and their marks."""
    folder, live = workspace.folder, segment.read_live_flags(workspace.folder)
    rows, terms = segment.whole().read_rows(folder), from_arrow(segment.read_dictionary(folder).terms)
    columns = rows.columns.take(pa.array(np.arange(len(live)), mask=~live))
    emptied = Rows(columns, rows.digests * live, np.where(live, rows.text_bytes, ERASED), rows.marks)
    with contextlib.ExitStack() as open_files:
        writer, row = SegmentWriter(workspace, sizes, open_files), 0
        for block in segment.whole().read_blocks(folder):
            kept = live[row : (row := row + block.documents)]
            counts = take_rows(block, kept)._replace(indptr=offsets_of(np.diff(block.indptr) * kept))
            writer.add_counts(writer.counter.adopt(counts, terms))
        writer.widened = segment.widened
        writer.add_rows(segment.ranges, [emptied])
        return with_dead_rows(replace(writer.close(), ranges=segment.ranges), ~live, workspace)
