"""The `Backbone`: all that a method can ask of the model."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from harness.backbone.answer_prompt import PLAIN, AnswerPrompt
from harness.backbone.cache import Cache
from harness.backbone.classifiers import Classifiers
from harness.backbone.cost import Meter
from harness.backbone.dispatch import Dispatcher, States, stack
from harness.backbone.hooks import Intervention, LogitsRule
from harness.backbone.interventions import LowRank, Steering, combine
from harness.backbone.opening import AbsentBackend
from harness.backbone.paths import Paths, Reply
from harness.backbone.requests import (
    Adapter,
    Array,
    Attend,
    Backend,
    Capability,
    Card,
    Decoding,
    Generate,
    Mix,
    Pool,
    Prompt,
    Read,
    Region,
    Score,
    Span,
)
from harness.core.query import Query, Side
from harness.errors import HarnessError, unknown
from harness.storage import digest

Meanwhile = Callable[[list[tuple[Prompt, Reply]]], object]

_WANTED: dict[Capability, str] = {
    "logprobs": "the log-probabilities of generated tokens",
    "scores": "the log-probabilities of given text",
    "states": "hidden states",
    "attention": "attention weights",
    "mixing": "two prompts decoded together",
    "training": "weights to train",
}


class Backbone:
    """The language model under test: the `lm` that a method is given, or that `open_backbone` opens.

    Ask for all the work of one kind at once, as in `lm.generate([Prompt(q.question) for q in queries])`.
    Results come in the order of their requests, and are cached, so asking again costs nothing. Layer n is
    the output of block n, counted from 1. `stage` names a call's progress bar.
    """

    def __init__(
        self,
        backend: Backend,
        cache: Cache,
        user: str = "",
        meter: Meter | None = None,
        interventions: Sequence[Intervention] = (),
        answer_prompt: AnswerPrompt = PLAIN,
        classifiers: Classifiers | None = None,
    ) -> None:
        self._answer_prompt = answer_prompt
        self._classifiers = classifiers or Classifiers()
        self._backend = backend
        self._cache = cache
        self._user = user
        self._meter = Meter() if meter is None else meter
        self._interventions = interventions
        self._dispatcher = Dispatcher(backend, cache, user, self._meter, combine(interventions))

    @property
    def card(self) -> Card:
        """The model's name, revision, number type, device, depth and window."""
        return self._backend.card

    @property
    def decoding(self) -> Decoding:
        """How the answer paths are decoded: greedily, within the limits of `--prompt`."""
        return self._answer_prompt.decoding

    def prompt(self, side: Side, query: Query, abstain: bool = False) -> Prompt:
        """The prompt of the path "pk" or "ck", as `--prompt` words it. `abstain` allows a refusal."""
        return self._answer_prompt.ask(side, query, abstain)

    def paths(self, queries: Sequence[Query], *, layers: Iterable[int] = ()) -> list[Paths]:
        """Both answers to each query, always the base model's, with the states at `layers` if asked."""
        self._meter.path_layers.update(layers := self._checked(layers))
        prompts = [prompt for q in queries for prompt in (self.prompt("pk", q), self.prompt("ck", q))]
        replies = self._with(()).generate(prompts, layers=layers, stage="PK and CK answers")
        return list(map(Paths, replies[::2], replies[1::2]))

    def generate(
        self,
        prompts: Sequence[Prompt],
        decoding: Decoding | None = None,
        *,
        layers: Iterable[int] = (),
        stage: str = "replies",
    ) -> list[Reply]:
        """One reply to each prompt. The default decoding is that of the answer paths."""
        groups = self.sample(prompts, decoding or self.decoding, 1, layers=layers, stage=stage)
        return [reply for (reply,) in groups]

    def sample(
        self,
        prompts: Sequence[Prompt],
        decoding: Decoding,
        n: int,
        *,
        layers: Iterable[int] = (),
        stage: str = "samples",
        meanwhile: Meanwhile | None = None,
    ) -> list[list[Reply]]:
        """`n` replies to each prompt. The k-th depends only on its prompt and on `decoding.seed + k`.

        While a server writes, `meanwhile` is called with lists of (prompt, reply) that have come. Ask there
        for the states that you will need, and they are cached by then. It may get only some replies, or none.
        """
        if n < 1:
            raise HarnessError(f"cannot draw {n} samples.\nAsk for 1 or more.")
        wanted = self._checked(layers)
        decodings = [replace(decoding, seed=decoding.seed + k) for k in range(n)]
        requests = [Generate(p, d, None, wanted) for p in prompts for d in decodings]
        replies = iter(self._write(requests, stage, meanwhile))
        return [list(islice(replies, n)) for _ in prompts]

    def mix(
        self,
        pairs: Sequence[tuple[Prompt, Prompt]],
        rule: LogitsRule,
        decoding: Decoding | None = None,
        *,
        stage: str = "mixed replies",
    ) -> list[Reply]:
        """A reply to each pair of prompts. Both are fed its tokens, and `rule` chooses each from the two."""
        self.require({"mixing"})
        if not isinstance(rule, LogitsRule):
            raise HarnessError(f"{rule!r} is not a decoding rule.\nGive an instance of a LogitsRule.")
        self._meter.used.add(str(rule))
        identity, decoding = rule.identity(), decoding or self.decoding
        return self._write([Generate(a, decoding, Mix(b, rule, identity)) for a, b in pairs], stage)

    def score(self, pairs: Sequence[tuple[Prompt, str]], *, stage: str = "scores") -> list[tuple[float, ...]]:
        """For each prompt and text, the log-probability of each of the text's tokens, as the reply's start.

        The chance of a whole text is `math.exp(sum(lm.score([(Prompt("Is it so?"), "Yes")])[0]))`.
        """
        self.require({"scores"})
        served = self._dispatcher.serve([Score(*pair) for pair in pairs], stage)
        return [tuple(response.logprobs) for response, _ in served]

    def states(
        self, spans: Sequence[Span], layers: Iterable[int], pool: Pool = "last", *, stage: str = "states"
    ) -> list[Mapping[int, Array]]:
        """For each span, its hidden state at each layer: its "last" token's, or the "mean" over its tokens.

        `lm.states([Span(Prompt("Who?"))], [8])[0][8]` is one vector. Until then it stays in the cache.
        """
        if pool not in get_args(Pool):
            raise unknown("pool", pool, get_args(Pool))
        if not (wanted := self._checked(layers)) and spans:
            raise HarnessError(f"states are asked for at no layer.\nName some from 1 to {self.card.depth}.")
        served = self._dispatcher.serve([Read(span, pool, wanted) for span in spans], stage)
        return [states for _, states in served]

    def stack(self, states: Sequence[Mapping[int, Array]], layer: int) -> Array:
        """`np.array([each[layer] for each in states])`, but read from the cache in bulk, which is faster.

        `states` are results of `states`, or the `states` of replies.
        """
        return stack(states, layer)

    def token_states(
        self, spans: Sequence[Span], layer: int, *, stage: str = "token states"
    ) -> Iterator[tuple[int, Sequence[tuple[int, int]], Array]]:
        """As each span is done: its index, its tokens' offsets in the text, and their states. Not cached."""
        requests = [Read(span, "tokens", self._checked([layer])) for span in spans]
        for index, response in self._dispatcher.stream(requests, stage):
            yield index, response.offsets, response.states[layer]

    def attention(
        self,
        pairs: Sequence[tuple[Span, str]],
        *,
        on: Region = "span",
        mean: bool = False,
        stage: str = "attention",
    ) -> list[Array]:
        """For each span and reply, the share of attention that falls on the span: [reply token, layer, head].

        `lm.attention([(Span(Prompt("Who wrote Emma?"), 10, 14), "Austen")])[0][t, n - 1]` has the share of
        each head of layer n, at the position that predicts token t of "Austen". A layer with no attention is
        left out. `mean` divides each share by the number of tokens that it falls on.

        `on="reply"` gives the share on all that follows the user's message: the template's tokens that open
        the reply, and the reply so far. One pass gives both shares, so the second costs nothing.
        """
        self.require({"attention"})
        if on not in (regions := get_args(Region)):
            raise unknown("region", on, regions)
        served = self._dispatcher.serve([Attend(span, reply, mean) for span, reply in pairs], stage)
        arrays = self._dispatcher.read([states for _, states in served], regions.index(on))
        counts = [len(response.tokens) for response, _ in served]
        return [a.reshape(n or 1, -1, a.shape[1])[:n].copy() for a, n in zip(arrays, counts, strict=True)]

    def classify(
        self, model: str, pairs: Sequence[tuple[str, str]], *, stage: str = "pairs classified"
    ) -> list[dict[str, float]]:
        """For each pair of texts, the probability of each label by a second model, a sequence classifier.

        `model` is a hub id or a folder: `lm.classify("facebook/bart-large-mnli", [(premise, claim)])` gives
        `[{"contradiction": …, "neutral": …, "entailment": …}]`. A reranker has one label, through a sigmoid.
        A pair that is too long for it is cut, with a warning.
        """
        if not pairs:
            return []
        return self._classifiers.classify(model, pairs, self.card, self._cache, self._meter, stage)

    def adapted(self, adapter: Adapter | None) -> "Backbone":
        """This model with a LoRA adapter in place of any other: "<module>.A" and "<module>.B" add x Aᵀ Bᵀ."""
        bare = self._with([each for each in self._interventions if not isinstance(each, LowRank)])
        if adapter is None:
            return bare
        self.require({"training"})
        return bare._with([*bare._interventions, LowRank(arrays=deepcopy(dict(adapter)))])

    def steered(self, vectors: Mapping[int, ArrayLike]) -> "Backbone":
        """This model with each layer's vector added to that block's output, at every position."""
        arrays = {layer: np.array(vectors[layer], np.float32) for layer in self._checked(vectors)}
        return self.intervened(Steering(arrays=arrays))

    def intervened(self, intervention: Intervention) -> "Backbone":
        """This model with a copy of an `Intervention` on, besides any that it has.

        `paths` stays the base model's.
        """
        self.require({"states"})
        self._meter.used.add(str(intervention))
        return self._with([*self._interventions, deepcopy(intervention)])

    def trainable(self) -> tuple[Any, Any]:
        """A private copy of the transformers model, and its tokenizer. Changing it changes nothing here.

        The tokens that go through it are counted in the cost. Let go of it before the next call, which
        loads the backbone's own copy again.
        """
        self.require({"training"})
        model, tokenizer = self._backend.trainable()
        self._meter.watch(model)
        return model, tokenizer

    def encode(self, prompt: Prompt) -> list[int]:
        """Exactly the tokens that the model reads for a prompt, to train on or to count."""
        self.require({"training"})
        return self._backend.encode(prompt)

    @contextmanager
    def workspace(self, *content: object) -> Iterator[Path]:
        """A folder in the cache that is the same whenever the model and these JSON values are.

        Keep there what `trainable` made, to find it in the next run, whose cost then counts that training
        too. One process at a time is inside `with lm.workspace("mine", settings) as folder`.
        """
        revisions = filter(None, (self.card.revision, self.card.former_revision))
        names = [digest(revision, self.card.dtype, *content)[:24] for revision in revisions]
        with (
            self._cache.workspace(names) as folder,
            self._meter.remember_training(folder.with_suffix(".tokens")),
        ):
            yield folder

    def require(self, capabilities: Iterable[Capability]) -> None:
        """Fail unless the model can do all of these, as one that is only on a server cannot."""
        if missing := sorted(set(capabilities) - self.card.capabilities):
            if isinstance(self._backend, AbsentBackend):
                self._backend.refuse()
            raise HarnessError(
                f"{self._user or 'this call'} needs {' and '.join(_WANTED[name] for name in missing)}, "
                f"which the server cannot give, and there are no local weights for {self.card.name}.\n"
                "Name a --backbone whose weights can be loaded here, or choose another method."
            )

    def _with(self, interventions: Sequence[Intervention]) -> "Backbone":
        return Backbone(
            self._backend,
            self._cache,
            self._user,
            self._meter,
            interventions,
            self._answer_prompt,
            self._classifiers,
        )

    def _checked(self, layers: Iterable[int]) -> tuple[int, ...]:
        wanted = tuple(sorted({int(layer) for layer in layers}))
        if wanted:
            self.require({"states"})
        if outside := [layer for layer in wanted if not 1 <= layer <= self.card.depth]:
            raise HarnessError(
                f"{self.card.name} has no layer {outside[0]}.\nChoose one from 1 to {self.card.depth}."
            )
        return wanted

    def _write(
        self, requests: Sequence[Generate], stage: str, meanwhile: Meanwhile | None = None
    ) -> list[Reply]:
        def pass_on(early: list[States]) -> None:
            if meanwhile:
                meanwhile(
                    [
                        (each.call.prompt, _make_reply(each))
                        for each in early
                        if isinstance(each.call, Generate)
                    ]
                )

        return [_make_reply(states) for _, states in self._dispatcher.serve(requests, stage, pass_on)]


def _make_reply(states: States) -> Reply:
    response = states.entry.response
    return Reply(response.text, tuple(response.logprobs), response.cut_off, states)
