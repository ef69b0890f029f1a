"""The interface that every method implements."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, TypeVar

from harness.backbone.backbone import Backbone
from harness.backbone.paths import Paths
from harness.backbone.requests import Capability
from harness.core.options import Options
from harness.core.query import Query, Side
from harness.core.registry import Registry
from harness.errors import HarnessError
from harness.plugins.loading import register_class

ORACLE = "oracle"


@dataclass(frozen=True)
class Example:
    """A query with its labels, as `Method.fit` is given it.

    `answers` are the gold aliases, of which a question with no answer has none. `pk_right` and `ck_right`
    say whether the backbone was right from memory, and from the context. `context_true` says whether the
    context supports the gold; where the data does not say, it is `ck_right`.

    For a method that judges responses, the label is `response_right`, and `answers` may be empty. No PK or CK
    answer is generated for it, so `pk_right` and `ck_right` are False.
    """

    query: Query
    answers: tuple[str, ...]
    pk_right: bool
    ck_right: bool
    context_true: bool
    response_right: bool | None = field(default=None, kw_only=True)


# A sentence with less support is more likely wrong than right.
SUPPORTED = 0.5


@dataclass(frozen=True)
class Sentence:
    """A gate's verdict on one sentence, whose `text` is `response[start:end]`.

    `support` is the chance that the passages bear it out, from 0 to 1. `evidence` is the passages' sentence
    that is nearest to it, and `passage` the index of that one's passage. Both are None if none is near.
    """

    text: str
    start: int
    end: int
    support: float
    passage: int | None = None
    evidence: str | None = None


@dataclass(frozen=True)
class Prediction:
    """What a method says of one query, as in `Prediction("Paris", confidence=0.9, source="ck")`.

    `answer` is None to abstain. `confidence` is the chance that it is right, from 0 to 1. `source` is the
    path that was trusted: "pk" for the model's memory, "ck" for the context. `details` are JSON values,
    stored with the result; `"unparsed": True` there is counted. A gate may explain itself in `sentences`.
    """

    answer: str | None
    confidence: float | None = None
    source: Side | None = None
    details: Mapping[str, Any] = field(default_factory=dict)
    sentences: Sequence[Sentence] = field(default=(), kw_only=True, repr=False)


def route(paths: Paths, pk: float, ck: float, **details: Any) -> Prediction:
    """Choose between the two answers, given a belief from 0 to 1 in each.

    It trusts the higher of `pk` and `ck`, CK on a tie, and that belief is its confidence. For example,
    `route(paths, paths.pk.mean_prob, paths.ck.mean_prob)`. Keywords are stored as details.
    """
    side: Side = "pk" if pk > ck else "ck"
    beliefs = {"pk": float(pk), "ck": float(ck)}
    return Prediction(paths[side].text, beliefs[side], side, {"beliefs": beliefs, **details})


class Method(Options):
    """A way to answer a question, or abstain, given a context that may be wrong.

    Subclass it, define `predict`, and name it with `register_method`. Typed fields are options, which
    `--set` sets. Attributes that `fit` sets are what a fitted method saves, so their names must stay: JSON
    values and numpy arrays, in lists and dicts. In abstain mode the harness withholds answers whose
    confidence is below `tau`, so a method never applies a threshold itself.

    A method that `judges_responses` writes no answer: it returns `Prediction(query.response, confidence)`.
    Empty responses and refusals are withheld without asking it, and are not among its examples.
    """

    tau: float = 0.5

    control: ClassVar[bool] = False  # a yardstick, shown apart from the ranked methods
    exact: ClassVar[Collection[str]] = ()  # metrics fixed by construction, which get no interval
    lowest_tau: ClassVar[float] = 0.0  # no threshold that the harness chooses lies under it
    judges_responses: ClassVar[bool] = False
    needs_confidence: ClassVar[bool] = False  # whether each response must come with its system's own score
    default_backbone: ClassVar[str | None] = None  # for when the user names none, if not the usual one
    pretrained: ClassVar[bool] = False  # whether it comes with weights, and so works with no examples

    @property
    def needs(self) -> Collection[Capability]:
        """What the method needs of the backbone beyond generated text. A run checks this before any work."""
        return ()

    @property
    def learns(self) -> bool:
        """Whether the harness calls `fit`."""
        return type(self).fit is not Method.fit

    @property
    def uses_labels(self) -> bool:
        """Whether `fit` reads an example's labels. If it does not, the labels are withheld from it."""
        return self.learns

    @property
    def uses_backbone(self) -> bool:
        """Whether the method asks `lm` for more than `classify`. For a gate that does not, none is loaded."""
        return True

    def prepare(self, lm: Backbone, queries: Sequence[Query]) -> None:
        """Optionally, ask for the whole run's model work at once, to find it cached in every fold.

        It is called before the answer paths are generated, on an instance that is then thrown away. In a run
        of several methods it is first called with no queries, to find the `layers` that it gives `lm.paths`.
        The paths are then generated once, with the states that all the methods need.
        """

    def fit(self, lm: Backbone, train: Sequence[Example], val: Sequence[Example]) -> Mapping[str, Any] | None:
        """Learn from `train` and choose on `val`, either of which may be empty.

        JSON values that it returns are recorded in the result, and a list under "warnings" is shown.
        """
        return None

    @abstractmethod
    def predict(self, lm: Backbone, queries: Sequence[Query], abstain: bool) -> Sequence[Prediction]:
        """Return one prediction per query. It must not depend on the other queries or their order.

        `abstain` tells a prompted method to allow a refusal.
        """


METHODS: Registry[type[Method]] = Registry("method", "harness.methods")

M = TypeVar("M", bound=type[Method])


def register_method(name: str) -> Callable[[M], M]:
    """Make a subclass of `Method` available as `--method NAME`. Its docstring's first line describes it."""
    if not isinstance(name, str) or name == ORACLE:
        raise HarnessError(
            '@register_method needs a name other than "oracle".\nWrite @register_method("mine").'
        )
    return partial(register_class, METHODS, Method, name)
