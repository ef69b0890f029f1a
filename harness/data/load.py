"""Loads the instances of what a user types after `--task`: tasks, groups and files."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from harness.config import DataConfig
from harness.data.labels import keep_labelled, require_reviewed
from harness.data.own import name_task, read_instances
from harness.data.own.record import Judged
from harness.data.splits import Instances, sample
from harness.data.upstream import Upstream
from harness.errors import HarnessError, Lacking, some, unknown
from harness.plugins.task import TASKS, Instance, Task, split_condition
from harness.storage import digest

log = logging.getLogger(__name__)

Source = Task | Path


@dataclass(frozen=True)
class Loaded:
    """Holds the instances of some sub-tasks, with unique ids. `skipped` counts the invalid rows left out.

    `warnings` are doubts about how a file was read, by sub-task. `published` names the sub-tasks whose rows
    the user cannot change. `tasks` has one name for a file, whose instances may be in several conditions.
    `imitated` names the sub-tasks whose instances were made up for a dry run.
    `judged` holds the confidences that a record of the service has stored.
    """

    instances: Instances
    tasks: tuple[str, ...]
    groups: dict[str, str]
    skipped: int
    demo: bool
    warnings: dict[str, list[str]] = field(default_factory=dict)
    published: frozenset[str] = frozenset()
    imitated: tuple[str, ...] = ()
    judged: Judged = field(default_factory=dict)

    def list_instances(self, task: str) -> list[Instance]:
        """Lists the instances of a task in all its conditions, or in one if it is named like "qa/true"."""
        return [i for i in self.instances if task in (i.task, split_condition(i.task)[0])]

    @cached_property
    def fingerprint(self) -> str:
        """The fingerprint is a hash of the instances' content, whatever their order."""
        return digest(sorted(map(_hash_instance, self.instances)))[:16]


def load_task(
    name_or_path: str | Path,
    data: str | Path | None = None,
    *,
    columns: str | None = None,
    skip_invalid: bool = False,
    encoding: str | None = None,
    responses: bool = False,
) -> list[Instance]:
    """Loads the instances of a task, of a group such as `confiqa`, of `all` benchmarks, or of a file.

    `data` is a folder of local copies; without it a benchmark is downloaded. For a file, `columns` says
    which column is which, `skip_invalid` leaves bad rows out, and `encoding` names that of its text.
    With `responses` it is read as a log, with each `response`, `confidence` and `correct`; a row of
    it may have no `label`.
    """
    config = DataConfig(
        [name_or_path],
        data=data,
        columns=columns,
        encoding=encoding,
        skip_invalid=skip_invalid,
        responses=responses,
        labels="optional" if responses else "required",
    )
    return list(load_instances(config).instances)


def load_either(config: DataConfig) -> Loaded:
    """Loads the instances with their gold or, if a file lacks gold, as a log."""
    try:
        return load_instances(config)
    except HarnessError as error:
        # A file whose only answers are its gold would pass for a log with no labels.
        lacking = isinstance(error, Lacking)
        with suppress(Lacking if lacking else HarnessError):
            logged = load_instances(replace(config, responses=True, labels="optional"))
            if lacking or any(instance.label for instance in logged.instances):
                return logged
        raise


def load_instances(config: DataConfig) -> Loaded:
    """Loads the instances of all the tasks, with at most `limit` questions from each sub-task."""
    sources, folder = resolve(config.tasks), check_data_folder(config.data)
    if config.columns and not any(isinstance(source, Path) for source in sources.values()):
        raise HarnessError("--columns is for your own files.\nLeave it out, or give --task a file's path.")
    instances: dict[str, Instance] = {}
    skipped = 0
    warnings, imitated = {}, []
    judged: Judged = {}
    for name, source in sources.items():
        if isinstance(source, Path):
            file = read_instances(source, config)
            part, skipped, warnings[name] = file.instances, skipped + file.skipped, file.warnings
            judged |= file.judged
        else:
            loader = source.loader
            if (
                config.dry_run
                and not folder
                and isinstance(loader, Upstream)
                and loader.size
                and not loader.download.exists()
            ):
                source = replace(source, loader=loader.imitate)
                imitated.append(name)
            part, left_out = source.load(folder)
            part, skipped = _match_responses(part, config.responses), skipped + left_out.total()
            for reason, count in left_out.items():
                level = logging.INFO if _is_published(source) else logging.WARNING
                log.log(level, "%s: rows left out because %s: %s", name, reason, f"{count:,}")
        if config.responses and config.labels in ("reviewed", "required"):
            select = require_reviewed if config.labels == "reviewed" else keep_labelled
            part = select(part, source.name)
        if name != (taken := split_condition(part[0].task)[0]):
            log.warning(
                '"%s" is also the name of a group of tasks, so this task is renamed "%s"', taken, name
            )
            part = [replace(instance, task=name + instance.task.removeprefix(taken)) for instance in part]
        part = _avoid_taken_ids(name, part, instances)
        drawn = sample(part, config.limit, config.drawing_seed) if config.limit else part
        instances |= {instance.id: instance for instance in drawn}
    registered = [source for source in sources.values() if isinstance(source, Task)]
    groups = {task.name: task.group for task in registered if task.group}
    if len(sources) > 1:  # A lone file's conditions are pooled as "all".
        groups |= group_conditions(instances.values())
    demo = any(task.demo for task in registered)
    published = frozenset(task.name for task in registered if _is_published(task))
    return Loaded(
        tuple(instances.values()),
        tuple(sources),
        groups,
        skipped,
        demo,
        warnings,
        published,
        tuple(imitated),
        judged,
    )


