import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.support import assert_equals_sklearn, files_in, made_up_texts, write_parquet
from tests.system.processes import Started, fault, run, wait_for
from tfidf_spark import Index
from tfidf_spark.pipeline.count import count_task
from tfidf_spark.pipeline.weigh import weigh_segment
from tfidf_spark.sources.files.source import FileSource
from tfidf_spark.sources.interface import Split
from tfidf_spark.store.files import Workspace
from tfidf_spark.work_sizes import WorkSizes

pytestmark = pytest.mark.system
OLD, MORE = made_up_texts(3000), made_up_texts(3000, 1, 900)
INDEX = ("tfidf-spark", "index", "in", "-o", "index", "--keep-versions", 1)


@pytest.fixture(autouse=True)
def pending_update(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_parquet(tmp_path / "in/a.parquet", OLD)
    assert run(*INDEX).status == 0
    write_parquet(tmp_path / "in/b.parquet", MORE, range(3000, 6000))


@pytest.fixture(params=[(), ("--master", "local[2]")], ids=["local", "on-spark"])
def index(request):
    """The command, on each executor."""
    return (*INDEX, *request.param)


def assert_whole(texts):
    index = Index.open("index")
    assert_equals_sklearn(index, texts)
    assert index.ids == pq.read_table(index.info["vectors"])["id"].to_pylist() == list(range(len(texts)))
    assert run("tfidf-spark", "verify", "index").status == 0


def assert_next_run_succeeds_and_leaves_no_litter():
    assert run(*INDEX).status == 0
    assert_whole(OLD + MORE)
    assert pq.read_table("index/current/vectors").num_rows == 6000
    stored = {Path("index", file.name) for file in Index.open("index").stored.stored_files()}
    assert {path for path in files_in("index/runs") if path in stored or path.parent.name != "changes"} == stored


@pytest.mark.parametrize(
    ("moment", "committed"),
    [
        ("os.link started", False),
        ("os.rename dictionary.arrow", False),
        ("os.rename changes/part", False),
        ("os.rename vocabulary/part", False),
        ("os.rename vectors/part-000001", False),
        ("os.link manifests/", False),
        ("os.rename /current", True),
        ("os.remove 00000001-.*vocabulary", True),
    ],
)
def test_sigkill_at_each_step(index, tmp_path, moment, committed):
    with Started(*index, env=fault(f"pause {moment}", tmp_path / "signals")):
        wait_for(lambda: list(tmp_path.glob("signals/waiting-*")))
    assert_whole(OLD + MORE if committed else OLD)
    assert_next_run_succeeds_and_leaves_no_litter()


def test_a_failing_task(index, tmp_path):
    before = files_in("index")
    failed = run(*index, env=fault("fail os.rename vectors/part", tmp_path / "signals"))
    assert (failed.status, "Input/output error" in failed.stderr, "Traceback" in failed.stderr) == (1, True, False)
    assert files_in("index") == before
    assert_next_run_succeeds_and_leaves_no_litter()


@pytest.mark.parametrize("moment", ["os.rename rows.arrow", "os.rename vectors/part-000001"])
def test_a_task_that_spark_runs_again(tmp_path, moment):
    assert run(*INDEX, "--master", "local[2,2]", env=fault(f"fail-once {moment}", tmp_path / "signals")).status == 0
    assert (tmp_path / "signals/failed").exists()
    assert_whole(OLD + MORE)
    assert_next_run_succeeds_and_leaves_no_litter()


def test_duplicate_attempts_at_once_and_after_the_commit():
    index = Index.open("index")
    stored, workspace = index.stored, Workspace(index.stored.folder, index.stored.manifest.run)

    file = FileSource([os.path.abspath("in")], None).parts[0]

    def attempt(_):
        count_task(FileSource.read_all, index.settings, {}, workspace, WorkSizes(), False, [Split.whole(file)])
        weigh_segment(stored.segments[0], index.model, stored.schema, workspace, "vectors/part-000000.parquet")
        return pq.read_table("index/current/vectors").num_rows

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(attempt, range(12))) == {3000}
    assert_whole(OLD)
    assert_next_run_succeeds_and_leaves_no_litter()


@pytest.mark.parametrize("room", [8_000, 280_000, 450_000])
def test_a_full_disk(index, tmp_path, room):
    used = sum(-(-len(content) // 4096) * 4096 for content in files_in("index/runs").values())
    os.rename("index", "saved")
    os.mkdir("index")
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", f"size={used + room}", "tmpfs", "index"], capture_output=True
    ).returncode:
        pytest.skip("mounting a small disk needs root")
    try:
        shutil.copytree("saved", "index", symlinks=True, dirs_exist_ok=True)
        failed = run(*index)
        assert (failed.status, "No space left" in failed.stderr, "Traceback" in failed.stderr) == (1, True, False), (
            failed
        )
        assert_whole(OLD)
        subprocess.run(["mount", "-o", "remount,size=20m", "index"], check=True)
        assert_next_run_succeeds_and_leaves_no_litter()
    finally:
        subprocess.run(["umount", "--lazy", tmp_path / "index"], check=True)


def test_two_writers_at_the_commit(index, tmp_path):
    paused = fault("pause os.link manifests/", tmp_path / "signals")
    with Started(*index, env=paused) as first, Started(*index, env=paused) as second:
        wait_for(lambda: len(list(tmp_path.glob("signals/waiting-*"))) == 2)
        (tmp_path / "signals/resume").touch()
        winner, loser = sorted([first.result(), second.result()])
    assert (winner.status, loser.status) == (0, 1)
    assert "Another run committed version 2" in loser.stderr
    assert_next_run_succeeds_and_leaves_no_litter()


def test_a_slow_writer_whose_files_the_winner_cleaned_up(index, tmp_path):
    with Started(*index, env=fault("pause os.rename vectors/part", tmp_path / "signals")) as slow:
        wait_for(lambda: list(tmp_path.glob("signals/waiting-*")))
        assert run(*INDEX).status == run(*INDEX, "--full").status == 0
        (tmp_path / "signals/resume").touch()
        assert "Another run committed version 2" in slow.result().stderr
    assert_next_run_succeeds_and_leaves_no_litter()


def test_a_reader_during_a_commit_sees_one_version_whole():
    seen = set()
    with Started(*INDEX, "--keep-versions", 2) as writer:
        for last in (False, True):
            while last or writer.process.poll() is None:
                index = Index.open("index")
                plain = pq.read_table(os.path.realpath("index/current/vectors"))["id"].to_pylist()
                assert plain in (list(range(3000)), list(range(6000)))
                seen.add((index.version, len(index.ids), index.to_scipy().shape[0]))
                if last:
                    break
    assert seen == {(1, 3000, 3000), (2, 6000, 6000)}
