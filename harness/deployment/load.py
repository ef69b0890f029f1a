"""`load`: open a saved method, on the model of its fit."""

import logging
import math
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from harness.backbone.checkpoint import pin_revision
from harness.backbone.requests import Backend
from harness.backbone.session import Session
from harness.config import GATE, LoadConfig, configured_by
from harness.core.options import get_defaults
from harness.deployment import saved
from harness.deployment.changes import find_edited_plugins, find_other_model, has_new_weights
from harness.deployment.fitted import Fitted
from harness.errors import HarnessError
from harness.pipeline.checked_method import CheckedMethod
from harness.plugins.loading import load_plugins
from harness.plugins.method import METHODS
from harness.plugins.recipes import Recipe
from harness.scoring.records import Threshold

log = logging.getLogger(__name__)


@configured_by(LoadConfig)
def load(config: LoadConfig) -> Fitted:
    """The method that `fit` saved in `folder`, with the backbone, number type and prompt of its fit.

    With no folder it is the built-in gate: `grounded`, with the weights that it ships with.
    `backbone` says where those weights are now; another model is refused. A plugin's method needs its
    `plugin` again, since loading runs no code by itself. `timeout` is the seconds after which a
    call to a `server` fails, its retries included. The rest are the flags of `ask --help`.

        with load("fitted") as fitted:
            print(fitted.ask("Who wrote Emma?", "Emma is a novel by Jane Austen.").answer)
    """
    load_plugins(config.plugin)
    if (folder := config.folder) is None:
        return _load_built_in(config)
    manifest, learned = saved.read(Path(folder).expanduser())
    if manifest.method not in METHODS.all():
        raise HarnessError(
            f'{folder} holds the method "{manifest.method}", which is not registered.\n'
            "Give its file with --plugin, or install its package."
        )
    if manifest.revision == manifest.report.get("server") and not config.server:
        raise HarnessError(f"{folder} was fitted through a server, with no local weights.\nGive --server.")
    recipe = Recipe(METHODS, manifest.method, manifest.options)
    method = recipe.make()
    vars(method).update(learned)
    if manifest.dtype not in ("unknown", ""):  # as with a server, and with no backbone
        config = replace(config, dtype=config.dtype or manifest.dtype)
    name = manifest.backbone and (config.backbone or pin_revision(manifest.backbone, manifest.revision))
    with ExitStack() as unless_refused:
        session = unless_refused.enter_context(Session(config, name, manifest.prompt))
        lm = session.lm(recipe.name)
        if models := find_other_model(manifest, lm.card):
            raise HarnessError(
                f"{folder} was fitted on {models[0]}, and {models[1]} is another model.\n"
                "Point --backbone or --server at the model of the fit, or fit again."
            )
        threshold = _read_threshold(manifest, folder, session.backend)
        CheckedMethod(recipe, lm, method).require()
        unless_refused.pop_all()
    keys = manifest.report.keys() & {"coverage", "confidence_quantiles", "confidence_count"}
    return Fitted(session, recipe, method, threshold, **{key: manifest.report[key] for key in keys})


def _load_built_in(config: LoadConfig) -> Fitted:
    recipe = Recipe(METHODS, GATE, get_defaults(METHODS.get(GATE)))
    with ExitStack() as unless_refused:
        session = unless_refused.enter_context(Session(config))
        method = CheckedMethod(recipe, session.lm(recipe.name))
        method.fit([], [])
        unless_refused.pop_all()
    log.info("this is the built-in gate, which promises no risk: for a promise, run label and fit")
    return Fitted(session, recipe, method.instance, Threshold(method.tau))


def _read_threshold(manifest: saved.Manifest, folder: str | Path, backend: Backend) -> Threshold:
    """The fit's threshold, with a warning if it is no longer to be trusted, or lets nothing through."""
    changes = [f"the code of {name}" for name in find_edited_plugins(manifest)]
    if has_new_weights(manifest, backend):
        changes.append("the model on the server")
    if changes:
        loss = "its guarantee of risk no longer holds" if manifest.guaranteed else "its answers may differ"
        for change in changes:
            log.warning("%s has changed since %s was fitted, so %s: fit it again", change, folder, loss)
    if manifest.tau is None and manifest.guaranteed:
        log.warning("%s", manifest.report["guarantee"]["explanation"])
    return Threshold(math.inf if manifest.tau is None else manifest.tau, manifest.guaranteed and not changes)
