"""Opening the fitted methods that earlier versions saved."""

import logging
from typing import Any

from harness.backbone.answer_prompt import PLAIN

log = logging.getLogger(__name__)

# Before format 3, these names meant gates that judge a response as a whole, mostly by its words.
_RENAMED_GATES = {"grounded": "word-overlap", "verify": "likelihood"}


def upgrade(stored: dict[str, Any]) -> dict[str, Any]:
    """The content of `method.json` in the current format, such that the method answers as it did."""
    if stored["format"] < 2:
        stored = stored | {"prompt": PLAIN}
    if stored["format"] < 3 and (name := _RENAMED_GATES.get(stored["method"])):
        log.warning(
            "this gate is of an earlier version, and opens as %s, which can miss a negation or a changed "
            "number. Fitting %s again gives a safer gate",
            name,
            stored["method"],
        )
        stored = stored | {"method": name, "options": stored["options"] | {"raw_response": True}}
    return stored
