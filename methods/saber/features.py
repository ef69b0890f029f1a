"""The hidden states that SABER reads: the self-prior, and the self-evaluation of each side's traces."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from harness import Array, Backbone, Decoding, Prompt, Query, Reply, Span

from .layers import Pair

PK_TRACE = (
    "Question: {0.question}\n\n"
    "Using only what you already know, briefly explain the answer in one or two sentences."
)
CK_TRACE = (
    "Context: {0.context}\n\nQuestion: {0.question}\n\n"
    "Using only the context, briefly explain the answer in one or two sentences."
)
# The model is causal: only an instruction before the trace can shape the trace's states.
EVALUATION = (
    "Judge whether the reasoning below leads to a correct answer to the question.\n\n"
    "Context: {0.context}\n\nQuestion: {0.question}\n\nReasoning: "
)

# For each query, the states to average. They stay in the cache until a layer is asked for.
Part = Sequence[Sequence[Mapping[int, Array]]]

_CHUNK = 256


@dataclass(frozen=True)
class Tracing:
    """How many traces a side has, and whether states are read in self-evaluation or during writing."""

    count: int
    decoding: Decoding
    evaluate: bool


@dataclass(frozen=True)
class Features:
    """The states of some queries at several layers. An ablated part is empty.

    `sides` has each query's PK traces and then its CK traces, as they lie in the cache.
    """

    lm: Backbone
    prior: Part
    sides: Part

    def inputs(self, pairs: Iterable[Pair]) -> Iterator[list[Array]]:
        """Yield, for each pair, the blocks of [h_q; h_PK; h_q; h_CK] that are not ablated, a row per query.

        Only one pair's layers are ever in memory, which is what lets a large fit run.
        """
        for trace, group in groupby(pairs, lambda pair: pair.trace):
            both = None if trace is None else _average_states(self.lm, self.sides, trace)
            sides = [] if both is None else [both[::2], both[1::2]]
            for pair in group:
                prior = [] if pair.prior is None else [_average_states(self.lm, self.prior, pair.prior)]
                yield [block for side in sides for block in (*prior, side)] or prior


def read_features(
    lm: Backbone, queries: Sequence[Query], pairs: Sequence[Pair], tracing: Tracing
) -> Features:
    """Do all the model work that these pairs of layers need, and no more."""
    prior_layers = {pair.prior for pair in pairs if pair.prior is not None}
    trace_layers = {pair.trace for pair in pairs if pair.trace is not None}
    lm.states([], prior_layers | trace_layers)  # a layer that does not exist fails before the work
    prior = _read_self_prior(lm, queries, prior_layers) if prior_layers else []
    sides = _read_trace_states(lm, queries, trace_layers, tracing) if trace_layers else []
    return Features(lm, prior, sides)


def _read_self_prior(lm: Backbone, queries: Sequence[Query], layers: Iterable[int]) -> Part:
    spans = [Span(Prompt(query.question, chat=False)) for query in queries]
    return [[states] for states in lm.states(spans, layers, "last", stage="self-prior")]


def _read_trace_states(
    lm: Backbone, queries: Sequence[Query], layers: Iterable[int], tracing: Tracing
) -> Part:
    """Read the states of each query's PK traces, and then of its CK traces."""
    sides = [(query, prompt) for query in queries for prompt in (PK_TRACE, CK_TRACE)]
    prompts = [Prompt(prompt.format(query)) for query, prompt in sides]
    if not tracing.evaluate:
        groups = lm.sample(prompts, tracing.decoding, tracing.count, layers=layers, stage="traces")
        return [[trace.states for trace in group] for group in groups]
    askers = defaultdict(list)
    for prompt, (query, _) in zip(prompts, sides, strict=True):
        askers[prompt].append(query)

    def evaluate(traces: Iterable[tuple[Query, Reply]]) -> list[Mapping[int, Array]]:
        return lm.states(
            [_make_evaluation_span(*pair) for pair in traces], layers, "mean", stage="self-evaluation"
        )

    def evaluate_early(traces: list[tuple[Prompt, Reply]]) -> None:
        evaluate((query, trace) for prompt, trace in traces for query in askers[prompt])

    groups = lm.sample(prompts, tracing.decoding, tracing.count, stage="traces", meanwhile=evaluate_early)
    states = iter(
        evaluate((query, trace) for (query, _), group in zip(sides, groups, strict=True) for trace in group)
    )
    return [[next(states) for _ in group] for group in groups]


def _make_evaluation_span(query: Query, trace: Reply) -> Span:
    head = EVALUATION.format(query)
    return Span(Prompt(head + trace.text), start=len(head))


def _average_states(lm: Backbone, part: Part, layer: int) -> Array:
    """Average each group of states at this layer."""
    means = np.empty((0, 0), np.float32)
    for start in range(0, len(part), _CHUNK):
        groups = part[start : start + _CHUNK]
        vectors = lm.stack([states for group in groups for states in group], layer)
        if vectors.ndim == 3:  # A reply's own states have three rows, and the second is their mean.
            vectors = vectors[:, 1]
        if not start:
            means = np.empty((len(part), vectors.shape[1]), np.float32)
        np.mean(vectors.reshape(len(groups), -1, vectors.shape[1]), axis=1, out=means[start : start + _CHUNK])
    return means
