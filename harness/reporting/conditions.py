"""Compares each method with itself, in two conditions of the same questions."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from harness.errors import HarnessError, unknown
from harness.plugins.task import split_condition
from harness.reporting.boards import Board
from harness.reporting.comparison import Comparison, Standing, name_columns
from harness.reporting.differences import compare_tasks, show_difference
from harness.reporting.document import Content, Table
from harness.reporting.entries import Entry


def pair_conditions(names: Sequence[str], boards: Sequence[Board], tasks: Collection[str]) -> dict[str, str]:
    """Maps the first condition's sub-task to the second's, in each of the tasks (or in all) that has both.

    The two names may also be those of any two sub-tasks that share questions.
    """
    if len(names) != 2:
        raise HarnessError("--between takes two different conditions.\nWrite --between true,irrelevant.")
    questions: dict[str, set[str]] = defaultdict(set)
    for record in (record for board in boards for record in board.anchor.records):
        questions[record.task].add(record.question)
    conditions = {split_condition(task)[1] for task in questions} - {""}
    for name in names:
        if name not in {*questions, *conditions}:
            raise unknown("condition or sub-task", name, conditions or questions)
    files = dict.fromkeys(split_condition(task)[0] for task in tasks or sorted(questions))
    pairs = [names, *([f"{file}/{name}" for name in names] for file in files)]
    if not (found := {first: second for first, second in pairs if questions[first] & questions[second]}):
        raise HarnessError(
            f"{' and '.join(names)} share no question, so they cannot be paired.\n"
            "Choose two conditions of one task, such as `conflicts` writes."
        )
    return found


@dataclass(frozen=True, kw_only=True)
class ConditionComparison(Comparison):
    """Each of `tasks` is set against the sub-task that `others` gives it. No method is a baseline."""

    others: Mapping[str, str]

    @property
    def title(self) -> str:
        return "Each method in two conditions"

    @property
    def subject(self) -> str:
        return "Each method in two conditions, and the first figure less the second on the same questions."

    def name_reference(self, task: str) -> str:
        return self.others.get(task, task)

    def shows(self, entry: Entry) -> bool:
        return not self.methods or bool(entry.aliases & {*self.methods})

    def _compare(self, boards: Sequence[Board], task: str | None, metric: str) -> list[Standing]:
        first = str(task)
        shown = {entry: board for board in boards for entry in board.entries if self.shows(entry)}
        gaps = compare_tasks(shown, first, self.others[first], metric)
        return [
            Standing(board, entry, name, metric, mean, gaps.get(entry) if name == first else None)
            for entry, board in shown.items()
            for name in (first, self.others[first])
            if (mean := entry.get_mean(name, metric))
        ]

    def _name_section(self, task: str | None, boards: Sequence[Board]) -> str:
        return f"{task} against {self.others[str(task)]}"

    def _tabulate(self, boards: Sequence[Board], task: str | None, standings: Sequence[Standing]) -> Table:
        pair, rows = (str(task), self.others[str(task)]), []
        for name, own in self.group_by_method(standings):
            row: list[Content] = [name]
            for board in boards:
                found = {s.task: s for s in own if s.board is board}
                row += [str(found[each].mean) if each in found else "-" for each in pair]
                row.append(show_difference(found[pair[0]].gap if pair[0] in found else None))
            rows.append(row)
        titles = [f"{title}: " for title in name_columns(boards)] if len(boards) > 1 else [""]
        conditions = [split_condition(each)[1] or each for each in pair]
        headers = (text for title in titles for text in (*(title + each for each in conditions), "Δ"))
        return Table(["Method", *headers], rows)

    def _describe_pairing(self, board: Board, task: str | None, title: str) -> Iterator[str]:
        pair = str(task), self.others[str(task)]
        first, second = ({r.question for r in board.anchor.records if r.task == each} for each in pair)
        if first != second:
            yield f"The differences of {title} are on the {len(first & second):,} questions that are in both."
