import bz2
import gzip
import json
from collections import Counter
from itertools import takewhile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import flip_a_bit, made_up_texts, read, write_parquet
from tfidf_spark import UserError
from tfidf_spark.settings import MAX_DOCUMENT_BYTES, Settings
from tfidf_spark.sources.columns import ColumnSelection
from tfidf_spark.sources.files.arrow_fast_path import parse_json_elements
from tfidf_spark.sources.files.json_syntax import JsonValues
from tfidf_spark.sources.files.listing import list_inputs
from tfidf_spark.sources.files.source import FileSource
from tfidf_spark.sources.interface import Split

CLEAN = 'id,text\n007,"a, ""b"""\n8,NA\n9,2024\n'
RECORDS = [("007", 'a, "b"'), ("8", "NA"), ("9", "2024")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("clean.csv", CLEAN),
        ("bom.csv", "\ufeff" + CLEAN),
        ("crlf.csv", CLEAN.replace("\n", "\r\n")),
        ("cr.csv", CLEAN.replace("\n", "\r")),
        ("unended.csv", CLEAN.rstrip()),
        ("semicolons.csv", 'id;text\n007;"a, ""b"""\n8;NA\n9;2024\n'),
        ("excel.csv", 'sep=;\nid;text;;\n007;"a, ""b""";;\n;;;\n8;NA\n9;2024;;;\n'),
        ("tabs.csv", 'id\ttext\n007\t"a, ""b"""\n8\tNA\n9\t2024\n'),
        ("plain.tsv", 'id\ttext\n007\ta, "b"\n8\tNA\n9\t2024\n'),
        ("header.csv", CLEAN.replace("id,text", " ID ,Text ")),
        ("spaced.csv", 'id, text\n007, "a, ""b"""\n8, NA\n9, 2024\n'),
        ("title.csv", "Export of May\n\n" + CLEAN),
        ("blank.csv", CLEAN.replace("\n", "\n\n") + "  \n"),
        ("joined.csv", CLEAN.replace("8,", "id,text\n8,")),
        ("order.csv", 'text,other,id\n"a, ""b""",,007\nNA,,8\n2024,,9\n'),
        ("a.csv.gz", gzip.compress(CLEAN[:15].encode()) + gzip.compress(CLEAN[15:].encode())),
        ("a.csv.bz2", bz2.compress(CLEAN.encode())),
        ("a.CSV.zst", pa.compress(CLEAN.encode(), "zstd", asbytes=True)),
        (
            "a.jsonl",
            '\ufeff{"id":"007","text":"a, \\"b\\"","x":1}\r\n\r\n'
            ' {"Text":"NA","id":"8","x":[NaN]}\r\n{"id":9,"text":2024}',
        ),
        ("spark.json", "".join(json.dumps({"id": id, "text": text}) + "\n" for id, text in RECORDS)),
        ("array.json", "\ufeff" + json.dumps([{"id": id, "text": text} for id, text in RECORDS], indent=2)),
        ("pretty.jsonl", "".join(json.dumps({"id": id, "text": text}, indent=2) + "\n" for id, text in RECORDS)),
    ],
)
def test_files_as_people_save_them(tmp_path, name, content):
    assert read(tmp_path / name, content) == RECORDS


