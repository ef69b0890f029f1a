"""A job is a request in progress. It has streams of tokens, and makes a response of the model's outputs."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from harness.backbone.local.sampling import Drafter, choose_tokens, mix_logits
from harness.backbone.local.stream import Outputs, Stream
from harness.backbone.replies import has_line, reply_text
from harness.backbone.requests import Array, Attend, Generate, Read, Replay, Response, Score, Span
from harness.backbone.template import Template
from harness.storage import digest


@dataclass
class Reading:
    """A reading is a request that one pass answers."""

    streams: list[Stream]
    respond: Callable[[Outputs], Response]


def start_reading(request: Read | Replay | Score | Attend, template: Template) -> Reading:
    match request:
        case Read(span, pool, layers):
            tokens, offsets = template.locate(span)

            def respond(outputs: Outputs) -> Response:
                if pool == "tokens":
                    return Response(
                        len(tokens), offsets=offsets, states=_split_layers(outputs.states, layers)
                    )
                return Response(len(tokens), states=_split_layers(outputs.states.mean(0), layers))

            return Reading([Stream(tokens, 1 if pool == "last" else len(offsets))], respond)
        case Replay(prompt, text, known, layers):
            reply = list(known) or template.encode_reply(text)
            tokens = template.encode(prompt) + reply
            return Reading(
                [Stream(tokens, len(reply) + 1)],
                lambda outputs: Response(len(tokens), states=_pool_reply(outputs.states, layers)),
            )
        case Score(prompt, continuation):
            reply = template.encode_reply(continuation)
            tokens = template.encode(prompt) + reply[:-1]
            return Reading(
                [Stream(tokens, max(len(reply), 1))],
                lambda outputs: Response(
                    len(tokens), logprobs=_compute_logprobs(outputs.logits[: len(reply)], reply)
                ),
            )
        case Attend():
            return _start_attending(request, template)


def _start_attending(request: Attend, template: Template) -> Reading:
    reply = template.encode_reply(request.reply)
    tokens = template.encode(request.prompt) + reply[:-1]
    through_span, offsets = template.locate(request.span)
    through_message, _ = template.locate(Span(request.prompt))
    regions = (
        slice(len(through_span) - len(offsets), len(through_span)),
        slice(len(through_message), len(tokens)),
    )

    def respond(outputs: Outputs) -> Response:
        shares = outputs.states.cpu()
        if request.mean:
            seen = torch.arange(len(tokens) - len(shares), len(tokens)) + 1
            sizes = torch.stack([seen.clamp(max=region.stop) - region.start for region in regions], 1)
            shares = shares / sizes.clamp(min=1)[:, None, :, None]
        return Response(len(tokens), tokens=reply, states=_split_layers(shares.flatten(0, 1), request.layers))

    return Reading([Stream(tokens, max(len(reply), 1), regions=regions)], respond)


@dataclass
class Writing:
    """A writing is a reply being generated. Under a mix it has two streams, which are fed the same tokens."""

    request: Generate
    template: Template
    stops: Collection[int]
    streams: list[Stream]
    rng: np.random.Generator
    tokens: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)
    states: list[Tensor] = field(default_factory=list)
    drafter: Drafter = field(default_factory=Drafter)
    draft: list[int] = field(default_factory=list)
    rule_state: dict[str, Any] = field(default_factory=dict)
    ended: bool = False
    cut_off: bool = False

    def take(
        self, tokens: list[int], logprobs: list[float], states: Tensor, drafting: bool
    ) -> Response | None:
        """Accept the model's choices while they follow the draft, and return the reply once it is whole."""
        for stream in self.streams:
            del stream.tokens[len(stream.tokens) - len(self.draft) :]
        for row, guess in enumerate([*self.draft, None]):
            if self.request.layers:
                self.states.append(states[row].clone())
            if self.ended or not self._append(tokens[row], logprobs[row]):
                return self._build_response()
            if self.ended and not self.request.layers:  # else one more pass, for the last token's states
                return self._build_response()
            if tokens[row] != guess:
                break
        left = self.streams[0].room - len(self.tokens)
        self.draft = self.drafter.draft(self.streams[0].tokens)[:left] if drafting and not self.ended else []
        for stream in self.streams:
            stream.done = len(stream.tokens) - 1
            stream.tokens += self.draft
            stream.wanted = 1 + len(self.draft)
        return None

    def _append(self, token: int, logprob: float) -> bool:
        """Add the token to the reply, unless it only marks the end."""
        if token in self.stops:
            return False
        if self.request.decoding.first_line and "\n" in (piece := self.template.tokenizer.decode([token])):
            self.ended = has_line(self.template.decode([*self.tokens, token]))
            if self.ended and piece.isspace():
                return False
        self.tokens.append(token)
        self.logprobs.append(logprob)
        for stream in self.streams:
            stream.tokens.append(token)
        if not self.ended and len(self.tokens) == self.streams[0].room:
            self.ended = self.cut_off = True
        return True

    def _build_response(self) -> Response:
        layers = self.request.layers
        return Response(
            read=sum(len(stream.tokens) - len(self.tokens) for stream in self.streams),
            written=len(self.tokens) + (not self.cut_off),
            text=reply_text(self.template.decode(self.tokens), self.request.decoding.first_line),
            tokens=self.tokens,
            logprobs=self.logprobs[self.template.find_reply_tokens(self.tokens)],
            cut_off=self.cut_off,
            states=_pool_reply(torch.stack(self.states), layers) if layers else {},
        )


