"""Each run's own health."""

import json

import pyarrow.parquet as pq
import pytest

from tests.support import made_up_texts
from tfidf_spark import build_index


def write(path, records, first=0, mode="w"):
    with path.open(mode) as file:
        file.writelines(json.dumps({"id": id, **record}) + "\n" for id, record in enumerate(records, first))


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "in").mkdir()
    write(tmp_path / "in/old.jsonl", [{"text": f"{text} usual"} for text in made_up_texts(20_000)])
    return tmp_path / "in"


def test_new_documents_that_a_frozen_model_does_not_know(executor, cli, corpus, tmp_path):
    build_index(corpus, tmp_path / "index", freeze=True)
    write(corpus / "fine.jsonl", [{"text": "usual"}], 30_000)
    write(corpus / "odd.jsonl", [{"text": "unheard of"}] * 99, 40_000)
    info = build_index(corpus, tmp_path / "index").info
    assert info["new_documents"] == {
        "documents": 100,
        "empty_documents": 99,
        "null_texts": 0,
        "tokens": 199,
        "unknown_tokens": 198,
    }
    expected = (
        "99 of 100 new documents have no term of the vocabulary (99.0%; the index had 0.0%). "
        "Look at odd.jsonl (99 of 99)."
    )
    assert expected in info["notes"]
    assert "0.1% of all tokens, and 99.5% of those in the new documents" in info["notes"][-1]
    shown = cli("info", tmp_path / "index").stdout
    assert (expected in shown, "100: 99.0% empty, 99.5% unknown tokens (all: 0.5% empty" in shown) == (True, True)
    assert cli("report", tmp_path / "index", "-o", tmp_path / "report.html").status == 0
    assert expected in (tmp_path / "report.html").read_text()


def test_records_that_lost_their_text_in_a_file_that_grew(corpus, tmp_path):
    build_index(corpus, tmp_path / "index")
    write(corpus / "old.jsonl", [{"body": "usual"}] * 799 + [{"text": "usual"}], 30_000, "a")
    notes = build_index(corpus, tmp_path / "index").info["notes"]
    assert [note for note in notes if "new documents" in note] == [
        "799 of 800 new documents have no text (99.9%; the index had 0.0%). Look at old.jsonl (799 of 800)."
    ]


def test_a_usual_night_has_no_alarm_and_an_idle_one_no_changes(cli, corpus, tmp_path):
    build_index(corpus, tmp_path / "index")
    write(corpus / "new.jsonl", [{"text": f"{text} usual"} for text in made_up_texts(100, 1)], 30_000)
    usual, idle = (build_index(corpus, tmp_path / "index").info for _ in range(2))
    assert (usual["drift"]["ids_added"], usual["new_documents"]["documents"]) == (100, 100)
    assert [note for note in usual["notes"] if "new documents" in note] == []
    assert [name for name, value in (idle["drift"] | idle["new_documents"]).items() if value] == ["changes_complete"]
    assert (pq.read_table(idle["changes"]).to_pydict(), idle["notes"]) == ({"id": [], "change": []}, [])
    assert cli("info", tmp_path / "index", "--json").json["drift"] == usual["drift"]
