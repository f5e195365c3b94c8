"""The Estimator and its Model. Saved pipelines name these classes by this module's path, so they must stay here."""

import os
from dataclasses import replace
from typing import Any

from pyspark.ml import Estimator, Model
from pyspark.ml.util import (
    DefaultParamsReadable,
    DefaultParamsReader,
    DefaultParamsWritable,
    DefaultParamsWriter,
    MLReadable,
    MLReader,
    MLWritable,
    MLWriter,
)
from pyspark.sql import DataFrame

from tfidf_spark.core.model import Model as FittedModel
from tfidf_spark.errors import UserError
from tfidf_spark.executors.interface import Broadcast
from tfidf_spark.executors.spark.executor import SparkExecutor
from tfidf_spark.kernels.spans import decode
from tfidf_spark.ml.frames import add_vectors, load_vocabulary, save_vocabulary
from tfidf_spark.ml.params import Columns, FittedOptions, ModelOptions
from tfidf_spark.pipeline.fit import fit
from tfidf_spark.query.index import Index
from tfidf_spark.settings import MODEL_GROUPS, Settings
from tfidf_spark.sources.spark_frames import SparkFrameSource
from tfidf_spark.store import vocabulary_table
from tfidf_spark.store.manifest import FORMAT_VERSION
from tfidf_spark.text.libraries import require_libraries


class Tfidf(Estimator["TfidfModel"], Columns, ModelOptions, DefaultParamsReadable["Tfidf"], DefaultParamsWritable):
    """Fits scikit-learn's TF-IDF on texts or arrays of tokens. Params are the model options in camelCase: `minDF`."""

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self.setParams(**params)

    def _fit(self, dataset: DataFrame) -> "TfidfModel":
        reading = Settings(text_column=(self.getInputCol(),))
        # With the text as the id too, no other column leaves the JVM.
        source = SparkFrameSource(dataset, replace(reading, id_column=self.getInputCol()), "The DataFrame")
        fitted = fit(source, reading, self.settings(), SparkExecutor(session=dataset.sparkSession))
        return TfidfModel(fitted, inputCol=self.getInputCol(), outputCol=self.getOutputCol())


class TfidfModel(Model, Columns, FittedOptions, MLReadable["TfidfModel"], MLWritable):
    """Adds a column of sparse vectors to a batch or streaming DataFrame."""

    def __init__(self, fitted: FittedModel, **params: Any) -> None:
        super().__init__()
        self.fitted = fitted
        self._shared: dict[Any, Broadcast[FittedModel]] = {}  # by Spark context; copies of this model share it
        self.setParams(**params)

    @classmethod
    def fromIndex(cls, index: Index | str | os.PathLike[str], **params: Any) -> "TfidfModel":
        index = index if isinstance(index, Index) else Index.open(index)
        return cls(index.model, **params)

    @classmethod
    def fromSklearn(cls, vectorizer: Any, **params: Any) -> "TfidfModel":
        from tfidf_spark.scikit_learn.models import from_sklearn

        return cls(from_sklearn(vectorizer), **params)

    @property
    def vocabulary(self) -> list[str]:
        self.fitted.require_terms("The vocabulary")
        return decode(self.fitted.vocabulary.terms)

    @property
    def idf(self) -> Any:
        return self.fitted.idf.copy()

    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> "_Reader":
        return _Reader()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_shared": {}}

    def __copy__(self) -> "TfidfModel":
        copy = object.__new__(type(self))
        vars(copy).update(vars(self))
        return copy

    def _transform(self, dataset: DataFrame) -> DataFrame:
        require_libraries(self.fitted.libraries)
        executor = SparkExecutor(session=dataset.sparkSession)
        if executor.context not in self._shared:
            self._shared[executor.context] = executor.lasting_broadcast(self.fitted.for_weighing())
        return add_vectors(
            dataset, self.getInputCol(), self.getOutputCol(), self._shared[executor.context], self.fitted.size
        )


class _Writer(MLWriter):
    def __init__(self, model: TfidfModel) -> None:
        super().__init__()
        self._model = model

    def saveImpl(self, path: str) -> None:
        fitted = self._model.fitted
        described = {
            "format_version": FORMAT_VERSION,
            "documents": fitted.documents,
            "settings": fitted.settings.values(*MODEL_GROUPS),
            "libraries": dict(fitted.libraries),
            "average_length": fitted.given_average_length,
            "terms": fitted.size,
        }
        DefaultParamsWriter.saveMetadata(self._model, path, _metadata_host(self), {"tfidf": described})
        save_vocabulary(self.sparkSession, vocabulary_table.to_table(fitted), f"{path}/data")


class _Reader(MLReader[TfidfModel]):
    def load(self, path: str) -> TfidfModel:
        metadata = DefaultParamsReader.loadMetadata(path, _metadata_host(self), f"{__name__}.TfidfModel")
        described = metadata["tfidf"]
        if described["format_version"] > FORMAT_VERSION:
            raise UserError(f"The model at {path} is from a later tfidf-spark. Upgrade to load it.")
        table = load_vocabulary(self.sparkSession, f"{path}/data")
        if len(table) != described.get("terms", table["index"][-1].as_py() + 1):
            raise UserError(f"The model at {path} lacks some of its terms. Copy or save it again, whole.")
        fitted = vocabulary_table.from_table(table, Settings.stored(described["settings"]), described["documents"])
        recorded = {
            "libraries": described.get("libraries", {}),
            "given_average_length": described.get("average_length"),
        }
        model = TfidfModel(replace(fitted, **recorded))
        model._resetUid(metadata["uid"])
        DefaultParamsReader.getAndSetParams(model, metadata)
        return model


def _metadata_host(io: MLWriter | MLReader[Any]) -> Any:
    """Spark 3 takes a SparkContext, which Spark 4 under Connect does not have."""
    return io.sc if io.sparkSession.version.startswith("3.") else io.sparkSession
