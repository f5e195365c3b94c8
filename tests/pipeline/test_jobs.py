"""transform, keywords and `similar --to`, against brute force."""

import random
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest

from tests.support import EXAMPLE, TINY, best_of, cosines, files_in, made_up_texts, reference, rows_of, write_parquet
from tfidf_spark import Index, build_index
from tfidf_spark.pipeline.keywords import keywords
from tfidf_spark.work_sizes import WorkSizes

pytestmark = pytest.mark.usefixtures("executor")
VARIANTS = [
    (0, WorkSizes(), {}),
    (1, replace(TINY, segment_entries=3000), {}),
    (2, replace(TINY, segment_entries=3000), {"weighting": "bm25"}),
    (
        3,
        WorkSizes(),
        {"use_idf": False, "vocabulary": [f"{letter}{number}" for number in range(30) for letter in "éw"]},
    ),
]


@pytest.fixture(scope="module", params=VARIANTS, ids=lambda variant: str(variant[0]))
def built(request, tmp_path_factory):
    seed, work_sizes, options = request.param
    rng, folder = random.Random(seed), tmp_path_factory.mktemp("jobs")
    texts = [*made_up_texts(300, seed, 60), *["w1 é2 é2"] * 1000, None]
    rng.shuffle(texts)
    ids, groups = [row // 2 for row in range(len(texts))], rng.choices(["a", "", None, "한"], k=len(texts))
    corpus = write_parquet(folder / "a.parquet", texts, ids, 50, group=groups)
    return (
        build_index(corpus, folder / "index", keep="group", work_sizes=work_sizes, cores=2, **options),
        groups,
        work_sizes,
    )


def top_terms(index, weights, present, top):
    ranked = sorted((-weights[column], index.vocabulary[column]) for column in np.flatnonzero(present))
    return [(rank + 1, term, -weight) for rank, (weight, term) in enumerate(ranked[:top])]


def test_keywords_of_documents(built, executor, tmp_path):
    index, _, work_sizes = built
    keywords(index, tmp_path, 3, None, executor, work_sizes)
    rows = zip(index.ids, index.to_scipy().toarray(), strict=True)
    assert rows_of(tmp_path) == [
        (id, *entry) for id, weights in rows for entry in top_terms(index, weights, weights, 3)
    ]


def test_keywords_of_groups(built, executor, tmp_path):
    index, groups, work_sizes = built
    keywords(index, tmp_path, 5, "group", executor, work_sizes)
    matrix, actual = index.to_scipy().toarray(), rows_of(tmp_path)
    assert len(actual) == 20
    for group in set(groups):
        inside = np.array([other == group for other in groups])
        contrast = (matrix[inside].mean(0) - matrix[~inside].mean(0)).round(12)
        expected = [
            (group, rank, term, pytest.approx(weight, abs=2e-12))
            for rank, term, weight in top_terms(index, contrast, matrix[inside].any(0), 5)
        ]
        assert [row for row in actual if row[0] == group] == expected


def neighbors(queries, targets, top):
    return [(*place, pytest.approx(score, abs=2e-12)) for *place, score in best_of(cosines(queries, targets), top)]


def test_similar_to_other_documents(built, cli, tmp_path):
    index, groups, _ = built
    texts = [*made_up_texts(20, 9, 60), "unknown", "w1 é2 é2"]
    first, second = (
        write_parquet(tmp_path / "a.parquet", texts[:5]),
        write_parquet(tmp_path / "b.parquet", texts[5:], range(5, 22)),
    )
    assert (
        cli("similar", index.location, "--to", first, second, "-o", tmp_path / "out", "--top", 2, "--json").json[
            "documents"
        ]
        == 22
    )
    expected = neighbors(index.transform(texts), index.to_scipy(), 2)
    assert rows_of(tmp_path / "out") == [
        (row, rank, other // 2, score, groups[other]) for row, rank, other, score in expected
    ]


@pytest.fixture
def example(tmp_path):
    return build_index(
        write_parquet(tmp_path / "a.parquet", EXAMPLE, label=[1, 2, 3]), tmp_path / "index", keep="label"
    ).location


def dense(folder):
    features = pq.read_table(folder)["features"].to_pylist()
    matrix = np.zeros((len(features), features[0]["size"]))
    for row, vector in enumerate(features):
        matrix[row, vector["indices"]] = vector["values"]
    return matrix


def test_transform_inherits_no_kept_column(cli, example, tmp_path):
    (tmp_path / "new.csv").write_text("id,text\nx,my lemon tree\ny,\n")
    assert cli("transform", example, tmp_path / "new.csv", "-o", tmp_path / "out", "--json").json["unknown_tokens"] == 1
    assert pq.read_table(tmp_path / "out").column_names == ["id", "features"]
    np.testing.assert_allclose(
        dense(tmp_path / "out"), reference(EXAMPLE).transform(["my lemon tree", ""]).toarray(), atol=1e-12
    )


@pytest.mark.parametrize(("weighting", "scoring"), [("bm25", "bm25"), ("tfidf", "cosine")])
def test_query_vectors_give_the_scores_of_search(cli, tmp_path, weighting, scoring):
    index = build_index(write_parquet(tmp_path / "a.parquet", EXAMPLE), tmp_path / "index", weighting=weighting)
    queries = write_parquet(tmp_path / "q.parquet", ["home home market"])
    assert cli("transform", index.location, queries, "-o", tmp_path / "out", "--queries").status == 0
    scores = {hit["id"]: hit["score"] for hit in index.search("home home market", scoring=scoring)}
    np.testing.assert_allclose(
        index.to_scipy() @ dense(tmp_path / "out")[0], [scores[id] for id in index.ids], atol=1e-12
    )


def test_a_command_replaces_only_its_own_output_and_only_when_it_succeeds(cli, example, tmp_path):
    out = tmp_path / "out"
    assert cli("transform", example, tmp_path / "a.parquet", "-o", out).status == 0
    (out / "tfidf-transform-000009.parquet").write_text("from a larger run")
    assert cli("transform", example, tmp_path / "a.parquet", "-o", out).status == 0
    assert len(dense(out)) == 3
    (tmp_path / "bad.jsonl").write_text("{")
    before = files_in(tmp_path)
    cli("transform", example, tmp_path / "a.parquet", tmp_path / "bad.jsonl", "-o", out).assert_refused("bad.jsonl")
    cli("keywords", example, "-o", out).assert_refused("did not write")
    cli("similar", example, "-o", example).assert_refused("did not write")
    cli("keywords", example, "-o", tmp_path / "new", "--by", "colour").assert_refused("'label'")
    assert files_in(tmp_path) == before


def test_a_hashed_index_says_what_it_cannot_do(cli, tmp_path):
    index = build_index(write_parquet(tmp_path / "a.parquet", EXAMPLE), tmp_path / "index", hash_features=64).location
    cli("keywords", index, "-o", tmp_path / "out").assert_refused("--hash-features")
    cli("explain", index, "--id", 0).assert_refused("--hash-features")
    assert cli("similar", index, "-o", tmp_path / "out", "--json").json["rows"] == 6
    assert cli("report", index, "-o", tmp_path / "report.html").status == 0
    assert [hit["id"] for hit in Index.open(index).search("lemon", 1)] == [2]
