"""Formats what `run --dry-run` prints in the terminal."""

from collections.abc import Mapping, Sequence
from textwrap import fill
from typing import Any

from tabulate import SEPARATING_LINE, tabulate
from tqdm import tqdm

from harness.reporting.runs import add_differences, find_differences, group_by
from harness.reporting.tables import describe_test, describe_variant
from harness.results import Settings

_HEADERS = ["backbone", "method", "tokens read", "written", "trained", "cache", "time"]


def format_estimates(rows: Sequence[Mapping[str, Any]]) -> str:
    """Returns a line for each result that is missing, the totals, and what they assume."""
    if not rows:
        return "Every result is stored, so there is nothing to run."
    body: list[Any] = []
    backbones = group_by(rows, lambda row: row["backbone"])
    for own in backbones:
        body += [[row["backbone"], _name(row, own), *_add_up([row])] for row in own]
        if len(backbones) > 1:
            body.append([own[0]["backbone"], "total", *_add_up(own)])
        body.append(SEPARATING_LINE)
    body.append(["total", f"{len(rows):,} to run", *_add_up(rows)])
    table = tabulate(body, _HEADERS, disable_numparse=True, colalign=["left"] * 2 + ["right"] * 5)
    assumptions = dict.fromkeys(text for row in rows for text in row["assumptions"])
    bullets = (fill(text, 100, initial_indent="- ", subsequent_indent="  ") for text in assumptions)
    return "\n".join([table, "", "Nothing was run. This estimate assumes:", *bullets])


def _name(row: Mapping[str, Any], rows: Sequence[Mapping[str, Any]]) -> str:
    """Names a result by the settings in which it differs from the method's other results."""
    alike = [each for each in rows if each["method"] == row["method"]]
    settings = [Settings.model_validate(each["settings"]) for each in alike]
    descriptions = [[describe_test(s) | {"seed": s.seed}, *describe_variant(s)] for s in settings]
    return add_differences(row["method"], find_differences(descriptions)[alike.index(row)])


def _add_up(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    tokens = (sum(row[f"tokens_{kind}"] for row in rows) for kind in ("read", "written", "trained"))
    size, seconds = sum(row["cache_bytes"] for row in rows), [row["seconds"] for row in rows]
    return [
        *(f"{float(f'{count:.2g}'):,.0f}" for count in tokens),
        tqdm.format_sizeof(size, "B") if size else "0",
        "-" if None in seconds else _format_time(sum(seconds)),
    ]


def _format_time(seconds: float) -> str:
    units = (("days", 86400), ("h", 3600), ("min", 60))
    unit, length = next(((unit, length) for unit, length in units if seconds >= 2 * length), ("s", 1))
    return f"{seconds / length:,.0f} {unit}"
