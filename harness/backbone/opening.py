"""The backends, and which of them a configuration asks for."""

import logging
import os
from collections.abc import Callable
from dataclasses import replace
from typing import NoReturn

from harness.backbone.checkpoint import find
from harness.backbone.requests import Backend, Card
from harness.config import ModelConfig
from harness.errors import HarnessError, require_extra

# Given a backbone's name, it opens a backend, or gives None if the configuration does not ask for it.
Opener = Callable[[str, ModelConfig], Backend | None]

BACKENDS: dict[str, Opener] = {}

log = logging.getLogger(__name__)


def register_backend(name: str) -> Callable[[Opener], Opener]:
    """Add a backend. Those registered later are asked first."""
    return lambda opener: BACKENDS.setdefault(name, opener)


def open_backend(backbone: str, config: ModelConfig) -> Backend:
    """The backend is ready for work, but loads no weights until it is given some."""
    # OpenMP's threads wait by spinning, so long by default that any other busy process slows a run tenfold.
    # It has to be set for the whole process, since OpenMP reads it from there when torch is imported.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    return next(filter(None, (opener(backbone, config) for opener in reversed(BACKENDS.values()))))


@register_backend("local")
def _local(backbone: str, config: ModelConfig) -> Backend:
    checkpoint = find(backbone)
    from harness.backbone.local.backend import LocalBackend

    return LocalBackend(checkpoint, config.device, config.dtype)


@register_backend("cluster")
def _cluster(backbone: str, config: ModelConfig) -> Backend | None:
    if config.workers is None:
        return None
    require_extra("ray", "--workers", "ray")
    from harness.backbone.cluster import RayBackend

    return RayBackend(find(backbone), config.device, config.dtype, config.workers)


@register_backend("server")
def _server(backbone: str, config: ModelConfig) -> Backend | None:
    if config.server is None:
        return None
    require_extra("server", "--server", "aiohttp")
    from harness.backbone.server import open_server

    here = replace(config, server=None)
    backend = open_server(
        config.server, backbone, lambda: open_backend(backbone, here), config.timeout, config.cache
    )
    given = [f"--{flag}" for flag in ("device", "dtype", "workers") if getattr(config, flag)]
    if given and not backend.card.depth:
        log.warning("there are no local weights, so nothing comes of %s", " or ".join(given))
    return backend


class AbsentBackend:
    """The backend of a command that runs no backbone. Its card only says where a second model is to run."""

    def __init__(self, device: str | None = None, dtype: str | None = None) -> None:
        self.card = Card("no backbone", "", "", dtype or "", device or "", 0, None, frozenset())

    def refuse(self, *request: object) -> NoReturn:
        raise HarnessError(
            "the backbone is asked for work, and this command runs none.\n"
            'Give a matcher an option that names a model of its own: backbone: str = "smollm2-360m". '
            "In a method, leave uses_backbone True."
        )

    identify = encode = run = trainable = refuse

    def close(self) -> None:
        pass
