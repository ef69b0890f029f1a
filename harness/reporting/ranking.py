"""Builds a board's own page: its findings, one table and one figure, and then the folded details."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean

from harness.plugins.method import METHODS
from harness.plugins.recipes import format_assignments
from harness.reporting import figures, provenance
from harness.reporting.boards import Board
from harness.reporting.differences import RANKED, compare_best
from harness.reporting.document import (
    Block,
    Bullets,
    Content,
    Figure,
    Heading,
    Mark,
    Page,
    Table,
    Value,
    fold_sections,
    format_interval,
    format_number,
)
from harness.reporting.entries import Entry, join_names
from harness.reporting.figures import Name
from harness.reporting.findings import show_findings
from harness.reporting.key import tabulate_methods, tabulate_terms
from harness.reporting.runs import average
from harness.reporting.tables import LABELS, list_tuned_values
from harness.results.result import find_group
from harness.scoring.metrics import METRICS, MODE_OF, REPORTED, measure
from harness.scoring.outcomes import CELLS, MODES, Outcome

# A figure whose interval is wider than this, in points, rests on too few instances to be marked.
_WIDEST = 30

_MOVED = "A mark that would cover another is moved to its right."
_KEY = (
    "All figures are in per cent, with a 95% interval, and ± the deviation over any seeds. "
    "Where the methods differ significantly, the best is underlined and "
    f"those not significantly worse are bold, unless an interval is over {_WIDEST} points wide. Cov, R_C, CF "
    "and KF have no best. Controls are in brackets, † marks changed options, and +tuned marks tuned options."
)


def build_ranking(board: Board, baseline: str) -> Page:
    body = [*show_findings(board, baseline), *show_standings(board)]
    blocks = provenance.add_provenance(board, board.entries, body)
    return Page(f"{board.slug}/README.md", board.title, blocks)


def show_standings(board: Board, more: Sequence[Block] = ()) -> list[Block]:
    """Returns the main table and figure, and the folded sections, which begin with any `more`."""
    main, *others = [*_show_score_against_cost(board), _show_risk_coverage(board)]
    sections: list[Block] = [
        *more,
        *_show_modes(board),
        *(block for other in others for block in (Heading("Risk against coverage"), other)),
        *_show_misled(board),
        *_show_tasks(board),
        *_show_cells(board),
        *_show_cost(board),
        *_show_training(board),
    ]
    notes = [
        *provenance.describe_thresholds(board.entries),
        *provenance.describe_variants(board, board.entries),
    ]
    table = _show_headline(board)
    key = [tabulate_terms([*table.headers, "PK", "CK"]), tabulate_methods(e.method for e in board.entries)]
    return [table, _KEY, *([Bullets(notes)] if notes else []), main, *key, *fold_sections(sections)]


def colour_entries(board: Board) -> dict[str, Name]:
    """Gives each entry one colour for all the board's figures. Entries with curves get the clearest."""
    return figures.colour_names(e.name for e in sorted(board.entries, key=lambda entry: not entry.confident))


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


def _show_headline(board: Board) -> Table:
    """Tabulates those of the five main metrics that any method has."""
    wanted = ("score", "cov", "r_c", "acc", "mfs")
    metrics = [m for m in wanted if any(entry.get_mean(board.task, m) for entry in board.entries)]
    return _tabulate(board, {LABELS[metric]: (board.task, metric) for metric in metrics})


def _show_modes(board: Board) -> Iterator[Block]:
    for mode, reported in REPORTED.items():
        if any(mode in entry.results for entry in board.entries):
            metrics = reported if any(entry.confident for entry in board.entries) else METRICS[mode]
            yield Heading(f"{mode.capitalize()} mode")
            yield _tabulate(board, {LABELS[metric]: (board.task, metric) for metric in metrics})
            if mode == "abstain":
                yield _describe_never_answering(board)


