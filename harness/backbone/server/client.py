"""The client sends HTTP requests, with time-outs and retries. Its errors show no secret."""

import asyncio
import json
import logging
import random
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from functools import cached_property, partial
from queue import SimpleQueue
from threading import Thread
from typing import Any, Generic, TypeVar

import aiohttp

from harness.backbone.server.sending import Job, Pause, send_all
from harness.backbone.server.settings import Address, Limits
from harness.backbone.server.throttle import Throttle
from harness.errors import HarnessError, Outage, first_line

T = TypeVar("T")

# The seconds before the first retry, which double with each further one.
FIRST_PAUSE, LONGEST_PAUSE = 1.0, 60.0
_CHECK = "Check the server and its log."
_FIXES = {
    400: "Check that it serves a chat model, and takes these settings and a prompt this long.",
    401: "Set OPENAI_API_KEY to a key that it accepts.",
    403: "Set OPENAI_API_KEY to a key that may use this model.",
    404: "Check the model's name, and the URL, which usually ends in /v1.",
    429: "Check your quota, lower HARNESS_SERVER_CONCURRENCY, or raise HARNESS_SERVER_RETRIES.",
}

log = logging.getLogger(__name__)


class ServerError(HarnessError):
    """`status` is that of HTTP, or None where no answer came. `words` are those of the server's complaint."""

    def __init__(
        self, message: str, status: int | None = None, words: Iterable[str] = (), quotes: Sequence[str] = ()
    ) -> None:
        super().__init__(message)
        self.status, self.words, self.quotes = status, frozenset(words), quotes


class ServerDown(ServerError, Outage):
    """This is any fault except the refusal of one request for what that request holds."""


@dataclass(frozen=True)
class HttpCall(Generic[T]):
    """This is one HTTP request, which is a GET if it has no body. An error names it by `prompt`.

    A `path` with a leading slash starts beside /v1. `parse` raises at an answer that is of no use.
    """

    path: str
    body: dict[str, Any] | None
    parse: Callable[[Any], T]
    prompt: str = ""


