"""Says where a page's figures come from: the setting, its limits, and the commands that repeat it."""

import json
import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from harness.config import MATCHER, PROMPT
from harness.errors import some
from harness.plugins.method import METHODS, ORACLE, Method
from harness.plugins.recipes import format_assignments
from harness.plugins.task import TASKS, split_condition
from harness.reporting.boards import Board, abbreviate_tasks, name_prompt
from harness.reporting.document import Block, Bullets, Code, Folded
from harness.reporting.entries import Entry, find_changed_options, has_threshold, join_names
from harness.reporting.key import add_key
from harness.reporting.runs import find_differences, group_by
from harness.reporting.tables import DEMO_NOTE, format_option
from harness.results import Result, Settings
from harness.results.result import find_group
from harness.scoring.outcomes import Cell

# On fewer instances, the 95% interval of a share can be 20 points wide.
_SMALL_CELL = 100
_CELL_METRICS: dict[Cell, str] = {"C10": "KF", "C01": "CF"}


def complete_page(
    board: Board, entries: Sequence[Entry], body: Iterable[Block], terms: Sequence[str] = ()
) -> list[Block]:
    """Puts what the board measures before the body, and a key, the setting and the commands after it."""
    blocks = [
        describe_board(board),
        *body,
        Folded("Setting and limits", [Bullets([*describe_setting(board), *describe_limits(board, entries)])]),
        Folded("Commands", show_commands(result for entry in entries for result in entry.every_result)),
    ]
    return add_key(blocks, [entry.method for entry in entries], terms)


def describe_board(board: Board) -> str:
    """Returns one sentence on what the board measures."""
    data = f"{board.pooled.n:,} instances of {board.data_name}{_describe_parts(board)}"
    if board.anchor.judges_responses:
        text = f"How well gates withhold another system's wrong responses, on {data}"
    elif board.settings.answers:
        text = f"How good the answers of {board.backbone} are, as others recorded them, on {data}"
    else:
        text = f"How well methods choose between the memory of {board.backbone} and a passage, on {data}"
    if board.held_out:
        text += ", when they have learned only from other tasks"
    settings = board.settings
    if _asks_model(board) and settings.prompt != PROMPT:
        text += f', asked with the prompt named "{name_prompt(settings)}"'
    if settings.matcher != MATCHER:
        text += f', graded by the rule named "{settings.matcher}"'
    return f"{text}. {DEMO_NOTE}" if board.anchor.facts.demo else f"{text}."


def _asks_model(board: Board) -> bool:
    """Whether the answers were written in the run, so that its prompt matters."""
    return not (board.settings.answers or board.anchor.judges_responses)


def _describe_parts(board: Board) -> str:
    """Names the data's conditions, or describes one or two tasks in their own words, or names many."""
    parts, known = [row.task for row in board.anchor.scores if not row.pooled], TASKS.all()
    if conditions := list(dict.fromkeys(filter(None, (split_condition(part)[1] for part in parts)))):
        return f" (conditions: {', '.join(conditions)})"
    if len(parts) <= 2:
        about = {part: known[part].description.rstrip(".") for part in parts if part in known}
        said = "; ".join(f"{part}: {text}" if len(parts) > 1 else text for part, text in about.items())
    else:
        groups = dict.fromkeys(find_group(part) or part for part in parts)
        said = ", ".join(groups if len(groups) > 1 else parts)
    return f" ({said})" if said not in ("", board.data_name) else ""


def name_board(board: Board) -> str:
    """Returns the board's title without its data, for a page on which the data is clear."""
    return board.add_remarks(board.backbone)


