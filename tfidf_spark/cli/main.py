"""The entry point, and the exit status."""

import gc
import io
import os
import signal
import sys
import time
from collections.abc import Sequence
from types import FrameType
from typing import NoReturn

import click

from tfidf_spark import __version__
from tfidf_spark.cli import jobs
from tfidf_spark.cli.inspection import explain, info, report, rollback, verify
from tfidf_spark.cli.output import say
from tfidf_spark.cli.search import search
from tfidf_spark.errors import TfidfError, UserError
from tfidf_spark.executors.environment import tune_own_process

_COMMANDS = [
    jobs.index, jobs.transform, jobs.keywords, jobs.similar, jobs.duplicates, jobs.changes, jobs.warm_up,
    info, explain, search, report, verify, rollback,
]  # fmt: skip
_SECONDS_TO_CLEAN_UP = 10


@click.group(
    commands=_COMMANDS,
    epilog="Start with: tfidf-spark index articles --output index",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
@click.version_option(__version__)
def commands() -> None:
    """TF-IDF on Spark or on one machine, with exactly scikit-learn's numbers."""


class _Interrupts:
    """A scheduler's SIGTERM cleans up like Ctrl-C. More signals cannot disturb that, unless it takes too long."""

    first: float | None = None

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if self.first is None:
            self.first = time.monotonic()
            raise KeyboardInterrupt
        if time.monotonic() - self.first > _SECONDS_TO_CLEAN_UP:
            os._exit(1)


def run(arguments: Sequence[str], interrupts: _Interrupts | None = None) -> int:
    """0: done. 2: the user's call or data is at fault. 1: anything else."""
    try:
        return commands.main(arguments, "tfidf-spark", standalone_mode=False) or 0
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except (Exception, KeyboardInterrupt) as error:
        # A library that is interrupted may raise any error in its place.
        if isinstance(error, click.Abort | KeyboardInterrupt) or (interrupts and interrupts.first):
            say("Interrupted.")
            return 1
        if not isinstance(error, UserError) and (
            "--verbose" in arguments or not isinstance(error, TfidfError | OSError)
        ):
            raise
        say(f"Error: {error}")
        return 2 if isinstance(error, UserError) else 1


def main(command: str | None = None) -> NoReturn:
    """`command` is for the spark-submit scripts, each of which stands for one."""
    interrupts = _Interrupts()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupts)
    if isinstance(sys.stdout, io.TextIOWrapper):  # cron's locale may be ASCII
        sys.stdout.reconfigure(errors="backslashreplace")
    tune_own_process()
    gc.set_threshold(200_000)  # most objects here are libraries, and live to the end
    status = run([*([command] if command else []), *sys.argv[1:]], interrupts)
    if interrupts.first:  # Python drops its handlers as it exits, and a further signal would then set the status
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        signal.alarm(_SECONDS_TO_CLEAN_UP)
    gc.freeze()
    sys.exit(status)
