"""`label`: draw rows of a log for a person to label."""

import logging
from collections.abc import Sequence
from pathlib import Path

from harness.config import FitConfig, LabelConfig, configured_by, pick_fields, select_data
from harness.data.load import Loaded, load_instances
from harness.deployment.draw import draw_rows, hash_text
from harness.deployment.sheet import read_verdicts, write_sheet
from harness.deployment.trial import try_rows
from harness.errors import HarnessError
from harness.grading.refusals import says_nothing
from harness.pipeline.checked_method import CheckedMethod
from harness.pipeline.planning import Needs, choose_method
from harness.pipeline.session import EvaluationSession
from harness.plugins.method import Method
from harness.plugins.recipes import Recipe
from harness.plugins.task import Instance
from harness.scoring.records import Threshold
from harness.storage import check_writable

log = logging.getLogger(__name__)


@configured_by(LabelConfig)
def label(config: LabelConfig) -> None:
    """Draw rows of a log at random, and write a sheet on which a person says which responses are right."""
    settings, out = FitConfig(**pick_fields(config, FitConfig)), Path(config.out).expanduser()
    needs = Needs(recipe := choose_method(settings))
    if not needs.responses:
        raise HarnessError(
            f"{recipe.name} writes its own answer, so it needs no sheet of labelled responses.\n"
            "Give --method a gate, or leave it out."
        )
    if out.exists():
        raise HarnessError(f"{out} exists, and may hold labels.\nChoose another --out.")
    check_writable(out.parent)
    known = read_verdicts(Path(config.labels).expanduser()) if config.labels else {}
    data = load_instances(select_data(config, [config.task], responses=True, labels="optional"))
    needs.check([row.query for row in data.instances], [row.id for row in data.instances])
    share = 1 if needs.examples else config.share

    def rate(rows: Sequence[Instance]) -> list[float | None]:
        if share == 1:
            return [None if says_nothing(row.response) else 1 for row in rows]
        return _rate_rows(settings, recipe, data, rows)

    draw, listed = draw_rows(data.instances, config.count, share, config.seed, rate)
    if not listed:
        raise HarnessError(
            f"{recipe.name} would show none of the {draw.sampled:,} responses that were drawn.\n"
            "Run `check` to see whether the right columns are read."
        )
    write_sheet(out, draw, listed, known)
    chosen = "their responses" if share == 1 else f"the {draw.listed:,} that {recipe.name} is surest of"
    log.info("%s", f"drew {draw.sampled:,} of {draw.logged:,} rows at random; {out} lists {chosen}")
    if draw.listed < config.count:
        log.info("%s", f"the sample has only {draw.listed:,} different responses that the gate could show")
    if share < 1 and draw.logged < (needed := round(config.count / share)):
        log.info(
            "%s",
            "the log is short, so the sheet also lists rows in which the gate has little confidence. Labels "
            f"on such rows seldom help. To waste none, let the log grow to {needed:,} rows and draw again",
        )
    log.info(
        "%s",
        f"rows to label: {sum(hash_text(row) not in known for row in listed):,}. Write yes or no in the "
        f'column "correct" of each, and then give the sheet to fit as --labels',
    )


def _rate_rows(
    settings: FitConfig, recipe: Recipe[Method], data: Loaded, rows: Sequence[Instance]
) -> list[float | None]:
    """The confidence of each row by the gate as it comes, or None where no threshold would show the row."""
    with EvaluationSession(settings, Needs(recipe).choose_backbone(settings.backbone)) as session:
        method = CheckedMethod(recipe, session.lm(recipe.name))
        method.require()
        if method.learns:
            method.fit([], [])
        attempts = try_rows(session, method, rows, data.judged)
    return [each.prediction.confidence if each.is_answered(Threshold()) else None for each in attempts]