def describe_setting(board: Board) -> Iterator[str]:
    settings, pooled = board.settings, board.pooled
    if settings.answers:
        source = board.anchor.facts.source or "answers made elsewhere"
        yield f"Backbone: {board.backbone}, not run here. Scored from {source}."
    elif board.anchor.judges_responses:
        yield "Another system's responses are judged. They have no cells, and so no CF, KF, MFS or F1."
    else:
        used = {_name_hardware(entry.result) for entry in board.entries}
        model, revision = settings.model, (settings.revision or "")[:12]
        yield f"Backbone: {model}, revision {revision}, {' and '.join(sorted(used))}."
    drawn = f", at most {limit:,} from each sub-task" if (limit := settings.limit) else ""
    yield (
        f"Data: {pooled.n:,} instances on {pooled.questions:,} questions{drawn}, of "
        f"{', '.join(settings.tasks)} (fingerprint {settings.data}). {board.about}".rstrip()
    )
    yield f"Split: {describe_split(board)}."
    if _asks_model(board):
        yield f"Prompt: {json.dumps(settings.prompt, ensure_ascii=False)}."
    yield f"Matcher: {name_matcher(board)}."


def name_matcher(board: Board) -> str:
    """Returns the matcher's name and options, with the hash of its code if it is a plugin's."""
    settings = board.settings
    name = f"{settings.matcher}@{settings.matcher_code[:6]}" if settings.matcher_code else settings.matcher
    return ", ".join([name, *format_assignments(settings.matcher_options)])


def describe_split(board: Board) -> str:
    settings = board.settings
    if settings.split is None:
        return "none, as nothing is fitted"
    named = f"{settings.split}, seed {settings.seed}"
    if not board.anchor.facts.fits:
        return f"{named}, with nothing fitted"
    if board.held_out:
        unit = "sub-task" if settings.train_on == ["others"] else "task"
        return f"{named}, each {unit} tested by a fit on the others"
    same = sorted(settings.train_on) == sorted(settings.tasks)
    return f"{named}, fitted on {'the tasks tested' if same else ', '.join(settings.train_on)}"


def describe_limits(board: Board, entries: Sequence[Entry]) -> Iterator[str]:
    """Yields a sentence for each thing that limits what the entries' figures show."""
    facts, settings = board.anchor.facts, board.settings
    if facts.demo:
        yield DEMO_NOTE
    yield "The 95% intervals reflect which questions were drawn, and neither other prompts nor other seeds."
    if several := list(describe_seeds(entries)):
        yield from several
        yield "The data, cells, cost, fits, sweeps and curves shown are those of the first seed."
    if (settings.split or "").startswith("cv") and any(entry.fits for entry in entries):
        yield "The intervals leave out the variance of refitting."
    for cell, metric in _CELL_METRICS.items():
        if board.pooled.cells and (size := board.pooled.cells[cell]) < _SMALL_CELL:
            yield f"{cell} holds only {size} instances in all, so {metric} and MFS are uncertain."
    if not all(entry.result.records for entry in entries):
        yield "Only summaries are stored, so no paired difference can be tested, and no best is marked."
    if facts.recorded:
        yield "The PK and CK answers came from other prompts, and were not prompted to abstain."
    if risk := settings.max_risk:
        yield f"Each fit abstains below a threshold chosen to keep its risk under {100 * risk:g}%."
    for mode in ("answer", "abstain"):
        if lone := sorted({entry.method for entry in entries if list(entry.results) == [mode]}):
            yield f"Run in {mode} mode only: {', '.join(lone)}."
    if edited := sorted({entry.method for entry in entries if "@" in entry.label}):
        yield f"The plugin of {', '.join(edited)} was edited between runs. A hash of its code follows the @."
    if too_long := sorted({id for entry in entries for id in entry.result.facts.too_long}):
        yield f"Too long for the backbone, and so not read ({len(too_long):,}): {some(too_long)}."
    if facts.skipped:
        yield f"Rows left out as invalid: {facts.skipped:,}."
    yield from describe_thresholds(entries)
    yield from describe_variants(board, entries)
    yield from describe_repeats(entries)
    yield from _describe_moved_cells(board, entries)
    yield from dict.fromkeys(
        f"{entry.method}: {warning}."
        for entry in entries
        for fit in entry.fits
        for warning in (*fit.warnings, *(fit.guarantee.warnings if fit.guarantee else ()))
    )


