"""A process for each running task, for tasks that would hold the GIL.

The standard process pools import the caller's main script again or fork its threads, and leave a helper process behind.
"""

import contextlib
import os
import pickle
import queue
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import IO, Any

from tfidf_spark.errors import TfidfError
from tfidf_spark.executors.environment import WORKER_ENVIRONMENT
from tfidf_spark.progress import listening_to_task, task_reached

_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class WorkerProcesses:
    def __init__(self) -> None:
        self._all: list[subprocess.Popen[bytes]] = []
        self._idle: list[subprocess.Popen[bytes]] = []
        self._lock, self._killed = threading.Lock(), False

    def call(self, task: Callable[[Any], Any], item: Any) -> Any:
        process = self._idle_process()
        assert process.stdin
        assert process.stdout
        try:
            _send((task, item), process.stdin)
            while (message := pickle.load(process.stdout))[0] == "progress":
                task_reached(message[1])
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            raise TfidfError(
                f"A worker process ended with the status {process.wait()}. If memory ran out, give fewer --cores."
            ) from None
        self._idle.append(process)
        if message[0] == "error":
            raise message[1]
        return message[1]

    def kill(self) -> None:
        with self._lock:
            self._killed = True
            for process in self._all:
                process.kill()

    def close(self) -> None:
        for process in self._all:
            with contextlib.suppress(BrokenPipeError), process:
                pass

    def _idle_process(self) -> "subprocess.Popen[bytes]":
        with self._lock:
            if self._killed:
                raise CancelledError
            if self._idle:
                return self._idle.pop()
            # The working directory comes last, or a file there could stand in for a standard module.
            path = sorted(map(os.path.abspath, sys.path), key=lambda entry: entry == os.getcwd())
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, *path],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={**WORKER_ENVIRONMENT, **os.environ},
                process_group=0,  # Ctrl-C is for the driver alone
            )
            self._all.append(process)
            return process


def serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not pass for an answer
    calls: queue.SimpleQueue[tuple[Callable[[Any], Any], Any]] = queue.SimpleQueue()

    def receive() -> None:
        """Ends the process as soon as the driver is gone, even in the middle of a task."""
        try:
            while True:
                calls.put(pickle.load(sys.stdin.buffer))
        except EOFError:
            pass
        except Exception:
            traceback.print_exc()
        os._exit(1)

    threading.Thread(target=receive, daemon=True).start()
    with listening_to_task(lambda share: _send(("progress", share), answers)):
        while True:
            task, item = calls.get()
            try:
                _send(("result", task(item)), answers)
            except Exception as error:
                if not isinstance(error, TfidfError):
                    error.add_note(traceback.format_exc())
                _send(("error", error), answers)


def _send(message: tuple[Any, Any], pipe: IO[bytes]) -> None:
    pipe.write(pickle.dumps(message, 5))
    pipe.flush()
