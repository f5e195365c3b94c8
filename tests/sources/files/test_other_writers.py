"""Files as Spark and Excel write them, and files with a few broken characters."""

import datetime
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from tests.support import read
from tfidf_spark import Index, UserError, build_index

AWKWARD = [
    'she said "yes", then left',
    "C:\\dir\\",
    'ends in \\"',
    '"',
    "a\\,b",
    "two\nlines",
    '5" nail',
    "한글 😀",
    "x\\\\y,",
    '"a"',
]


@pytest.mark.parametrize(
    ("format", "written", "options"),
    [
        *(
            (format, {"compression": codec}, {})
            for format in ("csv", "json")
            for codec in ("none", "gzip", "bzip2", "deflate", "lz4", "snappy")
        ),
        ("csv", {"sep": "\t"}, {}),
        ("csv", {"quoteAll": True}, {}),
        ("csv", {"header": False}, {"header": False, "id_column": "1", "text_column": "2"}),
        *((format, {"compression": codec}, {}) for format in ("orc", "parquet") for codec in ("snappy", "zstd")),
        ("text", {"compression": "snappy"}, {}),
    ],
)
def test_what_spark_writes(spark, tmp_path, format, written, options):
    texts = [
        *(text.replace("\n", " ") if format == "text" else text for text in AWKWARD * 30),
        "long " * 150_000 + "end",
    ]
    frame = spark.createDataFrame(list(enumerate(texts)), "id long, text string")
    (frame.select("text") if format == "text" else frame).write.options(**{"header": True} | written).save(
        str(tmp_path / "out"), format
    )
    rows = read(tmp_path / "out", **options, **({"escape": "\\"} if format == "csv" else {}))
    assert [text for _, text in rows] == texts
    if format == "csv":
        with pytest.raises(UserError, match="--escape"):
            read(tmp_path / "out", **options)
    if written.get("compression") in ("lz4", "snappy") and format == "json":
        part = max((tmp_path / "out").glob("part-*"))
        with pytest.raises(UserError, match="cut off"):
            read(part, part.read_bytes()[:-9])


def test_escaped_quotes_need_the_option(tmp_path):
    content = 'id,text\n1,"she said \\"yes\\", then left"\n2,C:\\dir\n'
    assert read(tmp_path / "a.csv", content, escape="\\") == [("1", 'she said "yes", then left'), ("2", "C:\\dir")]
    for name, delimiter in [("a.csv", ","), ("a.tsv", "\t")]:
        with pytest.raises(UserError, match=r"line 2: .*--escape '\\'"):
            read(tmp_path / name, content.replace(",", delimiter, 2).replace("2,", f"2{delimiter}"))


def test_excels_separator_line(tmp_path):
    assert read(tmp_path / "a.csv", "\ufeffsep=,\r\ntext\r\none; two\r\n") == [(None, "one; two")]
    assert read(tmp_path / "a.csv", "sep=^\nid^text\n1^a, b\n") == [("1", "a, b")]
    assert read(tmp_path / "a.csv", "sep=;\n1;a, b\n", header=False, text_column="2") == [(None, "a, b")]


@pytest.mark.parametrize(
    ("name", "start", "good", "bad"),
    [
        ("a.csv", b"text\n", b"fine\n", b"caf\xe9 au lait\n"),
        ("a.txt", b"\n", b"fine\n", b"caf\xe9 au lait\n"),
        ("a.jsonl", b"\n", b'{"text": "fine"}\n', b'{"text": "caf\xe9 au lait"}\n'),
        ("a.jsonl", b"\n", b'{"text": "fine"}\n', b'{"text": "caf\\ud83d au lait"}\n'),
        ("a.jsonl", b"\n", b'{"text": "fine"}\n', b'{"text": "caf\\ude00 au lait"}\n'),
    ],
)
def test_a_broken_character(executor, cli, tmp_path, name, start, good, bad):
    (path := tmp_path / name).write_bytes(start + good * 9000 + bad + good.replace(b"fine", "\ufffd".encode()))
    cli("index", path, "-o", tmp_path / "index").assert_refused("line 9002", "--decode-error replace")
    summary = cli("index", path, "-o", tmp_path / "index", "--decode-error", "replace", "--json").json
    assert "Documents in which broken characters were replaced: 1." in summary["notes"]
    assert read(path, decode_error="replace")[9000][1] == "caf\ufffd au lait"


