"""Bar, line and scatter plots as SVG. A value that is not finite is left out."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .drawing import (
    HALF_WIDTH,
    INK,
    MUTED,
    RULE,
    Key,
    Markup,
    canvas,
    colour,
    label,
    legend,
    segment,
    shortened,
    tag,
    text_width,
)


@dataclass(frozen=True)
class _Axis:
    """Round `ticks` that span the data, laid from pixel `start` to pixel `end`."""

    ticks: Sequence[float]
    start: float
    end: float
    log: bool = False

    def place(self, value: float) -> float:
        scale = math.log if self.log else float
        low, high = scale(self.ticks[0]), scale(self.ticks[-1])
        return self.start + (scale(value) - low) / (high - low) * (self.end - self.start)


def bar_plot(
    labels: Sequence[str],
    series: Mapping[str, ArrayLike],
    *,
    intervals: Sequence[tuple[float, float]] = (),
    highlight: Collection[str] | None = None,
    colours: Sequence[str] = (),
    x_label: str = "",
    number_format: str = ",.4g",
    width: int = HALF_WIDTH,
) -> Markup:
    """Horizontal bars: a group for each label, and in it a bar for each series.

    With one series, `intervals` adds whiskers, and labels outside `highlight` turn grey.
    """
    values = np.array(list(series.values()), dtype=np.float64).reshape(len(series), len(labels))
    colours = colours or list(map(colour, range(len(series))))
    entries = [Key(name, fill) for name, fill in zip(series, colours)]
    key, top = legend(entries if len(series) > 1 else [], 0, width)
    thickness = 14 if len(series) == 1 else 10.5
    pitch = thickness * len(series) + (8 if len(series) == 1 else 5.5)
    bottom = top + pitch * len(labels) + 4
    left = max((text_width(shortened(text)) for text in labels), default=0) + 14
    axis = _Axis(_ticks([0, *values.ravel(), *np.ravel(intervals)]), left, width - 48)
    parts = [*key, *_x_grid(axis, top, bottom, x_label)]
    for row, text in enumerate(labels):
        parts.append(label(shortened(text), left - 8, top + pitch * (row + 0.5) + 2, "end"))
        for index, value in enumerate(values[:, row]):
            if not math.isfinite(value):
                continue
            y = top + pitch * (row + 0.5) + 2 + thickness * (index + 0.5 - len(series) / 2)
            fill = colours[index] if highlight is None or text in highlight else MUTED
            start, end = sorted([axis.place(0), axis.place(value)])
            parts.append(segment(start, y, end, y, fill, stroke_width=thickness - 1))
            if len(intervals) and np.isfinite(intervals[row]).all():
                low, high = map(axis.place, intervals[row])
                parts.append(segment(low, y, high, y, INK, stroke_width=1.5))
                end = max(end, high)
            parts.append(label(format(value, number_format), end + 4, y - 0.5, font_size=10))
    return canvas(width, bottom + (38 if x_label else 22), parts)


def line_plot(
    x: ArrayLike,
    series: Mapping[str, ArrayLike],
    *,
    x_label: str = "",
    y_label: str = "",
    log_x: bool = False,
    log_y: bool = False,
    width: int = HALF_WIDTH,
    height: int = 280,
) -> Markup:
    """A line for each series over the same `x`. The first series lies on top."""
    xs = np.asarray(x, dtype=np.float64)
    ys = np.array(list(series.values()), dtype=np.float64).reshape(len(series), len(xs))
    shown = np.isfinite(xs + ys) & ((xs > 0) | (not log_x)) & ((ys > 0) | (not log_y))
    y_ticks = _ticks(ys[shown], log_y)
    left = max(text_width(_tick_text(tick)) for tick in y_ticks) + (30 if y_label else 12)
    across = _Axis(_ticks(xs[shown.any(axis=0)], log_x), left, width - 22, log_x)
    up = _Axis(y_ticks, height - 40, 10, log_y)
    parts = _x_grid(across, up.end, up.start, x_label)
    parts += _y_grid(up, left, across.end, y_label)
    for index in reversed(range(len(series))):
        pairs = zip(xs[shown[index]], ys[index, shown[index]])
        spots = [(across.place(a), up.place(b)) for a, b in pairs]
        path = " ".join(f"{a:.1f},{b:.1f}" for a, b in spots)
        parts.append(
            tag("polyline", points=path, fill="none", stroke=colour(index), stroke_width=2)
        )
        if len(spots) <= 30:
            parts += [tag("circle", cx=a, cy=b, r=3, fill=colour(index)) for a, b in spots]
    entries = [Key(name, colour(index)) for index, name in enumerate(series)]
    key, extra = legend(entries if len(series) > 1 else [], height, width)
    return canvas(width, height + extra, [*parts, *key])


def scatter_plot(
    series: Mapping[str, ArrayLike],
    *,
    x_label: str = "",
    y_label: str = "",
    log: bool = False,
    size: int = 350,
) -> Markup:
    """The pairs (n, 2) of each series, with the line on which the two are equal."""
    pairs = [np.reshape(np.asarray(each, dtype=np.float64), (-1, 2)) for each in series.values()]
    pairs = [each[(np.isfinite(each) & ((each > 0) | (not log))).all(axis=1)] for each in pairs]
    x_ticks, ticks = _ticks(np.vstack(pairs)[:, 0], log), _ticks(np.vstack(pairs), log)
    left = max(text_width(_tick_text(tick)) for tick in ticks) + 30
    across, up = _Axis(x_ticks, left, left + size - 50, log), _Axis(ticks, size - 40, 10, log)
    parts = [*_x_grid(across, up.end, up.start, x_label), *_y_grid(up, left, across.end, y_label)]
    low, high = max(x_ticks[0], ticks[0]), min(x_ticks[-1], ticks[-1])
    ends = across.place(low), up.place(low), across.place(high), up.place(high)
    parts.append(segment(*ends, MUTED))
    for index, dots in enumerate(pairs):
        parts += [
            tag("circle", cx=across.place(x), cy=up.place(y), r=3, fill=colour(index), opacity=0.8)
            for x, y in dots.tolist()
        ]
    key, extra = legend([Key(name, colour(index)) for index, name in enumerate(series)], size, size)
    return canvas(across.end + left / 2, size + extra, [*parts, *key])


def _y_grid(axis: _Axis, left: float, right: float, title: str) -> list[Markup]:
    parts = []
    for tick in axis.ticks:
        parts.append(segment(left, axis.place(tick), right, axis.place(tick), RULE))
        parts.append(label(_tick_text(tick), left - 6, axis.place(tick), "end"))
    middle = -(axis.start + axis.end) / 2
    return [*parts, label(title, middle, 9, "middle", transform="rotate(-90)")]


def _x_grid(axis: _Axis, top: float, bottom: float, title: str) -> list[Markup]:
    parts = [label(title, (axis.start + axis.end) / 2, bottom + 28, "middle")]
    room = (axis.end - axis.start) / (len(axis.ticks) - 1)
    every = math.ceil(max(text_width(_tick_text(tick)) + 4 for tick in axis.ticks) / room)
    for number, tick in enumerate(axis.ticks):
        parts.append(segment(axis.place(tick), top, axis.place(tick), bottom, RULE))
        if not number % every:
            parts.append(label(_tick_text(tick), axis.place(tick), bottom + 11, "middle"))
    return parts


def _ticks(values: ArrayLike, log: bool = False) -> list[float]:
    """Round numbers from at most the least of the finite values to at least the greatest."""
    finite = np.asarray(values, dtype=np.float64)
    finite = finite[np.isfinite(finite)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (1.0, 1.0)
    if log:
        first = math.floor(math.log10(low))
        last = max(math.ceil(math.log10(high)), first + 1)
        return [10.0**power for power in range(first, last + 1)]
    if high - low <= 1e-9 * abs(high):
        low, high = (min(low, 0), max(high, 0)) if high else (0, 1)
    unit = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(unit * size for size in (1, 2, 5, 10) if unit * size * 5.001 >= high - low)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return [step * index for index in range(first, last + 1)]


def _tick_text(tick: float) -> str:
    return f"{tick:,.9g}"
