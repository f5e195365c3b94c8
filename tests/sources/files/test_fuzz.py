"""Our CSV and JSON readers against Python's `csv` and `json`, on damaged files that are cut at any place.

FUZZ_SECONDS=600 makes each test go on with further seeds for that long.
"""

import contextlib
import csv
import io
import itertools
import json
import os
import random
import re
import time

import pytest

from tests.support import read
from tfidf_spark import UserError
from tfidf_spark.settings import Settings
from tfidf_spark.sources.files.delimited_cuts import cuts_of, scan_quotes
from tfidf_spark.sources.files.listing import list_inputs
from tfidf_spark.sources.interface import Split

PIECES = [
    "word",
    "한글",
    "😀",
    " ",
    ",",
    '"',
    '""',
    "\n",
    "\r",
    "\r\n",
    "\\",
    '\\"',
    "},",
    "{",
    "]",
    "\t",
    "\0",
    "\x85",
    "\u2028",
    "id",
]
JSON_DAMAGE = [*PIECES, "[", "}", ":", "null", "NaN", "1e", "-", "\\ud83d", '"text":"again",', '"x":[{"a":1},{}],']


def seeds():
    end = time.monotonic() + float(os.environ.get("FUZZ_SECONDS", 0))
    return itertools.takewhile(lambda seed: seed < 60 or time.monotonic() < end, itertools.count())


def some_texts(rng, count):
    """Most are plain, so that whole blocks take the quick path."""
    odd = rng.choice([0, 0.01, 0.5])
    return [
        "".join(rng.choices(PIECES if rng.random() < odd else PIECES[:3], k=rng.randint(1, 5))) for _ in range(count)
    ]


def damaged(rng, text, pieces, spared):
    for _ in range(rng.choice([0, 1, 1, 3])):
        at = rng.randrange(spared, len(text) + 1)
        text = rng.choice([text[:at] + rng.choice(pieces) + text[at:], text[:at] + text[at + 1 :], text[:at]])
    return text


def outcome(*arguments, **options):
    with contextlib.suppress(UserError):
        return read(*arguments, **options)


def by_csv(text):
    with contextlib.suppress(csv.Error):
        rows = [row for row in csv.reader(io.StringIO(text, newline=""), strict=True) if "".join(row).strip()][1:]
        if all(len(row) > 1 and not any(row[2:]) for row in rows):
            return [tuple(row[:2]) for row in rows if row != ["id", "text"]]
    return None


def test_csv(tmp_path):
    path = tmp_path / "a.csv"
    for seed in seeds():
        rng, file = random.Random(seed), io.StringIO()
        texts, quoting = some_texts(rng, rng.choice([5, 90, 2500])), rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        csv.writer(file, lineterminator=rng.choice(["\n", "\r\n", "\r"]), quoting=quoting).writerows(enumerate(texts))
        text = damaged(rng, f"id,text\n{file.getvalue()}", PIECES, 8)
        path.write_bytes(text.encode())
        (listed,) = list_inputs([str(path)], None).files
        cuts = cuts_of(scan_quotes(Split.whole(listed), Settings(), rng.randint(listed.size // 9 + 1, listed.size)))
        assert outcome(path) == outcome(path, cuts=cuts) == by_csv(text), seed


def test_escaped_csv(tmp_path):
    def as_spark_writes(text):
        return '"' + re.sub(r'(["\\])', r"\\\1", text) + '"' if re.search('[",\r\n]', text) else text

    for seed in itertools.islice(seeds(), 0, None, 3):
        rng = random.Random(seed)
        rows = [(str(row), text) for row, text in enumerate(some_texts(rng, rng.choice([5, 2500])))]
        content = "id,text\n" + "".join(f"{id},{as_spark_writes(text)}\n" for id, text in rows)
        assert read(tmp_path / "a.csv", content, escape="\\") == rows, seed


def spelled(rows):
    """One odd id, such as 61e71, makes its batch's ids text. Only an index then gives all batches one type."""
    return rows and [(str(id), text) for id, text in rows]


def by_json(text, is_array):
    """None if it is no valid JSON of records."""
    with contextlib.suppress(ValueError):
        lines = [line.strip() for line in re.split(r"\r\n?|\n", text)]
        records = json.loads(text) if is_array else [json.loads(line) for line in lines if line]
        if all(isinstance(record, dict | str) for record in records):
            return records
    return None


@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
def test_json(tmp_path, name):
    for seed in seeds():
        rng, is_array = random.Random(seed), name == "a.json"
        escaped, end = rng.random() < 0.5, rng.choice(["\n", "\r\n"])
        records = [{"id": row, "text": text} for row, text in enumerate(some_texts(rng, rng.choice([5, 700, 1500])))]
        lines = [json.dumps(record, ensure_ascii=escaped) for record in records]
        text = f"[{rng.choice([',', f',{end}']).join(lines)}]" if is_array else end.join(lines) + end
        text = damaged(rng, text, JSON_DAMAGE, len(lines[0]) + 2)
        actual, expected = outcome(tmp_path / name, text), by_json(text, is_array)
        in_parts = outcome(tmp_path / name, cuts=[rng.randrange(10**9) for _ in range(3)])
        assert spelled(in_parts) == spelled(actual), seed
        if expected is None:
            assert actual is None, seed
        elif all(
            isinstance(each, dict) and type(each.get("id")) is int and type(each.get("text")) is str
            for each in expected
        ):
            rows = [(each["id"], each["text"]) for each in expected]
            assert actual == (None if re.search("[\ud800-\udfff]", "".join(text for _, text in rows)) else rows), seed
        else:
            assert actual is None or len(actual) == len(expected), seed
