"""Carry our errors from a task to the driver.

A task that raised one would be tried again, and Spark would log its stack each time. So the task succeeds, with the
error as its result. An accumulator tells the driver early, so that it can stop the other tasks. Spark Connect has none,
but its log is out of sight, so there the task does fail.
"""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, cast

from tfidf_spark.errors import DamagedFileError, TfidfError, UserError
from tfidf_spark.executors.environment import freeze_libraries
from tfidf_spark.executors.spark.stages import Pairs, Stage

if TYPE_CHECKING:
    from pyspark import SparkContext

_MARK = "tfidf-spark-error:"
_CLASSES = {kind.__name__: kind for kind in (TfidfError, UserError, DamagedFileError)}


class Failures:
    """Collects the errors of one Spark job's tasks, and raises the first on the driver."""

    def __init__(self, context: "SparkContext | None") -> None:
        self._alarm: Any = context.accumulator(None, _KeepFirst()) if context else None  # type: ignore[arg-type]

    @property
    def first(self) -> TfidfError | None:
        return cast(TfidfError | None, self._alarm and self._alarm.value)

    def guard(self, stage: Stage, shuffled: bool = False) -> Stage:
        def guarded(number: int, given: Any) -> Pairs:
            freeze_libraries()
            try:
                yield from stage(number, self.checked(given) if shuffled else given)
            except TfidfError as error:
                if not self._alarm:
                    raise _marked(error) from None
                self._alarm.add(error)
                yield number, error
            except OSError as error:  # which may pass when Spark tries again
                raise _marked(TfidfError(f"A task failed: {error}")) from error

        return guarded

    @staticmethod
    def checked(values: Iterable[Any]) -> Iterator[Any]:
        for value in values:
            if isinstance(value, TfidfError):
                raise value
            yield value

    @contextlib.contextmanager
    def on_driver(self) -> Iterator[None]:
        try:
            with _explained():
                yield
        except Exception:
            if not self.first:
                raise
        if self.first:  # any later error may only follow from it
            raise self.first


class _KeepFirst:
    def zero(self, _: Any) -> None:
        return None

    def addInPlace(self, earlier: Any, later: Any) -> Any:
        return earlier or later


def _marked(error: TfidfError) -> RuntimeError:
    return RuntimeError(f"{error} [{_MARK}{json.dumps([type(error).__name__, error.args[0]]).encode().hex()}]")


@contextlib.contextmanager
def _explained() -> Iterator[None]:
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
