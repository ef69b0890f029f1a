"""The commands that read stored results."""

import logging
from collections.abc import Callable, Collection, Sequence
from json import dumps
from pathlib import Path

from harness.backbone.session import Session
from harness.cli.arguments import format_flag
from harness.cli.regraded import regrade_comparison
from harness.cli.report_texts import find_texts
from harness.config import (
    BASELINE,
    CompareConfig,
    LeaderboardConfig,
    RegradeConfig,
    ReportConfig,
    StoredConfig,
    configured_by,
    pick_fields,
    select_data,
)
from harness.core.flags import Names, split_list
from harness.data.load import resolve
from harness.errors import HarnessError, some, unknown
from harness.grading.grader import Grader
from harness.pipeline.regrading import Gold
from harness.plugins.loading import load_plugins
from harness.plugins.recipes import make_matcher_recipe
from harness.plugins.task import split_condition
from harness.reporting.boards import Board, build_boards, read_descriptions
from harness.reporting.comparison import Comparison
from harness.reporting.conditions import ConditionComparison, pair_conditions
from harness.reporting.document import render_markdown
from harness.reporting.exports import render_csv
from harness.reporting.latex import render_latex
from harness.reporting.leaderboard import build_pages, find_stale, render_files, write_files
from harness.reporting.report import render_html
from harness.reporting.tables import LABELS
from harness.results import read
from harness.storage import replacing

log = logging.getLogger(__name__)


@configured_by(LeaderboardConfig)
def leaderboard(config: LeaderboardConfig) -> None:
    """Regenerate the leaderboards, analyses and figures from stored results. No model."""
    found, folder = read_boards(config, demo=False), Path(config.out).expanduser()
    wanted = render_files(build_pages(found, _check_baseline(config.baseline, found)), config.pdf)
    if not config.check:
        log.info("%d files changed in %s", len(write_files(wanted, folder)), folder)
    elif paths := find_stale(wanted, folder):
        raise HarnessError(
            f"{folder} is stale: {some(paths)}.\n"
            "Run `leaderboard` without --check. If only figures differ, install the pinned matplotlib."
        )
    else:
        log.info("%s is up to date", folder)


@configured_by(CompareConfig)
def compare(config: CompareConfig) -> None:
    """Set methods and backbones side by side, with paired differences from a baseline. No backbone runs."""
    if config.json and config.format != "markdown":
        raise HarnessError(
            f"--json and --format {config.format} each choose what is printed.\nGive one of them."
        )
    if config.intervals and config.format != "latex":
        raise HarnessError("--intervals is for --format latex.\nAdd that, or leave it out.")
    if config.between and config.baseline != BASELINE:
        raise HarnessError("--between sets each method against itself.\nLeave out --baseline.")
    unset = RegradeConfig()
    given = [
        format_flag(name)
        for name, value in pick_fields(config, RegradeConfig).items()
        if value != getattr(unset, name)
    ]
    if given and not config.matcher:
        raise HarnessError(
            f"{given[0]} is for --matcher.\nName a matcher to judge again with, or leave it out."
        )
    found = [board.unfold() for board in read_boards(config, config.backbone, summaries=not config.matcher)]
    stored = dict.fromkeys(row.task for board in found for row in board.anchor.scores)
    # A file is named for its gold, and chooses no rows.
    own = [
        name
        for name in split_list(config.task)
        if config.matcher and name not in stored and Path(name).suffix
    ]
    # Without --matcher, a file's path stands for its task, as it does in `run` and `show`.
    tasks = [
        task
        for name in split_list(config.task)
        if name not in own
        for task in (resolve([name]) if name not in stored and Path(name).is_file() else [name])
    ]
    check_names("task", tasks, {*stored, *(split_condition(task)[0] for task in stored)})
    methods = [] if config.method == "all" else split_list(config.method)
    # Vanilla RAG judges no responses, so their boards can be compared without it.
    optional = {BASELINE} if config.between or any(board.anchor.judges_responses for board in found) else ()
    check_names("method", [config.baseline, *methods], {*_list_methods(found), *optional})
    metrics = check_names("metric", [name.lower() for name in split_list(config.metric, "--metric")], LABELS)
    # A file's name stands for each of its conditions too.
    rows_named = [row for name in tasks for row in stored if name in (row, split_condition(row)[0])]
    comparison = Comparison(found, config.baseline, metrics, list(dict.fromkeys(rows_named)), methods)
    if config.between:
        pairs = pair_conditions(split_list(config.between, "--between"), found, tasks)
        comparison = ConditionComparison(found, config.baseline, metrics, list(pairs), methods, others=pairs)
    if config.matcher:
        gold = Gold(select_data(config, own), tasks)
        with Session(config) as session:
            grader = Grader(make_matcher_recipe(config.matcher, config.set, alone=True), lambda: session)
            comparison = regrade_comparison(comparison, grader, gold)
    if not (rows := list(comparison.list_rows())):
        raise HarnessError(f"no result has {' or '.join(metrics)}.\nRun the other --mode, or choose another.")
    if config.json:
        print(dumps(rows, indent=1))
    elif config.format == "latex":
        print(render_latex(comparison, config.intervals))
    elif config.format == "csv":
        print(render_csv(comparison), end="")
    else:
        print(render_markdown(comparison.build_page()), end="")


@configured_by(ReportConfig)
def report(config: ReportConfig) -> None:
    """Write one HTML file with the tables, the figures and a browser of instances. No model."""
    found, path = read_boards(config, config.backbone), Path(config.out).expanduser()
    if path.suffix.lower() not in (".html", ".htm"):
        raise HarnessError(
            f"--out {config.out} is not the name of an HTML file.\nGive one such as report.html."
        )
    baseline, texts = _check_baseline(config.baseline, found), find_texts(config, found)
    page = render_html(build_pages(found, baseline), found, texts, baseline)
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))
    log.info("the report is in %s", path)


def read_boards(
    config: StoredConfig, backbone: Names = (), demo: bool = True, summaries: bool = True
) -> list[Board]:
    load_plugins(config.plugin)
    folder = Path(config.results).expanduser()
    stored = read(folder)
    kept = [result for result in stored if demo or not result.facts.demo]
    if len(kept) < len(stored):
        log.warning("left out %d results on a demo, which is no benchmark", len(stored) - len(kept))
    if not kept:
        raise HarnessError(f"{folder} holds no result to show.\nMake some with `run`, or give --results.")
    names = check_names("backbone", split_list(backbone), {result.backbone for result in kept})
    kept = [result for result in kept if not names or result.backbone in names]
    if not summaries and (bare := {f"{r.method} on {r.backbone}" for r in kept if not r.records}):
        log.warning("left out results that are summaries, with no answers: %s", ", ".join(sorted(bare)))
        if not (kept := [result for result in kept if result.records]):
            raise HarnessError("the results hold no answers.\nStore some, without --summary-only.")
    return build_boards(kept, read_descriptions(folder))


def _list_methods(found: Sequence[Board]) -> set[str]:
    return {name for board in found for entry in board.entries for name in entry.aliases}


def _check_baseline(name: str, found: Sequence[Board]) -> str:
    """The baseline's name. The default need not have been run, since most pages need no baseline."""
    return check_names("method", [name], {BASELINE, *_list_methods(found)})[0]


def check_names(kind: str, names: list[str], known: Collection[str]) -> list[str]:
    for name in names:
        if name not in known:
            raise unknown(
                f"{kind} of the stored results" if kind not in ("metric", "cell") else kind, name, known
            )
    return names


REPORTS: dict[str, Callable[..., None]] = {"leaderboard": leaderboard, "compare": compare, "report": report}
