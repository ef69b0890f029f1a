"""Which rows of a log a person should label, and how `fit` finds the same rows again.

The sample is a plain random one of the whole log. Only its surest rows are listed for labelling, and `fit`
counts any other row of the sample as wrong. So the promise holds for every gate, whichever one ranked the
rows. The ranking only decides whether the labels were well spent.
"""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, dataclass
from random import Random
from typing import Self, TypeVar

from harness.grading.refusals import says_nothing
from harness.plugins.task import Instance
from harness.storage import digest

T = TypeVar("T")

_NAME = "listed{}-sampled{}-logged{}-seed{}-{}"


@dataclass(frozen=True)
class Draw:
    """A draw `sampled` some of the rows that were `logged` at the time, and `listed` some of their texts."""

    listed: int
    sampled: int
    logged: int
    seed: int
    checksum: str

    def __str__(self) -> str:
        return _NAME.format(*astuple(self))

    @classmethod
    def parse(cls, name: str) -> Self | None:
        if not (found := re.fullmatch(_NAME.format(*["([0-9]{1,20})"] * 4, "([0-9a-f]+)"), name.lower())):
            return None
        return cls(int(found[1]), int(found[2]), int(found[3]), int(found[4]), found[5])

    def find_sample(self, rows: Sequence[Instance]) -> list[Instance] | None:
        """Returns the sample, or None if `rows` are not the same log. The log may have grown at its end."""
        sample = shuffle_rows(rows[: self.logged], self.seed)[: self.sampled]
        is_same = self.listed <= len(sample) and _compute_checksum(sample, self.listed) == self.checksum
        return sample if is_same else None


def draw_rows(
    rows: Sequence[Instance],
    count: int,
    share: float,
    seed: int,
    rate: Callable[[Sequence[Instance]], Iterable[float | None]],
) -> tuple[Draw, list[Instance]]:
    """Draws `count` rows to label from the surest `share` of the log, in a random order.

    `rate` gives the confidences of some rows, or None for a row that the gate would never show. A text that
    was drawn several times is listed once, and its label stands for each time.
    """
    order = shuffle_rows(rows, seed)
    texts = (None if says_nothing(row.response) else hash_text(row) for row in order)
    sample = order[: _measure_start(texts, math.ceil(count / share))]
    sure = choose_surest(list(map(hash_text, sample)), rate(sample), count)
    sample = sample[: len(sure)]
    listed = list({text: row for text, row in zip(sure, sample, strict=True) if text}.values())
    return Draw(len(listed), len(sample), len(rows), seed, _compute_checksum(sample, len(listed))), listed


def choose_surest(texts: Sequence[str], confidences: Iterable[float | None], count: int) -> list[str | None]:
    """Returns a sample's texts, with None in place of all but the `count` surest.

    Texts that tie are all kept or all left out, so the sample may end early to make room for them.
    """
    rated = {text: each for text, each in zip(texts, confidences, strict=True) if each is not None}
    floor = min(sorted(rated.values(), reverse=True)[:count], default=0)
    sure = [text if rated.get(text, -1) >= floor else None for text in texts]
    return sure[: _measure_start(sure, count)]


def shuffle_rows(rows: Sequence[T], seed: int) -> list[T]:
    """Returns the rows in a random order, which later rows only fall into. No Python version changes it."""
    random = Random(f"label {seed}").random  # The bare seed may have ordered the log itself.
    return sorted(rows, key=lambda _: random())


def hash_text(row: Instance) -> str:
    """Returns a short hash of all that a person judges a row by."""
    return digest(row.question, row.passages, row.response)[:16]


def _measure_start(texts: Iterable[str | None], count: int) -> int:
    """Returns how many items it takes to meet `count` different texts, or else the number of all items."""
    seen: set[str | None] = {None}
    taken = 0
    for text in texts:
        if len(seen) > count:
            break
        seen.add(text)
        taken += 1
    return taken


def _compute_checksum(sample: Sequence[Instance], listed: int) -> str:
    return digest(listed, list(map(hash_text, sample)))[:12]
