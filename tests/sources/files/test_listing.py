from pathlib import Path

import pytest

from tfidf_spark import UserError
from tfidf_spark.sources.files.listing import list_inputs, would_list


def listed(root, names, inputs=("",), format=None, excluded=()):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    listing = list_inputs([str(root / path) for path in inputs], format, [str(root / path) for path in excluded])
    return {file.name: file.format for file in listing.files}, [Path(path).name for path in listing.left_out]


def test_markers_are_passed_over_and_other_files_reported(tmp_path):
    names = ["a.csv", "sub/b.csv.gz", "_SUCCESS", ".a.csv.crc", ".git/x.csv", "README.md", "_temporary/c.csv"]
    assert listed(tmp_path, names) == ({"a.csv": "csv", "sub/b.csv.gz": "csv"}, ["README.md", "c.csv"])


def test_a_folder_of_text_holds_one_document_a_file(tmp_path):
    assert listed(tmp_path, ["a.txt", "_index.md", "b.png"]) == ({"_index.md": "files", "a.txt": "files"}, ["b.png"])
    assert listed(tmp_path, [], ["a.txt"]) == ({"a.txt": "lines"}, [])


def test_names_that_look_like_patterns(tmp_path):
    names = ["[1] 50% 한글/a[1].csv", "[1] 50% 한글/a1.csv"]
    assert list(listed(tmp_path, names, names[:1])[0]) == ["a[1].csv"]
    assert list(listed(tmp_path, [], ["[1] 50% 한글/*.csv"])[0]) == ["a1.csv", "a[1].csv"]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [("*.csv", ["a.csv"]), ("**/*.csv", ["a.csv", "d1/b.csv", "d2/x/c.csv"]), ("d*", ["d1/b.csv", "d2/x/c.csv"])],
)
def test_globs(tmp_path, pattern, expected):
    assert list(listed(tmp_path, ["a.csv", "d1/b.csv", "d1/_SUCCESS", "d2/x/c.csv"], [pattern])[0]) == expected


def test_a_file_named_twice_is_read_once_and_the_index_is_not_input(tmp_path):
    assert listed(tmp_path, ["a.csv", "index/runs/x.parquet"], ["", "a.csv"], excluded=["index"]) == (
        {"a.csv": "csv"},
        [],
    )


@pytest.mark.parametrize(
    ("names", "path", "message"),
    [
        ([], "gone", "does not exist"),
        ([], "*.csv", "No file matches"),
        (["a.bin"], "", "--format"),
        (["a.parquet", "_delta_log/0.json"], "", "a Delta table"),
    ],
)
def test_nothing_to_read(tmp_path, names, path, message):
    with pytest.raises(UserError, match=message):
        listed(tmp_path, names, [path])


def test_our_other_outputs_are_no_input(tmp_path):
    ours = [
        "out/tfidf-transform-000000.parquet",
        "old/manifests/00000001.json",
        f"old/runs/00000001-{'a' * 12}/inputs.parquet",
    ]
    assert list(listed(tmp_path, ["a.md", *ours])[0]) == ["a.md"]


def test_a_broken_link_is_not_taken_for_a_removed_file(tmp_path):
    (tmp_path / "b.csv").symlink_to("unmounted")
    with pytest.raises(UserError, match=r"b\.csv"):
        listed(tmp_path, ["a.csv"])


def test_a_glob_reads_all_its_text_files_alike(tmp_path):
    (tmp_path / "_drafts").mkdir()
    for name in ("a.txt", "_drafts/c.txt"):
        (tmp_path / name).write_text("one\ntwo\n")
    listing = list_inputs([f"{tmp_path}/**/*.txt"], None)
    assert [(file.name, file.format) for file in listing.files] == [("a.txt", "lines")]
    assert listing.left_out == [f"{tmp_path}/_drafts/c.txt"]


def test_what_an_input_would_list(tmp_path):
    (folder := tmp_path / "data [2024]").mkdir()
    (literal := tmp_path / "a**b.csv").touch()
    assert would_list(f"{folder}/*.csv", f"{folder}/out.csv")
    assert not would_list(f"{folder}/*.csv", f"{folder}/results/out.csv")
    assert not would_list(str(literal), f"{tmp_path}/ab.csv")
