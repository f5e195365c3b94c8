"""Which files are the corpus."""

import os
import re
import shlex

import pytest

from tests.support import EXAMPLE, assert_equals_sklearn
from tfidf_spark import Index, UserError, build_index

RECORD = '{"text": "one record"}\n'


@pytest.fixture
def index(cli, tmp_path, monkeypatch):
    """Writes files below `in`, and indexes that folder or the given arguments."""
    monkeypatch.chdir(tmp_path)

    def run(files, *arguments):
        for name, content in files.items():
            (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "in" / name).write_text(content)
        return cli("index", *(arguments or ["in"]), "-o", "index", "--json", "--allow-shrink")

    return run


def remedy(result, pattern):
    return shlex.split(re.search(pattern, result.stderr)[1])


def test_two_formats_stop_the_run_and_the_remedy_works(index):
    notes = {f"{number}.txt": "a note" for number in range(50)}
    refused = index(notes | {"notes.csv": "text\n" + "long " * 999})
    refused.assert_refused("the 50 in plain text", "the 1 in csv")
    assert index({}, *remedy(refused, "Choose: (.*?) for the 50")).json["documents"] == 50


@pytest.mark.parametrize("other", ["export.csv", "sub/dataset_info.json", "a.txt", "a/README.md"])
def test_records_beside_another_format(index, other):
    refused = index({"01.jsonl": RECORD, other: "text\nsomething else\n"})
    refused.assert_refused("more than one format", "*.jsonl")
    assert index({}, "in", "--format", "jsonl").json["documents"] == 1


def test_a_minority_is_not_the_corpus(index):
    refused = index({str(number): "a posting" for number in range(30)} | {"vocabulary.txt": "posting"})
    refused.assert_refused("30 files of 270 bytes", "1 of 7 bytes", "--format files")
    assert index({}, *remedy(refused, r"just these, give (.*?)\. To")).json["documents"] == 1
    assert index({}, "in", "--format", "files").json["documents"] == 31


@pytest.mark.parametrize("arguments", [["in"], ["in", "--format", "csv"]])
def test_data_beside_its_paperwork(index, arguments):
    paperwork = dict.fromkeys(["README.md", "LICENSE", "LICENSE-APACHE.txt", "CITATION.cff"], "long " * 999)
    summary = index({"data.csv": "text\none record\n"} | paperwork, *arguments).json
    assert (summary["documents"], len(summary["files_left_out"])) == (1, 4)
    index({}, "in/data.csv", "in/README.md").assert_refused("README.md", "give its folder")


@pytest.mark.parametrize("arguments", [["in", "--format", "jsonl"], ["in/*", "--format", "jsonl"], ["in"]])
def test_unfinished_files_and_backups_are_left_out(index, arguments):
    leftovers = ["b.jsonl.tmp", "b.jsonl.part", "b.jsonl.bak", "b.jsonl~", "~$b.jsonl", "b.jsonl._COPYING_"]
    summary = index(dict.fromkeys(["a.jsonl", *leftovers], RECORD), *arguments).json
    assert (summary["documents"], len(summary["files_left_out"])) == (1, len(leftovers))


def test_what_may_be_a_copy_stops_the_run(index):
    index(dict.fromkeys(["a.jsonl", "a.jsonl.1", "a.jsonl.tmp"], RECORD), "in", "--format", "jsonl").assert_refused(
        "a.jsonl.1 may be data"
    )
    index({}, "in/a.jsonl", "in/a.jsonl.tmp", "--format", "jsonl").assert_refused("a.jsonl.tmp", "backup")
    assert index({}, "in/*.jsonl", "in/a.jsonl.1", "--format", "jsonl").json["documents"] == 2


def test_a_file_reached_by_several_names_is_read_once(index, tmp_path):
    index({"z/real.jsonl": RECORD})
    (tmp_path / "in/latest").symlink_to("z")
    (tmp_path / "in/a.jsonl").symlink_to("z/real.jsonl")
    (tmp_path / "again").symlink_to("in")
    assert not index({}).json["committed"]
    assert Index.open("index").ids == ["z/real.jsonl:1"]
    assert index({}, "in", "again", "in/a.jsonl").json["documents"] == 1


