"""Builds the sections that a board folds away: every metric, each task, the cost and the training."""

from collections.abc import Iterable, Iterator
from itertools import chain
from statistics import fmean

from harness.plugins.method import METHODS
from harness.plugins.recipes import format_assignments
from harness.plugins.task import split_condition
from harness.reporting import figures
from harness.reporting.boards import Board
from harness.reporting.document import Block, Figure, Heading, Table, format_number
from harness.reporting.entries import Entry
from harness.reporting.plots import show_score_against_cost
from harness.reporting.runs import average
from harness.reporting.standings import tabulate_columns, tabulate_metrics
from harness.reporting.tables import MODE_TITLES, keep_telling, list_tuned_values
from harness.results.result import find_group
from harness.scoring.metrics import METRICS, REPORTED, measure
from harness.scoring.outcomes import CELLS, MODES, Outcome


def show_details(board: Board, baseline: str) -> list[Block]:
    """Returns the sections, each under a heading of level 2."""
    sections = _show_modes(board), _show_misled(board), _show_tasks(board), _show_cells(board)
    return list(chain(*sections, _show_cost(board, baseline), _show_training(board)))


def _show_modes(board: Board) -> Iterator[Block]:
    run = [mode for mode in MODES if any(mode in entry.results for entry in board.entries)]
    metrics = REPORTED if any(entry.confident for entry in board.entries) else METRICS
    for mode in keep_telling(run, board.pooled):
        yield Heading(MODE_TITLES[mode])
        yield tabulate_metrics(board, board.task, metrics[mode])
        if mode == "abstain":
            yield _describe_never_answering(board)


def _describe_never_answering(board: Board) -> str:
    """Says what always abstaining gets. Where most instances are C00, a high F1 takes no skill."""
    if not (cells := board.pooled.cells):
        return "Abstaining on every instance gives a Score of 0."
    floor = measure((Outcome("", cell, "abstained") for cell in CELLS for _ in range(cells[cell])), "abstain")
    return f"Abstaining on every instance gives a Score of 0 and an F1 of {format_number(floor['f1'])}."


def _show_misled(board: Board) -> Iterator[Block]:
    rows = []
    for entry in board.entries:
        shares = [average(row.modes[m].misled_share for row in entry.list_rows(board.task, m)) for m in MODES]
        if any(shares):
            known = max(conduct.misleading for conduct in entry.result.scores[-1].modes.values())
            rows.append([entry.name, f"{known:,}", *(str(share or "-") for share in shares)])
    if rows:
        yield Heading("Misleading passages")
        yield "How often a method gives a misleading passage's own answer, where it is known, in per cent."
        yield Table(["Method", "Instances", *(f"{mode.capitalize()} mode" for mode in MODES)], rows)


def _show_tasks(board: Board) -> Iterator[Block]:
    names = [row.task for row in board.anchor.scores[:-1]]
    parts = [name for name in names if find_group(name) in names]
    tasks = sorted(name for name in names if name not in parts)
    modes = {mode for entry in board.entries for mode in entry.results}
    for heading, shown in (("By task", tasks), ("By sub-task", parts)):
        # A lone task would only repeat the board's own tables.
        if not (len(shown) > 1 and (board.pooled.cells or "abstain" in modes)):
            continue
        yield Heading("By condition" if all(split_condition(task)[1] for task in shown) else heading)
        for task in shown if "answer" in modes and board.pooled.cells else ():
            yield Heading(task, 3)
            yield tabulate_metrics(board, task, METRICS["answer"])
        if "abstain" in modes:
            yield Heading("Score in abstain mode", 3)
            yield tabulate_columns(board, {task: (task, "score") for task in shown})
            if board.anchor.judges_responses:
                yield Heading("AUROC", 3)
                yield tabulate_columns(board, {task: (task, "auroc") for task in shown})


def _show_cells(board: Board) -> Iterator[Block]:
    if not (rows := [(row, row.cells) for row in board.anchor.scores if row.cells]):
        return
    yield Heading("How often memory and the passage are right")
    yield Table(
        ["Task", "Instances", "Questions", *CELLS],
        [[r.task, *(f"{n:,}" for n in (r.n, r.questions, *cells.values()))] for r, cells in rows],
    )
    shares = {row.task: {str(c): 100 * cells[c] / row.n for c in CELLS} for row, cells in rows}
    yield Figure(
        "cells", "The share of each task's instances that is in each cell.", figures.draw_shares(shares)
    )


