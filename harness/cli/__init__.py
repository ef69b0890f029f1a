"""The command line."""

import io
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress

import fire
from tqdm import tqdm

from harness.cli.arguments import parse_flags
from harness.cli.commands import COMMANDS
from harness.cli.help import describe_command, list_commands
from harness.cli.terminal import EscapingStream, escape_controls
from harness.errors import HarnessError, unknown


def main(argv: Sequence[str] | None = None) -> None:
    """Run a command. A fault that the user can mend ends in a message and status 1, not in a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # whose encoding may lack some characters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with _show_notices(), redirect_stdout(EscapingStream(sys.stdout)):
            _dispatch(*(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (HarnessError, OSError) as error:
        if os.environ.get("HARNESS_DEBUG"):
            raise
        if isinstance(error, HarnessError):
            _tell(f"error: {error}")
        else:
            _tell(f"error: {error}\nCheck the path, its permissions and the free space.")
        sys.exit(1)
    except KeyboardInterrupt:
        _tell("\ninterrupted: the same command goes on from here.")
        sys.exit(130)


def _dispatch(name: str = "--help", *arguments: str) -> None:
    if name in ("--help", "-h", "help"):
        print(list_commands(COMMANDS))
    elif name not in COMMANDS:
        raise unknown("command", name, COMMANDS)
    elif {"--help", "-h"} & set(arguments):
        print(describe_command(name, COMMANDS[name]))
    else:
        fire.Fire(COMMANDS[name], parse_flags(name, COMMANDS[name], arguments), name)


@contextmanager
def _show_notices() -> Iterator[None]:
    """Show the library's notices and warnings on standard error, and then leave logging as it was."""
    log = logging.getLogger("harness")
    handlers, propagate, level = log.handlers, log.propagate, log.level
    log.handlers, log.propagate = [_Console()], False
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.handlers, log.propagate = handlers, propagate
        log.setLevel(level)


class _Console(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        mark = "warning: " if record.levelno >= logging.WARNING else ""
        with suppress(OSError):  # A log on a full disk must not stop the work.
            _tell(mark + record.getMessage())


def _tell(message: str) -> None:
    """Print on standard error, clear of the progress bars, which need their own control characters there."""
    tqdm.write(escape_controls(message), sys.stderr)