@pytest.mark.parametrize(
    ("name", "content", "options", "expected"),
    [
        ("a.csv", 'text\n"one\r\n\r\ntwo"\n""\n', {}, [(None, "one\r\n\r\ntwo"), (None, "")]),
        ("a.tsv", 'id\ttext\n1\t"one\ntwo"\n', {}, [("1", "one\ntwo")]),
        ("a.tsv", 'a\t"open\nb\t"x" y\n', {"header": False, "text_column": "2"}, [(None, '"open'), (None, '"x" y')]),
        (
            "a.csv",
            "a;one\nb;two\n",
            {"header": False, "text_column": "2", "id_column": "1"},
            [("a", "one"), ("b", "two")],
        ),
        ("a.csv", 'text\n"open\n', {"quotes": False}, [(None, '"open')]),
        ("a.csv", "text\n한국어\n".encode("cp949"), {"encoding": "cp949"}, [(None, "한국어")]),
        ("a.txt", "é\r\n\r\nb\u2028c\n".encode("utf-16"), {"encoding": "utf-16"}, [(None, "é"), (None, "b\u2028c")]),
        ("a.csv", "", {}, []),
        ("a.json", "[]", {}, []),
        ("a.csv", "Title\n\ntext\none\n", {}, [(None, "one")]),
        ("a.json", '{"id":0.0000001,"text":1e3}', {}, [("0.0000001", "1e3")]),
        ("a.json", '{"text":"' + "a" * 6000 + '",\n"id":1}', {}, [(1, "a" * 6000)]),
        (
            "a.json",
            '[{"text":"","n":9007199254740993},{"n":1.5}]',
            {"keep": "n"},
            [(None, "", "9007199254740993"), (None, None, "1.5")],
        ),
        ("a.txt", "a", {"text_column": ["text", "TEXT"]}, [(None, "a a")]),
        ("a.json", '[{"id":7.0,"text":"a"}]', {}, [(7, "a")]),
        ("a.json", '["one", "two"]', {}, [(None, "one"), (None, "two")]),
        ("a.jsonl", '{"id":123456789012345678901234,"text":1.50}', {}, [("123456789012345678901234", "1.50")]),
        ("a.jsonl", '{"id":9007199254740993}\n{"id":2,"text":NaN}', {}, [(9007199254740993, None), (2, None)]),
        (
            "a.jsonl",
            '{"r":{"b":"x"},"n":1}\n{"r":null,"n":2.5}',
            {"text_column": "r.b", "keep": "n"},
            [(None, "x", 1), (None, None, 2.5)],
        ),
        (
            "a.jsonl",
            '{"a":"x","b":"y"}\n{"b":"y"}\n{}',
            {"text_column": ["a", "b"]},
            [(None, "x y"), (None, "y"), (None, None)],
        ),
        ("a.md", "", {}, [("a.md", "")]),
        ("a.tsv", 'text\n"open\nnext\n', {}, [(None, '"open'), (None, "next")]),
        ("a.jsonl", '{"text":"a","x":' + "[" * 899 + "]" * 899 + "}", {}, [(None, "a")]),
    ],
)
def test_options_and_odd_values(tmp_path, name, content, options, expected):
    assert read(tmp_path / name, content, **options) == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", 'id,text\n1,ok\n2,"open\n3,lost\n', r"a.csv, line 3: a quote.*--no-quotes"),
        ("a.csv", 'id,text\n1,"x\ny"\n2,b,c\n', "line 4: the record has 3 fields, not 2"),
        ("a.csv", "id,text,,\n1,hello, big, world\n", "line 2: the text runs on"),
        ("a.csv", "review\ngood\nText\nfine\n", "no column 'text'"),
        ("a.jsonl", '{"text":"a"}\n{"ID":1,"text":"b"}\n', "line 2 has an id"),
        ("a.csv", "id,text\n1\n", "line 2: the record has 1 fields"),
        ("a.csv", "id,body\n1,x\n", "no column 'text'. Its columns are: 'id', 'body'"),
        ("a.csv", "1,hello\n2,text\n3,more\n", "--no-header"),
        ("a.csv", "text,text\na,b\n", "more than one column"),
        ("a.csv", "text\n한국어\n".encode("cp949"), "a.csv is not valid UTF-8.*--encoding"),
        ("a.tsv", 'id\ttext\n1\t"a\n2\tb"\n', "--quotes or --no-quotes"),
        ("a.csv.gz", gzip.compress(CLEAN.encode() * 99)[:-20], "Cannot read.*a.csv.gz"),
        ("a.jsonl", '{"text":"a"}\n{"text":"b\n', "line 2 is not valid JSON"),
        ("a.jsonl", '{"text":"a"}{"text":"b"}\n', "line 1 is not valid JSON"),
        ("a.jsonl", '{"text":"a"}\n5\n', "line 2 is neither"),
        ("a.jsonl", '{"text":["a"]}\n', "holds a list, not text"),
        ("a.jsonl", '{"a":{"b":1}}\n', "Its columns are: 'a.b'"),
        ("a.jsonl", '{"text":"a"}\n{"id":1,"text":"b"}\n', "line 2 has an id"),
        ("a.jsonl", '{"text":"a\\ud83d"}\n', "surrogate"),
        ("a.json", '[{"text":"a"},', "record 2 is not valid JSON"),
        ("a.json", "[", "record 1 is not valid JSON"),
        ("a.json", '[{"text":"a"},{"text":', "record 2 is not valid JSON"),
        ("a.json", '[{"text":"a\\ud83d b"}]', "surrogate"),
        ("a.tsv", 'id\ttext\n1\t"a ""b"""\n2\t"cut of\n', "line 3: a quote.*cut off"),
        ("a.jsonl", '{"text":"a","x":' + "[" * 10**5 + "]" * 10**5 + "}", "line 1 is nested too deeply.*900 levels"),
        ("a.json", '[{"text":"a","x":' + "[" * 10**5 + "]" * 10**5 + "}]", "record 1 is nested too deeply"),
        ("a.jsonl", '{"text":"a","x":' + "1" * 5000 + "}", "limit of 4,300 digits"),
        ("a.parquet", b"", "Cannot read.*a.parquet"),
        ("a.xyz", "x", "--format"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_what_cannot_be_read_is_named(tmp_path, name, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path / name, content)


@given(
    st.lists(st.integers(1, 10**4), max_size=6),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["txt", "jsonl", "parquet"]),
)
def test_any_splits_give_each_record_once(tmp_path_factory, cuts, newline, extension):
    texts, path = [f"{text}." for text in made_up_texts(12)], tmp_path_factory.mktemp("splits") / f"a.{extension}"
    lines = texts if extension == "txt" else [json.dumps({"text": text}, ensure_ascii=False) for text in texts]
    write_parquet(path, texts, row_group_size=2) if extension == "parquet" else path.write_bytes(
        newline.join(lines).encode()
    )
    assert [text for _, text in read(path, cuts=cuts)] == texts


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("oddity", ["", "blank", "header", "stray"])
def test_long_csv_files_are_read_alike_before_and_after_an_oddity(tmp_path, newline, oddity):
    rows = [(f"0{row}", f'{text}, "NA"{newline}{newline}null') for row, text in enumerate(made_up_texts(8000))]
    lines = [f'{id},"{text.replace(chr(34), 2 * chr(34))}"' for id, text in rows]
    lines[5000:5000] = {"": [], "blank": ["", " , "], "header": ["id,text"], "stray": ['x,5" nail', 'y,6" nail']}[
        oddity
    ]
    rows[5000:5000] = [("x", '5" nail'), ("y", '6" nail')] if oddity == "stray" else []
    assert read(tmp_path / "a.csv", newline.join(["id,text", *lines])) == rows


