"""Draws figures as SVG and PDF, with the same bytes on every machine that has the same matplotlib."""

import io
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from harness.reporting.document import PDF_CREATOR, Drawing, make_printable

Point = tuple[float, float]
# A figure, and the two ends of its interval.
Estimate = tuple[float, float, float]


class Name(NamedTuple):
    """Holds what a method is called in a figure, and how it is drawn."""

    text: str
    colour: str
    shape: str
    dashes: str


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
# A figure shows a method for each look. The colours are Okabe and Ito's, which suit colour-blind readers.
_LOOKS = (
    *(("#0072b2", "o", "-"), ("#000000", "s", "--"), ("#d55e00", "^", "-.")),
    *(("#009e73", "D", "-"), ("#cc79a7", "v", "--"), ("#e69f00", "P", "-")),
)
# These are for the four cells.
_SHADES = ("#d9dde3", "#7d8ca3", "#4d5c75", "#232c3b")
_WIDTH = 8.0
_MOST_POINTS = 120
_BOUND = {"color": "#888888", "lw": 1, "ls": ":"}


def style_names(texts: Iterable[str]) -> list[Name]:
    """Gives each name its own colour and shape. The names for which no look is left are dropped."""
    return [Name(text, *look) for text, look in zip(texts, _LOOKS, strict=False)]


def draw_score_against_cost(points: Mapping[Name, Point]) -> Drawing:
    """Draws a mark for each name, given as a number of tokens above 0 and a Score."""
    xs = {name: round(np.log10(tokens), 3) for name, (tokens, _) in points.items()}
    low, high = min(xs.values()) - 0.3, max(xs.values()) + 0.3
    with _open_canvas(3.6, right=2.5) as canvas:
        (axes,) = canvas.axes
        for name, (_, score) in points.items():
            _draw_method(axes, name, [], (xs[name], score))
        axes.axhline(0, label="never answering", **_BOUND)
        steps = (1, 2, 5) if high - low < 2.8 else (1,)
        ticks = [step * 10.0**power for power in range(-2, 9) for step in steps]
        axes.set_xticks(np.round(np.log10(ticks), 3), [f"{tick:,.10g}" for tick in ticks])
        axes.set(xlim=(low, high), xlabel="Tokens per instance (logarithmic)", ylabel="Score")
        return _finish_with_legend(canvas)


def draw_risk_coverage(
    methods: Mapping[Name, tuple[Sequence[Point], Point | None]], bound: float | None
) -> Drawing:
    """Draws each method's curve, which may be empty, and its mark, if it has one.

    Up to a coverage of `bound`, the best choice between the two paths makes no error.
    """
    with _open_canvas(4.2, right=2.5) as canvas:
        (axes,) = canvas.axes
        for name, (curve, point) in methods.items():
            _draw_method(axes, name, curve, point)
        if bound is not None:
            coverage = np.linspace(max(bound, 0.1), 100, 30)
            axes.plot([0, *coverage], [0, *(100 - 100 * bound / coverage)], label="best possible", **_BOUND)
        axes.set(xlim=(-2, 102), xlabel="Coverage: instances answered (%)")
        axes.set(ylim=(-2, min(max(axes.get_ylim()[1], 10), 102)), ylabel="Risk: answers that are wrong (%)")
        return _finish_with_legend(canvas)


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


def draw_bars(names: Sequence[str], panels: Mapping[str, Sequence[Estimate | None]]) -> Drawing:
    """Draws a panel for each metric, with a bar for each of a method's variants. The first is darkest."""
    with _open_canvas(0.32 * len(names) + 0.8, len(panels), left=2.2, gap=0.15) as canvas:
        for axes, (metric, estimates) in zip(canvas.axes, panels.items(), strict=True):
            for row, estimate in enumerate(estimates):
                if estimate:
                    value, low, high = np.round(estimate, 2)
                    reach = [[abs(value - low)], [abs(high - value)]]
                    axes.barh(row, value, 0.65, xerr=reach, color=_LOOKS[0][0], alpha=0.5 if row else 1)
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
            for name, points in series.items():
                xs, ys = np.round(points, 2).reshape(-1, 2).T
                axes.plot(xs, ys, name.dashes, color=name.colour, lw=1.4, label=_shorten_name(name.text))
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


def _draw_method(axes: Any, name: Name, curve: Sequence[Point], point: Point | None) -> None:
    """The mark is hollow, so that two marks in one place can both be seen, and neither need be moved."""
    kept = dict.fromkeys(
        curve[n * (len(curve) - 1) // (_MOST_POINTS - 1)] for n in range(_MOST_POINTS) if curve
    )
    line = {"color": name.colour, "ls": name.dashes if curve else "", "lw": 1.4}
    mark = {"color": name.colour, "marker": name.shape if point else "", "ms": 9, "mfc": "none", "mew": 1.8}
    axes.plot(*np.round(list(kept), 2).reshape(-1, 2).T, **line)
    if point:
        axes.plot(*np.round(point, 2), ls="", zorder=3, **mark)
    axes.plot([], [], label=_shorten_name(name.text), **line | mark)


def _finish_with_legend(canvas: Any) -> Drawing:
    (axes,) = canvas.axes
    axes.grid()
    axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1), handlelength=3.5, labelspacing=0.9)
    return _finish(canvas)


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