def describe_seeds(entries: Sequence[Entry]) -> Iterator[str]:
    """Says which entries' figures are means, and over which seeds."""
    used = {entry: sorted({result.settings.seed for result in entry.every_result}) for entry in entries}
    for alike in group_by((entry for entry in used if len(used[entry]) > 1), lambda entry: str(used[entry])):
        names = ", ".join(dict.fromkeys(entry.full_label for entry in alike))
        yield f"Mean ± standard deviation over the seeds {', '.join(map(str, used[alike[0]]))}: {names}."


def describe_thresholds(entries: Sequence[Entry]) -> Iterator[str]:
    """Says whose thresholds were tuned, whose were fixed, and who was silenced despite having none."""

    def describe(entry: Entry) -> str:
        settings = entry.last_result.settings
        tuned = "tau" in settings.tune
        return "tuned outside the test fold" if tuned else f"fixed at {settings.options['tau']:g}"

    def is_silenced(result: Result) -> bool:
        return not has_threshold(result) and any(fit.tuned.get("tau", 0) is None for fit in result.facts.fits)

    for alike in group_by((entry for entry in entries if has_threshold(entry.last_result)), describe):
        yield f"The threshold was {describe(alike[0])} for {join_names(alike)}."
    if silenced := [entry for entry in entries if any(map(is_silenced, entry.every_result))]:
        yield (
            "These methods have no confidence, yet a tuned threshold withheld all their answers in some or "
            f"all folds: {join_names(silenced)}. Their commands would not repeat that, since only a method "
            "with a confidence gets a threshold."
        )


def describe_variants(board: Board, entries: Sequence[Entry]) -> Iterator[str]:
    """Says which run each entry is, if its method has other runs that are not ranked."""
    labels = {entry.label for entry in entries} & board.variants.keys()
    for main, *others in group_by(
        (e for e in board.unfold().entries if e.label in labels), lambda e: e.label
    ):
        unranked = ", ".join(entry.full_label for entry in others)
        yield f"The line of {main.label} is the run {main.full_label}. Use compare to see {unranked} as well."


def describe_repeats(entries: Sequence[Entry]) -> Iterator[str]:
    """Says which entries stand for several stored runs."""
    repeated = {entry: _name_repeats(entry) for entry in entries if entry.repeats}
    for alike in group_by(repeated, repeated.__getitem__):
        names, settings = join_names(alike), repeated[alike[0]]
        yield f"Runs of {names} that differ in {settings} have the same outcomes, and are shown once."


def _name_repeats(entry: Entry) -> str:
    """Names the settings in which the runs behind an entry differ."""
    runs = [Entry(entry.label, {series[0].settings.modes[-1]: series}) for series in entry.every_series]
    return ", ".join(find_differences([run.description for run in runs])[0])


def show_commands(results: Iterable[Result]) -> list[Block]:
    """Rebuilds, from the results' settings, the commands that make them again."""
    lines = [
        line
        for alike in group_by(results, lambda r: tuple(_list_flags(r, [0])))
        for line in _list_commands(alike)
    ]
    meanings = {
        " ANSWERS ": "ANSWERS stands for the files of answers.",
        " DATA ": "DATA is the folder with the data.",
        "FILES/": "FILES/NAME is the path of the file of that name.",
        " PLUGIN ": "PLUGIN is the file that registers the method.",
        " URL ": "URL is the server's.",
    }
    notes = [meaning for word, meaning in meanings.items() if any(word in f"{line} " for line in lines)]
    return [Code(lines), *([" ".join(notes)] if notes else [])]


def _list_commands(alike: Sequence[Result]) -> Iterator[str]:
    """Yields a command for each set of seeds, given results that differ only in method and seed."""
    used = {r.method: sorted({o.settings.seed for o in alike if o.method == r.method}) for r in alike}
    for methods in group_by(sorted(used), lambda method: str(used[method])):
        start = ["score", "ANSWERS"] if alike[0].settings.answers else ["run", "--method", ",".join(methods)]
        yield shlex.join(["python", "-m", "harness", *start, *_list_flags(alike[0], used[methods[0]])])


