"""Tabulates a board's figures, and marks the best of each column."""

import math
from collections.abc import Iterable, Mapping, Sequence

from harness.plugins.method import ORACLE
from harness.reporting.boards import Board
from harness.reporting.differences import DECISIVE, RANKED, compare_best
from harness.reporting.document import Content, Mark, Table, Value, format_interval, format_number
from harness.reporting.entries import Entry
from harness.reporting.tables import LABELS, keep_defined
from harness.scoring.metrics import MODE_OF

# A figure whose interval is wider than this, in points, rests on too few instances to be marked.
_WIDEST = 30

MARKS_KEY = (
    "The best figure of a column is underlined, and those that are not significantly worse are bold. "
    "A column has no marks if no method is significantly behind, and a very uncertain figure is never "
    "marked. Columns that trade against each other, such as Cov and R_C, have no best."
)


def rank_entries(board: Board) -> list[Entry]:
    """Returns all the entries but the oracle, with the best in the decisive metrics first."""

    def rank(entry: Entry) -> list[float]:
        values = (entry.get_value(board.task, metric) for metric in DECISIVE)
        return [math.inf if value is None else -round(value, 6) for value in values]

    return sorted((entry for entry in board.entries if entry.method != ORACLE), key=rank)


def choose_marks(entries: Sequence[Entry], task: str, metric: str) -> dict[Entry, Mark]:
    """Marks the best entry and those close to it, if the paired tests can tell any entry from the best."""

    def is_precise(entry: Entry) -> bool:
        ends = entry.get_interval(task, metric)
        return ends is not None and ends[1] - ends[0] <= _WIDEST

    found = compare_best(entries, task, metric) if metric in RANKED else None
    if not (found and found.tested and found.behind and is_precise(found.best)):
        return {}
    marked = filter(is_precise, [found.best, *(entry for entry in found.leads if entry not in found.behind)])
    return {entry: "best" if entry in found.leaders else "strong" for entry in marked}


def show_value(entry: Entry, task: str, metric: str, mark: Mark | None = None) -> Value:
    """Returns the entry's figure with its interval, and over several seeds its standard deviation."""
    found, ends = entry.get_mean(task, metric), entry.get_interval(task, metric)
    deviation = f"± {found.deviation:.1f}" if found and found.deviation is not None else ""
    aside = f"{deviation} {format_interval(*ends) if ends else ''}".strip()
    return Value(format_number(found.value if found else None), aside, mark)


def tabulate_columns(board: Board, columns: Mapping[str, tuple[str, str]]) -> Table:
    """Tabulates a task and metric under each heading, with the rows sorted by the first column."""
    first, modes = next(iter(columns.values())), {MODE_OF[metric] for _, metric in columns.values()}
    entries = sorted(
        (entry for entry in board.entries if modes & entry.results.keys()),
        key=lambda entry: (entry.control, entry.get_value(*first) is None, -(entry.get_value(*first) or 0)),
    )
    marked = {column: choose_marks(entries, *column) for column in columns.values()}
    rows: list[list[Content]] = [
        [
            entry.add_to_name(entry.faults),
            *(show_value(entry, *column, marked[column].get(entry)) for column in marked),
        ]
        for entry in entries
    ]
    return Table(["Method", *columns], rows)


def tabulate_metrics(board: Board, task: str, metrics: Iterable[str]) -> Table:
    return tabulate_columns(board, {LABELS[m]: (task, m) for m in keep_defined(metrics, board.pooled)})
