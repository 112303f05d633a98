"""Numbers in, the coordinates of a chart out. The template draws it."""

import math
from collections.abc import Iterable, Sequence
from itertools import cycle, product
from typing import Any, NamedTuple

import numpy as np

from tallygram.runtime.arrays import Array

Chart = dict[str, Any]  # what chart.svg draws

# Okabe and Ito's colours, which colour-blind readers can tell apart. Dashes tell the rest apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222")
_DASHES = ("none", "7 4", "2 3")
_LEFT, _RIGHT, _TOP, _BOTTOM = 66, 436, 36, 316
_MOST_TICKS = 7
_LEGEND_ROW, _SHORT_LABEL, _LONGEST_LABEL = 20, 24, 48


class Axis(NamedTuple):
    low: float  # the least value shown, or its log10 if the axis is logarithmic
    high: float
    is_log: bool
    start: float  # the pixel at which the axis starts
    end: float
    values: Sequence[float]  # those that get a tick

    @staticmethod
    def over(values: Array, is_log: bool, start: float, end: float) -> "Axis":
        scaled = np.log10(values) if is_log else values
        margin = max(0.05 * float(np.ptp(scaled)), 0.02)
        low, high = float(scaled.min()) - margin, float(scaled.max()) + margin
        if is_log:
            return Axis(low, high, True, start, end, _round_values(low, high))
        whole = range(math.ceil(low), math.floor(high) + 1)
        return Axis(low, high, False, start, end, whole[:: 1 + len(whole) // 12])

    def place(self, values: Any) -> Array:
        share = ((np.log10(values) if self.is_log else values) - self.low) / (self.high - self.low)
        return np.round(self.start + share * (self.end - self.start), 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        return [(float(self.place(value)), _short(value)) for value in self.values]


def _round_values(low: float, high: float) -> list[float]:
    """A few round numbers from 10^low to 10^high, for the ticks of a logarithmic axis."""
    if high - low < 0.7:
        first, last = 10.0**low, 10.0**high
        unit = 10.0 ** math.floor(math.log10((last - first) / _MOST_TICKS))
        step = next(m * unit for m in (1, 2, 5, 10) if (last - first) / (m * unit) < _MOST_TICKS)
        return [step * n for n in range(math.ceil(first / step), math.floor(last / step) + 1)]
    powers = range(math.floor(low), min(math.ceil(high), 308))
    for leading in ((1, 2, 5), (1, 3), (1,)):
        values = [d * 10.0**p for p in powers for d in leading if low <= p + math.log10(d) <= high]
        if len(values) <= _MOST_TICKS:
            break
    return values[:: math.ceil(len(values) / _MOST_TICKS)]


def _short(value: float) -> str:
    for size, suffix in ((1e6, "M"), (1e3, "k")):
        if size <= value < 1e3 * size:
            return f"{value / size:.4g}{suffix}"
    return f"{value:.4g}"


def _clipped(label: str) -> str:
    """Keep the end of a long label, because that is where similar names differ."""
    return label if len(label) <= _LONGEST_LABEL else "…" + label[1 - _LONGEST_LABEL :]


def chart(
    title: str,
    caption: str,
    labels: Iterable[str],
    series: Iterable[tuple[str, Any]],
    log_x: bool = True,
    is_scatter: bool = False,
) -> Chart | None:
    """`labels` are those of the x and y axes. A series is a label and its points, a row each.

    The y axis is logarithmic. Points that such an axis cannot show are left out, and if none is
    left there is no chart.
    """
    shown = []
    for label, points in series:
        if (is_drawable := np.all(np.isfinite(points) & np.greater(points, 0), axis=1)).any():
            shown.append((label, np.array(points)[is_drawable]))
    if not shown:
        return None
    xs, ys = every_value = np.concatenate([points for _, points in shown]).T
    if is_scatter:  # One scale for both axes makes the diagonal the line of equality.
        xs = ys = every_value
    x, y = Axis.over(xs, log_x, _LEFT, _RIGHT), Axis.over(ys, True, _BOTTOM, _TOP)
    columns = 2 if all(len(label) <= _SHORT_LABEL for label, _ in shown) else 1
    styles, drawn = cycle(product(_DASHES, _COLOURS)), []
    for number, (label, points) in enumerate(shown):
        pixels = np.column_stack([x.place(points[:, 0]), y.place(points[:, 1])])
        if is_scatter:  # At most one dot for each pixel keeps the page small for any test.
            pixels = np.unique(pixels.round().astype(int), axis=0)
        row, column = divmod(number, columns)
        legend = 20 + 220 * column, _BOTTOM + 66 + _LEGEND_ROW * row
        drawn.append((_clipped(label), *next(styles), pixels.tolist(), legend))
    return {
        "title": title,
        "caption": caption,
        "labels": list(map(_clipped, labels)),
        "x": x,
        "y": y,
        "series": drawn,
        "is_scatter": is_scatter,
        "width": _RIGHT + 20,
        "height": legend[1] + _LEGEND_ROW,
    }
