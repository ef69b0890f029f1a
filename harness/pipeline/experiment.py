"""An experiment file describes several runs in TOML. Its keys are the flags of `run`."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import reduce
from itertools import islice, product
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

from harness.config import RunConfig
from harness.core.flags import parse_value, split_list
from harness.core.options import get_defaults
from harness.errors import HarnessError, first_line, unknown
from harness.plugins.loading import load_plugins
from harness.plugins.method import METHODS, ORACLE
from harness.plugins.recipes import parse_assignments

T = TypeVar("T")

MOST_RUNS = 1000

_COMMAND_LINE_ONLY = ("config", "dry_run", "json")
_KINDS: dict[str, Any] = {f.name: f.type for f in fields(RunConfig) if f.name not in _COMMAND_LINE_ONLY}


@dataclass(frozen=True)
class _Layer:
    """A layer holds what one place sets: the file's top level, a [[run]], a sweep or the command line.

    `options` are those of `--set`, each under its own key, such as "cad.alpha" or "tau".
    """

    flags: Mapping[str, Any] = field(default_factory=dict)
    options: Mapping[str, object] = field(default_factory=dict)

    def under(self, later: "_Layer") -> "_Layer":
        """The later layer wins. Its "tau" replaces an earlier "saber.tau" too."""
        kept = {key: v for key, v in self.options.items() if key.rpartition(".")[2] not in later.options}
        return _Layer({**self.flags, **later.flags}, {**kept, **later.options})

    def list_options(self) -> list[str]:
        """List the keys of the options that the layer sets or tunes."""
        return [*self.options, *map(_name_option, split_list(self.flags.get("tune", ())))]


def list_runs(given: Mapping[str, Any]) -> list[RunConfig]:
    """Return the runs that these flags ask for: those of the file under "config", or else just one."""
    # The command line passes these two even where they were not typed.
    given = {key: value for key, value in given.items() if key not in ("method", "task") or value != ()}
    if given.get("config") is None:
        return [_make_config(given)]
    try:
        return _expand(_read_toml(Path(given["config"]).expanduser()), _make_layer(given))
    except HarnessError as error:
        raise HarnessError(f"{given['config']}: {error}") from error


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise HarnessError(f"{error.strerror}.\nGive --config the path of a TOML file.") from error
    except (ValueError, RecursionError) as error:
        raise HarnessError(
            f"it is not TOML: {first_line(error)}.\nSave it as UTF-8, with text in quotation marks."
        ) from error


def _expand(content: dict[str, Any], command_line: _Layer) -> list[RunConfig]:
    tables = content.pop("run", None) or [{}]
    if not (isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
        raise HarnessError("run is not a list of tables.\nStart each run with [[run]], in double brackets.")
    tops, owns = _read_table(content, "run"), list(map(_read_table, tables))
    written = _limit(top.under(own) for layers in owns for top, own in product(tops, layers))
    runs = [run.under(command_line) for run in written]
    load_plugins([file for run in runs for file in split_list(run.flags.get("plugin", ()))])

    # An option may be set for runs that lack its method, but one of the runs that it reaches must have it.
    for layers in owns:
        reached = [top.under(own) for top, own in product(tops, layers)]
        _check_options(layers, [*reached, command_line])
    _check_options(tops, [*written, command_line])
    _check_options([command_line], runs)
    return [_make_config(_keep_own_options(run)) for run in runs]


def _read_table(table: Mapping[str, Any], *also: str) -> list[_Layer]:
    """Return a layer for each combination of the table's sweep."""
    flags = {key.replace("-", "_"): value for key, value in table.items()}
    sweep = flags.pop("sweep", {})
    for key in (key for key in flags if key not in _KINDS):
        if key in _COMMAND_LINE_ONLY:
            raise HarnessError(f"{key} is no key of a file.\nGive --{key.replace('_', '-')} as a flag.")
        if "." in key or key.replace("_", "-") in METHODS.all():
            raise HarnessError(f'{key} is no flag.\nSet an option with set = {{ "cad.alpha" = 0.5 }}.')
        raise unknown("key", key, [*_KINDS, "sweep", *also])
    if not isinstance(sweep, dict):
        raise HarnessError('sweep is not a table.\nWrite it as sweep = { "cad.alpha" = [0.5, 1.0] }.')
    base = _make_layer({key: _parse_flag(key, value) for key, value in flags.items()})
    axes = []
    for key, values in _flatten(sweep):
        if not (isinstance(values, list) and values):
            raise HarnessError(f"the sweep of {key} is no list of values.\nWrite them in [square brackets].")
        flag = key.replace("-", "_") if key.replace("-", "_") in _KINDS else None
        axes.append(
            [_make_layer({flag: _parse_flag(flag, v)} if flag else {"set": {key: v}}) for v in values]
        )
    return _limit(reduce(_Layer.under, combination, base) for combination in product(*axes))


