"""Finds the user's own modules that a module imports, without running any of them."""

import ast
import inspect
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import ModuleType

BUILT_IN_METHODS = "harness.methods."
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).resolve()


def find_own_imports(module: ModuleType) -> dict[str, Path]:
    """Map the name of each of the user's modules that `module` imports, directly or not, to its file.

    Imports inside functions count. The standard library, installed packages and the harness are not the
    user's, but the rest of this module's own package is, wherever it is installed. For a built-in method,
    that package is `harness.methods`.
    """
    file, package = getattr(module, "__file__", None), module.__package__ or ""
    # A plugin may add its folder to `sys.path` only when it is about to import from it.
    beside = [str(Path(file).parent)] if file and not package else []
    waiting = list(_list_held_modules(module))
    waiting += [
        (name, _find_module(name, beside)) for name in (_read_imports(Path(file), package) if file else ())
    ]
    found: dict[str, Path] = {}
    while waiting:
        name, spec = waiting.pop()
        if name in found or name == module.__name__ or not (spec and spec.has_location and spec.origin):
            continue
        if _is_own(name, path := Path(spec.origin).resolve(), package):
            found[name] = path
            inside = name if spec.submodule_search_locations else name.rpartition(".")[0]
            waiting += [(each, _find_module(each, beside)) for each in _read_imports(path, inside)]
    return found


def list_with_parents(name: str) -> list[str]:
    """List the modules that an import of `name` runs: "a.b" gives "a" and "a.b"."""
    parts = name.split(".")
    return [".".join(parts[:end]) for end in range(1, len(parts) + 1)]


def _is_own(name: str, file: Path, package: str) -> bool:
    if f"{package}.".startswith(BUILT_IN_METHODS):
        return name.startswith(BUILT_IN_METHODS)
    top = name.partition(".")[0]
    installed = file.is_relative_to(_STANDARD_LIBRARY) or {"site-packages", "dist-packages"} & set(file.parts)
    return (
        top not in ("harness", "__main__")
        and (top == package.partition(".")[0] or not installed)
        and file.is_file()
    )


def _list_held_modules(module: ModuleType) -> Iterator[tuple[str, ModuleSpec | None]]:
    """List the modules that its globals come from, even if imported by a computed name or by a path."""
    for value in list(vars(module).values()):
        if inspect.isfunction(value) or inspect.isclass(value):
            value = sys.modules.get(value.__module__)
        # A package holds whichever of its modules anyone has imported so far.
        if inspect.ismodule(value) and not value.__name__.startswith(f"{module.__name__}."):
            yield value.__name__, getattr(value, "__spec__", None)


def _read_imports(file: Path, package: str) -> Iterator[str]:
    """List each name in a file's imports that may be a module's. A file that cannot be parsed has none."""
    with suppress(OSError, SyntaxError, ValueError):
        for node in ast.walk(ast.parse(file.read_bytes())):
            for name in _name_imports(node):
                with suppress(ImportError):  # a relative import outside a package
                    yield from list_with_parents(resolve_name(name, package))


def _name_imports(node: ast.AST) -> list[str]:
    match node:
        case ast.Import(names):
            return [alias.name for alias in names]
        case ast.ImportFrom(module, names, level):
            return ["." * level + ".".join(filter(None, (module, alias.name))) for alias in names]
        case ast.Call(
            ast.Name("import_module" | "__import__") | ast.Attribute(attr="import_module"),
            [ast.Constant(str(name)), *_],
        ):
            return [name]
    return []


def _find_module(name: str, beside: list[str]) -> ModuleSpec | None:
    """Find a module as `find_spec` does, but without running the packages above it."""
    if name in sys.modules:
        return getattr(sys.modules[name], "__spec__", None)
    parent, _, last = name.rpartition(".")
    if not parent:
        return find_spec(name) or PathFinder.find_spec(name, beside)
    folders = (spec := _find_module(parent, beside)) and spec.submodule_search_locations
    return PathFinder.find_spec(last, list(folders)) if folders else None
