"""Proposes other names for an answer: members of the same listed kind, or other questions' answers."""

import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from math import log
from random import Random
from typing import NamedTuple

import regex

from harness.data.conflicts.mentions import Rewrite
from harness.grading.matchers.strict.words import GRAMMAR

_NAME = r"\p{Lu}[\p{L}'\u2019-]*\p{Ll}(?<!['\u2019]s)"
_INITIALS = r"(?:\p{Lu}\.){1,3}"
_PERSON = regex.compile(rf"(?:{_NAME}|{_INITIALS})(?: (?:{_NAME}|{_INITIALS}|da|de|van|von)){{0,2}} {_NAME}")
_TOWN = regex.compile(rf"({_NAME}(?: {_NAME})?), ({_NAME}(?: {_NAME})?)")
_QUESTION_WORD = regex.compile(r"\b(who|what|which|when|where|why|how)(?:m|se|s)?\b")
# The noun that a question asks for, as in "which album is" or "what is the currency of".
_ASKED_FOR = regex.compile(
    r"\b(?:what|which)(?:'s| is| was)?(?: the)?(?: (?:name|type|kind) of(?: the)?)? (\p{L}+)"
    r"(?= (?:is|was|does|did|do|has|of|in)\b)"
)
_VAGUE = GRAMMAR | {"name", "meaning", "part", "purpose", "type", "kind", "one", "origin", "role", "use"}
_BANDS = {"band", "group", "duo", "trio"}
_FIRM = regex.compile(
    r".+ (Inc|Ltd|Corp|Corporation|Company|Industries|Partners|Systems|Technologies|Labs|Motors|Holdings"
    r"|Group|Bank|Airlines|Services|Software|University|Institute|Department|Team|Council|Committee|Agency)"
)
_PRONOUN = regex.compile(r"(?i)\b(?:(she|her|actress|woman|girl|lady|wife|mother|mom|sister)|he|his|him)\b")
# The likeliest replacement is sought among this many answers of a kind, drawn at random.
_CANDIDATES = 200


@dataclass(frozen=True)
class Answer:
    """An answer as its passage spells it, with its question."""

    text: str
    question: str
    passage: str

    def read_around(self, before: int, after: int) -> str:
        """Returns the answer's first mention, with that many characters on each side."""
        start = max(self.passage.find(self.text), 0)
        return self.passage[max(start - before, 0) : start + len(self.text) + after]

    @cached_property
    def topic(self) -> set[str]:
        return _split_words(f"{self.question} {self.read_around(100, 100)}") - _split_words(self.text)

    @cached_property
    def pronoun(self) -> str | None:
        found = _PRONOUN.search(f"{self.read_around(len('actress '), 300)} {self.question}")
        return ("she" if found[1] else "he") if found else None


class _Listed(NamedTuple):
    """A member of a kind in kinds.toml."""

    kind: str
    name: str
    adjective: str
    other_names: list[str]


