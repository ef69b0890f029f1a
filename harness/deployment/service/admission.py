"""What a request must pass before any work is done for it: who sent it, and how large it is."""

import asyncio
import hmac
import os
from collections.abc import Coroutine
from contextlib import suppress
from ipaddress import ip_address
from typing import Any, TypeVar

import regex
from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from harness.deployment.service.turns import SENTENCE_LENGTH, count_sentences
from harness.errors import HarnessError, TooLong

T = TypeVar("T")

_HOST = regex.compile(r"(?|\[(.*)\]|([^:]*))(?::\d*)?")


def read_key(host: str) -> str:
    """Read the key that callers must send. It may be empty only if the service listens on loopback."""
    key = os.environ.get("HARNESS_API_KEY", "").strip()
    if not (key.isascii() and key.isprintable()):
        raise HarnessError("HARNESS_API_KEY holds characters that a header cannot.\nSet it to ASCII text.")
    if not (key or _is_loopback(host)):
        raise HarnessError(
            f'--host "{host}" is open to other machines, and there is no key.\n'
            "Set HARNESS_API_KEY to a secret, which callers send as a bearer token."
        )
    return key


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def check_key(request: Request, key: str) -> None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if not (hmac.compare_digest(token.strip().encode(), key.encode()) and scheme.lower() == "bearer"):
        message = 'the key is missing or wrong.\nSend the header "Authorization: Bearer KEY".'
        raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


def check_local(request: Request) -> None:
    """Refuse what a web page could make a browser on this machine send to a service that has no key."""
    fix = "Call the service at localhost, or set HARNESS_API_KEY and send that key."
    host = request.headers.get("host", "localhost").lower()
    if not ((found := _HOST.fullmatch(host)) and _is_loopback(found[1])):
        raise HTTPException(403, f'the header "Host" names another machine.\n{fix}')
    if request.headers.get("origin", f"http://{host}").lower() != f"http://{host}":
        raise HTTPException(403, f'the header "Origin" names another site.\n{fix}')
    kind = request.headers.get("content-type", "application/json").partition(";")[0]
    if request.method == "POST" and kind.strip().lower() != "application/json":
        raise HTTPException(415, 'the body is not marked as JSON.\nSend "Content-Type: application/json".')


async def read_body(request: Request, most: int, seconds: float) -> bytes:
    """A body that states its length is refused unread, and a chunked one as it passes the limit."""
    content, too_large = bytearray(), TooLong(f"the body has more than {most:,} bytes.\nSend less text.")
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    try:
        async with asyncio.timeout(seconds):
            async for chunk in request.stream():
                content += chunk
                if len(content) > most:
                    raise too_large
    except TimeoutError:
        message = f"the body did not arrive within {seconds:g} seconds.\nTry again later."
        raise HTTPException(408, message, {"Connection": "close"}) from None
    return bytes(content)


def check_response(response: str, most: int) -> None:
    longest = most * SENTENCE_LENGTH
    if len(response) > longest or count_sentences(response) > most:
        raise TooLong(
            f"the response has more than {most:,} sentences or {longest:,} characters.\n"
            "Send or ask for a shorter one."
        )


async def stop_if_gone(request: Request, work: Coroutine[Any, Any, T]) -> T:
    """Do the work for a request whose body has been read, unless its caller hangs up first."""
    working, gone = asyncio.create_task(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([working, gone], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        gone.cancel()
