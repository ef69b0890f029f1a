"""Says what a board found. A method is said to beat another only where a paired test says so."""

from collections.abc import Iterator, Sequence

from harness.config import GATE_BASELINE
from harness.plugins.method import ORACLE
from harness.reporting.boards import Board
from harness.reporting.differences import (
    DECISIVE,
    BestAgainstRest,
    compare_best,
    compare_pairs,
    count_comparisons,
)
from harness.reporting.document import Block, Table, format_number
from harness.reporting.entries import Entry, join_names
from harness.reporting.tables import LABELS
from harness.scoring.paired import LEVEL, adjust_by_holm


def describe_leader(board: Board, baseline: str) -> str:
    """Returns one sentence on the best method in the board's first decisive metric, and on its lead."""
    contests = (compare_best(board.entries, board.task, metric) for metric in DECISIVE)
    if not (found := next(filter(None, contests), None)):
        return "Only controls were run."
    value = found.best.get_value(board.task, found.metric) or 0
    names = " and ".join(entry.add_to_name(entry.cautions) for entry in found.leaders)
    verb, figure = "has" if len(found.leaders) == 1 else "share", format_number(value)
    if found.metric == "score" and value < 0:
        figure += " (worse than never answering)"
    lead = _describe_lead(board, found, baseline)
    start = f"{names} {verb} the highest {LABELS[found.metric]}, {figure}{lead}"
    # A method that was run in answer mode only has no Score, and so is neither ahead nor behind.
    scored = " with a Score" if sum(not e.control for e in board.entries) > len(found.leads) + 1 else ""
    kind = "gate" if board.anchor.judges_responses else "method"
    if not (others := len(found.leads.keys() - found.leaders)):
        return f"{start}, and no other {kind}{scored} competes."
    if not found.tested:
        return f"{start}, but only totals were kept, so the lead cannot be tested."
    if not found.behind:
        return f"{start}, and no other {kind} is significantly behind."
    count = len(found.behind)
    who = f"every other {kind}" if count == others else f"{count} of the {others} other {kind}s"
    return f"{start}, and {who}{scored} {'is' if count in (1, others) else 'are'} significantly behind."


def show_significant(board: Board, baseline: str) -> list[Block]:
    """Says which methods differ significantly from never answering, and from the baseline."""
    return [*_compare_with_never_answering(board), *_compare_with_baseline(board, baseline)]


def explain_names(entries: Sequence[Entry]) -> Iterator[str]:
    """Says what the signs and the faults in the entries' names mean."""
    if any(entry.control for entry in entries):
        yield "A name in round brackets is a control: a yardstick that does not compete."
    if any(entry.name.endswith("†") for entry in entries):
        yield "† marks a method that ran with changed options, which its board lists under Details."
    if any(entry.label.endswith("+tuned") for entry in entries):
        yield "+tuned marks a method whose options were chosen without its test questions."
    said = " ".join(fault for entry in entries for fault in entry.faults)
    if any("never answers" in entry.cautions for entry in entries):
        yield "Never answers: when the method may abstain, its threshold withholds every answer."
    if "unparsed" in said:
        yield "Unparsed: the method could not read most of the model's replies, and took its fallback."
    if "copied" in said:
        yield "Copied: most of the method's answers only repeat the answer of an example in the prompt."


def _describe_lead(board: Board, found: BestAgainstRest, baseline: str) -> str:
    """Sets the leader against the baseline or, on a board without it, against the best control."""
    rival, role = board.find_entry(baseline), ""
    if not rival:
        controls = (entry for entry in board.entries if entry.control and entry.method != ORACLE)
        values = {e: v for e in controls if (v := e.get_value(board.task, found.metric)) is not None}
        rival, role = max(values, key=values.__getitem__, default=None), "the best control "
    if not rival or rival in found.leaders:
        return ""
    pair = {rival: (found.best, rival, board.task, found.metric)}
    gaps = compare_pairs(pair, count_comparisons(board.entries, board.task)) if rival.control else found.leads
    if not (gap := gaps.get(rival)):
        return ""
    name = role + rival.add_to_name(rival.cautions)
    if round(gap.value, 1) == 0:
        return f", which is level with {name}"
    lead = f", which is {abs(gap.value):.1f} points {'below' if gap.value < 0 else 'above'} {name}"
    return f"{lead} but could be chance" if gap.paired and not gap.significant else lead


def _compare_with_never_answering(board: Board) -> Iterator[str]:
    ranked = [entry for entry in board.entries if not entry.control]
    leads = {entry: lead for entry in ranked if (lead := entry.subtract_never_answering(board.task))}
    if leads:
        adjusted = adjust_by_holm([lead.p for lead in leads.values()], count_comparisons(ranked, board.task))
        above = (
            entry for entry, p in zip(leads, adjusted, strict=True) if p < LEVEL and leads[entry].value > 0
        )
        yield f"Never answering scores 0. Significantly above that: {join_names(above)}."


def _compare_with_baseline(board: Board, baseline: str) -> Iterator[Table]:
    if not (base := board.find_entry(baseline) or board.find_entry(GATE_BASELINE)):
        return
    others = [entry for entry in board.entries if entry is not base and not entry.control]
    among, rows = count_comparisons([base, *others], board.task), []
    for metric in ("score",) if board.anchor.judges_responses else DECISIVE:
        gaps = compare_pairs({entry: (entry, base, board.task, metric) for entry in others}, among)
        if any(gap.paired for gap in gaps.values()):
            clear = sorted((e for e in gaps if gaps[e].significant), key=lambda e: -round(gaps[e].value, 6))
            above, below = (join_names(e for e in clear if sign * gaps[e].value > 0) for sign in (1, -1))
            rows.append([LABELS[metric], above, below])
    if rows:
        yield Table(["Metric", f"Significantly above {base.name}", "Significantly below it"], rows, 3)
