"""This backend generates on a server, and leaves all other work to local weights."""

import json
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.backbone.checkpoint import ALIASES, find
from harness.backbone.hooks import Intervention
from harness.backbone.replies import KNOWN
from harness.backbone.requests import (
    Backend,
    Capability,
    Card,
    Fingerprint,
    Finished,
    Generate,
    Prompt,
    Request,
    Response,
    Sample,
    Score,
    Unfinished,
)
from harness.backbone.server.chat import escape
from harness.backbone.server.client import Client
from harness.backbone.server.probe import ServerProfile, probe
from harness.backbone.server.scores import Scorer
from harness.backbone.server.settings import read_address, read_limits
from harness.backbone.server.weights import ServedWeights, take_sample
from harness.backbone.server.writer import Writer
from harness.backbone.template import Template, build_messages
from harness.errors import HarnessError, first_line
from harness.storage import cache_folder

log = logging.getLogger(__name__)


def open_server(
    url: str,
    name: str,
    weights: Callable[[], Backend],
    timeout: float | None = None,
    cache: str | Path | None = None,
) -> Backend:
    """Open the backbone `name` on a server, and check that it replies. `weights` opens its local copy.

    `timeout` bounds each call, with all its retries. The `cache` folder knows the server's earlier weights.
    """
    address, limits = read_address(url), read_limits(timeout)
    with ExitStack() as on_failure:
        local, names = None, [name, ALIASES.get(name, name)]
        try:
            # Looked up apart from `weights`, whose other faults, such as a wrong device, must stop the run.
            found = find(name)
        except HarnessError as error:
            log.warning("no local weights, so methods have only the server: %s", first_line(error))
        else:
            # A server does not know a model by its revision.
            names = [name.partition("@")[0] if found.on_hub else name, found.model]
            local = weights()
            on_failure.callback(local.close)
        client = Client(address, limits)
        on_failure.callback(client.close)
        backend = ServerBackend(
            client, probe(client, names, _get_template(local)), names, local, cache_folder(cache)
        )
        on_failure.pop_all()
    return backend


class ServerBackend:
    def __init__(
        self, client: Client, profile: ServerProfile, names: Sequence[str], local: Backend | None, cache: Path
    ) -> None:
        self._client, self._profile, self._local = client, profile, local
        template, chat = _get_template(local), profile.chat
        self._escape = template.escape if template else escape
        self._writer = Writer(client, profile, self._escape, template.markers if template else KNOWN)
        self._announced: set[str] = set()
        server = f"{chat.model} at {client.url}"
        if local is None:
            name = names[0] if chat.model in names else chat.model
            gives: dict[Capability, bool] = {"logprobs": chat.gives_logprobs, "scores": profile.scores}
            able = frozenset(capability for capability, given in gives.items() if given)
            card = Card(name, chat.model, server, "unknown", "cpu", 0, None, able)
        else:
            windows = filter(None, (local.card.window, profile.window))
            card = replace(
                local.card, window=min(windows, default=None), local_logprobs=not chat.gives_logprobs
            )
            if card.local_logprobs:
                log.info("the server gives no raw log-probabilities: the local weights score its replies")
        self.card = replace(card, server=server)
        self._served_weights = ServedWeights(server, profile.root, self._take_samples, cache)
        self._name_weights()

    def find_outdated(self, cached: Mapping[Generate, Response]) -> Sequence[Generate]:
        outdated = self._served_weights.find_outdated({c: r for c, r in cached.items() if c.is_plain_chat})
        self._name_weights()
        return outdated

    def has_weights(self, fingerprint: Fingerprint) -> bool:
        return self._served_weights.is_same(fingerprint)

    def identify(self, prompt: Prompt, generating: bool) -> str:
        if not (generating and prompt.chat) and (self._local or not self.card.scorer):
            return self._require_local().identify(prompt, generating)
        # The weights count too: their states and scores are kept under the same key as the reply.
        weights = self._local and self._local.identify(prompt, generating)
        text = build_messages(prompt, self._escape) if prompt.chat else prompt.text
        return json.dumps([self._name, self._profile.identity, text, weights])

    def encode(self, prompt: Prompt) -> list[int]:
        return self._require_local().encode(prompt)

    def trainable(self) -> tuple[Any, Any]:
        return self._require_local().trainable()

    def close(self) -> None:
        self._client.close()
        if self._local:
            self._local.close()

    def run(self, requests: Sequence[Request], intervention: Intervention | None) -> Iterator[Finished]:
        scores = [request for request in requests if isinstance(request, Score)]
        if scores and self.card.scorer and intervention is None:
            yield from Scorer(self._client, self._profile.chat, self._escape).run(scores)
            return
        remote = {
            index: request
            for index, request in enumerate(requests)
            if isinstance(request, Generate) and request.is_plain_chat and intervention is None
        }
        if remote:
            yield from self._generate(remote)
        yield from self._run_here({i: r for i, r in enumerate(requests) if i not in remote}, intervention)

    def _name_weights(self) -> None:
        """Cache keys hold this name. For the first weights that were met, it is the model and the URL."""
        fingerprint = self._served_weights.fingerprint
        self._name = " ".join(filter(None, (fingerprint.server, fingerprint.revision)))
        scorer = self._name if self._profile.scores else None
        self.card = replace(self.card, scorer=scorer, fingerprint=fingerprint)

    def _take_samples(self, requests: Sequence[Generate]) -> list[Sample]:
        replies = dict(pair for batch in self._writer.ask_plainly(requests) for pair in batch.items())
        return [take_sample(reply.text, reply.logprobs) for _, reply in sorted(replies.items())]

    def _generate(self, requests: Mapping[int, Generate]) -> Iterator[Finished]:
        chat = self._profile.chat
        for setting in set(chat.list_unsent(next(iter(requests.values())).decoding)) - self._announced:
            self._announced.add(setting)
            log.warning("the server takes no %s, so its replies are written without that setting", setting)
        empty = cut = 0
        for replies in self._writer.run(requests):
            empty += sum(not reply.text for reply in replies.values())
            cut += sum(isinstance(reply, Unfinished) and bool(reply.text) for reply in replies.values())
            if self.card.local_logprobs:
                scores = {i: Score(requests[i].prompt, r.text) for i, r in replies.items() if r.text}
                for scored in self._run_here(scores, None):
                    replies |= {i: replace(replies[i], logprobs=s.logprobs) for i, s in scored}
            yield list(replies.items())
        for count, fault in (
            (empty, "empty, as when a model spends all its tokens on reasoning"),
            (cut, "cut short, as by a filter or a full window, or not marked as finished"),
        ):
            if count:
                log.warning(
                    "%d of the server's %d replies are %s. This run uses them, and the next asks again",
                    count,
                    len(requests),
                    fault,
                )

    def _run_here(
        self, requests: Mapping[int, Request], intervention: Intervention | None
    ) -> Iterator[Finished]:
        indices = list(requests)
        for batch in self._require_local().run(list(requests.values()), intervention) if requests else ():
            yield [(indices[place], response) for place, response in batch]

    def _require_local(self) -> Backend:
        if self._local is None:
            raise HarnessError(
                f"the server can only reply to chat prompts, and {self.card.name} has no local weights.\n"
                "Name a --backbone whose weights can be loaded here, or choose another method."
            )
        return self._local


def _get_template(local: Backend | None) -> Template | None:
    return getattr(local, "template", None)
