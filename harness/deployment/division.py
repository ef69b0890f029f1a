"""Decides which rows `fit` learns from, and which it keeps back to check the fitted method on."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import Literal

from harness.config import CALIBRATION_SHARE, FitConfig, select_data
from harness.core.flags import split_list
from harness.data.labels import advise_labelling, is_reviewed, list_labelled
from harness.data.load import Loaded, load_instances
from harness.data.splits import Instances, hash_question, hold_out
from harness.deployment.draw import hash_text, shuffle_rows
from harness.deployment.sheet import read_sample
from harness.errors import HarnessError, Lacking
from harness.pipeline.planning import Needs

# These many rows tell the share of answers shown to within 5 points.
_ENOUGH_TO_TRY = 500
# Once the risk allows this many errors among them, more questions hardly raise what can be promised.
_ENOUGH_ERRORS = 100
_USUAL_RISK = 0.1
# A frequent question has more than this many times the rows of the median question.
_FREQUENT = 10


@dataclass(frozen=True)
class Division:
    """The method learns from the rows in `learn`, and is tried on those in `check`, a random sample.

    Where `check` is None, the method is cross-fitted instead. `labels` says what kind the rows have: every
    row was "reviewed", a sample was "drawn" by `label`, they are "partial" or volunteered, or there are none.
    `count` is their number, and `share` is the part of them that a promise would rest on.
    """

    data: Loaded
    learn: Instances
    check: Instances | None
    labels: Literal["reviewed", "drawn", "partial", "none"]
    count: int = 0
    share: float = 1


def divide_rows(config: FitConfig, needs: Needs) -> Division:
    """Loads the task and divides it. Labels that cannot do what the flags ask for are refused."""
    wanted = select_data(config, split_list(config.task), responses=needs.responses)
    if not needs.responses:
        if config.labels:
            raise HarnessError(
                f"{needs.name} writes its own answer, so it cannot use a sheet of labelled responses.\n"
                "Leave out --labels, or fit a gate."
            )
        try:
            return _divide_reviewed(load_instances(wanted), config, needs)
        except HarnessError:
            if needs.labels:
                raise
        data = load_instances(replace(wanted, labels="optional"))
        return Division(data, data.instances, None, "none")
    if config.max_risk is not None and not config.labels:
        return _divide_reviewed(load_instances(wanted), config, needs)
    data = load_instances(replace(wanted, labels="optional"))
    if config.labels:
        return _divide_drawn(data, Path(config.labels).expanduser(), config, needs)
    divide = _divide_reviewed if all(map(is_reviewed, data.instances)) else _divide_partial
    return divide(data, config, needs)


def keep_back(rows: Instances, share: float, seed: int) -> tuple[Instances, Instances]:
    """Returns the rows to learn from, and the `share` of them that a promise rests on.

    Questions stay whole. But a log's frequent question is divided by row, or the promise could overlook it.
    """
    asked = Counter(hash_question(row.question) for row in rows)
    most = _FREQUENT * median(asked.values())
    frequent = {row.id: row for row in rows if row.response and asked[hash_question(row.question)] > most}
    learn, kept = hold_out([row for row in rows if row.id not in frequent], share, seed, "calibration")
    shuffled, count = shuffle_rows(list(frequent.values()), seed), round(share * len(frequent))
    return (*learn, *shuffled[count:]), (*kept, *shuffled[:count])


def _divide_reviewed(data: Loaded, config: FitConfig, needs: Needs) -> Division:
    rows = data.instances
    count = len({hash_question(row.question) for row in rows})
    share = _choose_share(count, config, needs)
    check: Instances | None
    if config.max_risk is not None:
        learn, check = keep_back(rows, share, config.seed)
    elif needs.training or needs.tunes_tau:
        learn, check = rows, None
    else:
        learn, check = (), tuple(shuffle_rows(rows, config.seed)[:_ENOUGH_TO_TRY])
    return Division(data, learn, check, "reviewed", count, share)


def _divide_drawn(data: Loaded, sheet: Path, config: FitConfig, needs: Needs) -> Division:
    """The sample is divided by row, so a question that is often asked weighs as much in both parts."""
    sample = read_sample(sheet, data.instances)
    count = len({hash_text(row) for row in sample if row.label})
    # To adjust a gate would move rows that have no label to the top, where they count as wrong.
    stays = not (needs.examples or config.calibration_share or all(map(is_reviewed, sample)))
    share = 1 if stays else _choose_share(count, config, needs)
    kept = round(share * len(sample))
    learn = [row for row in sample[kept:] if row.label]
    if needs.examples:
        sampled = {row.id for row in sample}
        learn += [row for row in data.instances if row.label and row.id not in sampled]
    return Division(data, tuple(learn), tuple(sample[:kept]), "drawn", count, share)


def _divide_partial(data: Loaded, config: FitConfig, needs: Needs) -> Division:
    labelled, rows = list_labelled(data.instances), shuffle_rows(data.instances, config.seed)
    if not labelled and needs.labels:
        raise Lacking(
            f"{needs.name} needs labels, and no row says whether its response is right.\n"
            + advise_labelling(Path(split_list(config.task)[0]).name)
        )
    learn = labelled or (rows if needs.examples else [])
    size = round(CALIBRATION_SHARE * len(rows)) if learn and needs.training else len(rows)
    check = tuple(rows[: min(size, _ENOUGH_TO_TRY)])
    checked = {row.id for row in check} if needs.training else set()
    learn = [row for row in learn if row.id not in checked]
    return Division(data, tuple(learn), check, "partial" if labelled else "none", len(labelled))


def _choose_share(labels: int, config: FitConfig, needs: Needs) -> float:
    """The promise gets the labels that it can use, and leaves the method those that it cannot do without."""
    if not needs.training:
        return 1
    if config.calibration_share:
        return config.calibration_share
    # A gate has a handful of weights to learn, and a method that writes its own answers has many.
    most = 1 if not needs.examples else 0.7 if needs.responses else 0.5
    enough = _ENOUGH_ERRORS / (config.max_risk or _USUAL_RISK)
    return min(max(enough / labels, CALIBRATION_SHARE), most)
