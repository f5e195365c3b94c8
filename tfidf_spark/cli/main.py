"""The entry point, and the exit status."""

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from tfidf_spark import __version__
from tfidf_spark.cli import jobs
from tfidf_spark.cli.inspection import explain, info, report, rollback, search, verify
from tfidf_spark.cli.output import say
from tfidf_spark.errors import TfidfError, UserError
from tfidf_spark.spark.unzipped import prefer_installed_pyspark

_JOBS = [jobs.index, jobs.transform, jobs.keywords, jobs.similar, jobs.warm_up]
_WITHOUT_SPARK = [info, explain, search, report, verify, rollback]


@click.group(
    commands=_JOBS + _WITHOUT_SPARK, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120}
)
@click.version_option(__version__)
def commands() -> None:
    """TF-IDF on Spark, with exactly scikit-learn's numbers."""


def run(arguments: Sequence[str]) -> int:
    """0: done. 2: the user's call or data is at fault. 1: anything else."""
    try:
        return commands.main(arguments, "tfidf-spark", standalone_mode=False) or 0
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except click.Abort:
        say("Interrupted.")
        return 1
    except (TfidfError, OSError) as error:
        if "--verbose" in arguments and not isinstance(error, UserError):
            raise
        say(f"Error: {error}")
        return 2 if isinstance(error, UserError) else 1


def main(command: str | None = None) -> NoReturn:
    """`command` is for the spark-submit scripts, each of which stands for one."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's stop cleans up like Ctrl-C
    if isinstance(sys.stdout, io.TextIOWrapper):  # cron's locale may be ASCII
        sys.stdout.reconfigure(errors="backslashreplace")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # we call no BLAS, and its idle threads spin at import
    prefer_installed_pyspark()
    gc.set_threshold(200_000)  # most objects here are libraries, and live to the end
    status = run([*([command] if command else []), *sys.argv[1:]])
    gc.freeze()
    sys.exit(status)
