"""A stand-in is a backend that makes up its responses, and counts the work that the real one would do."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from harness.backbone.cache import Cache, CacheEntry
from harness.backbone.hooks import Intervention
from harness.backbone.identity import make_key
from harness.backbone.requests import (
    Attend,
    Card,
    Classify,
    Finished,
    Generate,
    Prompt,
    Read,
    Replay,
    Request,
    Response,
    Score,
)
from harness.errors import HarnessError
from harness.pipeline.dry_run.shapes import Shape
from harness.storage import digest

if TYPE_CHECKING:
    from harness.pipeline.dry_run.speed import Speed

CHARACTERS_A_TOKEN = 4

_WORDS = ("red", "old", "sea", "map", "oak", "ice", "law", "sun", "war", "art", "oil", "sky", "cup", "bay")
_WIDTH = 8  # Narrow states keep the methods' fits quick.
# The cache's bytes for a call, for each token in it, for the key of a layer's states, and for a page.
_CALL, _TOKEN, _KEY, _PAGE = 400, 30, 70, 4096


@dataclass
class Work:
    """Work is counted in tokens. `computed` leaves out shared beginnings, and blocks that are not reached."""

    read: int = 0
    written: int = 0
    computed: float = 0
    stored: float = 0  # bytes
    last_passes: int = 0  # for the longest reply of each batch, however large the batch is


class StandIn:
    """`real` is the backend that it stands for, if that could be opened. `cache` is the user's own.

    `answers` has the reply to some prompts. A call that the user's cache holds is given from there, for free.
    `width` is that of the made-up states.
    """

    def __init__(self, card: Card, shape: Shape | None, real: Any = None, cache: Cache | None = None) -> None:
        self.card, self.shape, self.real, self._cache = card, shape, real, cache if real else None
        self.labels: list[str] = getattr(real, "labels", [])
        self.answers: dict[Prompt, str] = {}
        self.work, self.width = Work(), _WIDTH
        self._cached_replies: dict[tuple[Prompt, str], CacheEntry] = {}

    @property
    def has_tokenizer(self) -> bool:
        return bool(self.real and self.card.window and not self.labels)

    def identify(self, prompt: Prompt, generating: bool) -> str:
        return f"{self.card.name} {prompt}"

    def encode(self, prompt: Prompt) -> list[int]:
        if self.has_tokenizer:
            return list(self.real.encode(prompt))
        # A chat template adds about four tokens to a message.
        return _tokenize(
            "".join(f"{role:16}{text}" for role, text in prompt.turns) if prompt.chat else prompt.text
        )

    def run(
        self, requests: Sequence[Request | Classify], intervention: Intervention | None
    ) -> Iterator[Finished]:
        responses, sequences = [], []
        for request in requests:
            entry, layers = self._find(request, intervention), getattr(request, "layers", ())
            tokens = self._list_tokens(request)
            response = entry.response if entry else self._make_response(request, sum(map(len, tokens)))
            responses.append(replace(response, states=_make_states(request, response, layers, self.width)))
            if entry and (not layers or self._has_states(entry, layers)):
                continue
            self.work.stored += len(layers) * self._measure_states(request, response)
            if not entry and isinstance(request, Replay):
                continue  # A run gets these states while it writes the reply.
            sequences += tokens
            self.work.read += sum(map(len, tokens))
            if not entry:
                self.work.written += response.written
                self.work.stored += _CALL + _TOKEN * len(response.logprobs)
        if sequences:
            self._count_computing(requests[0], sequences)
        yield list(enumerate(responses))

    def time(self, work: Work, scale: float, trained: int) -> float:
        """Return the seconds for `scale` times this work, and for training on that many tokens."""
        if self.card.server or not (work.computed or trained):
            return 0
        seconds = scale * work.computed * self._speed.per_token_read
        if work.written:
            seconds += scale * work.written * self._speed.per_token_written
            seconds += work.last_passes * self._speed.per_pass
        return seconds + (trained and trained * self._speed.per_token_trained)

    def trainable(self) -> NoReturn:
        raise HarnessError("it trains the model by itself, which a dry run cannot rehearse.")

    def close(self) -> None:
        vars(self).pop("_speed", None)
        if self.real:
            self.real.close()

    @cached_property
    def _speed(self) -> "Speed":
        from harness.pipeline.dry_run.speed import Speed

        assert self.shape
        return Speed(self.shape, self.card.device, self.card.dtype)

    def _find(self, request: Request | Classify, intervention: Intervention | None) -> CacheEntry | None:
        """Return the request's entry in the user's cache."""
        if isinstance(request, Replay):
            return self._cached_replies.get((request.prompt, request.text))
        change = digest(*intervention.identity()) if intervention else None
        entry = self._cache.peek(make_key(request, self.real.identify, change)) if self._cache else None
        if entry and isinstance(request, Generate):
            self._cached_replies[request.prompt, entry.response.text] = entry
        return entry

    def _has_states(self, entry: CacheEntry, layers: Sequence[int]) -> bool:
        return bool(self._cache and self._cache.find_with_states([entry.states_key], layers))

    def _list_tokens(self, request: Request | Classify) -> list[list[int]]:
        """List the sequences that the model would read."""
        match request:
            case Generate(prompt, mix=mix):
                return [self.encode(each) for each in (prompt, *([mix.other] if mix else []))]
            case Read(span):
                return [self.encode(replace(span.prompt, text=span.prompt.text[: span.end]))]
            case Score(prompt, text) | Replay(prompt, text) | Classify(prompt, text):
                return [self.encode(prompt) + _tokenize(text)]
            case Attend(span, text):
                return [self.encode(span.prompt) + _tokenize(text)]

    def _make_response(self, request: Request | Classify, read: int) -> Response:
        chance = random.Random(repr(request))
        match request:
            case Generate(prompt, decoding):
                shown = [len(_tokenize(reply)) + 3 for _, reply in prompt.shots]
                length = min(
                    sum(shown) // len(shown) if shown else decoding.max_tokens // 5 + 1, decoding.max_tokens
                )
                text = self.answers.get(prompt) or " ".join(chance.choices(_WORDS, k=length))
                return Response(read, length, text, logprobs=[-chance.random()] * length)
            case Score(_, text):
                return Response(read, logprobs=[-chance.random() for _ in _tokenize(text)])
            case Classify():
                return Response(read, logprobs=[-1 - chance.random() for _ in self.labels])
            case Attend(_, text):
                return Response(read, tokens=_tokenize(text))
            case Read(span, "tokens"):
                starts = range(span.start, len(span.prompt.text[: span.end]), CHARACTERS_A_TOKEN)
                return Response(read, offsets=[(start, start + CHARACTERS_A_TOKEN) for start in starts])
        return Response(read)

    def _measure_states(self, request: Request | Classify, response: Response) -> float:
        """Return the bytes that the cache takes for the request's states at one layer."""
        if self.shape is None or (isinstance(request, Read) and request.pool == "tokens"):
            return 0
        if isinstance(request, Attend):
            size = 4 * max(len(response.tokens), 1) * self.shape.depth * self.shape.heads
        else:
            rows = 1 if isinstance(request, Read) else 3
            size = rows * self.shape.width * (2 if self.card.dtype == "bfloat16" else 4)
        row = size + _KEY
        return _KEY + (_PAGE / (_PAGE // row) if row < _PAGE else row)

    def _count_computing(self, request: Request | Classify, sequences: list[list[int]]) -> None:
        """The engine sorts a batch, and computes once what neighbours begin with."""
        ordered = sorted(sequences)
        shared = 0 if self.labels else sum(_count_shared(*pair) for pair in pairwise(ordered))
        depth = max(request.layers) / self.card.depth if isinstance(request, Read | Replay) else 1
        self.work.computed += depth * (sum(map(len, ordered)) - shared)
        if isinstance(request, Generate):
            self.work.last_passes += request.decoding.max_tokens // 2


def _count_shared(first: list[int], second: list[int]) -> int:
    return next((n for n, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), len(first))


def _tokenize(text: str) -> list[int]:
    return [
        hash(text[start : start + CHARACTERS_A_TOKEN]) for start in range(0, len(text), CHARACTERS_A_TOKEN)
    ]


def _make_states(
    request: Request | Classify, response: Response, layers: Sequence[int], width: int
) -> dict[int, Any]:
    width = _WIDTH if isinstance(request, Attend) else width
    if isinstance(request, Read):
        rows: tuple[int, ...] = (len(response.offsets),) if request.pool == "tokens" else ()
    else:
        rows = (max(len(response.tokens), 1),) if isinstance(request, Attend) else (3,)
    return {layer: np.random.default_rng().random((*rows, width), np.float32) for layer in layers}
