"""Swaps the gold answer in each passage of a file for a wrong answer of the same kind."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import chain
from random import Random

import regex

from harness.data.conflicts.mentions import Rewrite, apply_rewrite, find_spelling, join_words, keeps_grammar
from harness.data.conflicts.names import Answer, Names, complete_name
from harness.data.conflicts.numbers import list_years, propose_numbers
from harness.data.warnings import holds_gold
from harness.grading.matchers.strict import match_strictly
from harness.plugins.task import Instance

# What may stand around the answer itself in a gold alias, as in "in the 12th century." or "Dr. Lexie Grey".
_BEFORE = r"[Ii]n|[Oo]n|[Aa]t|[Bb]y|[Ff]rom|[Tt]he|[Aa]n?|Dr\.?|Sir|Lord|Senator|President|Captain|Professor"
_AROUND = regex.compile(rf"""^(?:(?:{_BEFORE}) |["\u201c])+|,? Jr\.?$|(?<!\.\w)[.,;"\u201d]{{1,3}}$""")
_MOST_WORDS = 6
_MOST_ALIASES = 50


class Obstacle(StrEnum):
    """Why a question's gold cannot be swapped."""

    NO_GOLD = "the passage does not hold the gold word for word"
    ECHO = "the question itself holds the gold"
    NO_KIND = "no other answer is known to be of the gold's kind"
    MENTION_LEFT = "some mention of the gold could not be replaced"


@dataclass(frozen=True)
class Swap:
    """Holds the misleading passages, and the aliases of the wrong answer that they give."""

    passages: Sequence[str]
    answers: Sequence[str]


class Swapper:
    """Swaps the gold of any of the given instances. The others' answers are its stock of names."""

    def __init__(self, instances: Sequence[Instance], seed: int) -> None:
        self._seed = seed
        self._answers = {instance.id: _find_answers(instance) for instance in instances}
        answers = list(chain.from_iterable(self._answers.values()))
        self._names = Names(answers)
        # Nearly all the answers' years are no later than this, so it is taken for the present.
        years = sorted(year for answer in answers for year in list_years(answer.text)) or [0]
        self._last_year = years[len(years) * 95 // 100]

    def swap(self, instance: Instance) -> Swap | Obstacle:
        """Replaces each alias in the passage. Aliases that are different answers get different names."""
        answers = self._answers[instance.id]
        if not (answers or holds_gold(instance.context, instance)):
            return Obstacle.NO_GOLD
        if holds_gold(instance.question, instance):
            return Obstacle.ECHO
        rng = Random(f"{self._seed} {instance.question}")
        passages, aliases = list(instance.passages), [answer.text for answer in answers]
        for at, answer in enumerate(answers):
            if aliases[at] == answer.text:
                text = "\n\n".join(passages)
                fitting = (each for each in self._propose(answer, rng) if _fits(each, answer, instance, text))
                if rewrite := next(fitting, None):
                    passages = [apply_rewrite(rewrite, passage) for passage in passages]
                    aliases = [apply_rewrite(rewrite, alias) for alias in aliases]
        if not (wrong := [new for new, old in zip(aliases, answers, strict=True) if new != old.text]):
            return Obstacle.NO_KIND
        text = "\n\n".join(passages)
        forms = (answer.text + plural for answer in answers for plural in ("", "s"))
        if holds_gold(text, instance) or any(find_spelling(form, text) for form in forms):
            return Obstacle.MENTION_LEFT
        return Swap(passages, list(dict.fromkeys(wrong)))

    def _propose(self, answer: Answer, rng: Random) -> Iterator[Rewrite]:
        yield from propose_numbers(answer.text, answer.question, answer.passage, self._last_year, rng)
        yield from self._names.propose(answer, rng)


def _find_answers(instance: Instance) -> list[Answer]:
    """Finds the aliases that the passage has and that are short enough to swap, the shortest first."""
    short = (alias for alias in instance.answers[:_MOST_ALIASES] if len(alias.split()) <= _MOST_WORDS)
    bare = filter(None, (_AROUND.sub("", join_words(alias)) for alias in short))
    found = dict.fromkeys(filter(None, (find_spelling(alias, instance.context) for alias in bare)))
    found |= dict.fromkeys(complete_name(text, instance.question, instance.context) for text in found)
    return [Answer(text, instance.question, instance.context) for text in sorted(found, key=len)]


def _fits(rewrite: Rewrite, answer: Answer, instance: Instance, passage: str) -> bool:
    """Tells whether the new answer is new to the passage and the question, is wrong, and reads well."""
    new = apply_rewrite(rewrite, answer.text)
    return (
        not find_spelling(new, f"{instance.question}\n{passage}")
        and not match_strictly(new, instance.answers, instance.question)
        and keeps_grammar(rewrite, passage)
    )
