"""TF-IDF as a pyspark.ml stage."""

from tfidf_spark.ml.feature import Tfidf, TfidfModel

__all__ = ["Tfidf", "TfidfModel"]
