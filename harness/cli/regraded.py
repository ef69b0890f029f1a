"""What `compare --matcher` shows: the same boards, with each result graded again."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

from harness.errors import HarnessError, some
from harness.grading.grader import Grader
from harness.pipeline.regrading import Gold, regrade
from harness.reporting import provenance
from harness.reporting.boards import Board
from harness.reporting.comparison import Comparison
from harness.results import Result

_FIX = "Give --data the benchmarks' folder, or --task your own files or the tasks to download."

log = logging.getLogger(__name__)


def regrade_comparison(comparison: Comparison, grader: Grader, gold: Gold) -> Comparison:
    """Grade again what the comparison shows. A board whose data is not at hand is named, and left out."""
    boards = []
    for board in comparison.boards:
        if comparison.tasks and not any(map(board.anchor.row, comparison.tasks)):
            continue
        shown = replace(board, entries=list(filter(comparison.shows, board.entries)), variants={})
        if lacking := sorted({task for result in _list_results(shown) for task in gold.find_missing(result)}):
            log.warning("left out %s, as there is no gold for %s", board.title, some(lacking))
        else:
            boards.append(shown)
    if not boards:
        raise HarnessError(f"results hold no gold, and --matcher needs it.\n{_FIX}")
    # All the data is checked before a matcher spends any time.
    data = {id(result): (result, gold.load(result)) for board in boards for result in _list_results(board)}
    again = {key: regrade(grader, *pair) for key, pair in data.items()}
    return replace(
        comparison, boards=[_replace_results(board, lambda result: again[id(result)]) for board in boards]
    )


def _list_results(board: Board) -> Sequence[Result]:
    return [board.anchor, *(result for entry in board.entries for result in entry.every_result)]


def _replace_results(board: Board, new: Callable[[Result], Result]) -> Board:
    entries = [
        replace(entry, series={mode: list(map(new, series)) for mode, series in entry.series.items()})
        for entry in board.entries
    ]
    return replace(
        board, anchor=new(board.anchor), entries=entries, first_matcher=provenance.name_matcher(board)
    )
