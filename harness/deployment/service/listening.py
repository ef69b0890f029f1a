"""Runs the service on uvicorn, from the first connection to the last reply."""

import asyncio
import gc
import logging
import signal
import socket
import sys
from threading import current_thread, main_thread
from types import FrameType

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from harness.deployment.service.app import Service
from harness.deployment.service.decider import Decider
from harness.errors import HarnessError, first_line

IDLE_SECONDS = 10

log = logging.getLogger(__name__)


class _Server(uvicorn.Server):
    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """uvicorn would raise SIGTERM again after its last reply, and so die before the cache is closed."""
        if sig == signal.SIGTERM:
            self.should_exit = True
        else:
            super().handle_exit(sig, frame)


class _Connection(H11Protocol):
    """Ends a connection on which no request begins in time. uvicorn would wait for ever for a first one."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._expect_request()

    def on_response_complete(self) -> None:
        self._expect_request()
        super().on_response_complete()

    def _expect_request(self) -> None:
        def end_if_idle(last: object) -> None:
            if self.cycle is last and self in self.connections:
                self.transport.abort()

        self.loop.call_later(IDLE_SECONDS, end_if_idle, self.cycle)


def listen(service: Service, host: str, port: int) -> None:
    """Serve until a signal, and finish the requests in flight. Fail if the model does not load."""
    # The access log has each URL, into which a caller may have put anything.
    server = _Server(
        uvicorn.Config(
            service.app, http=_Connection, ws="none", lifespan="off", access_log=False, log_config=None
        )
    )

    async def run(listener: socket.socket) -> None:
        replaced = asyncio.Event()
        if hasattr(signal, "SIGHUP") and current_thread() is main_thread():
            asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, replaced.set)
        log.info("listening on http://%s:%d", f"[{host}]" if ":" in host else host, listener.getsockname()[1])
        loading = asyncio.create_task(_keep_loaded(service.decider, replaced))
        loading.add_done_callback(lambda _: server.handle_exit(signal.SIGTERM, None))
        await server.serve([listener])
        if service.upstream:
            await service.upstream.close()
        if loading.done():
            loading.result()

    with _open_socket(host, port) as listener:
        # After each read of a socket, the event loop waits this long for a gate that computes in Python. At
        # Python's own 5 ms, one round over 200 callers would take a second.
        sys.setswitchinterval(0.0002)
        asyncio.run(run(listener))


async def _keep_loaded(decider: Decider, replaced: asyncio.Event) -> None:
    """Warm the method up, and load it again whenever its folder is `replaced`. It ends only by failing."""
    await decider.warm_up()
    log.info("%s is ready", decider.fitted.name)
    while True:
        # Otherwise each full collection stops every caller for 0.3 s, to look through torch's objects.
        gc.freeze()
        try:
            await replaced.wait()
        finally:
            gc.unfreeze()
        replaced.clear()
        try:
            await decider.reload()
        except Exception as error:
            log.warning("the old gate goes on, since the new one did not load: %s", error)
        else:
            log.info("%s is loaded again, and ready", decider.fitted.name)
        gc.collect()  # the gate that was closed


def _open_socket(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, OverflowError) as error:
        raise HarnessError(
            f"cannot listen on {host}, port {port}: {first_line(error).rstrip('.')}.\n"
            "Choose another --port or --host."
        ) from error
    # Otherwise a reply's body waits 40 ms for the acknowledgement of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener
