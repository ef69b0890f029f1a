"""The three methods that judge another system's responses."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import brentq

from harness import Backbone, Example, HarnessError, Query
from harness.backbone.requests import Read, Score
from harness.methods._shared.support import Support, measure_support, split_words
from harness.methods.likelihood import Likelihood
from harness.methods.own_confidence import OwnConfidence
from harness.methods.word_overlap import WordOverlap


def asked(response, *passages, question="Who?", confidence=None):
    return Query(question, passages, response=response, confidence=confidence)


def fitted(method, lm, labelled):
    """The method, and its warnings."""
    examples = [Example(query, (), False, False, False, response_right=right) for query, right in labelled]
    return method, method.fit(lm, examples[::2], examples[1::2])["warnings"]


def confidences(method, lm, *queries):
    return [prediction.confidence for prediction in method.predict(lm, queries, False)]


def support_of(query):
    return Support(*measure_support([query])[0])


def test_a_gate_does_not_sort_a_long_run_of_combining_marks():
    # Sorted whole, which takes quadratic time, the accent would move up to its letter and join it.
    below, accent = "\u0316", "\u0301"
    assert split_words(f"za{below * 20}{accent}")[0].startswith("z\u00e1")
    assert split_words(f"za{below * 40}{accent}")[0].startswith("za")


def test_support_weighs_the_new_words_by_their_length():
    passages = "Jane Austen, born 1775.", "Emma: a Jane novel", "Nothing here"
    found = support_of(asked("JANE Austen wrote Emma.", *passages, question="Who wrote Emma?"))
    # New are jane (4) and austen (6). Of the question's 12 letters, the second passage has emma's 4.
    assert found == pytest.approx(Support(1, (1 + 0.4 + 0) / 3, 0.4 * 4 / 12, math.log(5), 3 / 4))


@pytest.mark.parametrize(
    ("response", "weakest"),
    [
        ("Lima. Peru.", 1),
        ("Lima, Peru.", 0.5),
        ("Lima.\nCusco lies high", 0),
        ("Dr. Lima", 4 / 6),
        ("1. Lima\n2. Peru", 4 / 5),
        ("Lima\u3002Peru", 1),
        ("Who? Lima.", 1),
    ],
)
def test_each_sentence_needs_some_passage_of_its_own(response, weakest):
    assert support_of(asked(response, "Lima", "Peru")).weakest == pytest.approx(weakest)


@pytest.mark.parametrize(
    ("passage", "right", "wrong"),
    [
        ("日本の首都は東京です。", "東京。", "京都。"),
        ("中国的首都是北京。", "北京", "南京"),
        ("เมืองหลวงของฝรั่งเศสคือปารีส", "ปารีส", "ลอนดอน"),
        ("भारत की राजधानी दिल्ली है।", "दिल्ली", "दाल"),
        ("Столица — Киев.", "КИЕВ", "Казань"),
        ("In der Hauptstraße, \uff11980.", "HAUPTSTRASSE 1980", "198"),
    ],
)
def test_support_is_found_in_any_script(passage, right, wrong):
    assert [support_of(asked(response, passage)).weakest for response in (right, wrong)] == [1, 0]


@pytest.mark.parametrize("query", [asked("Lima"), asked("Lima", " "), asked("Who", "Who"), asked("?!", "?!")])
def test_no_passage_an_echo_and_no_word_have_no_support(query):
    assert support_of(query)[:3] == (0, 0, 0)


def scored(scores):
    return [asked("Lima", confidence=score) for score in scores]


def test_own_confidence_is_a_penalised_regression_on_the_rank():
    method, warnings = fitted(
        OwnConfidence(), None, zip(scored([7, 2] * 10), [True, False] * 10, strict=True)
    )
    # With the two imagined rows at the mean, the 20 lie at ±z. The loss is w²/2 + 20 ln(1 + exp(-w z)).
    z = math.sqrt(22 / 20)
    odds = z * brentq(lambda w: w - 20 * z / (1 + math.exp(w * z)), 0, 10)
    expected = [1 / (1 + math.exp(-odds * steps)) for steps in (-2, -1, 0, 1, 2)]
    assert confidences(method, None, *scored([-9, 2, 3, 7, 1e300])) == pytest.approx(expected, abs=1e-3)
    assert warnings == []


@pytest.mark.parametrize("rescale", [lambda x: -x, lambda x: 1e-9 * x - 5, lambda x: 10.0 ** (10 * x)])
def test_own_confidence_is_the_same_on_any_scale_and_in_either_direction(rescale):
    def calibrated(scores):
        right = [n > 12 or n % 5 == 0 for n in range(30)]
        method, _ = fitted(OwnConfidence(), None, zip(scored(scores), right, strict=True))
        return confidences(method, None, *scored(scores))

    plain = calibrated(range(30))
    assert plain == sorted(set(plain))
    assert calibrated([rescale(n) for n in range(30)]) == pytest.approx(plain)


@pytest.mark.parametrize(("right", "rate", "lacking"), [(True, 7 / 8, "wrong"), (False, 1 / 8, "right")])
def test_own_confidence_on_one_class_is_the_smoothed_base_rate(right, rate, lacking):
    method, (warning,) = fitted(OwnConfidence(), None, [(query, right) for query in scored(range(6))])
    assert confidences(method, None, *scored([0, 5])) == pytest.approx([rate, rate], abs=1e-3)
    assert f"are {lacking}" in warning


HELD, INVENTED = asked("Lima", "Lima"), asked("Cusco", "Lima")


@pytest.mark.parametrize("cls", [WordOverlap, Likelihood])
@pytest.mark.parametrize("labels", [[True] * 4, [False] * 4, [True, True, False, True]])
def test_support_counts_in_favour_until_many_labels_say_otherwise(scripted, cls, labels):
    lm = scripted(None)
    method, warnings = fitted(cls(), lm, zip([HELD, INVENTED] * 2, labels, strict=True))
    held, invented = confidences(method, lm, HELD, INVENTED)
    assert held > invented and (held + invented > 1) == labels[0] and warnings

    method, warnings = fitted(cls(), lm, [(HELD, False), (INVENTED, True)] * 20)
    held, invented = confidences(method, lm, HELD, INVENTED)
    assert held < 0.5 < invented and not warnings


@pytest.mark.parametrize("cls", [OwnConfidence, WordOverlap, Likelihood])
def test_nothing_to_learn_from_is_an_error(cls):
    with pytest.raises(HarnessError, match="has no response to learn from"):
        fitted(cls(), None, [])


@pytest.fixture
def entails(monkeypatch):
    """The pairs shown to an entailment model, which rejects any premise with a "not"."""
    shown = []

    def classify(self, model, pairs, stage):
        shown.extend(pairs)
        return [{"neutral": 0.5, model: 0.0 if "not" in premise else 0.5} for premise, _ in pairs]

    monkeypatch.setattr(Backbone, "classify", classify)
    return shown


def test_entailment_tells_a_denial_from_support_in_each_sentence(scripted, entails):
    lm, stated, denied = scripted(None), asked("Lima", "It is Lima"), asked("Lima", "It is not Lima")
    method, _ = fitted(WordOverlap(entailment="ENTAILMENT"), lm, [(stated, True), (denied, False)] * 10)
    entails.clear()
    both = asked("Lima. Peru.", "Far off. It is Lima. Indeed. Far away.", "It is not Peru")
    high, low, mixed, bare = confidences(method, lm, stated, denied, both, asked("Lima"))
    assert high > 0.5 > max(low, mixed, bare)
    assert entails[2:] == [("Far off. It is Lima.", "Who? Lima."), ("It is not Peru", "Who? Peru.")]


def test_a_model_without_the_label_is_refused(scripted, entails):
    with pytest.raises(HarnessError, match='no label "entailment", only neutral, LABEL_1'):
        fitted(WordOverlap(entailment="LABEL_1"), scripted(None), [(HELD, True)])


def twins(n, **fields):
    """A right response and a wrong one, which the passage supports alike."""
    return [asked(word, "Good Evil", question=f"Item {n}?", **fields) for word in ("Good", "Evil")]


LOG = [pair for n in range(20) for pair in zip(twins(n), (True, False), strict=True)]
BLIND = {"state": lambda text, layer: np.ones(8, np.float32)}


def favouring(with_passages):
    return lambda prompt, text: 0.9 if "Good" in text and ("Evil" in prompt.text) == with_passages else 0.1


@pytest.mark.parametrize(
    "backbone",
    [
        BLIND | {"chance": favouring(with_passages=True)},
        BLIND | {"chance": favouring(with_passages=False)},
        {"state": lambda text, layer: np.full(8, text.endswith("Good"), np.float32)},
    ],
)
def test_likelihood_learns_from_each_reading_alone(scripted, backbone):
    lm = scripted(None, **backbone)
    good, evil = confidences(fitted(Likelihood(), lm, LOG)[0], lm, *twins(99))
    assert good > 0.65 and evil < 0.35


def test_likelihood_only_reads_the_whole_response_and_its_probe_sees_no_passage(scripted):
    lm = scripted(None)
    method, _ = fitted(Likelihood(), lm, LOG)
    (requests := lm.requests).clear()
    confidences(method, lm, asked("Lima.\nIn Peru.", "Rome.", "Lima, Peru."))
    assert sorted(type(request).__name__ for request in requests) == ["Read", "Score", "Score"]
    assert [r.span.prompt.text for r in requests if isinstance(r, Read)] == [
        "Question: Who?\nAnswer: Lima.\nIn Peru."
    ]
    assert {(r.prompt.text, r.continuation) for r in requests if isinstance(r, Score)} == {
        (f"{context}Question: Who?\nAnswer:", " Lima.\nIn Peru") for context in ("", "Lima, Peru.\n\n")
    }


def test_likelihood_reads_the_systems_confidence_only_if_every_row_has_one(scripted):
    lm, new = scripted(None, **BLIND), [twins(99, confidence=score)[0] for score in (-80, 3)]
    log = [(replace(query, confidence=-80 if right else 3), right) for query, right in LOG]
    method, warnings = fitted(Likelihood(), lm, log)
    good, bad = confidences(method, lm, *new)
    assert good > 0.65 and bad < 0.35 and not warnings
    with pytest.raises(HarnessError, match="fitted with the system's own confidence"):
        confidences(method, lm, *twins(99))

    method, (warning,) = fitted(Likelihood(), lm, [LOG[0], *log[1:]])
    assert len(set(confidences(method, lm, *new, twins(99)[0]))) == 1
    assert "1 of 40" in warning
