"""TF-IDF on Spark with exactly scikit-learn's numbers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tfidf_spark.errors import TfidfError, UserError

if TYPE_CHECKING:
    from tfidf_spark.api import build_index
    from tfidf_spark.drop_ins.count import CountVectorizer
    from tfidf_spark.drop_ins.hashing import HashingVectorizer
    from tfidf_spark.drop_ins.transformer import TfidfTransformer
    from tfidf_spark.query.index import Index
    from tfidf_spark.vectorizer import TfidfVectorizer

__version__ = "0.3.0"
__all__ = [
    "CountVectorizer",
    "HashingVectorizer",
    "Index",
    "TfidfError",
    "TfidfTransformer",
    "TfidfVectorizer",
    "UserError",
    "build_index",
]

# Imported on first use: every Spark worker and every `--help` imports this package.
_MODULES = {
    "build_index": "api",
    "Index": "query.index",
    "TfidfVectorizer": "vectorizer",
    "CountVectorizer": "drop_ins.count",
    "HashingVectorizer": "drop_ins.hashing",
    "TfidfTransformer": "drop_ins.transformer",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
