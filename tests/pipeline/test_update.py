import os
import random
from dataclasses import replace
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.support import (
    EXAMPLE,
    TINY,
    assert_equals_sklearn,
    assert_same_matrix,
    files_in,
    flip_a_bit,
    made_up_texts,
    reference,
    write_parquet,
)
from tfidf_spark import Index, TfidfError, UserError, build_index
from tfidf_spark.store.repository import Repository
from tfidf_spark.store.verification import verify

pytestmark = pytest.mark.usefixtures("executor")


def changes_of(info):
    return {row["id"]: row["change"] for row in pq.read_table(info["changes"]).to_pylist()}


def expected_changes(before, after):
    old, new = ({id: sorted(text for other, text in rows if other == id) for id, _ in rows} for rows in (before, after))
    differing = (id for id in old | new if old.get(id) != new.get(id))
    return {id: "added" if id not in old else "removed" if id not in new else "changed" for id in differing}


@pytest.mark.parametrize("seed", range(3))
def test_any_sequence_of_changes_equals_a_fresh_fit(cli, tmp_path, seed):
    rng, corpus, output = random.Random(seed), tmp_path / "in", tmp_path / "index"
    files, options, history = {}, {}, []  # history: (rows, options, fitted vectorizer) of each version

    def write(name, rows):
        files[name] = rows
        write_parquet(corpus / name, [text for _, text in rows], [id for id, _ in rows], 10)

    def add():
        first = rng.randrange(1500)  # ids sometimes repeat
        write(
            f"{rng.random():.6f}.parquet", list(enumerate(made_up_texts(rng.choice([2, 30, 120]), rng.random()), first))
        )

    for _ in range(5):
        add()
    actions = ["add", "add", "edit", "edit", "delete", "rename", "prune", "analyze", "freeze", "freeze", "rollback"] * 2
    for action in ["add", *rng.sample(actions, len(actions))]:
        name, given = rng.choice(sorted(files)), {}
        if action == "add":
            add()
        elif action == "edit":
            write(name, [(files[name][0][0], f"edited{rng.random()}"), *files[name][2:]])
        elif action in ("delete", "rename"):
            (corpus / name).unlink()
            rows = files.pop(name)
            if action == "rename":
                write(f"{rng.random():.6f}.parquet", rows)
        elif action == "freeze":
            given = {"freeze": not options.get("freeze")}
        elif not options.get("freeze") and action != "rollback":
            given = (
                {"min_df": 3 - options.get("min_df", 1)}
                if action == "prune"
                else {"ngram_range": (1, 3 - options.get("ngram_range", (1, 1))[1])}
            )

        if action == "rollback" and len(history) > 1:
            info = cli("rollback", output, "--json").json
            frozen, (rows, options, fitted) = options.get("freeze"), history[-2]
            options = options | {"freeze": frozen or options.get("freeze")}
        else:
            options = options | given
            info = build_index(corpus, output, work_sizes=TINY, allow_shrink=True, **given).info
            rows = [row for name in sorted(files) for row in files[name]]
            model_options = {name: value for name, value in options.items() if name != "freeze"}
            fitted = history[-1][2] if options.get("freeze") else reference([text for _, text in rows], **model_options)
        if info["version"] > len(history):
            assert changes_of(info) == expected_changes(history[-1][0] if history else [], rows), action
            history.append((rows, options, fitted))
        index = Index.open(output)
        assert index.ids == [id for id, _ in rows]
        assert info["repeated_ids"] == len(rows) - len(dict(rows))
        assert_equals_sklearn(index, [text for _, text in rows], fitted)
        assert pq.read_table(output / "current/vectors")["id"].to_pylist() == index.ids
    assert list(verify(Repository(index.stored.folder)).values()) == [[], [], []]


@pytest.fixture
def corpus(tmp_path):
    for number, text in enumerate(EXAMPLE):
        write_parquet(tmp_path / f"in/{number}.parquet", [text], [f"doc-{number}"])
    return tmp_path / "in"