@pytest.mark.parametrize("argument", ["in", "in/*.jsonl", "in/b.jsonl"])
def test_a_pipe_is_refused_and_never_opened(index, tmp_path, argument):
    (tmp_path / "in").mkdir()
    os.mkfifo(tmp_path / "in/b.jsonl")
    index({"a.jsonl": RECORD}, argument).assert_refused("b.jsonl is a pipe")


@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_the_text_files_of_spark_hold_a_document_a_line(spark, tmp_path, compression):
    spark.createDataFrame([[text] for text in EXAMPLE]).write.text(str(tmp_path / "in"), compression)
    assert_equals_sklearn(build_index(tmp_path / "in", tmp_path / "index"), EXAMPLE)


def test_a_part_without_sparks_marker_is_ambiguous(index):
    index({"part-00000.txt": "one line\nanother line"}).assert_refused("--format files or --format lines")
    assert index({"_SUCCESS": ""}).json["documents"] == 2


@pytest.mark.parametrize(
    ("output", "advice"),
    [
        ("hdfs:/user/x", "hdfs:///user/x"),
        ("s3:/bucket/x", "s3://bucket/x"),
        ("gs:bucket/x", "gs://bucket/x"),
        ("dbfs:/x", "not supported"),
        ("WASBS://a/x", "not supported"),
        ("C:\\x", "not supported"),
        ("file://host/x", "not supported"),
    ],
)
def test_a_uri_is_never_taken_for_a_local_folder(cli, tmp_path, monkeypatch, output, advice):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.jsonl").write_text(RECORD)
    cli("index", "a.jsonl", "-o", output).assert_refused(advice)
    assert os.listdir() == ["a.jsonl"]


@pytest.mark.parametrize(
    ("format", "names"),
    [
        ("lines", ["a.txt", "notes.txt", "changes.txt", "license-plates.txt"]),
        ("lines", ["corpus", "corpus.part1", "corpus.part2"]),
        ("files", ["x", "alt.old", "book.part.2", "comp.lang.part1"]),
    ],
)
def test_data_that_is_named_a_little_like_something_else(index, format, names):
    assert index(dict.fromkeys(names, "one line"), "in", "--format", format).json["documents"] == len(names)


def test_task_attempts_that_a_shell_names(index):
    files = dict.fromkeys(["a.jsonl", "_temporary/0/task/a.jsonl"], RECORD)
    assert index(files, "in/_temporary", "in/a.jsonl").json["documents"] == 1


@pytest.mark.parametrize("dead", ["part-0-tid-1-a.jsonl", "part-0-tid-2-retry.jsonl", "part-0-tid-3-a.jsonl"])
def test_files_that_databricks_has_not_committed(index, dead):
    commit = '{"added": ["part-0-tid-2-a.jsonl"], "removed": ["part-0-tid-1-a.jsonl"]}'
    assert index({"part-0-tid-2-a.jsonl": RECORD, "_committed_2": commit, "_started_3": ""}).json["documents"] == 1
    index({dead: RECORD}).assert_refused(dead, "VACUUM")


def test_small_files_share_a_batch_but_keep_their_own_rows_columns_and_errors(tmp_path):
    texts = {f"land={land}/{number}.txt": f"{land}{number} word" for land in ("de", "kr") for number in range(4)}
    texts["land=de/2.txt"] = "large " * 400_000
    for name, text in texts.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_text(text)
    build_index(tmp_path / "in", tmp_path / "index", keep="land", cores=1)
    texts["land=kr/1.txt"] = "edited"
    (tmp_path / "in/land=kr/1.txt").write_text("edited")
    index = build_index(tmp_path / "in", tmp_path / "index", cores=1)
    assert (index.ids, index.columns["land"].to_pylist()) == (list(texts), ["de"] * 4 + ["kr"] * 4)
    assert_equals_sklearn(index, list(texts.values()))
    (tmp_path / "in/land=kr/2.txt").write_bytes(b"caf\xe9")
    with pytest.raises(UserError, match=r"land=kr/2\.txt is not valid UTF-8"):
        build_index(tmp_path / "in", tmp_path / "other", cores=1)
