"""This package holds what a run leaves behind: the models of a result, and the folder that keeps them."""

from harness.results.result import Cost, Facts, FitReport, PrintedRow, Result, Scores, Settings, list_versions
from harness.results.scores import summarise
from harness.results.store import read, read_method, write

__all__ = [
    "Cost",
    "Facts",
    "FitReport",
    "PrintedRow",
    "Result",
    "Scores",
    "Settings",
    "list_versions",
    "read",
    "read_method",
    "summarise",
    "write",
]
