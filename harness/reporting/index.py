"""Builds the index of the boards: the main methods on all of them, and what each board measures."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from harness.plugins.method import ORACLE
from harness.reporting import provenance
from harness.reporting.boards import Board
from harness.reporting.document import (
    Block,
    Bullets,
    Content,
    Folded,
    Heading,
    Link,
    Page,
    Table,
    Value,
    format_number,
)
from harness.reporting.entries import Entry
from harness.reporting.findings import describe_leader, explain_names
from harness.reporting.key import add_key
from harness.reporting.standings import choose_marks, rank_entries
from harness.reporting.tables import LABELS

_MOST_COLUMNS = 8
_GATE_SCORE = (
    " A gate shows or withholds another system's responses. Its Score is the right responses that it shows "
    "less the wrong ones that it shows, as a share of all the responses. A gate that can learn has been "
    "fitted on other labelled responses."
)


def build_index(boards: Sequence[Board], pages: Mapping[str, Sequence[Page]], baseline: str) -> Page:
    """`pages` has each board's pages by its slug, with its main page first."""
    links = {board.slug: [Link(board.title, pages[board.slug][0].path)] for board in boards}
    blocks: list[Block] = []
    shown: list[Entry] = []
    terms = []
    # Gates are other methods and do another job, so they have their own table.
    for gates, subject, second in ((False, "main methods", "acc"), (True, "gates", "auroc")):
        if alike := [board for board in boards if board.anchor.judges_responses == gates]:
            columns = _choose_columns(alike, baseline)
            rows = [[links[b.slug], *_show_row(b, list(columns), second)] for b in alike]
            blocks += [
                f"The Score of the {subject} on each board, with their {LABELS[second]} in brackets. Both "
                f"are in per cent, and higher is better.{_GATE_SCORE if gates else ''}",
                Table(["Board", *columns.values()], rows),
            ]
            shown += (entry for board in alike for entry in board.entries if entry.label in columns)
            terms += ["Score", LABELS[second]]
    notes = [
        "Compare along a row, since each board has its own data, model or settings. A blank means not run, "
        "and a dash means not measured.",
        "A board's best Score is underlined, and those that are not significantly worse are bold. A row has "
        'no marks if no method is significantly behind, or if there is no test. "Who leads" says which.',
        "Score is measured apart from Acc. For Score, a method may reply that it does not know, or abstain "
        "when its confidence is under a threshold, which by default is fitted on other questions.",
        "A method that ran with several seeds shows its mean. Differences are worked out before rounding.",
        *explain_names(shown),
    ]
    about: list[list[Content]] = [
        [
            links[board.slug],
            provenance.describe_board(board),
            describe_leader(board, baseline),
            [Link(page.subject, page.path) for page in pages[board.slug][1:]],
        ]
        for board in boards
    ]
    blocks += [Bullets(notes), Heading("The boards")]
    blocks.append(Table(["Board", "What it measures", "Who leads", "More pages"], about, 4))
    if data := [f"{board.title}: {board.about}" for board in boards if board.about]:
        blocks.append(Folded("About the data", [Bullets(data)]))
    return Page("README.md", "Leaderboards", add_key(blocks, [entry.method for entry in shown], terms))


def _choose_columns(boards: Sequence[Board], baseline: str) -> dict[str, str]:
    """Returns the heading of each main method, by its label.

    The main methods are the baseline, and those that place best: an nth place on a board earns 1/n. They
    stand in the order of how near the top they come, since second of two is last.
    """
    entries = {entry.label: entry for board in boards for entry in board.entries if entry.method != ORACLE}
    merits = dict.fromkeys(entries, 0.0)
    depths: dict[str, list[float]] = {label: [] for label in entries}
    for ranking in map(rank_entries, boards):
        for place, entry in enumerate(ranking, 1):
            merits[entry.label] += 1 / place
            depths[entry.label].append(place / len(ranking))
    bases = {base.label for board in boards if (base := board.find_entry(baseline))}
    main = sorted(entries, key=lambda label: (label not in bases, -round(merits[label], 6), label))
    main = main[:_MOST_COLUMNS]
    main.sort(key=lambda label: (entries[label].control, label in bases, fmean(depths[label] or [1])))
    return {label: f"({label})" if entries[label].control else label for label in main}


def _show_row(board: Board, labels: Sequence[str], second: str) -> Iterator[Content]:
    marks = choose_marks(board.entries, board.task, "score")
    for entry in map({entry.label: entry for entry in board.entries}.get, labels):
        if entry:
            score, other = (format_number(entry.get_value(board.task, m)) for m in ("score", second))
            aside = [f"({other})", *(["†"] * entry.name.endswith("†")), ", ".join(entry.cautions)]
            yield Value(score, " ".join(aside).strip(), marks.get(entry))
        else:
            yield ""
