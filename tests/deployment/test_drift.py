"""The alarm on changed confidences."""

import math

import numpy as np
import pytest
from scipy.stats import ks_2samp

from harness.deployment.service.drift import Drift
from tests.deployed import asked
from tests.serving import served

TRAFFIC = {
    "smooth": lambda random, count: random.beta(2, 1, count),
    "tied": lambda random, count: random.choice([0.0, 0.3, 0.9], count, p=[0.1, 0.2, 0.7]),
}


def start(fitted):
    return (
        Drift(np.quantile(fitted, np.linspace(0, 1, 101)).tolist(), len(fitted)) if len(fitted) else Drift()
    )


def list_alarms(drift, confidences):
    return [number for number, confidence in enumerate(confidences, 1) if drift.add(confidence)]


def test_the_level_is_the_distance_of_the_samples_over_its_critical_value():
    random = np.random.default_rng(0)
    fitted, recent = random.integers(0, 50, 101) / 50, random.integers(10, 50, 100) / 50
    drift = start(fitted)
    list_alarms(drift, recent)
    critical = math.sqrt(-math.log(1e-6 / 2) / 2 * 201 / (101 * 100))
    assert drift.level == pytest.approx(ks_2samp(fitted, recent).statistic / critical)


@pytest.mark.parametrize("count", [0, 10, 60, 3000])
@pytest.mark.parametrize("kind", TRAFFIC)
def test_unchanged_traffic_raises_no_alarm_and_each_break_raises_one(kind, count):
    random, draw = np.random.default_rng(count), TRAFFIC[kind]
    drift = start(draw(random, count))
    for broken in (random.beta(1, 8, 300), [None] * 300):
        rounded_otherwise = np.abs(draw(random, 1000) - 1e-5)
        assert list_alarms(drift, rounded_otherwise) == [] and drift.level < 1
        (alarm,) = list_alarms(drift, broken)
        assert alarm <= 100 and drift.level > 1


def test_traffic_that_was_never_like_the_fits_raises_the_alarm():
    random = np.random.default_rng(0)
    (alarm,) = list_alarms(start(random.beta(1, 8, 200)), random.beta(8, 1, 1000))
    assert alarm <= 20


def test_the_service_has_a_gauge_and_says_it_once(batches, capsys, monkeypatch):
    monkeypatch.delenv("HARNESS_API_KEY", raising=False)
    with served("quoted") as caller:
        for response in ("gold1", "guess") * 65:  # Half were shown at the fit too.
            caller.ask(*asked(1), response=response)
        assert caller.metric("saber_drift") < 0.1 and caller.metric("saber_coverage") == 0.5
        for _ in range(100):
            caller.ask(*asked(2), response="gold1")
        assert caller.metric("saber_drift") > 1 and caller.metric("saber_coverage") == 0
    assert capsys.readouterr().err.count("warning: drift") == 1
