"""An entry is one line of a leaderboard: a method under its options, in all the modes and seeds run."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import MISSING, dataclass, field
from functools import cached_property, lru_cache
from statistics import fmean
from typing import Any

from harness.core.options import get_defaults
from harness.plugins.method import METHODS, Method
from harness.reporting.runs import (
    Description,
    Mean,
    Series,
    add_differences,
    average,
    describe_data,
    describe_hardware,
)
from harness.results import FitReport, Result, Scores
from harness.scoring.confidences import ThresholdSweep, list_rated
from harness.scoring.metrics import AREAS, MODE_OF
from harness.scoring.outcomes import Mode, Outcome
from harness.scoring.paired import PairedDifference, Resampled, resample, subtract_area, subtract_metric
from harness.scoring.records import Record

# Each instance's id, sub-task and question.
Instances = frozenset[tuple[str, str, str]]


@dataclass(frozen=True, eq=False)
class Entry:
    """Holds a method's results by mode, and computes its figures and its differences from other entries.

    `label` is the method's name, with whatever tells it from the method's other ranked entries. `unlike` has
    the settings that tell it from other entries with the same label, where they are shown together. `repeats`
    are further stored runs that the entry stands for, because they have the same outcomes.
    """

    label: str
    series: Mapping[Mode, Series]
    unlike: Mapping[str, Any] = field(default_factory=dict)
    repeats: Sequence[Series] = ()
    _instances: dict[tuple[str | None, Mode], Instances] = field(default_factory=dict, init=False, repr=False)
    _resampled: dict[tuple[Instances, Mode], list[Resampled]] = field(
        default_factory=dict, init=False, repr=False
    )

    @cached_property
    def results(self) -> dict[Mode, Result]:
        """This is the first seed's result in each mode."""
        return {mode: series[0] for mode, series in self.series.items()}

    @property
    def result(self) -> Result:
        """This is the first seed's result, in answer mode if that mode was run."""
        return next(iter(self.results.values()))

    @property
    def every_result(self) -> Iterator[Result]:
        return (result for series in self.series.values() for result in series)

    @property
    def every_series(self) -> list[Series]:
        """These are the stored runs that the entry stands for, each listed once."""
        return list({id(series): series for series in (*self.series.values(), *self.repeats)}.values())

    @property
    def method(self) -> str:
        return self.result.method

    @property
    def control(self) -> bool:
        return self.result.facts.control

    @property
    def changed_options(self) -> dict[str, Any]:
        return find_changed_options(self.result)

    @property
    def full_label(self) -> str:
        return add_differences(self.label, self.unlike)

    @property
    def aliases(self) -> set[str]:
        """A user may choose the entry by any of these names."""
        return {self.method, self.label, self.full_label}

    @property
    def name(self) -> str:
        """A control's name is in brackets. A dagger marks changed options that the name does not state."""
        name = f"({self.full_label})" if self.control else self.full_label
        return f"{name} †" if self.changed_options.keys() - self.unlike.keys() else name

    @property
    def last_result(self) -> Result:
        """This is the first seed's result, in abstain mode if that mode was run."""
        return list(self.results.values())[-1]

    @property
    def fits(self) -> Sequence[FitReport]:
        return self.last_result.facts.fits

    @property
    def description(self) -> Description:
        """These settings tell the entry from other runs of its method."""
        settings = self.last_result.settings
        tuned = {name: ":".join(map(str, values)) or "tuned" for name, values in settings.tune.items()}
        options = _find_defaults(self.method) | settings.options | tuned
        return [
            options | describe_hardware(settings) | {"revision": (settings.revision or "")[:12]},
            {"second-models": "+".join(self.last_result.facts.second_models) or None},
            *describe_data([result.settings for result in list(self.series.values())[-1]]),
            {"mode": "+".join(settings.modes)},
            {"file": self.last_result.file.name},
        ]

    @property
    def learns(self) -> bool:
        """This is true if the method learnt more than a threshold or an option."""
        return any(fit.train is not None for fit in self.fits)

    @property
    def unparsed(self) -> float:
        """This per cent of the method's replies could not be read, over all tasks and modes."""
        pooled = self.result.scores[-1]
        return 100 * fmean(mode.unparsed for mode in pooled.modes.values()) / pooled.n

    @property
    def copied(self) -> float:
        """This per cent of the method's answers copy a demonstration's answer, over all tasks and modes."""
        pooled = self.result.scores[-1]
        return 100 * fmean(mode.copied for mode in pooled.modes.values()) / pooled.n

    @property
    def never_answers(self) -> bool:
        """This is true if the method abstained on every instance, with every seed."""
        return self.get_value(self.result.scores[-1].task, "cov") == 0

    @property
    def faults(self) -> list[str]:
        """Each fault is a reason not to take the entry's figures for the method's own work."""
        shares = {"unparsed": self.unparsed, "copied": 0 if self.control else self.copied}
        return [f"{share:.0f}% {fault}" for fault, share in shares.items() if share > 50]

    @property
    def cautions(self) -> list[str]:
        """A reader needs these wherever the entry's Score stands without its coverage."""
        return [*self.faults, *(["never answers"] if self.never_answers else [])]

    def add_to_name(self, remarks: Sequence[str]) -> str:
        return f"{self.name} ({', '.join(remarks)})" if remarks else self.name

    def list_rows(self, task: str, mode: Mode) -> list[Scores]:
        """Returns the task's scores in this mode, one row for each seed."""
        return [row for result in self.series.get(mode, ()) if (row := result.row(task))]

    def get_mean(self, task: str, metric: str) -> Mean | None:
        return average(row.metrics.get(metric) for row in self.list_rows(task, MODE_OF[metric]))

    def get_value(self, task: str, metric: str) -> float | None:
        return found.value if (found := self.get_mean(task, metric)) else None

    def get_interval(self, task: str, metric: str) -> tuple[float, float] | None:
        """Returns the 95% interval, each end of which is the mean over the seeds."""
        each = [ends for row in self.list_rows(task, MODE_OF[metric]) if (ends := row.intervals.get(metric))]
        return (fmean(low for low, _ in each), fmean(high for _, high in each)) if each else None

    def list_instances(self, task: str | None, mode: Mode) -> Instances:
        """Returns the task's instances that any seed has a prediction for. A task of None means all."""
        if (task, mode) not in self._instances:
            rows = ((r, r.row(task) if task else r.scores[-1]) for r in self.series.get(mode, ()))
            records = (record for result, row in rows if row for record in result.list_records(row))
            self._instances[task, mode] = frozenset(map(identify_instance, records))
        return self._instances[task, mode]

    def list_shared(self, other: "Entry", task: str, mode: Mode) -> Instances:
        return self.list_instances(task, mode) & other.list_instances(None, mode)

    def subtract(self, other: "Entry", task: str, metric: str) -> PairedDifference | None:
        """Returns the paired difference on the shared instances, or None if a figure is undefined there."""
        shared = self.list_shared(other, task, MODE_OF[metric])
        return self._subtract_on(shared, other, shared, metric)

    def split_shared(self, first: str, second: str, mode: Mode) -> list[Instances]:
        """Returns each task's instances of the questions that both tasks have."""
        sides = [self.list_instances(task, mode) for task in (first, second)]
        shared = set.intersection(*({question for _, _, question in side} for side in sides))
        return [frozenset(instance for instance in side if instance[2] in shared) for side in sides]

    def subtract_tasks(self, first: str, second: str, metric: str) -> PairedDifference | None:
        """Returns the entry's figure on one task less that on another, paired by question."""
        ours, theirs = self.split_shared(first, second, MODE_OF[metric])
        return self._subtract_on(ours, self, theirs, metric)

    def subtract_never_answering(self, task: str) -> PairedDifference | None:
        """Returns the lead in Score over always abstaining, or None if no predictions are stored."""
        if not (instances := self.list_instances(task, "abstain")):
            return None
        return subtract_metric(self._resample(instances, "abstain"), [_resample_silence(instances)], "score")

    @cached_property
    def sweep(self) -> ThresholdSweep:
        """The sweep uses the first seed's predictions, in abstain mode if that mode was run."""
        mode = list(self.results)[-1]
        return ThresholdSweep(self.results[mode].records, mode)

    @cached_property
    def confident(self) -> bool:
        """This is true if the stored predictions have confidences."""
        return any(record.modes[self.sweep.mode].confidence is not None for record in self.sweep.records)

    @property
    def curve(self) -> list[tuple[float, float]]:
        """These are the coverage and the risk at each threshold. There are none without confidences."""
        return self.sweep.trace_curve() if self.confident else []

    def _subtract_on(
        self, ours: Instances, other: "Entry", theirs: Instances, metric: str
    ) -> PairedDifference | None:
        mode, sides = MODE_OF[metric], ((self, ours), (other, theirs))
        if not ours:
            return None
        if metric in AREAS:
            one, two = ([list_rated(own, mode) for own in e._list_records(on, mode)] for e, on in sides)
            return subtract_area(one, two, metric)
        fixed = all(e._is_fixed(metric) for e in (self, other))
        return subtract_metric(self._resample(ours, mode), other._resample(theirs, mode), metric, fixed)

    def _is_fixed(self, metric: str) -> bool:
        ends = self.get_interval(self.result.scores[-1].task, metric)
        return ends is not None and ends[0] == ends[1]

    def _list_records(self, instances: Instances, mode: Mode) -> list[list[Record]]:
        each = (
            [r for r in result.records if identify_instance(r) in instances] for result in self.series[mode]
        )
        return list(filter(None, each))

    def _resample(self, instances: Instances, mode: Mode) -> list[Resampled]:
        if (instances, mode) not in self._resampled:
            questions = sorted({question for _, _, question in instances})
            outcomes = (
                [record.outcome(mode) for record in own] for own in self._list_records(instances, mode)
            )
            self._resampled[instances, mode] = [resample(own, questions) for own in outcomes]
        return self._resampled[instances, mode]


@lru_cache(maxsize=1)
def _resample_silence(instances: Instances) -> Resampled:
    return resample([Outcome(question, None, "abstained") for _, _, question in instances])


def join_names(entries: Iterable[Entry]) -> str:
    """Returns the entries' names, each once and with commas between them, or "none"."""
    return ", ".join(dict.fromkeys(entry.name for entry in entries)) or "none"


def identify_instance(record: Record) -> tuple[str, str, str]:
    return record.id, record.task, record.question


def find_changed_options(result: Result) -> dict[str, Any]:
    """Returns the options that differ from the defaults, or all of them if the method is not installed."""
    usual, options = _find_defaults(result.method), result.settings.options
    return {name: value for name, value in options.items() if usual.get(name, MISSING) != value}


def has_threshold(result: Result) -> bool:
    """Says whether `tau` applies: the method may abstain, it has a confidence, and no --max-risk decides."""
    may_abstain = "abstain" in result.settings.modes and not result.settings.max_risk
    return may_abstain and any(record.modes["abstain"].confidence is not None for record in result.records)


def _find_defaults(method: str) -> dict[str, Any]:
    usual = get_defaults(METHODS.all().get(method, Method))
    return {name: value for name, value in usual.items() if value is not MISSING}
