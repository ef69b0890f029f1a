"""Builds the pages that go beyond a ranking, each for whichever methods have the results it needs."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from statistics import fmean

from harness.plugins.method import ORACLE
from harness.plugins.recipes import format_assignments
from harness.reporting import figures, provenance
from harness.reporting.boards import Board
from harness.reporting.differences import DECISIVE, DIFFERENCES_KEY, compare_pairs, show_difference
from harness.reporting.document import (
    Block,
    Content,
    Figure,
    Heading,
    Page,
    Table,
    fold_sections,
    format_number,
)
from harness.reporting.entries import Entry
from harness.reporting.figures import Estimate
from harness.reporting.plots import choose_plotted
from harness.reporting.ranking import build_ranking
from harness.reporting.runs import find_differences
from harness.reporting.standings import show_value
from harness.reporting.tables import LABELS, keep_defined
from harness.results.result import Trial, find_group
from harness.scoring.metrics import METRICS
from harness.storage import sanitize_name

THRESHOLDS = tuple(step / 20 for step in range(1, 20))

Grid = dict[tuple[int, int], float]


def build_tau_sweep(board: Board, baseline: str) -> Page | None:
    """Shows every method that gives a confidence at each threshold. Returns None if there is none."""
    if not (entries := [entry for entry in board.entries if entry.confident]):
        return None
    swept = {entry: {tau: entry.sweep.measure_at(tau) for tau in THRESHOLDS} for entry in entries}
    metrics, plotted = keep_defined(METRICS["abstain"], board.pooled), choose_plotted(board, baseline)
    headers = ["τ", *(LABELS[metric] for metric in metrics)]
    body: list[Block] = [
        "This page scores the stored predictions again at each threshold. They are test instances, so do not "
        "choose a threshold here and then report its Score."
    ]
    if names := {entry: name for entry, name in plotted.items() if entry in swept}:
        panels = {
            LABELS[m]: {
                name: [(tau, v) for tau, row in swept[entry].items() if (v := row[m]) is not None]
                for entry, name in names.items()
            }
            for m in metrics
        }
        caption = "The metrics at each threshold, for the methods of the board's figure that have one."
        body.append(Figure("tau", caption, figures.draw_lines("τ", panels)))
    for entry, rows in swept.items():
        lines = [
            [f"{tau:.2f}", *(format_number(row[metric]) for metric in metrics)] for tau, row in rows.items()
        ]
        body += [Heading(entry.name), Table(headers, lines)]
    return _build_page(board, "tau", "other thresholds", entries, fold_sections(body), headers)


def build_ablations(board: Board) -> Page | None:
    """Compares the variants of every method that has some. Returns None if there is none."""
    body: list[Block] = [f"Each variant is set against the entry that the ranking shows. {DIFFERENCES_KEY}"]
    shown: list[Entry] = []
    for main in board.entries:
        if main.method == ORACLE or not (variants := board.variants.get(main.label)):
            continue
        names = _name_variants(main, variants)
        family = {main.name: main} | {name: variant for variant, name in names.items()}
        columns = [m for m in (*METRICS["answer"], "score") if main.get_mean(board.task, m)]
        metrics = [metric for metric in columns if metric in DECISIVE]
        body.append(Heading(main.label))
        rows: list[list[Content]] = [
            [name, *(show_value(entry, board.task, m) for m in columns)] for name, entry in family.items()
        ]
        body.append(Table(["Variant", *(LABELS[metric] for metric in columns)], rows))
        gaps = compare_pairs({(e, m): (e, main, board.task, m) for e in variants for m in metrics})
        rows = [[names[e], *(show_difference(gaps.get((e, m))) for m in metrics)] for e in variants]
        body.append(Table(["Difference", *(LABELS[metric] for metric in metrics)], rows))
        panels = {
            LABELS[m]: [_get_estimate(entry, board.task, m) for entry in family.values()] for m in metrics
        }
        drawing = figures.draw_bars(list(family), panels)
        body.append(
            Figure(f"ablations-{sanitize_name(main.label)}", "The variants, with 95% intervals.", drawing)
        )
        shown += family.values()
    return _build_page(board, "ablations", "ablations and other variants", shown, body) if shown else None


def build_layer_grid(board: Board) -> Page | None:
    """Shows each method's widest search over pairs of layers. Returns None if no method searched."""
    widest: dict[str, tuple[Entry, Grid]] = {}
    for entry in board.everyone:
        grid = _average_grid(entry, lambda trial: trial.acc)
        if len(grid) > max(1, len(widest[entry.method][1]) if entry.method in widest else 0):
            widest[entry.method] = entry, grid
    body: list[Block] = [
        "Validation figures, averaged over the fits. The highest of many noisy figures is too high by chance."
    ]
    for method, (entry, acc) in widest.items():
        axes = [name for name in entry.result.settings.options if name.endswith("_layer")]
        axes = axes if len(axes) == 2 else ["first layer", "second layer"]
        auroc = {pair: 100 * share for pair, share in _average_grid(entry, lambda trial: trial.auroc).items()}
        panels = {name: grid for name, grid in (("Acc (%)", acc), ("AUROC (%)", auroc)) if grid}
        pairs = sorted(acc, key=lambda pair: (-round(acc[pair], 6), pair))[:5]
        best = [[str(list(p)), format_number(acc[p]), format_number(auroc.get(p))] for p in pairs]
        chosen = [
            [str(index), str(fit.layers or "-"), format_number(fit.val, "d")]
            for index, fit in enumerate(entry.fits, 1)
        ]
        drawing = figures.draw_heat_map(axes, panels)
        body += [
            Heading(" ".join([method, *format_assignments(entry.changed_options)])),
            Figure(f"layers-{sanitize_name(method)}", f"{len(acc)} pairs of layers.", drawing),
            Table(["Best pairs", "Acc", "AUROC"], best),
            Table(["Fit", f"Chosen {' and '.join(axes)}", "Validation instances"], chosen),
        ]
    entries = [entry for entry, _ in widest.values()]
    return _build_page(board, "layers", "the layer grid", entries, body) if entries else None


