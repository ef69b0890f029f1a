import math
import random
import re

import numpy as np
import pytest

from harness import HarnessError
from harness.scoring.risk import estimate_coverage, find_guarantee, questions_needed
from tools.benchmarks.guarantee import SCALES, make_scores, simulate, simulate_labelling


def passes(errors, answered, risk, level=0.1):
    chances = (math.comb(answered, k) * risk**k * (1 - risk) ** (answered - k) for k in range(errors + 1))
    return sum(chances) <= level


def calibrated_on(*groups, max_risk=0.1):
    """Each group is a number of questions, their confidence, and whether they are right."""
    rows = [(confidence, right) for count, confidence, right in groups for _ in range(count)]
    return find_guarantee(
        list(map(str, range(len(rows)))), [c for c, _ in rows], [r for _, r in rows], max_risk
    )


@pytest.mark.parametrize("risk", [0.01, 0.05, 0.1, 0.2, 0.3])
@pytest.mark.parametrize("errors", [0, 1, 5, 20])
def test_the_questions_needed_are_the_fewest_that_pass_the_binomial_test(risk, errors):
    needed = questions_needed(risk, errors)
    assert passes(errors, needed, risk)
    assert not passes(errors, needed - 1, risk)
    for count, promised in [(needed, True), (needed - 1, False)]:
        found = calibrated_on((count - errors, 0.9, True), (errors, 0.9, False), max_risk=risk)
        assert (found.threshold is not None) is promised


def test_the_accepted_threshold_with_most_coverage_is_chosen():
    found = calibrated_on((60, 0.9, True), (39, 0.35, True), (1, 0.35, False), (50, 0.3, False))
    assert (found.threshold, found.questions, found.answered, found.errors) == (0.35, 150, 100, 1)
    assert "at most 10% of the answers with a confidence of 0.35 or more" in found.explanation


def test_an_abstention_is_never_counted_as_answered():
    found = calibrated_on((50, 0.9, True), (20, None, False), (20, None, True))
    assert (found.questions, found.answered, found.errors) == (90, 50, 0)


def test_too_few_questions_give_no_threshold_and_name_a_risk_that_would_do():
    found = calibrated_on((20, 0.9, True))
    assert found.threshold is None
    assert found.lowest_risk == 0.109  # 1 - 0.1 ** (1 / 20), rounded up
    assert "at least 22 calibration questions" in found.explanation
    offered = float(re.search(r"promised is ([\d.]+)%", found.explanation)[1]) / 100
    assert calibrated_on((20, 0.9, True), max_risk=offered).threshold is not None
    assert calibrated_on((20, 0.9, True), max_risk=offered - 0.001).threshold is None


@pytest.mark.parametrize("groups", [[], [(80, 0.9, False)], [(80, None, True)]])
def test_no_risk_is_offered_without_a_right_answer(groups):
    found = calibrated_on(*groups)
    assert (found.threshold, found.lowest_risk) == (None, None)
    assert "No other risk" in found.explanation


def test_many_instances_of_few_questions_promise_nothing():
    found = find_guarantee(list("abcde") * 100, [0.9] * 500, [True] * 500, 0.1)
    assert (found.threshold, found.questions) == (None, 5)


def test_the_draw_favours_neither_a_label_nor_an_order_even_among_tied_confidences():
    rows = [(str(question), 0.9, right) for question in range(1000) for right in (True, False)]
    found = find_guarantee(*zip(*rows, strict=True), 0.9)
    assert found == find_guarantee(*zip(*random.Random(0).sample(rows, 2000), strict=True), 0.9)
    assert found != find_guarantee(*zip(*rows, strict=True), 0.9, seed=1)
    assert 450 < found.errors < 550


@pytest.mark.parametrize("risk", [0, 1, 10, -0.1, math.nan])
def test_a_risk_that_is_no_share_is_an_error(risk):
    with pytest.raises(HarnessError, match="--max-risk"):
        calibrated_on((5, 0.9, True), max_risk=risk)


