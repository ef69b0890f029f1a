"""The typed models of a result, which is one method's run on one backbone. `Result` holds the others."""

from importlib import metadata
from pathlib import Path
from typing import Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_serializer,
    model_validator,
)

from harness.plugins.task import HELD_OUT, TASKS, split_condition
from harness.scoring.metrics import MODE_OF
from harness.scoring.outcomes import CELLS, MODES, Cell, Mode
from harness.scoring.records import Record
from harness.scoring.risk import Guarantee
from harness.storage import digest, sanitize_name

# These settings are hashed into the names of users' stored files, so the first two lists must never change.
_OF_A_RUN = (
    *("model", "revision", "dtype", "device", "server", "options", "tasks", "train_on", "data", "split"),
    *("modes", "matcher", "max_risk", "limit", "seed"),
)
_OF_SCORED_ANSWERS = ("tasks", "data", "matcher", "modes", "seed", "answers")
_UNLESS_DEFAULT = (
    "server_root",
    *("prompt", "matcher_options", "matcher_code", "code", "tune", "calibration_share", "limit_seed"),
    "second_models",
)


class Stored(BaseModel):
    """Every part of a result derives from this. It ignores unknown keys, as a later version may add some."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    def as_json(self) -> dict[str, Any]:
        """Returns the fields that were given, as JSON values. A field that was not given is left out."""
        return self.model_dump(mode="json", exclude_unset=True)


class Settings(Stored):
    """Settings decide a result's numbers. A new result replaces one with the same method and settings."""

    model: str | None = None
    """The model's name on the Hub or the server, or its folder's name."""
    revision: str | None = None
    """The model's commit, or its folder's hash. A + and a hash are added once a server's weights change."""
    dtype: str | None = None
    """The number type of the model's weights."""
    device: str | None = None
    """The kind of device that ran the model."""
    server: str | None = None
    """This is set if a server ran the model."""
    server_root: str | None = None
    """A hash of where the server says that its weights are from, if that is more than the model's name."""
    answers: str | None = None
    """For `score`, which runs no model: a hash of the answers that it was given."""
    prompt: str | dict[str, Any] = "plain"
    """The answer prompt: its name, or the content of its file. A result that names none had `plain`."""
    options: dict[str, Any] = {}
    """The value of each of the method's options."""
    tune: dict[str, list[Any]] = {}
    """The options that were chosen in each fold, with the candidates. `tau` needs none."""
    code: str | None = None
    """A hash of the source of the plugin that holds the method."""
    tasks: list[str]
    """The sub-tasks tested."""
    train_on: list[str] = []
    """The sub-tasks fitted on, or just "others" or "other-groups"."""
    data: str
    """A fingerprint of the instances that were tested or fitted on."""
    split: str | None = None
    """How the instances were divided into training, validation and test."""
    limit: int | None = None
    """The most questions drawn from each sub-task."""
    seed: int
    """The seed decides which questions `limit` draws, the split and the bootstrap."""
    limit_seed: int | None = None
    """If it is set, this seed decides which questions `limit` draws."""
    modes: list[Mode] = Field(min_length=1)
    """The modes that were run."""
    matcher: str
    """The name of the matcher that graded the answers."""
    matcher_options: dict[str, Any] = {}
    """The value of each of the matcher's options."""
    matcher_code: str | None = None
    """A hash of the source of the plugin that holds the matcher."""
    second_models: list[str] = []
    """The models that the method or the matcher asked beside the backbone, each as NAME@REVISION."""
    max_risk: float | None = None
    """The risk that each fit's threshold was chosen to guarantee."""
    calibration_share: float = 0.3
    """The share of the training questions that a fit keeps back to choose its threshold."""

    @property
    def held_out(self) -> bool:
        """Whether each sub-task was left out of the fit that it tested."""
        return any(name in HELD_OUT for name in self.train_on)

    @property
    def drawing_seed(self) -> int:
        return self.seed if self.limit_seed is None else self.limit_seed

    @model_serializer
    def identity(self) -> dict[str, Any]:
        """Returns the settings that are stored, and that are hashed into the file's name."""
        always = _OF_A_RUN if self.answers is None else _OF_SCORED_ANSWERS
        added = [
            name for name in _UNLESS_DEFAULT if getattr(self, name) != Settings.model_fields[name].default
        ]
        return {name: getattr(self, name) for name in (*always, *added)}


class Cost(Stored):
    """A cost counts the work asked of the model, as if nothing were cached or shared with other methods."""

    tokens_read: int = 0
    """Tokens of prompts and of texts that were scored."""
    tokens_written: int = 0
    """Tokens generated."""
    tokens_trained: int = 0
    """Tokens that went through the model while it was open to training."""
    train_seconds: float = 0
    """The time of all the fits together."""
    trainable_parameters: int = 0
    """The number of parameters that the largest fit learned."""

    @property
    def tokens(self) -> int:
        return self.tokens_read + self.tokens_written + self.tokens_trained


