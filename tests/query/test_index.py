import pickle
import shutil

import bm25s
import numpy as np
import pytest

from tests.support import (
    EXAMPLE,
    EXAMPLE_WEIGHTS,
    TINY,
    assert_same_matrix,
    flip_a_bit,
    made_up_texts,
    reference,
    write_parquet,
)
from tfidf_spark import Index, TfidfError, UserError, build_index
from tfidf_spark.query.health import examine


def index_of(texts, folder, **options):
    return build_index(
        write_parquet(folder / "a.parquet", texts, row_group_size=50, score=texts), folder / "index", **options
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"use_idf": False, "binary": True},
        {"stemmer": "english"},
        {"hash_features": 50, "sublinear_tf": True},
        {"stop_words": "english", "ngram_range": (1, 2)},
    ],
)
def test_transform_and_export_give_the_stored_vectors(tmp_path, options):
    index = index_of(EXAMPLE, tmp_path, **options)
    exported = pickle.loads(pickle.dumps(index.to_sklearn()))
    assert type(exported).__module__.startswith("sklearn.")
    assert_same_matrix(index.transform(EXAMPLE), index.to_scipy())
    assert_same_matrix(
        index.transform([*EXAMPLE, "homes of lemon", None]), exported.transform([*EXAMPLE, "homes of lemon", ""])
    )


def test_explain(tmp_path):
    index = index_of(EXAMPLE, tmp_path)
    assert index.explain(0) == index.explain("0") == index.explain(text=EXAMPLE[0])
    assert {row["term"]: row["weight"] for row in index.explain(0).terms} == pytest.approx(EXAMPLE_WEIGHTS)
    assert index.explain(0).terms[4] == pytest.approx(
        {"term": "my", "tf": 2, "df": 2, "idf": 1.28768207, "tf_idf": 2.57536414, "weight": 0.55890191}
    )
    for absent in (3, "x"):
        with pytest.raises(UserError, match="No document has the id"):
            index.explain(absent)


@pytest.mark.parametrize("seed", range(2))
def test_search_equals_brute_force(tmp_path, seed):
    texts, queries = [*made_up_texts(500, seed), *["w1 é2"] * 1000], [*made_up_texts(60, seed), "w1 é2", "unknown"]
    index = index_of(texts, tmp_path, work_sizes=TINY if seed else None, keep="score")
    retriever = bm25s.BM25(k1=1.2, b=0.75, method="lucene", dtype="float64")
    retriever.index([text.split() for text in texts], show_progress=False)
    fitted = reference(texts)
    expected = {
        "bm25": [
            sum((retriever.get_scores([word]) for word in query.split()), np.zeros(len(texts))) for query in queries
        ],
        "cosine": (fitted.transform(queries) @ fitted.transform(texts).T).toarray(),
    }
    for scoring, all_scores in expected.items():
        # The second Index finds the postings that the first has saved.
        results = index.search_many(queries, 7, scoring)
        assert Index.open(index.location).search_many(queries, 7, scoring) == results
        for query, hits, scores in zip(queries, results, all_scores, strict=True):
            best = [row for row in np.argsort(-scores.round(12), kind="stable")[:7] if scores[row] > 0]
            assert [hit["id"] for hit in hits] == best
            assert [hit["score"] for hit in hits] == pytest.approx(scores[best], abs=1e-11)
            assert [hit["terms"] for hit in hits] == [
                sorted(set(query.split()) & set(texts[row].split())) for row in best
            ]
            assert [hit["kept_score"] for hit in hits] == [texts[row] for row in best]


def test_damaged_files_are_never_served(tmp_path):
    index = index_of(EXAMPLE, tmp_path)
    hits = index.search("lemon")
    flip_a_bit(next((tmp_path / "index/current/postings").iterdir()))
    assert Index.open(index.location).search("lemon") == hits
    flip_a_bit(next((tmp_path / "index/current/vectors").iterdir()))
    with pytest.raises(TfidfError, match="damaged"):
        index.to_scipy()
    flip_a_bit(tmp_path / "index/manifests/00000001.json")
    with pytest.raises(TfidfError, match="damaged"):
        Index.open(index.location)


def test_an_index_can_be_moved(tmp_path):
    expected = index_of(EXAMPLE, tmp_path).to_scipy()
    assert_same_matrix(Index.open(shutil.move(tmp_path / "index", tmp_path / "elsewhere")).to_scipy(), expected)


def test_the_reports_cuts_are_what_the_options_would_do(tmp_path):
    texts = made_up_texts(400, words=900)
    index = index_of(texts, tmp_path, work_sizes=TINY)
    health, whole = examine(index.stored, index.model), index.to_scipy()
    assert len(health.cuts) > 6
    assert health.lengths.tolist() == np.bincount([len(text.split()) for text in texts]).tolist()
    assert health.empty_examples == [row for row, text in enumerate(texts) if not text][:20]
    for cut in health.cuts:
        flag, value = cut.flag.split()
        pruned = reference(
            texts, **({"min_df": int(value)} if flag == "--min-df" else {"max_df": float(value)})
        ).transform(texts)
        emptied = np.count_nonzero(np.diff(whole.indptr)) - np.count_nonzero(np.diff(pruned.indptr))
        assert cut[1:4] == (whole.shape[1] - pruned.shape[1], whole.nnz - pruned.nnz, emptied)


def test_ids_of_several_types_in_one_segment(tmp_path):
    numbers, names = (
        write_parquet(tmp_path / "a.parquet", ["one", ""]),
        write_parquet(tmp_path / "b.parquet", ["two"], ["x"]),
    )
    index = build_index([numbers, names], tmp_path / "index", cores=1)
    assert [index.explain(id).terms[0]["term"] for id in (0, "x")] == ["one", "two"]
    assert examine(index.stored, index.model).empty_examples == ["1"]
