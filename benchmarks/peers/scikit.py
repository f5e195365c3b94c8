"""scikit-learn, and libraries that work on its matrices."""

import os
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from scipy.sparse import csr_matrix, vstack

from benchmarks.peers import files_of


def tfidf(corpus: str, output: str, tokenizer: str | None = None, stemmer: str | None = None, **options: Any) -> None:
    from sklearn.feature_extraction.text import TfidfVectorizer

    table = pq.read_table(files_of(corpus), columns=["id", "text"])
    texts = (text or "" for chunk in table["text"].chunks for text in chunk.to_pylist())
    if tokenizer == "ko":
        from kiwipiepy import Kiwi

        grammar = ("J", "E", "XS", "VCP", "Z_", "SF", "SP", "SS", "SE", "SO")
        texts = Kiwi(num_workers=os.cpu_count()).tokenize(texts)
        options["analyzer"] = lambda tokens: [token.form for token in tokens if not token.tag.startswith(grammar)]
    elif tokenizer == "zh":
        import rjieba

        options["analyzer"] = rjieba.cut_for_search
    elif stemmer:
        import Stemmer

        stem, words = cache(Stemmer.Stemmer(stemmer, 0).stemWord), TfidfVectorizer().build_analyzer()
        options["analyzer"] = lambda text: map(stem, words(text))
    vectorizer = TfidfVectorizer(**options | {"ngram_range": tuple(options.get("ngram_range", (1, 1)))})
    _write(table["id"], vectorizer.fit_transform(texts), output)
    pq.write_table(pa.table({"term": vectorizer.get_feature_names_out()}), f"{output}/terms.parquet")


def hashing(corpus: str, output: str, hash_features: int) -> None:
    """On all cores."""
    from joblib import Parallel, delayed
    from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer

    hasher = HashingVectorizer(n_features=hash_features, alternate_sign=False, norm=None)
    table = pq.read_table(files_of(corpus), columns=["id", "text"])
    counts = Parallel(-1)(delayed(hasher.transform)(batch["text"].to_pylist()) for batch in table.to_batches(20_000))
    _write(table["id"], TfidfTransformer().fit_transform(vstack(counts)), output)


def _write(ids: Any, matrix: Any, output: str) -> None:
    lists = [pa.LargeListArray.from_arrays(matrix.indptr, entries) for entries in (matrix.indices, matrix.data)]
    os.mkdir(output)
    vectors = pa.table([ids, *lists], ["id", "indices", "values"])
    pq.write_table(vectors, f"{output}/vectors.parquet", compression="none", use_dictionary=False)


def stored_vectors(index: str) -> tuple[Any, Any]:
    """With pyarrow alone, as a user of the peer would."""
    table = pq.read_table(f"{index}/current/vectors")
    _, size, indices, values = table["features"].combine_chunks().flatten()
    arrays = (array.to_numpy().copy() for array in (values.flatten(), indices.flatten(), indices.offsets))
    return table["id"], csr_matrix(tuple(arrays), (len(table), size[0].as_py()))
