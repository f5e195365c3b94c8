"""Pay once, at install time, for what would slow a first run: compiling kernels, and parsing the JVM's classes."""

import os
import tempfile
from pathlib import Path

from tfidf_spark.api import build_index
from tfidf_spark.core.group_sums import Adder, Groups
from tfidf_spark.core.keywords import SortedTerms, distinctive
from tfidf_spark.spark.jvm import Launch, class_archive
from tfidf_spark.spark.session import spark_context
from tfidf_spark.tuning import Tuning
from tfidf_spark.vectorizer import TfidfVectorizer


def warm_up() -> Path | None:
    """Returns the class archive, if this JVM can make one."""
    texts = [f"warm up {number}" for number in range(3000)]
    TfidfVectorizer(analyzer="char_wb", hash_features=8).fit_transform(texts)
    TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\b\w+\b", stemmer="english").fit_transform(texts)
    archive = class_archive()
    archive.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=archive.parent) as folder:
        recorded, corpus = Path(folder, "classes.jsa"), Path(folder, "corpus.txt")
        context = spark_context(Launch(quiet=True, record_classes=recorded))
        corpus.write_text("\n".join(texts))
        index = build_index(corpus, Path(folder, "index"), tuning=Tuning(shard_bytes=20_000))
        index.search("warm")
        everything = Adder(index.model.size).merged([Groups.of(index.model.transform(texts))])
        distinctive(everything, everything, 1, SortedTerms.of(index.model))
        jvm = context._gateway.proc
        context.stop()
        jvm.communicate()  # it ends when its input does
        if not recorded.exists():
            return None
        os.replace(recorded, archive)
    return archive
