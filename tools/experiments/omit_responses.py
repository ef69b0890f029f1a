"""Take the responses out of the gates' stored results, so that the results can be published.

    python -m tools.experiments.omit_responses [FOLDER]

A gate's result holds each response that it judged. Those are the data set's own text, under its own terms.
No figure changes, and `show` and `report` read the responses from the data instead.
"""

from dataclasses import replace
from pathlib import Path

import fire

from harness import HarnessError, is_refusal
from harness.reporting.decisions import OMITTED
from harness.results import read, write
from harness.scoring.records import Graded


def omit_responses(folder: str = "results") -> None:
    """Rewrite each result of a gate in this folder that still holds its responses."""
    for result in read(Path(folder)):
        records = [
            replace(r, modes={m: _omit(graded) for m, graded in r.modes.items()}) for r in result.records
        ]
        if result.judges_responses and records != result.records:
            print(write(result.model_copy(update={"records": records}), Path(folder)))


def _omit(graded: Graded) -> Graded:
    """A refusal becomes no answer, since no threshold may let it through."""
    return replace(graded, answer=None if graded.answer is None or is_refusal(graded.answer) else OMITTED)


if __name__ == "__main__":
    try:
        fire.Fire(omit_responses)
    except HarnessError as error:
        raise SystemExit(f"error: {error}") from error
