"""Exports a comparison as a LaTeX table for a paper. Any name compiles, and none is run as code."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from harness.plugins.task import split_condition
from harness.reporting import provenance
from harness.reporting.boards import Board
from harness.reporting.comparison import Comparison, Standing
from harness.reporting.conditions import ConditionComparison
from harness.reporting.document import format_interval, make_printable
from harness.reporting.runs import group_by
from harness.reporting.tables import LABELS
from harness.scoring.metrics import LOWER_IS_BETTER

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "`": r"\`{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "†": r"\dag{}", "…": r"\dots{}"}
    # At the start of a row, these would be read as an argument of the row before.
    | {"[": "{[}", "*": "{*}"}
)
# pdfLaTeX stops at a character that its default fonts lack, which is any but these.
_UNKNOWN_TO_PDFLATEX = re.compile(r"[^ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿĆćČčĞğİıŁłŃńŐőŒœŘřŚśŞşŠšŰűŹ-ž]+")
_LONGEST_HEADER = 24


class _Column(NamedTuple):
    """Holds a column's headers from the top down, and its cell for each method that has one."""

    headers: Sequence[str]
    cells: dict[str, str]


def render_latex(comparison: Comparison, intervals: bool = False) -> str:
    """Returns a `tabular` for the booktabs package, below comments that say what a caption should."""
    standings = _keep_filled_columns(comparison)
    boards = list({standing.board.slug: standing.board for standing in standings}.values())
    titles = _name_boards(boards)
    columns = [
        column
        for board in boards
        for column in _make_columns(
            comparison, [s for s in standings if s.board is board], titles[board.slug], intervals
        )
    ]
    comments = [
        rf"Needs \usepackage{{booktabs}}. {comparison.subject}",
        f"In per cent{', with 95% intervals' * intervals}.",
        "The best of a column is bold; controls, in brackets, do not compete.",
        "A * marks a difference significant at 5% after Holm's correction within its task and metric.",
        *(f"{titles[b.slug]}. {' '.join(provenance.describe_setting(b))}" for b in boards),
        *comparison.list_notes(),
    ]
    body = [
        _format_row(_escape(name), *(column.cells.get(own[0].entry.full_label, "--") for column in columns))
        for name, own in comparison.group_by_method(standings)
    ]
    return "\n".join(
        [
            *(f"% {make_printable(comment)}" for comment in comments),
            rf"\begin{{tabular}}{{l{'r' * len(columns)}}}",
            r"\toprule",
            *_format_headers([column.headers for column in columns]),
            r"\midrule",
            *body,
            r"\bottomrule",
            r"\end{tabular}",
        ]
    )


def _keep_filled_columns(comparison: Comparison) -> list[Standing]:
    """A column that has only controls, or only a baseline that was not asked for, compares nothing."""

    def is_wanted(standing: Standing) -> bool:
        entry = standing.entry
        return bool(entry.aliases & {*comparison.methods}) if comparison.methods else not entry.control

    standings = comparison.list_standings()
    columns = group_by(standings, lambda s: (s.board.slug, s.task, s.metric))
    return [s for column in columns if any(map(is_wanted, column)) for s in column] or standings


def _name_boards(boards: Sequence[Board]) -> dict[str, str]:
    """Names each board by its backbone, with a number if several boards would have one name."""
    return {
        board.slug: _shorten(board.backbone) + (f" ({number})" if len(alike) > 1 else "")
        for alike in group_by(boards, lambda board: _shorten(board.backbone))
        for number, board in enumerate(alike, 1)
    }


def _make_columns(
    comparison: Comparison, standings: Sequence[Standing], title: str, intervals: bool
) -> Iterator[_Column]:
    """Yields one board's columns. Under each metric, two conditions are followed by their difference."""
    between = isinstance(comparison, ConditionComparison)
    for own in group_by(
        standings, lambda s: (comparison.name_reference(s.task), s.metric) if between else s.task
    ):
        for column in group_by(own, lambda s: (s.task, s.metric)):
            first = column[0]
            task, condition = split_condition(first.task)
            figures = _format_figures(column, intervals, starred=not between)
            metric = _escape(LABELS[first.metric])
            if between:
                above = [_escape(title), _escape(_shorten(task)) if condition else "", metric]
                yield _Column([*above, _escape(_shorten(condition or task))], figures)
            else:
                task = first.task if comparison.tasks else first.board.task_tag
                yield _Column([_escape(title), _escape(_shorten(task)), metric], figures)
        if between and (gaps := _format_differences(own, intervals)):
            yield _Column([*above, r"$\Delta$"], gaps)


def _format_figures(column: Sequence[Standing], intervals: bool, starred: bool) -> dict[str, str]:
    ranked = [round(s.mean.value, 1) for s in column if not s.entry.control]
    best = (min if column[0].metric in LOWER_IS_BETTER else max)(ranked) if len(set(ranked)) > 1 else None
    cells = {}
    for s in column:
        value, _, deviation = str(s.mean).partition(" ± ")
        text = rf"\mathbf{{{value}}}" if round(s.mean.value, 1) == best and not s.entry.control else value
        text += "^{*}" if starred and s.gap and s.gap.significant else ""
        text += rf" \pm {deviation}" if deviation else ""
        cells[s.entry.full_label] = _format_cell(text, intervals and s.entry.get_interval(s.task, s.metric))
    return cells


def _format_differences(standings: Sequence[Standing], intervals: bool) -> dict[str, str]:
    return {
        s.entry.full_label: _format_cell(
            f"{s.gap.value:+z.1f}{'^{*}' * s.gap.significant}",
            intervals and s.gap.paired and (s.gap.paired.low, s.gap.paired.high),
        )
        for s in standings
        if s.gap
    }


def _format_cell(formula: str, interval: tuple[float, float] | bool | None) -> str:
    ends = format_interval(*interval, 1) if isinstance(interval, tuple) else ""
    return rf"${formula}$ {{\scriptsize ${ends}$}}" if ends else f"${formula}$"


def _format_headers(headers: Sequence[Sequence[str]]) -> Iterator[str]:
    """Yields the rows of headers. Equal neighbours are joined, and a row that tells no columns apart goes."""
    for level in range(len(headers[0]) - 1):
        if len({each[level] for each in headers}) > 1 or level == 2:
            spans, rules, end = [], [], 1
            for names, own in groupby(each[: level + 1] for each in headers):
                start, end = end + 1, end + len(list(own))
                spans.append(rf"\multicolumn{{{end - start + 1}}}{{c}}{{{names[-1]}}}")
                rules.append(rf"\cmidrule(lr){{{start}-{end}}}")
            yield from (_format_row("", *spans), " ".join(rules))
    yield _format_row("Method", *(each[-1] for each in headers))


def _format_row(*texts: str) -> str:
    return " & ".join(texts) + r" \\"


def _shorten(name: str) -> str:
    """Names that are alike mostly differ at one end, so the middle is cut."""
    half = _LONGEST_HEADER // 2
    return name if len(name) <= _LONGEST_HEADER else f"{name[:half]}…{name[1 - half :]}"


def _escape(text: str) -> str:
    def spell_for_each_engine(found: re.Match[str]) -> str:
        numbers = " ".join(f"U+{ord(character):04X}" for character in found[0])
        return rf"\ifdefined\Umathcode{{}}{found[0]}\else{{}}{numbers}\fi{{}}"

    escaped = re.sub("-(?=-)", "-{}", make_printable(text).translate(_ESCAPES))
    return _UNKNOWN_TO_PDFLATEX.sub(spell_for_each_engine, escaped)
