"""The routes, and the way that a request takes through them: admission, any upstream, and the gate."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import replace
from functools import partial
from typing import Any

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from harness.config import ServeConfig
from harness.core.query import Query
from harness.deployment.fitted import ABSTENTION, Fitted
from harness.deployment.service import admission
from harness.deployment.service.bodies import Ask, Chat, Feedback
from harness.deployment.service.completions import Completion, Json
from harness.deployment.service.decider import Decider
from harness.deployment.service.failures import describe_error, reply_to_error
from harness.deployment.service.metrics import Metrics
from harness.deployment.service.upstream import Upstream
from harness.errors import TooLong

Route = Callable[[Request], Awaitable[Response]]

_GAP_OF_429S, _LONGEST_HOLD = 0.05, 4  # seconds


class Service:
    """Serves what `load` returns as the ASGI `app`. An empty `key` admits every program on this machine."""

    def __init__(self, load: Callable[[], Fitted], config: ServeConfig, key: str) -> None:
        self._config, self._key, self._started = config, key, int(time.time())
        self._refusal, self._last_429 = config.refusal or ABSTENTION, 0.0
        self._metrics, self._in_flight, self._parsing = Metrics(), 0, asyncio.Lock()
        self._metrics.in_flight.set_function(lambda: self._in_flight)
        self.upstream = (
            None if config.upstream is None else Upstream(config.upstream, config.upstream_patience)
        )
        self.decider = Decider(load, config, self._metrics)
        self.app = app = FastAPI(openapi_url=None, exception_handlers={HTTPException: _refuse})
        app.post("/v1/ask")(self._count(self._guard(partial(self._queue, self._ask))))
        app.post("/v1/chat/completions")(self._count(self._guard(partial(self._queue, self._chat))))
        app.post("/v1/feedback")(self._guard(self._take_feedback))
        app.get("/v1/models")(self._guard(self._show_models))
        app.get("/v1/models/{id:path}")(self._guard(self._show_models))
        app.get("/metrics")(self._guard(self._show_metrics))
        app.get("/health")(self._guard(self._show_health, needs_key=False))

    # What every request passes.

    def _guard(self, route: Route, needs_key: bool = True) -> Route:
        """Check who calls a route, and reply to its errors: the web server would log their messages."""

        async def guard(request: Request) -> Response:
            try:
                if not self._key:
                    admission.check_local(request)
                elif needs_key:
                    admission.check_key(request, self._key)
                return await route(request)
            except Exception as error:
                return reply_to_error(error)

        return guard

    def _count(self, route: Route) -> Route:
        async def count(request: Request) -> Response:
            with self._metrics.seconds.time():
                response = await route(request)
            self._metrics.requests.labels(response.status_code).inc()
            return response

        return count

    async def _queue(
        self, answer: Callable[[bytes], Coroutine[Any, Any, Response]], request: Request
    ) -> Response:
        """A request holds a place from when its whole body is here until its caller is answered or gone."""
        content = await self._read_body(request)
        if self._in_flight >= self._config.max_queue:
            await self._hold_back_429()
            message = f"the queue is full, at {self._config.max_queue:,} requests.\nTry again later."
            raise HTTPException(429, message, {"Retry-After": "1"})
        self._in_flight += 1
        try:
            await self._wait_to_parse()
            return await admission.stop_if_gone(request, answer(content))
        finally:
            self._in_flight -= 1

    async def _read_body(self, request: Request) -> bytes:
        return await admission.read_body(request, self._config.max_body, self._config.patience)

    async def _wait_to_parse(self) -> None:
        """Parsing holds the event loop. With one body in each round of the loop, /health waits for few."""
        async with self._parsing:
            await asyncio.sleep(0)

    async def _hold_back_429(self) -> None:
        """Space 429s out. Callers who try again at once would otherwise take all the gate's time."""
        now = time.monotonic()
        self._last_429 = min(max(self._last_429 + _GAP_OF_429S, now), now + _LONGEST_HOLD)
        await asyncio.sleep(self._last_429 - now)

    def _check_limits(self, query: Query, passages: int, tau: float | None) -> None:
        if passages > (most := self._config.max_passages):
            raise TooLong(f"there are {passages:,} passages.\nSend at most {most:,}.")
        admission.check_response(query.response or "", self._config.max_sentences)
        self.decider.check_tau(tau)

    # The routes.

    async def _ask(self, content: bytes) -> Response:
        body = Ask.parse(content)
        query = body.make_query()
        self._check_limits(query, len(query.passages), body.tau)
        return _to_json(await self.decider.decide(query, body.tau))

    async def _chat(self, content: bytes) -> Response:
        chat, fitted = Chat.parse(content), self.decider.fitted
        upstream = self.upstream if chat.response is None else None
        query = chat.read_prompt() if upstream else chat.make_query(fitted.judges_responses)
        self._check_limits(query, len(chat.documents or ()), chat.tau)
        if upstream:
            return await self._forward(upstream, chat, query)
        verdict = await self.decider.decide(query, chat.tau, needs_passages=True)
        completion = Completion.write(verdict["id"], fitted.name, text := verdict.pop("answer"), chat)
        if text is None:
            completion.withhold(0, self._refusal)
        return completion.make_response({0: verdict})

    async def _forward(self, upstream: Upstream, chat: Chat, query: Query) -> Response:
        completion, headers = await upstream.complete(chat.list_upstream_fields())
        verdicts = {}
        for index, text in completion.list_texts().items():
            verdicts[index] = verdict = await self._judge_choice(replace(query, response=text), chat.tau)
            if verdict.pop("answer") is None:
                completion.withhold(index, self._refusal)
                verdict |= {"sentences": [], "details": {}}  # These would give the text away.
        return await asyncio.to_thread(completion.make_response, verdicts, headers)

    async def _judge_choice(self, query: Query, tau: float | None) -> Json:
        try:
            admission.check_response(query.response or "", self._config.max_sentences)
            return await self.decider.decide(query, tau, needs_passages=True)
        except Exception as error:
            if not self._config.shadow:
                raise
            self._metrics.unjudged.inc()
            warning = f"the response was not judged: {describe_error(error)[1]}"
            return {"answer": query.response, "id": None, "shown": None, "warning": warning}

    async def _take_feedback(self, request: Request) -> Response:
        content = await self._read_body(request)
        await self._wait_to_parse()
        body, record = Feedback.parse(content), self.decider.record
        if not record:
            raise HTTPException(
                404, "there is no record to add a thumb to.\nStart the service with --record."
            )
        if not await admission.stop_if_gone(request, record.holds(body.id)):
            raise HTTPException(
                404, 'no decision in the record has this id.\nSend the "id" under a chat reply\'s "saber".'
            )
        await record.add_thumb(body.id, body.feedback)
        return _to_json(body.model_dump())

    async def _show_models(self, request: Request) -> Response:
        """One model is looked up in the list, so that no caller's text becomes part of an upstream's URL."""
        name = self.decider.fitted.name
        own = {"id": name, "object": "model", "created": self._started, "owned_by": "saber-harness"}
        models = await self.upstream.list_models() if self.upstream else [own]
        if not (wanted := request.path_params.get("id")):
            return _to_json({"object": "list", "data": models})
        for model in models:
            if model.get("id") == wanted:
                return _to_json(model)
        raise HTTPException(404, "there is no such model.\nGET /v1/models lists them.")

    async def _show_metrics(self, _: Request) -> Response:
        return Response(generate_latest(self._metrics.registry), media_type=CONTENT_TYPE_LATEST)

    async def _show_health(self, _: Request) -> Response:
        return _to_json({"status": "ready"}) if self.decider.ready else _to_json({"status": "loading"}, 503)


def _to_json(value: object, status: int = 200) -> Response:
    return Response(json.dumps(value), status, media_type="application/json")


async def _refuse(_: Request, error: Exception) -> Response:
    """Reply to a request that matches no route, such as one for embeddings."""
    assert isinstance(error, HTTPException)
    message = (
        "the service has no such route.\nPOST to /v1/chat/completions, /v1/ask or /v1/feedback, "
        "and call the upstream itself for anything else."
    )
    return reply_to_error(HTTPException(error.status_code, message, error.headers))
