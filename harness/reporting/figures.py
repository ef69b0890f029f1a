"""Figures as SVG, with the same bytes on every machine that has the same matplotlib."""

import io
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import numpy as np

from harness.reporting.document import printable

Point = tuple[float, float]

# Text stays text, measured in the font that matplotlib bundles. Ids come from the salt, not from chance.
_STYLE = {
    "svg.hashsalt": "harness",
    "svg.fonttype": "none",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": 9,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
}
# Okabe and Ito's colours, which readers with a colour deficiency can tell apart. Seven colours and nine
# shapes give 63 pairs.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#444444")
_SHAPES = "osD^vPX<>"
# Hollow, so that methods with the same figures do not hide each other.
_MARK = {"fillstyle": "none", "markersize": 7, "markeredgewidth": 1.2}
_WIDTH = 8.0
_MOST_POINTS = 120


def risk_coverage(
    names: Sequence[str],
    curves: Mapping[str, Sequence[Point]],
    points: Mapping[str, Point],
    bound: float | None,
) -> str:
    """`names` gives each method its look. `bound` is the coverage up to which a router need not err."""
    with _canvas(max(4.4, 0.2 * len(names) + 1), right=2.3) as canvas:
        (axes,) = canvas.axes
        if bound is not None:
            coverage = np.linspace(max(bound, 0.1), 100, 30)
            axes.plot(
                [0, *coverage], [0, *(100 - 100 * bound / coverage)], "k--", lw=1, label="oracle's bound"
            )
        for name, (colour, shape) in _looks(names).items():
            if curve := curves.get(name):
                kept = np.unique(np.arange(_MOST_POINTS) * (len(curve) - 1) // (_MOST_POINTS - 1))
                axes.plot(*np.round(curve, 2)[kept].T, color=colour, lw=1.4)
            if curve or name in points:
                place = np.round([points[name]] if name in points else np.empty((0, 2)), 2).T
                line = "-" if curve else ""
                axes.plot(*place, shape + line, color=colour, zorder=3, label=printable(name), **_MARK)
        axes.set(xlim=(-2, 102), ylim=(-2, 102), xlabel="Coverage (%)", ylabel="Risk (%)")
        axes.grid()
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
        return _svg(canvas)


def stacked(shares: Mapping[str, Mapping[str, float]]) -> str:
    """A bar for each name, cut into parts that add up to 100."""
    with _canvas(0.28 * len(shares) + 1, left=1.4, top=0.35) as canvas:
        (axes,) = canvas.axes
        left = np.zeros(len(shares))
        for part, colour in zip(next(iter(shares.values())), ("#bbbbbb", *_COLOURS), strict=False):
            widths = np.round([row[part] for row in shares.values()], 2)
            drawn = axes.barh(range(len(shares)), widths, left=left, color=colour, label=part)
            labels = [f"{width:.0f}" if width >= 3 else "" for width in widths]
            axes.bar_label(drawn, labels, label_type="center", color="white" if left.any() else "black")
            left = left + widths
        axes.set_yticks(range(len(shares)), list(map(printable, shares)))
        axes.set(xlim=(0, 100), ylim=(len(shares) - 0.5, -0.5), xlabel="Instances (%)")
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, borderaxespad=0)
        return _svg(canvas)


def bars(names: Sequence[str], panels: Mapping[str, Sequence[tuple[float, float, float] | None]]) -> str:
    """A panel for each metric, with a value and the two ends of its interval for each name."""
    with _canvas(0.32 * len(names) + 0.8, len(panels), left=2.2, gap=0.15) as canvas:
        for axes, (metric, figures) in zip(canvas.axes, panels.items(), strict=True):
            for row, figure in enumerate(figures):
                if figure:
                    value, low, high = np.round(figure, 2)
                    colour = _COLOURS[5 if row else 0]
                    axes.barh(row, value, 0.65, xerr=[[abs(value - low)], [abs(high - value)]], color=colour)
            labels = [printable(name if len(name) <= 32 else f"{name[:31]}…") for name in names]
            axes.set_yticks(range(len(names)), labels if axes is canvas.axes[0] else [])
            axes.set(ylim=(len(names) - 0.5, -0.5), xlabel=metric)
            axes.grid(axis="x")
        return _svg(canvas)


