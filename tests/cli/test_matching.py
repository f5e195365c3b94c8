"""The matching commands and methods as users call them."""

import csv
import datetime
import stat

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support import EXAMPLE, files_in, write_parquet
from tfidf_spark import UserError, build_index


@pytest.fixture
def index(tmp_path):
    """Thirty equal documents in ten lands, and three others."""
    lands, days = [row % 10 for row in range(33)], [datetime.date(2026, 1, 1 + row % 2) for row in range(33)]
    corpus = write_parquet(
        tmp_path / "a.parquet", ["ripe yellow lemons"] * 30 + EXAMPLE, land=lands, day=days, size=lands
    )
    return build_index(corpus, tmp_path / "index", keep=["land", "day", "size"], cores=2)


def cells(path, **dialect):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, **dialect))


def test_similar_says_when_top_cuts_matches_off_and_duplicates_has_them_all(index, cli, tmp_path):
    summary = cli("similar", index.location, "-o", tmp_path / "pairs", "--min-score", 0.8, "--json").json
    assert (summary["rows"], summary["documents_at_top"]) == (300, 30)
    assert "30 documents reached --top 10" in summary["notes"][0]
    summary = cli("similar", index.location, "-o", tmp_path / "pairs", "--min-score", 0.8, "--top", 99, "--json").json
    assert (summary["rows"], summary["documents_at_top"], summary["notes"]) == (870, 0, [])
    assert cli("duplicates", index.location, "-o", tmp_path / "groups", "--json").json["largest_group"] == 30
    assert pq.read_table(tmp_path / "groups").column_names == ["id", "group_id", "size", "land", "day", "kept_size"]


def test_python_gives_the_tables_of_the_commands(index, executor, cli, tmp_path):
    for table, arguments in [
        (index.similar(top=2, within="land"), ["similar", "--top", 2, "--within", "land"]),
        (
            index.duplicates(0.9, within=["land", "day"]),
            ["duplicates", "--min-score", 0.9, "--within", "land", "--within", "day"],
        ),
        (index.keywords(2, by="day"), ["keywords", "--top", 2, "--by", "day"]),
    ]:
        assert cli(arguments[0], index.location, "-o", tmp_path / arguments[0], *arguments[1:]).status == 0
        assert table.num_rows
        assert table.equals(pq.read_table(tmp_path / arguments[0]))


def test_other_documents_are_blocked_in_the_type_that_the_index_keeps(index, tmp_path):
    (tmp_path / "new.csv").write_text("id,text,LAND\na,lemons,07\nb,lemons,\n")
    matches = index.similar(tmp_path / "new.csv", within="land").to_pydict()
    assert (matches["id"], matches["neighbor_id"], matches["land"]) == (["a"] * 3, [7, 17, 27], ["07"] * 3)
    frame = pd.DataFrame({"name": ["lemons"], "land": [7.0]})
    assert index.similar(frame, within="land", text_column="name")["neighbor_id"].to_pylist() == [7, 17, 27]
    with pytest.raises(UserError, match="keeps 'land' as int64"):
        index.similar(pa.table({"text": ["lemons"], "land": ["KR"]}), within="land")
    with pytest.raises(UserError, match="no column 'day'"):
        index.similar(tmp_path / "new.csv", within="day")


