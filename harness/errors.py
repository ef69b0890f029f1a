"""The error that a user can mend, and the pieces its messages are made of."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path
from traceback import extract_tb


class HarnessError(Exception):
    """A fault that the user can mend. The message gives the cause, then the fix."""


class Lacking(HarnessError):
    """The data has none of something that a kind of method needs, such as gold or responses."""


class UnknownEncoding(HarnessError):
    """A text file's encoding cannot be told from its bytes, or they do not fit it."""


class TooLong(HarnessError):
    """A text does not fit the model's window."""


class Outage(HarnessError):
    """Something that all work depends on has failed, such as a server or the disk. No question is at fault.

    `quotes` are the parts of the message that may hold a user's text.
    """

    quotes: Sequence[str] = ()

    def without_quotes(self) -> "Outage":
        message = str(self)
        for quote in self.quotes:
            message = message.replace(quote, "")
        return Outage(message)


def require_extra(extra: str, user: str, *modules: str) -> None:
    """Fail unless the packages that `user`, such as a flag, takes from an extra are installed."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise HarnessError(
            f"{user} needs the package {missing[0]}, which is not installed.\n"
            f'Run pip install -e ".[{extra}]" in the checkout, or pip install {" ".join(missing)}.'
        )


def unknown(kind: str, name: str, known: Collection[str]) -> HarnessError:
    """The error for a name that is not among `known`, with the nearest one suggested."""
    near = get_close_matches(name, list(known), n=1)
    guess = f' Did you mean "{near[0]}"?' if near else ""
    return HarnessError(f'unknown {kind} "{name}".{guess}\nChoose from: {", ".join(sorted(known))}.')


def some(names: Sequence[str], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def first_line(error: BaseException) -> str:
    """What a library's exception says, short enough to quote."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def located(error: BaseException, file: str | None) -> str:
    """The exception's type and message, with the last line of `file` that it passed through, if any."""
    lines = [frame.lineno for frame in extract_tb(error.__traceback__) if frame.filename == file]
    place = f" at {Path(file).name}, line {lines[-1]}" if file and lines else ""
    return f"{type(error).__name__}{place}: {first_line(error).rstrip('.')}"
