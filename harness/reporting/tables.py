"""Formats the tables that `run` and `score` print in the terminal."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tabulate import SEPARATING_LINE, tabulate

from harness.errors import some
from harness.reporting.document import format_interval, format_number
from harness.reporting.runs import (
    Description,
    Mean,
    add_differences,
    average,
    describe_hardware,
    find_differences,
    group_by,
)
from harness.results import Cost, FitReport, PrintedRow, Settings
from harness.scoring.metrics import AREAS, METRICS, REPORTED
from harness.scoring.outcomes import CELLS, Mode
from harness.storage import digest

DEMO_NOTE = "The demo's questions are model-written. It shows the harness at work, and is no benchmark."
LABELS = {
    "acc": "Acc",
    "cf": "CF",
    "kf": "KF",
    "mfs": "MFS",
    "score": "Score",
    "cov": "Cov",
    "r_c": "R_C",
    "f1": "F1",
    "auroc": "AUROC",
    "aurc": "AURC",
}


def format_tables(rows: Sequence[Mapping[str, Any]]) -> str:
    """Returns each backbone's tables: the sizes of the cells, the metrics of each mode, and the cost."""
    # Two folders may have one name.
    groups = group_by(
        map(_add_backbone, map(PrintedRow.model_validate, rows)),
        lambda row: digest(row.cells and (row.backbone, row.settings.revision), _describe_table(row)),
    )
    parts: list[str] = []
    for group in groups:
        alike = [each[0] for each in groups if _name_answerer(each[0]) == _name_answerer(group[0])]
        differences = find_differences(list(map(_describe_table, alike)))[alike.index(group[0])]
        parts += _format_backbone(
            _name_variants(group), add_differences(_name_answerer(group[0]), differences)
        )
    return "\n\n".join(parts)


def list_tuned_values(fits: Sequence[FitReport]) -> dict[str, str]:
    """Returns, for each option that was tuned, the values that the fits chose."""
    values: dict[str, list[str]] = {}
    for name, value in (item for fit in fits for item in fit.tuned.items()):
        text = f"{value:.3g}" if isinstance(value, float) else format_option(value)
        values.setdefault(name, []).append("never answer" if name == "tau" and value is None else text)
    return {name: ", ".join(each) for name, each in values.items()}


def format_option(value: object) -> str:
    """Returns an option's value as a user would type it."""
    return value if isinstance(value, str) else str(value).lower()


def describe_test(s: Settings) -> dict[str, Any]:
    """Returns the settings that say what was tested, and how it was graded. A sweep may vary any of them."""
    data = {"task": "+".join(s.tasks), "limit": s.limit, "limit-seed": s.limit_seed, "split": s.split}
    grading = {"matcher": s.matcher} | {f"matcher.{name}": value for name, value in s.matcher_options.items()}
    return data | grading | {"mode": "+".join(s.modes)}


def describe_variant(s: Settings) -> Description:
    """Returns the settings in which one method's runs on the same test can differ."""
    return [
        s.options | dict.fromkeys(s.tune, "tuned") | {"max-risk": s.max_risk},
        {"train-on": "+".join(s.train_on), "calibration-share": s.calibration_share},
        _describe_answering(s),
        {"tune": s.tune, "prompt": s.prompt},
    ]


def _add_backbone(row: PrintedRow) -> PrintedRow:
    """Methods that check responses share a table, whatever backbone each has, if any."""
    with_backbone = row.cells is None and row.settings.model
    return row.model_copy(update={"method": f"{row.method} on {row.backbone}"}) if with_backbone else row


def _name_answerer(row: PrintedRow) -> str:
    return f"Cells of {row.backbone}" if row.cells else "Another system's responses"


def _describe_table(row: PrintedRow) -> Description:
    """Returns the settings that the rows of one table share. Gates share one whatever their backbones."""
    return [describe_test(row.settings) | (_describe_answering(row.settings) if row.cells else {})]


def _describe_answering(settings: Settings) -> dict[str, Any]:
    prompt = settings.prompt if isinstance(settings.prompt, str) else settings.prompt["name"]
    return {"prompt": prompt} | describe_hardware(settings)


def _name_variants(rows: Sequence[PrintedRow]) -> list[PrintedRow]:
    """Names the runs of one method by what differs, such as "cad (alpha=0.5)"."""
    named = []
    for runs in group_by(rows, lambda row: row.method):
        differences = find_differences([describe_variant(row.settings) for row in runs])
        for row, own in zip(runs, differences, strict=True):
            named.append(row.model_copy(update={"method": add_differences(row.method, own)}))
    return named


def _format_backbone(rows: Sequence[PrintedRow], name: str) -> Iterator[str]:
    seeds = group_by(rows, lambda row: row.settings.seed)
    first = rows[0]
    by_task = {row.task: row for row in seeds[0]}
    sizes = [[task, row.n, *(row.cells or {}).values()] for task, row in by_task.items()]
    if first.cells:
        title = f"{name} (first digit: PK right; second: CK right)"
        yield f"{title}\n" + _tabulate(sizes, ["task", "n", *CELLS], 1)
    else:
        title = f"{name} (they have no cells, and so no CF, KF, MFS or F1)"
        yield f"{title}\n" + _tabulate(sizes, ["task", "n"], 1)
    spread = f"mean ± standard deviation of {len(seeds)} seeds" if len(seeds) > 1 else "with 95% intervals"
    for mode in first.modes:
        yield f"{mode.capitalize()} mode (%, {spread})\n" + _format_metrics(rows, mode)
    widest = list(by_task)[-1]
    if run := [row for row in seeds[0] if row.task == widest and row.cost]:
        yield f"Conduct and cost on {widest}\n" + _format_conduct(run)
    if notes := list(_list_notes(rows)):
        yield "\n".join(notes)


