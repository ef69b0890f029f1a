"""`show` prints stored predictions beside the text of their instances."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from json import dumps
from pathlib import Path
from textwrap import fill
from typing import Any

from harness.cli.reports import check_names, read_boards
from harness.config import ShowConfig, configured_by, select_data
from harness.core.flags import split_list
from harness.data.load import Loaded, load_instances, resolve
from harness.errors import HarnessError, some
from harness.plugins.method import SUPPORTED
from harness.plugins.task import TASKS, Instance, split_condition
from harness.reporting import provenance
from harness.reporting.boards import Board
from harness.reporting.decisions import restore_responses, split_response, was_withheld
from harness.reporting.entries import Entry
from harness.reporting.instances import find_instances
from harness.results import Result
from harness.results.rows import flatten_prediction
from harness.scoring.outcomes import CELLS, Mode
from harness.scoring.records import Graded, Record

log = logging.getLogger(__name__)

_MERIT = {"wrong": 0, "abstained": 1, "right": 2}
_WIDTH, _MARGIN = 110, 12


@dataclass(frozen=True)
class _Run:
    """Holds one result of the method, with its instances by id, and the predictions of any rival."""

    title: str
    label: str
    result: Result
    mode: Mode
    instances: Mapping[str, Instance]
    rival: str
    rival_graded: Mapping[str, Graded]


@configured_by(ShowConfig)
def show(config: ShowConfig) -> None:
    """Print instances with their passage, their gold and a method's decision. No model."""
    runs = _find_runs(config)
    records = [record for run in runs for record in run.result.records if record.id in run.instances]
    check_names("cell", _list_cells(config), CELLS)
    conditions = {split_condition(record.task)[1] for record in records} - {""}
    if config.condition and not conditions:
        raise HarnessError("these results have no conditions.\nLeave out --condition.")
    check_names("condition", split_list(config.condition), conditions)
    if strange := sorted({*split_list(config.id)} - {record.id for record in records}):
        raise HarnessError(
            f"no tested instance has the id {some(strange)}.\nGive one such as {records[0].id}."
        )
    rows: list[dict[str, Any]] = []
    for run in runs:
        matching = list(_filter_records(run, config))
        shown = matching[: config.limit]
        if config.json:
            rows += (_make_row(run, record) for record in shown)
        else:
            cut = f", the first {len(shown):,} shown" if len(shown) < len(matching) else ""
            heading = f"{run.title}: {len(matching):,} of {len(run.instances):,} instances{cut}"
            print(heading, *(_format_instance(run, record) for record in shown), sep="\n\n", end="\n\n")
    if config.json:
        print(dumps(rows, indent=1))


def _find_runs(config: ShowConfig) -> list[_Run]:
    """Finds each stored run of the method on the tasks. One that cannot be shown is named, and left out."""
    stored, tasks = read_boards(config, config.backbone, summaries=False), split_list(config.task, "--task")
    files = {task for board in stored for task in board.settings.tasks} - TASKS.all().keys()
    if bare := [task for task in tasks if task in files and not Path(task).is_file()]:
        raise HarnessError(f"results hold no text of {bare[0]}.\nGive --task the path of its file.")
    names = resolve(tasks).keys()
    if not (boards := [board.unfold() for board in stored if names & {*board.settings.tasks}]):
        run = sorted({task for board in stored for task in board.settings.tasks})
        raise HarnessError(f"no result is of {some(list(names))}.\nGive a --task that was run: {some(run)}.")
    methods = {alias for board in boards for entry in board.entries for alias in entry.aliases}
    check_names("method", [config.method, config.beaten_by or config.method], methods)
    loaded = {
        responses: load_instances(select_data(config, tasks, limit=None, seed=0, responses=responses))
        for responses in {
            board.anchor.judges_responses for board in boards if board.find_entry(config.method)
        }
    }
    runs: dict[object, _Run] = {}
    faults = []
    for board, entry in ((b, e) for b in boards for e in b.entries if config.method in e.aliases):
        try:
            found = _open_run(board, entry, loaded[board.anchor.judges_responses], config)
            runs.setdefault((found.result.file, found.rival), found)  # A result may be on several boards.
        except HarnessError as fault:
            faults.append(fault)
    if not runs:
        raise faults[0]
    for cause in dict.fromkeys(str(fault).partition("\n")[0] for fault in faults):
        log.warning("left out a run, because %s", cause)
    return list(runs.values())


