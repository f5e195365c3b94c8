"""What the terminal shows. Users' text passes through `printable`, and never through markup."""

import contextlib
import json
import logging
import math
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TextIO

from tfidf_spark.progress import Progress


def printable(value: Any) -> str:
    """Control characters are spelled out, so that a document cannot move the cursor or forge a line."""
    if isinstance(value, float):
        return f"{value:.8f}"
    return "".join(c if c.isprintable() or c in "\u200c\u200d" else ascii(c)[1:-1] for c in str(value))


def say(message: str) -> None:
    print(fitted(message, stream=sys.stderr), file=sys.stderr)


def fitted(value: Any, label: str = "", stream: TextIO | None = None) -> str:
    """Printable and, on a terminal, broken between words. Further lines start below the end of the label."""
    if not (width := _terminal_width(stream or sys.stdout)):
        return label + printable(value)
    options: dict[str, Any] = {"break_long_words": False, "break_on_hyphens": False}
    return (
        textwrap.fill(printable(value), width, initial_indent=label, subsequent_indent=" " * len(label), **options)
        or label
    )


def _terminal_width(stream: TextIO) -> int | None:
    return shutil.get_terminal_size().columns if stream.isatty() else None


def print_json(value: Any) -> None:
    print(json.dumps(_finite(value), indent=2, default=str))


def print_fields(fields: Mapping[str, Any]) -> None:
    width = max(map(len, fields))
    for name, value in fields.items():
        print(fitted(f"{value:,}" if type(value) is int else value, f"{printable(name):{width}}  "))


def print_table(headers: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    from rich.cells import cell_len

    values = [list(row) for row in rows]
    numeric = [any(isinstance(row[column], int | float) for row in values) for column in range(len(headers))]
    cells = [[printable(value) for value in row] for row in [list(headers), *values]]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    if sum(widths) + 2 * len(widths) - 2 > (_terminal_width(sys.stdout) or math.inf):
        for row in cells[1:]:  # one below the other
            print_fields(dict(zip(cells[0], row, strict=True)))
            print()
        return
    for row in cells:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        aligned = (gap + cell if right else cell + gap for cell, gap, right in zip(row, gaps, numeric, strict=True))
        print("  ".join(aligned).rstrip())


def describe_new_documents(version: Mapping[str, Any]) -> str:
    """The new documents' shares of empty rows and unknown tokens, beside those of the whole index."""

    settings = version["settings"]
    knows_all_terms = settings["hash_features"] or not (settings["freeze"] or version["unknown_tokens"])

    def shares(figures: Mapping[str, int]) -> str:
        empty = f"{figures['empty_documents'] / max(figures['documents'], 1):.1%} empty"
        unknown = f"{figures['unknown_tokens'] / max(figures['tokens'], 1):.1%} unknown tokens"
        return empty if knows_all_terms else f"{empty}, {unknown}"

    new = version["new_documents"]
    return f"{new['documents']:,}: {shares(new)} (all: {shares(version)})" if new["documents"] else "0"


@contextlib.contextmanager
def reporting(verbose: bool) -> Iterator[Progress]:
    """A bar on a terminal, log lines otherwise."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    log = logging.getLogger("tfidf_spark")
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    silence = logging.NullHandler()  # or py4j's first complaint would set up the root logger, and print its traceback
    if not verbose:
        logging.root.addHandler(silence)
    try:
        yield _Bar() if sys.stderr.isatty() and not verbose else Progress()
    finally:
        log.removeHandler(handler)
        logging.root.removeHandler(silence)


class _Bar(Progress):
    is_drawn = True

    def __init__(self) -> None:
        from rich import console, progress

        super().__init__()
        columns = (
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
        )
        self._display = progress.Progress(
            *columns, console=console.Console(stderr=True), transient=True, refresh_per_second=4
        )

    @contextlib.contextmanager
    def showing(self, title: str) -> Iterator[None]:
        task = self._display.add_task(title, total=None)
        self._display.start()
        try:
            yield
        finally:
            self._display.remove_task(task)
            if not self._display.tasks:
                self._display.stop()

    def reached(self, share: float) -> None:
        for task in self._display.task_ids[-1:]:
            self._display.update(task, completed=share, total=1)


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, dict):
        return {key: _finite(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(member) for member in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
