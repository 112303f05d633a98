"""Numbers in, the coordinates of a chart out. The template draws it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any, ClassVar

import numpy as np

from tallygram.runtime.arrays import Array

# Okabe and Ito's colours, which colour-blind readers can tell apart. Dashes tell the rest apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222")
_DASHES = ("none", "7 4", "2 3")
_LEFT, _RIGHT, _TOP, _BOTTOM = 66, 436, 36, 316
_MOST_TICKS = 7
_LEGEND_ROW, _SHORT_LABEL, _LONGEST_LABEL = 20, 24, 48


@dataclass(frozen=True)
class Series:
    label: str
    x: Array
    y: Array

    def drawable(self) -> "Series":
        finite = np.isfinite(self.x) & np.isfinite(self.y) & (self.x > 0) & (self.y > 0)
        return Series(self.label, self.x[finite], self.y[finite])


@dataclass(frozen=True)
class Axis:
    low: float  # on the axis's own scale
    high: float
    is_log: bool
    start: float  # in the drawing
    end: float
    values: Sequence[float]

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
    """A few round numbers between two powers of ten."""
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
    """A long path differs from its neighbours at its end."""
    return label if len(label) <= _LONGEST_LABEL else "…" + label[1 - _LONGEST_LABEL :]


@dataclass(frozen=True)
class Drawn:
    label: str
    colour: str
    dashes: str
    points: list[list[float]]
    legend: tuple[int, int]


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    labels: tuple[str, str]  # of the x and y axes
    x: Axis
    y: Axis
    series: list[Drawn]
    is_scatter: bool

    width: ClassVar[int] = _RIGHT + 20

    @property
    def height(self) -> int:
        return self.series[-1].legend[1] + _LEGEND_ROW

    @property
    def file_name(self) -> str:
        return self.title.lower().replace(" ", "-") + ".svg"


def _chart(
    title: str, caption: str, labels: tuple[str, str], series: Sequence[Series], log_x: bool,
    is_scatter: bool,
) -> Chart | None:  # fmt: skip
    if not (shown := [each for each in map(Series.drawable, series) if len(each.x)]):
        return None
    xs, ys = np.concatenate([each.x for each in shown]), np.concatenate([each.y for each in shown])
    if is_scatter:  # One scale for both axes makes the diagonal the line of equality.
        xs = ys = np.concatenate([xs, ys])
    x, y = Axis.over(xs, log_x, _LEFT, _RIGHT), Axis.over(ys, True, _BOTTOM, _TOP)
    columns = 2 if all(len(each.label) <= _SHORT_LABEL for each in shown) else 1
    styles, drawn = cycle((colour, d) for d in _DASHES for colour in _COLOURS), []
    for place, each in enumerate(shown):
        points = np.column_stack([x.place(each.x), y.place(each.y)])
        if is_scatter:  # A dot a pixel at most, so that the page stays small for any test.
            points = np.unique(points.round().astype(np.int64), axis=0)
        row, column = divmod(place, columns)
        legend = 20 + 220 * column, _BOTTOM + 66 + _LEGEND_ROW * row
        drawn.append(Drawn(_clipped(each.label), *next(styles), points.tolist(), legend))
    return Chart(
        title, caption, (_clipped(labels[0]), _clipped(labels[1])), x, y, drawn, is_scatter
    )


def line_chart(
    title: str, caption: str, labels: tuple[str, str], series: Sequence[Series], *, log_x: bool
) -> Chart | None:
    """The y axis is logarithmic. None if no point is finite."""
    return _chart(title, caption, labels, series, log_x, is_scatter=False)


def scatter_chart(
    title: str, caption: str, labels: tuple[str, str], series: Sequence[Series]
) -> Chart | None:
    return _chart(title, caption, labels, series, log_x=True, is_scatter=True)
