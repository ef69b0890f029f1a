"""Every setting, declared once with its type, its default and its help.

Each command has a configuration class below. Its fields are the command's flags, and the keyword arguments of
the Python function of the same name. To add a flag, add a field with its help as a docstring, and
read it from `config` where it applies.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from functools import update_wrapper
from inspect import signature
from pathlib import Path
from typing import Any, Literal, ParamSpec, TypeVar, get_args

from harness.core.flags import Assignments, Names
from harness.core.query import Context
from harness.errors import HarnessError, unknown

P = ParamSpec("P")
C = TypeVar("C")
R = TypeVar("R")

BACKBONE = "smollm2-360m"
MATCHER = "strict"
PROMPT = "short"
BASELINE = "vanilla-rag"
CALIBRATION_SHARE = 0.3
GATE = "grounded"

Modes = Literal["answer", "abstain", "both"]
# Whether each row of a file must have gold, or say whether its response is correct. "required" leaves out a
# log's other rows. "reviewed" refuses them, and users' feedback too, as the promise of a risk must.
Labelling = Literal["reviewed", "required", "optional", "ignored"]


def configured_by(config: Callable[P, C]) -> Callable[[Callable[[C], R]], Callable[P, R]]:
    """Turn a function of one configuration into a function of that configuration's fields."""

    def decorate(function: Callable[[C], R]) -> Callable[P, R]:
        def call(*arguments: P.args, **keywords: P.kwargs) -> R:
            return function(config(*arguments, **keywords))

        return _describe(call, function, config)

    return decorate


def given_fields_of(config: Callable[P, C]) -> Callable[[Callable[[dict[str, Any]], R]], Callable[P, R]]:
    """As `configured_by`, but the function gets a dict of only those fields that its caller gave."""

    def decorate(function: Callable[[dict[str, Any]], R]) -> Callable[P, R]:
        def call(*arguments: P.args, **keywords: P.kwargs) -> R:
            return function(signature(config).bind(*arguments, **keywords).arguments)

        return _describe(call, function, config)

    return decorate


def _describe(call: Callable[P, R], function: Callable[..., R], config: Callable[P, C]) -> Callable[P, R]:
    """Give `call` the function's name and docstring, and the configuration's parameters."""
    update_wrapper(call, function, ("__module__", "__name__", "__qualname__", "__doc__"))
    return update_wrapper(call, config, (), ())


def pick_fields(config: object, kind: type[Any]) -> dict[str, Any]:
    """The values of `config` that the configuration class `kind` also takes, as keyword arguments."""
    return {f.name: getattr(config, f.name) for f in fields(kind) if f.init and hasattr(config, f.name)}


# Groups of settings that several commands share.


@dataclass(frozen=True, kw_only=True)
class CacheConfig:
    cache: str | Path | None = None
    """The folder of cached model calls. Default: $HARNESS_CACHE, or the user's cache folder."""


@dataclass(frozen=True, kw_only=True)
class ModelConfig(CacheConfig):
    """Where a model runs. None leaves the choice to the harness."""

    cache_size: int | str | None = None
    """Keep the cache within this size, such as 5GB. The least recently used goes first."""
    device: str | None = None
    """cpu, cuda, cuda:N, mps, or auto to spread it over all GPUs. Default: the fastest."""
    dtype: str | None = None
    """float32, bfloat16 or float16. Default: that of a fit, or what the device multiplies natively."""
    server: str | None = None
    """The URL of an OpenAI-compatible server to generate with. Its key is $OPENAI_API_KEY."""
    workers: int | None = None
    """This many replicas of the model, as Ray actors, here or at $RAY_ADDRESS."""
    timeout: float | None = field(default=None, init=False)  # a setting only of `load` and `serve`
    cache_in_memory: bool = field(default=False, init=False)  # a setting only of `load`

    def __post_init__(self) -> None:
        if self.workers is not None and self.workers < 1:
            raise HarnessError(f"--workers is {self.workers}.\nGive the number of replicas: 1 or more.")
        if self.timeout is not None and not self.timeout > 0:
            raise HarnessError(f"--timeout is {self.timeout}.\nGive a number of seconds above 0.")


@dataclass(frozen=True, kw_only=True)
class PluginConfig:
    plugin: Names = ()
    """Python files that register methods, matchers or tasks, as a comma list."""


@dataclass(frozen=True, kw_only=True)
class MatcherConfig(PluginConfig):
    matcher: str = MATCHER
    """What counts as a right answer: strict, paper, or another that list shows."""


