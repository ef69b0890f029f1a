"""`--workers` with no cluster to join."""

import os
import pkgutil
import secrets
import socket
import sys
import tempfile
import threading
import time
from subprocess import PIPE

import psutil
import pytest
import ray

from harness import HarnessError, Prompt, open_backbone
from harness.backbone.cluster.connection import stay_offline

PROMPTS = [Prompt(f"Name {number} rivers.") for number in range(4)]


@pytest.fixture(autouse=True)
def private_ray(monkeypatch):
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())  # or Ray would write one to the home folder
    # pytest's own folders are too long for the path of a socket.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        monkeypatch.setenv("RAY_TMPDIR", folder)
        yield


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_private_ray_stays_on_loopback_and_leaves_no_process(tiny_model, tiny_lm, tmp_path, capfd):
    earlier = set(psutil.Process().children(recursive=True))
    with open_backbone(str(tiny_model), device="cpu", dtype="float32", workers=1, cache=tmp_path) as lm:
        replies = lm.generate(PROMPTS)
        started = set(psutil.Process().children(recursive=True)) - earlier
        running = list(filter(alive, started))
        commands = " ".join(word for process in running for word in process.cmdline())
        sockets = [found for process in running for found in process.net_connections()]
    assert [reply.text for reply in replies] == [reply.text for reply in tiny_lm.generate(PROMPTS)]
    assert "raylet" in commands
    assert "dashboard.py" not in commands  # the process that asks the clouds' metadata services
    hosts = {end.ip.removeprefix("::ffff:") for found in sockets for end in (found.laddr, found.raddr) if end}
    assert hosts - {"::1"} == {"127.0.0.1"}
    assert not any(map(alive, started))
    assert capfd.readouterr().out == ""


def test_a_killed_driver_leaves_no_process():
    code = (
        "from harness.backbone.cluster.connection import connect\nwith connect(): print(flush=True); input()"
    )
    with psutil.Popen([sys.executable, "-c", code], stdin=PIPE, stdout=PIPE) as driver:
        driver.stdout.readline()
        started = driver.children(recursive=True)
        driver.kill()
    deadline = time.monotonic() + 45  # Ray's agents would end by themselves after 60 seconds.
    while any(map(alive, started)) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert len(started) > 4
    assert not any(map(alive, started))


def test_a_cached_run_does_not_start_ray(tiny_model, tiny_lm):
    expected = tiny_lm.generate(PROMPTS)
    with open_backbone(str(tiny_model), device="cpu", dtype="float32", workers=1) as lm:
        assert lm.generate(PROMPTS) == expected
        assert lm.trainable()[0].config.num_hidden_layers == 4
        assert not ray.is_initialized()


def test_more_workers_than_cores_is_an_error(tiny_model):
    with (
        pytest.raises(HarnessError, match="--workers is 100000, but each needs a core"),
        open_backbone(str(tiny_model), device="cpu", workers=100_000),
    ):
        pass


def refuse(server):
    """A socket that is bound and does not listen refuses every connection."""


def answer_as_a_web_server(server):
    def answer():
        with server.accept()[0] as client:
            client.recv(100)
            client.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    server.listen()
    threading.Thread(target=answer, daemon=True).start()


@pytest.mark.parametrize(
    ("address", "behave", "cause"),
    [
        ("127.0.0.1:{}", refuse, "refused"),
        ("127.0.0.1:{}", answer_as_a_web_server, "another kind of server"),
        ("ray://127.0.0.1:{}", refuse, "not its head"),
        ("127.0.0.1", refuse, "Invalid address"),
    ],
)
def test_an_address_with_no_ray_behind_it_is_an_error(tiny_model, monkeypatch, address, behave, cause):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        behave(server)
        monkeypatch.setenv("RAY_ADDRESS", address.format(server.getsockname()[1]))
        with (
            pytest.raises(HarnessError, match=f"no Ray cluster answers at RAY_ADDRESS.*{cause}"),
            open_backbone(str(tiny_model), workers=1),
        ):
            pass


@pytest.mark.parametrize(
    "name",
    [
        "node:Node.start_api_server",
        "ray_constants:ENABLE_RAY_CLUSTER",
        "services:canonicalize_bootstrap_address",
        "utils:get_num_cpus",
        "worker:_worker_logs_enabled",
    ],
)
def test_the_private_names_of_ray_still_exist(name):
    assert pkgutil.resolve_name(f"ray._private.{name}") is not None


def test_a_ray_that_cannot_be_kept_offline_is_refused(monkeypatch):
    # Only the guard is entered, so no Ray starts even if the guard fails.
    monkeypatch.setattr("harness.backbone.cluster.connection.node.Node", type("LaterNode", (), {}))
    before = dict(os.environ)
    with pytest.raises(HarnessError, match=r"has no start_api_server.\n.*pip install"), stay_offline():
        pass
    assert dict(os.environ) == before
