"""`fit`: train a method on a task, choose when it withholds an answer, and save it."""

import logging
import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from harness.backbone.checkpoint import make_absolute
from harness.config import FitConfig, configured_by
from harness.data.plan import plan_to_fit
from harness.data.warnings import warn
from harness.deployment import saved
from harness.deployment.division import Division, divide_rows
from harness.deployment.expected_coverage import describe_risks, describe_traffic, summarise_traffic
from harness.deployment.trial import try_rows
from harness.errors import HarnessError
from harness.pipeline.checked_method import CheckedMethod
from harness.pipeline.evaluation import Evaluation, evaluate
from harness.pipeline.fitting import Fit, certify, tune_tau
from harness.pipeline.planning import Needs, choose_method, tune_threshold
from harness.pipeline.recording import describe_matcher
from harness.pipeline.run import describe_model
from harness.pipeline.session import EvaluationSession
from harness.pipeline.tuning import Attempt
from harness.plugins.method import Method
from harness.plugins.recipes import Recipe
from harness.storage import check_writable

log = logging.getLogger(__name__)

_THRESHOLD_FOLDS = 10


@configured_by(FitConfig)
def fit(config: FitConfig) -> None:
    """Fit a method on a task or a gate on a log, and save it for ask and serve.

    `out` is the folder to save it in, which `load` opens. If `max_risk` cannot be promised, or the method
    would withhold everything, it raises `HarnessError` and saves nothing. The other arguments are the flags
    that `python -m harness fit --help` describes.

        fit("saber", "qa.jsonl", "fitted", max_risk=0.1)
        fit(task="traffic.jsonl", labels="to-label.csv", max_risk=0.1, out="gate")
    """
    recipe, folder = choose_method(config), Path(config.out).expanduser()
    needs = Needs(recipe, config.max_risk)
    check_writable(folder)
    if not config.replace:
        saved.check_vacant(folder)
    # The rows for a promise are set aside here, so the pipeline is asked for none.
    training = config if config.max_risk is None else replace(config, max_risk=None, calibration_share=None)
    with EvaluationSession(training, needs.choose_backbone(config.backbone)) as session:
        rows = divide_rows(config, needs)
        data = rows.data
        needs.check([i.query for i in data.instances], [i.id for i in data.instances])
        warn(data, config.matcher)
        card, size = session.lm().card, f"{len(data.instances):,}"
        log.info("%s | %s | %s instances", describe_model(card), ", ".join(data.tasks), size)
        plan = plan_to_fit(data, rows.learn, config.seed)
        done = evaluate(session, plan, _plan_tuning(recipe, rows, config))
        attempts = _try_unseen(session, done, rows)
        for line in describe_risks(attempts, rows, config):
            log.info("%s", line)
        chosen = _choose_threshold(done, attempts, rows, config, needs)
        manifest = _make_manifest(session, done, chosen, rows)
    _announce(chosen, done.method, rows)
    saved.write(folder, manifest, _collect_learned(done.method), config.replace)
    log.info("saved %s in %s", manifest.method, folder)


def _plan_tuning(recipe: Recipe[Method], rows: Division, config: FitConfig) -> Recipe[Method]:
    """The method, with its threshold to be tuned on the rows that it learns from, unless they would mislead.

    Drawn rows are only the surer ones. A pretrained gate's own threshold beats one from biased thumbs.
    """
    if rows.labels == "drawn":
        return replace(recipe, tune={option: values for option, values in recipe.tune.items() if values})
    if rows.labels == "none" or (rows.labels == "partial" and recipe.make().pretrained):
        return recipe
    return tune_threshold(recipe, config)


def _try_unseen(session: EvaluationSession, done: Evaluation, rows: Division) -> Sequence[Attempt]:
    """Attempts at a random sample of the rows, each by a fit that did not learn from that row."""
    if rows.check is None:
        return done.fits[0].attempts or done.try_unseen()
    attempts = try_rows(session, done.method, rows.check, rows.data.judged)
    if rows.labels == "reviewed":
        return attempts
    # These rows were drawn one by one, so each counts by itself, however often its question comes.
    return [replace(attempt, question=row.id) for attempt, row in zip(attempts, rows.check, strict=True)]


