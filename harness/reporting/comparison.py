"""Compares methods across backbones. Each is set against a baseline on its own backbone."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from harness.plugins.recipes import format_assignments
from harness.reporting import provenance
from harness.reporting.boards import Board, hash_protocol, name_prompt
from harness.reporting.differences import DIFFERENCES_KEY, Difference, compare_pairs, show_difference
from harness.reporting.document import Block, Bullets, Content, Heading, Page, Table
from harness.reporting.entries import Entry
from harness.reporting.runs import Mean, group_by
from harness.reporting.tables import DEMO_NOTE, LABELS


@dataclass(frozen=True)
class Standing:
    """Holds one method's figure on one board, and its difference from the baseline."""

    board: Board
    entry: Entry
    task: str
    metric: str
    mean: Mean
    gap: Difference | None


@dataclass(frozen=True)
class Comparison:
    """Compares the boards' methods with the baseline, in the given metrics.

    Without `tasks`, each board's tasks are pooled. Without `methods`, all are shown.
    """

    boards: Sequence[Board]
    baseline: str
    metrics: Sequence[str]
    tasks: Sequence[str] = ()
    methods: Collection[str] = ()

    @property
    def title(self) -> str:
        return f"Methods against {self.baseline}"

    @property
    def subject(self) -> str:
        return f"Each method, and its difference from {self.baseline} on the same backbone and instances."

    def name_reference(self, task: str) -> str:
        """Names what a figure on this task is set against."""
        return self.baseline

    def build_page(self) -> Page:
        """Returns the page that `compare` prints."""
        blocks: list[Block] = [
            f"{self.subject} {DIFFERENCES_KEY} Controls are in brackets, and † marks changed options."
        ]
        for task, alike in self._list_sections():
            blocks += [Heading(self._name_section(task, alike)), _tabulate_settings(alike)]
            blocks += [Bullets(notes)] if (notes := list(self._describe_section(alike, task))) else []
            for metric in self.metrics:
                if standings := self._compare(alike, task, metric):
                    blocks += [Heading(LABELS[metric], 3), self._tabulate(alike, task, standings)]
        return Page("comparison.md", self.title, blocks)

    def shows(self, entry: Entry) -> bool:
        return not self.methods or bool(entry.aliases & {*self.methods, self.baseline})

    def list_standings(self) -> list[Standing]:
        """Returns a standing for each task, metric, board and method that has a figure."""
        return [
            standing
            for task, alike in self._list_sections()
            for metric in self.metrics
            for standing in self._compare(alike, task, metric)
        ]

    def list_notes(self) -> list[str]:
        """Returns what a reader should know before reading the standings."""
        return list(
            dict.fromkeys(
                note for task, alike in self._list_sections() for note in self._describe_section(alike, task)
            )
        )

    def group_by_method(self, standings: Sequence[Standing]) -> list[tuple[str, list[Standing]]]:
        """Returns each method's name and standings, with the baseline first and the controls last."""
        ordered = sorted(
            standings, key=lambda s: (s.entry.control, self.baseline not in s.entry.aliases, s.entry.label)
        )
        return [
            (max((s.entry.name for s in own), key=len), own)
            for own in group_by(ordered, lambda s: s.entry.full_label)
        ]

    def list_rows(self) -> Iterator[dict[str, Any]]:
        """Yields what `--json` prints, which is an object for each standing."""
        for standing in self.list_standings():
            board, entry, mean, gap = standing.board, standing.entry, standing.mean, standing.gap
            paired = gap.paired if gap else None
            matchers = {"matcher": provenance.name_matcher(board), "fitted_under": board.first_matcher}
            yield {
                "backbone": board.backbone,
                "board": board.add_tags(board.backbone),
                "method": entry.method,
                "label": entry.full_label,
                "task": standing.task,
                "metric": standing.metric,
                "value": mean.value,
                "deviation": mean.deviation,
                "seeds": mean.seeds,
                "baseline": self.name_reference(standing.task),
                "shared": gap and gap.shared,
                "difference": gap and gap.value,
                "interval": paired and [paired.low, paired.high],
                "p": paired and paired.p,
                "p_holm": gap and gap.p_holm,
                "significant": paired and gap and gap.significant,
                "folder": board.slug,
                **(matchers if board.first_matcher else {}),
            }

    def _list_sections(self) -> Iterator[tuple[str | None, list[Board]]]:
        """Yields each task, with the boards that may stand side by side on it."""

        def identify_section(board: Board) -> Hashable:
            return (
                hash_protocol(board.settings),
                board.held_out,
                board.anchor.judges_responses,
                frozenset(() if self.tasks else board.settings.tasks),
            )

        tasks: list[str | None] = [*self.tasks] or [None]
        for task in tasks:
            having = (board for board in self.boards if not task or board.anchor.row(task))
            yield from ((task, boards) for boards in group_by(having, identify_section))

    def _find_baseline(self, board: Board) -> tuple[Board, Entry] | None:
        """Returns the board's own baseline, or else that of the board which shares most instances with it."""
        having = [(other, entry) for other in self.boards if (entry := other.find_entry(self.baseline))]
        if own := [pair for pair in having if pair[0] is board]:
            return own[0]
        sharing = [pair for pair in having if board.count_shared(pair[0])]
        return max(sharing, key=lambda pair: board.count_shared(pair[0]), default=None)

    def _compare(self, boards: Sequence[Board], task: str | None, metric: str) -> list[Standing]:
        found = [
            (board, entry, mean)
            for board in boards
            for entry in board.entries
            if self.shows(entry) and (mean := entry.get_mean(task or board.task, metric))
        ]
        baselines = {board.slug: pair[1] for board in boards if (pair := self._find_baseline(board))}
        gaps = compare_pairs(
            {
                entry: (entry, baselines[board.slug], task or board.task, metric)
                for board, entry, _ in found
                if baselines.get(board.slug, entry) is not entry
            }
        )
        return [Standing(b, entry, task or b.task, metric, mean, gaps.get(entry)) for b, entry, mean in found]

    def _name_section(self, task: str | None, boards: Sequence[Board]) -> str:
        return task or ", ".join(boards[0].settings.tasks)

    def _tabulate(self, boards: Sequence[Board], task: str | None, standings: Sequence[Standing]) -> Table:
        rows = []
        for name, own in self.group_by_method(standings):
            row: list[Content] = [name]
            for board in boards:
                standing = next((standing for standing in own if standing.board is board), None)
                row.append(str(standing.mean) if standing else "")
                row.append(show_difference(standing.gap) if standing and standing.gap else "")
            rows.append(row)
        return Table(["Method", *(text for name in name_columns(boards) for text in (name, "Δ"))], rows)

    def _describe_section(self, boards: Sequence[Board], task: str | None) -> Iterator[str]:
        if len({(board.settings.data, board.pooled.n) for board in boards}) > 1:
            yield "The columns differ in their data or instances: compare within a column, not along a row."
        for board, title in zip(boards, name_columns(boards), strict=True):
            if board.first_matcher:
                yield (
                    f"The answers of {title} are graded again. Methods were fitted under "
                    f"{board.first_matcher}, and their abstentions and any guarantee of risk rest on that."
                )
            yield from self._describe_pairing(board, task, title)
            yield from (f"{title}: {note}" for note in self._describe_runs(board))
        if any(board.anchor.facts.demo for board in boards):
            yield DEMO_NOTE

    def _describe_pairing(self, board: Board, task: str | None, title: str) -> Iterator[str]:
        if not (found := self._find_baseline(board)):
            yield f"The baseline was not run on {title}."
        elif found[0] is not board:
            shared = max(
                len(e.list_shared(found[1], task or board.task, m)) for e in board.entries for m in e.series
            )
            yield (
                f"The differences of {title} are from {self.baseline} of "
                f"{provenance.name_board(found[0])}, on the {shared:,} instances of "
                f"{task or board.task} that they share."
            )
        shown = filter(self.shows, board.entries)
        if (base := board.find_entry(self.baseline)) and sum(self.baseline in e.aliases for e in shown) > 1:
            yield f"{title}: The baseline is {base.full_label}."

    def _describe_runs(self, board: Board) -> Iterator[str]:
        shown = list(filter(self.shows, board.entries))
        for entry in shown:
            if entry.name.endswith("†"):
                yield f"{entry.name} has {', '.join(format_assignments(entry.changed_options))}."
        yield from provenance.describe_seeds(shown)
        yield from provenance.describe_thresholds(shown)
        yield from provenance.describe_variants(board, shown)
        yield from provenance.describe_repeats(shown)


def name_columns(boards: Sequence[Board]) -> list[str]:
    """Returns each board's short title, or its whole title if two short ones are equal."""
    titles = list(map(provenance.name_board, boards))
    return titles if len(set(titles)) == len(titles) else [board.title for board in boards]


def _tabulate_settings(boards: Sequence[Board]) -> Table:
    rows = []
    for board, name in zip(boards, name_columns(boards), strict=True):
        asked = provenance.describe_split(board), name_prompt(board.settings), provenance.name_matcher(board)
        rows.append([name, *asked, board.settings.data, f"{board.pooled.n:,}"])
    return Table(["Backbone", "Split", "Prompt", "Matcher", "Data", "Instances"], rows, 5)
