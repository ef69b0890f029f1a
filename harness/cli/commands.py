"""The commands: each calls the library and prints."""

from collections.abc import Callable
from dataclasses import MISSING, asdict, dataclass
from json import dumps
from textwrap import fill
from typing import Any

from tabulate import tabulate
from tqdm import tqdm

from harness.backbone.cache import folder as cached
from harness.backbone.checkpoint import ALIASES
from harness.cli.reports import REPORTS
from harness.cli.show import show
from harness.config import (
    AskConfig,
    CheckConfig,
    JsonConfig,
    LoadConfig,
    PluginConfig,
    RunConfig,
    ScoreConfig,
    TrimConfig,
    configured_by,
    given_fields_of,
    pick_fields,
    select_data,
)
from harness.core.flags import split_list
from harness.core.options import get_defaults
from harness.core.registry import Registry
from harness.data.check import describe
from harness.data.load import load_either
from harness.data.own import read_queries
from harness.data.plan import Plan
from harness.deployment.fit import fit
from harness.deployment.label import label
from harness.deployment.load import load
from harness.deployment.serve import serve
from harness.errors import HarnessError
from harness.pipeline.conflicts import conflicts
from harness.pipeline.run import MethodsFailed, run_watched
from harness.pipeline.score import score
from harness.plugins.loading import load_plugins
from harness.plugins.matcher import MATCHERS
from harness.plugins.method import METHODS, Method
from harness.plugins.recipes import format_assignments
from harness.plugins.task import TASKS, Instance
from harness.reporting.estimates import format_estimates
from harness.reporting.key import summarise_docstring
from harness.reporting.summary import format_run
from harness.reporting.tables import format_tables
from harness.results import Result
from harness.storage import cache_folder

_THRESHOLD_NOTE = (
    "A method that gives a confidence also has the option tau: it abstains when its confidence is lower.\n"
    "`run` and `fit` tune tau, unless a value is listed above or you give one, as in --set tau=0.6."
)


@dataclass(frozen=True, kw_only=True)
class _RunFlags(JsonConfig, RunConfig):
    pass


@dataclass(frozen=True, kw_only=True)
class _ScoreFlags(JsonConfig, ScoreConfig):
    pass


@given_fields_of(_RunFlags)
def run_(flags: dict[str, Any]) -> None:
    """Evaluate methods on tasks, and store the results."""
    as_json = flags.pop("json", False)
    done: list[tuple[Result, Plan]] = []
    try:
        rows = run_watched(flags, lambda result, plan: done.append((result, plan)))
    except MethodsFailed as error:
        _print_rows(error.rows, as_json)
        raise
    if as_json or flags.get("dry_run"):
        print(dumps(rows, indent=1) if as_json else format_estimates(rows))
    elif rows:
        print(format_run(done))


@configured_by(_ScoreFlags)
def score_(config: _ScoreFlags) -> None:
    """Score answers made elsewhere. No model, unless the matcher uses one."""
    _print_rows(score(**pick_fields(config, ScoreConfig)), config.json)


def _print_rows(rows: list[dict[str, Any]], as_json: bool) -> None:
    if rows:
        print(dumps(rows, indent=1) if as_json else format_tables(rows))


@configured_by(PluginConfig)
def list_(config: PluginConfig) -> None:
    """Show the methods and matchers with their options, the tasks and the backbones' aliases."""
    load_plugins(config.plugin)
    tasks = [(name, task.group, fill(task.description, 80)) for name, task in TASKS.all().items()]
    print(_tabulate_options(METHODS), _THRESHOLD_NOTE, sep="\n\n", end="\n\n")
    print(_tabulate_options(MATCHERS), end="\n\n")
    print(tabulate(tasks, ["task", "group", "data"]), end="\n\n")
    print(tabulate(ALIASES.items(), ["backbone", "model"]))


def _tabulate_options(registry: Registry[Any]) -> str:
    rows = []
    for name, cls in registry.all().items():
        shown = {o: "(required)" if value is MISSING else value for o, value in get_defaults(cls).items()}
        if registry is METHODS and shown["tau"] == Method.tau:  # This value stands for "tune it".
            del shown["tau"]
        rows.append(
            (name, f"{fill(summarise_docstring(cls), 90)}\n{fill(' '.join(format_assignments(shown)), 90)}")
        )
    return tabulate(rows, [registry.kind, "what it does, and its options"])


@configured_by(CheckConfig)
def check(config: CheckConfig) -> None:
    """Load a task and describe it, with warnings about its rows. No model."""
    load_plugins(config.plugin)
    MATCHERS.get(config.matcher)
    print(describe(load_either(select_data(config, split_list(config.task))), config.matcher))


@configured_by(AskConfig)
def ask(config: AskConfig) -> None:
    """Judge a response with the built-in gate, or ask a method that fit saved. A file gives JSON Lines."""
    question, context, file = config.question, config.context, config.file
    judged: dict[str, Any] = {"response": config.response, "confidence": config.confidence}
    typed_in = any(each is not None for each in (question, context, *judged.values()))
    if typed_in if file else None in (question, context):
        raise HarnessError("ask needs one thing to answer.\nGive --question with --context, or --file.")
    with load(**pick_fields(config, LoadConfig)) as fitted:
        if file:
            rows = read_queries(file, config.columns, config.encoding, responses=fitted.judges_responses)
        else:
            rows = [Instance("", question or "", context or "", (), **judged)]
        answers = fitted.ask_many((row.query for row in rows), tau=config.tau, progress=True)
    for row, answer in zip(rows, answers, strict=True):
        if file or config.json:
            print(dumps(({"id": row.id} if file else {}) | asdict(answer)))
        else:
            print(answer)


@configured_by(TrimConfig)
def cache_(config: TrimConfig) -> None:
    """Show how large the cache is, make it smaller, or clear it."""
    folder = cache_folder(config.cache)
    if config.max_size is not None:
        cached.trim(folder, config.max_size)
    if config.clear:
        cached.clear(folder)
    sizes = cached.measure_sizes(folder)
    sizes["total"] = sum(sizes.values())
    rows = [(kind, tqdm.format_sizeof(size, "B") if size else "-") for kind, size in sizes.items()]
    print(folder, tabulate(rows, ["kept", "size"], colalign=("left", "right")), sep="\n\n")


COMMANDS: dict[str, Callable[..., None]] = {
    "run": run_,
    "list": list_,
    "check": check,
    "conflicts": conflicts,
    "score": score_,
    **REPORTS,
    "show": show,
    "label": label,
    "fit": fit,
    "ask": ask,
    "serve": serve,
    "cache": cache_,
}
