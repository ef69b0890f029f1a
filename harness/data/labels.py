"""Decides which rows of a log can be scored, and whether its labels are a random sample of its traffic."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from harness.errors import Lacking, some
from harness.grading.refusals import says_nothing
from harness.plugins.task import Instance

log = logging.getLogger(__name__)


def list_labelled(rows: Sequence[Instance]) -> list[Instance]:
    """Lists the rows with a label. If only refusals and empty responses lack one, it lists them too."""
    complete = all(row.label or says_nothing(row.response) for row in rows)
    return [row for row in rows if complete or row.label]


def is_reviewed(row: Instance) -> bool:
    """Tells whether the row's verdict is known, and is not one that a customer chose to give."""
    return row.label == "reviewed" or says_nothing(row.response)


def keep_labelled(rows: Sequence[Instance], file: str) -> list[Instance]:
    """Returns the rows that can be scored, and says how many others there are."""
    if not (labelled := list_labelled(rows)):
        raise Lacking(f"no row of {file} says whether its response is right.\n{advise_labelling(file)}")
    if left_out := len(rows) - len(labelled):
        log.warning(
            "%s: left out %s rows with no label. The scores cover the other %s, which may not be typical",
            *(file, f"{left_out:,}", f"{len(labelled):,}"),
        )
    return labelled


def require_reviewed(rows: Sequence[Instance], file: str) -> list[Instance]:
    """Returns the rows, if all have labels on which a risk can be promised. Gold then wins over a thumb."""
    rows = [
        replace(row, correct=None, label="reviewed") if row.label == "volunteered" and row.answers else row
        for row in rows
    ]
    if not (others := [row for row in rows if not is_reviewed(row)]):
        return rows
    if any(row.label for row in others):
        cause = "its labels are feedback that users volunteered, and users do not rate answers at random"
    else:
        cause = f"{len(others):,} of its {len(rows):,} rows have no label ({some([r.id for r in others], 3)})"
    raise Lacking(
        f"no risk can be promised from {file}: {cause}. A promise needs labels on a random sample.\n"
        + advise_labelling(file)
    )


def advise_labelling(file: str) -> str:
    return f"Run `label {file} --out to-label.csv`, fill in that sheet, and give it to fit as --labels."
