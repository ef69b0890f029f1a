"""Fitting a method on a fold, and finding the threshold at which it abstains."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from harness.config import CALIBRATION_SHARE, EvaluationConfig
from harness.core.query import Query
from harness.data.plan import Plan
from harness.data.splits import Fold, Instances, cross_fit, hash_question, hold_out
from harness.errors import HarnessError
from harness.grading.grader import Grader
from harness.pipeline.checked_method import CheckedMethod
from harness.pipeline.labelling import Labels, grade_answers
from harness.pipeline.tuning import Attempt, choose_tau, rate_options, split_attempts
from harness.plugins.method import Prediction
from harness.plugins.task import Instance
from harness.results import FitReport
from harness.scoring.records import Threshold
from harness.scoring.risk import Guarantee, find_guarantee
from harness.storage import digest

_INNER_FOLDS = 3
# More attempts than this hardly move a choice, and are not worth another fit.
_ENOUGH_ATTEMPTS = 2000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trained:
    """A method that has learned from `fold`. The instances in `held` were kept back for its threshold."""

    method: CheckedMethod
    report: dict[str, Any]
    fold: Fold
    held: Instances


@dataclass(frozen=True)
class Fit:
    """When a fitted method abstains, the report of its fit, and the attempts that decided its threshold."""

    threshold: Threshold
    report: FitReport
    attempts: Sequence[Attempt] = ()


class Fitter:
    """Fits a method on a fold's training and validation instances. It never reads a test label."""

    def __init__(self, plan: Plan, labels: Labels, grader: Grader, config: EvaluationConfig) -> None:
        self._plan, self._labels, self._grader, self._config = plan, labels, grader, config
        self._seconds = 0.0  # of all the fits for the fold at hand
        self._predicted: defaultdict[str, dict[Query, Prediction]] = defaultdict(dict)

    def train(self, method: CheckedMethod, fold: Fold) -> Trained:
        """A fresh method, with its options chosen and its learning done."""
        self._seconds = 0
        fold, held = self._set_aside(method, fold)
        method = self._choose(method.make_candidates(), fold)
        return Trained(method, self._learn(method, fold), fold, held)

    def predict(self, method: CheckedMethod, instances: Instances, abstain: bool) -> list[Prediction]:
        """A method that does not learn says the same in every fold, so it is asked once, in one batch."""
        queries = [instance.query for instance in instances]
        if method.learns:
            return method.predict(queries, abstain)
        known = self._predicted[digest(method.recipe.options, abstain)]
        ahead = [i.query for i in self._plan.test] if not known and len(method.recipe.candidates) == 1 else []
        new = [query for query in (*ahead, *queries) if query not in known]
        known.update(zip(new, method.predict(new, abstain), strict=True))
        return [known[query] for query in queries]

    def find_threshold(self, trained: Trained, predicted: Sequence[Prediction]) -> Fit:
        """The guaranteed threshold, the tuned one, or the method's own.

        What it has `predicted` so far only shows whether it gives confidences. If not, no work is spent.
        """
        method, report, attempts = trained.method, dict(trained.report), []
        recipe, threshold = method.recipe, Threshold(method.tau)
        tuned = {option: recipe.options[option] for option, values in recipe.tune.items() if values}
        if self._config.max_risk is not None:
            attempts = self._try(method, trained.held, abstain=True)
            threshold, report["guarantee"] = certify(method, attempts, self._config.max_risk, self._plan.seed)
        elif self._tunes_threshold(trained, predicted):
            attempts = self._try_for_threshold(trained)
            if any(attempt.prediction.confidence is not None for attempt in attempts):
                threshold = tune_tau(method, attempts)
                tuned["tau"] = None if threshold.tau == math.inf else threshold.tau
            else:
                untuned = f"too few questions to tune its threshold on, so it is {method.tau:g}: give it more"
                report["warnings"] = [*FitReport.model_validate(report).warnings, untuned]
        if tuned:
            report["tuned"] = tuned
            if method.learns:
                report["train_seconds"] = round(self._seconds, 1)
        return Fit(threshold, FitReport.model_validate(report), attempts)

    def try_unseen(self, trained: Trained) -> list[Attempt]:
        """Attempts on what the method did not learn from. With no confidence, the validation side will do."""
        attempts = self._try(trained.method, trained.fold.val, abstain=True)
        is_rated = any(attempt.prediction.confidence is not None for attempt in attempts)
        return self._try_for_threshold(trained) if is_rated or not attempts else attempts

    def _set_aside(self, method: CheckedMethod, fold: Fold) -> tuple[Fold, Instances]:
        """What is left to learn from and choose options on, and what is kept for the threshold alone."""
        share = self._config.calibration_share or CALIBRATION_SHARE
        if self._config.max_risk is None and not (method.fine_tunes and share != CALIBRATION_SHARE):
            return fold, ()
        if not method.learns and len(method.recipe.candidates) == 1:
            return Fold((), (), ()), (*fold.train, *fold.val)
        train, held = hold_out(fold.train, share, self._plan.seed, "calibration")
        return replace(fold, train=train), held

    def _choose(self, candidates: Sequence[CheckedMethod], fold: Fold) -> CheckedMethod:
        """The candidate that `rate_options` rates highest, and the first of several."""
        if len(candidates) == 1:
            return candidates[0]
        if not (fold.train or fold.val):
            raise HarnessError(
                f"{candidates[0].recipe.name} has no question outside the test fold to be tuned on.\n"
                "Give it more questions, or leave --tune out."
            )
        judges = candidates[0].instance.judges_responses
        return max(candidates, key=lambda each: rate_options(self._try_unseen(each, fold, False), judges))

    def _tunes_threshold(self, trained: Trained, predicted: Sequence[Prediction]) -> bool:
        method, fold = trained.method, trained.fold
        if "tau" not in method.recipe.tune or method.tau != method.recipe.options["tau"]:  # `fit` may set it
            return False
        predicted = predicted or self.predict(method, fold.val or fold.train, abstain=True)
        return any(prediction.confidence is not None for prediction in predicted)

    def _try_for_threshold(self, trained: Trained) -> list[Attempt]:
        """Fine-tuning is too dear to repeat, so such a method is tried on what it was not trained on."""
        if trained.method.fine_tunes:
            return self._try(trained.method, trained.held or trained.fold.val, abstain=True)
        return self._try_unseen(trained.method, trained.fold, abstain=True)

    def _try_unseen(self, method: CheckedMethod, fold: Fold, abstain: bool) -> list[Attempt]:
        """Attempts on the fold's own instances, each by a fit that did not see its question.

        A method is too sure of what it learned from, so it is cross-fitted. Fine-tuning is done only once.
        """
        own = (*fold.train, *fold.val)
        if not method.learns:
            return self._try(method, own, abstain)
        attempts: list[Attempt] = []
        for inner in cross_fit(own, own, _INNER_FOLDS, self._plan.seed, "tuning"):
            if inner.train:
                self._learn(fresh := method.make_fresh(), inner)
                attempts += self._try(fresh, inner.test, abstain)
                if method.fine_tunes or len(attempts) >= _ENOUGH_ATTEMPTS:
                    break
        return attempts

    def _learn(self, method: CheckedMethod, fold: Fold) -> dict[str, Any]:
        if not method.learns:
            return {}
        train, val = ([self._labels[i.id].to_example() for i in part] for part in (fold.train, fold.val))
        started = time.perf_counter()
        report = method.fit(train, val)
        self._seconds += (seconds := time.perf_counter() - started)
        return {"train": len(train), "val": len(val), "train_seconds": round(seconds, 1)} | report

    def _try(self, method: CheckedMethod, instances: Instances, abstain: bool) -> list[Attempt]:
        return make_attempts(method, self._grader, instances, self.predict(method, instances, abstain))