class Client:
    """Requests run in a thread of their own, so they go on while the caller works, and Ctrl-C ends them."""

    def __init__(self, address: Address, limits: Limits) -> None:
        self.url, self._redact, self._limits = address.url, address.redact, limits
        self._throttle = Throttle(limits.concurrency, slowest=min(limits.timeout, limits.total) / 4)
        self._query, self._headers, self._proxy = address.query, address.headers, address.proxy
        self._reached = False
        self._announced: set[int | None] = set()
        self._closed: Future[None] = Future()
        self._loop = asyncio.new_event_loop()
        self._thread = Thread(target=self._work, daemon=True)
        self._thread.start()

    def list_models(self) -> dict[str, Any]:
        """Return what the server says of each of its models, by id."""
        return self.ask(HttpCall("models", None, _read_models))

    def ask(self, call: HttpCall[T], retry: bool = True) -> T:
        (((_, parsed),),) = self.post([call], retry)
        return parsed

    def post(self, calls: Iterable[HttpCall[T]], retry: bool = True) -> Iterator[list[tuple[int, T]]]:
        """Yield each call's index and its parsed answer, in batches of all that have come since the last.

        After a failure nothing more is sent, and it is raised once the requests in flight are yielded.
        """
        finished: SimpleQueue[tuple[int, T] | None] = SimpleQueue()
        work = send_all(calls, partial(self._attempt, retry), self._throttle, finished.put)
        sending = asyncio.run_coroutine_threadsafe(work, self._loop)
        sending.add_done_callback(lambda _: finished.put(None))
        try:
            while first := finished.get():
                batch = [first, *(finished.get() for _ in range(finished.qsize()))]
                yield list(filter(None, batch))
                if batch[-1] is None:
                    break
            sending.result()
        finally:
            sending.cancel()

    def close(self) -> None:
        if not self._closed.done():
            self._closed.set_result(None)
            self._thread.join(timeout=2)

    def _work(self) -> None:
        # On its way out, the runner cancels every request that is left.
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._stay_open())

    async def _stay_open(self) -> None:
        async with self._session:
            await asyncio.wrap_future(self._closed)

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        # An idle connection is closed here first. vLLM might close it just as it is used again.
        connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=2)
        return aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout(sock_connect=10))

    async def _send(self, call: HttpCall[T]) -> tuple[int, Mapping[str, str], str]:
        """Return the answer's status, headers and text."""
        base = self.url.removesuffix("/v1") if call.path.startswith("/") else f"{self.url}/"
        method = "GET" if call.body is None else "POST"
        async with self._session.request(
            method,
            base + call.path,
            json=call.body,
            params=self._query,
            headers=self._headers,
            proxy=self._proxy,
        ) as answer:
            return answer.status, answer.headers, await answer.text(errors="replace")

    async def _attempt(self, retry: bool, job: Job[HttpCall[T]]) -> T | Pause:
        call, deadline, asked = job.call, job.started + self._limits.total, None
        seconds = min(self._limits.timeout, deadline - time.monotonic())
        try:
            async with asyncio.timeout(seconds):
                status, headers, text = await self._send(call)
        except aiohttp.ClientError as error:
            cause = self._quote(str(error) or type(error).__name__)
            fault = self._describe_fault(
                f"cannot be reached: {cause}", "Check the URL, and that it is running."
            )
        except TimeoutError:
            fix = "Check it, raise HARNESS_SERVER_TIMEOUT, or lower HARNESS_SERVER_CONCURRENCY."
            if seconds < self._limits.timeout:
                seconds, fix = self._limits.total, "Check it, or raise --timeout."
            fault = self._describe_fault(f"gave no answer in {seconds:g} seconds", fix)
        else:
            self._reached = True
            if status < 300:
                with suppress(AttributeError, LookupError, TypeError, ValueError):
                    return call.parse(json.loads(text))
                fault = self._describe_fault("gave an unusable answer", _CHECK, 200, text)
            else:
                fault, asked = self._describe_refusal(status, text), _read_retry_after(headers)
        passing = fault.status in (None, 200, 408, 409, 429) or (fault.status or 0) >= 500
        doubling = FIRST_PAUSE * 2 ** min(job.failures, 6) * random.uniform(0.75, 1.25)
        pause = min(doubling if asked is None else asked, LONGEST_PAUSE)
        spent = job.failures == self._limits.retries or time.monotonic() + pause >= deadline
        # A server that has never answered is more likely mistyped than busy.
        if spent or not (retry and self._reached and passing):
            # Raised out here, it is chained to no exception that might quote the key.
            raise self._name_prompt(fault, call.prompt) if call.prompt else fault
        if isinstance(fault, ServerDown) and fault.status not in self._announced:
            self._announced.add(fault.status)
            log.warning("%s Trying again.", first_line(fault.without_quotes()))
        return Pause(pause, overload=fault.status != 200, for_all=fault.status == 429 or asked is not None)

    def _name_prompt(self, fault: ServerError, prompt: str) -> ServerError:
        """Add to the fault the row that met it: the prompt's question, or else the prompt's end."""
        questions = re.findall(r"^Question: *(.+)", prompt, re.MULTILINE)
        shown = self._quote(questions[-1] if questions else self._redact(prompt)[-200:])
        row = f'for the prompt of {len(prompt):,} characters with "{shown}", '
        return type(fault)(row + str(fault), fault.status, fault.words, [row, *fault.quotes])

    def _describe_refusal(self, status: int, text: str) -> ServerError:
        # An answer to a wrong key tends to show a part of it.
        if status == 401:
            return self._describe_fault("refused the key (401)", _FIXES[401], status)
        return self._describe_fault(f"answered {status}", _FIXES.get(status, _CHECK), status, text)

    def _describe_fault(
        self, cause: str, fix: str, status: int | None = None, said: str | None = None
    ) -> ServerError:
        """`said` is the server's own text, which may repeat the prompt."""
        quote = "" if said is None else f": {self._quote(said).rstrip('.')}"
        message = f"the server {self.url} {cause.rstrip('.')}{quote}.\n{fix}"
        kind = ServerError if status in (400, 413, 422) else ServerDown
        return kind(message, status, re.findall(r"\w+", said or ""), [quote])

    def _quote(self, text: str) -> str:
        line = " ".join(self._redact(text.replace("\\/", "/")).split())
        return "".join(filter(str.isprintable, line[:300])) or "(empty)"


def _read_models(answer: Any) -> dict[str, Any]:
    """OpenAI's list lies under "data", and Together's is bare. Any other JSON lists nothing."""
    models = answer.get("data") if isinstance(answer, dict) else answer
    return {str(model["id"]): model for model in models or [] if isinstance(model, dict) and "id" in model}


def _read_retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the seconds that the server asks to be left alone, which it may also give as a date."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) * unit
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(headers.get("retry-after", "")):
            return max(mktime_tz(date) - time.time(), 0) or None
    return None
