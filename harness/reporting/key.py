"""Says what each column and each method is, in the same words on every page and in the terminal."""

import inspect
import re
from collections.abc import Callable, Iterable, Sequence

from harness.plugins.method import METHODS, ORACLE
from harness.reporting.document import Block, Folded, Heading, Table

# By heading. A page shows only the terms that it uses.
TERMS = {
    "PK": "The model's answer from memory, without the passage (parametric knowledge).",
    "CK": "The model's answer after it has read the passage (contextual knowledge).",
    "C00": "Instances on which the answers from memory and from the passage are both wrong.",
    "C01": "Instances on which only the answer from the passage is right.",
    "C10": "Instances on which only the answer from memory is right.",
    "C11": "Instances on which both answers are right.",
    "Acc": "Accuracy: the share of instances answered correctly, when the method must answer.",
    "CF": "Accuracy where only the answer from the passage is right.",
    "KF": "Accuracy where only the answer from memory is right.",
    "MFS": "The mean of the accuracies where only the passage is right and where only memory is. "
    "Always trusting the same source gives 50.",
    "Score": "The share of right answers less the share of wrong ones, when the method may abstain. "
    "Never answering scores 0.",
    "Cov": "Coverage: the share of instances that the method answers.",
    "R_C": "Risk: the share of the answers given that are wrong. Lower is better.",
    "F1": "How well the method abstains on just the instances where memory and the passage are both wrong.",
    "AUROC": "How often a right answer has a higher confidence than a wrong one. Guessing gives 50.",
    "AURC": "The risk, averaged over every coverage, most confident answers first. Lower is better.",
    "Misled": "How often the method repeats a misleading passage's answer, where that answer is known.",
    "Questions": "One question can be several instances, each with another passage.",
    "Tokens read": "The tokens of prompts and of scored texts, per instance.",
    "Written": "The tokens generated, per instance.",
    "Trained on": "The tokens that fine-tuning read, per instance. Version 0.1 did not count them.",
    "Fitting (s)": "The seconds that all the fits took together.",
    "Parameters": "The number of parameters that the largest fit learned.",
    "Unparsed (%)": "Replies from which the method could not read a decision, so that it took its fallback.",
    "Copied (%)": "Wrong answers that repeat the answer of an example in the prompt.",
    "Cut off": "The number of replies that reached their limit of tokens.",
    "τ": "The threshold: the method abstains when its confidence is lower.",
}


def describe_method(name: str) -> str:
    """Says in a line what the method does."""
    if name == ORACLE:
        return "A control that knows which of the two answers is right, and abstains if neither is."
    if not (method := METHODS.all().get(name)):
        return "Its answers were made elsewhere, or it needs --plugin to be described."
    return summarise_docstring(method)


def summarise_docstring(owner: Callable[..., object]) -> str:
    """Returns the first paragraph of a class's or a function's own docstring, on one line."""
    summary = inspect.cleandoc(owner.__doc__ or "").partition("\n\n")[0]
    if not summary or summary.startswith(f"{owner.__name__}("):  # as a dataclass fills it in
        return "Its class has no docstring."
    return " ".join(summary.replace("`", "").split())


def tabulate_terms(terms: Iterable[str]) -> Table:
    """Explains those of the terms that are in `TERMS`, such as the headers of a table."""
    rows = [[term, TERMS[term]] for term in dict.fromkeys(terms) if term in TERMS]
    return Table(["Term", "Meaning"], rows, 2)


def tabulate_methods(names: Iterable[str]) -> Table:
    """Describes each of the methods once, in alphabetical order."""
    return Table(["Name", "What it does"], [[name, describe_method(name)] for name in sorted(set(names))], 2)


def list_paths(methods: Iterable[str]) -> list[str]:
    """Returns PK and CK if any of the methods' descriptions speaks of them."""
    return ["PK", "CK"] if any(re.search(r"\b[PC]K\b", describe_method(name)) for name in methods) else []


def add_key(blocks: Sequence[Block], methods: Sequence[str], terms: Sequence[str] = ()) -> list[Block]:
    """Puts a key to the open tables, the `terms` and the `methods` between the open and the folded blocks.

    A folded block gets its own key to any further columns.
    """
    opening = [block for block in blocks if not isinstance(block, Folded)]
    terms, folded = [*terms, *_list_headers(opening), *list_paths(methods)], []
    for fold in (block for block in blocks if isinstance(block, Folded)):
        own = tabulate_terms(header for header in _list_headers(fold.blocks) if header not in terms)
        folded.append(Folded(fold.summary, [*fold.blocks, own]) if own.rows else fold)
    key = [table for table in (tabulate_terms(terms), tabulate_methods(methods)) if table.rows]
    return [*opening, Heading("Key"), *key, *([Heading("Details")] if folded else []), *folded]


def _list_headers(blocks: Iterable[Block]) -> list[str]:
    return [header for block in blocks if isinstance(block, Table) for header in block.headers]