def make_attempts(
    method: CheckedMethod, grader: Grader, instances: Sequence[Instance], predictions: Sequence[Prediction]
) -> list[Attempt]:
    """Grade the predictions. One under the method's `lowest_tau` is withheld at every threshold."""
    lowest = method.instance.lowest_tau
    predictions = [replace(p, answer=None) if (p.confidence or 0) < lowest else p for p in predictions]
    rights = grade_answers(grader, instances, [p.answer for p in predictions])
    return [
        Attempt(hash_question(instance.question), prediction, right, instance.label is not None)
        for instance, prediction, right in zip(instances, predictions, rights, strict=True)
    ]


def tune_tau(method: CheckedMethod, attempts: Sequence[Attempt]) -> Threshold:
    """The threshold with the most right answers less wrong ones."""
    return Threshold(max(choose_tau(attempts), method.instance.lowest_tau))


def certify(
    method: CheckedMethod, attempts: Sequence[Attempt], max_risk: float, seed: int
) -> tuple[Threshold, Guarantee]:
    """The threshold that keeps the risk within `max_risk`, and its promise. It may withhold everything."""
    answers = [attempt.prediction for attempt in attempts if attempt.prediction.answer is not None]
    if answers and all(prediction.confidence is None for prediction in answers):
        raise HarnessError(
            f"{method.recipe.name} gives no confidence, so no threshold can bound its risk.\n"
            "Leave --max-risk out, or choose a method that gives one."
        )
    promise = find_guarantee(*split_attempts(attempts), max_risk, seed)
    return Threshold(math.inf if promise.threshold is None else promise.threshold, True), promise


def announce(name: str, reports: Sequence[FitReport]) -> None:
    """Show each of the fits' warnings once, and what each promises of its risk."""
    for warning in dict.fromkeys(warning for report in reports for warning in report.warnings):
        log.warning("%s: %s", name, warning)
    for number, report in enumerate(reports, 1):
        if promise := report.guarantee:
            fit = f"{name}, fold {number}" if len(reports) > 1 else name
            if promise.threshold is None:
                log.warning("%s withholds every answer. %s", fit, promise.explanation)
            else:
                log.info("%s: %s", fit, promise.explanation)
