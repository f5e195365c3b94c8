"""Time whole processes and single calls, and print the comparisons."""

import contextlib
import gc
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

_PEERS_PYTHON = Path(__file__).parents[1] / ".venv-peers/bin/python"  # made by `make bench`
_WAITER = ThreadPoolExecutor(1)


@dataclass(frozen=True)
class Measured:
    seconds: float
    peaks: dict[str, int]  # the most resident bytes at once, of all Python processes and of all JVMs
    stdout: str = ""

    @property
    def memory(self) -> str:
        return ", ".join(f"{role} {peak / 1e9:.2f} GB" for role, peak in sorted(self.peaks.items()))


def cli(*arguments: Any) -> list[str]:
    return [sys.executable, "-m", "tfidf_spark", *map(str, arguments)]


def peer(name: str, source: Path, output: Path, **options: Any) -> list[str]:
    python = str(_PEERS_PYTHON) if name.startswith("matching.") else sys.executable
    return [python, "-m", "benchmarks.peers", name, str(source), str(output), json.dumps(options)]


def remove(path: Path) -> Path:
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    return path


def process(
    command: list[str], output: Path | None = None, repeats: int = 1, status: int = 0, **options: Any
) -> Measured:
    """The quickest of some runs, each with `output` removed first."""
    runs = []
    for _ in range(repeats):
        if output:
            remove(output)
        runs.append(_run(command, status, options))
    return min(runs, key=lambda run: run.seconds)


def _run(command: list[str], status: int, options: dict[str, Any]) -> Measured:
    peaks: Counter[str] = Counter()
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        start = time.perf_counter()
        main = subprocess.Popen(command, stdout=stdout, stderr=stderr, **options)
        tree, ended = psutil.Process(main.pid), _WAITER.submit(main.wait)
        while True:
            with contextlib.suppress(TimeoutError):
                ended.result(0.2)  # unlike a wait with a timeout, this does not poll
                break
            now: Counter[str] = Counter()
            members = []
            with contextlib.suppress(psutil.Error):  # it may have ended just now
                members = [tree, *tree.children(recursive=True)]
            for member in members:
                with contextlib.suppress(psutil.Error):
                    now["JVM" if member.name() == "java" else "Python"] += member.memory_info().rss
            peaks |= now
        seconds = time.perf_counter() - start
        stdout.seek(0), stderr.seek(0)
        if main.returncode != status:
            raise SystemExit(f"{' '.join(command)} ended with {main.returncode}:\n{stderr.read()[-3000:]}")
        return Measured(seconds, peaks, stdout.read())


def call(function: Callable[[], Any], repeats: int = 3) -> Measured:
    times = []
    for _ in range(repeats):
        gc.collect()
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
        del result
    return Measured(min(times), {})


def print_header() -> None:
    print(
        "| Case | Ours, s | Beside | Theirs, s | Theirs / ours | Peak memory |\n|---|--:|---|--:|--:|---|", flush=True
    )


def print_row(case: str, ours: Measured, name: str = "", theirs: Measured | None = None) -> None:
    compared = f"{theirs.seconds:.3g} | {theirs.seconds / ours.seconds:.2f}" if theirs else " | "
    memory = " against ".join(filter(None, [ours.memory, theirs and theirs.memory]))
    print(f"| {case} | {ours.seconds:.3g} | {name} | {compared} | {memory} |", flush=True)
