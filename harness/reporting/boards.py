"""Sorts results into boards. A board holds the results that may fairly be ranked together."""

import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from harness.config import MATCHER, PROMPT
from harness.errors import HarnessError, first_line
from harness.plugins.task import TASKS
from harness.reporting.entries import Entry, find_changed_options, has_threshold, identify_instance
from harness.reporting.runs import (
    Series,
    describe_data,
    describe_hardware,
    find_differences,
    group_by,
    group_seeds,
)
from harness.results import Result, Scores, Settings
from harness.results.result import find_group
from harness.results.store import FORMAT
from harness.scoring.outcomes import MODES, Mode, Outcome
from harness.scoring.records import Record
from harness.storage import digest, sanitize_name


@dataclass(frozen=True)
class Board:
    """Holds methods that were run on one backbone and the same instances, with one prompt and matcher.

    Each method has one entry, the run nearest to its defaults, and its other runs are `variants`. `anchor` is
    a result whose settings speak for the whole board. `unlike` has a remark on each setting that tells the
    board from another with the same data and model. `first_matcher` is the matcher that the results were made
    under, if they have been graded again.
    """

    anchor: Result
    entries: Sequence[Entry]
    variants: Mapping[str, Sequence[Entry]]
    about: str = ""
    first_matcher: str = ""
    unlike: Mapping[str, str] = field(default_factory=dict)

    @property
    def slug(self) -> str:
        """The slug is the name of the board's folder, such as "tristate.smollm2-360m"."""
        return self.add_tags(self.data_tag, "gates" if self.anchor.judges_responses else self.backbone)

    @property
    def title(self) -> str:
        """No two boards have the same title."""
        model = "Gates" if self.anchor.judges_responses else self.backbone
        return self.add_remarks(f"{model} on {self.data_name}")

    @property
    def data_name(self) -> str:
        groups = {task.group or name for name, task in TASKS.all().items() if task.benchmark}
        whole = "the five benchmarks" if len(groups) == 5 else "the benchmarks"  # A plugin may add one.
        return ", ".join(whole if name == "all" else name for name in self._list_groups())

    @property
    def data_tag(self) -> str:
        """This is a short name for the data, with no spaces."""
        names = ["benchmarks" if name == "all" else name for name in self._list_groups()]
        return "+".join(names) if len(names) <= 3 else f"{len(names)}-tasks"

    @property
    def backbone(self) -> str:
        """Methods that check responses share a board, whatever backbone each has, if any."""
        return "responses" if self.anchor.judges_responses else self.anchor.backbone

    @property
    def settings(self) -> Settings:
        return self.anchor.settings

    @property
    def pooled(self) -> Scores:
        """These are the anchor's scores on all the instances together."""
        return self.anchor.scores[-1]

    @property
    def task(self) -> str:
        """This is the name of the row of scores that holds all the instances."""
        return self.pooled.task

    @property
    def answerable(self) -> float | None:
        """This per cent of the instances have a right PK or CK answer. A board of gates has None."""
        return 100 - 100 * cells["C00"] / self.pooled.n if (cells := self.pooled.cells) else None

    @property
    def held_out(self) -> bool:
        """This is true if each sub-task was tested by a method fitted on the others."""
        return _learns(self.anchor) and self.settings.held_out

    @property
    def everyone(self) -> list[Entry]:
        return [*self.entries, *(entry for entries in self.variants.values() for entry in entries)]

    def add_remarks(self, name: str) -> str:
        """Adds what the board measures if that is not the usual, and how it differs from its like."""
        risk = self.settings.max_risk
        remarks = [
            *(["fitted on other tasks"] if self.held_out else []),
            *([f"risk of {100 * risk:g}%"] if risk else []),
            *(text for name, text in self.unlike.items() if name != "max-risk"),
        ]
        return f"{name} ({', '.join(remarks)})" if remarks else name

    def add_tags(self, *names: str) -> str:
        """Does as `add_remarks`, for a name that any file system takes."""
        tags = [
            *(["other-tasks"] if self.held_out else []),
            *(["max-risk"] if self.settings.max_risk and "max-risk" not in self.unlike else []),
        ]
        return ".".join(sanitize_name(part).lower() for part in (*names, *tags, *self.unlike.values()))

    def find_entry(self, name: str) -> Entry | None:
        """Returns the entry with this label, or the first entry of the method with this name."""
        return next((entry for entry in self.entries if name in entry.aliases), None)

    def unfold(self) -> "Board":
        """Returns the board with each variant as an entry. Runs of one method are named by what differs."""
        entries = []
        for main in self.entries:
            family = [main, *self.variants.get(main.label, ())]
            differences = find_differences([entry.description for entry in family])
            entries += [replace(e, unlike=unlike) for e, unlike in zip(family, differences, strict=True)]
        return replace(self, entries=entries, variants={})

    def count_shared(self, other: "Board") -> int:
        """Counts the instances that both boards tested, with the same backbone, prompt and matcher.

        Results hold no passages. If the data's fingerprints differ, most CK answers must be equal to show
        that the passages were the same.
        """
        if _hash_model(self.anchor) != _hash_model(other.anchor):
            return 0
        theirs = {identify_instance(record): _get_passage_answer(record) for record in other.anchor.records}
        equal = [
            theirs[key] == _get_passage_answer(r)
            for r in self.anchor.records
            if (key := identify_instance(r)) in theirs
        ]
        return len(equal) if self.settings.data == other.settings.data or 2 * sum(equal) > len(equal) else 0

    def has_same_test(self, other: "Board") -> bool:
        """Says whether the two boards differ at most in how their methods were fitted."""
        return _hash_test(self.anchor) == _hash_test(other.anchor) and _has_same_text(
            self.anchor, other.anchor
        )

    def _list_groups(self) -> list[str]:
        return list(dict.fromkeys(find_group(task) or task for task in abbreviate_tasks(self.settings.tasks)))


