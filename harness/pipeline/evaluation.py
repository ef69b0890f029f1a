"""One method on one backbone, from the instances to its graded predictions: the whole of a run."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from harness.backbone.cost import Meter
from harness.data.plan import Plan
from harness.grading.grader import Grader
from harness.pipeline.checked_method import CheckedMethod
from harness.pipeline.fitting import Fit, Fitter, announce
from harness.pipeline.labelling import grade, label, leave_unlabelled
from harness.pipeline.planning import Needs
from harness.pipeline.session import EvaluationSession
from harness.pipeline.tuning import Attempt
from harness.plugins.method import Method
from harness.plugins.recipes import Recipe
from harness.scoring.records import Record


@dataclass(frozen=True)
class Evaluation:
    """What `run` makes a result of, and `fit` saves."""

    plan: Plan  # with only the instances that the method used
    recipe: Recipe[Method]
    method: CheckedMethod  # as the last fold left it, with the options that it chose
    fits: list[Fit]  # one for each fold
    records: list[Record]  # one for each test instance, in the data's order
    meter: Meter  # the method's model work
    grader: Grader  # and the matcher's
    try_unseen: Callable[[], list[Attempt]]  # tries the last fold's method on what it did not learn from

    @property
    def tuned(self) -> dict[str, list[Any]]:
        """What some fold chose, with the candidates. A method that gives no confidence has no threshold."""
        chosen = {option for fit in self.fits for option in fit.report.tuned}
        return {option: values for option, values in self.recipe.tune.items() if option in chosen}


def evaluate(session: EvaluationSession, plan: Plan, recipe: Recipe[Method]) -> Evaluation:
    config, meter, grader = session.config, Meter(), session.grader.fork()
    needs = Needs(recipe, config.max_risk)

    # 1. Choose the instances. Training ones are only needed to learn from, to tune on or to calibrate on.
    plan = session.set_aside_too_long(needs.trim(plan), withhold=needs.responses)
    too_long = set(plan.too_long)
    unread = {instance.query for instance in plan.instances if instance.id in too_long}
    method = CheckedMethod(recipe, session.lm(recipe.name, meter), too_long=unread)
    method.require()

    # 2. Answer each from memory and from its context, which puts it in a cell; or judge its response.
    method.prepare(instance.query for instance in plan.instances)
    labelled = plan.instances if needs.cells else plan.test
    labels = {**leave_unlabelled(plan.instances), **label(session.lm(), grader, labelled)}

    fitter, fits = Fitter(plan, labels, grader, config), []
    records: dict[str, Record] = {}
    for fold in plan.folds:
        # 3. Fit a fresh method, and let it predict the fold's test side in each mode.
        trained = fitter.train(method, fold)
        method = trained.method
        predictions = {mode: fitter.predict(method, fold.test, mode == "abstain") for mode in session.modes}

        # 4. If it gives confidences, find its threshold outside the test side. Then grade the predictions.
        fits.append(fit := fitter.find_threshold(trained, predictions.get("abstain", ())))
        items = [labels[instance.id] for instance in fold.test]
        graded = grade(grader, items, predictions, fit.threshold, session.prompt.shots)
        records |= {record.id: record for record in graded}

    announce(recipe.name, [fit.report for fit in fits])
    tested, try_unseen = [records[i.id] for i in plan.test], partial(fitter.try_unseen, trained)
    return Evaluation(plan, recipe, method, fits, tested, meter, grader, try_unseen)