def _parse_flag(key: str, value: Any) -> Any:
    """Check a value as the command line would. A list is for the flags that take a comma list."""
    kind = _KINDS[key]
    if key == "set" and isinstance(value, dict):
        return dict(_flatten(value))
    takes_list = any(get_origin(each) is Sequence for each in get_args(kind))
    items = value if takes_list and isinstance(value, list) else [value]
    if any(isinstance(item, list | dict) for item in items):
        raise HarnessError(
            f"{key} cannot be {value}.\nWrite it as you would after --{key.replace('_', '-')}. "
            "To try several values, list them under [sweep]."
        )
    parsed = [parse_value(str(item), kind, key) for item in items]
    return parsed if isinstance(value, list) else parsed[0]


def _flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads an unquoted cad.alpha as a table inside a table. It means the same as "cad.alpha"."""
    for key, value in table.items():
        yield from _flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


def _make_layer(flags: Mapping[str, Any]) -> _Layer:
    options = {".".join(filter(None, key)): v for key, v in parse_assignments(flags.get("set", "")).items()}
    return _Layer({key: value for key, value in flags.items() if key != "set"}, options)


def _limit(runs: Iterator[T]) -> list[T]:
    if len(listed := list(islice(runs, MOST_RUNS + 1))) > MOST_RUNS:
        raise HarnessError(f"it makes more than {MOST_RUNS:,} runs.\nSweep fewer values, or divide the file.")
    return listed


def _list_known_options(layer: _Layer) -> set[str]:
    """List each option of the layer's methods, with and without the method's name."""
    named = split_list(layer.flags.get("method", ()))
    methods = (
        METHODS.all() if "all" in named else {name: METHODS.get(name) for name in named if name != ORACLE}
    )
    return {key for name, cls in methods.items() for o in get_defaults(cls) for key in (o, f"{name}.{o}")}


def _name_option(tuned: str) -> str:
    """Return the key of an item of --tune: "cad.alpha=0.5:1" gives "cad.alpha"."""
    owner, dot, option = tuned.partition("=")[0].rpartition(".")
    return owner + dot + option.replace("-", "_")


def _check_options(layers: Sequence[_Layer], runs: Sequence[_Layer]) -> None:
    """Fail if one of the layers names an option that none of the runs' methods has."""
    known = set().union(*map(_list_known_options, runs))
    for key in (key for layer in layers for key in layer.list_options() if key not in known):
        owner = key.rpartition(".")[0]
        if owner in METHODS.all() and f"{owner}.tau" not in known:
            raise HarnessError(
                f"{key} is set where the method {owner} is not run.\nAdd it, or leave that out."
            )
        if owner != "matcher":
            raise unknown("key", key, [each for each in (*known, *_KINDS) if ("." in each) == bool(owner)])


def _keep_own_options(run: _Layer) -> dict[str, Any]:
    """Return the run's flags, without the options that are meant for the methods of other runs."""
    known = _list_known_options(run)
    options = {key: value for key, value in run.options.items() if key in known or key.startswith("matcher.")}
    tune = [item for item in split_list(run.flags.get("tune", ())) if _name_option(item) in known]
    return {**run.flags, "set": options, "tune": tune}


def _make_config(flags: Mapping[str, Any]) -> RunConfig:
    if missing := [f"--{name}" for name in ("method", "task") if name not in flags]:
        raise HarnessError(
            f"run needs {' and '.join(missing)}.\n"
            "Give a flag, or a key in an experiment file for --config. See `run --help`."
        )
    return RunConfig(**flags)
