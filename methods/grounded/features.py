"""Measures each claim of a response against the passages: its words, its numbers, and whether it follows."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from harness import Backbone, HarnessError, Query

from .claims import Claim, find_claims
from .evidence import Evidence, Passages
from .words import find_names, read_words

# Sentences about other things can mislead the entailment model. So a claim that it doubts is judged again,
# against the nearest sentence alone, and that verdict stands if it is this sure.
_SURE = 0.8
# The model does not always see that "1,320" is "1320".
_GROUPING = re.compile(r"(?<=\d),(?=\d{3}\b)")


class Features(NamedTuple):
    """What the weights read of a claim. A word is new if neither the passages nor the question have it."""

    constant: float
    length: float  # ln(1 + its words)
    new_words: float  # ln(1 + the new ones)
    new_share: float
    new_number: float
    new_name: float
    pairs: float  # the share of its pairs of neighbouring words that the passages have
    nearest: float  # the share of its words that the nearest sentence has
    covered: float  # the same for all the evidence
    agreement: float  # the same for the average passage
    relevance: float  # the share of the question's words in the nearest sentence's passage
    introduces: float  # it ends with a colon
    entailed: float  # the entailment model's chance that it follows from the evidence
    belief: float  # a quarter of that chance's log-odds, where they are positive
    doubt: float  # the same where they are negative, without the sign
    contradiction: float  # the same for the chance of a contradiction, where they are positive
    # These signs of a changed fact count only as far as the claim is not entailed.
    doubted_nearest: float
    doubted_covered: float
    doubted_word: float  # a new one
    doubted_number: float
    doubted_name: float
    lone_number: float  # a number that the passages have, but beside other words
    lone_name: float
    moved_name: float  # a name that the passages have, but not the nearest sentence
    other_negation: float  # it negates a word that the nearest sentence does not, or the reverse
    new_negation: float  # it has a negation, and the nearest sentence has none


class Verdict(NamedTuple):
    """The entailment model's chances."""

    entailed: float
    contradicted: float


_QUOTED = Verdict(0.995, 0)  # for a sentence of the passages, word for word, which needs no model


@dataclass(frozen=True)
class Measured:
    claim: Claim
    evidence: Evidence
    verdict: Verdict
    features: Features


def measure_claims(lm: Backbone, model: str, queries: Sequence[Query]) -> list[list[Measured]]:
    """Measure the claims of each response. `model` is the entailment model."""
    found = []
    for number, query in enumerate(queries):
        passages, asked = Passages(query.passages), read_words(query.question).stated
        for claim in find_claims(query):
            evidence = passages.find_evidence(read_words(claim.statement).content, asked)
            found.append((number, claim, evidence, _compare_words(claim, evidence, passages, asked)))
    measured: list[list[Measured]] = [[] for _ in queries]
    verdicts = _judge(lm, model, [(claim, evidence, words.nearest) for _, claim, evidence, words in found])
    for (number, claim, evidence, words), verdict in zip(found, verdicts, strict=True):
        measured[number].append(Measured(claim, evidence, verdict, _add_verdict(words, verdict)))
    return measured


def compute_log_odds(chance: float) -> float:
    bounded = min(max(chance, 1e-4), 1 - 1e-4)
    return math.log(bounded / (1 - bounded))


def _compare_words(claim: Claim, evidence: Evidence, passages: Passages, asked: frozenset[str]) -> Features:
    """Measure the features that need no model. `_add_verdict` fills in the rest."""
    words, nearest = read_words(claim.text), read_words(evidence.nearest)
    stated, names, pairs = words.stated, find_names(claim.text), set(pairwise(words.content))
    new = stated - passages.words - asked
    lone = stated - new - asked - {word for pair in pairs & passages.pairs for word in pair}
    near, covered = _share(stated, nearest.stated), _share(stated, read_words(evidence.text).stated)
    return Features(
        constant=1,
        length=math.log1p(len(stated)),
        new_words=math.log1p(len(new)),
        new_share=len(new) / max(1, len(stated)),
        new_number=bool(words.numbers & new),
        new_name=bool(names & new),
        pairs=_share(pairs, passages.pairs),
        nearest=near,
        covered=covered,
        agreement=fmean(_share(stated - asked or stated, each) for each in passages.by_passage),
        relevance=_share(asked, passages.by_passage[evidence.passage]),
        introduces=claim.text.endswith(":"),
        entailed=0,
        belief=0,
        doubt=0,
        contradiction=0,
        doubted_nearest=near,
        doubted_covered=covered,
        doubted_word=bool(new),
        doubted_number=bool(words.numbers & new),
        doubted_name=bool(names & new),
        lone_number=bool(words.numbers & lone),
        lone_name=bool(names & lone),
        moved_name=bool(names - new - asked - nearest.stated),
        other_negation=bool((words.negated ^ nearest.negated) & stated & nearest.stated),
        new_negation=words.negates and not nearest.negates,
    )


def _add_verdict(features: Features, verdict: Verdict) -> Features:
    signs = Features._fields[Features._fields.index("doubted_nearest") :]
    odds = compute_log_odds(verdict.entailed) / 4
    return features._replace(
        entailed=verdict.entailed,
        belief=max(odds, 0),
        doubt=max(-odds, 0),
        contradiction=max(compute_log_odds(verdict.contradicted) / 4, 0),
        **{name: getattr(features, name) * (1 - verdict.entailed) for name in signs},
    )


def _judge(lm: Backbone, model: str, claims: Sequence[tuple[Claim, Evidence, float]]) -> list[Verdict]:
    """Judge each claim, given with its evidence and the share of its words that the nearest sentence has."""
    verdicts = [_QUOTED] * len(claims)
    unquoted = {
        at: (evidence.text, claim.statement)
        for at, (claim, evidence, _) in enumerate(claims)
        if claim.statement.rstrip(".") != evidence.nearest.rstrip(".")
    }
    doubted = {}
    for at, verdict in zip(unquoted, _classify(lm, model, list(unquoted.values())), strict=True):
        (claim, evidence, near), verdicts[at] = claims[at], verdict
        if claim.kind == "sentence" and verdict.entailed < 0.5 <= near:
            doubted[at] = (evidence.nearest, claim.statement)
    for at, verdict in zip(doubted, _classify(lm, model, list(doubted.values())), strict=True):
        if verdict.entailed > _SURE:
            verdicts[at] = verdict
    return verdicts


def _classify(lm: Backbone, model: str, pairs: Sequence[tuple[str, str]]) -> list[Verdict]:
    """Judge whether each second text follows from the first. Nothing follows from no text."""
    asked = [(_GROUPING.sub("", first), _GROUPING.sub("", second)) for first, second in pairs if first]
    verdicts = map(_read_labels, lm.classify(model, asked, stage="sentences"))
    return [next(verdicts) if first else Verdict(0, 0) for first, _ in pairs]


def _read_labels(chances: dict[str, float]) -> Verdict:
    """Models order and spell their labels freely, and some have none for a contradiction."""
    by_stem = {label.casefold()[:6]: chance for label, chance in chances.items()}
    if "entail" not in by_stem:
        raise HarnessError(
            f'the model in the option entailment has no label "entailment", only {", ".join(chances)}.\n'
            "Name an entailment model, or leave the option out."
        )
    return Verdict(by_stem["entail"], by_stem.get("contra", 0))


def _share(wanted: Collection[object], found: Collection[object]) -> float:
    return sum(each in found for each in wanted) / len(wanted) if wanted else 1
