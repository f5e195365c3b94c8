"""`build_index`: the `index` command as a function."""

import os
from typing import Any

from tfidf_spark.query.index import Index
from tfidf_spark.spark.build import build
from tfidf_spark.spark.cluster import Cluster
from tfidf_spark.spark.sources import is_frame
from tfidf_spark.spark.update import Order
from tfidf_spark.store.folder import Folder
from tfidf_spark.store.repository import Repository
from tfidf_spark.store.version import Version
from tfidf_spark.tuning import Tuning


def build_index(
    source: Any,
    output: str | os.PathLike[str],
    *,
    full: bool = False,
    purge: bool = False,
    allow_shrink: bool = False,
    spark: Any = None,
    tuning: Tuning | None = None,
    **options: Any,
) -> Index:
    """Build an index, or bring it up to date, from a Spark DataFrame, a path or a list of paths.

    Options are those of `tfidf-spark index`, with underscores: `min_df=2`, `lowercase=False`. With `table=`, the
    source is None. It runs on `spark`, else on the DataFrame's or the active session, else on a new local one.
    The run's summary is the result's `info`.
    """
    cluster = Cluster(session=spark or (source.sparkSession if is_frame(source) else None))
    order = Order(options, full=full, purge=purge, allow_shrink=allow_shrink)
    summary = build([] if source is None else source, os.fspath(output), order, cluster, tuning or Tuning())
    repository = Repository(Folder(summary["index"]))
    return Index(Version(repository.folder, repository.manifest(summary["version"])), summary)