def _list_flags(result: Result, seeds: Sequence[int]) -> Iterator[str]:
    settings, facts, known = result.settings, result.facts, TASKS.all()
    tasks, train_on = settings.tasks, settings.train_on or settings.tasks
    recorded = settings.answers is not None
    flags = {
        "task": _format_tasks(tasks),
        "backbone": (recorded or settings.model) and result.backbone,
        "data": any(task in known and not known[task].demo for task in (*tasks, *train_on)) and "DATA",
        "split": settings.split,
        "train-on": train_on != tasks and (train_on[0] if settings.held_out else _format_tasks(train_on)),
        "limit": settings.limit,
        "limit-seed": settings.limit_seed is not None and str(settings.limit_seed),
        "seed": any(seeds) and ",".join(map(str, seeds)),
        "mode": len(settings.modes) == 1 and settings.modes[0],
        "prompt": not recorded and settings.prompt != PROMPT and _format_prompt(settings),
        "matcher": settings.matcher != MATCHER and settings.matcher,
        "max-risk": settings.max_risk,
        "calibration-share": "calibration_share" in settings.identity() and settings.calibration_share,
        "plugin": _format_plugins(result),
        "set": ",".join(_list_assignments(result)),
        "tune": ",".join(_list_tuning(result)),
        "server": settings.server and "URL",
        "device": settings.device,
        "dtype": settings.dtype != "unknown" and settings.dtype,
        "skip-invalid": facts.skipped > 0,
        "source": facts.source,
        "summary-only": facts.summary_only,
        "out": recorded and "results",
    }
    for flag, value in flags.items():
        if value:
            yield from [f"--{flag}"] if value is True else [f"--{flag}", str(value)]


def _list_assignments(result: Result) -> list[str]:
    """Returns what follows `--set`. A threshold is tuned unless it is set, so even 0.5 is stated."""
    settings, options = result.settings, find_changed_options(result)
    threshold: dict[str, Any] = {}
    if options.pop("tau", None) is not None or (has_threshold(result) and "tau" not in settings.tune):
        threshold["tau"] = settings.options["tau"]
    return [
        *format_assignments(threshold),
        *format_assignments(options, f"{result.method}."),
        *format_assignments(settings.matcher_options, "matcher."),
    ]


def _list_tuning(result: Result) -> Iterator[str]:
    """Yields what follows `--tune`. The threshold is named only if its value would otherwise fix it."""
    for name, values in result.settings.tune.items():
        if values:
            yield f"{result.method}.{name}={':'.join(map(format_option, values))}"
        elif name in find_changed_options(result) or result.settings.options[name] != Method.tau:
            yield name


def _format_prompt(settings: Settings) -> str:
    name = name_prompt(settings)
    return f"FILES/{name}" if name.endswith(".toml") else name


def _format_plugins(result: Result) -> str:
    """Returns the plugins' files, or a placeholder for version 0.1, which did not record them."""
    if result.facts.plugins or result.facts.recorded or result.method in (*METHODS.all(), ORACLE):
        return ",".join(f"FILES/{name}" for name in result.facts.plugins)
    return "PLUGIN"


def _format_tasks(names: Sequence[str]) -> str:
    known = {"all", *TASKS.all()}
    return ",".join(name if name in known else f"FILES/{name}" for name in abbreviate_tasks(names))


def _name_hardware(result: Result) -> str:
    settings = result.settings
    return "on a server" if settings.server else f"{settings.dtype} on {settings.device}"


def _describe_moved_cells(board: Board, entries: Sequence[Entry]) -> Iterator[str]:
    cells = {record.id: record.cell for record in board.anchor.records}

    def count_moved(result: Result) -> int:
        return sum(cells.get(record.id, record.cell) != record.cell for record in result.records)

    differing = filter(count_moved, (result for entry in entries for result in entry.results.values()))
    for alike in group_by(differing, lambda result: (_name_hardware(result), count_moved(result))):
        names = ", ".join(dict.fromkeys(result.method for result in alike))
        yield (
            f"Cell labels differ: for {names} ({_name_hardware(alike[0])}), {count_moved(alike[0]):,} "
            f"instances are in other cells than for {board.anchor.method} ({_name_hardware(board.anchor)}), "
            "so CF, KF, MFS and F1 rest on other instances."
        )
