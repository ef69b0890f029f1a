"""`serve`: answer over HTTP with a saved method."""

import logging
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from harness.backbone.cache.database import FILE
from harness.backbone.cache.eviction import parse_size
from harness.config import LoadConfig, ServeConfig, configured_by, pick_fields
from harness.deployment.fitted import Fitted
from harness.deployment.load import load
from harness.errors import HarnessError, require_extra

CACHE_SIZE = "256MB"

log = logging.getLogger(__name__)


@configured_by(ServeConfig)
def serve(config: ServeConfig) -> None:
    """Answer over HTTP with a gate or another saved method, until SIGTERM or Ctrl-C."""
    require_extra("serve", "serve", "fastapi", "httpx2", "uvicorn", "prometheus_client")
    from harness.deployment.service.admission import read_key
    from harness.deployment.service.app import Service
    from harness.deployment.service.listening import listen

    key = read_key(config.host)
    with TemporaryDirectory(prefix="harness-serve-") as own_cache:
        cache = Path(config.cache or own_cache).expanduser()
        flags = pick_fields(config, LoadConfig) | {
            "cache": cache,
            "cache_size": config.cache_size or _choose_cache_size(cache),
            "cache_in_memory": not (config.cache or config.cache_size),  # so a full disk stops no answer
            "timeout": config.patience,
        }
        service = Service(partial(_load, config, flags), config, key)
        with closing(service.decider):
            listen(service, config.host, config.port)


def _load(config: ServeConfig, flags: dict[str, Any]) -> Fitted:
    """Load the method, and refuse any flag that it would ignore."""
    with ExitStack() as unless_refused:
        fitted = unless_refused.enter_context(load(**flags))
        if config.server and not fitted.uses_backbone:
            raise HarnessError(
                f"--server runs a method's backbone, and {fitted.name} has none.\n"
                "To put the gate in front of that server, give its URL as --upstream."
            )
        for flag in ("upstream", "record", "shadow"):
            if getattr(config, flag) and not fitted.judges_responses:
                raise HarnessError(
                    f"--{flag} needs a gate that judges responses, and {fitted.name} writes its own answer.\n"
                    "Serve a gate such as grounded, or leave the flag out."
                )
        if config.record:
            log.info("decisions go to %s, as those of the gate %s", config.record, fitted.identity)
        unless_refused.pop_all()
    return fitted


def _choose_cache_size(cache: Path) -> str:
    """The default size. A larger cache is refused and not cut, since it may hold hours of runs' work."""
    if (cache / FILE).is_file() and (cache / FILE).stat().st_size > parse_size(CACHE_SIZE):
        raise HarnessError(
            f"the cache in {cache} holds more than the {CACHE_SIZE} that a service keeps.\n"
            "Say how much of it to keep with --cache-size, or leave --cache out."
        )
    return CACHE_SIZE
