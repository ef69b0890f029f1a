"""Finds the few sentences of the passages that a claim is to be judged against."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from .sentences import split_passage
from .words import read_words

# Characters of evidence for one claim. The entailment model's time grows with it.
_BUDGET = 420
_READ_WHOLE = 640  # passages of no more characters than this are the evidence as they stand
_MOST_COVERING = 4
# A word that more sentences hold than this leads only to the first of them, which bounds a claim's search.
_MOST_LOOKED_AT = 2000


@dataclass(frozen=True)
class Evidence:
    text: str  # the chosen sentences, in their order
    nearest: str  # the one that has most of the claim
    passage: int  # the index of that one's passage
    related: bool  # whether it shares a word with the claim or the question
    whole: bool  # whether the text is all that the passages say


class Passages:
    """The sentences of a query's passages, indexed by their words."""

    def __init__(self, passages: Sequence[str]) -> None:
        found = [(number, text) for number, passage in enumerate(passages) for text in split_passage(passage)]
        self._numbers, self._texts = [number for number, _ in found], [text for _, text in found]
        self._are_short = sum(map(len, self._texts)) <= _READ_WHOLE
        self._words = [read_words(text) for text in self._texts]
        self._holders: defaultdict[str, list[int]] = defaultdict(list)
        self.by_passage: list[set[str]] = [set() for _ in passages or [""]]
        for at, words in enumerate(self._words):
            self.by_passage[self._numbers[at]].update(words.content)
            for word in set(words.content):
                self._holders[word].append(at)
        self.words = frozenset(self._holders)
        self.pairs = {pair for words in self._words for pair in pairwise(words.content)}

    def find_evidence(self, claimed: Iterable[str], asked: Iterable[str]) -> Evidence:
        """Choose sentences that between them hold the claim's words, then fill up with those around them."""
        if not self._texts:
            return Evidence("", "", 0, related=False, whole=True)
        relevance = self._rate(asked)
        chosen: list[int] = []
        missing, room = set(claimed), _BUDGET
        while len(chosen) < _MOST_COVERING and room > 0 and (gains := self._rate(missing)):
            chosen.append(best := max(gains, key=lambda at: (gains[at] + relevance[at] / 4, -at)))
            missing -= set(self._words[best].content)
            room -= len(self._texts[best])
        ranked = [at for at, _ in (self._rate(claimed) + relevance).most_common(_MOST_COVERING)]
        if not chosen:
            chosen.append(ranked[0] if ranked else 0)
            room -= len(self._texts[chosen[0]])
        around = [at + step for step in (-1, 1) for at in chosen]
        for at in (*ranked[:1], *around, *ranked):
            if 0 <= at < len(self._texts) and at not in chosen and len(self._texts[at]) <= room:
                chosen.append(at)
                room -= len(self._texts[at])
        read = range(len(self._texts)) if self._are_short else sorted(chosen)
        return Evidence(
            text=" ".join(dict.fromkeys(self._texts[at] for at in read)),
            nearest=self._texts[chosen[0]],
            passage=self._numbers[chosen[0]],
            related=bool(ranked),
            whole=len(read) == len(self._texts),
        )

    def _rate(self, words: Iterable[str]) -> Counter[int]:
        """Rate each sentence by the words that it holds, of which the rarer count for more."""
        rates: Counter[int] = Counter()
        for word in sorted(self.words.intersection(words)):
            holders = self._holders[word]
            rarity = round(100 * math.log1p(len(self._texts) / len(holders)))
            rates.update(dict.fromkeys(holders[:_MOST_LOOKED_AT], rarity))
        return rates
