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
GATE_BASELINE = "no-gate"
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
    """Give `call` the function's name, docstring and return type, and the configuration's parameters."""
    returned = signature(function).return_annotation
    vars(call)["__signature__"] = signature(config).replace(return_annotation=returned)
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
    """Keep the cache within this size, such as 5GB, by removing the least recently used calls."""
    device: str | None = None
    """Where the model runs: cpu, cuda, cuda:N, mps, or auto to spread it over all GPUs. Default: a GPU if
    there is one."""
    dtype: str | None = None
    """The model's number type: float32, bfloat16 or float16. Default: for a fitted method, the type of its
    fit. Otherwise a 16-bit type if the device supports one, or else float32."""
    server: str | None = None
    """Generate on the OpenAI-compatible server at this URL. Put any key in $OPENAI_API_KEY."""
    workers: int | None = None
    """Run this many copies of the model with Ray, on this machine or on the cluster at $RAY_ADDRESS."""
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
    """Python files with your own methods, matchers or tasks, as a comma list."""


@dataclass(frozen=True, kw_only=True)
class MatcherConfig(PluginConfig):
    matcher: str = MATCHER
    """The rule that decides whether an answer is right, such as strict or paper. `list` shows them all."""


@dataclass(frozen=True, kw_only=True)
class OptionsConfig:
    set: Assignments = ""
    """Set options, as in tau=0.6,saber.traces=1. A bare name applies to every method that has the option.
    Write a matcher's as matcher.OPTION=VALUE. `list` shows the options."""


@dataclass(frozen=True, kw_only=True)
class PromptConfig:
    prompt: str | Path = PROMPT
    """The prompt that asks the model for an answer: short (with three examples), plain (with none), or a TOML
    file of your own."""


@dataclass(frozen=True, kw_only=True)
class FileConfig:
    columns: str | None = None
    """Which column of your own file has which role, as in question=query,context=passage. Default: found from
    the columns' names."""
    encoding: str | None = None
    """The encoding of your own text files, such as cp1251. Default: detected from the file."""


@dataclass(frozen=True, kw_only=True)
class SourceConfig(FileConfig):
    data: str | Path | None = None
    """Read the benchmarks from this folder, instead of downloading them."""
    skip_invalid: bool = False
    """Leave out the rows of your own file that cannot be read, instead of stopping at the first."""


@dataclass(frozen=True, kw_only=True)
class JsonConfig:
    json: bool = False
    """Print JSON instead of text."""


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
    """The methods to evaluate, as a comma list, or all. `list` shows them."""
    task: Names
    """The data: a task's name, a group of tasks, or your own file. Takes a comma list, or all for the
    benchmarks."""
    _: KW_ONLY
    limit: int | None = None
    """Use at most this many questions from each task, drawn at random. This also limits the tasks that are
    trained on."""
    tune: Names = ()
    """Try several values of an option and keep the best, as in cad.alpha=0.5:1:2. The choice never uses test
    questions, and overrides --set. The threshold, tau, is tuned even without this flag."""
    max_risk: float | None = None
    """Choose the threshold so that at most this share of the answers given is wrong, such as 0.1. The promise
    holds with a probability of 90%."""
    calibration_share: float | None = CALIBRATION_SHARE
    """The share of the training questions that is set aside to choose the threshold for --max-risk. Without
    --max-risk, any value but the default makes a method that fine-tunes set this share aside to tune its
    threshold."""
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
    """An experiment file in TOML, which holds these flags and may describe many runs. Results that are
    already stored are skipped. A flag on the command line overrides the file."""
    dry_run: bool = False
    """Run nothing, but estimate the tokens, the cache's size and the time that the run would take on this
    device. No weights are loaded."""
    mode: Modes = "both"
    """How methods are tested: answer (each gives its best answer), abstain (each may decline) or both."""
    backbone: Names | None = None
    """The language model: a short name that `list` shows, a Hugging Face id or a folder. Takes a comma list.
    NAME@REVISION pins a commit. Default: smollm2-360m, or smollm2-135m for the method verify."""
    split: str | None = None
    """How questions are divided into training and test: published (the paper's split), holdout (one random
    split), or cv5 (cross-validation, with any number of folds). Default: cv5 for under 2,000 instances, and
    otherwise published or holdout."""
    train_on: Names = ()
    """The tasks to train on, as a comma list or all. With others, each task is tested after training on the
    other tasks. With other-groups, its whole group is left out of training. Default: the tasks of --task."""
    seed: int | str | Sequence[int] = 0
    """The seed for the split, for --limit and for the intervals. A comma list gives one result for each seed.
    To change a method's own seed, use --set."""
    limit_seed: int | None = None
    """A separate seed for --limit, so that every --seed uses the same questions."""
    out: str | Path | None = None
    """The folder for the results. Default: results. The demo's results go to a folder in the cache."""


