"""Asking a second model, a sequence classifier, through the same cache and meter as the backbone."""

import logging
import math
from collections.abc import Callable, Sequence
from typing import Any

from harness.backbone.cache import Cache
from harness.backbone.checkpoint import find
from harness.backbone.cost import Meter
from harness.backbone.dispatch import Dispatcher
from harness.backbone.requests import Card, Classify, Prompt
from harness.errors import HarnessError, Outage

log = logging.getLogger(__name__)


class Classifiers:
    """The classifiers that a session has loaded, by the names that they were asked for by.

    `wrap` is given each one's name and backend, and returns the backend to use. A dry run gives a stand-in.
    """

    def __init__(self, wrap: Callable[[str, Any], Any] = lambda name, backend: backend) -> None:
        self._wrap = wrap
        self._opened: dict[str, Any] = {}

    def classify(
        self,
        model: str,
        pairs: Sequence[tuple[str, str]],
        beside: Card,
        cache: Cache,
        meter: Meter,
        stage: str,
    ) -> list[dict[str, float]]:
        """Each pair's label probabilities. The model runs on the device, and in the type, of `beside`."""
        from harness.backbone.local.classifier import ClassifierBackend

        if model not in self._opened:
            dtype = None if beside.dtype in ("", "unknown") else beside.dtype
            try:
                opened = ClassifierBackend(find(model), beside.device or None, dtype)
                self._opened[model] = self._wrap(model, opened)
            except HarnessError as error:  # No pair is at fault.
                raise Outage(str(error)) from error
        backend = self._opened[model]
        meter.used.add(backend.card.pinned_name)
        meter.second_models[model] = backend.card.revision
        calls = [Classify(Prompt(first, chat=False), second) for first, second in pairs]
        responses = [
            response for response, _ in Dispatcher(backend, cache, "", meter, None).serve(calls, stage)
        ]
        if cut := sum(response.cut_off for response in responses):
            log.warning("%d pairs were cut to the %d tokens that %s reads", cut, backend.card.window, model)
        return [dict(zip(backend.labels, map(math.exp, r.logprobs), strict=True)) for r in responses]

    def close(self) -> None:
        self._opened.clear()