def _tabulate(board: Board, columns: dict[str, tuple[str, str]]) -> Table:
    """Tabulates a task and metric under each heading, with the rows sorted by the first column."""
    first, modes = next(iter(columns.values())), {MODE_OF[metric] for _, metric in columns.values()}
    entries = sorted(
        (entry for entry in board.entries if modes & entry.results.keys()),
        key=lambda entry: (entry.control, entry.get_value(*first) is None, -(entry.get_value(*first) or 0)),
    )
    marked = {column: choose_marks(entries, *column) for column in columns.values()}
    rows: list[list[Content]] = [
        [entry.name, *(show_value(entry, *column, marked[column].get(entry)) for column in marked)]
        for entry in entries
    ]
    return Table(["Method", *columns], rows)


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
        if not shown:
            continue
        yield Heading(heading)
        for task in shown if "answer" in modes else ():
            yield Heading(task, 3)
            yield _tabulate(board, {LABELS[metric]: (task, metric) for metric in METRICS["answer"]})
        if "abstain" in modes:
            yield Heading("Score in abstain mode", 3)
            yield _tabulate(board, {task: (task, "score") for task in shown})


def _show_score_against_cost(board: Board) -> Iterator[Figure]:
    names, points = colour_entries(board), {}
    for entry in board.entries:
        score = entry.get_value(board.task, "score")
        if score is not None and (cost := entry.results["abstain"].facts.cost) and cost.tokens:
            points[names[entry.name]] = cost.tokens / board.pooled.n, score
    if points:
        caption = (
            "Score against cost: higher and further left is better, and the dashed line is never answering. "
            "Tokens are those of all the modes that were run, fitting included, and a method that uses none "
            f"is left out. {_MOVED}"
        )
        if uncounted := list(filter(_lacks_training_tokens, board.entries)):
            caption += f" The tokens trained on were not counted for {join_names(uncounted)}."
        yield Figure("cost", caption, figures.draw_score_against_cost(points))


def _lacks_training_tokens(entry: Entry) -> bool:
    """Version 0.1 did not count the tokens that a method was trained on."""
    cost = entry.result.facts.cost
    return any(fit.steps for fit in entry.fits) and not (cost and cost.tokens_trained)


def _show_risk_coverage(board: Board) -> Figure:
    names, curves, points = colour_entries(board), {}, {}
    for entry in board.entries:
        asked = "abstain" in entry.results
        name = Name(entry.name if asked else f"{entry.name} ‡", names[entry.name].colour)
        if entry.confident:
            curves[name] = entry.sweep.trace_curve()
        own = (
            {m: entry.get_value(board.task, m) for m in ("cov", "r_c")}
            if asked
            else entry.sweep.measure_at(0)
        )
        if own["cov"] is not None and own["r_c"] is not None:
            points[name] = (own["cov"], own["r_c"])
    bound = 100 - 100 * cells["C00"] / board.pooled.n if (cells := board.pooled.cells) else None
    caption = (
        "Risk against coverage: lower and further right is better. A point is a method as it was run, and a "
        f"curve follows its threshold. {_MOVED}"
    )
    if cells:
        caption += " The dashed line is the least risk of any choice between PK and CK."
    if any("abstain" not in entry.results for entry in board.entries):
        caption += " ‡ was run in answer mode only, and withholds nothing but its unprompted refusals."
    return Figure("risk-coverage", caption, figures.draw_risk_coverage(curves, points, bound))


def _show_cells(board: Board) -> Iterator[Block]:
    if not (rows := [(row, row.cells) for row in board.anchor.scores if row.cells]):
        return
    yield Heading("Cells")
    yield Table(
        ["Task", "Instances", "Questions", *CELLS],
        [[r.task, *(f"{n:,}" for n in (r.n, r.questions, *cells.values()))] for r, cells in rows],
    )
    shares = {row.task: {str(c): 100 * cells[c] / row.n for c in CELLS} for row, cells in rows}
    yield Figure(
        "cells", "The first digit says whether PK is right, and the second CK.", figures.draw_shares(shares)
    )


def _show_cost(board: Board) -> Iterator[Block]:
    costs = {entry: cost for entry in board.entries if (cost := entry.result.facts.cost)}
    if not costs:
        return
    n, rows = board.pooled.n, []
    # Results that never counted copies read as having none, so a column of zeros could be false.
    copies = ["Copied from a demonstration (%)"] if any(entry.copied for entry in costs) else []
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
        "named, and its work on the training instances. Version 0.1 did not count the tokens trained on."
    )
    work = ["Tokens read", "Written", "Trained on", "Fitting (s)", "Parameters"]
    yield Table(["Method", "Modes", *work, "Unparsed (%)", *copies, "Replies cut off"], rows, 2)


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