class Names:
    """Sorts the answers of a file into kinds, so that each can stand in for the others of its kind."""

    def __init__(self, answers: Sequence[Answer]) -> None:
        passages = {answer.passage for answer in answers}
        self._words = Counter(word for passage in passages for word in regex.findall(r"\p{L}+", passage))
        topics = Counter(word for answer in answers for word in answer.topic)
        self._rarity = {word: log(len(answers) / count) for word, count in topics.items()}
        self._kinds = {answer: self._list_kinds(answer) for answer in answers}
        self._members: dict[str, list[Answer]] = defaultdict(list)
        for answer, kinds in self._kinds.items():
            for kind in kinds:
                self._members[kind].append(answer)

    def propose(self, answer: Answer, rng: Random) -> Iterator[Rewrite]:
        """Yields rewrites that give the answer another name of its kind, the most plausible first."""
        if own := _read_lists().get(answer.text):
            members = [each for name, each in _read_lists().items() if (own.kind, name) == each[:2]]
            for new in rng.sample(members, len(members)):
                adjectives = {own.adjective: new.adjective or new.name} if own.adjective else {}
                yield adjectives | dict.fromkeys([own.name, *own.other_names], new.name)
        for kind in self._kinds[answer]:
            drawn = rng.sample(self._members[kind], min(_CANDIDATES, len(self._members[kind])))
            for other in sorted(drawn, key=lambda other: self._measure_fit(answer, other), reverse=True):
                # A shared word may mean the same person or place under another name.
                if _split_words(answer.text) & _split_words(other.text) <= {kind.split()[0].lower()}:
                    yield self._map_parts(answer, other.text, kind) | {answer.text: other.text}

    def _measure_fit(self, answer: Answer, other: Answer) -> tuple[bool, bool, float]:
        """Another answer fits best if it takes the same pronoun, has as many words, and has a like topic."""
        shared = sum(self._rarity[word] for word in sorted(answer.topic & other.topic))
        return (
            answer.pronoun in (None, other.pronoun),
            answer.text.count(" ") == other.text.count(" "),
            shared,
        )

    def _is_common(self, word: str) -> bool:
        """Tells a common word from a name by how the passages mostly write it."""
        return self._words[word.lower()] > self._words[word.title()]

    def _list_kinds(self, answer: Answer) -> list[str]:
        """Lists the kinds that the answer is known to be of, the surest first. There may be none."""
        text, question, words = answer.text, answer.question.lower(), answer.text.split()
        if text in _read_lists() or regex.search(r"\d", text):
            return []
        before = {
            word for lead in answer.passage.split(text)[:-1] for word in lead[-20:].lower().split()[-1:]
        }
        # Two answers can change places only if both take "the" or neither, and both are names or neither.
        form = f"{'the' in before} {text[0].isupper()}"
        if _asks_who(question) and text[0].isupper():
            if before & _BANDS:
                return [f"band {form}"]
            if "the" not in before and self._is_person(answer):
                return ["person"]
        if town := _TOWN.fullmatch(text):
            place, region = map(_read_lists().get, town.groups())
            return [f"town {region.kind}"] if region and (not place or "city" in place.kind) else []
        if regex.search(r"[,/&(]", text) or not GRAMMAR.isdisjoint(words):
            return []
        kinds = [f"{words[-1]} at the end {form}"] if len(words) > 1 and self._is_common(words[-1]) else []
        if (asked := _ASKED_FOR.search(question)) and asked[1] not in _VAGUE:
            kinds.append(f"{asked[1]} asked for {form} {self._is_plural(words[-1])}")
        return kinds

    def _is_person(self, answer: Answer) -> bool:
        """Teams, firms and bands are named like people, but with common words or places."""
        first, *_, last = answer.text.split() * 2
        return bool(_PERSON.fullmatch(answer.text)) and not (
            self._is_common(first)
            or _FIRM.fullmatch(answer.text)
            or first in _read_lists()
            or self._is_plural(last)
            or _BANDS & _split_words(answer.read_around(40, 60))
        )

    def _is_plural(self, word: str) -> bool:
        return word.endswith("s") and self._words[word.lower()[:-1]] > 0

    def _map_parts(self, answer: Answer, new: str, kind: str) -> dict[str, str]:
        """Maps the shorter and longer forms of a name, such as a surname alone, to those of the new name."""
        separator = ", " if kind.startswith("town") else " "
        old_parts, new_parts = answer.text.split(separator), new.split(separator)
        parts = {old_parts[0]: new_parts[0], old_parts[-1]: new_parts[-1]}
        if kind == "person":
            first, last = map(regex.escape, (old_parts[0], old_parts[-1]))
            middle = rf"""(?:{_NAME}|{_INITIALS}|["\u201c]{_NAME}["\u201d])"""
            namesakes = regex.findall(rf"\b{first} (?!{last}){_NAME}", answer.passage)
            full = regex.findall(rf"\b{first}(?: {middle}){{0,3}} {last}\b", answer.passage)
            parts |= {name: name for name in namesakes} | dict.fromkeys(full, new)
        elif separator == " ":
            return {}
        asked = _split_words(answer.question)
        return {old: to for old, to in parts.items() if old.lower() not in asked and not old.endswith(".")}


def complete_name(text: str, question: str, passage: str) -> str:
    """Returns the passage's full name for an answer that is only a surname, or else the answer."""
    if not (_asks_who(question) and regex.fullmatch(_NAME, text)):
        return text
    full = regex.findall(
        rf"(?<=[\p{{Ll}},] ){_NAME}(?: {_INITIALS})? {regex.escape(text)}\b(?! \p{{Lu}})", passage
    )
    return full[0] if len(set(full)) == 1 else text


def _asks_who(question: str) -> bool:
    return _QUESTION_WORD.findall(question.lower())[:1] == ["who"]


def _split_words(text: str) -> set[str]:
    return set(regex.findall(r"\w+", text.lower()))


@cache
def _read_lists() -> dict[str, _Listed]:
    """Maps each name in kinds.toml to its member."""
    found: dict[str, _Listed] = {}
    for kind, members in tomllib.loads((files(__package__) / "kinds.toml").read_text("utf-8")).items():
        for member in members.split(","):
            name, *forms = member.strip().split("/")
            found |= dict.fromkeys([name, *forms[1:]], _Listed(kind, name, "".join(forms[:1]), forms[1:]))
    return found
