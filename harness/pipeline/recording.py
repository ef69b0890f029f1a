"""From graded predictions to a result: the settings that are its identity, the facts, and the scores."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from harness.backbone.checkpoint import find
from harness.config import CALIBRATION_SHARE
from harness.core.source_hash import hash_built_in
from harness.data.plan import Plan
from harness.grading.grader import Grader
from harness.pipeline.evaluation import Evaluation
from harness.pipeline.labelling import label
from harness.pipeline.session import EvaluationSession
from harness.plugins.matcher import Matcher
from harness.plugins.method import ORACLE, Method
from harness.plugins.prompt import BUILT_IN
from harness.plugins.recipes import Recipe
from harness.plugins.task import TASKS
from harness.results import Cost, Facts, Result, Settings, read_method, summarise
from harness.scoring.outcomes import Mode
from harness.scoring.records import ORACLE_EXACT, Record, apply_oracle
from harness.storage import digest


def record_method(session: EvaluationSession, done: Evaluation) -> Result:
    method, meter, recipe = done.method, done.meter, done.recipe
    reports = [fit.report for fit in done.fits if fit.report.as_json()]
    cost = Cost(
        tokens_read=meter.tokens_read,
        tokens_written=meter.tokens_written,
        tokens_trained=meter.tokens_trained,
        train_seconds=round(sum(report.train_seconds for report in reports), 1),
        trainable_parameters=max((report.trainable_parameters for report in reports), default=0),
    )
    shared = collect_shared_facts(done.plan, done.grader, recipe.plugin)
    shared["used"] = sorted(meter.used | done.grader.used)
    facts = Facts(
        control=method.control,
        replies=meter.replies,
        cut_off=meter.cut_off,
        cost=cost,
        fits=reports,
        too_long=list(done.plan.too_long),
        built_in_code=_hash_method(recipe),
        **shared,
    )
    settings = _collect_settings(session, done.plan, options=dict(recipe.options), code=recipe.code)
    if reports:
        share = session.config.calibration_share or CALIBRATION_SHARE
        settings = settings.model_copy(update={"tune": done.tuned, "calibration_share": share})
    return make_result(
        session.backend.card.name, recipe.name, settings, facts, done.plan, done.records, method.exact
    )


def record_oracle(session: EvaluationSession, plan: Plan) -> Result:
    """The result of taking a right path wherever there is one: the ceiling for any router."""
    plan, grader = session.set_aside_too_long(plan.drop_training()), session.grader.fork()
    labels = label(session.lm(), grader, plan.test)
    records = [apply_oracle(item.to_record(), session.modes) for item in labels.values()]
    facts = Facts(control=True, too_long=list(plan.too_long), **collect_shared_facts(plan, grader))
    settings = _collect_settings(session, plan)
    return make_result(session.backend.card.name, ORACLE, settings, facts, plan, records, ORACLE_EXACT)


def identify_result(session: EvaluationSession, plan: Plan, recipe: Recipe[Method] | None) -> str:
    """A hash of all that is known of a result before it is made. A recipe of None stands for the oracle."""
    settings = expect_settings(session, plan, recipe).identity()
    return digest(session.backend.card.name, recipe and recipe.name, settings)


def find_stored(
    session: EvaluationSession, plan: Plan, recipe: Recipe[Method] | None, folder: Path
) -> Result | None:
    """The stored result that a new run would replace, if there is one."""
    wanted = expect_settings(session, plan, recipe)
    for result in read_method(folder, session.backend.card.name, recipe.name if recipe else ORACLE):
        # These settings are known only after the run, so the result's own are taken.
        known: dict[str, Any] = {"second_models": result.settings.second_models}
        if not any(conduct.calibration for conduct in result.scores[-1].modes.values()):
            known["tune"] = {option: values for option, values in wanted.tune.items() if option != "tau"}
        if not result.facts.fits:
            known["calibration_share"] = result.settings.calibration_share
        same = digest(wanted.model_copy(update=known).identity()) == digest(result.settings.identity())
        edited = result.facts.built_in_code != _hash_method(recipe)
        if same and not edited and not _has_changed_folder(result.settings):
            return result
    return None


def _hash_method(recipe: Recipe[Method] | None) -> str | None:
    return hash_built_in(recipe.registry.get(recipe.name)) if recipe else None


def _has_changed_folder(settings: Settings) -> bool:
    """Tells whether an option names a second model's folder, which holds other files than the run used."""
    used = dict(name.rsplit("@", 1) for name in settings.second_models)
    values = map(str, (*settings.options.values(), *settings.matcher_options.values()))
    # An option may be any text, and pathlib raises on one that is too long for a path.
    folders = (v for v in values if os.path.isfile(os.path.expanduser(f"{v}/config.json")))  # noqa: PTH111, PTH113
    return any(not model.revision.startswith(used.get(model.name, "")) for model in map(find, folders))


