"""Checking a command's arguments before fire sees them.

Left to itself, fire guesses types (`1.10` becomes 1.1, `Paris, France` a tuple), and finds a mistyped flag
only after the command has run. So each value is converted by its annotation, and handed on as a literal.
"""

import inspect
import re
from collections import deque
from collections.abc import Callable, Sequence

from harness.core.flags import Assignments, Names, parse_value
from harness.core.query import Context
from harness.errors import HarnessError, unknown

# A command with this flag gives it all its bare arguments, so that a shell's `*.jsonl` works.
FILES = "--files"
# Text such as "-5 degrees" or "--- Title ---" is a value.
_FLAG = re.compile(r"--?[a-zA-Z][\w-]*(=|\Z)")


def format_flag(parameter: str) -> str:
    return "--" + parameter.replace("_", "-")


def parse_flags(name: str, command: Callable[..., object], arguments: Sequence[str]) -> list[str]:
    """The arguments as literals that fire cannot misread, or an error if the command does not take them."""
    parameters = inspect.signature(command).parameters.values()
    flags = {format_flag(p.name): p for p in parameters}
    values, positional = _split(arguments, flags)
    if FILES in flags:
        values[FILES], positional = [*values.get(FILES, []), *positional], []
    open_flags = [f for f, p in flags.items() if p.kind is p.POSITIONAL_OR_KEYWORD and f not in values]
    if stray := positional[len(open_flags) :]:
        raise HarnessError(
            f'"{stray[0]}" belongs to no flag.\n'
            "Write lists with commas and no spaces, and quote text that has spaces."
        )
    values |= {flag: [text] for flag, text in zip(open_flags, positional, strict=False)}
    if missing := [flag for flag, p in flags.items() if p.default is p.empty and flag not in values]:
        raise HarnessError(f"{name} needs {' and '.join(missing)}.\nSee `{name} --help`.")
    return [
        f"{flag}={_convert_value(flag, texts, flags[flag].annotation)!r}" for flag, texts in values.items()
    ]


def _convert_value(flag: str, texts: list[str], kind: object) -> object:
    """The flag's value in its declared type. A repeated flag gives a list, if it takes one."""
    if flag == FILES:
        return texts
    if len(texts) == 1 or kind in (Names, Names | None, Assignments):
        return parse_value(",".join(texts), kind, flag)
    if kind == Context | None:
        return texts
    raise HarnessError(f"{flag} is given twice.\nGive it once.")


def _split(
    arguments: Sequence[str], flags: dict[str, inspect.Parameter]
) -> tuple[dict[str, list[str]], list[str]]:
    values: dict[str, list[str]] = {}
    positional = []
    left = deque(arguments)
    while left:
        argument = left.popleft()
        if not _FLAG.match(argument):
            positional.append(argument)
            continue
        typed, equals, value = argument.partition("=")
        if (flag := typed.replace("_", "-")) not in flags:
            raise unknown("flag", typed, flags)
        if not equals and flags[flag].annotation is bool:
            value = "true"
        elif not equals:
            if not left or (left[0].startswith("--") and _FLAG.match(left[0])):
                raise HarnessError(f"{flag} has no value.\nWrite {flag} VALUE.")
            value = left.popleft()
        values.setdefault(flag, []).append(value)
    return values, positional
