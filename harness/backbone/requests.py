"""A backend takes requests and gives responses. All are plain data that can be sent to a worker."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, get_args, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from harness.backbone.hooks import Intervention, LogitsRule
from harness.errors import HarnessError

Array = NDArray[np.float32]
# What a method may need beyond generated text: `Reply.logprobs`, `lm.score`, hidden states or interventions,
# `lm.attention`, `lm.mix`, and `lm.trainable` or `lm.adapted`.
Capability = Literal["logprobs", "scores", "states", "attention", "mixing", "training"]
Pool = Literal["last", "mean", "tokens"]
Region = Literal["span", "reply"]

# LoRA matrices under "<module>.A" and "<module>.B", with the scale folded into B.
Adapter = Mapping[str, Array]


@dataclass(frozen=True)
class Prompt:
    """A prompt is a user's message. It may follow `shots` of (message, reply), and a `system` message.

    Not all models take a system message. With `chat=False` the model reads the bare text, with no template.
    """

    text: str
    shots: tuple[tuple[str, str], ...] = ()
    chat: bool = True
    system: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "shots", tuple((message, reply) for message, reply in self.shots))

    @property
    def turns(self) -> list[tuple[str, str]]:
        """This lists the role and the text of each message."""
        system = [("system", self.system)] if self.system else []
        shots = [turn for shot in self.shots for turn in zip(("user", "assistant"), shot, strict=True)]
        return [*system, *shots, ("user", self.text)]

    @classmethod
    def after(cls, instruction: str, shots: Sequence[tuple[str, str]], text: str) -> "Prompt":
        """Open the first message with the instruction, since some models lack a system role."""
        (first, reply), *rest = shots or [(text, "")]
        opening = f"{instruction}\n\n{first}"
        return cls(text, ((opening, reply), *rest)) if shots else cls(opening)


@dataclass(frozen=True)
class Span:
    """A span names the tokens that cover `prompt.text[start:end]`.

    `Span(prompt)` is all of its text. An empty span stands for the token before it.
    """

    prompt: Prompt
    start: int = 0
    end: int | None = None


@dataclass(frozen=True)
class Decoding:
    """These settings alone decide how a reply is generated: `Decoding(max_tokens=32, temperature=0.7)`.

    `first_line` ends the reply with its first line that is not empty. Temperature 0 takes the likeliest
    token, and `top_k=0` keeps all tokens. The same `seed` and prompt give the same sample.
    """

    max_tokens: int = 64
    first_line: bool = False
    temperature: float = 0.0
    top_p: float = 1.0
    top_k: int = 0
    repetition_penalty: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        if self.max_tokens < 1 or self.temperature < 0 or self.top_k < 0 or self.repetition_penalty <= 0:
            raise HarnessError(
                f"cannot decode with {self}.\n"
                "max_tokens and repetition_penalty must be positive; temperature and top_k not negative."
            )
        if not 0 < self.top_p <= 1:
            raise HarnessError(f"cannot decode with top_p={self.top_p}.\nIt must be above 0 and at most 1.")


@dataclass(frozen=True)
class Mix:
    """A mix feeds the same tokens to a second prompt, and its `rule` joins the two predictions."""

    other: Prompt
    rule: LogitsRule
    identity: Sequence[object] = field(compare=False)


@dataclass(frozen=True)
class Generate:
    """This asks for a reply. A backend may also return its states at `layers`, as it does for `Replay`."""

    prompt: Prompt
    decoding: Decoding
    mix: Mix | None = None
    layers: tuple[int, ...] = ()

    @property
    def is_plain_chat(self) -> bool:
        """This is true for a reply to one chat prompt, which is all that a server can write."""
        return self.prompt.chat and not self.mix


@dataclass(frozen=True)
class Replay:
    """This asks for an old reply's states: the prompt's last token, the reply's mean and its last token."""

    prompt: Prompt
    text: str
    tokens: tuple[int, ...]
    layers: tuple[int, ...]


@dataclass(frozen=True)
class Score:
    """This asks for the log-probability of each token of `continuation`, as the start of the reply."""

    prompt: Prompt
    continuation: str


@dataclass(frozen=True)
class Read:
    """This asks for the hidden states over a span."""

    span: Span
    pool: Pool
    layers: tuple[int, ...]


@dataclass(frozen=True)
class Attend:
    """This asks for each head's attention to every `Region`, at each position that predicts a reply's token.

    The response has the reply's `tokens`. Its `states` hold an array [token and layer, head] under the index
    of each region, in the place of a layer's number. An empty reply has the rows of one token.
    """

    span: Span
    reply: str
    mean: bool = False

    @property
    def prompt(self) -> Prompt:
        return self.span.prompt

    @property
    def layers(self) -> tuple[int, ...]:
        """These are the keys of the response's `states`."""
        return tuple(range(len(get_args(Region))))


