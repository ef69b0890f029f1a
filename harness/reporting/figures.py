"""Draws figures as SVG and PDF, with the same bytes on every machine that has the same matplotlib."""

import io
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from harness.reporting.document import PDF_CREATOR, Drawing, make_printable

Point = tuple[float, float]
# A figure, and the two ends of its interval.
Estimate = tuple[float, float, float]


class Name(NamedTuple):
    """Holds what a method is called in a figure, and its colour."""

    text: str
    colour: str


# Text stays text, measured in the font that matplotlib bundles. Ids come from the salt, not from chance.
_STYLE = {
    "svg.hashsalt": "harness",
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # Many venues refuse the default, Type 3 fonts.
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": 9,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
}
# The first seven are Okabe and Ito's. Each later one is the dark colour that lies furthest from all before
# it, for readers with full colour vision and for those who lack any one kind of cone.
_COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#663311"),
    *("#331199", "#554455", "#9977ff", "#dd1144", "#550066", "#113322", "#6644cc", "#994400"),
    *("#885588", "#ff4477", "#557744", "#004499", "#dd7744", "#7788dd", "#442244", "#771133"),
    *("#663377", "#aa1166", "#cc33bb", "#bb77bb", "#337755", "#440077", "#4466ee", "#aa6688"),
)
# These are for the four cells.
_SHADES = ("#d9dde3", "#7d8ca3", "#4d5c75", "#232c3b")
_SHAPES = "os^Dv<>PX"
_WIDTH = 8.0
_MOST_POINTS = 120
# In points: the width of a mark with its margin, and the height of a label.
_MARK, _LINE = 7, 12


def colour_names(texts: Iterable[str]) -> dict[str, Name]:
    """Gives each name a colour. The first names get the colours that are easiest to tell apart."""
    return {
        text: Name(text, colour) for text, colour in zip(dict.fromkeys(texts), cycle(_COLOURS), strict=False)
    }


def draw_score_against_cost(points: Mapping[Name, Point]) -> Drawing:
    """Draws a point for each name, given as a number of tokens above 0 and a Score."""
    places = {name: (round(np.log10(tokens), 3), score) for name, (tokens, score) in points.items()}
    xs = [x for x, _ in places.values()]
    low, high = min(xs) - 0.15, max(xs) + 0.3
    with _open_canvas(_choose_height(places), right=2.5) as canvas:
        (axes,) = canvas.axes
        axes.axhline(0, color="black", lw=0.8, ls="--")
        axes.plot(xs, [round(score, 2) for _, score in places.values()], ls="")
        steps = (1, 2, 5) if high - low < 2.8 else (1,)
        ticks = [step * 10.0**power for power in range(-2, 9) for step in steps]
        axes.set_xticks(np.round(np.log10(ticks), 3), [f"{tick:,.10g}" for tick in ticks])
        axes.set(xlim=(low, high), xlabel="Tokens per instance (logarithmic)", ylabel="Score")
        axes.grid(axis="x")
        _label(axes, places)
        return _finish(canvas)


