"""Makes a right response wrong, by changing one of its sentences. Rules make the changes."""

import random
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from harness import Instance, Query
from harness.methods.grounded.claims import find_claims

_NUMBER = re.compile(r"(?<![\w.,:/#-])(?<![Pp]assage )(?<!and )(?<![Ss]tep )\d+(?!\d|\))")
_NAME = re.compile(r"(?<=[a-z,] )(?!Passage|Fahrenheit|Celsius)[A-Z][a-z]{2,}(?: [A-Z][a-z]+)*")
_NEGATION = re.compile(r"(?<=is|re|as|ld|ll|do|es|id) not\b")
_AUXILIARY = re.compile(r"\b(?:is|are|was|were|can|will|should|(?:has|have)(?= \w+e[dn]\b))\b")
_CLAUSE = re.compile(r" and ((?:[a-z]+ ){2,6}[a-z]{4,})[.,]")


def corrupt(instances: Sequence[Instance], kind: str) -> Iterator[tuple[Instance, Query, int]]:
    """Yield each right instance that can be changed, its changed query, and where that sentence starts.

    The responses to other questions lend names and clauses.
    """
    for instance in filter(lambda instance: instance.correct, instances):
        rng, response = random.Random(instance.id + kind), instance.response or ""
        others = [each.response or "" for each in instances if each.question != instance.question]
        claims = [claim for claim in find_claims(instance.query) if claim.kind == "sentence"]
        for claim in rng.sample(claims, len(claims)):
            sentence = response[claim.start : claim.end]
            changed = KINDS[kind](sentence, instance.context, rng.choice(others), rng)
            if changed not in (None, sentence):
                whole = f"{response[: claim.start]}{changed}{response[claim.end :]}"
                yield instance, replace(instance.query, response=whole), claim.start
                break


def _change_number(sentence: str, context: str, _other: str, rng: random.Random) -> str | None:
    """Half of the new numbers are others of the passages, which words alone cannot notice."""
    if not (numbers := list(_NUMBER.finditer(sentence))):
        return None
    old = rng.choice(numbers)
    stated = [n for n in _NUMBER.findall(context) if len(n) == len(old[0]) and n not in sentence]
    new = rng.choice(stated) if stated and rng.random() < 0.5 else str(int(old[0]) + rng.randint(1, 9))
    return _put(sentence, old, new)


def _change_name(sentence: str, context: str, other: str, rng: random.Random) -> str | None:
    """Half of the new names are others of the passages."""
    names = list(_NAME.finditer(sentence))
    pool = _NAME.findall(context if rng.random() < 0.5 else other)
    strangers = [name for name in pool if not any(word[:4] in sentence for word in name.split())]
    return _put(sentence, rng.choice(names), rng.choice(strangers)) if names and strangers else None


def _negate(sentence: str, _context: str, _other: str, _rng: random.Random) -> str | None:
    if found := _NEGATION.search(sentence):
        return _put(sentence, found, "")
    return _put(sentence, found, f"{found[0]} not") if (found := _AUXILIARY.search(sentence)) else None


def _add_clause(sentence: str, _context: str, other: str, rng: random.Random) -> str | None:
    clauses = _CLAUSE.findall(other)
    return f"{sentence[:-1]}, and {rng.choice(clauses)}." if clauses and sentence.endswith(".") else None


def _put(sentence: str, old: re.Match[str], new: str) -> str:
    return f"{sentence[: old.start()]}{new}{sentence[old.end() :]}"


KINDS: dict[str, Callable[[str, str, str, random.Random], str | None]] = {
    "number": _change_number,
    "negation": _negate,
    "name": _change_name,
    "addition": _add_clause,
}
