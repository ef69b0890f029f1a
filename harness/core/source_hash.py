"""Hashes a plugin's code, to tell one version of it from another."""

import inspect
import sys
from functools import cache
from pathlib import Path
from types import CodeType

from harness.core.options import Options
from harness.core.own_modules import BUILT_IN_METHODS, find_own_imports
from harness.storage import digest

# A plugin's file runs as a module whose name starts so.
MODULE_PREFIX = "harness_plugin_"


@cache
def hash_source(cls: type[Options]) -> str | None:
    """Hash the files that define a class and its bases, and the user's modules that those files import.

    The files count as they were when the class was first seen. A built-in class has None.
    """
    if not (classes := _list_own_classes(cls)):
        return None
    modules = [module for each in classes if (module := sys.modules.get(each.__module__))]
    files = {file for module in modules for file in find_own_imports(module).values()}
    sources = _read_sources(cls)
    imported = sorted((file.name, file.read_text("latin-1")) for file in files)
    return digest(sources, *(each for each in imported if each[1] not in sources))[:16]


@cache
def hash_built_in(cls: type[Options]) -> str | None:
    """Hash a method's file in `methods/`, the files there that it imports, and the weights beside them.

    A plugin has None.
    """
    if not cls.__module__.startswith(BUILT_IN_METHODS):
        return None
    files = [Path(inspect.getfile(cls)), *find_own_imports(sys.modules[cls.__module__]).values()]
    files += {weights for file in files for weights in file.parent.glob("*.json")}
    return digest(sorted(file.read_text("latin-1") for file in files))[:16]


def hash_without_imports(cls: type[Options]) -> str:
    """Hash only the files that define a class and its bases. Fitted methods of version 0.2.0 hold this."""
    return digest(_read_sources(cls))[:16]


@cache
def _read_sources(cls: type[Options]) -> list[str]:
    return sorted(set(map(_read_source, _list_own_classes(cls))))


def _list_own_classes(cls: type[Options]) -> list[type]:
    return [c for c in cls.__mro__ if issubclass(c, Options) and not c.__module__.startswith("harness.")]


def _read_source(cls: type) -> str:
    try:
        # A script also holds the calls that use its class, and editing those changes nothing of the class.
        if cls.__module__ == "__main__":
            return inspect.getsource(cls)
        return Path(inspect.getfile(cls)).read_text("latin-1")
    except (OSError, TypeError):  # as for a class typed at a prompt
        return repr(
            [_describe_bytecode(each.__code__) for each in vars(cls).values() if inspect.isfunction(each)]
        )


def _describe_bytecode(code: CodeType) -> object:
    constants = [_describe_bytecode(each) if isinstance(each, CodeType) else each for each in code.co_consts]
    return code.co_code, code.co_names, constants