@dataclass(frozen=True)
class FitConfig(EvaluationConfig):
    method: Names = GATE
    """The method to fit: a gate, which judges the responses in a log, or a method that writes its own
    answer."""
    task: Names = ()
    """Required. The data to fit on: a log or another file, a task's name or a group of tasks. Takes a comma
    list."""
    out: str | Path = ""
    """Required. The folder to save the fitted method in."""
    _: KW_ONLY
    labels: str | Path | None = None
    """A sheet that `label` drew from this log, and that a person has filled in."""
    replace: bool = False
    """Overwrite the method that is saved in --out. If this fit fails, the old method stays."""
    calibration_share: float | None = None
    """The share of the labelled rows that is set aside to choose the threshold for --max-risk. Default: it
    depends on the number of labels."""
    backbone: str | None = None
    """The language model: a short name that `list` shows, a Hugging Face id or a folder. NAME@REVISION pins a
    commit. Default: smollm2-360m, or smollm2-135m for the method verify."""
    seed: int = 0
    """The seed for --limit, and for choosing the rows that are set aside from training."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if missing := [f"--{name}" for name in ("task", "out") if not getattr(self, name)]:
            raise HarnessError(f"fit needs {' and '.join(missing)}.\nSee `fit --help`.")
        if self.labels and self.limit:
            raise HarnessError("--limit would drop rows of the sample in --labels.\nLeave --limit out.")


@dataclass(frozen=True)
class LabelConfig(ModelConfig, OptionsConfig, PluginConfig, SourceConfig):
    task: str | Path
    """The log to draw from: a file that `serve --record` wrote, or any file of questions, contexts and
    responses."""
    _: KW_ONLY
    out: str | Path = "to-label.csv"
    """The sheet to write: CSV, or a workbook if its name ends in .xlsx."""
    count: int = 300
    """The number of rows to label."""
    share: float = 0.5
    """List only this share of the random sample: the rows in which the gate has most confidence. The fitted
    gate can then show at most about this share of your answers."""
    labels: str | Path | None = None
    """An earlier sheet. Its labels are copied to the new sheet, for the rows that are drawn again."""
    method: str = GATE
    """The gate that you will give to `fit`. If that gate cannot judge until it has learned from labels,
    --share is ignored."""
    backbone: str | None = None
    """The language model, for a gate that uses one. Default: the same as for `fit`."""
    seed: int = 0
    """The seed for the random sample."""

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
    """Files of answers. Each row has an id, a pk_answer (from memory), a ck_answer (with the context), and
    optionally your system's final answer."""
    _: KW_ONLY
    task: Names
    """The data: a task's name, a group of tasks, or your own file. Takes a comma list, or all for the
    benchmarks."""
    backbone: str = "recorded"
    """The name under which to show the model that answered. No model is loaded."""
    out: str | Path | None = None
    """A folder to store the results in. Without it, they are only printed."""
    source: str | None = None
    """Where these answers came from, in words for the leaderboards to show."""
    summary_only: bool = False
    """Store the scores, and none of the answers."""


@dataclass(frozen=True)
class CheckConfig(MatcherConfig, SourceConfig):
    task: Names
    """The data: a task's name, a group of tasks, or your own file. Takes a comma list, or all for the
    benchmarks."""


@dataclass(frozen=True)
class ConflictsConfig(ModelConfig, OptionsConfig, MatcherConfig, PromptConfig, SourceConfig):
    task: Names
    """The data to start from: a file or a task with questions, gold answers, and passages that contain the
    gold. Takes a comma list."""
    out: str | Path
    """The JSON Lines file to write."""
    _: KW_ONLY
    limit: int | None = None
    """Keep this many questions. Default: as many as can be used."""
    known_share: float | None = None
    """Choose the questions so that --backbone can answer this share of them from memory, such as 0.5."""
    backbone: str = BACKBONE
    """The model that --known-share asks: a short name that `list` shows, a Hugging Face id or a folder."""
    passages: int | None = None
    """Add two conditions, named first and last, in which the true and the misleading passage lie among this
    many passages."""
    seed: int = 0
    """The seed for drawing the questions, the wrong answers and the irrelevant passages."""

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
    """The folder that `fit` wrote. Default: the built-in gate, which needs no labels."""
    _: KW_ONLY
    backbone: str | None = None
    """Where the language model's weights are now, if they have moved since the fit. They must be the same
    weights."""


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
    """A retrieved passage. Repeat the flag for each further passage."""
    _: KW_ONLY
    response: str | None = None
    """Your own system's response to the question, for a gate to judge."""
    confidence: float | None = None
    """Your own system's score for its response, on the same scale as in the log that the gate was fitted
    on."""
    file: str | Path | None = None
    """A file of questions and contexts, instead of --question. For a gate, it also needs the responses. It
    needs no gold answers."""
    tau: float | None = None
    """Withhold answers whose confidence is under this number, instead of using the saved threshold. Any
    promise of --max-risk then no longer holds."""