def build_boards(results: Iterable[Result], about: Mapping[str, str] | None = None) -> list[Board]:
    """Sorts the results into boards. `about` has a description of the data for any of its fingerprints.

    Each way of fitting makes a board. A method that learns nothing joins every board with its instances.
    """
    # Where two would serve alike, the one with both modes and more seeds does, whatever its files' names.
    ordered = sorted(
        group_seeds(results),
        key=lambda s: (-len(s[0].settings.modes), -len(s), s[0].method, digest(s[0].settings.identity())),
    )
    found = []
    for tested in _group_by_instances(ordered):
        untrained = [series for series in tested if not _learns(series[0])]
        groups = group_by((series for series in tested if _learns(series[0])), lambda s: _hash_training(s[0]))
        for series in untrained:
            if not any(_has_same_text(series[0], group[0][0]) for group in groups):
                groups.append([series])
        found += [
            _build_board([*g, *(s for s in untrained if _has_same_text(s[0], g[0][0]))]) for g in groups
        ]
    named: dict[str, Board] = {}
    for board in sorted(found, key=_rank_for_naming):
        final = replace(board, about=(about or {}).get(board.settings.data, ""))
        while other := named.get(final.slug):
            ours, theirs = _describe(board), _describe(other)
            name = next(n for n in ours if n not in final.unlike and ours[n] != theirs.get(n))
            text = f"{ours[name]} {name}" if name == "instances" else f"{name} {ours[name]}".lower()
            final = replace(final, unlike={**final.unlike, name: text})
        named[final.slug] = final
    return list(named.values())


def read_descriptions(folder: Path) -> dict[str, str]:
    """Returns what the folder's optional data.toml says about each fingerprint of data."""
    path = folder / "data.toml"
    try:
        stored = tomllib.loads(path.read_text("utf-8"))
        if stored["format"] != FORMAT:
            raise ValueError(f"its format is {stored['format']}")
        return {fingerprint: " ".join(text.split()) for fingerprint, text in stored["data"].items()}
    except FileNotFoundError:
        return {}
    except (ValueError, KeyError, AttributeError) as error:
        raise HarnessError(
            f"cannot read {path}: {first_line(error)}.\n"
            f'Write format = {FORMAT}, and under [data] lines such as FINGERPRINT = "What the data is".'
        ) from error


