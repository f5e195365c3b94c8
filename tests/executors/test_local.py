import csv
import os
import re
import signal
import sys
import threading
import time
from dataclasses import replace
from functools import partial

import psutil
import pytest

from tests.support import TINY, assert_equals_sklearn, made_up_texts, write_parquet
from tfidf_spark import TfidfError, UserError, build_index
from tfidf_spark.executors.local import LocalExecutor
from tfidf_spark.kernels.cores import available_cores
from tfidf_spark.pipeline.build import build
from tfidf_spark.pipeline.request import BuildRequest
from tfidf_spark.progress import Progress, task_reached, task_waiting
from tfidf_spark.work_sizes import WorkSizes


def state_of_the_process():
    process = psutil.Process()
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    files = (process.num_fds(), csv.field_size_limit(), os.getcwd())
    return threading.enumerate(), process.children(), dict(os.environ), list(sys.path), handlers, files


@pytest.mark.parametrize("least_process_bytes", [0, 10**9])
def test_nothing_is_left_in_the_callers_process(tmp_path, monkeypatch, least_process_bytes):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend("")
    (tmp_path / "tokenize.py").write_text("raise SystemExit('not the standard module')")
    texts, sizes = (
        [f"{text} end" for text in made_up_texts(900)],
        replace(TINY, least_process_bytes=least_process_bytes),
    )
    (tmp_path / "a.csv").write_text("\n".join(["text", *texts]))
    build_index("a.csv", "first")  # libraries open what they keep for good
    before = state_of_the_process()
    assert_equals_sklearn(build_index("a.csv", "index", work_sizes=sizes), texts)
    with pytest.raises(UserError, match="no column 'body'"):
        build_index("a.csv", "index", work_sizes=sizes, text_column="body")
    assert state_of_the_process() == before
    assert csv.field_size_limit() == 131072


def endless(_):
    while True:
        task_reached()
        time.sleep(0.01)


@pytest.mark.parametrize(("task", "holds_gil"), [(endless, False), (partial(re.match, "(a*)*b"), True)])
def test_ctrl_c_ends_tasks_that_would_never_end(task, holds_gil):
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it
    timer = threading.Timer(1, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    timer.start()
    with LocalExecutor() as executor:
        with pytest.raises(KeyboardInterrupt):
            executor.map(task, ["a" * 99] * 5, holds_gil)
        assert executor.map(abs, [-1]) == [1]
    timer.join()
    signal.signal(signal.SIGINT, handler)


def test_a_failure_ends_the_other_tasks_and_the_work_beside_them():
    started = threading.Event()

    def failing(_):
        started.wait(5)
        raise UserError("the cause")

    with (
        LocalExecutor() as executor,
        pytest.raises(UserError, match="the cause"),
        executor.meanwhile(lambda: executor.map(lambda _: endless(started.set()), [0])),
    ):
        failing(None) if executor.cores == 1 else executor.map(failing, [0])


def test_a_worker_process_that_dies_is_reported():
    with LocalExecutor() as executor, pytest.raises(TfidfError, match=r"status 9.*--cores"):
        executor.map(os._exit, [9], holds_gil=True)


@pytest.mark.parametrize("options", [{}, {"token_pattern": r"\w+(?:-\w+)*"}])
def test_progress_moves_within_one_task(tmp_path, options):
    class Recorded(Progress):
        def reached(self, share):
            if "count" not in self.seconds:
                shares.append(share)

    shares, corpus = [], write_parquet(tmp_path / "a.parquet", made_up_texts(50_000))
    with LocalExecutor(1, Recorded()) as executor:
        build(BuildRequest(corpus, tmp_path / "index", options), executor, WorkSizes())
    assert shares == sorted(shares)
    assert len({share for share in shares if 0 < share < 1}) > 3


def test_cores_limits_the_tasks_at_once():
    running = set()

    def task(number):
        with task_waiting():
            time.sleep(0.002)
        running.add(number)
        time.sleep(0.01)
        at_once = len(running)
        running.remove(number)
        return at_once

    with LocalExecutor(1) as executor:
        assert executor.map(task, range(9)) == [1] * 9


@pytest.mark.parametrize(
    ("group", "files", "limited"),
    [
        ("0::/", {"cpu.max": "50000 100000"}, True),
        ("0::/pod/job", {"pod/cpu.max": "100000 100000", "pod/job/cpu.max": "max 100000"}, True),
        ("0::/pod/job", {"pod/job/cpu.max": "max 100000", "other/cpu.max": "1 100000"}, False),
        ("3:cpu,cpuacct:/docker/a", {"cpu/cpu.cfs_quota_us": "100000", "cpu/cpu.cfs_period_us": "100000"}, True),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, False),
    ],
)
def test_a_containers_limit_is_found(tmp_path, group, files, limited):
    for name, content in (
        {f"sys/fs/cgroup/{name}": text for name, text in files.items()} | {"proc/self/cgroup": group}
    ).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content + "\n")
    assert available_cores(tmp_path) == (1 if limited else available_cores(tmp_path / "no container"))


def test_a_task_that_waits_for_the_disk_frees_its_core():
    second_has_run = threading.Event()

    def task(number):
        if number:
            second_has_run.set()
            return True
        with task_waiting():
            return second_has_run.wait(60)

    with LocalExecutor(1) as executor:
        assert executor.map(task, [0, 1]) == [True, True]


def test_tasks_take_the_core_in_turn():
    started = []
    with LocalExecutor(1) as executor:
        executor.map(lambda number: started.append(number) or time.sleep(0.02), range(8))
    assert started[-1] == 7
