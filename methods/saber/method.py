"""SABER's options, and how it fits and decides."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from harness import Backbone, Capability, Decoding, Example, Method, Prediction, Query, register_method, route

from .._shared.options import Seed
from .features import Tracing, read_features
from .layers import Pair, list_band, list_candidates, list_grid, list_middle
from .probe import Training, believe, count_parameters
from .search import search

# On fewer, the standard error of validation Acc can pass 3.5 points, and a search would choose noise.
ENOUGH_TO_SEARCH = 200
ENOUGH_TO_TRAIN = 1000


@register_method("saber")
class Saber(Method):
    """Learn which answer to trust from the hidden states of the model as it reviews its own reasoning."""

    prior: bool = True
    traces: NonNegativeInt = 3
    states: Literal["evaluation", "generation"] = "evaluation"
    search: Literal["band", "grid"] = "band"
    prior_layer: PositiveInt | None = None
    trace_layer: PositiveInt | None = None
    temperature: NonNegativeFloat = 0.9
    top_p: Annotated[float, Field(gt=0, le=1)] = 1.0
    repetition_penalty: PositiveFloat = 1.05
    max_tokens: PositiveInt = 256
    hidden1: PositiveInt = 256
    hidden2: PositiveInt = 128
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.2
    learning_rate: PositiveFloat = 1e-3
    weight_decay: NonNegativeFloat = 1e-4
    batch_size: PositiveInt = 256
    epochs: PositiveInt = 50
    patience: PositiveInt = 8
    seed: Seed = 42

    def __post_init__(self) -> None:
        if not (self.prior or self.traces):
            raise ValueError("traces must be 1 or more, or 0 with prior=true")

    @property
    def needs(self) -> set[Capability]:
        return {"states"}

    def prepare(self, lm: Backbone, queries: Sequence[Query]) -> None:
        # A split keeps under a fifth for validation. If that is too few, no deeper layer need be computed.
        validation = int(len(queries) * (lm.card.dry_run_scale or 1)) // 5
        read_features(lm, queries, self._list_pairs(lm.card.depth, validation), self._tracing())

    def fit(self, lm: Backbone, train: Sequence[Example], val: Sequence[Example]) -> dict[str, Any]:
        pairs = self._list_pairs(lm.card.depth, len(val))
        unsearched = pairs != self._list_pairs(lm.card.depth, ENOUGH_TO_SEARCH)
        warnings = list(_warn_of_shortages(train, unsearched))

        features = read_features(lm, [example.query for example in (*train, *val)], pairs, self._tracing())
        training = Training(**{option.name: getattr(self, option.name) for option in fields(Training)})
        searched = pairs[:1] if lm.card.dry_run_scale else pairs
        best, self.probes, trials = search(features, searched, train, val, training, lm.card.device)
        self.layers = list(best.layers)
        return {
            "layers": self.layers,
            "grid": [trial._asdict() for trial in trials],
            "trainable_parameters": sum(map(count_parameters, self.probes)),
            "warnings": warnings,
        }

    def predict(self, lm: Backbone, queries: Sequence[Query], abstain: bool) -> list[Prediction]:
        pairs = [Pair(*self.layers)]
        (blocks,) = read_features(lm, queries, pairs, self._tracing()).inputs(pairs)
        pk_beliefs, ck_beliefs = (believe(probe, blocks).tolist() for probe in self.probes)
        return [
            route(paths, pk, ck, cell=f"C{pk >= self.tau:d}{ck >= self.tau:d}")
            for paths, pk, ck in zip(lm.paths(queries), pk_beliefs, ck_beliefs, strict=True)
        ]

    def _list_pairs(self, depth: int, validation: int) -> list[Pair]:
        """List the pairs of layers that the options leave open, and that validation can choose among."""
        searched, enough = (list_grid, 1) if self.search == "grid" else (list_band, ENOUGH_TO_SEARCH)
        layers = searched(depth) if validation >= enough else list_middle(depth)
        return [
            Pair(prior, trace)
            for trace in list_candidates(self.traces > 0, self.trace_layer, layers)
            for prior in list_candidates(self.prior, self.prior_layer, layers)
        ]

    def _tracing(self) -> Tracing:
        decoding = Decoding(
            self.max_tokens,
            temperature=self.temperature,
            top_p=self.top_p,
            repetition_penalty=self.repetition_penalty,
        )
        return Tracing(self.traces, decoding, evaluate=self.states == "evaluation")


def _warn_of_shortages(train: Sequence[Example], unsearched: bool) -> Iterator[str]:
    more = "Use a larger --task or --limit, or add data with --train-on"
    lacks = [f"to train well (under {ENOUGH_TO_TRAIN:,} instances)"] if len(train) < ENOUGH_TO_TRAIN else []
    lacks += ["to choose a layer, so it reads the middle one"] if unsearched else []
    if lacks:
        yield f"it has too little data {' or '.join(lacks)}. {more}"
    for source, label in (("memory", "pk_right"), ("the passage", "ck_right")):
        if len({getattr(example, label) for example in train}) < 2:
            yield f"{source} is always right or always wrong in its training data. {more}"
