"""Make the runs that fit a small machine, cross-fitted and trained on all tasks.

    python -m tools.experiments.small --data SABER/data/datasets

Stored results are skipped, and an interrupted run goes on from its cached model calls.
"""

from collections.abc import Sequence

from tools.experiments.runner import (
    ANALYSES,
    GRID,
    QUICK,
    SABER,
    SLOW,
    TUNED,
    Experiment,
    Step,
    launch,
    parser,
)

BACKBONES = ("smollm2-360m", "smollm2-135m")
EXTRAS = (
    *("p-true", "cad", "adacad", "semantic-entropy", "signals", "saber-verify", "opinion", "astute-rag"),
    *("ck-plug", "coiecd", "grd", "context-focus", "sufficient-context", "entropy-probe", "robust-rag"),
    "lookback-lens",
)
# A few steps at CR-DPO's own rate, 5e-6, would teach nothing.
CAPS: dict[str, int | float] = {
    "cr-dpo.max_examples": 12,
    "cr-dpo.max_steps": 4,
    "cr-dpo.batch_size": 2,
    "cr-dpo.learning_rate": 5e-4,
    "r-tuning.max_steps": 30,
}


def main(arguments: Sequence[str] | None = None) -> None:
    usage = parser(__doc__, BACKBONES, "cv5")
    usage.add_argument("--analyse", help="the backbones for the analyses (default: the first)")
    usage.add_argument("--extras", action="store_true", help=f"at the end, run {', '.join(EXTRAS)} too")
    for option, default in CAPS.items():
        flag = "--" + option.replace(".", "-").replace("_", "-")
        usage.add_argument(
            flag, dest=option, type=type(default), default=default, metavar="N", help="default: %(default)s"
        )
    flags = usage.parse_args(arguments)
    experiment = Experiment(flags, {option: getattr(flags, option) for option in CAPS})
    analysed = experiment.backbones[:1] if flags.analyse is None else flags.analyse.split(",")
    if strange := set(analysed) - {"", *experiment.backbones}:
        usage.error(f"--analyse names {min(strange)}, which --backbone does not")

    for backbone in experiment.backbones:
        # saber-fast gets its states with the answers, and the grid's states serve every other SABER run.
        steps = [
            Step(["saber-fast"]),
            *([GRID] if backbone in analysed else []),
            SABER,
            Step(["context-style", *QUICK]),
        ]
        steps += [*ANALYSES["ablations"], *ANALYSES["lodo"]] if backbone in analysed else []
        experiment.make(backbone, [*steps, Step(SLOW), Step(TUNED)])
    for backbone in experiment.backbones if flags.extras else ():
        experiment.make(backbone, [Step(EXTRAS)])
    experiment.finish()


if __name__ == "__main__":
    launch(main)
