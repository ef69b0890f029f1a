"""Formats the tables that `run` and `score` print in the terminal."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from textwrap import fill
from typing import Any

from tabulate import SEPARATING_LINE, tabulate

from harness.errors import some
from harness.plugins.method import METHODS, ORACLE
from harness.reporting.document import format_interval
from harness.reporting.key import TERMS, describe_method, list_paths
from harness.reporting.runs import (
    Description,
    Mean,
    add_differences,
    average,
    describe_hardware,
    find_differences,
    group_by,
)
from harness.results import FitReport, PrintedRow, Scores, Settings
from harness.scoring.metrics import AREAS, METRICS, REPORTED
from harness.scoring.outcomes import Mode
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
MODE_TITLES: dict[Mode, str] = {
    "answer": "Answer mode: the method must answer",
    "abstain": "Abstain mode: the method may decline to answer",
}
_WIDTH = 100


def format_tables(rows: Sequence[Mapping[str, Any]]) -> str:
    """Returns each backbone's table of each mode, with any notes, and then one key to them all."""
    # Two folders may have one name.
    printed = list(map(PrintedRow.model_validate, rows))
    groups = group_by(
        map(_add_backbone, printed),
        lambda row: digest(row.cells and (row.backbone, row.settings.revision), _describe_table(row)),
    )
    parts: list[str] = []
    for group in groups:
        alike = [each[0] for each in groups if _name_answerer(each[0]) == _name_answerer(group[0])]
        differences = find_differences(list(map(_describe_table, alike)))[alike.index(group[0])]
        differences.pop("task", None)  # The table's opening names the tasks.
        parts += _format_backbone(
            _name_variants(group), add_differences(_name_answerer(group[0]), differences)
        )
    methods = list(dict.fromkeys(row.method for row in sorted(printed, key=lambda row: row.control)))
    columns = (
        name
        for own in groups
        for mode in keep_telling(own[0].modes, own[0])
        for name in _choose_columns(own, mode).values()
    )
    key = {term: TERMS[term] for term in (*columns, *list_paths(methods))}
    # Answers made elsewhere may be of a method that the harness has never seen.
    key |= {name: describe_method(name) for name in methods if name in (ORACLE, *METHODS.all())}
    return "\n\n".join([*parts, f"Key\n{format_fields(key)}"])


def format_fields(fields: Mapping[str, str]) -> str:
    """Returns an indented line for each name and its text. A long text goes on under its own start."""
    width = max(map(len, fields)) + 2
    return "\n".join(wrap_text(text, f"  {name:{width}}", " " * (width + 2)) for name, text in fields.items())


def wrap_text(text: str, first: str = "", rest: str = "") -> str:
    """Breaks the text into lines that fit a terminal, and keeps a name such as "a-b" whole."""
    return fill(text, _WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False)


def keep_defined(metrics: Iterable[str], row: Scores) -> list[str]:
    """Leaves out the metrics that need cells if the row has none, as is so for another system's responses."""
    return [metric for metric in metrics if row.cells or metric not in ("cf", "kf", "mfs", "f1")]


def keep_telling(modes: Collection[Mode], row: Scores) -> list[Mode]:
    """Leaves out answer mode for gates, unless it stands alone: there they all pass the same responses."""
    return [mode for mode in modes if row.cells or mode == "abstain" or len(modes) == 1]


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
    return row.backbone if row.cells else "Another system's responses"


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
    pooled = list({row.task: row for row in seeds[0]}.values())[-1]
    tasks = ", ".join(pooled.settings.tasks)
    opening = f"{name} on {tasks}: {pooled.n:,} instances of {pooled.questions:,} questions."
    if cells := pooled.cells:
        opening += (
            f" Only memory is right on {cells['C10']:,}, only the passage on {cells['C01']:,}, both on "
            f"{cells['C11']:,}, and neither on {cells['C00']:,}."
        )
    else:
        # A gate withholds what is too long for it to read, so its Acc may then miss right responses.
        whole = (row.metrics.get("acc") for row in rows if row.task == pooled.task and not row.too_long)
        if (right := next(whole, None)) is not None:
            opening += f" Of the responses, {right:.1f}% are right."
    yield wrap_text(opening)
    spread = f"mean ± standard deviation of {len(seeds)} seeds" if len(seeds) > 1 else "with 95% intervals"
    for mode in keep_telling(rows[0].modes, rows[0]):
        yield f"{MODE_TITLES[mode]} (%, {spread})\n" + _format_metrics(rows, mode)
    if notes := [*_count_faults([row for row in seeds[0] if row.task == pooled.task]), *_list_notes(rows)]:
        yield "\n".join(wrap_text(note, rest="  ") for note in notes)


