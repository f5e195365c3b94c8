"""A seeded model test: a corpus changes at random, and the index and a synced copy must follow."""

import json
import random
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq

from tests.support import TINY, assert_equals_sklearn, assert_same_matrix, made_up_texts, reference
from tfidf_spark import Index, UserError, build_index

SIZES = replace(TINY, task_bytes=30_000, segment_entries=2500, shard_bytes=9000)
SCHEMA = pa.schema({"id": pa.int64(), "text": pa.string(), "day": pa.string()})


def rows_for(ids, rng):
    texts = made_up_texts(len(ids), rng.random())
    return {
        id: (f"{text} only{rng.randrange(10**9)}x", rng.choice(["mon", "t ue/%"]))
        for id, text in zip(ids, texts, strict=True)
    }


def as_table(rows):
    return pa.table([list(rows), *map(list, zip(*rows.values(), strict=True))], schema=SCHEMA)


class Table:
    """Subclasses change a real table. `live` is what it must then hold."""

    actions = ("append", "edit", "edit", "delete", "delete", "compact", "restore")
    options = {}  # noqa: RUF012

    def __init__(self):
        self.live, self.past = {}, {}

    def apply(self, action, rows, rng):
        if action in ("append", "edit"):
            getattr(self, action)(rows)
            self.live = self.live | rows
        elif action == "delete":
            self.delete(list(rows))
            self.live = {id: row for id, row in self.live.items() if id not in rows}
        elif action == "compact":
            self.compact()
        else:
            version = rng.choice(list(self.past)[-4:])
            self.restore(version)
            self.live = self.past[version]
        self.past[self.version()] = self.live


class Feed:
    """JSON Lines files, in which an id is sent again or deleted, sometimes late."""

    actions = ("append", "edit", "edit", "delete", "delete", "compact", "remove_file", "remove_file")
    options = {"order_column": "at", "deleted_column": "gone"}  # noqa: RUF012

    def __init__(self, folder):
        self.input, self.files, self.clock = folder, {}, 0
        folder.mkdir()

    @property
    def live(self):
        records = sorted(
            (record for name in sorted(self.files) for record in self.files[name]), key=lambda record: record["at"]
        )
        latest = {record["id"]: record for record in records}
        return {id: (record["text"], record["day"]) for id, record in latest.items() if not record.get("gone")}

    def apply(self, action, rows, rng):
        self.clock += 1
        names = sorted(self.files)
        if action in ("compact", "remove_file"):
            gone = names[-2:] if action == "compact" else rng.sample(names[1:], min(1, len(names) - 1))
            records = [record for name in gone for record in self.files.pop(name) if action == "compact"]
            for name in gone:
                (self.input / name).unlink()
        else:
            contents = {
                id: {"gone": True} if action == "delete" else {"text": text, "day": day}
                for id, (text, day) in rows.items()
            }
            records = [
                {"id": id, "at": self.clock - rng.choice([0, 0, 1, 5]), **content} for id, content in contents.items()
            ]
        if records:
            name = f"{self.clock if action != 'compact' else int(gone[0][:4]):04}.jsonl"
            self.files[name] = records
            (self.input / name).write_text("".join(json.dumps(record) + "\n" for record in records))


class Copy:
    """A downstream store."""

    def __init__(self):
        self.version, self.rows = 0, {}

    def sync(self, index, read_changes):
        try:
            changes = read_changes(self.version)
        except UserError as error:
            assert "Sync in full" in str(error)  # noqa: PT017
            self.rows, changes = {}, read_changes(0)
            full = True
        else:
            full = False
        for row in changes.to_pylist():
            assert (row["id"] in self.rows) == (row["change"] != "added")
            if row["change"] == "removed":
                del self.rows[row["id"]]
            else:
                self.rows[row["id"]] = (row["features"], row["day"])
        self.version = index.version
        assert self.rows == {
            row["id"]: (row["features"], row["day"]) for row in pq.read_table(index.info["vectors"]).to_pylist()
        }
        return full