def hash_protocol(settings: Settings) -> str:
    """Hashes the prompt, the matcher and the risk. Results that differ in these are never compared."""
    matcher = settings.matcher, settings.matcher_options, settings.matcher_code
    return digest(settings.prompt, matcher, settings.max_risk)


def name_prompt(settings: Settings) -> str:
    """Returns the name of the built-in prompt, or of the prompt's file."""
    prompt = settings.prompt
    return prompt if isinstance(prompt, str) else Path(str(prompt.get("name", "prompt.toml"))).name


def abbreviate_tasks(tasks: Sequence[str]) -> list[str]:
    """Returns the names of the sub-tasks, with "all" in place of the benchmarks if those come first."""
    benchmarks = [name for name, task in TASKS.all().items() if task.benchmark]
    first, rest = list(tasks[: len(benchmarks)]), tasks[len(benchmarks) :]
    return ["all", *rest] if first == benchmarks else list(tasks)


def _describe(board: Board) -> dict[str, Any]:
    """Returns the settings that can tell two boards apart, with those that matter most to a reader first."""
    settings = board.settings
    series = next(s for entry in board.everyone for s in entry.every_series if s[0] is board.anchor)
    return {
        "answers": "scored" if settings.answers else "generated",
        "prompt": name_prompt(settings),
        "matcher": settings.matcher,
        "max-risk": settings.max_risk,
        **{f"matcher.{name}": str(value) for name, value in settings.matcher_options.items()},
        "instances": board.pooled.n,
        "revision": None if board.anchor.judges_responses else (settings.revision or "")[:12],
        **{
            name: value
            for tier in describe_data([result.settings for result in series])
            for name, value in tier.items()
            if name != "answers"
        },
        "id": digest(sorted(str(r.file) for entry in board.everyone for r in entry.every_result))[:6],
    }


def _learns(result: Result) -> bool:
    return bool(result.facts.fits)


def _get_passage_answer(record: Record) -> str | None:
    """Returns the record's CK answer, or the other system's response if it has no cell."""
    return record.ck_answer if record.cell else next(iter(record.modes.values())).answer


def _group_by_instances(everyone: Sequence[Series]) -> Iterator[list[Series]]:
    """Groups the runs by the instances that they tested, which can differ from seed to seed.

    A run also joins the runs that have fewer seeds, with just those seeds.
    """
    tests = [[_hash_test(result) for result in series] for series in everyone]
    for wanted in dict.fromkeys(map(frozenset, tests)):
        yield [
            [result for result, test in zip(series, own, strict=True) if test in wanted]
            for series, own in zip(everyone, tests, strict=True)
            if wanted <= set(own)
        ]


def _hash_model(result: Result) -> str:
    """Hashes which model was asked, with which prompt, and how its answers were graded."""
    settings = result.settings
    if result.judges_responses:
        return hash_protocol(settings)
    return digest(result.backbone, settings.revision, settings.answers, hash_protocol(settings))


def _hash_test(result: Result) -> str:
    # Scored answers cover all of their data, and may lack predictions.
    instances = result.settings.data if result.settings.answers else _list_fields(result, "question", "task")
    return digest(_hash_model(result), instances)


def _hash_training(result: Result) -> str:
    settings = result.settings
    return digest(sorted(settings.train_on), settings.data, settings.split)


def _has_same_text(one: Result, other: Result) -> bool:
    """Says whether two results saw the same questions and passages.

    The fingerprint covers the training tasks too. Where it differs, equal answers show that the text was
    equal.
    """
    return one.settings.data == other.settings.data or (
        not one.judges_responses
        and _list_fields(one, "pk_answer", "ck_answer") == _list_fields(other, "pk_answer", "ck_answer")
    )


def _list_fields(result: Result, *fields: str) -> list[list[str]]:
    return sorted([getattr(record, name) for name in ("id", *fields)] for record in result.records)


def _hash_hardware(result: Result) -> str:
    return digest(describe_hardware(result.settings))