@dataclass(frozen=True, kw_only=True)
class OptionsConfig:
    set: Assignments = ""
    """Options, as in tau=0.6,saber.traces=1,matcher.OPTION=VALUE. list shows them."""


@dataclass(frozen=True, kw_only=True)
class PromptConfig:
    prompt: str | Path = PROMPT
    """How the backbone is asked: short (three demonstrations), plain (none) or a TOML file."""


@dataclass(frozen=True, kw_only=True)
class FileConfig:
    columns: str | None = None
    """Which column of your own file is which, as in question=query,context=passage."""
    encoding: str | None = None
    """The encoding of your own text files, such as cp1251. Default: found from their bytes."""


@dataclass(frozen=True, kw_only=True)
class SourceConfig(FileConfig):
    data: str | Path | None = None
    """A folder with local copies of the benchmarks, in place of a download."""
    skip_invalid: bool = False
    """Leave out the bad rows of your own file, and count them."""


@dataclass(frozen=True, kw_only=True)
class JsonConfig:
    json: bool = False
    """Print JSON."""


@dataclass(frozen=True)
class DataConfig(SourceConfig):
    """Which instances are loaded, and how they are divided. Commands fill it in from their own settings."""

    tasks: Sequence[str | Path]  # names of tasks or of groups, and paths of files
    _: KW_ONLY
    limit: int | None = None
    seed: int = 0
    limit_seed: int | None = None
    split: str | None = None
    train_on: Sequence[str] = ()
    responses: bool = False  # whether it is read as a log, for methods that judge responses
    labels: Labelling = "required"
    dry_run: bool = False  # whether a benchmark that is not downloaded is imitated

    def __post_init__(self) -> None:
        if self.limit is not None and self.limit < 1:
            raise HarnessError(
                f"--limit is {self.limit}.\nGive the number of questions per sub-task: 1 or more."
            )
        for flag, seed in (("--seed", self.seed), ("--limit-seed", self.limit_seed or 0)):
            if seed < 0:
                raise HarnessError(f"{flag} is {seed}.\nGive a whole number from 0 up.")
        if self.limit_seed is not None and self.limit is None:
            raise HarnessError("--limit-seed needs --limit.\nAdd that, or leave it out.")

    @property
    def drawing_seed(self) -> int:
        return self.seed if self.limit_seed is None else self.limit_seed


def select_data(config: SourceConfig, tasks: Sequence[str | Path], **changes: Any) -> DataConfig:
    """These tasks, to be read as a command's settings say."""
    # This is always set, since the flag --labels has the same name and another meaning.
    changes.setdefault("labels", "required" if getattr(config, "max_risk", None) is None else "reviewed")
    return DataConfig(tasks, **pick_fields(config, DataConfig) | changes)


# Evaluating and fitting methods.


@dataclass(frozen=True)
class EvaluationConfig(ModelConfig, OptionsConfig, MatcherConfig, PromptConfig, SourceConfig):
    """What `run` and `fit` share."""

    method: Names
    """A method's name. run also takes a comma list of them, or all."""
    task: Names
    """A task, a group or a file's path, a comma list of them, or all for the benchmarks."""
    _: KW_ONLY
    limit: int | None = None
    """At most this many questions per sub-task, drawn by seed, in training tasks too."""
    tune: Names = ()
    """Options to choose on questions outside the test fold, with their candidates, as in cad.alpha=0.5:1:2.
    It wins over --set. The threshold, tau, is tuned without being named."""
    max_risk: float | None = None
    """Abstain so that at most this share of answers is wrong, with probability 0.9."""
    calibration_share: float | None = CALIBRATION_SHARE
    """The share of the training questions that a method which learns keeps back for --max-risk. With --tune
    tau, another share than the default is also kept back by a method that fine-tunes."""
    mode: Modes = field(default="both", init=False)  # a setting only of `run`

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mode not in get_args(Modes):
            raise unknown("mode", self.mode, get_args(Modes))
        if self.max_risk is not None and self.mode == "answer":
            raise HarnessError("--max-risk works by abstaining, unlike --mode answer.\nLeave one out.")
        if self.calibration_share is not None and not 0 < self.calibration_share < 1:
            raise HarnessError(
                f"--calibration-share is {self.calibration_share:g}.\nGive a share above 0 and below 1."
            )