@pytest.mark.parametrize(
    ("name", "content"),
    [("q.txt", "lemons\n"), ("q.csv", "text\nlemons\n"), ("q.jsonl", '{"text": "lemons"}'), ("q.json", '["lemons"]')],
)
def test_an_input_need_not_have_the_kept_columns(index, tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert index.similar(tmp_path / name, top=1).column_names[3:] == [
        "score",
        "neighbor_land",
        "neighbor_day",
        "neighbor_size",
    ]


def test_where_on_the_command_line(index, cli, tmp_path):
    conditions = ["--where", "land=3", "--where", "land=4", "--where", "day=2026-01-02"]
    assert [hit["id"] for hit in cli("search", index.location, "lemons", *conditions, "--json").json] == [3, 13, 23]
    assert cli("search", index.location, "lemons", *conditions, "-o", tmp_path / "hits.csv").status == 0
    assert [row[:3] for row in cells(tmp_path / "hits.csv")[1:]] == [
        ["lemons", "1", "3"],
        ["lemons", "2", "13"],
        ["lemons", "3", "23"],
    ]
    assert len(index.search("lemons", where={})) == 10


def test_nothing_found_is_a_table_without_rows(index, cli, tmp_path):
    (tmp_path / "q.txt").write_text("unheard of\n")
    assert cli("search", index.location, "--queries", tmp_path / "q.txt", "-o", tmp_path / "no.csv").status == 0
    assert [row[:4] for row in cells(tmp_path / "no.csv")] == [["id", "rank", "neighbor_id", "score"]]
    assert (index.duplicates(within="id").shape, index.similar(within="id").shape) == ((0, 6), (0, 10))


def test_refusals(index, cli, tmp_path):
    index.search("stores the postings")
    before, out = files_in(tmp_path), ["-o", tmp_path / "out"]
    for (command, *arguments), phrase in [
        (["duplicates", *out, "--within", "colour"], "'land', 'day', 'size'"),
        (["duplicates", *out, "--min-score", 0], "above 0"),
        (["similar", *out, "--min-score", "nan"], "from 0 to 1"),
        (["search", "lemons", "--where", "land"], "COLUMN=VALUE"),
        (["search", "lemons", "--where", "land=KR"], "int64"),
        (["search", "ripe", "lemons"], "in quotes"),
        (["search", "--queries", tmp_path / "a.parquet"], "--output"),
        (["search", "lemons", "--text-column", "name"], "only with --queries"),
        (["transform", tmp_path / "a.parquet", "-o", tmp_path / "v.csv"], "CSV cannot hold"),
    ]:
        cli(command, index.location, *arguments).assert_refused(phrase)
    assert files_in(tmp_path) == before


def test_explain_lists_unknown_terms(index, cli):
    assert index.explain(text="Zebra lemons 레몬 zebra").unknown == ["zebra", "레몬"]
    assert "Not in the vocabulary: zebra" in cli("explain", index.location, "--text", "zebra").stdout
    assert index.explain(text="").unknown == []


def test_no_text_in_a_csv_file_can_run_as_a_formula(executor, cli, tmp_path):
    texts = [
        "=1+1",
        "+1",
        "-1",
        "@SUM(1)",
        "\t=1",
        "\r=1",
        " =1",
        '"=1',
        "＝1",
        "a;=1",
        "a\n=1",
        "한국어, 그대로",
        "a-b",
    ]
    kept = {"=name": texts, "tags": [[text] for text in texts], "raw": [b"\xff"] * 13, "number": [-1.5] * 13}
    build_index(
        write_parquet(tmp_path / "a.parquet", ["같은 글"] * 13, texts, **kept), tmp_path / "index", keep=list(kept)
    )
    for command, *more in [["keywords", "--by", "=name"], ["similar"], ["search", "=같은"], ["duplicates"]]:
        out = tmp_path / f"{command}.CSV"
        assert cli(command, tmp_path / "index", *more, "-o", out).status == 0
        assert out.read_bytes().startswith(b"\xef\xbb\xbf")
        for dialect in ({}, {"delimiter": ";"}, {"delimiter": ";", "quoting": csv.QUOTE_NONE}):
            starts = {cell.strip()[:1] for row in cells(out, **dialect) for cell in row if cell != "-1.5"}
            assert not starts & set("=+-@＝")
    rows = cells(out)
    assert rows[1] == ["'=1+1", "'=1+1", "13", "'=1+1", '["=1+1"]', "ff", "-1.5"]
    assert [row[0] for row in rows[-2:]] == texts[-2:]


def test_a_csv_file_is_replaced_only_if_the_command_wrote_it(index, cli, tmp_path):
    out = tmp_path / "groups.csv"
    assert cli("duplicates", index.location, "-o", out).status == 0
    out.chmod(0o600)
    assert cli("duplicates", index.location, "-o", out, "--within", "id").status == 0
    assert (len(cells(out)), stat.S_IMODE(out.stat().st_mode)) == (1, 0o600)
    cli("similar", index.location, "-o", out).assert_refused("did not write")
    out.write_text("\ufeffid,group_id,size,checked\n1,1,2,yes\n")
    (tmp_path / "folder.csv").mkdir()
    before = files_in(tmp_path)
    cli("duplicates", index.location, "-o", out).assert_refused("saved again")
    cli("duplicates", index.location, "-o", tmp_path / "folder.csv").assert_refused("a folder")
    assert files_in(tmp_path) == before


def test_a_csv_file_cannot_land_among_the_inputs(cli, tmp_path):
    write_parquet(tmp_path / "in/a.parquet", EXAMPLE)
    cli("index", tmp_path / "in", "-o", tmp_path / "index")
    cli("duplicates", tmp_path / "index", "-o", tmp_path / "in/groups.csv").assert_refused("next update would read")
    cli("duplicates", tmp_path / "index", "-o", tmp_path / "groups.xlsx").assert_refused("no workbooks")
    assert cli("duplicates", tmp_path / "index", "-o", tmp_path / "in.csv").status == 0


def test_values_that_formats_spell_differently(cli, tmp_path):
    kept = {"zip": ["01", None, "", "01"], "price": [0.0, -0.0, float("nan"), None], "year": [2020, None, None, 1]}
    index = build_index(
        write_parquet(tmp_path / "a.parquet", ["acme"] * 4, **kept), tmp_path / "index", keep=list(kept), cores=1
    )
    (tmp_path / "new.csv").write_text("text,zip,year\nacme,,2020.0\n")
    assert index.similar(tmp_path / "new.csv", within="zip")["neighbor_id"].to_pylist() == [1, 2]
    assert index.similar(tmp_path / "new.csv", within="year")["neighbor_id"].to_pylist() == [0]
    assert index.duplicates(within="price")["group_id"].to_pylist() == [0, 0, 2, 2]
    assert [hit["id"] for hit in cli("search", index.location, "acme", "--where", "zip=", "--json").json] == [1, 2]
    assert [hit["id"] for hit in index.search("acme", where={"year": pd.Series([1, 2]), "price": None})] == [3]
    with pytest.raises(UserError, match="spelled in many ways"):
        index.similar(pd.DataFrame({"text": ["acme"], "zip": [1.0]}), within="zip")


def test_other_documents_cannot_be_analyzed_otherwise(tmp_path):
    corpus = write_parquet(tmp_path / "a.parquet", ["one two", "one two"], [7, 7], land=["a", "a"])
    index = build_index(corpus, tmp_path / "index", keep="land", cores=1)
    with pytest.raises(UserError, match=r"lowercase .* belongs to the index"):
        index.similar(corpus, lowercase=False)
    with pytest.raises(UserError, match=r"no column 'land'.*--within"):
        index.similar(write_parquet(tmp_path / "b.parquet", ["one"]), within="land")
    with pytest.warns(UserWarning, match="1 rows repeat an earlier id"):
        index.duplicates()


def test_a_csv_result_may_lie_in_a_folder_that_the_glob_does_not_reach(cli, tmp_path):
    (tmp_path / "a.csv").write_text("text\none two\n")
    (tmp_path / "results").mkdir()
    cli("index", tmp_path / "*.csv", "-o", tmp_path / "index")
    assert cli("keywords", tmp_path / "index", "-o", tmp_path / "results/k.csv").status == 0
    cli("keywords", tmp_path / "index", "-o", tmp_path / "k.csv").assert_refused("next update")
    assert cli("search", tmp_path / "index", "caf\udce9").status == 0
