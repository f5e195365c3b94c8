"""What the steps of a build have made."""

from dataclasses import dataclass

from tfidf_spark.core.model import Model
from tfidf_spark.pipeline.compare import Changes
from tfidf_spark.pipeline.count import Counted
from tfidf_spark.store.files import StoredFile
from tfidf_spark.store.manifest import HealthFigures
from tfidf_spark.store.segments import Segment


@dataclass(frozen=True)
class Outcome:
    counted: Counted
    segments: list[Segment]  # with their vectors
    model: Model
    vocabulary: StoredFile
    model_id: str
    has_baseline: bool  # the ids were compared with the last version's
    compared: list[Changes]
    new_documents: dict[str, HealthFigures]  # by part; empty for a first build, where all are new
