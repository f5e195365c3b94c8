"""Corpora, strategies and the scikit-learn reference that the tests share."""

import json
import random
import warnings
from collections import Counter
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.preprocessing import normalize

from tfidf_spark.kernels.spans import from_strings
from tfidf_spark.settings import Settings
from tfidf_spark.sources.files.listing import list_inputs
from tfidf_spark.sources.files.source import FileSource
from tfidf_spark.sources.interface import Split
from tfidf_spark.store.schemas import conform, output_schema
from tfidf_spark.text.analyzer import Analyzer
from tfidf_spark.work_sizes import WorkSizes

ROOT = Path(__file__).parents[1]
EXAMPLE = [
    "I go to my home my home is very large",
    "I went out my home I go to the market",
    "I bought a yellow lemon I go back to home",
]
EXAMPLE_WEIGHTS = {
    "go": 0.2170186, "home": 0.4340372, "is": 0.36744443, "large": 0.36744443,
    "my": 0.55890191, "to": 0.2170186, "very": 0.36744443,
}  # fmt: skip
# Several tasks, segments, blocks and shards, even for a few hundred documents.
TINY = WorkSizes(
    task_bytes=12_000,
    least_task_bytes=1,
    segment_entries=900,
    block_entries=100,
    shard_bytes=6000,
    direct_shards=2,
    small_segments=3,
)

