"""The session in which methods are evaluated, and `open_backbone`, which opens its backbone alone."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from typing import Self

from harness.backbone.backbone import Backbone
from harness.backbone.session import Session
from harness.config import BackboneConfig, EvaluationConfig, configured_by
from harness.data.plan import Plan
from harness.errors import HarnessError, some
from harness.grading.grader import Grader
from harness.plugins.prompt import find_prompt
from harness.plugins.recipes import make_matcher_recipe
from harness.plugins.task import Instance
from harness.scoring.outcomes import MODES

log = logging.getLogger(__name__)


class EvaluationSession(Session):
    """A session with what all methods on one backbone share: the configuration and the matcher's verdicts."""

    def __init__(self, config: EvaluationConfig, backbone: str | None) -> None:
        # `--server` and `--workers` are meant for the backbone, even where a method needs none.
        place = config if backbone else replace(config, server=None, workers=None)
        super().__init__(place, backbone)
        self._configure(config)

    def share(self, config: EvaluationConfig) -> Self:
        """A session for another run on the same model. It uses this session's cache and weights."""
        self.lm()  # This opens them, so that the copy has them too.
        other = copy(self)
        other._configure(config)
        return other

    def _configure(self, config: EvaluationConfig) -> None:
        self.prompt = find_prompt(config.prompt)
        self.config, self.modes = config, [mode for mode in MODES if config.mode in (mode, "both")]
        self.grader = Grader(make_matcher_recipe(config.matcher, config.set), lambda: self)
        self._too_long: dict[Instance, bool] = {}

    def set_aside_too_long(self, plan: Plan, withhold: bool = False) -> Plan:
        """The plan without the instances that do not fit the window. Each is announced once.

        With `withhold` they stay, and are only listed in `too_long`: a gate withholds what it cannot read.
        """
        name, known = self.backend.card.name, self._too_long
        new = {i: self.is_too_long(i.query) for i in plan.instances if i not in known}
        known |= new
        kept = plan.drop_too_long({i.id for i in plan.instances if known[i]})
        if plan.instances and not kept.instances:
            raise HarnessError(
                f"every instance is too long for {name}.\nChoose a backbone with a longer window."
            )
        if plan.test and not kept.test:
            raise HarnessError("every test instance is too long.\nChoose a backbone with a longer window.")
        if ids := [i.id for i, too_long in new.items() if too_long]:
            log.warning(
                "too long for %s, and so %s (%s): %s. Shorten the passages, or choose another --backbone",
                *(name, "withheld" if withhold else "left out", f"{len(ids):,}", some(ids)),
            )
        return replace(plan, too_long=kept.too_long) if withhold else kept


@configured_by(BackboneConfig)
@contextmanager
def open_backbone(config: BackboneConfig) -> Iterator[Backbone]:
    """The `Backbone` that `run` would give a method, to try prompts by hand. It is used in a `with` block.

    `name` is an alias, a hub id or a folder. The other arguments are those of `run`.

        with open_backbone("smollm2-135m") as lm:
            (reply,) = lm.generate([Prompt("Name a river in Portugal.")])
    """
    with Session(config, config.name, find_prompt(config.prompt)) as session:
        yield session.lm()
