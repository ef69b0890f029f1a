"""Tests differences between entries, with a correction for how many are tested together."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import comb
from typing import TypeVar

from harness.reporting.document import Value, format_interval
from harness.reporting.entries import Entry
from harness.scoring.metrics import AREAS, LOWER_IS_BETTER, MODE_OF
from harness.scoring.paired import LEVEL, PairedDifference, adjust_by_holm

DIFFERENCES_KEY = (
    "Differences are in points, paired, with 95% intervals. Bold ones are significant at 5% after Holm's "
    "correction for all the differences in their table; the intervals are not corrected."
)

# The metrics that speak for a board, in order.
DECISIVE = ("score", "acc", "mfs")
# The metrics that have a best. Each of the others is won by giving up its counterpart.
RANKED = (*DECISIVE, "f1", *AREAS)

K = TypeVar("K", bound=Hashable)


@dataclass(frozen=True)
class Difference:
    """Holds one entry's figure less another's.

    Where predictions are stored, the difference is `paired` on the `shared` number of instances, and `p_holm`
    is its corrected p-value. Otherwise it is untested.
    """

    value: float
    paired: PairedDifference | None = None
    shared: int | None = None
    p_holm: float | None = None

    @property
    def significant(self) -> bool:
        return self.p_holm is not None and self.p_holm < LEVEL


def show_difference(gap: Difference | None) -> Value:
    """Returns the difference as a table shows it: with its interval, and bold if it is significant."""
    if gap is None:
        return Value("-")
    aside = format_interval(gap.paired.low, gap.paired.high, 1) if gap.paired else "untested"
    return Value(f"{gap.value:+z.1f}", aside, "strong" if gap.significant else None)


@dataclass(frozen=True)
class BestAgainstRest:
    """Holds the entry with the best figure in one column, and its lead over each of the others."""

    metric: str
    best: Entry
    leads: Mapping[Entry, Difference]

    @property
    def tested(self) -> bool:
        return all(gap.paired for gap in self.leads.values())

    @property
    def behind(self) -> list[Entry]:
        """These entries are significantly worse than the best."""
        return [entry for entry, gap in self.leads.items() if gap.significant]

    @property
    def leaders(self) -> list[Entry]:
        """The leaders are the best entry and any that tie with it."""
        return [self.best, *(entry for entry, gap in self.leads.items() if round(gap.value, 9) == 0)]


def compare_best(entries: Sequence[Entry], task: str, metric: str) -> BestAgainstRest | None:
    """Tests the best entry against the rest, leaving out controls. Returns None if none has the figure."""
    sign = -1 if metric in LOWER_IS_BETTER else 1
    ranked = [entry for entry in entries if not entry.control]
    values = {e: sign * v for e in ranked if (v := e.get_value(task, metric)) is not None}
    if not values:
        return None
    best, *others = sorted(values, key=lambda entry: -round(values[entry], 9))
    pairs = {entry: (best, entry, task, metric) for entry in others}
    return BestAgainstRest(metric, best, compare_pairs(pairs, count_comparisons(ranked, task)))


def count_comparisons(entries: Sequence[Entry], task: str) -> int:
    """Counts the comparisons that a leaderboard's verdicts on the task are picked from.

    Any entry could have come out best, so every pair counts, in every column that has a best. So does each
    entry's Score against never answering. The tables by task are a second family, and count together.
    """

    def count_having(task: str, metric: str) -> int:
        return sum(entry.get_value(task, metric) is not None for entry in entries)

    *parts, pooled = (row.task for row in entries[0].result.scores)
    if task != pooled:
        return sum(comb(count_having(part, metric), 2) for part in parts for metric in DECISIVE)
    return sum(comb(count_having(task, metric), 2) for metric in RANKED) + count_having(task, "score")


def compare_pairs(family: Mapping[K, tuple[Entry, Entry, str, str]], among: int = 0) -> dict[K, Difference]:
    """Subtracts the second entry from the first in each (entry, entry, task, metric), and tests them all.

    A pair is left out if an entry lacks the figure. If the family of pairs was picked after seeing the data,
    `among` is the number of comparisons that it was picked from.
    """
    paired = {
        key: gap for key, (one, other, *column) in family.items() if (gap := one.subtract(other, *column))
    }
    adjusted = dict(zip(paired, adjust_by_holm([gap.p for gap in paired.values()], among), strict=True))
    gaps = {}
    for key, (one, other, task, metric) in family.items():
        mode, ours, theirs = MODE_OF[metric], one.get_value(task, metric), other.get_value(task, metric)
        if key in paired:
            gaps[key] = Difference(
                paired[key].value, paired[key], len(one.list_shared(other, task, mode)), adjusted[key]
            )
        elif (
            ours is not None
            and theirs is not None
            and not (one.list_instances(task, mode) and other.result.records)
        ):
            gaps[key] = Difference(ours - theirs)
    return gaps


def compare_tasks(entries: Iterable[Entry], first: str, second: str, metric: str) -> dict[Entry, Difference]:
    """Subtracts each entry's figure on the second task from that on the first, and tests them all."""
    paired = {entry: gap for entry in entries if (gap := entry.subtract_tasks(first, second, metric))}
    adjusted = adjust_by_holm([gap.p for gap in paired.values()])
    return {
        entry: Difference(gap.value, gap, len(entry.split_shared(first, second, MODE_OF[metric])[0]), p_holm)
        for (entry, gap), p_holm in zip(paired.items(), adjusted, strict=True)
    }
