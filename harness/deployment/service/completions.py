"""A reply in OpenAI's chat protocol, whole or streamed, whose choices can be read and withheld."""

import json
import re
import time
from typing import Any, Self

from fastapi import Response
from pydantic import BaseModel
from pydantic_core import from_json

from harness.deployment.service.bodies import Chat, Message

Json = dict[str, Any]

_CALLS = ("tool_calls", "function_call")
# Some servers repeat the text in fields of their own, so only these accompany a withheld choice.
_STANDARD = ("id", "object", "created", "model", "choices", "usage", "service_tier", "system_fingerprint")


class Failed(Exception):
    """The reply holds an error, despite its status. The argument is that error."""


class _Choice(BaseModel, strict=True):
    index: int = 0
    message: Message | None = None
    delta: Message | None = None


class Completion:
    """A stream is a list of chunks, each with a piece of some choices. A whole reply is one such chunk."""

    def __init__(self, chunks: list[Json], streamed: bool) -> None:
        self._chunks, self._streamed = chunks, streamed
        self._key = "delta" if streamed else "message"
        self._pieces: dict[int, list[Json]] = {}
        self._texts: dict[int, list[str]] = {}
        for chunk in chunks:
            for place, piece in enumerate(chunk.get("choices") or ()):
                choice = _Choice.model_validate(piece)
                message = (choice.delta if streamed else choice.message) or Message()
                index = choice.index if streamed else place
                self._pieces.setdefault(index, []).append(piece)
                self._texts.setdefault(index, []).append(message.read_text(between=""))

    @classmethod
    def parse(cls, content: bytes) -> Self:
        """Read an upstream's reply. One that is malformed or cut short raises `ValueError`."""
        streamed = not content.lstrip().startswith(b"{")
        events = _split_events(content) if streamed else [content]
        chunks = [from_json(event) for event in events if event != b"[DONE]"]
        for chunk in chunks:
            if not (isinstance(chunk, dict) and isinstance(chunk.get("choices") or [], list)):
                raise ValueError
            if chunk.get("error"):
                raise Failed(chunk["error"])
        completion = cls(chunks, streamed)
        endings = [_find_ending(pieces) for pieces in completion._pieces.values()]
        if not endings or (streamed and b"[DONE]" not in events and not all(endings)):
            raise ValueError
        return completion

    @classmethod
    def write(cls, id: str, model: str, text: str | None, chat: Chat) -> Self:
        """Write the service's own reply. Its text comes in one piece, and it counts no tokens."""
        heading = {"id": id, "object": "chat.completion", "created": int(time.time()), "model": model}
        message = {"role": "assistant", "content": text, "refusal": None}
        ending = {"index": 0, "logprobs": None, "finish_reason": "stop"}
        if not chat.stream:
            return cls([heading | {"choices": [ending | {"message": message}]}], streamed=False)
        chunks: list[Json] = [
            {"choices": [ending | {"delta": message, "finish_reason": None}]},
            {"choices": [ending | {"delta": {}}]},
        ]
        if chat.stream_options and chat.stream_options.include_usage:
            usage = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}
            chunks = [*(chunk | {"usage": None} for chunk in chunks), {"choices": [], "usage": usage}]
        return cls([heading | {"object": "chat.completion.chunk"} | chunk for chunk in chunks], streamed=True)

    def list_texts(self) -> dict[int, str]:
        """List each choice's text, in order. A choice that only calls tools has nothing to judge."""
        texts = {index: "".join(self._texts[index]) for index in sorted(self._texts)}
        return {index: text for index, text in texts.items() if text.strip() or not self._calls_tools(index)}

    def withhold(self, index: int, refusal: str) -> None:
        """Remove all of a choice but its tool calls: reasoning and log-probabilities give the text away."""
        pieces, calls = self._pieces[index], self._calls_tools(index)
        ending = _find_ending(pieces) if calls else "stop"
        for piece in pieces:
            kept = {"index": index, self._key: self._read_calls(piece), "logprobs": None}
            piece.clear()
            piece.update(kept, finish_reason=ending if piece is pieces[-1] else None)
        text = None if calls else refusal
        pieces[0][self._key] |= {"role": "assistant", "content": text, "refusal": text}
        self._chunks = [{key: chunk[key] for key in _STANDARD if key in chunk} for chunk in self._chunks]

    def make_response(self, verdicts: dict[int, Json], headers: dict[str, str] | None = None) -> Response:
        """Put each verdict under its choice's "saber", and the first under that of the last chunk too."""
        for index, verdict in verdicts.items():
            self._pieces[index][-1]["saber"] = verdict
        self._chunks[-1]["saber"] = next(iter(verdicts.values()), None)
        if not self._streamed:
            return Response(json.dumps(self._chunks[0]), headers=headers, media_type="application/json")
        events = "".join(f"data: {event}\n\n" for event in (*map(json.dumps, self._chunks), "[DONE]"))
        return Response(events, headers=headers, media_type="text/event-stream")

    def _calls_tools(self, index: int) -> bool:
        return any(map(self._read_calls, self._pieces[index]))

    def _read_calls(self, piece: Json) -> Json:
        return {key: value for key, value in (piece.get(self._key) or {}).items() if key in _CALLS and value}


def _find_ending(pieces: list[Json]) -> Any:
    return next(filter(None, (piece.get("finish_reason") for piece in pieces)), None)


def _split_events(stream: bytes) -> list[bytes]:
    """Split server-sent events into their data. Comments and other fields carry no part of the reply."""
    events = b"\n".join(stream.splitlines()).split(b"\n\n")
    return [data for event in events if (data := b"\n".join(re.findall(rb"(?m)^data:(.*)", event)).strip())]