@dataclass(frozen=True)
class RunConfig(EvaluationConfig):
    method: Names = ()  # An experiment file may give these two.
    task: Names = ()
    _: KW_ONLY
    config: str | Path | None = None
    """An experiment file: TOML whose keys are these flags, with [[run]] tables and a [sweep]. Results that
    are stored are not made again. A flag wins over the file."""
    dry_run: bool = False
    """Run nothing, and estimate the tokens, the cache and the time on this device. No weights are loaded."""
    mode: Modes = "both"
    """answer, abstain or both."""
    backbone: Names | None = None
    """A causal language model (an alias, a hub id or a folder), or a comma list. NAME@REVISION pins a
    commit. Default: smollm2-360m, and smollm2-135m for verify."""
    split: str | None = None
    """published, holdout or cv5 (any cvK). Default: chosen by the data."""
    train_on: Names = ()
    """The tasks to fit on: a comma list, all, others or other-groups. Default: those being run."""
    seed: int | str | Sequence[int] = 0
    """The seed of the split, of --limit and of the intervals, or a comma list for one result each. A method's
    own seed is an option, for --set."""
    limit_seed: int | None = None
    """The seed of --limit alone, so that every --seed tests the same questions."""
    out: str | Path | None = None
    """The folder for the results. Default: results, or for the demo a folder in the cache."""


@dataclass(frozen=True)
class FitConfig(EvaluationConfig):
    method: Names = GATE
    """The method to fit: a gate for a log, or a method that writes its own answer."""
    task: Names = ()
    """Required. A log or another file, a task, a group, or a comma list of them."""
    out: str | Path = ""
    """Required. The folder to save the fitted method in."""
    _: KW_ONLY
    labels: str | Path | None = None
    """The sheet that label drew from this log, once a person has filled it in."""
    replace: bool = False
    """Replace the fitted method in --out, in one step. If this fit fails, the old method stays."""
    calibration_share: float | None = None
    """The share of the labels that is kept from training, for --max-risk. Default: chosen by their number."""
    backbone: str | None = None
    """A causal language model: an alias, a hub id or a folder. NAME@REVISION pins a commit. Default:
    smollm2-360m, and smollm2-135m for verify."""
    seed: int = 0
    """The seed of the validation split and of --limit."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if missing := [f"--{name}" for name in ("task", "out") if not getattr(self, name)]:
            raise HarnessError(f"fit needs {' and '.join(missing)}.\nSee `fit --help`.")
        if self.labels and self.limit:
            raise HarnessError("--limit would drop rows of the sample in --labels.\nLeave --limit out.")


@dataclass(frozen=True)
class LabelConfig(ModelConfig, OptionsConfig, PluginConfig, SourceConfig):
    task: str | Path
    """The log to draw from: a record of the service, or a file of questions, contexts and responses."""
    _: KW_ONLY
    out: str | Path = "to-label.csv"
    """The sheet to write: CSV, or a workbook if its name ends in .xlsx."""
    count: int = 300
    """The number of rows to label."""
    share: float = 0.5
    """Draw from this share of the log: the part that the gate is surest of. No larger share can be shown."""
    labels: str | Path | None = None
    """An earlier sheet. Its labels are filled in for the rows that are drawn again."""
    method: str = GATE
    """The gate that will be fitted. If it cannot judge without labels, all rows are drawn from."""
    backbone: str | None = None
    """The language model of a gate that uses one. Default: as for fit."""
    seed: int = 0
    """The seed of the draw."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.count < 1:
            raise HarnessError(f"--count is {self.count}.\nGive the number of rows to label: 1 or more.")
        if not 0.01 <= self.share <= 1:
            raise HarnessError(f"--share is {self.share:g}.\nGive a share from 0.01 to 1.")
        if Path(self.out).suffix.lower() not in (".csv", ".xlsx"):
            raise HarnessError(f"--out {self.out} is not the name of a sheet.\nEnd it in .csv or .xlsx.")


@dataclass(frozen=True)
class ScoreConfig(ModelConfig, OptionsConfig, MatcherConfig, SourceConfig):
    files: Names
    """Files of answers, with id, pk_answer, ck_answer and optionally answer in each row."""
    _: KW_ONLY
    task: Names
    """A task, a group or a file's path, a comma list of them, or all for the benchmarks."""
    backbone: str = "recorded"
    """The name of the model that answered, as a label."""
    out: str | Path | None = None
    """A folder for the results. Without it they are only printed."""
    source: str | None = None
    """Whose answers these are, in words that the leaderboards show."""
    summary_only: bool = False
    """Store the scores, and none of the answers."""


