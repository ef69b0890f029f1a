"""What a run would cost: each missing result's tokens, cache and time, and what those figures assume."""

import logging
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from harness.backbone.progress import show_progress
from harness.backbone.requests import Prompt
from harness.data.plan import Plan
from harness.errors import HarnessError, first_line
from harness.pipeline.dry_run.session import RehearsalSession
from harness.pipeline.dry_run.stand_in import CHARACTERS_A_TOKEN, StandIn, Work
from harness.pipeline.evaluation import evaluate
from harness.pipeline.planning import Needs
from harness.pipeline.recording import expect_settings, record_oracle
from harness.pipeline.schedule import OpenStep
from harness.plugins.method import ORACLE, Method
from harness.plugins.recipes import Recipe

QUESTIONS = 40

_ALWAYS = (
    f"Each method was rehearsed on at most {QUESTIONS} questions with made-up replies, and its work was "
    "scaled up. A model call counts for the first result that needs it, and not at all if it is cached.",
    "A reply is as long as the demonstrations in its prompt or, with none, a fifth of its limit of tokens. "
    "Memory is right on a third of the questions.",
    "Work outside the model, such as fitting a probe, is timed on those few questions only, and takes longer "
    "on a large task. Downloading and loading a model are not counted.",
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Sample:
    """A sample is a plan's few questions. Each of their instances stands for `scale` of the plan's."""

    plan: Plan
    left_out: set[str]
    scale: float


def estimate(steps: Sequence[OpenStep]) -> Iterator[dict[str, Any]]:
    """Yield a row for each result that one model's steps would make."""
    drawn: dict[str, set[str]] = {}  # Steps on the same data get the same questions, and so share calls.
    pretrained = any(recipe.make().pretrained for step in steps for recipe in step.job.methods)
    for step in steps:
        session, plan = step.session, step.job.plan
        assert isinstance(session, RehearsalSession)
        # The oracle needs only the answers that any method gets, so it is listed only when it is alone.
        recipes: Sequence[Recipe[Method] | None] = step.job.methods or [None] * step.job.oracle
        if not recipes:
            continue
        questions = drawn.setdefault(plan.data.fingerprint, _draw_questions(plan))
        left_out = {instance.id for instance in plan.instances if instance.question not in questions}
        sample = _Sample(plan, left_out, len(plan.instances) / max(len(plan.instances) - len(left_out), 1))
        if isinstance(backend := session.backend, StandIn):
            backend.card = replace(backend.card, dry_run_scale=sample.scale)
            backend.answers = dict(_list_right_answers(session, plan.drop(left_out)))
            if pretrained and backend.shape:  # Weights that ship with a method fit only the real width.
                backend.width = backend.shape.width
        log.info(
            "rehearsing on %s: %s", backend.card.name, ", ".join(r.name if r else ORACLE for r in recipes)
        )
        for recipe in recipes:
            with _quietly():
                row = _rehearse(session, sample, recipe)
            yield row
    steps[0].session.close()


def _draw_questions(plan: Plan) -> set[str]:
    """Draw questions evenly from the tested and the other ones, and from the short to the long."""
    tested, sizes = {instance.question for instance in plan.test}, Counter[str]()
    for instance in plan.instances:
        sizes[instance.question] += len(instance.context)
    ordered = sorted(sizes, key=lambda question: (question in tested, sizes[question]))
    return {ordered[int((n + 0.5) * len(ordered) / QUESTIONS)] for n in range(QUESTIONS)}


def _list_right_answers(session: RehearsalSession, plan: Plan) -> Iterator[tuple[Prompt, str]]:
    """Methods that learn need right and wrong answers. Memory knows every third question."""
    known = set(sorted({instance.question for instance in plan.instances})[::3])
    for i in (instance for instance in plan.instances if instance.answers):
        if i.question in known:
            yield session.prompt.ask("pk", i.query), i.answers[0]
        if i.answers[0] in i.context if i.context_true is None else i.context_true:
            yield session.prompt.ask("ck", i.query), i.answers[0]


def _rehearse(session: RehearsalSession, sample: _Sample, recipe: Recipe[Method] | None) -> dict[str, Any]:
    name, trained, assumptions = recipe.name if recipe else ORACLE, 0, [*_ALWAYS]
    plan = Needs(recipe, session.config.max_risk).trim(sample.plan) if recipe else sample.plan
    plan = plan.drop(sample.left_out)
    started = time.perf_counter()
    try:
        if recipe:
            fits = evaluate(session, plan, recipe).fits
            trained = sum(getattr(fit.report, "tokens_trained", 0) for fit in fits)
        else:
            record_oracle(session, plan)
    except HarnessError as error:
        assumptions.append(
            f"The figures of {name} are too low, since its rehearsal stopped: {first_line(error)}"
        )
    seconds = time.perf_counter() - started

    total = Work()
    for model in session.stand_ins:
        work, model.work = model.work, Work()
        total = Work(total.read + work.read, total.written + work.written, stored=total.stored + work.stored)
        seconds += model.time(work, sample.scale, trained if model is session.backend else 0)
        assumptions += _list_assumptions(model)
    if imitated := plan.data.imitated:
        assumptions.append(
            f"These benchmarks are not downloaded: {', '.join(imitated)}. Each is taken to have its "
            "published number of instances, and passages as long as those of its sample."
        )
    if session.config.workers:
        assumptions.append("The time is that of one worker. Divide it by the number of GPUs.")
    return {
        "backbone": session.backend.card.name,
        "method": name,
        "tokens_read": round(total.read * sample.scale),
        "tokens_written": round(total.written * sample.scale),
        "tokens_trained": trained,
        "cache_bytes": round(total.stored * sample.scale),
        "seconds": None if any(model.card.server for model in session.stand_ins) else round(seconds, 1),
        "assumptions": assumptions,
        "settings": expect_settings(session, plan, recipe).as_json(),
    }


def _list_assumptions(model: StandIn) -> Iterator[str]:
    card = model.card
    if card.server:
        yield "A server's speed is not known, so no time is given."
    else:
        yield (
            f"The time is for this machine's {card.device} in {card.dtype}, as busy as it is now. It was "
            "measured on one block of each model's shape, with made-up weights."
        )
        if card.device == "cpu":
            yield "No GPU was timed. To book a GPU, do the dry run on one of its kind."
    if not model.real:
        yield (
            f"The files of {card.name} cannot be fetched, so its published shape is used, and none of its "
            "results counts as stored."
        )
    if not model.has_tokenizer:
        yield f"Where a model's tokenizer is not used, a token is {CHARACTERS_A_TOKEN} characters."


@contextmanager
def _quietly() -> Iterator[None]:
    """What is said of made-up replies would only mislead."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with show_progress(False):
            yield
    finally:
        logging.disable(before)
