"""similar, duplicates and search --queries against brute force, however the work is cut up."""

import random
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from scipy.sparse.csgraph import connected_components

from tests.support import best_of, cosines, made_up_texts, rows_of, write_parquet
from tfidf_spark import build_index
from tfidf_spark.pipeline.duplicates import duplicates
from tfidf_spark.pipeline.similar import search, similar
from tfidf_spark.work_sizes import WorkSizes

SEEDS = [pytest.param(seed, "local", id=f"local-{seed}") for seed in range(24)]
SEEDS += [pytest.param(seed, "spark", id=f"spark-{seed}") for seed in (1, 2)]


class Case:
    """A corpus with ties, equal rows, empty rows, a long chain and null blocks, and random options."""

    def __init__(self, seed, folder, executor):
        self.rng = rng = random.Random(seed)
        self.words = rng.choice([6, 60, 3000])
        chain = [" ".join(f"link{number}" for number in range(start, start + 12)) for start in range(40)]
        texts = [*made_up_texts(200, seed, self.words), *chain, *["w1 é2 é2"] * 30, "w1 w1 é2 é2 é2 é2", None, ""]
        texts += [f"{text} more" for text in rng.sample(texts[:200], 40)]
        rng.shuffle(texts)
        self.blocks = self.some_blocks(len(texts))
        few_tasks = type(executor).__name__ == "SparkExecutor"
        self.sizes = WorkSizes(
            segment_entries=rng.choice([900, 10**6]),
            block_entries=rng.choice([100, 10**6]),
            band_entries=(1, 1000) if few_tasks else rng.choice([(1, 300), (1, 10**6), (10**6, 10**6)]),
            tile_rows=rng.choice([2, 37, 4096]),
            matches=10**6 if few_tasks else rng.choice([500, 10**6]),
            fan_out=rng.choice([3, 32]),
        )
        options = rng.choice([{}, {"weighting": "bm25"}, {"norm": "l1"}, {"use_idf": False}, {"hash_features": 64}])
        corpus = write_parquet(folder / "a.parquet", texts, None, 50, **self.blocks)
        sizes = replace(self.sizes, task_bytes=4000, least_task_bytes=1)
        self.index = build_index(corpus, folder / "index", keep=["land", "year"], work_sizes=sizes, cores=2, **options)
        self.within = [[], ["land"], [], ["land", "year"]][seed % 4]

    def some_blocks(self, rows):
        return {
            "land": self.rng.choices(["a", "", None, "한"], [9, 1, 2, 2], k=rows),
            "year": self.rng.choices([1, 2], k=rows),
        }

    def scores(self, queries, blocks):
        def values(column):  # against other documents, empty text is null
            return np.array(column if blocks is self.blocks else [value or None for value in column], object)

        scores = cosines(queries, self.index.to_scipy())
        for name in self.within:
            scores *= values(blocks[name])[:, None] == values(self.blocks[name])
        return scores


@pytest.fixture
def case(seed, tmp_path, executor):
    return Case(seed, tmp_path, executor)


def assert_lists(folder, expected, ours, theirs):
    actual = rows_of(folder)
    assert [row[:3] for row in actual] == [row[:3] for row in expected]
    np.testing.assert_allclose([row[3] for row in actual], [row[3] for row in expected], rtol=0, atol=2e-12)
    assert [row[4:] for row in actual] == [
        (*(values[row] for values in ours.values()), *(values[other] for values in theirs.values()))
        for row, _, other, _ in expected
    ]


@pytest.mark.parametrize(("seed", "executor"), SEEDS, indirect=["executor"])
def test_similar(case, executor, tmp_path):
    scores = case.scores(case.index.to_scipy(), case.blocks)
    np.fill_diagonal(scores, 0)
    for min_score in (0, case.rng.choice([0.05, 0.5, 0.8, 1])):
        top = case.rng.choice([1, 4, 40, 10**6] if min_score else [1, 4, 20])
        summary = similar(case.index, tmp_path / "out", None, {}, top, min_score, executor, case.sizes, case.within)
        expected = best_of(scores, top, min_score)
        assert_lists(tmp_path / "out", expected, case.blocks, case.blocks)
        assert summary.documents_without_match == len(scores) - len({row for row, *_ in expected})
        assert summary.documents_at_top == sum(rank == top for _, rank, *_ in expected)


@pytest.mark.parametrize(("seed", "executor"), SEEDS, indirect=["executor"])
def test_similar_to_other_documents(case, executor, tmp_path):
    texts = [*made_up_texts(80, 99, case.words), "unknown", None, *["w1 é2 é2"] * 3]
    blocks, top, min_score = case.some_blocks(len(texts)), case.rng.choice([1, 5, 40]), case.rng.choice([0, 0.6])
    blocks = {name: blocks[name] for name in case.within or ["year"]}
    others = write_parquet(tmp_path / "b.parquet", texts, **blocks)
    similar(case.index, tmp_path / "out", others, {}, top, min_score, executor, case.sizes, case.within)
    expected = best_of(case.scores(case.index.transform(texts), blocks), top, min_score)
    assert_lists(tmp_path / "out", expected, blocks, case.blocks)


@pytest.mark.parametrize(("seed", "executor"), SEEDS, indirect=["executor"])
def test_duplicates(case, executor, tmp_path):
    scores = case.scores(case.index.to_scipy(), case.blocks)
    for min_score in (0.8, case.rng.choice([0.05, 0.5, 1])):
        summary = duplicates(case.index, tmp_path / "out", min_score, case.within, executor, case.sizes)
        _, labels = connected_components(scores >= min_score, directed=False)
        groups = sorted(rows for label in set(labels) if len(rows := np.flatnonzero(labels == label).tolist()) > 1)
        land, year = case.blocks.values()
        assert rows_of(tmp_path / "out") == [
            (row, rows[0], len(rows), land[row], year[row]) for rows in groups for row in rows
        ]
        assert (summary.groups, summary.largest_group) == (len(groups), max(map(len, groups)))


@pytest.mark.parametrize(("seed", "executor"), SEEDS, indirect=["executor"])
def test_a_search_job_gives_what_single_searches_give(case, executor, tmp_path):
    texts = [*made_up_texts(40, 98, case.words, 5), "unknown", None, "link3 link3 w1"]
    top, scoring = case.rng.choice([1, 5, 400]), case.rng.choice(["bm25", "cosine"])
    where = case.rng.choice([None, {"land": None}, {"land": ["", "한"], "year": "2"}, {"year": 3}])
    queries = pa.table({"id": range(len(texts)), "text": texts})
    search(case.index, tmp_path / "out", queries, {}, top, scoring, executor, case.sizes, where)

    def is_allowed(hit):
        lists = {name: value if isinstance(value, list) else [value] for name, value in (where or {}).items()}
        return all(str(hit[name]) in map(str, values) for name, values in lists.items())

    filtered = [list(filter(is_allowed, hits))[:top] for hits in case.index.search_many(texts, 10**6, scoring)]
    assert case.index.search_many(texts, top, scoring, where) == filtered
    expected = [
        (row, rank + 1, hit["id"], hit["score"]) for row, hits in enumerate(filtered) for rank, hit in enumerate(hits)
    ]
    assert_lists(tmp_path / "out", expected, {}, case.blocks)