def start_writing(
    request: Generate, template: Template, stops: Collection[int], window: int | None
) -> Writing:
    prompts = [template.encode(p) for p in [request.prompt, *([request.mix.other] if request.mix else [])]]
    room = request.decoding.max_tokens
    if window is not None:
        room = max(1, min(room, window - max(map(len, prompts))))
    rng = np.random.default_rng(int(digest(prompts[0], request.decoding.seed), 16))
    return Writing(request, template, stops, [Stream(tokens, room=room) for tokens in prompts], rng)


def advance_readings(jobs: Sequence[Reading], outputs: Outputs, _can_rewind: bool) -> list[Response | None]:
    rows = [job.streams[0].wanted for job in jobs]
    parts = map(Outputs, outputs.logits.split(rows), outputs.states.split(rows))
    return [job.respond(part) for job, part in zip(jobs, parts, strict=True)]


def advance_writings(jobs: Sequence[Writing], outputs: Outputs, can_rewind: bool) -> list[Response | None]:
    decoding, mix = jobs[0].request.decoding, jobs[0].request.mix
    logits, states = outputs.logits.float(), outputs.states
    if mix:
        logits = mix_logits(logits[::2], logits[1::2], mix.rule, [job.rule_state for job in jobs])
        states = states[::2]
    tokens = choose_tokens(
        logits, decoding, [job.streams[0].tokens for job in jobs], [job.rng for job in jobs]
    ).tolist()
    logprobs = _compute_logprobs(logits, tokens)
    drafting = can_rewind and not mix and decoding.temperature == 0 and decoding.repetition_penalty == 1
    responses, start = [], 0
    for job in jobs:
        rows = slice(start, start := start + job.streams[0].wanted)
        responses.append(job.take(tokens[rows], logprobs[rows], states[rows], drafting))
    return responses


def _compute_logprobs(logits: Tensor, tokens: list[int]) -> list[float]:
    return logits.float().log_softmax(-1)[range(len(tokens)), tokens].tolist()


def _pool_reply(states: Tensor, layers: tuple[int, ...]) -> dict[int, Array]:
    """The first row is the prompt's last token, which also stands for an empty reply."""
    reply = states[1:] if len(states) > 1 else states
    return _split_layers(torch.stack([states[0], reply.mean(0), reply[-1]]), layers)


def _split_layers(states: Tensor, layers: tuple[int, ...]) -> dict[int, Array]:
    return dict(zip(layers, states.movedim(-2, 0).float().cpu().numpy(), strict=True))
