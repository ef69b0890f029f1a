"""The OpenAI-compatible server behind `--upstream`. A caller supplies a body, and no address or header."""

import asyncio
import json
from dataclasses import dataclass
from typing import Any

import httpx2
from fastapi import HTTPException

from harness.backbone.server.settings import read_address
from harness.deployment.service.completions import Completion, Failed
from harness.deployment.service.failures import Passed
from harness.errors import Outage

MAX_REPLY = 32_000_000
# OpenAI's clients read these headers, to decide when to try again and to name a request.
_PASSED_HEADERS = ("retry-after", "x-ratelimit-", "x-should-retry", "x-request-id")


@dataclass(frozen=True)
class _Reply:
    status: int
    content: bytes
    media_type: str | None
    headers: dict[str, str]


class Upstream:
    def __init__(self, url: str, timeout: float) -> None:
        self._address, self._timeout = read_address(url, "--upstream"), timeout
        self._client = httpx2.AsyncClient(
            headers={"Authorization": f"Bearer {self._address.key}"} if self._address.key else {},
            params=self._address.query,
            timeout=None,
            # Many servers close a connection after 5 idle seconds, and a request sent just then is lost.
            limits=httpx2.Limits(max_connections=None, keepalive_expiry=2),
        )

    async def complete(self, fields: dict[str, Any]) -> tuple[Completion, dict[str, str]]:
        """Return the whole reply to a chat request, and the headers to pass on."""
        reply = await self._send("POST", "chat/completions", fields)
        # vLLM shows `documents` to the model. OpenAI and others refuse the field, and are asked without it.
        if reply.status in (400, 422) and "documents" in fields and b"documents" in reply.content:
            rest = {name: value for name, value in fields.items() if name != "documents"}
            reply = await self._send("POST", "chat/completions", rest)
        self._check_status(reply)
        try:
            return await asyncio.to_thread(Completion.parse, reply.content), reply.headers
        except Failed as error:
            content = self._address.redact(json.dumps({"error": error.args[0]}))
            raise Passed(502, content, "application/json", reply.headers) from None
        except ValueError:
            raise _make_unreadable("is cut short, or is no chat completion") from None

    async def list_models(self) -> list[dict[str, Any]]:
        self._check_status(reply := await self._send("GET", "models"))
        try:
            listed = json.loads(reply.content)
            return [dict(model) for model in (listed if isinstance(listed, list) else listed["data"])]
        except (ValueError, LookupError, TypeError):
            raise _make_unreadable("is no list of models") from None

    async def close(self) -> None:
        await self._client.aclose()

    async def _send(self, method: str, path: str, fields: dict[str, Any] | None = None) -> _Reply:
        url, content = f"{self._address.base}/{path}", bytearray()
        body = None if fields is None else json.dumps(fields)
        try:
            async with (
                asyncio.timeout(self._timeout),
                self._client.stream(
                    method, url, content=body, headers={"Content-Type": "application/json"}
                ) as reply,
            ):
                async for chunk in reply.aiter_bytes():
                    content += chunk
                    if len(content) > MAX_REPLY:
                        raise _make_unreadable(f"has more than {MAX_REPLY:,} bytes")
        except TimeoutError:
            raise Outage(
                f"the upstream gave no answer within {self._timeout:g} seconds.\nTry again later."
            ) from None
        except httpx2.HTTPError as error:  # Its message may quote the URL, with any secret that is in it.
            raise Outage(
                f"the connection to the upstream failed with {type(error).__name__}.\n"
                "Try again later, and check that the server of --upstream is running."
            ) from None
        headers = {
            name: value
            for name, value in reply.headers.items()
            if name.startswith(_PASSED_HEADERS) and value.isascii()
        }
        return _Reply(reply.status_code, bytes(content), reply.headers.get("content-type"), headers)

    def _check_status(self, reply: _Reply) -> None:
        """An error is passed on, without the key. A redirect is not, since it would lead around the gate."""
        if reply.status >= 400:
            content = self._address.redact(reply.content.decode(errors="replace"))
            raise Passed(reply.status, content, reply.media_type, reply.headers)
        if reply.status != 200:
            raise _make_unreadable(f"has the status {reply.status}")


def _make_unreadable(fault: str) -> HTTPException:
    return HTTPException(
        502, f"the upstream's reply {fault}.\nTry again, and check that --upstream is an OpenAI base URL."
    )
