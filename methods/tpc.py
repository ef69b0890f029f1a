from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from harness import Backbone, Capability, Example, Method, Prediction, Query, register_method, route


@register_method("tpc")
class TokenProbability(Method):
    """Take the answer, from memory or from the passage, whose tokens are more probable (Wu et al., 2024)."""

    calibrated: bool = False

    @property
    def needs(self) -> set[Capability]:
        return {"logprobs"}

    @property
    def learns(self) -> bool:
        return self.calibrated

    @property
    def uses_labels(self) -> bool:
        return False

    def fit(self, lm: Backbone, train: Sequence[Example], val: Sequence[Example]) -> None:
        both = lm.paths([example.query for example in (*train, *val)])
        self.seen = [
            sorted(paths.pk.mean_prob for paths in both),
            sorted(paths.ck.mean_prob for paths in both),
        ]

    def predict(self, lm: Backbone, queries: Sequence[Query], abstain: bool) -> list[Prediction]:
        predictions = []
        for paths in lm.paths(queries):
            scores = [paths.pk.mean_prob, paths.ck.mean_prob]
            pk, ck = map(_rank, self.seen, scores) if self.calibrated else scores
            predictions.append(route(paths, pk, ck))
        return predictions


def _rank(seen: Sequence[float], score: float) -> float:
    """Give the share of `seen` below the score, a tie counting half. With nothing seen, give the score."""
    return (bisect_left(seen, score) + bisect_right(seen, score)) / (2 * len(seen)) if seen else score