def draw_risk_coverage(
    curves: Mapping[Name, Sequence[Point]], points: Mapping[Name, Point], bound: float | None
) -> Drawing:
    """Draws the curves and points, and names a curve that has no point at its end.

    Up to a coverage of `bound`, the best choice between the two paths makes no error.
    """
    places = {name: curve[-1] for name, curve in curves.items() if curve} | dict(points)
    with _open_canvas(_choose_height(places), right=2.5) as canvas:
        (axes,) = canvas.axes
        if bound is not None:
            coverage = np.linspace(max(bound, 0.1), 100, 30)
            axes.plot([0, *coverage], [0, *(100 - 100 * bound / coverage)], "k--", lw=0.8)
        for name, curve in curves.items():
            if curve:
                kept = np.unique(np.arange(_MOST_POINTS) * (len(curve) - 1) // (_MOST_POINTS - 1))
                axes.plot(*np.round(curve, 2)[kept].T, color=name.colour, lw=1.3)
        axes.set(xlim=(-2, 110), ylim=(-2, 102), xlabel="Coverage (%)", ylabel="Risk (%)")
        axes.grid(axis="x")
        _label(axes, places)
        return _finish(canvas)


def draw_gains(rows: Sequence[tuple[Name, str]], panels: Mapping[str, Sequence[Estimate | None]]) -> Drawing:
    """Draws a panel for each metric. Each row is a method on a backbone, and a method's rows adjoin."""
    shapes = dict(zip(sorted({backbone for _, backbone in rows}), cycle(_SHAPES), strict=False))
    names = list(dict.fromkeys(name for name, _ in rows))
    ys = [row + 0.7 * names.index(name) for row, (name, _) in enumerate(rows)]
    top = 0.2 + 0.2 * -(-len(shapes) // 2)
    with _open_canvas(0.115 * ys[-1] + 0.9 + top, len(panels), left=2.0, top=top, gap=0.12) as canvas:
        for axes, (metric, estimates) in zip(canvas.axes, panels.items(), strict=True):
            axes.axvline(0, color="black", lw=0.8, ls="--")
            for y, (name, backbone), estimate in zip(ys, rows, estimates, strict=True):
                if estimate:
                    value, *ends = np.round(estimate, 2)
                    axes.plot(ends, [y, y], color=name.colour, lw=1.2)
                    axes.plot(value, y, shapes[backbone], color=name.colour, markersize=4.5)
            axes.set(ylim=(ys[-1] + 1, -1), yticks=[], xlabel=metric)
            axes.locator_params("x", nbins=5)
            axes.grid(axis="x")
        middles = [np.mean([y for y, row in zip(ys, rows, strict=True) if row[0] == name]) for name in names]
        canvas.axes[0].set_yticks(middles, [_shorten_name(name.text) for name in names])
        keys = [axes.plot([], [], shape, color="#444444", markersize=4.5)[0] for shape in shapes.values()]
        canvas.legend(keys, list(map(make_printable, shapes)), loc="upper center", ncols=2)
        return _finish(canvas)


def draw_shares(shares: Mapping[str, Mapping[str, float]]) -> Drawing:
    """Draws a bar for each name, cut into parts that add up to 100."""
    with _open_canvas(0.28 * len(shares) + 1, left=1.4, top=0.35) as canvas:
        (axes,) = canvas.axes
        left = np.zeros(len(shares))
        for part, shade in zip(next(iter(shares.values())), _SHADES, strict=True):
            widths = np.round([row[part] for row in shares.values()], 2)
            drawn = axes.barh(range(len(shares)), widths, left=left, color=shade, label=part)
            labels = [f"{width:.0f}" if width >= 3 else "" for width in widths]
            axes.bar_label(drawn, labels, label_type="center", color="white" if left.any() else "black")
            left = left + widths
        axes.set_yticks(range(len(shares)), list(map(make_printable, shares)))
        axes.set(xlim=(0, 100), ylim=(len(shares) - 0.5, -0.5), xlabel="Instances (%)")
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, borderaxespad=0)
        return _finish(canvas)


def draw_bars(colour: str, names: Sequence[str], panels: Mapping[str, Sequence[Estimate | None]]) -> Drawing:
    """Draws a panel for each metric, with a bar for each of a method's variants. The first is darkest."""
    with _open_canvas(0.32 * len(names) + 0.8, len(panels), left=2.2, gap=0.15) as canvas:
        for axes, (metric, estimates) in zip(canvas.axes, panels.items(), strict=True):
            for row, estimate in enumerate(estimates):
                if estimate:
                    value, low, high = np.round(estimate, 2)
                    reach = [[abs(value - low)], [abs(high - value)]]
                    axes.barh(row, value, 0.65, xerr=reach, color=colour, alpha=0.5 if row else 1)
            axes.set_yticks(
                range(len(names)), list(map(_shorten_name, names)) if axes is canvas.axes[0] else []
            )
            axes.set(ylim=(len(names) - 0.5, -0.5), xlabel=metric)
            axes.grid(axis="x")
        return _finish(canvas)


def draw_lines(label: str, panels: Mapping[str, Mapping[Name, Sequence[Point]]]) -> Drawing:
    """Draws a panel for each metric, with a line for each name."""
    top = 0.45 + 0.2 * -(-len(next(iter(panels.values()))) // 3)
    with _open_canvas(2.1 + top, len(panels), left=0.45, top=top, gap=0.3) as canvas:
        for axes, (metric, series) in zip(canvas.axes, panels.items(), strict=True):
            for (name, points), dashes in zip(series.items(), cycle(("-", "--", "-.", ":")), strict=False):
                xs, ys = np.round(points, 2).reshape(-1, 2).T
                axes.plot(xs, ys, dashes, color=name.colour, lw=1.4, label=_shorten_name(name.text))
            axes.set(xlim=(0, 1), xticks=(0, 0.5, 1), xlabel=label)
            axes.set_title(metric, fontsize=9)
            axes.grid()
        canvas.legend(*canvas.axes[0].get_legend_handles_labels(), loc="upper center", ncols=3)
        return _finish(canvas)


def draw_heat_map(labels: Sequence[str], panels: Mapping[str, Mapping[tuple[int, int], float]]) -> Drawing:
    """Draws a panel for each metric, with a square for each pair. `labels` name the rows and columns."""
    with _open_canvas(3.6, len(panels), top=0.35, right=0.3) as canvas:
        for axes, (metric, values) in zip(list(canvas.axes), panels.items(), strict=True):
            rows, columns = (sorted(set(side)) for side in zip(*values, strict=True))
            grid = np.round([[values.get((row, column), np.nan) for column in columns] for row in rows], 3)
            mesh = axes.pcolormesh(grid, edgecolors="face", lw=0.2)
            for axis, ticks in ((axes.yaxis, rows), (axes.xaxis, columns)):
                step = 1 + len(ticks) // 12
                axis.set_ticks(np.arange(0.5, len(ticks), step), ticks[::step])
            axes.set(ylabel=make_printable(labels[0]), xlabel=make_printable(labels[1]))
            axes.set_title(metric, fontsize=9)
            # A smooth bar would be a bitmap, whose bytes depend on the machine's zlib.
            low, high = mesh.get_clim()
            steps = np.linspace(low, max(high, low + 1e-3), 25)
            canvas.colorbar(mesh, ax=axes, boundaries=steps, ticks=steps[::6], format="%.3g")
        return _finish(canvas)


def _choose_height(places: Mapping[Name, Point]) -> float:
    """Returns a height in inches that has room for every label."""
    return max(4.0, len(places) * _LINE / 72 + 1)


def _label(axes: Any, places: Mapping[Name, Point]) -> None:
    """Draws a mark at each place, with a thin line to its name in the right margin, so that none overlap.

    It works in points on the page, so the limits of the axes are final from here on.
    """
    from matplotlib.transforms import Affine2D

    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
    page = Affine2D().scale(1 / 72) + axes.figure.dpi_scale_trans
    (_, bottom), (edge, top) = (axes.transAxes - page).transform([(0, 0), (1, 1)])
    marks: dict[Name, Point] = {}
    for name in sorted(places, key=lambda name: (round(places[name][1], 2), name)):
        x, y = np.round((axes.transData - page).transform(np.round(places[name], 3)), 1)
        while any(abs(x - other[0]) < _MARK and abs(y - other[1]) < _MARK for other in marks.values()):
            x += 1
        marks[name] = x, y
    edge = max([edge, *(x + _MARK for x, _ in marks.values())])
    heights = _spread([y for _, y in marks.values()], bottom, top)
    for (name, (x, y)), height in zip(marks.items(), heights, strict=True):
        look = {"color": name.colour, "transform": page, "clip_on": False}
        axes.plot([x, edge, edge + 20], [y, y, height], lw=0.5, alpha=0.5, **look)
        axes.plot(x, y, "o", markersize=_MARK - 2, zorder=3, **look)
        axes.text(edge + 23, height, _shorten_name(name.text), va="center", **look)


def _spread(wanted: Sequence[float], bottom: float, top: float) -> list[float]:
    """Returns the heights that are nearest to the ascending `wanted` ones, a line apart and in bounds."""
    from scipy.optimize import isotonic_regression

    steps = _LINE * np.arange(len(wanted))
    lowest = np.clip(isotonic_regression(np.array(wanted) - steps).x, bottom, top - max(steps, default=0))
    return list(np.round(lowest, 1) + steps)


def _shorten_name(text: str) -> str:
    return make_printable(text if len(text) <= 28 else f"{text[:27]}…")


@contextmanager
def _open_canvas(
    height: float,
    panels: int = 1,
    left: float = 0.65,
    right: float = 0.2,
    top: float = 0.15,
    gap: float = 0.25,
) -> Iterator[Any]:
    """Opens a figure with fixed margins, in inches: a layout engine's can differ from run to run."""
    from matplotlib.figure import Figure

    with _use_style():
        canvas = Figure((_WIDTH, height))
        canvas.subplots(1, panels)
        canvas.subplots_adjust(left / _WIDTH, 0.55 / height, 1 - right / _WIDTH, 1 - top / height, gap)
        yield canvas


@contextmanager
def _use_style() -> Iterator[None]:
    from matplotlib import style

    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # An SVG's viewer draws text in its own fonts.
        yield


def _finish(canvas: Any) -> Drawing:
    return Drawing(_render_svg(canvas), lambda: _render_pdf(canvas))


def _render_pdf(canvas: Any) -> bytes:
    content = io.BytesIO()
    with _use_style():
        canvas.savefig(content, format="pdf", metadata={"Creator": PDF_CREATOR, "CreationDate": None})
    return content.getvalue()


def _render_svg(canvas: Any) -> str:
    text = io.StringIO()
    canvas.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = text.getvalue()
    # Ids are hashes of unrounded coordinates, so they are numbered anew.
    for index, id in enumerate(re.findall(r'\bid="([mp][0-9a-f]{10})"', svg)):
        svg = svg.replace(id, f"i{index}")
    svg = re.sub(r"<[^>]*>", _shorten_tag, svg[svg.index("<svg") :])
    return re.sub(r">\s+<", ">\n<", svg)


def _shorten_tag(tag: re.Match[str]) -> str:
    rounded = re.sub(r"-?\d+\.\d+|-0\b", lambda number: f"{round(float(number[0]), 2):zg}", tag[0])
    return " ".join(re.sub(r'^<g id="[\w.]+_\d+"', "<g", rounded).split())
