"""--upsert, --order-column and --deleted-column."""

import datetime
import json
from dataclasses import replace
from decimal import Decimal

import pandas as pd
import pyarrow.parquet as pq
import pytest

from tests.support import EXAMPLE, TINY, assert_equals_sklearn, files_in, made_up_texts, write_parquet
from tfidf_spark import UserError, build_index


@pytest.fixture
def night(tmp_path):
    """Writes files into the corpus, or removes those given as None, and updates the index."""

    def run(files, **options):
        (tmp_path / "in").mkdir(exist_ok=True)
        for name, content in files.items():
            text = "".join(json.dumps(record) + "\n" for record in content) if isinstance(content, list) else content
            (tmp_path / "in" / name).unlink() if content is None else (tmp_path / "in" / name).write_text(text)
        return build_index(tmp_path / "in/*", tmp_path / "index", allow_shrink=True, **options)

    return run


FIRST = [{"id": id, "text": text} for id, text in enumerate(EXAMPLE)]


@pytest.mark.parametrize(
    ("name", "tombstones"),
    [
        ("2.jsonl", [{"id": 2, "gone": True}]),
        ("2.csv", "Export\n\nid,Gone\n2,TRUE\n"),
        ("2.json", '[{"gone": 1, "id": 2}]'),
    ],
)
def test_a_file_of_tombstones_is_all_that_is_read_and_its_removal_revives(executor, night, name, tombstones):
    first = night({"1.jsonl": FIRST}, deleted_column="gone")
    assert first.info["notes"] == ["No row is marked as deleted in the column 'gone'."]
    index = night({name: tombstones})
    assert (index.info["files_read"], index.info["dead_rows"], index.search("lemon")) == (1, 2, [])
    assert_equals_sklearn(index, EXAMPLE[:2])
    revived = night({name: None})
    assert (revived.info["files_read"], revived.model_id) == (0, first.model_id)


def test_every_job_sees_only_live_rows(cli, night, tmp_path):
    night({"0.jsonl": [{"id": 9, "text": "all dead"}]}, deleted_column="gone", work_sizes=TINY)
    index = night({"1.jsonl": [{"id": 0, "text": "superseded"}, *FIRST, {"id": 9, "gone": True}]}, work_sizes=TINY)
    plain = build_index(write_parquet(tmp_path / "live.parquet", EXAMPLE), tmp_path / "plain")
    for job, *arguments in [("keywords",), ("keywords", "--by", "id"), ("similar",), ("changes", "--since", 0)]:
        for each in (index, plain):
            assert cli(job, each.location, *arguments, "-o", f"{each.location}-{job}").status == 0
        assert pq.read_table(f"{index.location}-{job}") == pq.read_table(f"{plain.location}-{job}")
    assert cli("report", index.location, "-o", tmp_path / "report.html").status == 0
    transformed = cli(
        "transform", plain.location, tmp_path / "in", "--deleted-column", "gone", "-o", tmp_path / "t", "--json"
    )
    assert transformed.json["documents"] == 3
    assert pq.read_table(tmp_path / "t") == pq.read_table(plain.info["vectors"])


def test_the_last_row_counts_in_a_frame(executor, tmp_path):
    frame = pd.DataFrame({"id": [0, 1, 0, 2], "text": ["old", EXAMPLE[0], EXAMPLE[1], EXAMPLE[2]]})
    index = build_index(
        executor.session.createDataFrame(frame) if hasattr(executor, "session") else frame, tmp_path, upsert=True
    )
    assert_equals_sklearn(index, EXAMPLE)
    assert (index.ids, index.info["repeated_ids"]) == ([1, 0, 2], 0)


@pytest.mark.parametrize(
    ("greater", "smaller"),
    [
        ("10", "9"),
        ("9007199254740993", "9007199254740992"),
        ("-0.25", "-0.5"),
        ("2", "1.5"),
        ("2024-05-01T03:00:00Z", "2024-05-01 11:00:00+09:00"),
        ("2024-05-01 00:00:00.000000001", "2024-05-01"),
    ],
)
def test_order_values_in_text_compare_by_their_meaning(night, greater, smaller):
    index = night(
        {"a.csv": f"id,text,at\n1,newer,{greater}\n1,older,{smaller}\n2,tied,{smaller}\n2,later,{smaller}\n"},
        order_column="at",
    )
    assert index.vocabulary == ["later", "newer"]


def test_typed_order_values_meet_those_in_text_and_in_folder_names(tmp_path):
    write_parquet(tmp_path / "in/a.parquet", ["second", "first"], [1, 2], day=[datetime.date(2024, 5, 2)] * 2)
    write_parquet(tmp_path / "in/day=2024-05-01/b.parquet", ["early"], [1])
    write_parquet(tmp_path / "in/day=2024-05-03/b.parquet", ["third"], ["2"])
    assert build_index(tmp_path / "in", tmp_path / "index", order_column="day").vocabulary == ["second", "third"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("text\naa\n", {"upsert": True}, "no column 'id'"),
        ("id,text\n1,aa\n,bb\n", {"upsert": True}, "record 2 has no id"),
        ("id,text\n1,aa\n", {"order_column": "at"}, "no column 'at'"),
        ("id,text,at\n1,aa,05/01/2024\n", {"order_column": "at"}, "'05/01/2024' in --order-column"),
        ("id,text,at\n1,aa,2024-13-45\n", {"order_column": "at"}, "bad value in --order-column"),
        ("id,text,at\n1,aa,\n", {"order_column": "at"}, "record 1 has '' in --order-column"),
        ("id,text,at\n1,aa,5\n2,bb,2024-05-01\n", {"order_column": "at"}, "numbers in a.csv and times without a zone"),
        ("id,text,gone\n1,aa,maybe\n", {"deleted_column": "gone"}, "'maybe' in --deleted-column"),
        (
            "id,gone\n1,true\n2,false\n",
            {"deleted_column": "gone"},
            "record 2 is no tombstone, but has no column 'text'",
        ),
        ("id,gone\n1,true\n", {"deleted_column": "gone"}, "no live rows"),
        ("id,text\n1,aa\n", {"deleted_column": "gone", "upsert": False}, "--no-upsert"),
    ],
)
def test_what_is_unclear_stops_the_run(night, content, options, message):
    with pytest.raises(UserError, match=message):
        night({"a.csv": content}, **options)


