import math
from collections.abc import Sequence

from pydantic import NonNegativeFloat, PositiveInt

from harness import Backbone, Method, Prediction, Query, register_method, route

from ._shared.clusters import compute_entropy, sample_clusters


@register_method("semantic-entropy")
class SemanticEntropy(Method):
    """Sample several answers from memory and several from the passage, and trust the source whose samples
    agree more (Kuhn et al., 2023).
    """

    samples: PositiveInt = 10
    temperature: NonNegativeFloat = 1.0

    def predict(self, lm: Backbone, queries: Sequence[Query], abstain: bool) -> list[Prediction]:
        sampled = sample_clusters(lm, queries, self.samples, self.temperature)
        return [
            route(paths, math.exp(-compute_entropy(pk)), math.exp(-compute_entropy(ck)))
            for paths, (pk, ck) in zip(lm.paths(queries), sampled, strict=True)
        ]
