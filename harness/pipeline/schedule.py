"""A schedule says what each backbone is to do. It is made, and so checked, before any model works."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from harness.config import BACKBONE, DataConfig, ModelConfig, RunConfig, pick_fields, select_data
from harness.core.flags import parse_integers, split_list
from harness.data.plan import Plan, make_plan
from harness.data.warnings import warn
from harness.pipeline.planning import Job, Needs, choose_methods, plan_jobs, tune_threshold
from harness.pipeline.recording import find_stored, identify_result
from harness.pipeline.session import EvaluationSession
from harness.plugins.method import Method
from harness.plugins.prompt import find_prompt
from harness.plugins.recipes import Recipe
from harness.results import Result
from harness.storage import cache_folder, check_writable

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Step:
    """A step is one run's job on one backbone. Methods that need no backbone have a step with None."""

    config: RunConfig
    backbone: str | None
    job: Job
    folder: Path  # for its results


@dataclass(frozen=True)
class OpenStep:
    """This is a step with its session. Its `job` is what is left to do, and `stored` holds the rest."""

    session: EvaluationSession
    job: Job
    folder: Path
    stored: Sequence[Result]


def make_schedule(runs: Sequence[RunConfig]) -> list[list[Step]]:
    """Return the runs' steps, in one list for each model, so that its weights are loaded once."""
    # A wrong name should fail before any data is loaded.
    methods = [[tune_threshold(method, config) for method in choose_methods(config)] for config in runs]
    backbones = [
        [] if config.backbone is None else split_list(config.backbone, "--backbone") for config in runs
    ]
    for config in runs:
        find_prompt(config.prompt)

    by_model: dict[object, list[Step]] = {}
    plan_once, warned = cache(make_plan), set()
    for config, recipes, names in zip(runs, methods, backbones, strict=True):
        jobs = _plan_seeds(config, recipes, plan_once)
        for plan in (job.plan for job in jobs if job.plan.seed == jobs[0].plan.seed):
            if (key := (plan.data.fingerprint, config.matcher)) not in warned:
                warned.add(key)
                warn(plan.data, config.matcher)
        # The demo is no benchmark: its results stay out of the checkout, and so out of the leaderboards.
        default = cache_folder(config.cache) / "demo" if jobs[0].plan.data.demo else "results"
        check_writable(folder := Path(config.out or default).expanduser())
        for backbone, job in _divide(names, jobs):
            model = (backbone, *pick_fields(config, ModelConfig).values())
            by_model.setdefault(model, []).append(Step(config, backbone, job, folder))
    return list(by_model.values())


def open_steps(model: EvaluationSession, steps: Sequence[Step]) -> list[OpenStep]:
    """Leave out what an earlier step makes and, for an experiment file, what is stored."""
    opened, seen = [], set()
    for step in steps:
        session, job, stored = model.share(step.config), step.job, []
        left: list[Recipe[Method] | None] = []
        for recipe in (*job.methods, *([None] if job.oracle else [])):  # None stands for the oracle
            if (key := (step.folder, identify_result(session, job.plan, recipe))) in seen:
                continue
            seen.add(key)
            if step.config.config and (result := find_stored(session, job.plan, recipe, step.folder)):
                stored.append(result)
            else:
                left.append(recipe)
        job = Job(job.plan, list(filter(None, left)), oracle=None in left)
        opened.append(OpenStep(session, job, step.folder, stored))
    return opened


def _plan_seeds(
    config: RunConfig, methods: Sequence[Recipe[Method]], make_plan: Callable[[DataConfig], Plan]
) -> list[Job]:
    """Load and split the data for each seed."""
    tasks, train_on, named = (tuple(split_list(n)) for n in (config.task, config.train_on, config.method))
    seeds = [
        plan_jobs(select_data(config, tasks, train_on=train_on, seed=seed), methods, named, make_plan)
        for seed in parse_integers(config.seed, "--seed")
    ]
    if len(seeds) > 1 and all(jobs[0].plan.folds == seeds[0][0].plan.folds for jobs in seeds):
        log.warning("every seed gives the same folds here, so their spread says nothing; try --split cv5")
    return [job for jobs in seeds for job in jobs]


def _divide(backbones: Sequence[str], jobs: Sequence[Job]) -> Iterator[tuple[str | None, Job]]:
    """Give each backbone its part of each job. A method that needs no backbone runs once, under None."""
    for job in jobs:
        places: dict[str | None, dict[str, Recipe[Method]]] = {}
        for name in backbones or [""]:
            if job.oracle:
                places.setdefault(name or BACKBONE, {})
            for recipe in job.methods:
                places.setdefault(Needs(recipe).choose_backbone(name), {})[recipe.name] = recipe
        for backbone, methods in places.items():
            yield backbone, replace(job, methods=list(methods.values()))
