"""Carry our errors from a task to the driver, through Spark's tracebacks."""

import contextlib
import gc
import json
import re
from collections.abc import Iterator

from tfidf_spark.errors import DamagedFileError, TfidfError, UserError

_MARK = "tfidf-spark-error:"
_CLASSES = {kind.__name__: kind for kind in (TfidfError, UserError, DamagedFileError)}


@contextlib.contextmanager
def in_task() -> Iterator[None]:
    if not gc.get_freeze_count():
        # Spark collects garbage after every task, and a pass over the libraries' objects takes a tenth of a second.
        gc.freeze()
    try:
        yield
    except (TfidfError, OSError) as error:
        known = isinstance(error, TfidfError)
        described = [type(error).__name__, error.args[0]] if known else ["TfidfError", f"A task failed: {error}"]
        raise RuntimeError(f"{error} [{_MARK}{json.dumps(described).encode().hex()}]") from error


@contextlib.contextmanager
def on_driver() -> Iterator[None]:
    try:
        yield
    except TfidfError:
        raise
    except Exception as error:
        text = str(error)
        if found := re.search(rf"{_MARK}([0-9a-f]+)\]", text):
            kind, argument = json.loads(bytes.fromhex(found[1]))
            raise _CLASSES[kind](argument) from None
        if found := re.search(r"ModuleNotFoundError: No module named '(\w+)", text):
            raise UserError(
                f"The executors cannot import {found[1]}. Install tfidf-spark there, or ship it with the files "
                "that `make dist` builds (--py-files or --archives)."
            ) from None
        if "Job aborted" in text:
            causes = re.findall(r"^\w[\w.]*(?:Error|Exception): .*", text, re.MULTILINE) or [text]
            raise TfidfError(f"A Spark job failed: {causes[-1][:500]} Run with --verbose for Spark's log.") from error
        raise
