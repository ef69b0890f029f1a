"""The session of a dry run has a stand-in for every model, and a cache that is thrown away."""

from contextlib import closing
from dataclasses import replace
from functools import cached_property
from tempfile import TemporaryDirectory
from typing import Any, get_args

from harness.backbone.cache import Cache
from harness.backbone.cache.database import FILE
from harness.backbone.classifiers import Classifiers
from harness.backbone.requests import Backend, Capability, Card
from harness.config import EvaluationConfig, ModelConfig
from harness.errors import HarnessError
from harness.pipeline.dry_run.shapes import find_published_shape, read_shape
from harness.pipeline.dry_run.stand_in import StandIn
from harness.pipeline.session import EvaluationSession
from harness.storage import cache_folder


class RehearsalSession(EvaluationSession):
    """`stand_ins` lists those of the backbone and of any second models, as they are opened."""

    def __init__(self, config: EvaluationConfig, backbone: str | None) -> None:
        super().__init__(config, backbone)
        self.stand_ins: list[StandIn] = []
        self._classifiers = Classifiers(self._stand_in_for)
        exists = (cache_folder(config.cache) / FILE).exists()
        self._users_cache = self._opened.enter_context(closing(Cache(config.cache))) if exists else None

    @cached_property
    def cache(self) -> Cache:
        folder = self._opened.enter_context(TemporaryDirectory())
        return self._opened.enter_context(closing(Cache(folder)))

    def _open(self, backbone: str, config: ModelConfig) -> Backend:
        try:
            return self._stand_in_for(backbone, super()._open(backbone, replace(config, workers=None)))
        except HarnessError:
            if config.server or not (shape := find_published_shape(backbone)):
                raise
        from harness.backbone.local.hardware import choose_device, choose_dtype

        device = choose_device(config.device)
        able = frozenset(get_args(Capability))
        card = Card(
            backbone, backbone, "", choose_dtype(config.dtype, device), device, shape.depth, None, able
        )
        self.stand_ins.append(StandIn(card, shape))
        return self.stand_ins[-1]

    def _stand_in_for(self, name: str, real: Any) -> StandIn:
        only_on_a_server = real.card.server and not real.card.depth
        self.stand_ins.append(
            StandIn(real.card, None if only_on_a_server else read_shape(name), real, self._users_cache)
        )
        return self.stand_ins[-1]
