"""Code that is not the harness's own: loading it, telling its versions apart, and naming it in its faults."""

import inspect
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, TypeVar

from harness.core.flags import Names, listed
from harness.core.options import Options
from harness.core.registry import REGISTRIES, Registry, loading
from harness.errors import HarnessError, located
from harness.storage import digest

C = TypeVar("C", bound=type[Options])

MODULE_PREFIX = "harness_plugin_"
_loaded: dict[Path, bytes] = {}


def load_plugins(files: Names) -> None:
    """Run each Python file, under a private name so that it shadows no module: once, and after each edit."""
    for file in listed(files):
        path = Path(file).expanduser().resolve()
        if not (path.is_file() and file.endswith(".py")):
            raise HarnessError(
                f"the plugin {file} is not a Python file.\nGive --plugin the path of a .py file."
            )
        if _loaded.get(path) == (source := path.read_bytes()):
            continue
        _loaded.pop(path, None)
        for registry in REGISTRIES:
            registry.discover()
            registry.forget(path)
        module = ModuleType(f"{MODULE_PREFIX}{digest(str(path))[:12]}")
        module.__file__, sys.modules[module.__name__] = str(path), module
        # Not imported, since Python's cached bytecode misses an edit that is made within the second.
        with loading(path):
            exec(compile(source, path, "exec"), vars(module))
        _loaded[path] = source


@cache
def code_of(cls: type[Options]) -> str | None:
    """A hash of the files that define a class and its bases, as first seen. None for a built-in class."""
    own = [c for c in cls.__mro__ if issubclass(c, Options) and not c.__module__.startswith("harness.")]
    return digest(sorted(set(map(_source, own))))[:16] if own else None


def _source(cls: type) -> str:
    try:
        # A script also holds the calls that use its class, and editing those changes nothing of the class.
        if cls.__module__ == "__main__":
            return inspect.getsource(cls)
        return Path(inspect.getfile(cls)).read_text("latin-1")
    except (OSError, TypeError):  # as for a class typed at a prompt
        return repr([_compiled(each.__code__) for each in vars(cls).values() if inspect.isfunction(each)])


def _compiled(code: CodeType) -> object:
    constants = [_compiled(each) if isinstance(each, CodeType) else each for each in code.co_consts]
    return code.co_code, code.co_names, constants


@contextmanager
def blaming(culprit: str) -> Iterator[None]:
    """Turn an exception into an error that names the culprit, such as 'the method "mine"', and its line."""
    try:
        yield
    except HarnessError:
        raise
    except Exception as error:
        # The first frames are this context manager's and its caller's; the next is the culprit's own.
        frames = traceback.extract_tb(error.__traceback__)
        own = frames[2].filename if len(frames) > 2 else None
        raise broken(culprit, f"raised {located(error, own)}") from error


def broken(culprit: str, cause: str) -> HarnessError:
    return HarnessError(f"{culprit} {cause}.\nMend it, or run without it.")


def register_class(registry: Registry[Any], base: Any, name: str, cls: C) -> C:
    """Add a subclass of `base` that defines all that it must."""
    if not (isinstance(cls, type) and issubclass(cls, base)) or inspect.isabstract(cls):
        fix = f"Subclass {base.__name__}, and define {', '.join(base.__abstractmethods__)}."
        raise HarnessError(f'"{name}" is not a whole {registry.kind}.\n{fix}')
    registry.add(name, cls)
    code_of(cls)  # now, while its file is still the one that ran
    return cls
