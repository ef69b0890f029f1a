"""Plans a run: it decides which instances are fitted on, and which are tested."""

import logging
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from harness.config import DataConfig
from harness.data import splits
from harness.data.load import Loaded, check_data_folder, group_conditions, load_instances, resolve
from harness.data.splits import Fold, Instances
from harness.data.upstream import load_published_split
from harness.errors import HarnessError, some
from harness.plugins.task import HELD_OUT, Task, split_condition

log = logging.getLogger(__name__)

_ENOUGH_TO_HOLD_OUT = 2000


@dataclass(frozen=True)
class Plan:
    """A plan holds the folds of a run. `test` has every tested instance once, in the data's order."""

    data: Loaded
    tasks: tuple[str, ...]  # The sub-tasks that are tested. `data` may hold others, for training.
    folds: tuple[Fold, ...]
    test: Instances
    limit: int | None
    seed: int
    train_on: tuple[str, ...] = ()
    split: str | None = None
    too_long: tuple[str, ...] = ()
    limit_seed: int | None = None

    @cached_property
    def instances(self) -> Instances:
        """Lists each instance once: first the tested ones, then those that are only fitted on."""
        others = (instance for fold in self.folds for instance in (*fold.train, *fold.val))
        return tuple({instance.id: instance for instance in (*self.test, *others)}.values())

    def drop_training(self) -> "Plan":
        return replace(self, folds=(Fold((), (), self.test),))

    def limit_training(self, questions: int) -> "Plan":
        """Returns the plan with at most this many questions for training and validation in each fold."""

        def trim(fold: Fold) -> Fold:
            drawn = {
                instance.id for instance in splits.sample((*fold.train, *fold.val), questions, self.seed)
            }
            train, val = (tuple(i for i in side if i.id in drawn) for side in (fold.train, fold.val))
            return Fold(train, val, fold.test)

        return replace(self, folds=tuple(map(trim, self.folds)))

    def drop(self, ids: Collection[str]) -> "Plan":
        """Returns the plan without the instances of these ids, and without folds left with no test."""

        def keep(instances: Instances) -> Instances:
            return tuple(instance for instance in instances if instance.id not in ids)

        useful = (fold for fold in self.folds if keep(fold.test) or not fold.test)
        folds = tuple(Fold(keep(fold.train), keep(fold.val), keep(fold.test)) for fold in useful)
        return replace(self, folds=folds, test=keep(self.test))

    def drop_too_long(self, too_long: Collection[str]) -> "Plan":
        """Drops the instances of these ids, and records them as too long."""
        left_out = tuple(sorted(instance.id for instance in self.instances if instance.id in too_long))
        return replace(self.drop(too_long), too_long=left_out)


def make_plan(config: DataConfig) -> Plan:
    """Loads the tasks, and splits them into folds to fit and test on."""
    split, seed, others = config.split, config.seed, _find_held_out_way(config.train_on)
    if split is not None and not re.fullmatch(r"published|holdout|cv([2-9]|[1-9][0-9]{1,5})", split):
        raise HarnessError(f'unknown split "{split}".\nChoose published, holdout, or cv5 (cv2 or more).')
    training_tasks = _choose_pool(config.tasks, others) if others else config.train_on or config.tasks
    used = [*config.tasks, *training_tasks]
    names = _name_subtasks(config.tasks, among=used)
    training_names = _name_subtasks(training_tasks, among=used)
    loaded = load_instances(replace(config, tasks=used))
    tested = tuple(instance for instance in loaded.instances if split_condition(instance.task)[0] in names)
    training = (
        () if others else tuple(i for i in loaded.instances if split_condition(i.task)[0] in training_names)
    )

    folder = check_data_folder(config.data)
    if loaded.imitated and (split == "published" or (not split and len(tested) >= _ENOUGH_TO_HOLD_OUT)):
        split = "holdout"  # Made-up instances have no published side, and this split has the same shares.
    split = split or _choose_default_split(tested, training, used, folder)
    folds = _make_folds(split, tested, training, seed, folder)
    test_ids = {instance.id for fold in folds for instance in fold.test}
    test = tuple(instance for instance in tested if instance.id in test_ids)
    if others:
        groups = loaded.groups if others == "other-groups" else group_conditions(loaded.instances)
        folds, training_names = splits.leave_one_out(test, loaded.instances, seed, groups), (others,)
    limit, limit_seed = config.limit, config.limit_seed
    return Plan(loaded, names, tuple(folds), test, limit, seed, training_names, split, limit_seed=limit_seed)


