"""Builds a board's own page: who leads, one table, one figure, a key, and then the folded details."""

from collections.abc import Sequence

from harness.reporting import provenance
from harness.reporting.boards import Board
from harness.reporting.details import show_details
from harness.reporting.document import Block, Bullets, Heading, Page, fold_sections
from harness.reporting.entries import Entry
from harness.reporting.findings import describe_leader, explain_names, show_significant
from harness.reporting.plots import show_risk_coverage
from harness.reporting.standings import MARKS_KEY, tabulate_metrics


def build_ranking(
    board: Board, baseline: str, more: Sequence[Block] = (), cited: Sequence[Entry] = ()
) -> Page:
    """The folded sections begin with any `more`. `cited` are the entries of other boards that those show."""
    # A gate cannot change a response, so all gates have the same Acc.
    wanted = ("score", "cov", "r_c", *(["auroc"] if board.anchor.judges_responses else ["acc", "mfs"]))
    metrics = [m for m in wanted if any(entry.get_mean(board.task, m) for entry in board.entries)]
    significant = show_significant(board, baseline)
    sections = [
        *([Heading("Which differences are significant"), *significant] if significant else []),
        *more,
        *show_details(board, baseline),
    ]
    body: list[Block] = [
        describe_leader(board, baseline),
        tabulate_metrics(board, board.task, metrics or ["acc"]),
        Bullets([_explain_figures(board), MARKS_KEY, *explain_names(board.entries)]),
        *show_risk_coverage(board, baseline),
        *fold_sections(sections),
    ]
    blocks = provenance.complete_page(board, [*board.entries, *cited], body)
    return Page(f"{board.slug}/README.md", board.title, blocks)


def _explain_figures(board: Board) -> str:
    seeded = any(len(series) > 1 for entry in board.entries for series in entry.series.values())
    spread = " After ± comes the standard deviation over seeds." if seeded else ""
    return f"Figures are in per cent, with their 95% intervals in square brackets.{spread}"