@dataclass(frozen=True)
class CheckConfig(MatcherConfig, SourceConfig):
    task: Names
    """A task, a group or a file's path, a comma list of them, or all for the benchmarks."""


@dataclass(frozen=True)
class ConflictsConfig(ModelConfig, OptionsConfig, MatcherConfig, PromptConfig, SourceConfig):
    task: Names
    """A file of questions, gold answers and passages that hold the gold; or a task, or a comma list."""
    out: str | Path
    """The JSON Lines file to write."""
    _: KW_ONLY
    limit: int | None = None
    """Keep this many questions. Default: as many as can be used."""
    known_share: float | None = None
    """Draw the questions so that the backbone answers this share of them rightly from memory."""
    backbone: str = BACKBONE
    """The model that --known-share asks: an alias, a hub id or a folder."""
    passages: int | None = None
    """Add the conditions first and last, in which the true and the misleading passage are among this many."""
    seed: int = 0
    """The seed of the questions, the wrong answers and the irrelevant passages that are drawn."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for flag, value, least in (("--limit", self.limit, 1), ("--passages", self.passages, 2)):
            if value is not None and value < least:
                raise HarnessError(f"{flag} is {value}.\nGive {least} or more.")
        if self.known_share is None and self.backbone != BACKBONE:
            raise HarnessError("--backbone is for --known-share.\nAdd that, or leave it out.")
        if self.known_share is not None and not 0 <= self.known_share <= 1:
            raise HarnessError(f"--known-share is {self.known_share:g}.\nGive a share from 0 to 1.")


@dataclass(frozen=True)
class MatchConfig(ModelConfig, OptionsConfig, PluginConfig):
    cases: Iterable[tuple[str | None, str | Sequence[str], str]]
    matcher: str = MATCHER


@dataclass(frozen=True)
class BackboneConfig(ModelConfig, PromptConfig):
    name: str = BACKBONE


# Using a fitted method.


@dataclass(frozen=True)
class FittedConfig(ModelConfig, PluginConfig):
    folder: str | Path | None = None
    """The folder that fit wrote. Default: the built-in gate, which needs no labels."""
    _: KW_ONLY
    backbone: str | None = None
    """Where the weights are now, if they have moved. Other weights are refused."""


@dataclass(frozen=True, kw_only=True)
class LoadConfig(FittedConfig):
    timeout: float | None = None
    cache_in_memory: bool = False
    """Keep new model calls in memory and read no stored ones, so that a full disk stops nothing."""


@dataclass(frozen=True)
class AskConfig(FittedConfig, JsonConfig, FileConfig):
    question: str | None = None
    """The question to answer."""
    context: Context | None = None
    """A retrieved passage. Repeat the flag for each."""
    _: KW_ONLY
    response: str | None = None
    """Another system's answer, for a method that judges responses."""
    confidence: float | None = None
    """The score that the other system gave its response, on the scale of the fit's data."""
    file: str | Path | None = None
    """A file of questions and contexts, and of any responses to judge. It needs no gold."""
    tau: float | None = None
    """Abstain under this confidence, in place of the fit's threshold. No risk is then guaranteed."""


