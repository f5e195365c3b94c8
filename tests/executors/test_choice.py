"""Where a job runs, and that it makes no difference."""

import pyarrow.parquet as pq
import pytest

from tests.support import TINY, made_up_texts, write_parquet
from tfidf_spark import Index, UserError, build_index
from tfidf_spark.executors.choice import choose_executor
from tfidf_spark.executors.spark.session import Launch


@pytest.mark.parametrize(
    ("launch", "kind"),
    [
        (Launch(), "LocalExecutor"),
        (Launch(master="local[1]"), "SparkExecutor"),
        (Launch(conf={"spark.x": "1"}), "SparkExecutor"),
        (Launch(reads_tables=True), "SparkExecutor"),
    ],
)
def test_spark_runs_when_it_is_asked_for(launch, kind):
    assert type(choose_executor(launch)).__name__ == kind


def test_spark_submit_means_spark(monkeypatch):
    monkeypatch.setenv("PYSPARK_GATEWAY_PORT", "1")
    assert type(choose_executor(Launch(owns_process=True))).__name__ == "SparkExecutor"
    with pytest.raises(UserError, match=r"local\[3\]"):
        choose_executor(Launch(owns_process=True), cores=3)


def test_a_running_session_is_used_unless_cores_are_given(spark):
    assert [type(choose_executor(Launch(), cores=cores)).__name__ for cores in (None, 1)] == [
        "SparkExecutor",
        "LocalExecutor",
    ]


def test_both_give_the_same_bits_and_update_each_others_index(spark, cli, tmp_path):
    def tables(index):
        return [pq.read_table(index.info[name]) for name in ("vectors", "vocabulary")], index.model_id

    def output(*arguments):
        assert cli(*arguments, "-o", tmp_path / arguments[0]).status == 0
        return pq.read_table(tmp_path / arguments[0])

    corpus, indexes = tmp_path / "in", {"a": [1, None, 1], "b": [None, 1, None]}
    for night in range(3):
        texts = made_up_texts(300, night)
        write_parquet(
            corpus / f"{night}.parquet",
            texts,
            range(300 * night, 300 * night + 300),
            20,
            group=[len(text) % 3 for text in texts],
        )
        a, b = (
            build_index(corpus, tmp_path / name, cores=cores[night], keep="group", sublinear_tf=True, work_sizes=TINY)
            for name, cores in indexes.items()
        )
        assert tables(a) == tables(b)
        assert (a.info["files_read"], b.info["files_read"]) == (1, 1)
        assert pq.read_table(a.info["changes"]).sort_by("id") == pq.read_table(b.info["changes"]).sort_by("id")
    assert Index.open(a.location).to_scipy().data.tobytes() == b.to_scipy().data.tobytes()
    for job, *arguments in [
        ("transform", corpus),
        ("transform", corpus, "--queries"),
        ("keywords",),
        ("keywords", "--by", "group"),
        ("similar",),
        ("similar", "--to", corpus, "--min-score", 0.5),
    ]:
        assert output(job, a.location, *arguments) == output(job, b.location, *arguments, "--cores", 1)
