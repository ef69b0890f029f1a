from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from harness import (
    Array,
    Backbone,
    Capability,
    Example,
    Method,
    Prediction,
    Query,
    Side,
    register_method,
    route,
)

from ._shared.clusters import compute_entropy, sample_clusters
from ._shared.logistic import count_parameters, fit_logistic, predict_chance, warn_of_one_class
from ._shared.probes import choose_layer

SIDES: tuple[Side, Side] = ("pk", "ck")


@register_method("entropy-probe")
class EntropyProbe(Method):
    """Learn to predict from hidden states which source `semantic-entropy` would trust. It needs no gold
    answers (Kossen et al., 2024).

    Only fitting draws samples. A probe reads the greedy answer's last state at `layer` (70% of the depth),
    and `probe_c` is the inverse strength of its L2 penalty.
    """

    layer: PositiveInt | None = None
    probe_c: PositiveFloat = 0.003
    samples: PositiveInt = 10
    temperature: NonNegativeFloat = 1.0

    @property
    def needs(self) -> set[Capability]:
        return {"states"}

    @property
    def uses_labels(self) -> bool:
        return False

    def prepare(self, lm: Backbone, queries: Sequence[Query]) -> None:
        lm.paths(queries, layers=[self._choose_layer(lm)])

    def fit(self, lm: Backbone, train: Sequence[Example], val: Sequence[Example]) -> dict[str, Any]:
        queries = [example.query for example in (*train, *val)]
        sampled = sample_clusters(lm, queries, self.samples, self.temperature)
        entropies = np.reshape([[compute_entropy(pk), compute_entropy(ck)] for pk, ck in sampled], (-1, 2)).T
        cuts = [_find_best_cut(values) for values in entropies]
        self.probes = [
            fit_logistic(states, (values > cut).tolist(), self.probe_c)
            for states, values, cut in zip(self._read_last_states(lm, queries), entropies, cuts, strict=True)
        ]
        return {
            "layer": self._choose_layer(lm),
            "cuts": dict(zip(SIDES, cuts, strict=True)),
            "trainable_parameters": sum(map(count_parameters, self.probes)),
            "warnings": [warning for probe in self.probes for warning in warn_of_one_class(probe)],
        }

    def predict(self, lm: Backbone, queries: Sequence[Query], abstain: bool) -> list[Prediction]:
        if not queries:
            return []
        pk_high, ck_high = map(predict_chance, self.probes, self._read_last_states(lm, queries))
        return list(map(route, lm.paths(queries), 1 - pk_high, 1 - ck_high))

    def _choose_layer(self, lm: Backbone) -> int:
        return self.layer or choose_layer(lm, 0.7)

    def _read_last_states(self, lm: Backbone, queries: Sequence[Query]) -> list[Array]:
        """Read the last states of PK and of CK, with a row per query."""
        layer = self._choose_layer(lm)
        both = lm.paths(queries, layers=[layer])
        stacks = (lm.stack([paths[side].states for paths in both], layer) for side in SIDES)
        return [states[:, -1] if both else states for states in stacks]


def _find_best_cut(values: NDArray[np.float64]) -> float:
    """Find the low group's highest value, in the split with the least squared error within groups."""

    def error(cut: float) -> float:
        return float(sum(len(group) * group.var() for group in (values[values <= cut], values[values > cut])))

    return float(min(np.unique(values)[:-1], key=error, default=values.max(initial=0)))
