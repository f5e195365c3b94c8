"""An index as Python sees it, without Spark."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from tfidf_spark.core.model import Model
from tfidf_spark.errors import DamagedFileError, UserError
from tfidf_spark.kernels.spans import decode
from tfidf_spark.kernels.threads import on_threads
from tfidf_spark.query.changes import ChangeSet
from tfidf_spark.query.explanation import Explanation, counts_of_id, explain, explain_text
from tfidf_spark.query.filters import Where
from tfidf_spark.query.search import Hit, Search
from tfidf_spark.settings import Settings
from tfidf_spark.store.folder import Folder
from tfidf_spark.store.manifest import Manifest
from tfidf_spark.store.repository import Repository
from tfidf_spark.store.vectors import read_all_vectors
from tfidf_spark.store.version import Version
from tfidf_spark.text.chunks import chunks_of_documents
from tfidf_spark.text.libraries import libraries_in, require_libraries


class Index:
    """One version of an index. It stays that version until later runs expire it; then reads raise UserError."""

    def __init__(self, stored: Version, summary: dict[str, Any] | None = None) -> None:
        self.stored = stored
        self.info = summary or stored.manifest.describe(stored.folder)
        self._searches: dict[str, Search] = {}

    @classmethod
    def open(cls, path: str | os.PathLike[str], version: int | None = None) -> "Index":
        """The current version, or an earlier one that is still kept."""
        repository = Repository.at(path)
        manifest = repository.current()
        if version is not None and version not in manifest.kept_versions:
            raise UserError(
                f"Version {version} is not kept. The index has: {', '.join(map(str, manifest.kept_versions))}."
            )
        return cls(Version(repository.folder, manifest if version is None else repository.manifest(version)))

    def __getstate__(self) -> dict[str, Any]:
        """Where the version lies, and its model if that was read: `transform` then works where the files are not."""
        model = vars(self).get("model")
        return {
            "location": self.location,
            "manifest": self.stored.manifest.encode(),
            "info": self.info,
            "model": model and model.__getstate__(),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "stored" in state:  # as the first release pickled it
            vars(self).update(state)
            if "model" in state:
                self.model = replace(self.model, libraries=libraries_in(self.stored.manifest.analysis_stamp))
            return
        stored = Version(Folder(state["location"]), Manifest.decode(state["manifest"], "in the pickle"))
        vars(self).update(vars(Index(stored, state["info"])))
        if state["model"]:
            self.model = Model.from_state(state["model"])

    def __len__(self) -> int:
        return self.stored.manifest.counts["documents"]

    def __repr__(self) -> str:
        return (
            f"<Index {self.location!r}: version {self.version}, {len(self):,} documents, {self.info['terms']:,} terms>"
        )

    @property
    def location(self) -> str:
        return self.stored.folder.location

    @property
    def version(self) -> int:
        return self.stored.manifest.version

    @property
    def model_id(self) -> str:
        return self.stored.manifest.model_id

    @cached_property
    def settings(self) -> Settings:
        with self.reading():
            return self.stored.settings

    @cached_property
    def model(self) -> Model:
        with self.reading():
            return self.stored.model

    @cached_property
    def columns(self) -> pa.Table:
        """The id and kept columns, in the order of the vectors."""
        with self.reading():
            stored = self.stored
            return pa.concat_tables(segment.read_columns(stored.folder, stored.schema) for segment in stored.segments)

    @cached_property
    def ids(self) -> list[Any]:
        return list(self.columns["id"].to_pylist())

    @cached_property
    def vocabulary(self) -> list[str]:
        """The term of each column; None where one was purged."""
        self.model.require_terms("The vocabulary")
        return decode(self.model.vocabulary.terms)

    @property
    def idf(self) -> Any:
        return self.model.idf.copy()

    def to_scipy(self) -> Any:
        """All vectors as a CSR matrix whose rows go with `ids`."""
        with self.reading():
            return read_all_vectors(self.stored.segments, self.stored.folder).to_scipy(self.info["terms"])

    def to_sklearn(self) -> Any:
        """A fitted scikit-learn object that gives the same vectors."""
        from tfidf_spark.scikit_learn.models import to_sklearn

        return to_sklearn(self.model)

    def transform(self, texts: Iterable[str | Sequence[str] | None], queries: bool = False) -> Any:
        """A CSR matrix for texts or lists of tokens. With `queries`, its dot product with a document is the score."""
        if queries:
            self.model.require_query_vectors()
        counts = self.model.count_texts(chunks_of_documents(texts, self.model.settings.ngram_range), queries)
        return self.model.weigh(counts, queries=queries).to_scipy(self.model.size)

    def changes(self, since: int | str) -> pa.Table:
        """`id`, `change`, `features` and the kept columns of what a copy of that version needs to become this one."""
        with self.reading():
            change_set = ChangeSet.since(self.stored, since)
            return pa.concat_tables(
                [change_set.removed_rows(), *on_threads(change_set.live_rows, self.stored.segments)]
            )

    def explain(self, id: Any = None, *, text: str | None = None) -> Explanation:
        """How the weights of one document, or of a new text, come about. Of rows with the same id, the first."""
        if (id is None) == (text is None):
            raise UserError("Give either an id (--id) or a text (--text).")
        self.model.require_terms("`explain`")
        if text is not None:
            return explain_text(self.model, text)
        with self.reading():
            return explain(self.model, counts_of_id(self.stored, id))

    def search(self, query: str, top: int = 10, scoring: str = "bm25", where: Where | None = None) -> list[Hit]:
        """The best documents, each a dict of `id`, `score`, the matching `terms` and the kept columns.

        With `where={"country": "KR", "year": [2025, 2026]}`, they are the best of the rows that have those values.
        """
        return self.search_many([query], top, scoring, where)[0]

    def search_many(
        self, queries: Iterable[str], top: int = 10, scoring: str = "bm25", where: Where | None = None
    ) -> list[list[Hit]]:
        top = min(_checked_top(top), len(self))
        if scoring not in self._searches:
            require_libraries(self.model.libraries)  # before postings are built for nothing
            with self.reading():
                self._searches[scoring] = Search(self.stored, self.model, scoring, self.columns)
        return self._searches[scoring](queries, top, where)

    def similar(
        self,
        to: Any = None,
        *,
        top: int = 10,
        min_score: float = 0.0,
        within: str | Sequence[str] = (),
        cores: int | None = None,
        **options: Any,
    ) -> pa.Table:
        """The nearest rows of each row or, with `to`, of each document of some paths or a table in memory.

        `options` say how to read `to`: `text_column="name"`. Like `duplicates` and `keywords`, it runs on this machine.
        """
        from tfidf_spark import job_tables

        return job_tables.similar_table(self, to, _checked_top(top), min_score, _names(within), cores, options)

    def duplicates(
        self, min_score: float = 0.8, *, within: str | Sequence[str] = (), cores: int | None = None
    ) -> pa.Table:
        """`id`, `group_id`, `size` and the kept columns of each row that has a duplicate."""
        from tfidf_spark import job_tables

        return job_tables.duplicates_table(self, min_score, _names(within), cores)

    def keywords(self, top: int = 10, *, by: str | None = None, cores: int | None = None) -> pa.Table:
        """The top terms of each document, or those that set each group of a kept column apart."""
        from tfidf_spark import job_tables

        return job_tables.keywords_table(self, _checked_top(top), by, cores)

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Tells a version that has expired from one that is damaged."""
        try:
            yield
        except DamagedFileError:
            latest = Repository(self.stored.folder).current()
            if self.version in latest.kept_versions:
                raise
            raise UserError(
                f"Version {self.version} of {self.location} has expired; the current one is {latest.version}. "
                "Open the index again, or keep more with --keep-versions."
            ) from None


def _checked_top(top: Any) -> int:
    if not isinstance(top, int | np.integer) or top < 1:
        raise UserError(f"top must be a whole number of 1 or more; got {top!r}.")
    return int(top)


def _names(given: str | Sequence[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())