def plan_to_fit(data: Loaded, instances: Instances, seed: int) -> Plan:
    """Plans one fold that tests nothing, and keeps a tenth of the instances' questions for validation."""
    train, val = splits.hold_out(instances, splits.TENTH, seed, "val")
    return Plan(data, data.tasks, (Fold(train, val, ()),), (), None, seed)


def plan_to_score(config: DataConfig) -> Plan:
    """Plans one fold that fits on nothing, and tests every instance."""
    loaded = load_instances(config)
    return Plan(loaded, loaded.tasks, (), loaded.instances, config.limit, config.seed).drop_training()


def _name_subtasks(tasks: Sequence[str | Path], among: Sequence[str | Path]) -> tuple[str, ...]:
    """Returns the names that the sub-tasks get when they are loaded together with `among`."""
    named = resolve(among).items()
    return tuple(name for source in resolve(tasks).values() for name, each in named if each == source)


def _find_held_out_way(train_on: Sequence[str]) -> str | None:
    way = next((name for name in train_on if name in HELD_OUT), None)
    if way and len(train_on) > 1:
        raise HarnessError(f"--train-on {way} cannot be part of a list.\nGive it alone, or name the tasks.")
    return way


def _choose_pool(tasks: Sequence[str | Path], way: str) -> Sequence[str | Path]:
    """Returns the tasks of which one at a time is left out of training."""
    sources = resolve(tasks)
    if way == "others":
        return tasks if len(sources) > 1 else ["all"]
    if len({(isinstance(source, Task) and source.group) or name for name, source in sources.items()}) < 2:
        raise HarnessError(f"--train-on {way} needs tasks of two groups or more.\nAdd some to --task.")
    return tasks


def _choose_default_split(
    tested: Instances, training: Instances, tasks: Sequence[str | Path], data: Path | None
) -> str:
    # Every published data set is larger than this, so small runs never need the split's file.
    if len(tested) < _ENOUGH_TO_HOLD_OUT:
        return "cv5"
    if not all(isinstance(source, Task) and source.benchmark for source in resolve(tasks).values()):
        return "holdout"
    ids: dict[str, set[str]] = {}
    for instance in (*tested, *training):
        ids.setdefault(instance.task, set()).add(instance.id)
    if min(map(len, ids.values())) < _ENOUGH_TO_HOLD_OUT:
        return "holdout"
    data_sets = load_published_split(data).values()
    whole = all(any(sides.keys() <= present for sides in data_sets) for present in ids.values())
    return "published" if whole else "holdout"


def _make_folds(
    split: str, tested: Instances, training: Instances, seed: int, data: Path | None
) -> list[Fold]:
    if split == "holdout":
        return splits.split_once(tested, training, seed)
    if split != "published":
        return splits.cross_fit(tested, training, int(split.removeprefix("cv")), seed)
    sides = {id: side for data_set in load_published_split(data).values() for id, side in data_set.items()}
    untested = {i.task for i in tested} - {i.task for i in tested if sides.get(i.id) == "test"}
    unused = {i.task for i in training} - {i.task for i in training if i.id in sides}
    if lacking := sorted(untested | unused):
        raise HarnessError(
            f"the published split has no instance to test or train on in {some(lacking)}.\n"
            "Use the whole benchmark, or pass --split cv5."
        )
    if outside := sorted({instance.id for instance in (*tested, *training)} - sides.keys()):
        log.warning(
            "left out %s instances that the published split lacks: %s", len(outside), some(outside, 3)
        )
    return splits.split_as_published(tested, training, sides)