@dataclass(frozen=True, kw_only=True)
class ServeConfig(FittedConfig):
    upstream: str | None = None
    """Forward chat requests to the OpenAI-compatible server at this URL, and judge its replies. Put any key
    for it in $OPENAI_API_KEY."""
    refusal: str | None = None
    """What a chat reply says in place of a withheld answer. Default: I cannot answer that reliably."""
    shadow: bool = False
    """Judge every response as usual, but withhold none. Use it with --record to try a gate out."""
    record: str | Path | None = None
    """Append each decision to this file, for `label` and `fit` to read. The file holds your callers' text."""
    allow_tau: bool = False
    """Let a request bring its own threshold, tau, even if the gate was fitted with --max-risk."""
    host: str = "127.0.0.1"
    """The address to listen on. To accept calls from other machines, also set $HARNESS_API_KEY to a secret,
    which callers send as their bearer token."""
    port: int = 8000
    """The port to listen on. 0 picks any free port."""
    timeout: float | None = None
    """The seconds allowed for each step of a request: receiving its body, waiting for --upstream, and running
    the method. Default: 600 for --upstream, and 30 for the other steps."""
    max_queue: int = 64
    """The most requests that may be under way at once. Further ones get status 429."""
    max_body: int = 1_000_000
    """The most bytes in a request's body. A larger one gets status 413."""
    max_passages: int = 100
    """The most passages in a request. One with more gets status 413."""
    max_sentences: int = 1000
    """The most sentences and lines in a response. It may also have at most 100 times this many characters. A
    longer response gets status 413."""
    cache: str | Path | None = None
    """The folder of cached model calls. Default: they are kept in memory, or in a temporary folder if
    --cache-size is given."""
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
    """The method that the others are compared with."""


@dataclass(frozen=True, kw_only=True)
class LeaderboardConfig(ResultsConfig):
    out: str | Path = "leaderboards"
    """The folder for the pages and figures."""
    check: bool = False
    """Write nothing, but fail if the pages in --out are out of date."""
    pdf: bool = False
    """Also write each figure as a PDF."""


@dataclass(frozen=True, kw_only=True)
class RegradeConfig(ModelConfig, OptionsConfig, SourceConfig):
    """The settings of `compare` that apply only with `--matcher`."""


@dataclass(frozen=True, kw_only=True)
class CompareConfig(RegradeConfig, JsonConfig, ResultsConfig):
    metric: Names = "acc,mfs,score"
    """The metrics to show, as a comma list from acc, cf, kf, mfs, score, cov, r_c, f1, auroc and aurc."""
    task: Names = ()
    """Show only these tasks, as a comma list. With --matcher, also name your own files here, so that their
    gold answers can be read. Default: all tasks, pooled."""
    method: Names = ()
    """Show only these methods, as a comma list. Default: all."""
    backbone: Names = ()
    """Use only the results of these backbones, as a comma list. Default: all."""
    format: Literal["markdown", "latex", "csv"] = "markdown"
    """The form of the tables: markdown, latex or csv."""
    intervals: bool = False
    """Add the 95% intervals to a LaTeX table."""
    between: Names = ()
    """Compare each method with itself under two conditions, as in true,irrelevant, instead of comparing it
    with the baseline."""
    matcher: str | None = None
    """Grade the stored answers again with this matcher. Results hold no gold answers, so those are read from
    --data or --task."""


@dataclass(frozen=True, kw_only=True)
class ReportConfig(SourceConfig, ResultsConfig):
    out: str | Path = "report.html"
    """The HTML file to write."""
    task: Names = ()
    """Where to read the questions and contexts that the report shows: your own files, or tasks to
    download."""
    backbone: Names = ()
    """Use only the results of these backbones, as a comma list. Default: all."""


@dataclass(frozen=True, kw_only=True)
class ShowConfig(SourceConfig, JsonConfig, StoredConfig):
    task: Names
    """The file or the task that was run, or a comma list of them. The questions are read from there, since
    results do not hold them."""
    method: str
    """The method whose decisions are shown. If it was run with several settings, give the name that `compare`
    shows for one run."""
    backbone: Names = ()
    """Use only the results of these backbones, as a comma list. Default: all."""
    seed: int | None = None
    """Show the run with this seed. Default: the lowest seed that is stored."""
    mode: Literal["answer", "abstain"] | None = None
    """The mode whose decisions are shown: answer or abstain. Default: answer, if that mode was run."""
    wrong: bool = False
    """Show only the instances that the method answers wrongly."""
    right: bool = False
    """Show only the instances that the method answers rightly."""
    beaten_by: str | None = None
    """Show only the instances on which this other method does better. Abstaining counts as better than a
    wrong answer."""
    cell: Names = ()
    """Show only these cells, as a comma list from C00, C01, C10 and C11. The first digit is 1 if the answer
    from memory is right, and the second is 1 if the answer with the context is right."""
    condition: Names = ()
    """Show only these conditions, as a comma list."""
    id: Names = ()
    """Show only the instances with these ids, as a comma list."""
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
    """Remove everything that the harness stored in the cache. This fails while a run is using the cache."""
    max_size: str | None = None
    """Remove the least recently used model calls, until the rest fit in this size, such as 5GB."""
