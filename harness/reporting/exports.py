"""Exports a comparison as one table for a spreadsheet, which must not run a user's text as a formula."""

import csv
import io

from harness.reporting.comparison import Comparison
from harness.reporting.document import make_printable

_FORMULA_STARTS = ("=", "+", "-", "@")


def render_csv(comparison: Comparison) -> str:
    """Returns a line for each object that `--json` prints, with the interval as `low` and `high`."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for number, row in enumerate(comparison.list_rows()):
        row["low"], row["high"] = row.pop("interval") or (None, None)
        if number == 0:
            writer.writerow(row)
        writer.writerow(_disarm_formula(value) if isinstance(value, str) else value for value in row.values())
    return text.getvalue()


def _disarm_formula(text: str) -> str:
    """A spreadsheet takes what follows an apostrophe for text."""
    line = make_printable(text)
    return f"'{line}" if line.lstrip().startswith(_FORMULA_STARTS) else line