def build_leave_one_out(board: Board, others: Sequence[Board], baseline: str) -> Page:
    """Shows a board of `--train-on others` beside the same methods fitted on the tasks that it tests."""
    usual = [
        other
        for other in others
        if not other.held_out
        and other.has_same_test(board)
        and set(board.settings.tasks) <= set(other.settings.train_on)
    ]
    fitted = [entry for other in usual for entry in other.everyone if entry.learns]
    twins = {
        entry: next((e for e in fitted if _identify_method(e) == _identify_method(entry)), None)
        for entry in board.entries
        if entry.learns and not entry.control
    }
    by_task: list[Block] = [
        Heading("Fitted on other tasks, against fitted on the same task"),
        *_describe_drops(board, twins),
        "Held out is a method fitted on the other tasks, and in distribution is the same method fitted on "
        "the tested task. Each difference is the held-out figure less the figure to its left.",
        "The baseline is the best, in that row, of the methods that learn nothing but a threshold; choosing "
        "it on the test instances favours it. The correction counts all of those methods.",
        DIFFERENCES_KEY,
    ]
    for entry, twin in twins.items():
        for metric in (metric for metric in DECISIVE if entry.get_mean(board.task, metric)):
            table = _tabulate_transfer(board, entry, twin, metric)
            by_task += [Heading(f"{entry.name}: {LABELS[metric]}", 3), table]
    return build_ranking(board, baseline, by_task if twins else (), list(filter(None, twins.values())))


def _describe_drops(board: Board, twins: Mapping[Entry, Entry | None]) -> Iterator[str]:
    pairs = {(e, m): (e, twin, board.task, m) for e, twin in twins.items() if twin for m in DECISIVE}
    gaps = compare_pairs(pairs)
    for entry in dict.fromkeys(entry for (entry, _), gap in gaps.items() if gap.paired):
        clear = {m: gap for (e, m), gap in gaps.items() if e is entry and gap.significant}
        changes = ", ".join(f"{LABELS[m]} {show_difference(gap)}" for m, gap in clear.items()) or "none"
        yield f"Significant changes in {entry.name} when the tested task is left out of its fit: {changes}."


def _build_page(
    board: Board,
    name: str,
    subject: str,
    entries: Sequence[Entry],
    body: Sequence[Block],
    terms: Sequence[str] = (),
) -> Page:
    title = f"{board.title}: {subject}"
    return Page(f"{board.slug}/{name}.md", title, provenance.complete_page(board, entries, body, terms))


def _identify_method(entry: Entry) -> tuple[object, ...]:
    return entry.method, entry.changed_options, entry.result.settings.code, entry.result.settings.tune


def _name_variants(main: Entry, variants: Sequence[Entry]) -> dict[Entry, str]:
    """Names each variant by the settings in which it differs from the main entry."""
    usual, *others = find_differences([entry.description for entry in (main, *variants)])
    return {
        variant: ", ".join(
            format_assignments({name: value for name, value in own.items() if value != usual[name]})
        )
        for variant, own in zip(variants, others, strict=True)
    }


def _get_estimate(entry: Entry, task: str, metric: str) -> Estimate | None:
    value, ends = entry.get_value(task, metric), entry.get_interval(task, metric)
    return None if value is None or ends is None else (value, *ends)


def _average_grid(entry: Entry, figure_of: Callable[[Trial], float | None]) -> Grid:
    values = defaultdict(list)
    for trial in (trial for fit in entry.fits for trial in fit.grid):
        match trial.layers, figure_of(trial):
            case [int(first), int(second)], float(value):
                values[first, second].append(value)
    return {pair: fmean(each) for pair, each in values.items()}


def _tabulate_transfer(board: Board, entry: Entry, twin: Entry | None, metric: str) -> Table:
    own = board.settings.tasks
    if board.settings.train_on == ["other-groups"]:
        own = [group if (group := find_group(task)) and board.anchor.row(group) else task for task in own]
    tasks = list(dict.fromkeys([*own, board.task]))
    untrained, rivals = [e for e in board.entries if not (e.learns or e.control)], {}
    for task in tasks:
        if values := {e: value for e in untrained if (value := e.get_value(task, metric)) is not None}:
            rivals[task] = max(values, key=values.__getitem__)
    others = [twin, *untrained] if twin else untrained
    gaps = compare_pairs({(task, other): (entry, other, task, metric) for task in tasks for other in others})
    rows: list[list[Content]] = []
    for task in tasks:
        rival = rivals.get(task)
        rows.append(
            [
                task,
                show_value(entry, task, metric),
                str(twin.get_mean(task, metric) or "-") if twin else "not run",
                show_difference(gaps.get((task, twin)) if twin else None),
                f"{rival.name} {rival.get_mean(task, metric)}" if rival else "-",
                show_difference(gaps.get((task, rival)) if rival else None),
            ]
        )
    return Table(["Task", "Held out", "In distribution", "Difference", "Baseline", "Difference"], rows)
