"""How many requests are in flight, against servers that are simulated on a clock of their own."""

import asyncio
import random
import selectors
import time
from statistics import median

import pytest

from harness import HarnessError
from harness.backbone.server.sending import Pause, send_all
from harness.backbone.server.throttle import Throttle
from tests.scripted_server import Answer, echo, prompt_of, texts


class SkippingSelector(selectors.DefaultSelector):
    """An event loop with this selector never waits: its clock jumps ahead."""

    now = 0.0

    def select(self, timeout=None):
        self.now += timeout
        return []


@pytest.fixture
def simulate(monkeypatch):
    def run(answer, calls, most=1000):
        """Return the seconds that the calls take, and how many were in flight as each attempt began."""
        clock, flying, counts, delivered = SkippingSelector(), set(), [], []

        async def attempt(job):
            flying.add(job.index)
            counts.append(len(flying))
            try:
                return await answer(job, len(flying))
            finally:
                flying.remove(job.index)

        with (
            monkeypatch.context() as patch,
            asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(clock)) as runner,
        ):
            patch.setattr(time, "monotonic", lambda: clock.now)
            runner.run(send_all(range(calls), attempt, Throttle(most, slowest=75), delivered.append))
        assert sorted(index for index, _ in delivered) == list(range(calls))
        return clock.now, counts

    return run


def make_server(slots, seconds=1.0, spread=0.5):
    """It works on `slots` requests at once, for about `seconds` each, and queues the rest."""
    free, lengths = asyncio.Semaphore(slots), random.Random(0)

    async def answer(job, flying):
        async with free:
            await asyncio.sleep(seconds * lengths.uniform(1 - spread, 1 + spread))

    return answer


@pytest.mark.parametrize(("slots", "spread"), [(256, 0), (256, 0.9), (40, 0.9), (4, 0.5)])
def test_a_server_is_kept_busy_and_is_not_flooded(simulate, slots, spread):
    seconds, counts = simulate(make_server(slots, spread=spread), 40 * slots)
    assert seconds < 40 / 0.8
    assert median(counts) <= max(4 * slots, 32)


def test_the_users_bound_is_reached_kept_and_never_passed(simulate):
    _, counts = simulate(make_server(256), 2000, most=50)
    assert set(counts[200:]) == {50}


def test_a_queue_never_grows_towards_the_time_out(simulate):
    _, counts = simulate(make_server(1, seconds=10), 200)
    assert max(counts) == 16


def test_fewer_are_sent_when_the_server_slows_down(simulate):
    before, after = make_server(128), make_server(4)
    _, counts = simulate(lambda job, flying: (before if job.index < 2000 else after)(job, flying), 4000)
    assert min(counts[1500:2000]) >= 64
    assert median(counts[-500:]) <= 32


def test_one_early_fault_does_not_keep_the_server_idle_for_long(simulate):
    server = make_server(256)

    async def answer(job, flying):
        return Pause(1, True, False) if (job.index, job.failures) == (15, 0) else await server(job, flying)

    _, counts = simulate(answer, 4000)
    assert max(counts) >= 256


@pytest.mark.parametrize("for_all", [True, False], ids=["429", "503"])
@pytest.mark.parametrize("allowed", [3, 20, 100])
def test_a_limit_on_concurrent_requests_is_found_and_seldom_passed(simulate, allowed, for_all):
    server = make_server(1000)

    async def answer(job, flying):
        assert job.failures < 6
        return Pause(1, True, for_all) if flying > allowed else await server(job, flying)

    seconds, counts = simulate(answer, 2000)
    assert sum(count > allowed for count in counts[1000:]) < 200 / allowed**0.5 + 2000 / allowed**2
    assert seconds < 2.5 * 2000 / allowed


def test_nothing_is_sent_while_a_rate_limit_lasts_and_no_call_runs_out_of_retries(simulate):
    """The API allows 1,000 requests at first, and then one each second."""
    server, taken, early, quiet = make_server(1000), [], [], [0, 0]

    async def answer(job, flying):
        assert job.failures < 6
        now = time.monotonic()
        if quiet[0] < now < quiet[1]:
            early.append(job)
        if len(taken) >= 1000 + now:
            quiet[:] = now, now + 1
            return Pause(1, True, True)
        taken.append(job)
        return await server(job, flying)

    seconds, _ = simulate(answer, 1300)
    assert early == []
    assert seconds < 300 / 0.7


def test_a_429_makes_the_client_send_one_at_a_time_and_a_lasting_one_ends_the_run(
    serve, connect, monkeypatch
):
    monkeypatch.setenv("HARNESS_SERVER_CONCURRENCY", "2")
    server = serve(lambda body: Answer("too large", 429) if prompt_of(body) == "0" else echo(body))
    with pytest.raises(HarnessError, match="429: too large"):
        texts(connect(server), *map(str, range(1000)))
    assert list(map(prompt_of, server.asked[-5:])) == ["0"] * 5
    assert len(server.asked) < 500