def _show_cost(board: Board, baseline: str) -> Iterator[Block]:
    costs = {entry: cost for entry in board.entries if (cost := entry.result.facts.cost)}
    if not costs:
        return
    n, rows = board.pooled.n, []
    # Results that never counted copies read as having none, so a column of zeros could be false.
    copies = ["Copied (%)"] if any(entry.copied for entry in costs) else []
    for entry, cost in costs.items():
        rows.append(
            [
                entry.name,
                " and ".join(entry.result.settings.modes),
                *(f"{tokens / n:,.0f}" for tokens in (cost.tokens_read, cost.tokens_written)),
                f"{cost.tokens_trained / n:,.0f}" if cost.tokens_trained else "-",
                *(f"{amount:,.0f}" for amount in (cost.train_seconds, cost.trainable_parameters)),
                format_number(entry.unparsed),
                *([format_number(entry.copied)] if copies else []),
                f"{entry.result.facts.cut_off:,}",
            ]
        )
    yield Heading("Cost")
    yield (
        "Tokens are per tested instance, as if the method shared nothing with others. They cover the modes "
        "named, and its work on the training instances."
    )
    work = ["Tokens read", "Written", "Trained on", "Fitting (s)", "Parameters"]
    yield Table(["Method", "Modes", *work, "Unparsed (%)", *copies, "Cut off"], rows, 2)
    yield from show_score_against_cost(board, baseline)


def _show_training(board: Board) -> Iterator[Block]:
    if rows := [
        [e.name, ", ".join(format_assignments(e.changed_options))] for e in board.entries if e.changed_options
    ]:
        yield Heading("Changed options")
        yield Table(["Method", "Options that are not the defaults"], rows, 2)
    if rows := [
        [e.name, name, values] for e in board.entries for name, values in list_tuned_values(e.fits).items()
    ]:
        yield Heading("Tuned thresholds and options")
        yield Table(["Method", "Option", "Chosen in each fold, without its test questions"], rows, 3)
    if trained := [entry for entry in board.entries if any(fit.steps is not None for fit in entry.fits)]:
        yield Heading("Fine-tuning")
        yield (
            "Counts are per fit, and under a cap on steps some examples may never be reached. The last "
            "column sets answer mode against the untrained method, word for word. In a 16-bit number type, "
            "rounding alone changes some of the answers."
        )
        yield Table(
            ["Method", "Fits", "Examples", "Over the cap", "Pairs kept", "Steps", "Answers changed (%)"],
            [
                [e.name, str(len(e.fits)), *_count_per_fit(e), _count_changed_answers(board, e)]
                for e in trained
            ],
        )
        if rows := [[e.name, *_describe_learning(e)] for e in trained if any(fit.held_out for fit in e.fits)]:
            yield (
                "The loss is that of one batch, averaged over the fits. A held-out pair is a wanted and an "
                "unwanted reply to a validation question. The last three columns are the per cent of all the "
                "fits' pairs in which the wanted one is the more probable before and after training, and in "
                "which training raised its odds."
            )
            columns = ["First loss", "Last loss", "Held-out pairs", "Before", "After", "Odds raised"]
            yield Table(["Method", *columns], rows)


def _count_per_fit(entry: Entry) -> Iterator[str]:
    for column in zip(*((fit.examples, fit.capped, fit.pairs, fit.steps) for fit in entry.fits), strict=True):
        counts = [count for count in column if count is not None]
        ends = sorted({min(counts), max(counts)}) if counts else []
        yield " to ".join(f"{count:,}" for count in ends) or "-"


def _describe_learning(entry: Entry) -> Iterator[str]:
    yield _average_loss(fit.first_loss for fit in entry.fits)
    yield _average_loss(fit.last_loss for fit in entry.fits)
    each = ((held.pairs, held.before, held.after, held.moved) for fit in entry.fits if (held := fit.held_out))
    pairs, *counts = map(sum, zip(*each, strict=True))
    yield f"{pairs:,}"
    yield from (format_number(100 * count / pairs) for count in counts)


def _average_loss(losses: Iterable[float | None]) -> str:
    known = [loss for loss in losses if loss is not None]
    return format_number(fmean(known) if known else None, ".2f")


def _count_changed_answers(board: Board, trained: Entry) -> str:
    """Says how many answers differ from those of the method that the class names as `untrained`."""
    if not (name := getattr(METHODS.all().get(trained.method), "untrained", None)):
        return "-"
    options = trained.result.settings.options
    for entry in board.everyone:
        shared = entry.result.settings.options.items()
        alike = entry.method == name and all(options.get(k, v) == v for k, v in shared if k != "tau")
        if alike and "answer" in entry.results and "answer" in trained.results:
            before = {record.id: record.modes["answer"].answer for record in entry.result.records}
            share = fmean(r.modes["answer"].answer != before[r.id] for r in trained.result.records)
            return f"{100 * share:.1f} from {name}"
    return f"needs {name}"
