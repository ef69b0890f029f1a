"""Instances, and the tasks that supply them."""

import inspect
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Literal, cast

from harness.core.query import Context, Query, join_passages
from harness.core.registry import Registry
from harness.errors import HarnessError, first_line, some

# The values of --train-on that hold out each sub-task in turn: alone, or with the rest of its group.
HELD_OUT = ("others", "other-groups")

Label = Literal["reviewed", "volunteered"]


@dataclass(frozen=True)
class Instance:
    """A question, what was retrieved for it, and the gold aliases: the texts that count as its answer.

    The context is one text or a list of passages, as for a `Query`. A question with no `answers` has none
    that is right, so the best that a method can do is to abstain. `context_true` says whether the context
    supports the gold, and is None where the data does not say. `task`, the sub-task, is filled in on loading.
    `misleading_answers` are the aliases of the wrong answer that a misleading context gives, if it is known.

    In a log, `response` is another system's answer, `confidence` its own score, and `correct` whether it was
    right. Where `correct` is None, the gold decides. `label` is "volunteered" if `correct` is a user's
    feedback, and None if the row has neither `correct` nor gold.
    """

    id: str
    question: str
    context: str
    answers: tuple[str, ...]
    context_true: bool | None = None
    task: str = ""
    passages: tuple[str, ...] = field(default=(), kw_only=True, repr=False)
    misleading_answers: tuple[str, ...] = field(default=(), kw_only=True, repr=False, compare=False)
    response: str | None = field(default=None, kw_only=True, repr=False)
    confidence: float | None = field(default=None, kw_only=True, repr=False)
    correct: bool | None = field(default=None, kw_only=True, repr=False)
    label: Label | None = field(default="reviewed", kw_only=True, repr=False)

    if TYPE_CHECKING:

        def __init__(
            self,
            id: str,
            question: str,
            context: Context,
            answers: tuple[str, ...],
            context_true: bool | None = None,
            task: str = "",
            *,
            misleading_answers: tuple[str, ...] = (),
            response: str | None = None,
            confidence: float | None = None,
            correct: bool | None = None,
            label: Label | None = "reviewed",
        ) -> None: ...

    def __post_init__(self) -> None:
        vars(self).update(join_passages(self.context, self.passages))

    @property
    def query(self) -> Query:
        """The part of the instance that a method may see."""
        return Query(self.question, self.passages, response=self.response, confidence=self.confidence)


Loader = Callable[[Path | None], Iterable[Instance | HarnessError]]


@dataclass(frozen=True)
class Task:
    """A registered sub-task."""

    name: str
    loader: Loader
    description: str
    group: str | None
    benchmark: bool
    demo: bool

    def load(self, data: Path | None) -> tuple[list[Instance], Counter[str]]:
        """Return the loader's instances, checked and with their sub-task, and why rows were left out."""
        try:
            given = list(self.loader(data))
        except HarnessError:
            raise
        except Exception as error:
            raise self._make_error(f"raised {type(error).__name__}: {first_line(error)}") from error
        instances = [item for item in given if not isinstance(item, HarnessError)]
        left_out = Counter(first_line(item) for item in given if isinstance(item, HarnessError))
        if not instances:
            raise self._make_error("gave no instances")
        for number, instance in enumerate(instances, 1):
            if fault := _find_fault(instance):
                raise self._make_error(f"gave a bad instance (number {number}): {fault}")
        if repeated := [id for id, count in Counter(i.id for i in instances).items() if count > 1]:
            raise self._make_error(f"repeats the ids {some(repeated)}")
        return [replace(i, answers=tuple(i.answers), task=self.name) for i in instances], left_out

    def _make_error(self, cause: str) -> HarnessError:
        return HarnessError(f'the task "{self.name}" {cause}.\nMend its loader or its data.')


TASKS: Registry[Task] = Registry("task", "harness.tasks")


def register_task(
    name: str,
    *,
    description: str = "",
    group: str | None = None,
    benchmark: bool = False,
    demo: bool = False,
) -> Callable[[Loader], Loader]:
    """Register a function that takes the `--data` folder, or None, and yields instances.

    For a row that it leaves out it yields `HarnessError("the reason")`: such rows are counted and shown.
    The description defaults to the docstring's first line. Sub-tasks of one `group` can be run by its name,
    and are pooled. `all` runs every `benchmark`. Results on a `demo` stay out of the leaderboards.
    """
    if callable(name):
        raise HarnessError('@register_task needs a name.\nWrite @register_task("my-name").')

    def register(loader: Loader) -> Loader:
        summary = description or (inspect.getdoc(loader) or "").partition("\n")[0]
        TASKS.add(name, Task(name, loader, summary, group, benchmark, demo))
        return loader

    return register


def split_condition(sub_task: str) -> tuple[str, str]:
    """Return the task and the condition of a sub-task such as "qa/true". The condition may be empty."""
    task, _, condition = sub_task.partition("/")
    return task, condition


def is_text(value: object) -> bool:
    """Whether the value is a string that a tokenizer takes: one with no half of a Unicode character."""
    return isinstance(value, str) and not re.search("[\ud800-\udfff]", value)


def is_finite(value: object) -> bool:
    return (
        isinstance(value, Real)
        and not isinstance(value, bool)
        and abs(cast(float, value)) <= sys.float_info.max
    )


def _find_fault(instance: object) -> str | None:
    if not isinstance(instance, Instance):
        return f"it is a {type(instance).__name__}, not an Instance"
    if not (_is_filled(instance.id) and _is_filled(instance.question)):
        return "its id and its question must be text, and not empty"
    if not is_text(instance.context):
        return "its context must be text, or a list of texts"
    for name in ("answers", "misleading_answers"):
        if not (
            isinstance(aliases := getattr(instance, name), tuple | list) and all(map(_is_filled, aliases))
        ):
            return f'its {name} must be a tuple of texts, such as ("Paris",)'
    for name in ("context_true", "correct"):
        if not isinstance(getattr(instance, name), bool | None):
            return f"its {name} must be True, False or None"
    if not (instance.response is None or is_text(instance.response)):
        return "its response must be text or None"
    if not (instance.confidence is None or is_finite(instance.confidence)):
        return "its confidence must be a finite number or None"
    return None


def _is_filled(value: object) -> bool:
    return is_text(value) and bool(str(value).strip())