_AWKWARD = [
    "İstanbul", "ΟΔΟΣ", "Σ", "ΑΣ.", "ς", "e\u0301", "é", "x²", "²", "𝒳𝒴", "😀", "\0", "ACME™",
    "ẞ", "\u212a", "Ⱥ", "ǅ", "ﬁn", "ﷺ",
    "한국어", "를", "हिन्दी", "中文", "_", "a", "ab", "AB", "the", "and", "12", "\uffff", "\U0010ffff", "\ue000",
]  # fmt: skip
_GAPS = [" ", " ", " ", "  ", "\t", "\n", "\u00a0", "\u3000 ", "\x1c", "\x85", ", ", "-", ""]
_LONG_TERMS = st.builds(
    lambda letter, length, last: letter * (length // len(letter.encode())) + last,
    st.sampled_from("aé한"),
    st.integers(0, 20) | st.integers(0, 999),
    st.sampled_from("abc"),
)
_PIECES = st.sampled_from(_AWKWARD) | st.sampled_from(_AWKWARD) | st.text(max_size=6) | _LONG_TERMS
documents = st.lists(st.tuples(_PIECES, st.sampled_from(_GAPS)).map("".join), max_size=12).map("".join)
corpora = st.lists(documents, min_size=1, max_size=12)


@st.composite
def option_sets(draw):
    options = draw(
        st.fixed_dictionaries(
            {},
            optional={
                "ngram_range": st.sampled_from([(1, 2), (2, 2), (1, 3), (3, 5)]),
                "lowercase": st.booleans(),
                "strip_accents": st.sampled_from(["ascii", "unicode"]),
                "binary": st.booleans(),
                "sublinear_tf": st.booleans(),
                "use_idf": st.booleans(),
                "smooth_idf": st.booleans(),
                "norm": st.sampled_from(["l1", None]),
                "max_features": st.integers(1, 8),
            },
        )
    )
    options |= draw(
        st.sampled_from([{}, {}, {"max_df": 1}, {"max_df": 1.0}, {"min_df": 2}, {"min_df": 0.2, "max_df": 0.7}])
    )
    words = [
        {},
        {},
        {"stop_words": "english"},
        {"stop_words": ["ab", "é"]},
        {"token_pattern": r"(\w)\w*"},
        {"token_pattern": r"\S*"},
    ]
    return options | draw(st.sampled_from([*words, {"analyzer": "char"}, {"analyzer": "char_wb"}]))


def terms(texts, **options):
    spans, rows = Analyzer(Settings().override(options), {}).terms(from_strings(texts))
    strings = spans.to_strings()
    return [strings[start:stop] for start, stop in pairwise(rows)]


def reference(texts, **options):
    """scikit-learn's fitted vectorizer, or None if it finds no terms. Ties at max_features go to the first term."""
    texts = [text or "" for text in texts]
    with warnings.catch_warnings(action="ignore"):
        try:
            if limit := options.pop("max_features", None):
                counter = CountVectorizer(
                    **{name: value for name, value in options.items() if name in CountVectorizer().get_params()}
                )
                totals = np.asarray(counter.fit_transform(texts).sum(axis=0)).ravel()
                options["vocabulary"] = sorted(
                    counter.get_feature_names_out()[np.argsort(-totals, kind="stable")[:limit]]
                )
            return TfidfVectorizer(**options).fit(texts)
        except ValueError:
            return None


def assert_same_matrix(actual, expected):
    expected = expected.tocsr().sorted_indices()
    assert actual.shape == expected.shape
    np.testing.assert_array_equal(actual.indptr, expected.indptr)
    np.testing.assert_array_equal(actual.indices, expected.indices)
    np.testing.assert_allclose(actual.data, expected.data, rtol=0, atol=1e-12)


def assert_equals_sklearn(index, texts, fitted=None, **options):
    fitted = fitted or reference(texts, **options)
    assert index.vocabulary == list(fitted.get_feature_names_out())
    assert_same_matrix(index.to_scipy(), fitted.transform([text or "" for text in texts]))


def cosines(queries, targets):
    return (normalize(queries) @ normalize(targets).T).toarray().round(12)


def best_of(scores, top, min_score=0):
    """(row, rank, other, score), by brute force."""
    best = np.argsort(-scores, kind="stable")[:, :top]
    return [
        (row, rank + 1, other, scores[row, other])
        for row in range(len(scores))
        for rank, other in enumerate(best[row])
        if scores[row, other] >= max(min_score, 1e-12)
    ]


def rows_of(folder):
    return [tuple(row.values()) for row in pq.read_table(folder).to_pylist()]


def made_up_texts(count, seed=0, words=300, longest=15):
    rng = random.Random(seed)
    vocabulary = [f"{rng.choice(['w', 'é', '단어'])}{number}" for number in range(words)]
    weights = list(accumulate(1 / (rank + 1) for rank in range(words)))
    return [" ".join(rng.choices(vocabulary, cum_weights=weights, k=rng.randint(0, longest))) for _ in range(count)]


def write_parquet(path, texts, ids=None, row_group_size=None, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    table = pa.table(
        {"id": list(range(len(texts))) if ids is None else ids, "text": pa.array(texts, pa.string()), **columns}
    )
    pq.write_table(table, path, row_group_size=row_group_size, write_page_checksum=True)
    return path


def iceberg_catalog(folder):
    from pyiceberg.catalog.sql import SqlCatalog

    folder.mkdir(exist_ok=True)
    catalog = SqlCatalog("mine", uri=f"sqlite:///{folder}/catalog.db", warehouse=folder.as_uri())
    catalog.create_namespace("lake")
    return catalog


def read(path, content=None, cuts=(), **options):
    """(id, text, kept...) of every record."""
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    settings, rows = Settings().override(options), []
    for file in list_inputs([str(path)], settings.format).files:
        edges = [0, *sorted({cut % file.size for cut in cuts} - {0}), file.size]
        for start, end in pairwise(edges):
            for texts, ids, kept, _ in FileSource.read(Split(file, start, end), settings, Counter()):
                table = pa.table({"id": pa.nulls(len(texts)) if ids is None else ids, "text": texts, **kept})
                rows += zip(*conform(table, output_schema([table.schema])).to_pydict().values(), strict=True)
    return rows


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.unlink()  # other versions may share the file
    path.write_bytes(content)


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


class Result(NamedTuple):
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        assert self.status == 0, self.stderr
        return json.loads(self.stdout)

    def assert_refused(self, *phrases):
        assert self.status == 2, self.stderr
        assert "Traceback" not in self.stderr
        for phrase in phrases:
            assert phrase in self.stderr


def documented_command(heading):
    """The spark-submit command under a heading of docs/clusters.md, for a shell in the checkout."""
    section = (ROOT / "docs/clusters.md").read_text().partition(f"### {heading}\n")[2]
    return section.split("```")[1].removeprefix("bash").strip()