def test_a_nan_confidence_is_an_error():
    with pytest.raises(HarnessError, match="confidence nan"):
        calibrated_on((5, math.nan, True))


@pytest.mark.parametrize(
    ("floor", "slope", "least_coverage"),
    [(0, 0.4, 0.5), (0.101, 0, 0)],
    ids=["informative", "just too risky everywhere"],
)
def test_the_bound_is_broken_in_no_more_than_delta_of_trials(floor, slope, least_coverage):
    # Confidence c is uniform, and an answer is wrong with probability floor + slope * (1 - c)^2.
    # So threshold t has coverage 1 - t, and risk floor + slope * (1 - t)^2 / 3.
    rng, trials, size = np.random.default_rng(0), 100, 500

    def correlated():
        shared, own = rng.random((size, 1)), rng.random((size, 2))
        return np.where(rng.random((size, 2)) < 0.9, shared, own).ravel()

    questions, broken, coverage = [str(i // 2) for i in range(2 * size)], 0, 0
    for trial in range(trials):
        confidences = correlated()
        right = correlated() >= floor + slope * (1 - confidences) ** 2
        threshold = find_guarantee(questions, confidences.tolist(), right.tolist(), 0.1, seed=trial).threshold
        if threshold is not None:
            broken += floor + slope * (1 - threshold) ** 2 / 3 > 0.1
            coverage += (1 - threshold) / trials
    print(f"broken in {broken} of {trials} trials, mean coverage {coverage:.1%}")
    assert broken <= 0.1 * trials
    assert coverage >= least_coverage


@pytest.mark.parametrize(
    ("truth", "scale", "size", "least_coverage"),
    [
        *(("informative", scale, 300, 40) for scale in SCALES),
        *(("wrong at the top", scale, 1000, 50) for scale in ("uniform", "ten values")),
    ],
)
def test_the_promise_holds_and_answers_much_whatever_the_scale(truth, scale, size, least_coverage):
    coverage, broken = simulate(truth, scale, size, trials=60)
    assert coverage >= least_coverage and broken <= 10


def test_labels_on_the_surer_rows_keep_the_promise_and_answer_more():
    scores = make_scores(3000)
    (coverage, broken), (uniform, _) = (
        simulate_labelling(scores, 300, share, trials=40) for share in (0.5, 1)
    )
    assert coverage >= max(35, uniform) and broken <= 10


def test_errors_among_the_most_confident_do_not_end_the_search():
    found = calibrated_on((10, 0.99, False), (40, 0.95, True), (450, 0.9, True))
    assert (found.threshold, found.answered, found.errors) == (0.9, 500, 10)


def test_a_threshold_that_fails_loses_its_share():
    # When the first 60 answers fail, only the share of the threshold at 80% is left.
    assert not passes(5, 100, 0.1, level=0.015) and passes(5, 100, 0.1)
    assert calibrated_on((95, 0.9, True), (5, 0.9, False)).answered == 100
    assert calibrated_on((55, 0.9, True), (5, 0.9, False), (40, 0.8, True)).threshold is None


def test_a_question_that_is_often_asked_and_answered_wrongly_is_not_shown():
    # By question, 1 of 201 is wrong. By row, a third is.
    rows = [(str(n), 0.9, True) for n in range(200)] + [("popular", 0.8, False)] * 100
    assert find_guarantee(*zip(*rows, strict=True), 0.1).threshold == 0.9


def test_more_labels_buy_coverage_up_to_what_the_confidences_allow():
    # Half of the questions can be answered with a risk of 4%, and any more break the promise.
    rows = [(0.9, True)] * 24 + [(0.9, False)] + [(0.2, False)] * 25
    data = list(map(str, range(50))), *zip(*rows, strict=True)
    now, some, many = (estimate_coverage(more, *data, 0.1) for more in (0, 150, 2000))
    assert now < 25 < some < many == 50