def resolve(tasks: Sequence[str | Path]) -> dict[str, Source]:
    """Maps names to sub-tasks, in order. One named like a group or "all" gets "own-" before its name."""
    sources: dict[str, Source] = {}
    for source in (source for task in tasks for source in _expand(task)):
        name = name_task(source) if isinstance(source, Path) else source.name
        if sources.setdefault(name, source) != source:
            raise HarnessError(f'two of the tasks would both be called "{name}".\nRename a file.')
    if not sources:
        raise HarnessError("no task is given.\nPass --task with a name, such as demo, or a file's path.")
    pools = {"all", *(s.group for s in sources.values() if isinstance(s, Task))} if len(sources) > 1 else ()
    names = [f"own-{name}" if name in pools else name for name in sources]
    if len(set(names)) < len(names):
        raise HarnessError(f"two of {some(list(sources))} would have the same name.\nRename a file.")
    return dict(zip(names, sources.values(), strict=True))


def group_conditions(instances: Iterable[Instance]) -> dict[str, str]:
    """Maps each sub-task that is a condition to the task that it is a condition of."""
    parts = {instance.task: split_condition(instance.task) for instance in instances}
    return {sub_task: task for sub_task, (task, condition) in parts.items() if condition}


def check_data_folder(data: str | Path | None) -> Path | None:
    """Returns the `--data` folder, if one is given, and refuses one that does not exist."""
    folder = None if data is None else Path(data).expanduser()
    if folder and not folder.is_dir():
        raise HarnessError(
            f"--data {data} is not a folder.\n"
            "Give the folder that holds the benchmarks' files. A file of your own goes after --task."
        )
    return folder


def _is_published(task: Task) -> bool:
    built_in = getattr(task.loader, "__module__", "").startswith("harness.tasks.")
    return built_in or task.benchmark or task.demo


def _hash_instance(i: Instance) -> str:
    logged = () if i.response is None else (i.response, i.confidence, i.correct)
    return digest(i.task, i.id, i.question, i.context, i.answers, i.context_true, *logged)


def _match_responses(part: list[Instance], responses: bool) -> list[Instance]:
    """Returns a registered task's instances, all with their responses or all without them."""
    if responses and any(instance.response is None for instance in part):
        raise Lacking(f'the task "{part[0].task}" has no responses.\nGive --task the file of a log.')
    if responses:
        return [i if i.confidence is None else replace(i, confidence=float(i.confidence)) for i in part]
    bare: dict[str, Any] = {"response": None, "confidence": None, "correct": None}
    return [i if bare.items() <= vars(i).items() else replace(i, **bare) for i in part]


def _expand(task: str | Path) -> Sequence[Source]:
    known = TASKS.all()
    if task in known:
        return [known[str(task)]]
    if members := [t for t in known.values() if task == t.group or (task == "all" and t.benchmark)]:
        return members
    path = Path(task).expanduser()
    if path.is_file():
        return [path.absolute()]
    if path.suffix or len(path.parts) > 1 or isinstance(task, Path):
        raise HarnessError(f"there is no file {task}.\nGive --task the path of a file, or a task's name.")
    raise unknown("task", str(task), {*known, *(t.group for t in known.values() if t.group), "all"})


def _avoid_taken_ids(task: str, part: list[Instance], taken: Mapping[str, Instance]) -> list[Instance]:
    """Puts the sub-task's name before its ids if an earlier sub-task uses any of the same ids."""
    while any(instance.id in taken for instance in part):
        log.warning('%s shares ids with another task, so its ids now start with "%s/"', task, task)
        part = [replace(instance, id=f"{task}/{instance.id}") for instance in part]
    return part
