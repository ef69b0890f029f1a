"""A backend with no model, whose replies come from a script."""

import math
import re
import uuid
from typing import get_args

import numpy as np

from harness import Backbone
from harness.backbone.replies import reply_text
from harness.backbone.requests import Attend, Capability, Card, Generate, Read, Replay, Response, Score
from harness.storage import digest


def noise(text, layer):
    return np.random.default_rng(int(digest(text, layer), 16)).standard_normal(8, np.float32)


class ScriptedBackend:
    """A word is a token. `script(prompt)` gives the reply, or a list of replies to take by the seed.

    `chance(prompt, text)` is the probability of each token of a text, and `state(text, layer)` the state
    over it. `requests` lists all that was asked.
    """

    def __init__(self, script, chance=lambda prompt, text: 0.5, state=noise, window=4096, lacks=()):
        self.script, self.chance, self.state = script, chance, state
        able = frozenset(get_args(Capability)) - set(lacks)
        self.card = Card("scripted", "scripted", uuid.uuid4().hex, "float32", "cpu", 10, window, able)
        self.requests = []

    def identify(self, prompt, generating):
        return f"{self.card.revision} {prompt}"

    def encode(self, prompt):
        return [0] * len(prompt.text.split())

    def run(self, requests, adapter):
        for index, request in enumerate(requests):
            self.requests.append(request)
            yield [(index, self._respond(request))]

    def close(self):
        pass

    def _respond(self, request):
        match request:
            case Generate(prompt, decoding):
                text = self.script(prompt)
                text = text[decoding.seed % len(text)] if isinstance(text, list) else text
                text = reply_text(text, decoding.first_line)
                words, read = len(text.split()), len(self.encode(prompt))
                logprobs = self._logprobs(prompt, text)
                return Response(read, words + 1, text, (), logprobs, words >= decoding.max_tokens)
            case Score(prompt, text):
                return Response(len(self.encode(prompt)), logprobs=self._logprobs(prompt, text))
            case Replay(prompt, text, _, layers):
                parts = (prompt.text, text, text)
                return Response(1, states={n: np.stack([self.state(p, n) for p in parts]) for n in layers})
            case Attend(span, text):
                words = text.split()
                rows = [self.state(word, 0) for word in words or [""]]
                shares = np.concatenate(rows).reshape(-1, 2, 2) ** 2
                shares /= 1 + shares.sum(1, keepdims=True)
                states = {region: shares[:, region] for region in request.layers}
                return Response(len(self.encode(span.prompt)), tokens=[0] * len(words), states=states)
            case Read(span, "tokens", (layer,)):
                words = list(re.compile(r"\s*\S+").finditer(span.prompt.text[: span.end], span.start))
                states = np.stack([self.state(word[0], layer) for word in words])
                return Response(len(words), offsets=[word.span() for word in words], states={layer: states})
            case Read(span, _, layers):
                text = span.prompt.text[span.start : span.end]
                return Response(
                    len(self.encode(span.prompt)), states={n: self.state(text, n) for n in layers}
                )

    def _logprobs(self, prompt, text):
        return [math.log(self.chance(prompt, text))] * len(text.split())


class ScriptedBackbone(Backbone):
    """A `Backbone` on a `ScriptedBackend`. `requests` lists all that the backend received."""

    def __init__(self, cache, script, **options):
        backend = ScriptedBackend(script, **options)
        super().__init__(backend, cache)
        self.requests = backend.requests
