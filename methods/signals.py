"""A decision from what any server gives: the yardstick for methods that read hidden states."""

from collections.abc import Sequence
from typing import Any

from pydantic import PositiveFloat

from harness import Backbone, Capability, Example, Method, Prediction, Query, register_method

from ._shared.logistic import fit_logistic
from ._shared.signs import compute_signs, list_labels, report_fit, route_by_evidence


@register_method("signals")
class Signals(Method):
    """Learn which answer to trust from simple signs: how probable and how long each answer is, whether the
    two agree, and whether the passage contains them.

    It is `saber-fast` without the probes. A probe that cannot beat it has not earned its hidden states.
    """

    belief_c: PositiveFloat = 0.1

    @property
    def needs(self) -> set[Capability]:
        return {"logprobs"}

    def fit(self, lm: Backbone, train: Sequence[Example], val: Sequence[Example]) -> dict[str, Any]:
        examples = [*train, *val]
        queries = [example.query for example in examples]
        evidence = compute_signs(queries, lm.paths(queries))
        self.beliefs = [fit_logistic(evidence, right, self.belief_c) for right in list_labels(examples)]
        return report_fit(self.beliefs)

    def predict(self, lm: Backbone, queries: Sequence[Query], abstain: bool) -> list[Prediction]:
        if not queries:
            return []
        both = lm.paths(queries)
        return route_by_evidence(both, self.beliefs, compute_signs(queries, both))