def lines(names: Sequence[str], label: str, panels: Mapping[str, Mapping[str, Sequence[Point]]]) -> str:
    """A panel for each metric, with a line for each name that it has."""
    with _canvas(2.7, len(panels), left=0.45, top=0.65, gap=0.3) as canvas:
        for axes, (metric, series) in zip(canvas.axes, panels.items(), strict=True):
            for name, (colour, _) in _looks(names).items():
                if name in series:
                    points = np.round(series[name], 2).reshape(-1, 2)
                    axes.plot(*points.T, color=colour, lw=1.4, label=printable(name))
            axes.set(xlim=(0, 1), xlabel=label)
            axes.set_title(metric, fontsize=9)
            axes.grid()
        canvas.legend(*canvas.axes[0].get_legend_handles_labels(), loc="upper center", ncols=5)
        return _svg(canvas)


def scatter(names: Sequence[str], label: str, panels: Mapping[str, Mapping[str, Point]]) -> str:
    """A panel for each metric, with a point for each name that it has, over a logarithmic axis."""
    with _canvas(max(3.2, 0.2 * len(names) + 0.6), len(panels), right=1.8, gap=0.3) as canvas:
        for axes, (metric, points) in zip(canvas.axes, panels.items(), strict=True):
            places = {name: (round(np.log10(x), 3), round(y, 2)) for name, (x, y) in points.items()}
            for name, (colour, shape) in _looks(names).items():
                if name in places:
                    axes.plot(*places[name], shape, color=colour, label=printable(name), **_MARK)
            xs = [x for x, _ in places.values()]
            powers = range(int(np.floor(min(xs))), int(np.floor(max(xs))) + 2)
            axes.set_xticks(powers, [f"{10**power:,g}" for power in powers])
            axes.set(xlabel=label, ylabel=metric)
            axes.grid()
        handles, labels = canvas.axes[0].get_legend_handles_labels()
        canvas.axes[-1].legend(handles, labels, loc="upper left", bbox_to_anchor=(1.05, 1))
        return _svg(canvas)


def heat_map(labels: Sequence[str], panels: Mapping[str, Mapping[tuple[int, int], float]]) -> str:
    """A panel for each metric, with a square for each pair. `labels` name the rows and the columns."""
    with _canvas(3.6, len(panels), top=0.35, right=0.3) as canvas:
        for axes, (metric, values) in zip(list(canvas.axes), panels.items(), strict=True):
            rows, columns = (sorted(set(side)) for side in zip(*values, strict=True))
            grid = np.round([[values.get((row, column), np.nan) for column in columns] for row in rows], 3)
            mesh = axes.pcolormesh(grid, edgecolors="face", lw=0.2)
            for axis, ticks in ((axes.yaxis, rows), (axes.xaxis, columns)):
                step = 1 + len(ticks) // 12
                axis.set_ticks(np.arange(0.5, len(ticks), step), ticks[::step])
            axes.set(ylabel=printable(labels[0]), xlabel=printable(labels[1]))
            axes.set_title(metric, fontsize=9)
            # A smooth bar would be a bitmap, whose bytes depend on the machine's zlib.
            low, high = mesh.get_clim()
            steps = np.linspace(low, max(high, low + 1e-3), 25)
            canvas.colorbar(mesh, ax=axes, boundaries=steps, ticks=steps[::6], format="%.3g")
        return _svg(canvas)


def _looks(names: Sequence[str]) -> dict[str, tuple[str, str]]:
    return dict(zip(names, zip(cycle(_COLOURS), cycle(_SHAPES)), strict=False))


@contextmanager
def _canvas(
    height: float,
    panels: int = 1,
    left: float = 0.65,
    right: float = 0.2,
    top: float = 0.15,
    gap: float = 0.25,
) -> Iterator[Any]:
    """Margins are given, in inches: a layout engine's solution can differ from run to run."""
    from matplotlib import style
    from matplotlib.figure import Figure

    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the viewer draws the text, in its own fonts
        canvas = Figure((_WIDTH, height))
        canvas.subplots(1, panels)
        canvas.subplots_adjust(left / _WIDTH, 0.55 / height, 1 - right / _WIDTH, 1 - top / height, gap)
        yield canvas


def _svg(canvas: Any) -> str:
    text = io.StringIO()
    canvas.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = text.getvalue()
    # Ids are hashes of unrounded coordinates, so they are numbered anew.
    for index, id in enumerate(re.findall(r'\bid="([mp][0-9a-f]{10})"', svg)):
        svg = svg.replace(id, f"i{index}")
    svg = re.sub(r"<[^>]*>", _shortened, svg[svg.index("<svg") :])
    return re.sub(r">\s+<", ">\n<", svg)


def _shortened(tag: re.Match[str]) -> str:
    rounded = re.sub(r"-?\d+\.\d+|-0\b", lambda number: f"{round(float(number[0]), 2):zg}", tag[0])
    return " ".join(re.sub(r'^<g id="[\w.]+_\d+"', "<g", rounded).split())
