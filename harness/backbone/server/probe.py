"""Before any work, a few requests find out what a server serves and accepts."""

import logging
import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

from harness.backbone.replies import KNOWN
from harness.backbone.requests import Decoding, Prompt, Score
from harness.backbone.server.answers import Completion
from harness.backbone.server.chat import EXTENSIONS, OLLAMA_FINGERPRINT, PENALTIES, Chat, OllamaChat, escape
from harness.backbone.server.client import Client, HttpCall, ServerError
from harness.backbone.server.scores import Scorer
from harness.backbone.template import Template, build_messages
from harness.errors import HarnessError, first_line, some

# The model is unsure of most tokens of this reply, and the sampler sure of nearly all. So log-probabilities
# near 0 show that the server takes them from the sampler, and not from the raw logits.
PROBE = Prompt("Write an unusual sentence.")
SURE = Decoding(max_tokens=16, temperature=0.01, top_p=0.01)
# A model that reasons about this is soon done.
EASY = Prompt("What is 1 + 1? Reply with the number alone.")
_PATIENT = replace(SURE, max_tokens=512)
# Two such samples are all but sure to differ.
_WILD = Decoding(max_tokens=6, temperature=2.0)

# What a request can do without, the least missed first.
_OPTIONAL = (EXTENSIONS, {"logprobs"}, {"seed"})
_REFUSALS = (400, 403, 422)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ServerProfile:
    """A profile says how to ask a server, what its window is, and whether it scores given text.

    Its model `reasons` if it cannot be stopped from it, and that is `opened` if the prompt starts it.
    `root` is where the server says that the weights are from, if that is more than the model's name.
    It `stops` if it takes a stop text. It writes `samples_together` if that changes none of them.
    """

    chat: Chat
    window: int | None
    reasons: bool
    opened: bool
    scores: bool
    root: object
    stops: bool
    samples_together: bool

    @property
    def identity(self) -> list[str]:
        """This lists what decides the replies, besides the model and the prompt."""
        unusual = {"ollama": isinstance(self.chat, OllamaChat), "no effort": self.chat.no_effort}
        unusual |= {"reasons": self.reasons}
        return sorted(self.chat.left_out) + [name for name, holds in unusual.items() if holds]


def probe(client: Client, names: Sequence[str], template: Template | None) -> ServerProfile:
    """Find the model that goes by one of `names`, and see how it replies. `template` is its weights'."""
    try:
        models = client.list_models()
    except ServerError as error:
        if error.status not in (403, 404, 405):
            raise
        models = {}
    model = os.environ.get("HARNESS_SERVER_MODEL") or choose_model(names, models)
    listing = models.get(model, {})
    vllm = listing.get("owned_by") == "vllm"
    chat, said = _negotiate_least_reasoning(client, Chat(model, consecutive_seeds=vllm))
    chat = _add_penalties(client, chat)
    if not (said.tokens and median(logprob for _, logprob in said.tokens) < -1e-3):
        chat = replace(chat, left_out=chat.left_out | {"logprobs"})
    # Reasoning that the prompt opened looks like any reply until it is closed.
    unsure = said.ending == "length" and not said.reasoned and (not template or template.opens_reasoning())
    if unsure:
        said = _try_asking(client, chat, EASY, _PATIENT) or said
    markers = template.markers if template else KNOWN
    opened = not said.set_apart and markers.starts_inside(said.content)
    reasons = said.reasoned or opened
    if reasons or said.hid:
        log.warning("%s cannot be kept from reasoning, which may leave it no tokens for a reply", model)
    # What is scored must be the start of the reply, and not of reasoning.
    scores = vllm and not reasons and _can_score(client, chat)
    stops = not (reasons or said.hid or isinstance(chat, OllamaChat)) and _takes_stop(client, chat)
    # Only their tokens tell how long each of a request's samples is.
    together = vllm and chat.gives_logprobs and _samples_together(client, chat)
    window = listing["max_model_len"] if isinstance(listing.get("max_model_len"), int) else None
    root = None if listing.get("root") == model else listing.get("root")
    return ServerProfile(chat, window, reasons, opened, scores, root, stops, together)


def choose_model(names: Sequence[str], listed: Collection[str]) -> str:
    """Choose the first of `names` that is listed, or the only model. With no list, try the last name."""
    if known := [name for name in names if name in listed]:
        return known[0]
    if len(listed) > 1:
        raise HarnessError(
            f"the server has no model {names[0]}, but {some(sorted(listed), 10)}.\n"
            "Give one of them as --backbone, or name the one that is this backbone in HARNESS_SERVER_MODEL."
        )
    if not listed:
        return names[-1]
    (only,) = listed
    log.warning("the server has no model %s: its only model, %s, is taken to be the same", names[0], only)
    return only