def test_only_what_changed_is_read(corpus, tmp_path):
    def run(**options):
        info = build_index(corpus, tmp_path / "index", **options).info
        return info["version"], info["files_read"], info["files_reused"], info["changed_options"]

    assert run() == (1, 3, 0, [])
    assert run() == (1, 0, 3, [])
    assert run(min_df=2, norm="l1") == (2, 0, 3, ["min_df", "norm"])
    assert run(lowercase=False) == (3, 3, 0, ["lowercase"])
    assert run(full=True) == (4, 3, 0, [])
    before = (corpus / "1.parquet").stat()
    write_parquet(corpus / "1.parquet", [EXAMPLE[1].replace("home", "dome")], ["doc-1"])
    os.utime(corpus / "1.parquet", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (corpus / "1.parquet").stat().st_size == before.st_size
    assert run() == (5, 1, 2, [])


def test_a_frozen_model_is_remembered_and_weighs_only_new_documents(corpus, tmp_path):
    first = build_index(corpus, tmp_path / "index", freeze=True)
    write_parquet(corpus / "3.parquet", ["home unheard"], ["doc-3"])
    second = build_index(corpus, tmp_path / "index")
    assert second.model_id == first.model_id
    assert Path(second.info["vectors"], "part-000000.parquet").samefile(
        Path(first.info["vectors"], "part-000000.parquet")
    )
    assert second.info["notes"] == [
        "The model is frozen. Outside its vocabulary are 3.8% of all tokens, and 50.0% of those in the new documents."
    ]
    with pytest.raises(UserError, match=r"frozen.*--min-df"):
        build_index(corpus, tmp_path / "index", min_df=2)
    assert any("model changed" in note for note in build_index(corpus, tmp_path / "index", freeze=False).info["notes"])


@pytest.mark.parametrize("freeze", [False, True])
@pytest.mark.parametrize("in_one_run", [False, True])
def test_purge_leaves_no_trace(tmp_path, freeze, in_one_run):
    paths = [tmp_path / name for name in ("a.md", "b.md", "confidential.md", "d.md")]
    for path, text in zip(paths, [*EXAMPLE[:2], "my xylophonist", EXAMPLE[2]], strict=True):
        path.write_text(text)

    def traces():
        contents = list(files_in(tmp_path / "index").values())
        contents += [
            str(pq.ParquetFile(path).read().to_pylist()).encode() for path in (tmp_path / "index").rglob("*.parquet")
        ]
        return {word for word in (b"confidential", b"xylophonist") for content in contents if word in content}

    first = build_index(paths, tmp_path / "index", freeze=freeze)
    vocabulary, vectors = first.vocabulary, first.to_scipy()
    first.search("xylophonist")
    del paths[2]
    if not in_one_run:
        build_index(paths, tmp_path / "index")
    assert len(traces()) == 2
    index = build_index(paths, tmp_path / "index", purge=True)
    assert not traces()
    assert index.info["drift"]["changes_complete"] != in_one_run
    if freeze:
        assert index.vocabulary == [None if term == "xylophonist" else term for term in vocabulary]
        for matrix in (index.to_scipy(), index.transform(EXAMPLE), index.to_sklearn().transform(EXAMPLE)):
            assert_same_matrix(matrix, vectors[[0, 1, 3]])
    else:
        assert_equals_sklearn(index, EXAMPLE)


def test_shrinking_needs_consent(corpus, tmp_path):
    build_index(corpus, tmp_path / "index")
    before = files_in(tmp_path / "index")
    with pytest.raises(UserError, match=r"from 3 to 1 documents.*--allow-shrink"):
        build_index(corpus / "0.parquet", tmp_path / "index")
    assert files_in(tmp_path / "index") == before
    assert len(build_index(corpus / "0.parquet", tmp_path / "index", allow_shrink=True)) == 1


@pytest.mark.parametrize(
    "pattern", ["*.counts.arrow", "*.dictionary.arrow", "*.rows.arrow", "segments.parquet", "inputs.parquet"]
)
@pytest.mark.parametrize("harm", [flip_a_bit, Path.unlink])
def test_damage_is_noticed_and_rebuilt(cli, corpus, tmp_path, pattern, harm):
    build_index(corpus, tmp_path / "index", keep_versions=1)
    harm(damaged := next((tmp_path / "index").rglob(pattern)))
    checked = cli("verify", tmp_path / "index")
    assert (checked.status, damaged.name in checked.stdout) == (1, True)
    write_parquet(corpus / "3.parquet", ["one more"], ["doc-3"])
    index = build_index(corpus, tmp_path / "index")
    assert index.info["files_read"] == 4
    assert_equals_sklearn(index, [*EXAMPLE, "one more"])
    assert cli("verify", tmp_path / "index").status == 0


def test_damaged_vectors_are_not_carried_into_a_frozen_update(cli, corpus, tmp_path):
    build_index(corpus, tmp_path / "index", freeze=True, keep_versions=1)
    flip_a_bit(tmp_path / "index/current/vectors/part-000000.parquet")
    write_parquet(corpus / "3.parquet", ["home"], ["doc-3"])
    assert_equals_sklearn(build_index(corpus, tmp_path / "index"), [*EXAMPLE, "home"], reference(EXAMPLE))


def test_lost_word_lists_can_be_given_again(corpus, tmp_path):
    build_index(corpus, tmp_path / "index", stop_words=["my"])
    flip_a_bit(tmp_path / "index/current/word_lists.json")
    with pytest.raises(TfidfError, match=r"--stop-words\) again"):
        build_index(corpus, tmp_path / "index")
    assert_equals_sklearn(build_index(corpus, tmp_path / "index", stop_words=None), EXAMPLE)


def test_types_narrow_again_when_the_file_that_widened_them_goes(tmp_path):
    write_parquet(tmp_path / "in/a.parquet", EXAMPLE, k=[1, 2, 3])
    (tmp_path / "in/b.csv").write_text("id,text,k\nx,home,y\n")
    assert build_index(tmp_path / "in/*", tmp_path / "index", keep="k").ids == ["0", "1", "2", "x"]
    (tmp_path / "in/b.csv").unlink()
    index = build_index(tmp_path / "in", tmp_path / "index")
    assert index.columns.to_pydict() == {"id": [0, 1, 2], "k": [1, 2, 3]}
    assert not index.info["drift"]["changes_complete"]


def test_a_rollback_neither_thaws_nor_expires(cli, corpus, tmp_path):
    build_index(corpus, tmp_path / "index", keep_versions=1)
    build_index(corpus, tmp_path / "index", keep_versions=5, freeze=True)
    assert cli("rollback", tmp_path / "index", "--json").json["settings"]["freeze"]
    assert cli("rollback", tmp_path / "index", "--json").json["action"] == "rollback to 2"


def test_versions_expire_and_clean_up_spares_what_is_not_dead(corpus, tmp_path):
    output = tmp_path / "index"
    oldest = build_index(corpus, output, keep_versions=2)
    dead, live = (output / f"runs/{number:08}-{'a' * 12}/started" for number in (2, 9))
    foreign = [output / "notes.txt", Path(oldest.info["vectors"], "mine.txt")]
    for path in (dead, live, *foreign):
        path.parent.mkdir(exist_ok=True)
        path.touch()
    build_index(corpus, output, full=True)
    assert_equals_sklearn(Index.open(output, version=1), EXAMPLE)
    build_index(corpus, output, full=True)
    assert [path.exists() for path in (dead.parent, live, *foreign)] == [False, True, True, True]
    with pytest.raises(UserError, match=r"Version 1 .* has expired"):
        oldest.to_scipy()
    (output / "current").unlink()
    assert build_index(corpus, output).version == 3
    assert pq.read_table(output / "current/vectors").num_rows == 3


def test_daily_segments_are_compacted(tmp_path):
    texts, most = [f"day{day} news" for day in range(10)], 0
    for day, text in enumerate(texts):
        write_parquet(tmp_path / f"in/{day}.parquet", [text], [day])
        index = build_index(tmp_path / "in", tmp_path / "index", work_sizes=replace(TINY, task_bytes=10**6))
        assert (index.info["files_read"], changes_of(index.info)) == (1, {day: "added"})
        most = max(most, index.info["segments"])
    assert most == TINY.small_segments
    assert_equals_sklearn(index, texts)