@pytest.mark.parametrize(
    ("name", "header", "regular", "odd", "message"),
    [
        ("a.csv", "id,text\n", '1,"a\nb"\n', '2,"open\n', "line 40002: a quote"),
        ("a.csv", "id,text\n", "1,plain\n", "2\n", "line 40002: the record has 1"),
        ("a.jsonl", "", '{"text":"a"}\n', '{"text":"a"}{"text":"b"}\n', "line 40001 is not valid"),
        ("a.jsonl", "", '{"text":"a"}\n', '{"text":"a","id":1}\n', "line 40001 has an id"),
        ("a.jsonl", "", '{"text":"a"}\n', '{"text":"\\ude00"}\n', "line 40001 is not valid UTF-8"),
        ("a.json", "[", '{"text":"a"},', '{"text":"a"}],"lost":[', "record 40002 is not valid"),
        ("a.json", "[", '{"text":"a"},', '{"text":"a"},null],"lost":[', "record 40002 is neither"),
        ("a.csv", "id,text\n", '1,"a\rb"\n', "2\n", "line 80002: the record has 1"),
        ("a.json", "[", '{"text":"a"},', "null,", "record 40001 is neither"),
        ("a.json", "[", '{"text":"a"},', '{"text":"a"}', "record 40002 is not valid"),
    ],
)
def test_a_fault_deep_in_a_regular_file(tmp_path, name, header, regular, odd, message):
    many = regular * (40_000 // max(1, regular.count("\n")))
    with pytest.raises(UserError, match=message):
        read(tmp_path / name, header + many + odd + many)


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("extra", [{}, {"note": 'a},{"b'}, {"list": [{"a": 1}, {"a": 2}, 3]}, {"id": None}])
def test_long_arrays_are_not_cut_inside_a_record(tmp_path, extra, indent):
    records = [{"id": row, "text": f"{text}}},"} for row, text in enumerate(made_up_texts(20_000))]
    records[7000:] = [record | extra for record in records[7000:]]
    expected = [(record["id"], record["text"]) for record in records]
    assert read(tmp_path / "a.json", json.dumps(records, indent=indent)) == expected


@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
def test_long_json_files_with_oddities(tmp_path, name):
    records = [
        {"id": row, "text": text, "other": [row, None] if row % 2 else 1.5}
        for row, text in enumerate(made_up_texts(20_000))
    ]
    expected = [(record["id"], record["text"]) for record in records]
    records[9000], expected[9000] = {"id": 9000, "TEXT": 2024}, (9000, "2024")
    assert (
        read(tmp_path / name, json.dumps(records) if name == "a.json" else "\n".join(map(json.dumps, records)))
        == expected
    )


@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
def test_a_long_integer_among_fractions_is_not_rounded(tmp_path, name):
    records = [{"text": "a", "n": 2**53 + 1 if row == 20_000 else 1.5} for row in range(30_000)]
    content = json.dumps(records) if name == "a.json" else "\n".join(map(json.dumps, records))
    assert read(tmp_path / name, content, keep="n")[20_000][2] == "9007199254740993"


def test_arrow_can_parse_every_block_of_a_regular_array(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps([{"text": "𝒳" * 99}] * 20_000, ensure_ascii=False), "utf-8")
    (file,) = list_inputs([str(tmp_path)], None).files
    source, parsed = JsonValues(Split.whole(file), ColumnSelection(Settings(), "")), 0
    for block in takewhile(bool, source.blocks()):
        parsed += len(
            parse_json_elements(block, pa.schema({"text": pa.large_string()}), ColumnSelection(Settings(), ""))["text"]
        )
        source.skip(block, 0)
    assert parsed == 19_999  # no comma follows the last


def test_any_number_of_blank_lines_may_come_first(tmp_path):
    assert read(tmp_path / "a.csv", "\n" * 60 + "one\ntwo\n", header=False, text_column="1") == [
        (None, "one"),
        (None, "two"),
    ]
    assert read(tmp_path / "a.csv", "\n" * 60 + CLEAN) == RECORDS


def test_an_error_in_a_later_split_has_its_line_in_the_file(tmp_path):
    with pytest.raises(UserError, match="line 101 "):
        read(tmp_path / "a.jsonl", '{"text":"a"}\n' * 100 + "{", cuts=[700])


def test_parquet_nested_dictionary_and_partition_columns(tmp_path):
    path = tmp_path / "lang=k%2Fo" / "day=01" / "a.parquet"
    path.parent.mkdir(parents=True)
    pq.write_table(
        pa.table({"review": [{"body": "x", "stars": 5}, None], "ID": pa.array(["a", "b"]).dictionary_encode()}), path
    )
    rows = read(tmp_path, text_column="review.body", keep=["lang", "day", "review.stars"])
    assert rows == [("a", "x", "k/o", "01", 5), ("b", None, "k/o", "01", None)]


def test_a_folder_named_like_the_id_gives_no_ids_and_uuids_are_text(tmp_path):
    (tmp_path / "id=7").mkdir()
    assert read(tmp_path / "id=7/a.csv", "text\nx") == [(None, "x")]
    ids = pa.array([b"\xff" * 16], pa.binary(16)).cast(pa.uuid())
    assert read(write_parquet(tmp_path / "a.parquet", ["x"], ids)) == [("ffffffff-ffff-ffff-ffff-ffffffffffff", "x")]


def test_what_could_be_read_two_ways_is_refused(tmp_path):
    with pytest.raises(UserError, match="--delimiter"):
        read(tmp_path / "a.csv", "a|b\nc|d\n", header=False, text_column="1")
    with pytest.raises(UserError, match="line 2: 'r' is not an object"):
        read(tmp_path / "a.jsonl", '{"r":{"b":"x"}}\n{"r":[{"b":"lost"}]}', text_column="r.b")


def test_parquet_faults(tmp_path):
    path = write_parquet(tmp_path / "a.parquet", made_up_texts(2000))
    with pytest.raises(UserError, match=r"holds int64, not text\. Its columns are: 'id', 'text'"):
        read(path, text_column="id")
    flip_a_bit(path)
    with pytest.raises(UserError, match=r"Cannot read.*a\.parquet"):
        read(path)
    pq.write_table(
        pa.table({"text": pa.array([b"fine"] * 40 + [b"\xed\xa0\x80"]).view(pa.string())}), path, row_group_size=5
    )
    with pytest.raises(UserError, match="record 41 is not valid UTF-8"):
        read(path, cuts=[path.stat().st_size // 2])


def test_a_document_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "a.md").open("wb") as file:
        file.truncate(MAX_DOCUMENT_BYTES + 1)
    with pytest.raises(UserError, match="limit of 256 MiB"):
        read(tmp_path / "a.md")


def test_a_file_that_changes_after_listing_is_noticed(tmp_path):
    (tmp_path / "a.txt").write_text("one")
    (file,) = list_inputs([str(tmp_path)], "lines").files
    (tmp_path / "a.txt").write_text("other")
    with pytest.raises(UserError, match="changed while"):
        list(FileSource.read(Split.whole(file), Settings(), Counter()))
