"""A session holds what is open while a command works: the cache, the backbone and any second models."""

from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property
from typing import Self

from harness.backbone.answer_prompt import PLAIN, AnswerPrompt
from harness.backbone.backbone import Backbone
from harness.backbone.cache import Cache
from harness.backbone.classifiers import Classifiers
from harness.backbone.cost import Meter
from harness.backbone.opening import AbsentBackend, open_backend
from harness.backbone.requests import Backend
from harness.config import ModelConfig
from harness.core.query import Query

# These many tokens are kept free beside a context, for any method's demonstrations and reply.
_RESERVE = 1536


class Session:
    """Each part is opened when it is first used, and all are closed at the end of a `with` block.

    `backbone` is an alias, a hub id or a folder. It is None where no answer is to be generated.
    """

    def __init__(
        self, config: ModelConfig, backbone: str | None = None, prompt: AnswerPrompt = PLAIN
    ) -> None:
        self.backbone, self.prompt, self._config = backbone, prompt, config
        self._opened, self._classifiers = ExitStack(), Classifiers()
        self._second_backends: dict[str, Backend] = {}

    @cached_property
    def cache(self) -> Cache:
        cache = Cache(self._config.cache, self._config.cache_size, self._config.cache_in_memory)
        return self._opened.enter_context(closing(cache))

    @cached_property
    def backend(self) -> Backend:
        if self.backbone is None:
            return AbsentBackend(self._config.device, self._config.dtype)
        return self._opened.enter_context(closing(self._open(self.backbone, self._config)))

    def lm(self, user: str = "", meter: Meter | None = None) -> Backbone:
        """The backbone. `user` is named in its progress bars and errors, and `meter` counts its work."""
        cache = self.cache  # The cache is opened first, since it is the quicker to fail.
        return Backbone(self.backend, cache, user, meter, (), self.prompt, self._classifiers)

    def second_lm(self, backbone: str, server: str | None, user: str, meter: Meter) -> Backbone:
        """Another language model, such as a matcher's own. It uses `--server` if the backbone does not."""
        if backbone not in self._second_backends:
            config = replace(self._config, server=server or (None if self.backbone else self._config.server))
            self._second_backends[backbone] = self._opened.enter_context(
                closing(self._open(backbone, config))
            )
        backend = self._second_backends[backbone]
        meter.used.add(backend.card.pinned_name)
        return Backbone(backend, self.cache, user, meter, classifiers=self._classifiers)

    def is_too_long(self, query: Query) -> bool:
        """Whether the query leaves some method too little of the backbone's window."""
        if (window := self.backend.card.window) is None:
            return False
        query = Query(query.question, [*query.passages, query.response or ""])
        return len(self.backend.encode(self.prompt.ask("ck", query))) > window - min(_RESERVE, window // 2)

    def close(self) -> None:
        self._classifiers.close()
        self._opened.close()

    def _open(self, backbone: str, config: ModelConfig) -> Backend:
        return open_backend(backbone, config)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