def _format_metrics(rows: Sequence[PrintedRow], mode: Mode) -> str:
    metrics = REPORTED[mode] if any(row.metrics.get("aurc") is not None for row in rows) else METRICS[mode]
    misleading = any(row.modes[mode].misleading for row in rows)
    body: list[Any] = []
    for of_task in group_by(rows, lambda row: row.task):
        if body:
            body.append(SEPARATING_LINE)
        for seeds in group_by(sorted(of_task, key=lambda row: row.control), lambda row: row.method):
            row = seeds[0]
            name = f"({row.method})" if row.control else row.method
            if mode == "abstain" and not row.prompted_to_abstain:
                name += " *"
            body.append([row.task, name, *(_format_value(seeds, metric) for metric in metrics)])
            if misleading:
                body[-1].append(_align(average(each.modes[mode].misled_share for each in seeds)))
    headers = ["task", "method", *(LABELS[metric] for metric in metrics), *(["Misled"] if misleading else [])]
    return _tabulate(body, headers, len(headers))


def _format_value(seeds: Sequence[PrintedRow], metric: str) -> str:
    """The areas go without their intervals, to fit a terminal."""
    figure, ends = _align(average(row.metrics.get(metric) for row in seeds)), seeds[0].intervals.get(metric)
    return (
        f"{figure} {format_interval(*ends)}".rstrip()
        if ends and len(seeds) == 1 and metric not in AREAS
        else figure
    )


def _align(figure: Mean | None) -> str:
    value, space, deviation = str(figure or "-").partition(" ")
    return value.rjust(5) + space + deviation


def _format_conduct(rows: Sequence[PrintedRow]) -> str:
    body = []
    for row in rows:
        modes, cost = list(row.modes.values()), row.cost or Cost()
        trusted, calibration = modes[0].trusted, modes[0].calibration
        body.append(
            [
                row.method,
                f"{trusted.pk}/{trusted.ck}" if trusted.pk or trusted.ck else "-",
                f"{sum(mode.unparsed for mode in modes)}/{row.n * len(modes)}",
                f"{sum(mode.copied for mode in modes)}/{row.n * len(modes)}",
                f"{row.cut_off}/{row.replies}",
                format_number(calibration.auroc if calibration else None, ".2f"),
                format_number(calibration.ece if calibration else None, ".2f"),
                f"{cost.tokens_read:,}",
                f"{cost.tokens_written:,}",
                f"{cost.tokens_trained:,}",
                f"{cost.train_seconds:.0f}",
            ]
        )
    conduct = ["PK/CK", "unparsed", "copied", "cut off", "AUROC", "ECE"]
    return _tabulate(body, ["method", *conduct, "read", "written", "trained", "fit s"], 1)


def _list_notes(rows: Sequence[PrintedRow]) -> Iterator[str]:
    first = rows[0]
    if any(not row.prompted_to_abstain for row in rows):
        yield "* Not prompted to abstain: only refusals that the answers happen to hold count."
    if any(conduct.misleading for row in rows for conduct in row.modes.values()):
        yield "Misled: how often the answer is a misleading passage's own, where the data has that."
    if any(conduct.copied for row in rows for conduct in row.modes.values()):
        yield "Copied: answers that repeat the answer of a demonstration in the prompt."
    if any(row.settings.seed != first.settings.seed for row in rows):
        yield f"The cells, conduct and cost are those of seed {first.settings.seed}."
    for row, *_ in group_by(rows, lambda row: (row.method, row.settings.seed)):
        for name, values in list_tuned_values(row.fits).items():
            yield f"Tuned {row.method}.{name}, by fold of seed {row.settings.seed}: {values}."
    if first.demo:
        yield DEMO_NOTE
    if (first.settings.split or "").startswith("cv") and any(row.fits for row in rows):
        yield "Cross-fitted: the intervals leave out the variance of refitting."
    if too_long := sorted({id for row in rows for id in row.too_long}):
        yield f"Left out as too long for the backbone ({len(too_long):,}): {some(too_long)}."
    if cost := first.matcher_cost:
        counts = "".join(f"; {name}: {count:,}" for name, count in first.matcher_counts.items())
        yield f"Judging {first.method} took the matcher {cost.tokens:,} tokens{counts}."
    if first.skipped:
        yield f"Rows left out as invalid: {first.skipped:,}."


def _tabulate(body: Sequence[Any], headers: Sequence[str], texts: int) -> str:
    """The first `texts` columns are aligned left, and the rest right."""
    align = ["left"] * texts + ["right"] * (len(headers) - texts)
    return tabulate(body, headers, disable_numparse=True, preserve_whitespace=True, colalign=align)