def test_broken_bytes_in_parquet(tmp_path):
    pq.write_table(pa.table({"id": [1, 2], "text": [b"caf\xe9", None]}), tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet", decode_error="replace") == [(1, "caf\ufffd"), (2, None)]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_sheet_with_a_title_and_empty_rows(tmp_path):
    rows = [
        [],
        [None, "Report"],
        [],
        [None, "ID", " Text", "day"],
        [None, 7, 'a "b",\nc', datetime.date(2026, 1, 2)],
        [],
        [None, "007", 1.5],
    ]
    path = workbook(tmp_path / "a.xlsx", data=rows)
    assert read(path, keep="day") == [("7", 'a "b",\nc', "2026-01-02"), ("007", "1.5", "")]
    assert read(workbook(tmp_path / "b.xlsx", data=[["text"], ["one"], [], ["two"]])) == [(None, "one"), (None, "two")]
    assert read(workbook(tmp_path / "c.xlsx")) == []


def test_several_sheets_need_a_choice(tmp_path):
    path = workbook(tmp_path / "a.xlsx", first=[["text"], ["one"]], 둘째=[["text"], ["two"]])
    assert read(workbook(tmp_path / "b.xlsx", notes=[["Read me"]], data=[[], ["text"], ["one"]])) == [(None, "one")]
    assert read(path, sheet="둘째") == [(None, "two")]
    for options in ({}, {"sheet": "third"}):
        with pytest.raises(UserError, match=r"--sheet: .*'first', '둘째'"):
            read(path, **options)
    with pytest.raises(UserError, match="as a workbook"):
        read(path, path.read_bytes()[:300])


def test_a_workbook_beside_other_data_is_left_out(tmp_path):
    (tmp_path / "in").mkdir()
    workbook(tmp_path / "in/a.xlsx", data=[["text"], ["sheet"]])
    assert build_index(tmp_path / "in", tmp_path / "one", cores=1).vocabulary == ["sheet"]
    (tmp_path / "in/a.csv").write_text("text\nplain\n")
    index = build_index(tmp_path / "in", tmp_path / "two", cores=1)
    assert (index.vocabulary, index.info["files_left_out"]) == (["plain"], [str(tmp_path / "in/a.xlsx")])


def test_orc_is_shared_out_by_stripes(tmp_path):
    table = pa.table({"id": range(9000), "review": [{"body": f"text {row}"} for row in range(9000)]})
    pyarrow.orc.write_table(table, tmp_path / "a.orc", stripe_size=1024, batch_size=500)
    assert pyarrow.orc.ORCFile(tmp_path / "a.orc").nstripes > 3
    rows = read(tmp_path / "a.orc", cuts=[1, 5000, 30_000], text_column="review.body")
    assert rows == [(row, f"text {row}") for row in range(9000)]


@pytest.mark.parametrize(
    ("name", "remedy"),
    [("a.zip", "Unpack it"), ("a.tar.gz", "Unpack it"), ("a.PDF", "pdftotext"), ("a.html", "pandoc")],
)
def test_what_cannot_be_read_has_a_remedy(cli, tmp_path, name, remedy):
    (tmp_path / "in").mkdir()
    (path := tmp_path / "in" / name).write_bytes(b"PK\x03\x04\xff\xfe")
    for arguments in ([path], [tmp_path / "in"], *([[path, "--format", "csv"]] if name != "a.html" else [])):
        result = cli("index", *arguments, "-o", tmp_path / "index")
        result.assert_refused(remedy)
        assert "--encoding" not in result.stderr


@pytest.mark.parametrize(
    ("name", "content"), [("a.csv", "doc_id,text\nx,one two\n"), ("a.jsonl", '{"_id": "x", "text": "one two"}')]
)
def test_a_column_that_looks_like_an_id_gets_a_hint(cli, tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert "_id', give it as --id-column" in cli("index", tmp_path / name, "-o", tmp_path / "index").stderr
    column = "doc_id" if name == "a.csv" else "_id"
    assert "give it as" not in cli("index", tmp_path / name, "-o", tmp_path / "index", "--id-column", column).stderr
    assert Index.open(tmp_path / "index").ids == ["x"]


def test_an_escape_acts_only_in_quoted_fields(tmp_path):
    content = 'sep=,\nid,text\n1,aa;"bb\n2,said "C:\\\\dir"\n3,"d\\"d"\n'
    assert [text for _, text in read(tmp_path / "a.csv", content, escape="\\")] == ['aa;"bb', 'said "C:\\\\dir"', 'd"d']


def test_merged_cells_and_a_sheet_that_is_left_out(tmp_path):
    rows = [[], [None, "text", "land"], [None, "one", "KR"], [None, "two"], [None, "three"]]
    book = openpyxl.load_workbook(workbook(tmp_path / "a.xlsx", data=rows, more=[["four"]]))
    book["data"].merge_cells("C3:C4")
    book.save(tmp_path / "a.xlsx")
    index = build_index(tmp_path / "a.xlsx", tmp_path / "index", keep="land", cores=1)
    assert index.columns["land"].to_pylist() == ["KR", "KR", ""]
    assert any("'more' were left out" in note for note in index.info["notes"])


def test_a_broken_id_cannot_replace_another(tmp_path):
    with pytest.raises(UserError, match="could replace another row"):
        read(tmp_path / "a.csv", b"id,text\n1\xff,one\n1\xfe,two\n", decode_error="replace", upsert=True)


@pytest.mark.parametrize("place", [0, 1, 2])
def test_a_formula_without_a_result_stops_the_run_if_its_column_is_used(tmp_path, place):
    rows = [["one", "=1+1"], ["two", "plain"]]
    assert read(workbook(tmp_path / "a.xlsx", data=[["text", "sum"], *rows])) == [(None, "one"), (None, "two")]
    rows.insert(place, ["=_= 별로다"])
    with pytest.raises(UserError, match=f"'text' has a formula in row {place + 2} that was saved without its result"):
        read(workbook(tmp_path / "a.xlsx", notes=[["=1"]], data=[["text", "sum"], *rows]), sheet="data")


def test_error_values_are_empty_and_counted(tmp_path):
    rows = [[None, "id", "text", "unused"], [None, 1, "#N/A", "#REF!"], [None, 2, "word"], [None, 3, "#DIV/0!"]]
    path = workbook(tmp_path / "a.xlsx", data=rows)
    assert read(path) == [("1", ""), ("2", "word"), ("3", "")]
    notes = build_index(path, tmp_path / "index", cores=1).info["notes"]
    assert notes == ["Cells with an error value, such as #N/A, read as empty: 2."]


def test_a_column_with_a_dot_does_not_lend_its_type(tmp_path):
    table = pa.table({"text": ["one"], "rev.at": [datetime.datetime(2026, 1, 2)], "rev": [5]})
    pq.write_table(table, tmp_path / "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(tmp_path / "a.parquet", keep="rev") == [(None, "one", 5)]


def test_broken_tokens_are_replaced(tmp_path):
    pq.write_table(pa.table({"text": [[b"caf\xe9", None, b"ok"], None]}), tmp_path / "a.parquet")
    index = build_index(tmp_path / "a.parquet", tmp_path / "index", decode_error="replace", cores=1)
    assert index.vocabulary == ["caf\ufffd", "ok"]
    assert index.info["notes"] == ["Documents in which broken characters were replaced: 1."]


def test_an_opendocument_sheet(tmp_path):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(f"<table:table-row>{cell.format(text)}</table:table-row>" for text in ("text", "one two"))
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="data">{rows}</table:table>')
    assert read(tmp_path / "a.ods") == [(None, "one two")]


def test_cells_without_a_value_make_no_row_and_no_title(tmp_path):
    rows = [["Report", "=TODAY()"], ["id", "text", "found"], [1, "one", "x"], [None, None, "#N/A"], [None, None, "=1"]]
    assert read(workbook(tmp_path / "a.xlsx", data=rows)) == [("1", "one")]
    assert read(workbook(tmp_path / "b.xlsx", data=[["id", "text"], [1, "one", "#N/A"]])) == [("1", "one")]
