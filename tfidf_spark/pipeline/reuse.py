"""What a build can take over from the last version."""

import hashlib
import json
import logging
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pyarrow as pa

from tfidf_spark.core.model import Model
from tfidf_spark.errors import DamagedFileError, UserError
from tfidf_spark.pipeline.compare import have_same_id_type
from tfidf_spark.pipeline.live_rows import RevivedRowsError
from tfidf_spark.pipeline.request import BuildRequest
from tfidf_spark.settings import Settings
from tfidf_spark.sources.interface import Part, Source
from tfidf_spark.store import layout
from tfidf_spark.store.schemas import output_schema
from tfidf_spark.store.segments import Segment
from tfidf_spark.store.verification import scrub
from tfidf_spark.store.version import Version
from tfidf_spark.text.libraries import (
    Libraries,
    is_current,
    libraries_in,
    mismatches,
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ReusePlan:
    base: Version | None
    source: Source[Any]
    settings: Settings
    request: BuildRequest
    damaged: Collection[str] = ()  # files of the index that turned out not to be trusted
    revived: frozenset[str] = frozenset()  # parts with erased rows that are live again

    @cached_property
    def earlier(self) -> list[Segment] | None:
        """The last version's segments; None if their list is lost."""
        try:
            return self.base.all_segments if self.base else []
        except DamagedFileError:
            return None

    @cached_property
    def lost(self) -> set[str]:
        if not self.base:
            return set()
        sizes = self.base.folder.sizes(layout.RUNS)
        files = self.base.stored_files() if self.earlier is not None else []
        return {file.name for file in files if sizes.get(file.name) != file.size} | set(self.damaged)

    @cached_property
    def reusable(self) -> set[str]:
        """The names of the parts that need not be read."""
        base = self.base
        if not (base and self.earlier and self._keeps_counts):
            return set()
        try:
            return _reusable_parts(
                [part for part in self.source.parts if part.name not in self.revived],
                base.parts,
                self.earlier,
                self.lost | self._misread,
            )
        except DamagedFileError:
            return set()

    @property
    def _keeps_counts(self) -> bool:
        """Whether the same input would be counted as it was for the last version."""
        base = self.base
        if not base or self.request.full or not self.earlier or base.word_lists_lost or self.is_reanalyzed:
            return False
        return not self.settings.differences(base.settings, "input", "analysis")

    @property
    def _misread(self) -> set[str]:
        """Format 1 could change kept values and ids of other types than these, and keep values of removed rows."""
        if not self.base or self.base.manifest.format_version > 1:
            return set()
        safe = (pa.types.is_integer, pa.types.is_large_string, pa.types.is_boolean, pa.types.is_null)
        return {
            segment.rows.name
            for segment in self.earlier or []
            if segment.widened or not all(any(test(kind) for test in safe) for kind in segment.schema.types)
        }

    @property
    def is_reanalyzed(self) -> bool:
        """Whether the last version's terms came from another version of Unicode or of a library."""
        return bool(self.base and not is_current(self.base.manifest.analysis_stamp))

    def model_id(self, model: Model) -> str:
        """Another version of a library makes another model, even where the vocabulary comes out the same."""
        if not self.base:
            return model.id
        before, libraries = self.base.manifest.model_id, libraries_in(self.base.manifest.analysis_stamp)
        if before not in (model.id, _salted(model.id, libraries)):
            return model.id
        return _salted(model.id, model.libraries) if mismatches(libraries) else before

    def carries_over(self, model: Model) -> bool:
        """Whether this is the last version's frozen model, untouched by a purge."""
        return bool(self.base and self.settings.freeze and model is self.base.model)

    def baseline(self, segments: list[Segment]) -> list[Segment]:
        """The last version's segments, if their ids can still be read and compared with these."""
        earlier = self.earlier or []
        files = {file.name for each in earlier for file in (each.rows, *([each.dead.file] if each.dead else []))}
        return earlier if earlier and files.isdisjoint(self.lost) and have_same_id_type(earlier, segments) else []

    def keep_valid_vectors(self, segments: list[Segment], model: Model) -> list[Segment]:
        """Drop the vectors of reused segments unless they are what weighing would write again."""
        base, valid = self.base, set[str]()
        carried = [segment.vectors.file for segment in segments if segment.vectors]
        if (
            base
            and carried
            and (self.carries_over(model) or self.model_id(model) == base.manifest.model_id)
            and output_schema(segment.schema for segment in segments) == base.schema
        ):
            valid = {file.name for file in carried} - self.lost - scrub(carried, base)
        return [
            segment if segment.vectors and segment.vectors.file.name in valid else replace(segment, vectors=None)
            for segment in segments
        ]

    def without_damaged_files(self, error: DamagedFileError) -> "ReusePlan":
        """The same update, set to read again what a damaged segment held. Other damage cannot be mended here."""
        name, files = error.args[0], [file for segment in self.earlier or [] for file in segment.files]
        if not self.base or name in self.damaged or name not in (file.name for file in files):
            raise error
        log.warning("The index file %s is damaged. Its documents are read again.", name)
        # At a second damaged file, check them all: otherwise each one would cost another attempt.
        others = [file.name for file in files if self.damaged and not file.is_intact(self.base.folder)]
        return replace(self, damaged={*self.damaged, name, *others})

    def with_revived_parts(self, error: RevivedRowsError) -> "ReusePlan":
        return replace(self, revived=self.revived | error.args[0])

    def fresh(self, segments: list[Segment]) -> list[Segment]:
        """Those that hold rows which this run has read."""
        return [
            each
            for each in segments
            if each.documents and any(held.source not in self.reusable for held in each.ranges)
        ]

    @property
    def changed_options(self) -> list[str]:
        return self.settings.differences(self.base.settings) if self.base else []

    @property
    def has_work(self) -> bool:
        if not self.base or self.request.purge or self.changed_options or self.lost or not self._keeps_counts:
            return True
        if self.source.partitions:  # read whole, or not at all
            return not self.source.snapshot or self.source.snapshot != self.base.manifest.snapshot
        if not self.reusable:
            return True
        recorded = self.base.manifest.inputs
        is_last_by_path = self.settings.upserts and not self.settings.order_column
        if is_last_by_path and self.source.names[: len(recorded)] != recorded and self.source.other_order():
            return True  # the inputs are in another order, so which row is the last may be in doubt
        if (self.source.snapshot or {}).get("deletes") != (self.base.manifest.snapshot or {}).get("deletes"):
            return True
        return not len(self.reusable) == len(self.source.parts) == len(self.base.parts)

    def refuse_shrinking(self, documents: int) -> None:
        before = self.base.manifest.counts["documents"] if self.base else 0
        if not documents:
            stale = f" The index still has its {before:,}. If they are all gone, delete its folder." if before else ""
            raise UserError(f"There are no documents: {', '.join(self.source.names[:3])} holds no live rows.{stale}")
        if 2 * documents < before and not self.request.allow_shrink:
            raise UserError(
                f"The index would shrink from {before:,} to {documents:,} documents. "
                "Check that the input is complete; if it is, give --allow-shrink."
            )


def _reusable_parts(
    parts: Iterable[Part], known: Iterable[Part], segments: Iterable[Segment], damaged: Collection[str]
) -> set[str]:
    """The names of the parts that are unchanged, and whose counts are all intact."""
    identities, widened = {part.identity for part in known}, []
    reusable = {part.name for part in parts if part.identity in identities}
    for segment in segments:
        sources = {held.source for held in segment.ranges}
        if any(file.name in damaged for file in segment.files):
            reusable -= sources
        if segment.widened:
            widened.append(sources)
    # A segment's types must not outlast the part that brought them.
    for sources in [*widened, *reversed(widened)]:
        if not sources <= reusable:
            reusable -= sources
    return reusable


def _salted(model_id: str, libraries: Libraries) -> str:
    return hashlib.sha256(json.dumps([model_id, libraries]).encode()).hexdigest()[:16]
