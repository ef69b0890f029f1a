"""An evaluation harness for knowledge conflict in retrieval-augmented generation."""

from pathlib import Path

from harness.backbone.answer_prompt import MAY_ABSTAIN
from harness.backbone.backbone import Backbone
from harness.backbone.hooks import Intervention, LogitsRule
from harness.backbone.paths import Paths, Reply
from harness.backbone.requests import Array, Capability, Decoding, Prompt, Span
from harness.core.query import Query, Side
from harness.data.download import Pinned
from harness.data.load import load_task
from harness.data.readers import Row, read_rows
from harness.data.upstream import Upstream
from harness.deployment.fit import fit
from harness.deployment.fitted import Answer, Fitted
from harness.deployment.load import load
from harness.errors import HarnessError
from harness.grading.answer_text import answer_text
from harness.grading.match import match, match_many
from harness.grading.matchers.paper import words_overlap
from harness.grading.matchers.strict.words import split_words
from harness.grading.refusals import is_refusal
from harness.pipeline.run import run
from harness.pipeline.session import open_backbone
from harness.plugins.matcher import Case, Matcher, register_matcher
from harness.plugins.method import Example, Method, Prediction, Sentence, register_method, route
from harness.plugins.task import Instance, register_task
from harness.results.rows import read_results
from harness.scoring.confidences import auroc

# A wheel holds `methods` and `tasks` inside this package; a checkout holds them beside it.
if not (Path(__file__).parent / "methods").is_dir():
    __path__.append(str(Path(__file__).parent.parent))

__all__ = [
    "MAY_ABSTAIN",
    "Answer",
    "Array",
    "Backbone",
    "Capability",
    "Case",
    "Decoding",
    "Example",
    "Fitted",
    "HarnessError",
    "Instance",
    "Intervention",
    "LogitsRule",
    "Matcher",
    "Method",
    "Paths",
    "Pinned",
    "Prediction",
    "Prompt",
    "Query",
    "Reply",
    "Row",
    "Sentence",
    "Side",
    "Span",
    "Upstream",
    "answer_text",
    "auroc",
    "fit",
    "is_refusal",
    "load",
    "load_task",
    "match",
    "match_many",
    "open_backbone",
    "read_results",
    "read_rows",
    "register_matcher",
    "register_method",
    "register_task",
    "route",
    "run",
    "split_words",
    "words_overlap",
]
