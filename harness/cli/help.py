"""What `--help` says. A flag's help is the docstring of its field in `config.py`."""

import ast
import inspect
from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from itertools import pairwise
from textwrap import fill

from harness.cli.arguments import FILES, format_flag
from harness.reporting.key import summarise_docstring


def list_commands(commands: Mapping[str, Callable[..., object]]) -> str:
    summaries = [(f"  {name}", summarise_docstring(command)) for name, command in commands.items()]
    return f"usage: python -m harness COMMAND [FLAGS]\n\n{_align(summaries)}\n\nEach command has --help."


def describe_command(name: str, command: Callable[..., object]) -> str:
    usage, flags, helps = [f"usage: python -m harness {name}"], [], _read_helps(inspect.unwrap(command))
    for parameter in inspect.signature(command).parameters.values():
        flag, text = format_flag(parameter.name), helps[parameter.name]
        if flag == FILES:
            usage.append(flag := "FILE...")
        elif parameter.default is parameter.empty:
            usage.append(f"{flag} {parameter.name.upper()}")
        elif parameter.default not in (None, "", ()) and parameter.annotation is not bool:
            text += f" Default: {parameter.default}."
        flags.append((f"  {flag}", text))
    return "\n\n".join([f"{' '.join(usage)} [FLAGS]", summarise_docstring(command), _align(flags)])


def _read_helps(config: type) -> dict[str, str]:
    """The docstring under each field of a configuration class. Python keeps those only in the source."""
    helps = {}
    for cls in filter(is_dataclass, reversed(config.__mro__)):
        for statements in pairwise(ast.walk(ast.parse(inspect.getsource(cls)))):
            match statements:
                case ast.AnnAssign(ast.Name(field)), ast.Expr(ast.Constant(str(text))):
                    helps[field] = " ".join(text.split())
    return helps


def _align(rows: list[tuple[str, str]]) -> str:
    width = max(len(name) for name, _ in rows) + 2
    return "\n".join(
        fill(
            text, 100, initial_indent=name.ljust(width), subsequent_indent=" " * width, break_on_hyphens=False
        )
        for name, text in rows
    )