def make_result(
    backbone: str,
    method: str,
    settings: Settings,
    facts: Facts,
    plan: Plan,
    records: list[Record],
    exact: Collection[str],
) -> Result:
    settings = settings.model_copy(update={"second_models": facts.second_models})
    scores = summarise(records, plan.data.groups, plan.seed, exact)
    return Result(
        backbone=backbone, method=method, settings=settings, facts=facts, scores=scores, records=records
    )


def collect_shared_settings(plan: Plan, matcher: Recipe[Matcher], modes: Sequence[Mode]) -> dict[str, Any]:
    """The settings that `run` and `score` have in common."""
    return {
        "tasks": list(plan.tasks),
        "data": plan.data.fingerprint,
        "seed": plan.seed,
        "modes": list(modes),
        **describe_matcher(matcher),
    }


def describe_matcher(matcher: Recipe[Matcher]) -> dict[str, Any]:
    """The matcher as a result stores it. A server's URL is left out, since it may hold a password."""
    options = {name: value for name, value in matcher.options.items() if name != "server"}
    return {"matcher": matcher.name, "matcher_options": options, "matcher_code": matcher.code}


def collect_shared_facts(plan: Plan, grader: Grader, plugin: str | None = None) -> dict[str, Any]:
    """The facts that `run` and `score` have in common. `plugin` is the method's file."""
    facts: dict[str, Any] = {"demo": plan.data.demo, "skipped": plan.data.skipped}
    files = [plugin, grader.recipe.plugin, *map(TASKS.get_plugin_file, (*plan.tasks, *plan.train_on))]
    if plugins := list(dict.fromkeys(filter(None, files))):
        facts["plugins"] = plugins
    if grader.used:
        facts["used"] = sorted(grader.used)
    if grader.tokens_read:
        facts["matcher_cost"] = Cost(tokens_read=grader.tokens_read, tokens_written=grader.tokens_written)
    if grader.unparsed:
        facts["matcher_counts"] = {"unparsed": grader.unparsed}
    return facts


def expect_settings(session: EvaluationSession, plan: Plan, recipe: Recipe[Method] | None) -> Settings:
    """A result's settings, as far as they are known before it is made."""
    if recipe is None:
        return _collect_settings(session, plan)
    fitting = {"tune": dict(recipe.tune), "calibration_share": session.config.calibration_share}
    return _collect_settings(session, plan, options=dict(recipe.options), code=recipe.code, **fitting)


def _collect_settings(session: EvaluationSession, plan: Plan, **method: Any) -> Settings:
    card, prompt = session.backend.card, session.prompt
    return Settings(
        model=card.model or None,
        revision="+".join(filter(None, (card.revision, card.server_revision))) or None,
        dtype=card.dtype or None,
        device=card.device or None,
        server=card.server,
        server_root=card.fingerprint.root if card.fingerprint else None,
        prompt=prompt.name if prompt.name in BUILT_IN else prompt.model_dump(mode="json"),
        train_on=list(plan.train_on),
        split=plan.split,
        limit=plan.limit,
        limit_seed=plan.limit_seed,
        max_risk=session.config.max_risk,
        **method,
        **collect_shared_settings(plan, session.grader.recipe, session.modes),
    )
