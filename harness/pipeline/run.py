"""`run`: methods on tasks on backbones. One method's failure stops no other."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from statistics import fmean
from traceback import clear_frames
from typing import Any

from harness.backbone.cost import Meter
from harness.backbone.requests import Card
from harness.config import RunConfig, given_fields_of
from harness.core.query import Query
from harness.data.plan import Plan
from harness.data.splits import hash_question
from harness.errors import HarnessError, first_line
from harness.pipeline.checked_method import CheckedMethod, shuffle
from harness.pipeline.dry_run.estimate import estimate
from harness.pipeline.dry_run.session import RehearsalSession
from harness.pipeline.evaluation import evaluate
from harness.pipeline.experiment import list_runs
from harness.pipeline.planning import Job, Needs
from harness.pipeline.recording import record_method, record_oracle
from harness.pipeline.schedule import OpenStep, make_schedule, open_steps
from harness.pipeline.session import EvaluationSession
from harness.results import Result, write

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Failure:
    method: str
    error: HarnessError


class MethodsFailed(HarnessError):
    """Some methods failed. `rows` holds the results of the others, which were stored."""

    def __init__(self, failures: Sequence[Failure], rows: list[dict[str, Any]]) -> None:
        causes = list(dict.fromkeys(str(failure.error) for failure in failures))
        names = ", ".join(dict.fromkeys(failure.method for failure in failures))
        summary = [f"{names} failed; the other results are stored."] if rows else []
        super().__init__("\n".join(summary + causes))
        self.rows = rows


@given_fields_of(RunConfig)
def run(flags: dict[str, Any]) -> list[dict[str, Any]]:
    """Evaluate methods on tasks, and store the results.

    The arguments are the flags that `python -m harness run --help` describes. It returns what the command
    prints with `--json`: a row for each backbone, seed, method and task. If a method fails, the others
    still run, and then a `HarnessError` is raised whose `rows` holds their results. With `dry_run`, it
    returns an estimate of each result that it would make.

        for row in run("vanilla-rag,tpc", "demo", limit=10, set={"tau": 0.6}):
            print(row["method"], row["metrics"]["acc"])
    """
    return run_watched(flags, lambda result, plan: None)


def run_watched(flags: dict[str, Any], watch: Callable[[Result, Plan], None]) -> list[dict[str, Any]]:
    """Do as `run`, and show `watch` each result with its plan, which has the text that results lack."""
    schedule = make_schedule(list_runs(flags))
    several = sum(len(step.job.methods) for steps in schedule for step in steps) > 1
    rows: list[dict[str, Any]] = []
    failures = []
    with ExitStack() as stack:
        kind = RehearsalSession if flags.get("dry_run") else EvaluationSession
        models = [stack.enter_context(kind(s[0].config, s[0].backbone)) for s in schedule]
        # All are opened first, so that a wrong name fails before any work. None loads its weights yet.
        opened = list(map(open_steps, models, schedule))
        if stored := sum(len(step.stored) for steps in opened for step in steps):
            log.info("skipping the results that are already stored: %s", f"{stored:,}")
        if kind is RehearsalSession:
            return [row for steps in opened for row in estimate(steps)]
        for model, steps in zip(models, opened, strict=True):
            for outcome, plan in _run_steps(steps):
                if isinstance(outcome, Result):
                    watch(outcome, plan)
                    rows += outcome.rows
                else:
                    failures.append(outcome)
                    if several:
                        log.warning("%s failed: %s", outcome.method, first_line(outcome.error))
            model.close()
    if rows:
        added = sum(model.cache.added for model in models)
        folders = dict.fromkeys(str(step.folder) for steps in schedule for step in steps)
        log.info("%s new model calls; the results are in %s", f"{added:,}", " and ".join(folders))
    if failures:
        raise MethodsFailed(failures, rows) from failures[0].error
    return rows


def _run_steps(steps: Sequence[OpenStep]) -> Iterator[tuple[Result | Failure, Plan]]:
    """Each result of one model's steps. A new one is stored as soon as it is ready."""
    answered = set()
    for step in steps:
        yield from ((result, step.job.plan) for result in step.stored)
        if not (step.job.methods or step.job.oracle):
            continue
        log.info("%s", _describe_job(step.session, step.job.plan))
        if (prompt := step.session.prompt) not in answered:
            answered.add(prompt)
            _answer_with_all_states([each for each in steps if each.session.prompt == prompt])
        for outcome in _run_job(step.session, step.job):
            if isinstance(outcome, Result):
                write(outcome, step.folder)
            yield outcome, step.job.plan


def _answer_with_all_states(steps: Sequence[OpenStep]) -> None:
    """Generate the answer paths with the states that any of the methods reads. The steps share a prompt.

    States come free while an answer is generated, and afterwards cost a second reading of its prompt.
    This only saves time, so an error is left for the method that meets it to report.
    """
    methods = [(step, recipe) for step in steps for recipe in step.job.methods]
    if sum(len(recipe.candidates) for _, recipe in methods) < 2:
        return
    layers: set[int] = set()
    queries: set[Query] = set()
    for step, recipe in methods:
        session, meter = step.session, Meter()
        with suppress(HarnessError):
            CheckedMethod(recipe, session.lm(recipe.name, meter)).prepare([])
        with suppress(HarnessError):
            if meter.path_layers:
                plan = session.set_aside_too_long(Needs(recipe, session.config.max_risk).trim(step.job.plan))
                queries |= {instance.query for instance in plan.instances}
                layers |= meter.path_layers
    with suppress(HarnessError):
        steps[0].session.lm().paths(shuffle(queries), layers=layers)


def _run_job(session: EvaluationSession, job: Job) -> Iterator[Result | Failure]:
    """Each method's result as soon as it is ready, then the oracle's. What cannot run at all fails first."""
    plan, able, succeeded = job.plan, [], not job.methods
    for recipe in job.methods:
        try:
            CheckedMethod(recipe, session.lm(recipe.name)).require()
            able.append(recipe)
        except HarnessError as error:
            yield Failure(recipe.name, error)
    for recipe in able:
        try:
            yield record_method(session, evaluate(session, plan, recipe))
            succeeded = True
        except HarnessError as error:
            # A traceback keeps its frames' variables alive, and they may hold a copy of the model.
            for each in filter(None, (error, error.__cause__)):
                clear_frames(each.__traceback__)
            yield Failure(recipe.name, error)
    if succeeded and job.oracle:
        yield record_oracle(session, plan)


def describe_model(card: Card) -> str:
    return f"{card.name} ({card.dtype}, {card.server or card.device})" if card.model else card.name


def _describe_job(session: EvaluationSession, plan: Plan) -> str:
    card, data = session.backend.card, session.config.data
    questions = len({hash_question(instance.question) for instance in plan.test})
    train, val = (fmean(len(getattr(fold, part)) for fold in plan.folds) for part in ("train", "val"))
    return (
        f"{describe_model(card)} | "
        f"{', '.join(plan.tasks)}{f' from {data}' if data else ''} | split {plan.split} | "
        f"{len(plan.test):,} test instances, {questions:,} questions | "
        f"{train:,.0f} train and {val:,.0f} validation per fit"
    )
