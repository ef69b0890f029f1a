"""Explains a stored prediction to a reader. `show` and the report's instance browser both use it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from harness.grading.refusals import says_nothing
from harness.plugins.task import Instance
from harness.scoring.records import Graded, Record

# This takes the place of a gate's response in a result that is published without the data's text.
OMITTED = "(not stored)"
_SENTENCES = TypeAdapter(list[tuple[int, int, float]])


class Piece(NamedTuple):
    """Holds a part of a response. `support` is None for text that the gate did not judge."""

    text: str
    support: float | None


def restore_responses(records: Iterable[Record], instances: Mapping[str, Instance]) -> list[Record]:
    """Takes each omitted response from its instance, if that is at hand."""

    def restore(graded: Graded, instance: Instance | None) -> Graded:
        return replace(graded, answer=instance.response) if instance and graded.answer == OMITTED else graded

    return [
        replace(r, modes={m: restore(g, instances.get(r.id)) for m, g in r.modes.items()}) for r in records
    ]


def was_withheld(graded: Graded) -> bool:
    """Says whether the method abstained although it had an answer. A refusal is not an answer."""
    return graded.verdict == "abstained" and (graded.right or not says_nothing(graded.answer))


def split_response(graded: Graded) -> list[Piece]:
    """Cuts a response at the ends of the sentences that a gate judged. The pieces join up to the response.

    The list is empty if no sentence was judged. Where sentences overlap, the least support counts.
    """
    try:
        sentences = _SENTENCES.validate_python(graded.details.get("sentences", []))
    except ValidationError:  # A method may keep something else of its own under that name.
        return []
    if not (sentences and (response := graded.answer)) or response == OMITTED:
        return []
    cuts = {cut for start, end, _ in sentences for cut in (start, end) if 0 < cut < len(response)}
    return [
        Piece(response[a:b], min((s for start, end, s in sentences if start <= a < end), default=None))
        for a, b in pairwise([0, *sorted(cuts), len(response)])
    ]
