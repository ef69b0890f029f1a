"""Chooses the handful of methods that a board's figures show, and says what each figure means."""

import math
from collections.abc import Iterator

from harness.plugins.method import ORACLE
from harness.reporting import figures
from harness.reporting.boards import Board
from harness.reporting.document import Block, Figure
from harness.reporting.entries import Entry, join_names
from harness.reporting.figures import Name, Point
from harness.reporting.standings import rank_entries

# Two marks that are closer than this, in points, can hardly be told apart.
_NEAR = 3
# Under this coverage, one answer moves the risk so far that a curve is only noise.
_LEAST_COVERAGE = 5


def choose_plotted(board: Board, baseline: str) -> dict[Entry, Name]:
    """Chooses the leader, the baseline and the next best, each with one look for all the board's figures.

    A method whose mark would cover that of a better one is taken only if there is room to spare.
    """
    points = {entry: locate(entry, board.task) for entry in rank_entries(board)}
    ranked = [entry for entry in points if points[entry] or entry.confident]
    chosen = [
        *[e for e in ranked if not e.control][:1],
        *(e for e in ranked if e is board.find_entry(baseline)),
    ]
    for entry in ranked:
        own, others = points[entry], filter(None, map(points.get, chosen))
        if not (own and any(math.dist(own, other) < _NEAR for other in others)):
            chosen.append(entry)
    chosen = list(dict.fromkeys([*chosen, *ranked]))
    names = figures.style_names(e.name if "abstain" in e.results else f"{e.name} ‡" for e in chosen)
    return dict(sorted(zip(chosen, names, strict=False), key=lambda pair: ranked.index(pair[0])))


def show_risk_coverage(board: Board, baseline: str) -> Iterator[Block]:
    """Yields the board's main figure or, if there is nothing to draw, only who never answers."""
    plotted, notes = choose_plotted(board, baseline), []
    methods = {name: (_trace(entry), locate(entry, board.task)) for entry, name in plotted.items()}
    everyone = [entry for entry in board.entries if entry.method != ORACLE]
    silent = [entry for entry in everyone if not locate(entry, board.task)]
    if any(curve for curve, _ in methods.values()):
        notes.append(
            f"A method's line shows what other thresholds would give, from a coverage of {_LEAST_COVERAGE}%. "
            "Its mark can lie off the line, since each fold and seed may have its own threshold."
        )
    if any("abstain" not in entry.results for entry in plotted):
        notes.append("‡ was not allowed to abstain, so only the model's own refusals lower its coverage.")
    if len({*plotted, *silent}) < len(everyone):
        notes.append(
            f"The figure shows {len(plotted)} of the {len(everyone)} methods. It prefers the leader, the "
            f"baseline {baseline}, and then the best of those whose marks do not cover one another."
        )
    if silent:
        notes.append(f"These methods never answer, so they have no risk and no mark: {join_names(silent)}.")
    if not methods:
        yield from notes
        return
    opening = "Risk against coverage: lower and further right is better. A mark is a method as it was run."
    if board.answerable is not None:
        opening += " The dotted line is the best that any choice between memory and the passage can do."
    drawing = figures.draw_risk_coverage(methods, board.answerable)
    yield Figure("risk-coverage", " ".join([opening, *notes]), drawing)


def show_score_against_cost(board: Board, baseline: str) -> Iterator[Figure]:
    points = {}
    for entry, name in choose_plotted(board, baseline).items():
        score = entry.get_value(board.task, "score")
        if score is not None and (cost := entry.results["abstain"].facts.cost) and cost.tokens:
            points[name] = cost.tokens / board.pooled.n, score
    if points:
        caption = (
            "Score against cost, for the methods of the first figure that use tokens: higher and further "
            "left is better. The tokens are the sum of those read, written and trained on."
        )
        yield Figure("cost", caption, figures.draw_score_against_cost(points))


def locate(entry: Entry, task: str) -> Point | None:
    """Returns the entry's coverage and risk as it was run, or None if it never answers."""
    asked = "abstain" in entry.results
    own = {m: entry.get_value(task, m) for m in ("cov", "r_c")} if asked else entry.sweep.measure_at(0)
    return None if own["cov"] is None or own["r_c"] is None else (own["cov"], own["r_c"])


def _trace(entry: Entry) -> list[Point]:
    return [(coverage, risk) for coverage, risk in entry.curve if coverage >= _LEAST_COVERAGE]