def _negotiate_least_reasoning(client: Client, chat: Chat) -> tuple[Chat, Completion]:
    """Add `reasoning_effort` if it stops the model's reasoning, or if the server refuses all without it."""
    try:
        chat, said = _negotiate(client, chat)
    except ServerError as error:
        # OpenAI's models take a temperature only while they do not reason.
        if error.status in _REFUSALS:
            with suppress(ServerError):
                return _negotiate(client, replace(chat, no_effort=True))
        raise
    quiet = (said.reasoned or said.hid) and _try_asking(client, replace(chat, no_effort=True))
    if quiet and not quiet.reasoned and (said.reasoned or not quiet.hid):
        return replace(chat, no_effort=True), quiet
    return chat, said


def _negotiate(client: Client, chat: Chat) -> tuple[Chat, Completion]:
    """Find the way of asking that gets the most settings through, and return it with a reply."""
    while True:
        try:
            answer = _ask(client, chat)
            break
        except ServerError as error:
            sent = chat.build_body([], SURE).keys()
            if error.status not in _REFUSALS or not (blamed := _find_blamed_fields(sent, error.words)):
                raise
            chat = replace(chat, left_out=chat.left_out | blamed)
    if answer.get("system_fingerprint") == OLLAMA_FINGERPRINT:
        ollama = OllamaChat(chat.model)
        with suppress(ServerError):
            return ollama, ollama.read(_ask(client, ollama, retry=False))
        log.warning("Ollama's /api/chat gave no reply, so it may ignore settings and shorten long prompts")
    said = chat.read(answer)
    # A complaint may name the wrong field or none, or be about a value. So each is given another chance.
    for field in sorted(chat.left_out & EXTENSIONS):
        fuller = replace(chat, left_out=chat.left_out - {field})
        for trial in [fuller, replace(fuller, any_token=-1)] if field == "top_k" else [fuller]:
            if taken := _try_asking(client, trial):
                chat, said = trial, taken
                break
    return chat, said


def _add_penalties(client: Client, chat: Chat) -> Chat:
    """State those of OpenAI's penalties that the server takes."""
    wanted = PENALTIES
    if {"repetition_penalty", "repeat_penalty"} <= chat.left_out and "generation_config" not in chat.left_out:
        # This is transformers serve, where that field replaces the repetition penalty.
        wanted -= {"frequency_penalty"}
    choices = dict.fromkeys([wanted, *(frozenset({name}) for name in sorted(wanted))])
    fuller = (replace(chat, penalties=choice) for choice in choices)
    return next((each for each in fuller if _try_asking(client, each)), chat)


def _takes_stop(client: Client, chat: Chat) -> bool:
    with suppress(ServerError):
        return bool(_ask(client, chat, retry=False, stop=True))
    return False


def _samples_together(client: Client, chat: Chat) -> bool:
    """Tell whether a request's second sample is the one that the next seed gives alone."""
    with suppress(ServerError):
        first, second = chat.read_several(_ask(client, chat, decoding=_WILD, retry=False, n=2), 2)
        alone = chat.read(_ask(client, chat, decoding=replace(_WILD, seed=1), retry=False))
        return first.content != second.content and replace(second, tokens=[]) == replace(alone, tokens=[])
    return False


def _ask(
    client: Client,
    chat: Chat,
    prompt: Prompt = PROBE,
    decoding: Decoding = SURE,
    retry: bool = True,
    n: int = 1,
    stop: bool = False,
) -> Any:
    """Return the server's answer, which is checked to hold `n` replies."""
    body = chat.build_body(build_messages(prompt, escape), decoding, n, stop)
    return client.ask(
        HttpCall(chat.path, body, lambda answer: chat.read_several(answer, n) and answer), retry
    )


def _try_asking(
    client: Client, chat: Chat, prompt: Prompt = PROBE, decoding: Decoding = SURE
) -> Completion | None:
    """Return the reply, or None if the server refuses to be asked in this way."""
    try:
        return chat.read(_ask(client, chat, prompt, decoding))
    except ServerError as error:
        if error.status not in _REFUSALS:
            raise
        return None


def _can_score(client: Client, chat: Chat) -> bool:
    try:
        (((_, response),),) = Scorer(client, chat, escape, retry=False).run([Score(PROBE, "Moss hums.")])
    except ServerError as error:
        log.info("the server scores no given text: %s", first_line(error))
        return False
    # vLLM can be set to give logits in their place.
    return bool(response.logprobs) and max(response.logprobs) <= 0


def _find_blamed_fields(sent: Collection[str], words: frozenset[str]) -> set[str]:
    """Find the optional fields that a complaint names, or else the next group of them."""
    groups = [set(sent).intersection(group) for group in _OPTIONAL]
    named = [words.intersection(group) for group in (*groups, {"max_tokens"}.intersection(sent))]
    return set(next(filter(None, [*named, *groups]), ()))
