"""This file joins the cluster at RAY_ADDRESS, or starts a private Ray that stays on loopback.

It is the only file that uses Ray's private names. Each use says why nothing public will do.
"""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import ray
from ray._private import node, ray_constants, services, utils
from ray._private import worker as driver

from harness.backbone.cluster.reaper import kill_afterwards
from harness.errors import HarnessError, first_line

_ANSWER_SECONDS = 10
_HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_HTTP2_SETTINGS = b"\x04"

# Ray allows a process one connection, so the backends that are open share it.
_connection = ExitStack()
_users = 0


def read_address() -> str:
    """Return the cluster to join, or "local" for a private Ray."""
    return os.environ.get("RAY_ADDRESS") or "local"


def count_local_cores() -> int:
    """Count the cores of a private Ray, within a container's limit. Ray's public count needs it running."""
    return int(utils.get_num_cpus(override_docker_cpu_warning=True))


@contextmanager
def connect() -> Iterator[None]:
    """Keep Ray connected until its last user leaves. The calling program's own connection is left open."""
    global _users
    if not ray.is_initialized():
        with stay_offline():
            _connection.enter_context(_start_private() if read_address() == "local" else _join_cluster())
    _users += 1
    try:
        yield
    finally:
        _users -= 1
        if not _users:
            _connection.close()


@contextmanager
def stay_offline() -> Iterator[None]:
    """Nodes started in this block listen on loopback only, and contact no other host."""
    with (
        _set_variable("RAY_USAGE_STATS_ENABLED", "0"),
        # Without these two, Ray swaps 127.0.0.1 for the address that routes to 8.8.8.8. It reads the variable
        # once, on import, so the variable reaches only the processes that Ray starts, and not this one.
        _set_variable("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0"),
        _set_private(ray_constants, "ENABLE_RAY_CLUSTER", False),
        # No setting leaves out the API server, which asks the clouds' metadata services who it is, even with
        # the dashboard and usage statistics off.
        _set_private(node.Node, "start_api_server", lambda *_, **__: None),
    ):
        yield


@contextmanager
def _set_private(owner: object, name: str, value: object) -> Iterator[None]:
    """Replace one of Ray's attributes for the block. A Ray that lacks it is refused before it can start."""
    if not hasattr(owner, name):
        raise HarnessError(
            f"--workers cannot use Ray {ray.__version__}, which has no {name}.\n"
            'Run `pip install "ray==2.61.*"`.'
        )
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


@contextmanager
def _set_variable(name: str, value: str) -> Iterator[None]:
    before = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        if before is None:
            del os.environ[name]
        else:
            os.environ[name] = before


@contextmanager
def _start_private() -> Iterator[None]:
    # The replicas must find this package even if it is not installed.
    paths = filter(None, [os.environ.get("PYTHONPATH"), str(Path(__file__).parents[3])])
    earlier = psutil.Process().children()
    with ExitStack() as stack:
        with _set_variable("PYTHONPATH", os.pathsep.join(paths)):
            stack.enter_context(_initialise("local", _node_ip_address="127.0.0.1", include_dashboard=False))
        started = [child for child in psutil.Process().children() if child not in earlier]
        # Ray ends its own children, and leaves theirs to notice, which takes its two agents a minute.
        with kill_afterwards(_list_descendants(started)):
            try:
                yield
            finally:
                descendants = _list_descendants(started)
                stack.close()
                for process in descendants:
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
                psutil.wait_procs(descendants, timeout=3)


def _list_descendants(processes: list[psutil.Process]) -> list[psutil.Process]:
    descendants = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            descendants += process.children(recursive=True)
    return descendants


@contextmanager
def _join_cluster() -> Iterator[None]:
    try:
        head = _find_head()
    except (OSError, ValueError, OverflowError) as error:
        raise HarnessError(
            f"no Ray cluster answers at RAY_ADDRESS={read_address()}: {first_line(error)}\n"
            "Give the head's HOST:PORT, as `ray start --head` prints it, or unset RAY_ADDRESS."
        ) from error
    with _initialise(head):
        yield


def _find_head() -> str:
    """Return the head's HOST:PORT if it answers as a gRPC server. Ray would keep trying for minutes."""
    if "://" in read_address():
        raise ValueError("a URL names Ray's client server or dashboard, not its head")
    # Only this private function resolves "auto" without connecting.
    head = str(services.canonicalize_bootstrap_address(read_address()))
    host, _, port = head.rpartition(":")
    with socket.create_connection((host.strip("[]"), int(port)), _ANSWER_SECONDS) as server:
        if os.environ.get("RAY_USE_TLS", "0").lower() not in ("1", "true"):
            server.sendall(_HTTP2_PREFACE)
            if server.recv(9)[3:4] != _HTTP2_SETTINGS:
                raise ValueError("another kind of server listens there")
    return head


@contextmanager
def _initialise(head: str, **options: Any) -> Iterator[None]:
    with ExitStack() as stack:
        # Ray prints a worker's death on standard output, whatever `log_to_driver` says.
        stack.enter_context(_set_private(driver, "_worker_logs_enabled", False))
        stack.callback(ray.shutdown, wait_for_processes=True)
        try:
            ray.init(head, log_to_driver=False, logging_level=logging.ERROR, **options)
        except Exception as error:  # Ray raises a different type at each step, plain Exception among them
            fix = (
                "Check that RAY_TMPDIR, or else /tmp, is a short path with free space."
                if head == "local"
                else f"Run on one of its nodes: `ray start --address {head} --num-cpus 0` makes this one."
            )
            raise HarnessError(f"cannot use Ray ({head}): {first_line(error)}\n{fix}") from error
        yield