@dataclass(frozen=True)
class Classify:
    """This asks a classifier for the log-probability of each label for a pair of texts."""

    first: Prompt
    second: str


Request = Generate | Replay | Score | Read | Attend


@dataclass(frozen=True)
class Response:
    """A response answers any request. `read` and `written` count tokens, and `tokens` may be unknown."""

    read: int
    written: int = 0
    text: str = ""
    tokens: Sequence[int] = ()
    logprobs: Sequence[float] = ()
    cut_off: bool = False
    offsets: Sequence[tuple[int, int]] = ()
    states: Mapping[int, Array] = field(default_factory=dict)

    @property
    def finite(self) -> bool:
        """This is true if the response holds no NaN and no infinity."""
        return all(map(math.isfinite, self.logprobs)) and all(
            np.isfinite(s).all() for s in self.states.values()
        )


class Unfinished(Response):
    """A server left this reply empty for no reason, cut it short, or did not say that it had finished."""


# Responses that were finished together, each with the index of its request.
Finished = list[tuple[int, Response]]


def make_not_finite_error(model: str, dtype: str) -> HarnessError:
    """Build the error for a NaN or an infinity, which suggests a number type with more range."""
    wider = {"float16": "bfloat16 or --dtype float32", "bfloat16": "float32"}.get(dtype)
    fix = f"Use --dtype {wider}." if wider else "Check its weights and any adapter; on a server, use float32."
    return HarnessError(f"{model} gave numbers that are not finite (number type: {dtype}).\n{fix}")


@dataclass(frozen=True)
class Sample:
    """A sample is a reply's text, with the log-probabilities of its first tokens."""

    text: str
    logprobs: tuple[float, ...]


@dataclass(frozen=True)
class Fingerprint:
    """A server's weights are known by a hash of the `root` that it lists, and `replies` to fixed prompts.

    `revision` tells them from the weights that a cache met there before. The first that it met have None.
    """

    server: str
    root: str | None
    replies: tuple[Sample, ...]
    revision: str | None = None


@dataclass(frozen=True)
class Card:
    """A card describes a backbone without loading it. `depth` is 0 and `window` None where unknown.

    `former_revision` is explained in `old_entries`. `scorer` is the server, if it also scores given text.
    With `local_logprobs`, the local weights give the log-probabilities of the server's replies.
    `dry_run_scale` is 0, except under `--dry-run`: then each query stands for that many of the real run's.
    """

    name: str
    model: str
    revision: str
    dtype: str
    device: str
    depth: int
    window: int | None
    capabilities: frozenset[Capability]
    server: str | None = None
    former_revision: str | None = None
    scorer: str | None = None
    local_logprobs: bool = False
    fingerprint: Fingerprint | None = None
    dry_run_scale: float = 0

    @property
    def server_revision(self) -> str | None:
        """This is set if the server's weights have replaced others under the same URL and name."""
        return self.fingerprint.revision if self.fingerprint else None

    @property
    def pinned_name(self) -> str:
        """This is NAME@REVISION, by which a result knows a second model."""
        return f"{self.name}@{self.revision[:12]}"


class Backend(Protocol):
    """A backend does the model's work. It knows nothing of methods or of the cache."""

    @property
    def card(self) -> Card: ...

    def identify(self, prompt: Prompt, generating: bool) -> str:
        """Name the model that would read the prompt, and the text that it would see, for a cache key.

        `generating` is true for generation from one prompt, which is all that a server can do.
        """

    def encode(self, prompt: Prompt) -> list[int]:
        """Return the prompt's tokens. It is only called when the card has a window."""

    def run(self, requests: Sequence[Request], intervention: Intervention | None) -> Iterator[Finished]:
        """Yield responses with the indices of their requests, in any order, as they are finished.

        The requests are all of one kind, and differ only in their texts and seeds.
        """

    def trainable(self) -> tuple[Any, Any]:
        """Return a new copy of the transformers model, and its tokenizer."""

    def close(self) -> None:
        """Give back memory, processes and connections."""


@runtime_checkable
class Server(Protocol):
    """A server is a backend whose weights can be replaced under the same name."""

    def find_outdated(self, cached: Mapping[Generate, Response]) -> Sequence[Generate]:
        """List the calls whose cached replies must not be used. If the weights are new, the card changes."""

    def has_weights(self, fingerprint: Fingerprint) -> bool:
        """Tell whether the server's weights are those that gave the fingerprint."""