def assert_follows(corpus, folder, seed, cli, cores=(None,), rounds=2):
    """`cores` are the values to pick from for each run: with a session running, None means Spark."""
    rng, output, copy = random.Random(seed), folder / "index", Copy()
    history, frozen, last_purge, next_id, texts_ever = [], False, 0, 0, set()  # history: (live rows, fitted, frozen)
    actions = [*corpus.actions, "freeze", "purge", "rollback", "nothing"] * rounds
    for action in ["append", "append", *rng.sample(actions, len(actions))]:
        given = {}
        if action in corpus.actions:
            known = rng.sample(sorted(corpus.live), min(rng.choice([1, 30]), len(corpus.live) // 2))
            ids = range(next_id, next_id := next_id + 150) if action == "append" else known
            corpus.apply(action, rows_for(ids, rng), rng)
        elif action in ("freeze", "purge"):
            given = {action: not frozen if action == "freeze" else True}
        if action == "rollback" and len(Index.open(output).stored.manifest.kept_versions) > 1:
            info = cli("rollback", output, "--json").json
            live, fitted, was_frozen = history[-2]
            frozen |= was_frozen
        else:
            options = corpus.options | given | {"keep": "day", "keep_versions": 2, "cores": rng.choice(cores)}
            info = build_index(corpus.input, output, work_sizes=SIZES, allow_shrink=True, **options).info
            live, frozen = corpus.live, given.get("freeze", frozen)
            fitted = history[-1][1] if frozen else reference([text for text, _ in live.values()])
            if action == "nothing" and history[-1][0] == live and info["action"] == "index":
                assert not info["committed"] or Index.open(output, info["version"] - 1).info["action"] != "index"
        index = Index.open(output)
        if action == "purge" and frozen:  # it erases the terms that no live row has
            used = {word for text, _ in live.values() for word in text.split()}
            terms = [
                term if term in used else f"\0{column}" for column, term in enumerate(fitted.get_feature_names_out())
            ]
            fitted, idf = reference(["aa"], vocabulary=terms), fitted.idf_
            fitted.idf_ = idf
        if info["version"] > len(history):
            history.append((live, fitted, frozen))
        _assert_equals_a_fit(index, live, fitted, frozen, rng)
        texts_ever |= {text for text, _ in live.values()}
        if action == "purge":
            last_purge, stored = index.version, b"".join(path.read_bytes() for path in output.glob("runs/*/segments/*"))
            dead = texts_ever - {text for text, _ in live.values()}
            assert not [text for text in dead if text.split()[-1].encode() in stored]
        if rng.random() < 0.4:

            def by_command(since):
                result = cli("changes", output, "--since", since, "-o", folder / "changes")
                if result.status:
                    raise UserError(result.stderr)
                return pq.read_table(folder / "changes")

            missed_a_purge = copy.version < last_purge
            assert copy.sync(index, rng.choice([index.changes, by_command])) <= missed_a_purge
    assert cli("verify", output).status == 0


def _assert_equals_a_fit(index, live, fitted, frozen, rng):
    assert sorted(index.ids) == sorted(live)
    assert index.columns["day"].to_pylist() == [live[id][1] for id in index.ids]
    texts = [live[id][0] for id in index.ids]
    assert [term or "" for term in index.vocabulary] == [
        "" if term[0] == "\0" else term for term in fitted.get_feature_names_out()
    ]
    assert_same_matrix(index.to_scipy(), fitted.transform(texts))
    if not frozen:
        assert_equals_sklearn(index, texts)
    row = rng.randrange(len(texts))
    assert index.explain(index.ids[row]).terms == index.explain(text=texts[row]).terms
    scores = (fitted.transform(texts) @ fitted.transform(["w0 w1 é0 é1 단어0 단어1"]).T).toarray().ravel().round(12)
    best = [index.ids[row] for row in (-scores).argsort(kind="stable")[:5] if scores[row]]
    assert [hit["id"] for hit in index.search("w0 w1 é0 é1 단어0 단어1", 5, "cosine")] == best
