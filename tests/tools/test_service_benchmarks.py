import math
from contextlib import contextmanager

from tests.serving import served
from tools.benchmarks import alarm, proxy
from tools.benchmarks.serving import Served


def test_the_proxy_is_timed_and_a_crowds_decisions_are_checked(batches, capsys, monkeypatch):
    @contextmanager
    def start_here(*arguments):
        with served(*arguments) as caller:
            yield Served(caller.url.removeprefix("http://"), None)

    monkeypatch.setattr(proxy, "start_service", start_here)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("HARNESS_API_KEY", raising=False)
    proxy.overhead("log.jsonl", "quoted", requests=2)
    assert [line.split()[:2] for line in capsys.readouterr().out.splitlines()[2:]] == [
        ["whole", "2"],
        ["streamed", "2"],
    ]
    proxy.crowd("log.jsonl", "quoted", callers=4, seconds=0)
    assert capsys.readouterr().out.endswith("0 of 4 distinct decisions differ from the gate's own\n")


def test_a_replay_counts_the_requests_until_the_alarm():
    # With 500 confidences at 0.9, the alarm needs 100 * sqrt(ln(2e6) / 2 * (1/500 + 1/100)) = 29.5 others.
    assert alarm.replay([[0.9]], [0.1], fitted=0, seed=0) == (0, 30)
    assert alarm.replay([[0.9]], [0.9], fitted=300, seed=0) == (0, math.inf)
