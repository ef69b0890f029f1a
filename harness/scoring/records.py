"""A record holds what a method answered on one instance, and how that answer was graded."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

from pydantic import Field

from harness.grading.refusals import is_refusal
from harness.scoring.outcomes import Cell, Mode, Outcome, Verdict

# The metrics that are fixed by construction: for always taking one path, and for the oracle.
PATH_EXACT = ("cf", "kf", "mfs")
ORACLE_EXACT = (*PATH_EXACT, "r_c", "f1")


@dataclass(frozen=True)
class Graded:
    """Holds a graded prediction in one mode. `right` and `misled` describe the answer even if it was
    withheld.

    `misled` says that the answer repeats a misleading passage's own, and is None where that is not known.
    `copied` says that the answer is wrong, and repeats the answer of a demonstration in the prompt.
    """

    answer: str | None
    right: bool
    verdict: Verdict
    confidence: float | None = None
    source: str | None = None
    details: Mapping[str, Any] = field(default_factory=dict)
    misled: Annotated[bool | None, Field(exclude_if=lambda misled: misled is None)] = None
    copied: Annotated[bool, Field(exclude_if=lambda copied: not copied)] = False


@dataclass(frozen=True)
class Record:
    """Holds one instance under one method. `question` is a hash: results hold none of a benchmark's text.

    A method that checks another system's responses has no PK or CK answer, and so no cell.
    """

    id: str
    task: str
    question: str
    cell: Cell | None
    pk_answer: str | None
    ck_answer: str | None
    modes: Mapping[Mode, Graded] = field(default_factory=dict)

    def outcome(self, mode: Mode) -> Outcome:
        return Outcome(self.question, self.cell, self.modes[mode].verdict)


@dataclass(frozen=True)
class Threshold:
    """Decides when to abstain. Under a guaranteed risk, an answer with no confidence is withheld too.

    An infinite `tau` never answers.
    """

    tau: float = 0.0
    guaranteed: bool = False

    def withholds(self, answer: str | None, confidence: float | None) -> bool:
        return answer is None or not self.is_met_by(confidence) or is_refusal(answer)

    def is_met_by(self, confidence: float | None) -> bool:
        return self.tau != math.inf and (
            not self.guaranteed if confidence is None else confidence >= self.tau
        )


def apply_oracle(record: Record, modes: Iterable[Mode]) -> Record:
    """Returns the record of the best possible choice: take a right path if there is one, or else abstain."""
    side, answer = ("pk", record.pk_answer) if record.cell == "C10" else ("ck", record.ck_answer)
    best = (
        Graded(None, False, "abstained")
        if record.cell == "C00"
        else Graded(answer, True, "right", None, side)
    )
    return replace(record, modes=dict.fromkeys(modes, best))