def _choose_columns(rows: Sequence[PrintedRow], mode: Mode) -> dict[str, str]:
    """Returns each column's heading, by its metric."""
    metrics = REPORTED[mode] if any(row.metrics.get("aurc") is not None for row in rows) else METRICS[mode]
    columns = {metric: LABELS[metric] for metric in keep_defined(metrics, rows[0])}
    return columns | ({"misled": "Misled"} if any(row.modes[mode].misleading for row in rows) else {})


def _format_metrics(rows: Sequence[PrintedRow], mode: Mode) -> str:
    columns, tasks = _choose_columns(rows, mode), group_by(rows, lambda row: row.task)
    # If one group has all the sub-tasks, its rows would only be repeated under "all".
    tasks = [own for own in tasks if own is tasks[-1] or not own[0].pooled or own[0].n < tasks[-1][0].n]
    skipped = int(len(tasks) == 1)  # A lone task needs no column.
    body: list[Any] = []
    for of_task in tasks:
        if body:
            body.append(SEPARATING_LINE)
        for seeds in group_by(sorted(of_task, key=lambda row: row.control), lambda row: row.method):
            row = seeds[0]
            name = f"({row.method})" if row.control else row.method
            if mode == "abstain" and not row.prompted_to_abstain:
                name += " *"
            body.append([row.task, name, *(_format_value(seeds, mode, m) for m in columns)][skipped:])
    return tabulate(
        body, ["task", "method", *columns.values()][skipped:], disable_numparse=True, preserve_whitespace=True
    )


def _format_value(seeds: Sequence[PrintedRow], mode: Mode, metric: str) -> str:
    """The areas go without their intervals, to fit a terminal."""
    if metric == "misled":
        return _align(average(row.modes[mode].misled_share for row in seeds))
    figure, ends = _align(average(row.metrics.get(metric) for row in seeds)), seeds[0].intervals.get(metric)
    return (
        f"{figure} {format_interval(*ends)}".rstrip()
        if ends and len(seeds) == 1 and metric not in AREAS
        else figure
    )


def _align(figure: Mean | None) -> str:
    value, space, deviation = str(figure or "-").partition(" ")
    return value.rjust(5) + space + deviation


def _count_faults(rows: Sequence[PrintedRow]) -> Iterator[str]:
    """Yields a note on each method that had trouble with over a tenth of the model's replies."""
    for row in rows:
        modes, asked = row.modes.values(), row.n * len(row.modes)
        for count, total, fault in (
            (sum(m.unparsed for m in modes), asked, "replies could not be parsed, so it took its fallback"),
            (sum(m.copied for m in modes), asked, "answers only repeat an example in the prompt"),
            (row.cut_off, row.replies, "replies were cut off at their limit of tokens"),
        ):
            if count > total / 10:
                yield f"{row.method}: {count:,} of {total:,} {fault}."


def _list_notes(rows: Sequence[PrintedRow]) -> Iterator[str]:
    first = rows[0]
    if any(not row.prompted_to_abstain for row in rows):
        yield "* Not prompted to abstain: only refusals that the answers happen to hold count."
    if any(row.settings.seed != first.settings.seed for row in rows):
        yield f"The counts are those of seed {first.settings.seed}."
    for row, *_ in group_by(rows, lambda row: (row.method, row.settings.seed)):
        for name, values in list_tuned_values(row.fits).items():
            if name != "tau" or "never" in values:
                yield f"Tuned {row.method}.{name}, by fold of seed {row.settings.seed}: {values}."
    if first.demo:
        yield DEMO_NOTE
    if (first.settings.split or "").startswith("cv") and any(row.fits for row in rows):
        yield "The intervals allow for which questions were drawn, but not for the luck of training."
    if too_long := sorted({id for row in rows for id in row.too_long}):
        yield f"Too long for the backbone, and so not read ({len(too_long):,}): {some(too_long)}."
    if cost := first.matcher_cost:
        counts = "".join(f"; {name}: {count:,}" for name, count in first.matcher_counts.items())
        yield f"Judging {first.method} took the matcher {cost.tokens:,} tokens{counts}."
    if first.skipped:
        yield f"Rows left out as invalid: {first.skipped:,}."