def _open_run(board: Board, entry: Entry, loaded: Loaded, config: ShowConfig) -> _Run:
    where, mode = provenance.name_board(board), config.mode or next(iter(entry.series))

    def choose_result(name: str, entry: Entry | None, seed: int | None) -> Result:
        for result in entry.series.get(mode, ()) if entry else ():
            if seed in (None, result.settings.seed):
                return result
        with_seed = "" if seed is None else f" with seed {seed}"
        raise HarnessError(
            f"{name} was not run on {where} in {mode} mode{with_seed}.\n"
            "Run it so, or give another --mode or --seed."
        )

    result, rival, graded = choose_result(entry.full_label, entry, config.seed), "", {}
    instances = find_instances(result, loaded, where)
    if config.beaten_by:
        rivals = [each for each in board.entries if config.beaten_by in each.aliases]
        rivals = [each for each in rivals if each.full_label == config.beaten_by] or rivals
        if len(rivals) > 1:
            raise HarnessError(
                f"{config.beaten_by} has {len(rivals)} runs on {where}.\n"
                f'Give --beaten-by one of them, such as "{rivals[0].full_label}".'
            )
        other = next(iter(rivals), None)
        records = restore_responses(
            choose_result(config.beaten_by, other, result.settings.seed).records, instances
        )
        rival, graded = other.full_label if other else "", {r.id: r.modes[mode] for r in records}
    title = f"{entry.full_label} on {where}, seed {result.settings.seed}, in {mode} mode"
    result = result.model_copy(update={"records": restore_responses(result.records, instances)})
    return _Run(title, entry.full_label, result, mode, instances, rival, graded)


def _list_cells(config: ShowConfig) -> list[str]:
    return [cell.upper() for cell in split_list(config.cell)]


def _filter_records(run: _Run, config: ShowConfig) -> Iterator[Record]:
    verdicts = ["wrong"] * config.wrong + ["right"] * config.right
    filters = verdicts, _list_cells(config), split_list(config.condition), split_list(config.id)
    for record in run.result.records:
        verdict = record.modes[run.mode].verdict
        values = verdict, record.cell, split_condition(record.task)[1], record.id
        if (
            record.id in run.instances
            and all(value in wanted for value, wanted in zip(values, filters, strict=True) if wanted)
            and (not run.rival or _MERIT[run.rival_graded[record.id].verdict] > _MERIT[verdict])
        ):
            yield record


def _make_row(run: _Run, record: Record) -> dict[str, Any]:
    instance = run.instances[record.id]
    row = flatten_prediction(run.result, record, run.mode) | {
        "label": run.label,
        "question": instance.question,
    }
    row |= {"context": instance.context, "gold": instance.answers, "misleading": instance.misleading_answers}
    if rival := run.rival_graded.get(record.id):
        row |= {"other": run.rival, "other_answer": rival.answer, "other_verdict": rival.verdict}
    return row


def _format_instance(run: _Run, record: Record) -> str:
    instance = run.instances[record.id]
    fields = [
        ("question", instance.question),
        *(("passage", text) for text in instance.passages or ["(none)"]),
    ]
    fields.append(("gold", " | ".join(instance.answers) or "(none)"))
    if instance.misleading_answers:
        fields.append(("misleading", " | ".join(instance.misleading_answers)))
    if record.cell:
        paths = zip(("PK", "CK"), (record.pk_answer, record.ck_answer), record.cell[1:], strict=True)
        fields += [
            (side, f"{answer} ({'right' if digit == '1' else 'wrong'})") for side, answer, digit in paths
        ]
    fields += _explain("decision", run.label, record.modes[run.mode], record)
    if run.rival:
        fields += _explain("beaten by", run.rival, run.rival_graded[record.id], record)
    place = ", ".join(filter(None, (record.task, record.cell)))
    heading = " ".join(f"{record.id} ({place})".split())
    return "\n".join([heading, *(line for field in fields for line in _wrap(*field))])


def _explain(field: str, method: str, graded: Graded, shown: Record) -> Iterator[tuple[str, str]]:
    """Yields the method's decision, and each sentence that a gate found unsupported."""
    grade = "right" if graded.right else "wrong"
    remarks = [
        f"abstains; it would be {grade}" if was_withheld(graded) else graded.verdict,
        *([_describe_source(graded, shown)] if graded.source else []),
        *([] if graded.confidence is None else [f"confidence {graded.confidence:.2f}"]),
    ]
    yield (
        field,
        f"{method}: {'(no answer)' if graded.answer is None else graded.answer} ({', '.join(remarks)})",
    )
    for text, support in split_response(graded):
        if support is not None and support < SUPPORTED:
            yield "unsupported", f"{text} (support {support:.2f})"


def _describe_source(graded: Graded, shown: Record) -> str:
    """A method is said to trust a path only if it gave the very answer that is shown for that path."""
    if graded.source == "pk":
        return "trusts PK" if graded.answer == shown.pk_answer else "another answer from memory"
    return "trusts CK" if graded.answer == shown.ck_answer else "another answer from the context"


def _wrap(name: str, text: str) -> Iterator[str]:
    """Indents every line of the text, so that none can pass for a field or an instance of its own."""
    for line in filter(str.strip, text.split("\n")):
        margin, name = f"  {name:{_MARGIN}}", ""
        yield fill(
            line, _WIDTH, initial_indent=margin, subsequent_indent=" " * len(margin), break_long_words=False
        )
