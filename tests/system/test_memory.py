"""Inputs that once took gigabytes, under a cap on the memory of each process."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support import made_up_texts, write_parquet
from tests.system.processes import run

pytestmark = pytest.mark.system


def capped(*arguments, gigabytes=1.5):
    allocator = {"ARROW_DEFAULT_MEMORY_POOL": "system"}  # the default reserves a gigabyte that it does not use
    return run("prlimit", f"--data={int(gigabytes * 1e9)}", "tfidf-spark", *arguments, env=allocator)


@pytest.mark.parametrize("stored", ["plain", "dictionary", "categorical", "kept"])
def test_long_rows_after_short_ones(tmp_path, stored):
    long, short = (
        pa.array([f"{number} " + "a-longer-word " * 7000 for number in range(5)]),
        pa.array(["short"] * 10_000),
    )
    column = pa.chunked_array([short, *[long] * 5000])
    if stored == "categorical":
        column = pa.DictionaryArray.from_arrays([5] * 10_000 + [0] * 25_000, pa.concat_arrays([long, short[:1]]))
    table = pa.table({"text": ["short"] * 35_000, "body": column} if stored == "kept" else {"text": column})
    pq.write_table(table, tmp_path / "a.parquet", use_dictionary=stored != "plain", compression="zstd")
    keep = ["--keep", "body"] if stored == "kept" else []
    assert (
        capped("index", tmp_path / "a.parquet", "-o", tmp_path / "index", "--json", *keep).json["documents"] == 35_000
    )


def test_long_rows_that_share_their_bytes(tmp_path):
    table = pa.table({"text": pa.chunked_array([pa.array(["a-longer-word " * 100_000])] * 1024)})
    pq.write_table(
        table, tmp_path / "a.parquet", use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY", data_page_size=2**24
    )
    assert capped("index", tmp_path / "a.parquet", "-o", tmp_path / "index", "--json").json["documents"] == 1024


@pytest.mark.parametrize("analyzer", ["word", "char"])
def test_ngrams_past_the_limit_are_refused(tmp_path, analyzer):
    corpus = write_parquet(tmp_path / "a.parquet", [" ".join(f"w{number:04}" for number in range(1000))])
    arguments = "index", corpus, "-o", tmp_path / "index", "--ngram-range", 1, 1000, "--analyzer", analyzer
    capped(*arguments).assert_refused("The limit is 64 MiB", "--ngram-range")


def test_many_documents_whose_ngrams_are_each_within_the_limit(tmp_path):
    texts = [" ".join(made_up_texts(25, seed)) for seed in range(200)]
    arguments = "index", write_parquet(tmp_path / "a.parquet", texts), "-o", tmp_path / "index", "--json"
    assert capped(*arguments, "--ngram-range", 1, 1000, "--min-df", 2).json["documents"] == 200