def test_tombstones_deep_in_a_regular_file_whatever_their_spelling(night):
    records = [{"id": id, "text": text, "score": 0.5} for id, text in enumerate(made_up_texts(30_000))]
    for row, key in [(9000, "gone"), (20_000, "GONE")]:
        records[row] = {"id": row - 1, key: True}
    records[25_000] |= {"id": 24_999, "Gone": True}
    index = night({"a.jsonl": records}, deleted_column="gone")
    assert set(range(30_000)) - set(index.ids) == {8999, 9000, 19_999, 20_000, 24_999, 25_000}


def test_a_purge_erases_dead_rows_and_they_still_outrank_older_ones(night, tmp_path):
    rows = [
        {"id": "public", "text": "first draft", "note": "draft note", "at": 1},
        {"id": "secret-id", "text": "xylophone", "at": 1},
    ]
    later = [{"id": "public", "text": "final", "note": "fine", "at": 2}, {"id": "secret-id", "gone": True, "at": 5}]
    night({"1.jsonl": rows}, order_column="at", deleted_column="gone", keep="note")
    night({"2.jsonl": later})
    night({}, purge=True)
    late = night({"3.jsonl": [{"id": "other", "text": "more", "note": "", "at": 1}]})
    stored = b"".join(files_in(tmp_path / "index").values())
    assert [word for word in (b"draft", b"xylophone", b"secret-id") if word in stored] == []
    assert (late.ids, late.info["files_read"]) == (["public", "other"], 1)
    assert night({"4.jsonl": [{"id": "secret-id", "text": "too late", "note": "", "at": 4}]}).ids == late.ids
    assert night({"2.jsonl": None}).vocabulary == ["draft", "first", "late", "more", "too"]


def test_dead_counts_do_not_pile_up(night):
    for day in range(12):
        texts = made_up_texts(200, day)
        index = night(
            {f"{day:02}.jsonl": [{"id": id, "text": text} for id, text in enumerate(texts)]},
            upsert=True,
            work_sizes=replace(TINY, task_bytes=10**5),
        )
        assert index.info["files_read"] == 1
    assert_equals_sklearn(index, texts)
    assert sum(segment.whole().entries for segment in index.stored.all_segments) < 1.5 * index.info["nonzeros"]


@pytest.mark.parametrize(
    ("later", "earlier"),
    [
        (Decimal("1700000000000000002.0"), Decimal("1700000000000000001.0")),
        (Decimal("1700000000.000000002"), Decimal("1700000000.000000001")),
        ("-0.25", "-0.5"),
        ("-1", "-1.5"),
        ("-1.25", "-15e-1"),
        ("9999-12-31", "2020-01-01 00:00:00.000000001"),
        ("2020-01-01T00:00:00.000000002Z", "2020-01-01T09:00:00.000000001+09:00"),
    ],
)
def test_order_values_are_not_rounded(tmp_path, later, earlier):
    write_parquet(tmp_path / "a.parquet", ["later", "earlier"], [1, 1], at=[later, earlier])
    assert build_index(tmp_path / "a.parquet", tmp_path / "index", order_column="at").vocabulary == ["later"]


def test_tombstones_do_not_change_the_types(night):
    night({"1.jsonl": [record | {"k": 7} for record in FIRST]}, deleted_column="gone", keep="k", freeze=True)
    edits = [{"id": 1, "gone": True, "k": ""}, {"id": 5, "text": "home", "k": 8}]
    index = night({"2.csv": "id,gone,k\n0,true,\n", "3.jsonl": edits})
    assert index.columns.to_pydict() == {"id": [2, 5], "k": [7, 8]}
    assert sorted(index.changes(since=1)["id"].to_pylist()) == [0, 1, 5]


def test_an_order_that_is_open_to_doubt_stops_the_run(executor, night, tmp_path):
    night({"9.jsonl": [*FIRST, FIRST[0]], "10.jsonl": [{"id": 7, "text": "no rival"}]}, upsert=True)
    with pytest.raises(UserError, match="not clear which is the latest"):
        night({"11.jsonl": [{"id": 1, "text": "edited"}]})
    night({"9.jsonl": None, "09.jsonl": FIRST})
    with pytest.raises(UserError, match="--order-column"):
        build_index([tmp_path / "in/11.jsonl", tmp_path / "in/09.jsonl"], tmp_path / "other", upsert=True)


def test_inputs_in_another_order_are_in_doubt_in_an_update_too(tmp_path):
    files = [write_parquet(tmp_path / f"{name}.parquet", [f"from {name}"]) for name in "ab"]
    build_index(files, tmp_path / "index", upsert=True, cores=1)
    with pytest.raises(UserError, match="--order-column"):
        build_index(files[::-1], tmp_path / "index", cores=1)