def _build_board(everyone: Sequence[Series]) -> Board:
    def hash_variant(series: Series) -> str:
        first = series[0]
        fitting = _find_tuned_options(first), first.settings.calibration_share
        model = first.backbone, first.settings.revision, _hash_hardware(first), first.facts.second_models
        return digest(first.method, first.settings.code, fitting, find_changed_options(first), model)

    def measure_distance(entry: Entry) -> tuple[object, ...]:
        """Measures how far the entry is from the defaults, which tune a threshold on any confidence."""
        options, last = entry.changed_options, entry.last_result
        unusual = options.keys() | (
            {"tau"} if has_threshold(last) != ("tau" in last.settings.tune) else set()
        )
        return len(unusual), _hash_hardware(entry.result) != usual, -len(entry.results), str(options)

    def rank_for_showing(series: Series) -> tuple[object, ...]:
        """Of runs that would serve alike, the one that was split as the board's first was is shown."""
        return (
            -len(series[0].settings.modes),
            -len(series),
            _hash_training(series[0]) != _hash_training(results[0]),
        )

    results = [series[0] for series in everyone]
    usual = Counter(map(_hash_hardware, results)).most_common(1)[0][0]
    entries = [
        _merge(_make_label(runs[0][0], results), runs)
        for alike in group_by(everyone, hash_variant)
        for runs in _group_agreeing(sorted(alike, key=rank_for_showing))
    ]
    # Never by score: to show the best of several variants would be to tune on the test set.
    entries.sort(key=lambda entry: (entry.control, entry.label, measure_distance(entry)))
    families = group_by(entries, lambda entry: entry.label)
    variants = {main.label: others for main, *others in families if others}
    anchor = min(results, key=lambda r: (not _learns(r), _hash_hardware(r) != usual))
    return Board(anchor, [family[0] for family in families], variants)


def _find_tuned_options(result: Result) -> dict[str, list[Any]]:
    return {name: values for name, values in result.settings.tune.items() if name != "tau"}


def _make_label(result: Result, results: Sequence[Result]) -> str:
    versions = {other.settings.code for other in results if other.method == result.method}
    code = result.settings.code
    label = f"{result.method}@{code[:6]}" if code and len(versions) > 1 else result.method
    if result.judges_responses and result.settings.model:
        label += f" on {result.backbone}"
    if (share := result.settings.calibration_share) != Settings.model_fields["calibration_share"].default:
        label += f"+share={share:g}"
    return f"{label}+tuned" if _find_tuned_options(result) else label


def _group_agreeing(alike: Sequence[Series]) -> list[list[Series]]:
    """Runs share an entry if they are in different modes, or if one repeats the other."""
    groups: list[list[Series]] = []
    for series in alike:
        if group := next((group for group in groups if all(_agrees(series, kept) for kept in group)), None):
            group.append(series)
        else:
            groups.append([series])
    return groups


def _agrees(series: Series, kept: Series) -> bool:
    """Says whether the series only repeats the kept one, in the modes that both have."""

    def list_outcomes(result: Result, mode: Mode) -> tuple[bool, dict[str, Outcome]]:
        tuned = mode == "abstain" and "tau" in result.settings.tune
        return tuned, {record.id: record.outcome(mode) for record in result.records}

    modes = [mode for mode in series[0].settings.modes if mode in kept[0].settings.modes]
    return all(
        list_outcomes(result, m) in (list_outcomes(k, m) for k in kept) for m in modes for result in series
    )


def _merge(label: str, runs: Sequence[Series]) -> Entry:
    """The first run in each mode gives the figures."""
    having = {mode: [series for series in runs if mode in series[0].settings.modes] for mode in MODES}
    chosen = {mode: each[0] for mode, each in having.items() if each}
    return Entry(label, chosen, repeats=[s for s in runs if all(s is not c for c in chosen.values())])


def _rank_for_naming(board: Board) -> tuple[object, ...]:
    """The plain name goes to the board that is nearest to the defaults, and then to the largest."""
    settings = board.settings
    unusual = board.held_out, bool(settings.max_risk), settings.prompt != PROMPT, settings.matcher != MATCHER
    size = -len(board.entries), -board.pooled.n
    return bool(settings.answers), board.backbone, unusual, size, digest(settings.identity())
