"""Pay once, at install time, for what would slow a first run: compiling the kernels and the modules."""

import compileall
import tempfile
from pathlib import Path

import pyarrow as pa

from tfidf_spark.drop_ins.count import CountVectorizer
from tfidf_spark.drop_ins.transformer import TfidfTransformer
from tfidf_spark.executors.local import LocalExecutor
from tfidf_spark.pipeline.build import build
from tfidf_spark.pipeline.keywords import keywords
from tfidf_spark.pipeline.request import BuildRequest
from tfidf_spark.pipeline.similar import similar
from tfidf_spark.query.index import Index
from tfidf_spark.vectorizer import TfidfVectorizer
from tfidf_spark.work_sizes import WorkSizes


def warm_up() -> None:
    compileall.compile_dir(Path(__file__).parents[1], quiet=2)  # pip does not, for an editable install
    texts = [f"warm up {number} 한글" for number in range(3000)]
    TfidfVectorizer(analyzer="char_wb", hash_features=8).fit_transform(texts)
    TfidfTransformer().fit_transform(CountVectorizer(tokenizer="cjk").fit_transform(texts))
    for pattern in (r"\b\w+\b", r"\w+(?:-\w+)*"):
        TfidfVectorizer(ngram_range=(1, 2), token_pattern=pattern, stemmer="english").fit_transform(texts)
    with tempfile.TemporaryDirectory() as folder, LocalExecutor() as executor:
        corpus, sizes = Path(folder, "corpus.txt"), WorkSizes(shard_bytes=20_000)
        corpus.write_text("\n".join(texts), "utf-8")
        index = Index(build(BuildRequest(corpus, f"{folder}/index"), executor, sizes).version)
        Path(folder, "corpus.csv").write_text("\n".join(["text", *texts]), "utf-8")
        build(BuildRequest(f"{folder}/corpus.csv", f"{folder}/from-csv"), executor, sizes)
        index.search("warm")
        index.changes(0)
        frame = pa.table({"id": [1, 1], "text": texts[:2]})
        build(BuildRequest(frame, f"{folder}/upserted", {"upsert": True}), executor, sizes)
        for by in (None, "id"):
            keywords(index, f"{folder}/keywords", 1, by, executor, sizes)
        similar(index, f"{folder}/similar", None, {}, 1, 0.9, executor, sizes, ["id"])
        index.duplicates()
