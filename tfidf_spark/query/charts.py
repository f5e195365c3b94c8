"""The report's charts, as SVG. They show numbers only: no text of the user's passes through here."""

import io
from collections.abc import Sequence

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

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
        crowded = len(labels) * max(map(len, labels)) > 55
        axes.set_xticks(range(len(labels)), labels, rotation=45 * crowded, ha="right" if crowded else "center")
        axes.set(xlabel=x_title, ylabel=y_title)
        axes.yaxis.set_major_formatter(EngFormatter(sep="") if max(values) >= 1000 else "{x:g}")
        axes.grid(axis="y", color="#e4e4e4")
        image = io.StringIO()
        figure.savefig(image, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    return image.getvalue()[image.getvalue().index("<svg") :]


def doubling_bars(counts: Sequence[int], x_title: str, y_title: str, log: bool = False) -> str:
    """counts[n] is for the values of n bits."""
    first = next(bits for bits, count in enumerate(counts) if count)
    labels = [str(bits) if bits < 2 else f"{2 ** (bits - 1):,}+" for bits in range(first, len(counts))]
    return bars(labels, counts[first:], x_title, y_title, log)
