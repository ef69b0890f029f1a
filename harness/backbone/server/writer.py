"""The writer gets replies from a server, with as few requests and tokens as give the same replies."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from harness.backbone.replies import Markers
from harness.backbone.requests import Decoding, Generate, Response, Unfinished
from harness.backbone.server.answers import make_response
from harness.backbone.server.client import Client, HttpCall
from harness.backbone.server.probe import ServerProfile
from harness.backbone.template import build_messages

# More samples in one request would bring it nearer to its time-out, and save little.
_MOST_TOGETHER = 16
# A reply that the stop text spoils is asked for twice. So the text is given up once that is common: each
# spoilt reply costs this much credit, and each good one earns 1.
_FIRST_CREDIT, _COST_OF_SPOILING = 16, 4


class Writer:
    def __init__(
        self, client: Client, profile: ServerProfile, escape: Callable[[str], str], markers: Markers
    ) -> None:
        self._client, self._profile, self._escape, self._markers = client, profile, escape, markers
        self._stop_credit = _FIRST_CREDIT

    def run(self, requests: Mapping[int, Generate]) -> Iterator[dict[int, Response]]:
        """Yield replies by index as they come. Unfinished ones are asked for once more, at the end."""
        groups, unfinished = self._group_samples(requests), []
        calls = (self._build_call(requests[group[0]], len(group), may_stop=True) for group in groups)
        for batch in self._client.post(calls):
            replies = {i: r for at, several in batch for i, r in zip(groups[at], several, strict=True)}
            unfinished += [index for index, reply in replies.items() if isinstance(reply, Unfinished)]
            yield {index: reply for index, reply in replies.items() if not isinstance(reply, Unfinished)}
        for again in self.ask_plainly([requests[index] for index in unfinished]):
            yield {unfinished[at]: reply for at, reply in again.items()}

    def ask_plainly(self, requests: Sequence[Generate]) -> Iterator[dict[int, Response]]:
        """Yield replies by position as they come. Each is asked for once, alone, and with no stop text."""
        for batch in self._client.post(map(self._build_call, requests)):
            yield {at: reply for at, (reply,) in batch}

    def _group_samples(self, requests: Mapping[int, Generate]) -> list[list[int]]:
        """Join the indices of neighbours that sample one prompt with consecutive seeds."""
        groups: list[list[int]] = []
        following = None
        for index, request in requests.items():
            prompt, decoding = request.prompt, request.decoding
            if (prompt, decoding) == following and len(groups[-1]) < _MOST_TOGETHER:
                groups[-1].append(index)
            else:
                groups.append([index])
            if self._profile.samples_together and decoding.temperature > 0:
                following = prompt, replace(decoding, seed=decoding.seed + 1)
        return groups

    def _build_call(self, request: Generate, n: int = 1, may_stop: bool = False) -> HttpCall[list[Response]]:
        chat, decoding = self._profile.chat, request.decoding
        stop = may_stop and decoding.first_line and self._profile.stops and self._stop_credit > 0
        body = chat.build_body(build_messages(request.prompt, self._escape), decoding, n, stop)
        return HttpCall(chat.path, body, partial(self._read, decoding, n, stop), request.prompt.text)

    def _read(self, decoding: Decoding, n: int, stop: bool, answer: Any) -> list[Response]:
        chat, replies = self._profile.chat, []
        for said in chat.read_several(answer, n):
            spoilt = stop and said.may_lack_line(self._markers, chat.gives_logprobs)
            if stop:
                self._stop_credit += -_COST_OF_SPOILING if spoilt else 1
            replies.append(
                Unfinished(said.read)
                if spoilt
                else make_response(said, decoding, self._markers, self._profile.opened, chat.gives_logprobs)
            )
        return replies