def _choose_threshold(
    done: Evaluation, attempts: Sequence[Attempt], rows: Division, config: FitConfig, needs: Needs
) -> Fit:
    """The fit with its final threshold. One that would withhold every answer is an error."""
    (fitted,), method = done.fits, done.method
    threshold, report = fitted.threshold, fitted.report
    if config.max_risk is not None:
        threshold, promise = certify(method, attempts, config.max_risk, config.seed)
        if promise.threshold is None:
            raise HarnessError(
                f"{promise.explanation}\nNothing was saved. Allow a higher --max-risk, or label more rows."
            )
        report = report.model_copy(update={"guarantee": promise})
    elif rows.labels == "drawn" and needs.tunes_tau:
        threshold = tune_tau(method, attempts)
        report = report.model_copy(update={"tuned": report.tuned | {"tau": threshold.tau}})
    if threshold.tau == math.inf:
        raise HarnessError(
            f"{method.recipe.name} would withhold every answer, since even its most confident answers were "
            "wrong at least half the time.\nNothing was saved. Run `check` to see whether the labels are "
            "read correctly. Or fit another method, or choose the threshold yourself with --set tau=0.5."
        )
    return Fit(threshold, report, attempts)


def _announce(chosen: Fit, method: CheckedMethod, rows: Division) -> None:
    attempts, promise, tuned = chosen.attempts, chosen.report.guarantee, chosen.report.tuned
    for option, value in tuned.items():
        log.info("tuned %s: %s", option, f"{value:.3g}" if option == "tau" else value)
    log.info("%s", promise.explanation if promise else "No risk is promised.")
    is_random = rows.labels in ("reviewed", "drawn")
    thresholds = [chosen.threshold] * len(attempts)
    if "tau" in tuned and is_random:  # A threshold is learned too, so no row is judged by one that it chose.
        places = {q: at % _THRESHOLD_FOLDS for at, q in enumerate(sorted({a.question for a in attempts}))}
        others = ([a for a in attempts if places[a.question] != at] for at in range(_THRESHOLD_FOLDS))
        by_place = [tune_tau(method, part) for part in others]
        thresholds = [by_place[places[attempt.question]] for attempt in attempts]
    shown = list(map(Attempt.is_answered, attempts, thresholds))
    for line in describe_traffic(attempts, shown, is_random and not promise) if attempts else ():
        log.info("%s", line)
    if attempts and not is_random:
        log.info("  wrong, of those shown: unknown, until a random sample is labelled")


def _make_manifest(
    session: EvaluationSession, done: Evaluation, chosen: Fit, rows: Division
) -> saved.Manifest:
    plan, recipe, card, backbone = done.plan, done.method.recipe, session.backend.card, session.backbone
    about: dict[str, Any] = {
        "tasks": list(plan.tasks),
        "data": plan.data.fingerprint,
        **describe_matcher(session.grader.recipe),
        "seed": plan.seed,
        "skipped": plan.data.skipped,
        "too_long": list(plan.too_long),
        "server": card.server,
        "labels": rows.labels,
        **summarise_traffic(chosen.attempts, chosen.threshold),
    }
    if card.fingerprint:
        about["server_fingerprint"] = asdict(card.fingerprint)
    if done.meter.second_models:
        about["second_models"] = done.meter.second_models
    if done.tuned:
        about["tune"] = done.tuned
    if chosen.threshold.guaranteed:
        about["calibration_share"] = rows.share
    return saved.Manifest(
        method=recipe.name,
        options=dict(recipe.options),
        code=recipe.code,
        prompt=session.prompt,
        backbone=backbone and make_absolute(backbone),
        revision=card.revision,
        dtype=card.dtype,
        tau=chosen.threshold.tau,
        guaranteed=chosen.threshold.guaranteed,
        report=chosen.report.as_json() | about,
    )


def _collect_learned(method: CheckedMethod) -> dict[str, Any]:
    """The attributes of a method that learns, less the options that it left as they were."""
    attributes, given = vars(method.instance) if method.learns else {}, method.recipe.options
    return {
        name: value for name, value in attributes.items() if name not in given or value is not given[name]
    }
