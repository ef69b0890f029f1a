"""The reaper is a small process that kills given processes when the one that started it has died."""

import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import psutil


@contextmanager
def kill_afterwards(processes: Iterable[psutil.Process]) -> Iterator[None]:
    """Kill the processes when the block ends, or when this process is killed inside it."""
    command = [sys.executable, "-P", __file__, *(str(process.pid) for process in processes)]
    # In a session of its own, the reaper gets no Ctrl-C from the terminal.
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
        yield


def _reap(pids: list[str]) -> None:
    # psutil refuses to kill a later process that has the same id.
    processes = [process for process in psutil.process_iter() if str(process.pid) in pids]
    sys.stdin.read()  # This returns once the other end of the pipe is closed, in whatever way.
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


if __name__ == "__main__":
    _reap(sys.argv[1:])