@dataclass(frozen=True, kw_only=True)
class ServeConfig(FittedConfig):
    upstream: str | None = None
    """The URL of an OpenAI-compatible server. Chat requests go there, and the gate judges its replies. Its
    key is $OPENAI_API_KEY."""
    refusal: str | None = None
    """What a chat reply says in place of a withheld answer. Default: I cannot answer that reliably."""
    shadow: bool = False
    """Judge and record every response, and withhold none."""
    record: str | Path | None = None
    """A file to append each decision to, with the caller's text, for label and fit."""
    allow_tau: bool = False
    """Let a caller send its own tau to a gate that promises a risk."""
    host: str = "127.0.0.1"
    """The address to listen on. Any but loopback needs $HARNESS_API_KEY, the callers' bearer token."""
    port: int = 8000
    """The port to listen on. 0 takes any that is free."""
    timeout: float | None = None
    """The seconds that a request may wait for each of its body, --upstream and the method, with any --server.
    Default: 30, and 600 for --upstream."""
    max_queue: int = 64
    """The most requests in flight. One more gets a 429."""
    max_body: int = 1_000_000
    """The most bytes in a request. A larger one gets a 413."""
    max_passages: int = 100
    """The most passages in a request. One with more gets a 413."""
    max_sentences: int = 1000
    """The most sentences and lines in a response, which may have 100 times as many characters. A longer one
    gets a 413."""
    cache: str | Path | None = None
    """The folder of cached model calls. Default: they are kept in memory, or with --cache-size in a
    temporary folder."""
    cache_size: int | str | None = None
    """Keep the cache within this size. Default: 256MB."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("max_queue", "max_body", "max_passages", "max_sentences"):
            if not (value := getattr(self, name)) > 0:
                raise HarnessError(f"--{name.replace('_', '-')} is {value}.\nGive a number above 0.")

    @property
    def patience(self) -> float:
        return self.timeout or 30

    @property
    def upstream_patience(self) -> float:
        return self.timeout or 600  # as long as OpenAI's client waits


# Reading what is stored.


@dataclass(frozen=True, kw_only=True)
class StoredConfig(PluginConfig):
    results: str | Path = "results"
    """The folder of stored results."""


@dataclass(frozen=True, kw_only=True)
class ResultsConfig(StoredConfig):
    baseline: str = BASELINE
    """The method that the others are set against."""


@dataclass(frozen=True, kw_only=True)
class LeaderboardConfig(ResultsConfig):
    out: str | Path = "leaderboards"
    """The folder for the pages and figures."""
    check: bool = False
    """Write nothing, and fail if the folder is stale."""
    pdf: bool = False
    """Also write each figure as a PDF."""


@dataclass(frozen=True, kw_only=True)
class RegradeConfig(ModelConfig, OptionsConfig, SourceConfig):
    """The settings of `compare` that apply only with `--matcher`."""


@dataclass(frozen=True, kw_only=True)
class CompareConfig(RegradeConfig, JsonConfig, ResultsConfig):
    metric: Names = "acc,mfs,score"
    """A comma list from acc, cf, kf, mfs, score, cov, r_c, f1, auroc, aurc."""
    task: Names = ()
    """Only these tasks, and for --matcher your own files. Default: all, pooled."""
    method: Names = ()
    """Only these methods, as a comma list. Default: all."""
    backbone: Names = ()
    """Only these backbones, as a comma list. Default: all."""
    format: Literal["markdown", "latex", "csv"] = "markdown"
    """markdown, latex or csv."""
    intervals: bool = False
    """Add the 95% intervals to a LaTeX table."""
    between: Names = ()
    """Two conditions, as in true,irrelevant. Each method is then set against itself, and not the baseline."""
    matcher: str | None = None
    """Grade the stored answers again with this matcher, against the gold in --data or --task."""


@dataclass(frozen=True, kw_only=True)
class ReportConfig(SourceConfig, ResultsConfig):
    out: str | Path = "report.html"
    """The HTML file to write."""
    task: Names = ()
    """Your own files, or tasks to download, from which questions and contexts are shown."""
    backbone: Names = ()
    """Only these backbones, as a comma list. Default: all."""


@dataclass(frozen=True, kw_only=True)
class ShowConfig(SourceConfig, JsonConfig, StoredConfig):
    task: Names
    """The file or the task that was run, or a comma list. Results hold no text, so it is read from there."""
    method: str
    """The method whose decisions are shown, or one of its runs as compare names it."""
    backbone: Names = ()
    """Only these backbones, as a comma list. Default: all."""
    seed: int | None = None
    """The run with this seed. Default: the lowest that is stored."""
    mode: Literal["answer", "abstain"] | None = None
    """answer or abstain. Default: answer, if it was run."""
    wrong: bool = False
    """Only the instances that the method answers wrongly."""
    right: bool = False
    """Only the instances that the method answers rightly."""
    beaten_by: str | None = None
    """Only the instances on which this other method does better. To abstain is better than to be wrong."""
    cell: Names = ()
    """Only these cells, as a comma list from C00, C01, C10 and C11."""
    condition: Names = ()
    """Only these conditions, as a comma list."""
    id: Names = ()
    """Only these instances, as a comma list."""
    limit: int | None = None
    """Show at most this many instances of each run."""

    def __post_init__(self) -> None:
        if self.wrong and self.right:
            raise HarnessError("no answer is both --wrong and --right.\nGive one of them.")
        if self.limit is not None and self.limit < 1:
            raise HarnessError(f"--limit is {self.limit}.\nGive the number of instances to show: 1 or more.")


@dataclass(frozen=True, kw_only=True)
class TrimConfig(CacheConfig):
    clear: bool = False
    """Remove all that the harness stored there. Refused while a run is using it."""
    max_size: str | None = None
    """Remove the least recently used model calls until they fit in this size, such as 5GB."""
