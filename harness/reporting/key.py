"""Says what each column and each method is, in the same words on every page and in the terminal."""

import inspect
from collections.abc import Iterable

from harness.plugins.method import METHODS, ORACLE
from harness.reporting.document import Table

# By heading. A page shows only the terms that it uses.
TERMS = {
    "PK": "The model's answer from memory, without the passage (parametric knowledge).",
    "CK": "The model's answer after it has read the passage (contextual knowledge).",
    "C00": "Instances on which the answers from memory and from the passage are both wrong.",
    "C01": "Instances on which only the answer from the passage is right.",
    "C10": "Instances on which only the answer from memory is right.",
    "C11": "Instances on which both answers are right.",
    "Acc": "Accuracy: the share of instances answered rightly, when the method must answer.",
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
}


def describe_method(name: str) -> str:
    """Returns the first paragraph of the method's own docstring, on one line."""
    if name == ORACLE:
        return "Knows the gold: takes whichever of PK and CK is right, or abstains. No choice can do better."
    if not (method := METHODS.all().get(name)):
        return "This method is not installed. Give --plugin to show its description."
    summary = inspect.cleandoc(method.__doc__ or "").partition("\n\n")[0]
    if not summary or summary.startswith(f"{method.__name__}("):  # as a dataclass fills it in
        return "This method has no docstring."
    return " ".join(summary.replace("`", "").split())


def tabulate_terms(terms: Iterable[str]) -> Table:
    """Explains those of the terms that are in `TERMS`, such as the headers of a table."""
    return Table(
        ["Term", "Meaning"], [[term, TERMS[term]] for term in dict.fromkeys(terms) if term in TERMS], 2
    )


def tabulate_methods(names: Iterable[str]) -> Table:
    """Describes each of the methods once, in alphabetical order."""
    return Table(["Name", "What it does"], [[name, describe_method(name)] for name in sorted(set(names))], 2)
