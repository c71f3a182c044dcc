"""Axes and marks as inline SVG. Colours come from the style sheet, by class."""

import math
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from spamd.evaluation.replay import Floats

_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 450, 20, 272


class Axis(NamedTuple):
    """It runs from the first tick to the last. What lies beyond is drawn on the edge."""

    title: str
    ticks: Sequence[float]
    spell: Callable[[float], str] = "{:,.10g}".format
    warp: Callable[[Floats], Floats] = np.positive

    def place(self, values: ArrayLike, start: float, end: float) -> Floats:
        ends = np.array([self.ticks[0], self.ticks[-1]], float)
        inside = np.clip(np.asarray(values, float), *ends)
        return np.asarray(np.interp(self.warp(inside), self.warp(ends), (start, end)))


def round_ticks(low: float, high: float) -> list[float]:
    """At most seven round numbers that span the range."""
    least = max(high - low, 1) / 5
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * size for size in (1, 2, 5, 10) if power * size >= least)
    first = math.floor(low / step)
    return [n * step for n in range(first, max(math.ceil(high / step), first + 1) + 1)]


def decades(low: float, high: float) -> list[float]:
    first = math.floor(math.log10(low))
    return [10.0**n for n in range(first, max(math.ceil(math.log10(high)), first + 1) + 1)]


def percent(share: float) -> str:
    return f"{100 * share:.6g}%"


class Shape(NamedTuple):
    name: str
    attributes: dict[str, str]
    text: str
    hint: str


class Plot:
    WIDTH, HEIGHT = 480, 320

    def __init__(self, title: str, across: Axis, up: Axis) -> None:
        self._across, self._up = across, up
        self.title, self.shapes = title, list[Shape]()
        for tick in across.ticks:
            x = float(self._x(tick))
            self._add("line", x1=x, x2=x, y1=_TOP, y2=_BOTTOM, class_="grid")
            self._add("text", across.spell(tick), x=x, y=_BOTTOM + 18, text_anchor="middle")
        for tick in up.ticks:
            y = float(self._y(tick))
            self._add("line", x1=_LEFT, x2=_RIGHT, y1=y, y2=y, class_="grid")
            self._add("text", up.spell(tick), x=_LEFT - 6, y=y + 4, text_anchor="end")
        self._add(
            "text", across.title, x=(_LEFT + _RIGHT) / 2, y=self.HEIGHT - 8, text_anchor="middle"
        )
        turned = f"translate(12 {(_TOP + _BOTTOM) // 2}) rotate(-90)"
        self._add("text", up.title, transform=turned, text_anchor="middle")

    def line(self, xs: ArrayLike, ys: ArrayLike, kind: str) -> None:
        pairs = (f"{x:.0f},{y:.0f}" for x, y in zip(self._x(xs), self._y(ys), strict=True))
        # A million messages make no more points than the plot has pixels.
        points = " ".join(pair for pair, _ in groupby(pairs))
        self._add("polyline", points=points, class_=kind)

    def bar(self, left: float, right: float, height: float, kind: str, hint: str) -> None:
        self.bars([left], [right], [height], kind, [hint])

    def bars(
        self, lefts: ArrayLike, rights: ArrayLike, heights: ArrayLike, kind: str, hints: list[str]
    ) -> None:
        corners = np.column_stack((self._x(lefts), self._x(rights), self._y(heights)))
        for (x, end, y), hint in zip(corners.tolist(), hints, strict=True):
            self._add("rect", hint=hint, x=x, y=y, width=end - x, height=_BOTTOM - y, class_=kind)

    def dot(self, x: float, y: float, kind: str, hint: str) -> None:
        cx, cy = float(self._x(x)), float(self._y(y))
        self._add("circle", hint=hint, cx=cx, cy=cy, r=4, class_=kind)

    def rule(self, x: float, kind: str) -> None:
        self.line([x, x], [self._up.ticks[0], self._up.ticks[-1]], f"rule {kind}")

    def _x(self, values: ArrayLike) -> Floats:
        return self._across.place(values, _LEFT, _RIGHT)

    def _y(self, values: ArrayLike) -> Floats:
        return self._up.place(values, _BOTTOM, _TOP)

    def _add(self, name: str, text: str = "", /, hint: str = "", **attributes: str | float) -> None:
        """In an attribute's name, `_` stands for `-`; `class_` is `class`."""
        written = {
            key.rstrip("_").replace("_", "-"): one if isinstance(one, str) else f"{round(one, 1):g}"
            for key, one in attributes.items()
        }
        self.shapes.append(Shape(name, written, text, hint))


class Chart(Struct):
    plot: Plot
    keys: dict[str, str]  # the class of each colour, and its meaning
    caption: str = ""
