"""The report's charts, as SVG. They show numbers only: no text of the user's passes through here."""

import io
from collections.abc import Sequence

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from tfidf_spark.kernels.jit import Array

_MOST_BARS = 50
_STYLE = {
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.edgecolor": "#888",
}


def bars(labels: Sequence[str], values: Sequence[float], x_title: str, y_title: str, log: bool = False) -> str:
    with rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure((5.4, 2.9), layout="constrained")
        axes = figure.subplots()
        axes.bar(range(len(values)), values, color="#3366a8", log=log and max(values) > 100)
        step = len(labels) * (max(map(len, labels)) + 2) // 70 + 1  # so that no two labels touch
        axes.set_xticks(range(0, len(labels), step), labels[::step])
        axes.set(xlabel=x_title, ylabel=y_title)
        axes.yaxis.set_major_formatter(EngFormatter(sep="") if max(values) >= 1000 else "{x:g}")
        axes.grid(axis="y", color="#e4e4e4")
        image = io.StringIO()
        figure.savefig(image, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    return image.getvalue()[image.getvalue().index("<svg") :]


def histogram(counts: Array, x_title: str, y_title: str) -> str:
    """counts[n] is for the value n. The highest hundredth shares the last bar."""
    last = int(np.searchsorted(np.cumsum(counts), 0.99 * counts.sum()))
    starts = np.arange(0, last + 1, last // _MOST_BARS + 1)
    return bars(
        [f"{start:,}" for start in starts], np.add.reduceat(counts, starts).tolist(), f"{x_title}, from", y_title
    )


def log_histogram(values: Array, x_title: str, y_title: str) -> str:
    """Two bars for each doubling."""
    starts = np.unique(np.rint(2 ** (np.arange(2 * int(values.max(initial=1)).bit_length()) / 2)).astype(np.int64))
    counts = np.histogram(values, [*starts, np.inf])[0]
    return bars([f"{start:,}" for start in starts], counts.tolist(), f"{x_title}, from", y_title, log=True)
