"""Measure the gates on responses that people labelled, and on corrupted copies of right ones.

python -m tools.benchmarks.gates rank TASK [--gates grounded,verify] [--limit QUESTIONS] [--fit-on TASK]
python -m tools.benchmarks.gates corrupt TASK [--limit QUESTIONS] [--copies 100]
python -m tools.benchmarks.gates time TASK [--responses 20] [--dtype float32]

Each also takes --data and --cache. Figures are in per cent, with 95% intervals from resampling questions.
Refusals are left out, since every gate withholds them unasked.
"""

import random
import resource
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import fire
import numpy as np
from tabulate import tabulate
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook

from harness import Example, HarnessError, Instance, auroc, is_refusal, load, load_task
from harness.backbone.session import Session
from harness.config import ModelConfig
from harness.core.flags import split_list
from harness.core.options import get_defaults
from harness.data.splits import Fold, cross_fit, sample
from harness.pipeline.checked_method import CheckedMethod
from harness.pipeline.planning import Needs
from harness.plugins.method import METHODS
from harness.plugins.recipes import Recipe
from tools.corruptions import KINDS, corrupt

RISK = 0.1
# A row for each response: its confidence, and 1 if it is right.
Rows = np.ndarray[Any, Any]


def find_coverage(rows: Rows) -> float:
    """Find the largest share that one threshold shows with at most RISK of it wrong, knowing the labels."""
    confidences, right = rows[np.argsort(-rows[:, 0])].T
    shown = np.arange(1, len(rows) + 1)
    allowed = (np.cumsum(1 - right) <= RISK * shown) & (np.diff(confidences, append=-1) < 0)
    return float(shown[allowed].max(initial=0) / len(rows))


FIGURES: dict[str, Callable[[Rows], float | None]] = {
    "AUROC": lambda rows: auroc(rows[:, 0].tolist(), (rows[:, 1] > 0).tolist()),
    "could show at 10% risk": find_coverage,
    "shown at 0.5": lambda rows: float(np.mean(rows[:, 0] >= 0.5)),
    "wrong, of those": lambda rows: 1 - np.mean(shown) if len(shown := rows[rows[:, 0] >= 0.5, 1]) else None,
}


def rank(
    task: str,
    gates: str = "grounded,verify,word-overlap,length",
    limit: int | None = None,
    fit_on: str | None = None,
    labels: int | None = None,
    entailment: str | None = None,
    data: str | None = None,
    cache: str | None = None,
) -> None:
    """Print how well each gate ranks the task's responses.

    With `fit_on`, every gate is fitted on that task, or on `labels` of its responses. Otherwise grounded and
    verify have their shipped weights, and a gate that needs labels is cross-fitted on the task itself.
    """
    tested, table = _load(task, data, limit), []
    training = _load(fit_on, data, None) if fit_on else []
    training = random.Random(0).sample(training, labels or len(training))
    for name in split_list(gates):
        options = get_defaults(METHODS.get(name)) | ({"entailment": entailment} if entailment else {})
        recipe, folds = Recipe(METHODS, name, options), [Fold(tuple(training), (), tuple(tested))]
        if not (training or recipe.make().pretrained):
            folds = cross_fit(tested, tested, 5, seed=0)
        with Session(ModelConfig(cache=cache), Needs(recipe).choose_backbone(None)) as session:
            rated = [pair for fold in folds for pair in _rate(CheckedMethod(recipe, session.lm()), fold)]
        table.append([name, *(_estimate(figure, rated) for figure in FIGURES.values())])
    print(f"{task}: {len(tested):,} responses, {sum(not i.correct for i in tested):,} of them wrong")
    print(tabulate(table, ["gate", *FIGURES], tablefmt="github"))


def try_corruptions(
    task: str, limit: int | None = None, copies: int = 100, data: str | None = None, cache: str | None = None
) -> None:
    """Print the share of corrupted copies that the built-in gate withholds."""
    instances, table = _load(task, data, limit), []
    with load(cache=cache) as gate:
        for kind in KINDS:
            made = list(corrupt(instances, kind))
            made = random.Random(0).sample(made, min(copies, len(made)))
            before = gate.ask_many(instance.query for instance, _, _ in made)
            after = gate.ask_many((query for _, query, _ in made), progress=True)
            withheld = [(i, float(a.answer is None)) for (i, _, _), a in zip(made, after, strict=True)]
            newly = [pair for pair, answer in zip(withheld, before, strict=True) if answer.answer]
            shares = (_estimate(lambda rows: float(np.mean(rows[:, 0])), part) for part in (withheld, newly))
            table.append([kind, len(made), *shares])
    print(tabulate(table, ["changed", "copies", "withheld", "if the original is shown"], tablefmt="github"))


def measure_time(task: str, responses: int = 20, data: str | None = None, dtype: str | None = None) -> None:
    """Print the built-in gate's time for one response, from an empty cache, beside the model's own share."""
    first, *drawn = random.Random(0).sample(_load(task, data, None), responses + 1)
    inside = [0.0]

    def mark(sign: int, module: Any, *_: object) -> None:
        """Take the clock off as the entailment model starts, and add it as the model ends."""
        if type(module).__name__.endswith("ForSequenceClassification"):
            inside[0] += sign * time.perf_counter()

    register_module_forward_pre_hook(partial(mark, -1))
    register_module_forward_hook(partial(mark, 1))
    with TemporaryDirectory() as cache, load(cache=cache, dtype=dtype) as gate:
        gate.ask_many([first.query])
        inside[0], seconds = 0, []
        for instance in drawn:
            started = time.perf_counter()
            gate.ask_many([instance.query])
            seconds.append(time.perf_counter() - started)
    print(f"median {median(seconds):.2f} s, mean {np.mean(seconds):.2f} s, longest {max(seconds):.2f} s")
    print(f"{sum(seconds) / inside[0]:.2f} times the entailment model's own time")
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB")


def _load(task: str, data: str | None, limit: int | None) -> list[Instance]:
    instances = [i for i in load_task(task, data, responses=True) if not is_refusal(i.response or "")]
    if any(instance.correct is None for instance in instances):
        raise HarnessError(f"{task} does not say of each response whether it is right.\nFill in `correct`.")
    return list(sample(instances, limit or len(instances), seed=0))


def _rate(method: CheckedMethod, fold: Fold) -> list[tuple[Instance, float]]:
    learned = (*fold.train, *fold.val)
    method.fit([Example(i.query, (), False, False, False, response_right=i.correct) for i in learned], [])
    predictions = method.predict([instance.query for instance in fold.test], abstain=True)
    return [(i, p.confidence or 0) for i, p in zip(fold.test, predictions, strict=True)]


def _estimate(figure: Callable[[Rows], float | None], rated: Sequence[tuple[Instance, float]]) -> str:
    by_question = defaultdict(list)
    for instance, confidence in rated:
        by_question[instance.question].append((confidence, instance.correct))
    groups, rng = [np.array(rows, float) for rows in by_question.values()], random.Random(0)
    if not groups or (value := figure(np.vstack(groups))) is None:
        return "-"
    draws = (figure(np.vstack(rng.choices(groups, k=len(groups)))) for _ in range(400))
    low, high = np.percentile([draw for draw in draws if draw is not None], [2.5, 97.5])
    return f"{100 * value:.1f} [{100 * low:.0f}, {100 * high:.0f}]"


if __name__ == "__main__":
    try:
        fire.Fire({"rank": rank, "corrupt": try_corruptions, "time": measure_time})
    except HarnessError as error:
        raise SystemExit(f"error: {error}") from error