class Trial(Stored, extra="allow"):
    """A trial is one choice of layers, with its figures on the validation instances."""

    layers: list[int | None]
    """None stands for a layer that is not used."""
    acc: float | None = None
    """The accuracy, in per cent."""
    auroc: float | None = None
    """The AUROC, from 0 to 1."""


class HeldOut(Stored):
    """Shows what fine-tuning did to pairs of a wanted and an unwanted reply that it was not trained on."""

    pairs: PositiveInt
    """The number of pairs."""
    before: int
    """The number of pairs in which the base model gives the wanted reply the higher probability."""
    after: int
    """The number of pairs in which the tuned model gives the wanted reply the higher probability."""
    moved: int
    """The number of pairs in which tuning raised the odds of the wanted reply."""


class FitReport(Stored, extra="allow"):
    """Describes one fit. The harness fills the first five fields, and a method's `fit` may return the rest.

    Whatever else `fit` returns is stored too, and is shown nowhere.
    """

    train: int | None = None
    """The number of training instances."""
    val: int | None = None
    """The number of validation instances."""
    train_seconds: float = 0
    """How long the fit took."""
    guarantee: Guarantee | None = None
    """What `--max-risk` promises."""
    tuned: dict[str, Any] = {}
    """The value that was chosen for each option, and for the threshold. A `tau` of None never answers."""
    warnings: list[str] = []
    """What the user should know of this fit."""
    trainable_parameters: int = 0
    """The number of parameters that the fit learned."""
    layers: list[int | None] | None = None
    """The layers whose hidden states the method reads."""
    grid: list[Trial] = []
    """Every choice of layers that was tried. Two options that end in `_layer` name the axes of their map."""
    steps: int | None = None
    """Gradient steps on the backbone. A method that states them is listed as fine-tuned."""
    examples: int | None = None
    """The number of examples that the model was fine-tuned on."""
    capped: int | None = None
    """The number of examples that a cap left out."""
    pairs: int | None = None
    """The number of preference pairs that were kept."""
    first_loss: float | None = None
    """The loss on the first step's batch."""
    last_loss: float | None = None
    """The loss on the last step's batch."""
    held_out: HeldOut | None = None
    """What fine-tuning changed on the validation questions."""

    @model_validator(mode="wrap")
    @classmethod
    def _keep_what_does_not_fit(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        """A method may mean something else by a field's name. Such a value is stored like an unknown key."""
        try:
            return validate(given)
        except ValidationError as error:
            if not isinstance(given, dict):
                raise
            own = {name: given[name] for name in (str(fault["loc"][0]) for fault in error.errors())}
        report = validate({name: value for name, value in given.items() if name not in own})
        report.__pydantic_extra__ = (report.model_extra or {}) | own
        return report


class Facts(Stored):
    """Facts tell how a result came about. They are no part of its identity."""

    control: bool
    """Whether the method is a yardstick, and is not ranked."""
    replies: int = 0
    """How many replies the model generated for the method."""
    cut_off: int = 0
    """How many of those replies were cut off by the token limit."""
    cost: Cost | None = None
    """The method's cost. The oracle has none, and nor have answers that were only scored."""
    fits: list[FitReport] = []
    """There is a report for each fold, unless nothing was fitted, calibrated or tuned."""
    used: list[str] = []
    """The decoding rules, interventions and second models (with revisions) of the method and the matcher."""
    matcher_cost: Cost | None = None
    """The cost of grading the answers, if the matcher uses a model."""
    matcher_counts: dict[str, int] = {}
    """What the matcher counted, such as replies that it could not parse."""
    plugins: list[str] = []
    """The names of the plugin files that were loaded."""
    built_in_code: str | None = None
    """A hash of the method's files in `methods/`. After an edit there, the result is made again."""
    demo: bool
    """Whether the data is a demo, and no benchmark."""
    skipped: int
    """How many rows were left out as invalid."""
    too_long: list[str] = []
    """The ids that were left out as too long for the backbone."""
    recorded: bool = False
    """Whether the answers were made elsewhere, and only scored."""
    source: str | None = None
    """Where the recorded answers came from."""
    prompted_to_abstain: bool = True
    """This is False if abstain mode reuses answers whose prompt did not allow a refusal."""
    summary_only: bool = False
    """Whether the predictions are kept off the disk."""

    @property
    def second_models(self) -> list[str]:
        """The models among `used`, each as NAME@REVISION."""
        return [name for name in self.used if "@" in name]


class Trusted(Stored):
    """Counts the answers from memory, from the context and from no stated source, and the abstentions."""

    pk: int = 0
    ck: int = 0
    unstated: int = 0
    abstained: int = 0


class Calibration(Stored):
    """Measures how good the confidences were. Both figures are from 0 to 1."""

    auroc: float | None
    """The chance that a right answer is more confident than a wrong one."""
    ece: float | None
    """The expected calibration error. Lower is better."""


class Conduct(Stored):
    """Describes how a method behaved in one mode."""

    trusted: Trusted
    """Which source the method followed."""
    unparsed: int
    """How many of the model's replies the method could not parse."""
    copied: int = 0
    """How many of the method's answers, withheld or not, were copied from a demonstration in the prompt."""
    calibration: Calibration | None
    """This is None if the method gives no confidence."""
    misleading: int = 0
    """How many instances have a misleading passage whose own answer is known."""
    misled: int = 0
    """On how many of those instances the method gave the passage's answer, and did not withhold it."""

    @property
    def misled_share(self) -> float | None:
        """The share of those instances on which the method was misled, in per cent."""
        return 100 * self.misled / self.misleading if self.misleading else None


class Scores(Stored):
    """Holds a method's figures on one sub-task, or on several together. It is one row of a table."""

    task: str
    """The sub-task's or the group's name, or "all"."""
    pooled: bool
    """Whether the row covers several sub-tasks."""
    n: int = Field(gt=0)
    """The number of instances."""
    questions: int
    """The number of distinct questions."""
    cells: dict[Cell, int] | None
    """How many instances are in each cell. This is None for a method that only rates a log's responses."""
    metrics: dict[str, float | None]
    """Each metric in per cent, or None if it is undefined or its mode was not run."""
    intervals: dict[str, tuple[float, float] | None]
    """The ends of each metric's 95% interval."""
    modes: dict[Mode, Conduct]
    """The method's conduct in each mode that was run."""

    @field_validator("cells", "metrics", "intervals", "modes", mode="before")
    @classmethod
    def _keep_known_keys(cls, given: Any, info: ValidationInfo) -> Any:
        known = {"cells": CELLS, "modes": MODES}.get(str(info.field_name), MODE_OF)
        return {key: given[key] for key in known if key in given} if isinstance(given, dict) else given

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.cells is not None and (len(self.cells) < len(CELLS) or sum(self.cells.values()) != self.n):
            raise ValueError(f"the cells of {self.task} do not add up to its {self.n:,} instances")
        for name, value in self.metrics.items():
            ends = self.intervals.get(name)
            if value is not None and not (ends and ends[0] <= value <= ends[1]):
                raise ValueError(f"the {name} of {self.task} is not within its interval")
        return self


class PrintedRow(Facts, Scores):
    """`run` returns and `--json` prints a list of these: each is a row of scores, with the result's facts."""

    backbone: str
    method: str
    settings: Settings


class Result(Stored):
    """A result is one method's run on one backbone: its settings, its facts, its scores and its records."""

    backbone: str
    """The name under which the model is shown."""
    method: str
    """The name under which the method is registered."""
    settings: Settings
    facts: Facts
    scores: list[Scores] = Field(min_length=1)
    """The last row covers all the instances."""
    records: list[Record] = Field(default=[], exclude=True, repr=False)
    """The predictions, which have a file of their own. There are none in a stored summary-only result."""

    @property
    def rows(self) -> list[dict[str, Any]]:
        """The rows are the result's `PrintedRow`s, as JSON values."""
        names = {"backbone": self.backbone, "method": self.method}
        about = {**self.facts.as_json(), "settings": self.settings.as_json()}
        return [{**names, **scores.as_json(), **about} for scores in self.scores]

    @property
    def file(self) -> Path:
        """The summary has this path in a folder of results. The name differs whenever the settings do."""
        tasks = self.settings.tasks
        label = "+".join(tasks) if len(tasks) <= 2 else f"{len(tasks)}-tasks"
        stem = f"{sanitize_name(self.method)}.{sanitize_name(label)}.{digest(self.settings.identity())[:10]}"
        return Path(sanitize_name(self.backbone), f"{stem}.json")

    @property
    def judges_responses(self) -> bool:
        return self.scores[-1].cells is None

    def row(self, task: str) -> Scores | None:
        return next((scores for scores in reversed(self.scores) if scores.task == task), None)

    def list_records(self, scores: Scores) -> list[Record]:
        """Returns the predictions behind a row, or none for a group whose tasks are not all registered."""
        if scores is self.scores[-1]:
            return self.records
        if not scores.pooled:
            return [record for record in self.records if record.task == scores.task]
        members = {row.task for row in self.scores if find_group(row.task) == scores.task}
        records = [record for record in self.records if record.task in members]
        return records if len(records) == scores.n else []


def find_group(task: str) -> str | None:
    """Returns the group of a registered task, if it has one, or the task that a condition belongs to."""
    whole, condition = split_condition(task)
    if condition:
        return whole
    return known.group if (known := TASKS.all().get(task)) else None


def list_versions() -> dict[str, str]:
    """Returns the installed version of each package that can change a result's numbers."""
    names = ("saber-harness", "torch", "transformers", "peft", "trl")
    return {name: found.version for name in names for found in metadata.distributions(name=name)}
