"""What is decided before any model is opened: the methods, what each needs, and which instances it gets."""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from harness.config import BACKBONE, CALIBRATION_SHARE, DataConfig, EvaluationConfig
from harness.core.flags import split_list
from harness.core.query import Query
from harness.data.plan import Plan
from harness.errors import HarnessError, Lacking, first_line, some
from harness.grading.refusals import says_nothing
from harness.plugins.loading import load_plugins, wrap_plugin_errors
from harness.plugins.method import ORACLE, Method
from harness.plugins.recipes import Recipe, make_matcher_recipe, make_method_recipes
from harness.scoring.risk import check_risk

# More questions than this hardly move a choice, and each costs model calls.
_ENOUGH_TO_TUNE_ON = 1000

log = logging.getLogger(__name__)


def choose_methods(config: EvaluationConfig) -> list[Recipe[Method]]:
    """The methods that the user named, with their options. Settings that cannot go together are refused."""
    load_plugins(config.plugin)
    methods = make_method_recipes(split_list(config.method, "--method"), config.set, config.tune)
    make_matcher_recipe(config.matcher, config.set)  # A wrong name should fail before the data is loaded.
    if config.max_risk is not None:
        check_risk(config.max_risk)
    if any("tau" in method.tune for method in methods):
        if config.max_risk is not None:
            raise HarnessError("--tune tau and --max-risk both choose the threshold.\nLeave one out.")
        if config.mode == "answer":
            raise HarnessError("--tune tau is for abstaining, unlike --mode answer.\nLeave one out.")
    calibrates = config.max_risk is not None or any(method.tune for method in methods)
    if config.calibration_share not in (None, CALIBRATION_SHARE) and not calibrates:
        raise HarnessError("--calibration-share needs --max-risk or --tune.\nAdd one, or leave it out.")
    return methods


def choose_method(config: EvaluationConfig) -> Recipe[Method]:
    """The method that the user named, for `fit` to save."""
    if len(chosen := choose_methods(config)) != 1:
        raise HarnessError(
            f'fit saves one method, which "{config.method}" is not.\nName one; `list` shows them.'
        )
    return chosen[0]


def tune_threshold(method: Recipe[Method], config: EvaluationConfig) -> Recipe[Method]:
    """The method with its threshold to be tuned, unless the user, its author or `max_risk` chooses it."""
    chosen = _is_tau_set(method) or config.max_risk is not None
    return method if chosen or config.mode == "answer" else replace(method, tune={**method.tune, "tau": []})


def _is_tau_set(method: Recipe[Method]) -> bool:
    """Whether the user or the method's author chose its threshold, and the user did not ask to tune it."""
    return "tau" not in method.tune and ("tau" in method.given or method.options["tau"] != Method.tau)


class Needs:
    """What a method needs of the data and of the backbone, under any of the values that are to be tuned."""

    def __init__(self, recipe: Recipe[Method], max_risk: float | None = None) -> None:
        self.name, self._plugin = recipe.name, str(recipe)
        self._methods = [candidate.make() for candidate in recipe.candidates]
        self._guarantees, self._tunes = max_risk is not None, bool(recipe.tune)
        self.tunes_tau = max_risk is None and not _is_tau_set(recipe)
        self.responses = self._declares("judges_responses")
        self.confidence = self.responses and self._declares("needs_confidence")
        self.backbone = not self.responses or self._declares("uses_backbone")

    @property
    def cells(self) -> bool:
        """Whether the method learns from which of its examples' answers are right."""
        return self._declares("uses_labels")

    @property
    def labels(self) -> bool:
        """Whether the instances outside the test side must have gold."""
        return self._guarantees or self._tunes or (self.cells and self.examples)

    @property
    def training(self) -> bool:
        """Whether the method has a use for examples: to learn from, or to choose its options on."""
        return self._declares("learns") or len(self._methods) > 1

    @property
    def examples(self) -> bool:
        """Whether the method cannot work without examples."""
        return len(self._methods) > 1 or (self._declares("learns") and not self._declares("pretrained"))

    def choose_backbone(self, named: str | None) -> str | None:
        """The backbone that the user named, or else the method's default. None if it needs none."""
        return (named or self._methods[0].default_backbone or BACKBONE) if self.backbone else None

    def trim(self, plan: Plan) -> Plan:
        """The plan with no more training instances than the method has use for."""
        if self._guarantees or self._declares("learns"):
            return plan
        return plan.limit_training(_ENOUGH_TO_TUNE_ON) if self._tunes else plan.drop_training()

    def check(self, queries: Sequence[Query], names: Sequence[str]) -> None:
        """Fail unless each query has what the method reads. `names` are what the user calls them."""
        named = list(zip(names, queries, strict=True))
        if not self.responses:
            if any(query.response is not None or query.confidence is not None for query in queries):
                raise HarnessError(
                    f"{self.name} writes its own answer, and judges no response.\n"
                    "Leave the response and its confidence out, or fit a method that judges responses."
                )
        elif bare := [name for name, query in named if query.response is None]:
            raise Lacking(f"{self.name} judges a response, and {some(bare)} has none.\nGive one for each.")
        elif self.confidence and (
            bare := [name for name, q in named if q.confidence is None and not says_nothing(q.response)]
        ):
            raise Lacking(
                f"{self.name} reads the system's own confidence, which is missing for {some(bare)}.\n"
                "Give a confidence with each response, or choose another method."
            )

    def _declares(self, member: str) -> bool:
        with wrap_plugin_errors(self._plugin):
            return any(getattr(method, member) for method in self._methods)


@dataclass(frozen=True)
class Job:
    """Methods on a plan. The oracle goes with those that write their own answers."""

    plan: Plan
    methods: Sequence[Recipe[Method]]
    oracle: bool


def plan_jobs(
    config: DataConfig,
    methods: Sequence[Recipe[Method]],
    named: Collection[str],
    make_plan: Callable[[DataConfig], Plan],
) -> list[Job]:
    """The instances that each method gets. A log is read one way to answer it, and another way to judge it.

    A method that the data cannot serve is an error if it was `named`, and is otherwise left out.
    """
    found = []
    left_out: list[tuple[Sequence[str], HarnessError]] = []

    def leave_out(names: Sequence[str], error: HarnessError) -> None:
        if any(name in named for name in names):
            raise error
        left_out.append((names, error))

    for responses in (False, True):
        kind = [recipe for recipe in methods if Needs(recipe).responses == responses]
        names = [recipe.name for recipe in kind] + ([ORACLE] if ORACLE in named and not responses else [])
        if not names:
            continue
        try:
            plan = make_plan(replace(config, responses=responses))
        except HarnessError as error:
            # A fault in the gold is always the user's to mend; `response` may be a column of another meaning.
            if not (responses or isinstance(error, Lacking)):
                raise
            leave_out(names, error)
            continue
        for recipe in list(kind) if responses else ():
            try:
                Needs(recipe).check([i.query for i in plan.instances], [i.id for i in plan.instances])
            except Lacking as error:
                leave_out([recipe.name], error)
                kind.remove(recipe)
        found.append(Job(plan, kind, oracle=not responses))
    if not found:
        raise left_out[0][1]
    for whom, cause in left_out:
        level = logging.INFO if isinstance(cause, Lacking) else logging.WARNING
        log.log(level, "left out %s: %s", ", ".join(whom), first_line(cause))
    return found
