"""These functions read a server's answer, and find the reply in it."""

import re
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

from harness.backbone.replies import KNOWN, Markers, has_line, reply_text
from harness.backbone.requests import Decoding, Response, Unfinished

Tokens = list[tuple[str, float]]

_STOP = re.compile(r"<[|\uff5c][^\s<>]+>|<\w+\|>|</s>|<(?:eos|pad|end_of_\w+)>")


@dataclass(frozen=True)
class Completion:
    """A completion is what a server said. Reasoning that it `set_apart` may still be among `tokens`.

    Reasoning that it `hid` shows only in its count of tokens.
    """

    content: str
    set_apart: bool
    tokens: Tokens
    ending: str | None
    read: int
    written: int
    hid: bool = False

    def __post_init__(self) -> None:
        if self.ending in ("abort", "error") or not (self.content or self.ending):
            raise ValueError("unfinished")

    @property
    def reasoned(self) -> bool:
        return self.set_apart or self.strip_reasoning(KNOWN).strip() != self.content.strip()

    def strip_reasoning(self, markers: Markers) -> str:
        """Return the content without reasoning. Markers that the server dropped still stand in the tokens."""
        reply, spelt = markers.strip_reasoning(self.content), "".join(piece for piece, _ in self.tokens)
        start, end = markers.find_reply(spelt)
        if self.set_apart or reply != self.content or not (start or end == 0 < len(spelt)):
            return reply
        own = _STOP.sub("", spelt[start:end])
        return own if len(own.strip()) < len(reply.strip()) else reply

    def may_lack_line(self, markers: Markers, logprobs: bool) -> bool:
        """Tell whether a stop at the first line break may have cut off some of the reply's first line.

        The break may come before the reply, or in reasoning. Also, llama.cpp drops the whole token that holds
        the break from `tokens`, although that token may end the line as well, as ".\\n" does.
        """
        if self.ending == "length":
            return False
        if not self.content.strip() or self.set_apart or self.strip_reasoning(markers) != self.content:
            return True
        spelt, last = "".join(piece for piece, _ in self.tokens), self.tokens[-1][0] if self.tokens else ""
        whole = (
            "\n" in spelt or _STOP.fullmatch(last) or "".join(self.content.split()) in "".join(spelt.split())
        )
        return logprobs and not whole


def read_completions(answer: Any, n: int) -> list[Completion]:
    """Read the `n` choices of an answer. Its usage is their sum, so several are measured by their tokens."""
    usage = answer.get("usage") or {}
    if n == 1:
        return [_read_choice(answer["choices"][0], usage)]
    choices = {choice["index"]: _read_choice(choice, usage) for choice in answer["choices"]}
    return [replace(choices[index], written=len(choices[index].tokens)) for index in range(n)]


def _read_choice(choice: Any, usage: Any) -> Completion:
    message = choice["message"]
    content = message.get("content") or ""
    chunks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    thoughts = [message.get("reasoning"), message.get("reasoning_content")]
    return Completion(
        content="".join(chunk["text"] for chunk in chunks if chunk["type"] == "text"),
        set_apart=any(str(thought or "").strip() for thought in thoughts)
        or any(chunk["type"] != "text" for chunk in chunks),
        tokens=read_tokens((choice.get("logprobs") or {}).get("content")),
        ending=choice.get("finish_reason"),
        read=int(usage.get("prompt_tokens") or 0),
        written=int(usage.get("completion_tokens") or 0),
        hid=bool((usage.get("completion_tokens_details") or {}).get("reasoning_tokens")),
    )


def read_tokens(logprobs: Any) -> Tokens:
    return [(str(token["token"]), float(token["logprob"])) for token in logprobs or []]


def make_response(
    said: Completion, decoding: Decoding, markers: Markers, opened: bool, logprobs: bool
) -> Response:
    """`opened` tells that the server's prompts end inside reasoning, which a reply must close."""
    inside = opened and not (said.reasoned or markers.find_reply(said.content)[0])
    text = "" if inside else said.strip_reasoning(markers)
    reply = reply_text(text, decoding.first_line)
    if logprobs and reply and not said.tokens:
        raise ValueError("no log-probabilities")
    tokens = (
        _drop_end_tokens(_drop_reasoning_tokens(said, markers), decoding.first_line)
        if logprobs and reply
        else []
    )
    cut_off = said.ending in (None, "", "length", "content_filter") and not (
        decoding.first_line and has_line(text)
    )
    at_limit = said.ending == "length" and not 0 < said.written < decoding.max_tokens
    kind = Response if at_limit or (reply and not cut_off) else Unfinished
    return kind(said.read, said.written, reply, logprobs=[logprob for _, logprob in tokens], cut_off=cut_off)


def _drop_reasoning_tokens(said: Completion, markers: Markers) -> Tokens:
    tokens = said.tokens
    tokens = tokens[
        markers.find_reply_tokens(len(tokens), lambda count: "".join(piece for piece, _ in tokens[:count]))
    ]
    if not said.set_apart:
        return tokens
    # Whatever marked the reasoning, the content is the last of what was written.
    spelt, content = "".join(piece for piece, _ in tokens), said.content.strip()
    start = spelt.rfind(content) if content in spelt else len(_STOP.sub("", spelt).rstrip()) - len(content)
    ends = accumulate(len(piece) for piece, _ in tokens)
    return [token for token, end in zip(tokens, ends, strict=True) if end > start]


def _drop_end_tokens(tokens: Tokens, first_line: bool) -> Tokens:
    """Return the tokens up to the reply's end, without one that only marks the end."""
    text = ""
    for index, (piece, _) in enumerate(tokens):
        text += piece
        if first_line and "\n" in piece and has_line(text):
            return tokens[: index if piece.isspace() else index + 1]
    last = tokens[-1][0] if tokens else ""
    return tokens[:-1] if not last or _STOP.fullmatch(last) else tokens
