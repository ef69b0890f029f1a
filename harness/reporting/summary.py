"""Formats what `run` prints: one conflict as an example, the tables, and who leads."""

from collections.abc import Sequence

from tabulate import tabulate

from harness.config import BASELINE
from harness.data.plan import Plan
from harness.plugins.method import ORACLE
from harness.plugins.task import Instance
from harness.reporting.boards import Board, build_boards
from harness.reporting.document import make_printable
from harness.reporting.findings import describe_leader
from harness.reporting.standings import rank_entries
from harness.reporting.tables import format_fields, format_tables, wrap_text
from harness.results import Result
from harness.scoring.outcomes import MODES
from harness.scoring.records import Graded, Record

_HEADERS = {"answer": "when it must answer", "abstain": "when it may abstain"}


def format_run(done: Sequence[tuple[Result, Plan]]) -> str:
    """Takes each result with its plan, which has the text of the instances."""
    boards = [board.unfold() for board in build_boards(result for result, _ in done)]
    parts = [format_tables([row for result, _ in done for row in result.rows])]
    with_methods = (board for board in boards if rank_entries(board))  # The oracle alone chooses nothing.
    if found := next(((board, record) for board in with_methods if (record := _find_conflict(board))), None):
        board, record = found
        tested = (instance for result, plan in done if result is board.anchor for instance in plan.test)
        parts.insert(0, _format_conflict(board, record, next(i for i in tested if i.id == record.id)))
    for board in boards:
        if sum(not entry.control for entry in board.entries) > 1:
            where = f"{board.title}: " if len(boards) > 1 else ""
            parts.append(wrap_text(where + describe_leader(board, BASELINE)))
    return "\n\n".join(parts)


def _find_conflict(board: Board) -> Record | None:
    """Returns the first instance on which only memory is right, or else only the passage.

    What the methods chose plays no part, so the example flatters none of them.
    """
    return next((r for cell in ("C10", "C01") for r in board.anchor.records if r.cell == cell), None)


def _format_conflict(board: Board, record: Record, instance: Instance) -> str:
    """Returns the instance, the model's two answers, and each method's choice in each mode."""
    pk, ck = ("right", "wrong") if record.cell == "C10" else ("wrong", "right")
    fields = {
        "Question": _shorten(instance.question, 300),
        "Passage": _shorten(instance.context or "(none)", 300),
        "From memory (PK)": f"{_shorten(record.pk_answer)} ({pk})",
        "With the passage (CK)": f"{_shorten(record.ck_answer)} ({ck})",
    }
    rows = []
    for entry in (entry for entry in board.entries if entry.method != ORACLE):
        own = {
            m: r.modes[m] for m, result in entry.results.items() for r in result.records if r.id == record.id
        }
        rows.append(
            {"method": entry.name} | {_HEADERS[m]: _describe_choice(own[m]) for m in MODES if m in own}
        )
    opening = f"One conflict between the memory of {board.backbone} and a passage ({record.id})"
    table = tabulate(rows, "keys", disable_numparse=True)
    return f"{make_printable(opening)}\n{format_fields(fields)}\n\nWhat each method answers\n{table}"


def _describe_choice(graded: Graded) -> str:
    return "abstains" if graded.verdict == "abstained" else f"{_shorten(graded.answer)} ({graded.verdict})"


def _shorten(text: str | None, length: int = 30) -> str:
    line = make_printable(text or "")
    return line if len(line) <= length else f"{line[: length - 3]}..."
